//! Kubeconfigs, side by side with kubectl.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, find_program};
use crate::support::wire::Message;
use crate::support::*;

/// kubectl's result, and then podberth's. `after` is called after each.
fn both<T>(
    scratch: &Scratch,
    cluster: &Value,
    user: &Value,
    after: impl Fn(Output) -> T,
) -> [T; 2] {
    let config = scratch.write("both.kubeconfig", kubeconfig(cluster, user));
    let theirs = ["--kubeconfig", &config, "get", "--raw", "/api/v1/pods"];
    [
        after(run(
            Command::new(find_program("kubectl").unwrap()).args(theirs),
            "",
        )),
        after(podberth(
            ["ungate", "--dry-run", "--kubeconfig", &config],
            "",
        )),
    ]
}

fn with(mut fields: Value, more: Value) -> Value {
    fields
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    fields
}

/// A CA, and client certificates from it: `v1` is X.509 v1, and `wide` has a P-521 key.
fn with_certificates() -> Scratch {
    let scratch = Scratch::new();
    let openssl = |arguments: &str| {
        run(
            Command::new("openssl")
                .args(arguments.split(' '))
                .current_dir(scratch.path("")),
            "",
        )
        .success()
    };
    openssl("req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.crt");
    for (name, curve) in [("v1", "P-256"), ("wide", "P-521")] {
        openssl(&format!(
            "req -newkey ec -pkeyopt ec_paramgen_curve:{curve} -nodes -subj /CN=a/O=system:masters -keyout {name}.key -out {name}.csr"
        ));
        openssl(&format!(
            "x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -out {name}.crt"
        ));
    }
    scratch
}

/// An API server that trusts that CA, with a kubeconfig's `cluster` for it and an administrator's token.
fn start(scratch: &Scratch) -> Option<(ControlPlane, Value, Value)> {
    let plane = ControlPlane::start_with(&["--client-ca-file", &scratch.path("ca.crt")])?;
    let token = yaml(&read(&plane.kubeconfig))["users"][0]["user"]["token"].take();
    let cluster = json!({"server": format!("https://{}", plane.client.address), "certificate-authority": plane.ca_path});
    Some((plane, cluster, token))
}

/// A kubeconfig as text, which can have what JSON cannot. `end` follows it.
fn written(scratch: &Scratch, cluster: &Value, user: &str, end: &str) -> String {
    let body = format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {cluster}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n{end}"
    );
    scratch.write("written.kubeconfig", body)
}

#[test]
fn plugins_certificates_and_server_names_work_where_they_do_in_kubectl() {
    let scratch = with_certificates();
    let Some((_plane, cluster, token)) = start(&scratch) else {
        return;
    };
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let script = format!(
        "printf %s \"$KUBERNETES_EXEC_INFO\" >{}; echo '{credential}'",
        scratch.path("input")
    );
    let exec = |more| json!({"exec": with(json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "IfAvailable"}), more)});
    let (by_token, by_certificate) = (
        json!({"token": token}),
        json!({"client-certificate": "v1.crt", "client-key": "v1.key"}),
    );
    let named = json!({"tls-server-name": "podberth.podberth.svc", "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]});
    for (more, user, works) in [
        (json!({}), by_certificate.clone(), true),
        (
            json!({}),
            with(exec(json!({"command": "false"})), by_token.clone()),
            true,
        ),
        (
            json!({}),
            with(exec(json!({"command": "false"})), by_certificate),
            true,
        ),
        (json!({}), exec(json!({})), true),
        (
            named.clone(),
            exec(json!({"provideClusterInfo": true})),
            true,
        ),
        (json!({}), exec(json!({"interactiveMode": "Always"})), false),
        (
            json!({}),
            exec(json!({"command": "no-such-plugin", "installHint": "ask the help desk"})),
            false,
        ),
        (named, by_token.clone(), true),
        (
            json!({"tls-server-name": "other.example"}),
            by_token.clone(),
            false,
        ),
        (
            json!({"insecure-skip-tls-verify": true}),
            by_token.clone(),
            false,
        ),
    ] {
        let seen = |output: Output| {
            let input = std::fs::read_to_string(scratch.path("input"))
                .ok()
                .map(|text| serde_json::from_str::<Value>(&text).unwrap());
            _ = std::fs::remove_file(scratch.path("input"));
            (
                output.code == Some(0),
                output.stderr.contains("ask the help desk"),
                input,
            )
        };
        let [theirs, ours] = both(&scratch, &with(cluster.clone(), more.clone()), &user, seen);
        assert_eq!((&ours, ours.0), (&theirs, works), "{more} {user}");
    }
}

#[test]
fn empty_missing_and_repeated_fields_are_read_as_kubectl_reads_them() {
    let scratch = with_certificates();
    let Some((_plane, cluster, token)) = start(&scratch) else {
        return;
    };
    let written = |user: &str, end: &str| written(&scratch, &cluster, user, end);
    for (user, end, works) in [
        (
            format!("token: {token}, as: '', as-groups: [], as-user-extra: {{}}, username: ''"),
            "",
            true,
        ),
        (format!("token: {token}, tokenFile: missing"), "", true),
        ("tokenFile: missing".to_owned(), "", false),
        (
            "client-certificate: v1.crt, client-key: v1.key, username: a, password: b".to_owned(),
            "",
            true,
        ),
        (
            format!("token: wrong, token: {token}"),
            "current-context: c",
            true,
        ),
        (format!("token: {token}"), "current-context: other", false),
        (
            format!("token: {token}"),
            "---\ncurrent-context: other",
            true,
        ),
    ] {
        let config = written(&user, end);
        let theirs = run(
            Command::new(find_program("kubectl").unwrap()).args([
                "--kubeconfig",
                &config,
                "get",
                "--raw",
                "/api/v1/pods",
            ]),
            "",
        );
        let ours = podberth(["ungate", "--dry-run", "--kubeconfig", &config], "");
        assert_eq!(
            [theirs.code == Some(0), ours.code == Some(0)],
            [works; 2],
            "{user} {end}: {}",
            ours.stderr
        );
    }
    let oidc = written(
        &format!("auth-provider: {{name: oidc, config: {{id-token: {token}}}}}"),
        "",
    );
    podberth(["ungate", "--dry-run", "--kubeconfig", &oidc], "").exits(0);
}

#[test]
fn impersonation_is_refused() {
    let scratch = with_certificates();
    let cluster = json!({"server": "https://127.0.0.1:1", "certificate-authority": "ca.crt"});
    let written = |user: &str, end: &str| written(&scratch, &cluster, user, end);
    for impersonation in [
        "as: a",
        "as: '', as: a",
        "as-groups: [g]",
        "as-uid: 1",
        "as-user-extra: {a: [b]}",
    ] {
        let config = written(&format!("token: t, {impersonation}"), "");
        let refused = podberth(["ungate", "--dry-run", "--kubeconfig", &config], "").exits(2);
        assert_has(refused.stderr, "podberth does not impersonate");
    }
}

#[test]
fn a_key_or_a_proxy_that_cannot_be_used_is_named() {
    let scratch = with_certificates();
    let cluster = json!({"server": "https://127.0.0.1:1", "certificate-authority": "ca.crt"});
    let refusal = |cluster: &Value, user: &Value| {
        podberth(
            [
                "ungate",
                "--dry-run",
                "--kubeconfig",
                &scratch.write("k", kubeconfig(cluster, user)),
            ],
            "",
        )
        .exits(2)
        .stderr
    };
    assert_has(
        refusal(
            &cluster,
            &json!({"client-certificate": "wide.crt", "client-key": "wide.key"}),
        ),
        "P-256, P-384",
    );
    assert_has(
        refusal(
            &with(cluster, json!({"proxy-url": "socks5://127.0.0.1:1"})),
            &json!({"token": "t"}),
        ),
        "SOCKS proxy is not supported",
    );
}

#[test]
fn no_token_goes_over_plain_http() {
    if ControlPlane::start().is_none() {
        // It brings kubectl.
        return;
    }
    let (scratch, by_token) = (Scratch::new(), json!({"token": "t"}));
    let plain = TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = json!({"server": format!("http://{}", plain.local_addr().unwrap())});
    let server = std::thread::spawn(move || {
        let mut authorizations = Vec::new();
        for mut stream in plain.incoming().flatten() {
            let request = Message::read(&mut BufReader::new(&stream)).unwrap();
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{\"kind\":\"List\"}")
                .unwrap();
            authorizations.push(request.header("authorization").is_some());
            if request
                .header("user-agent")
                .unwrap()
                .starts_with("podberth")
            {
                break;
            }
        }
        authorizations
    });
    both(&scratch, &cluster, &by_token, Output::success);
    let authorizations = server.join().unwrap();
    assert!(authorizations.len() > 1 && !authorizations.contains(&true));
}
