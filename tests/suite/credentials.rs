//! Credential plugins, and a link that is slow.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use crate::support::mock_api::{MockApi, list, reply};
use crate::support::wire::Message;
use crate::support::*;

/// A kubeconfig for this API server, whose plugin adds a line to `runs` and prints this status.
fn with_plugin(api: &MockApi, status: &str) -> String {
    let script = format!(
        "echo >>{}; echo '{{\"status\": {status}}}'",
        api.scratch.path("runs")
    );
    let cluster =
        json!({"server": format!("https://{}", api.address), "certificate-authority": "ca.crt"});
    api.scratch.write("runs", "");
    api.scratch.write(
        "exec",
        kubeconfig(
            &cluster,
            &json!({"exec": {"command": "sh", "args": ["-c", script]}}),
        ),
    )
}

fn empty_cluster(request: &Message) -> Option<String> {
    if request.target().contains('?') {
        list(&[], "")
    } else {
        reply(404, &json!({}))
    }
}

#[test]
fn a_plugin_runs_once_until_its_answer_expires() {
    let api = MockApi::start(empty_cluster);
    let runs = |expiry: &str| {
        let config = with_plugin(
            &api,
            &format!(r#"{{"token": "t", "expirationTimestamp": "{expiry}"}}"#),
        );
        podberth(["pending", "-A", "--kubeconfig", &config], "").exits(0);
        read(&api.scratch.path("runs")).len()
    };
    // One more than the calls, for the check of the credentials.
    assert_eq!(runs("2001-01-01T00:00:00.5+02:00"), api.count("GET") + 1);
    assert_eq!(runs("2999-01-01T00:00:00Z"), 1);
}

#[test]
fn a_plugin_that_the_kuberc_forbids_does_not_run() {
    let api = MockApi::start(empty_cluster);
    let sh = crate::support::control_plane::find_program("sh").unwrap();
    let allowing = |entry: String| {
        format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{entry}]")
    };
    for (kuberc, refusal) in [
        (String::new(), None),
        ("credentialPluginPolicy: AllowAll".to_owned(), None),
        (allowing("name: sh".to_owned()), None),
        (allowing(format!("command: {}", sh.display())), None),
        (
            allowing("name: /elsewhere/sh".to_owned()),
            Some("is not in credentialPluginAllowlist"),
        ),
        (
            "credentialPluginPolicy: DenyAll".to_owned(),
            Some("kuberc:2:25: credentialPluginPolicy forbids"),
        ),
        (
            "credentialPluginPolicy: denyall".to_owned(),
            Some("must be AllowAll"),
        ),
    ] {
        api.scratch
            .write(".kube/kuberc", format!("kind: Preference\n{kuberc}"));
        let config = with_plugin(&api, r#"{"token": "t"}"#);
        let mut pending = command();
        pending
            .env("HOME", api.scratch.path(""))
            .args(["pending", "-A", "--kubeconfig", &config]);
        let output = run(&mut pending, "");
        assert_eq!(
            read(&api.scratch.path("runs")).is_empty(),
            refusal.is_some(),
            "{kuberc}"
        );
        if let Some(refusal) = refusal {
            assert_has(output.exits(2).stderr, refusal);
            run(pending.env("KUBERC", "off"), "").exits(0);
        }
    }
}

#[test]
fn a_reply_may_take_longer_than_the_timeout_while_it_keeps_coming() {
    let (listener, scratch) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
    let config = scratch.write("kubeconfig", kubeconfig(&cluster, &json!({})));
    // One connection serves all, so a retry would find nobody.
    let server = std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        stream.get_ref().set_nodelay(true).unwrap();
        while let Ok(request) = Message::read(&mut stream) {
            for byte in empty_cluster(&request).unwrap().bytes() {
                stream.get_mut().write_all(&[byte]).unwrap();
                if request.target().contains("/pods?") {
                    std::thread::sleep(Duration::from_millis(50));
                }
            }
        }
    });
    podberth(
        [
            "pending",
            "-A",
            "--request-timeout=3s",
            "--kubeconfig",
            &config,
        ],
        "",
    )
    .exits(0);
    server.join().unwrap();
}
