//! Large namespaces, stale lists, bursts and expired certificates.

use std::process::Command;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::mock_api::{MockApi, healthy, is_list, list, namespace, reply};
use crate::support::webhook::Webhook;
use crate::support::*;

fn serve(api: &MockApi, policy: &str, flags: &[&str]) -> Webhook {
    Webhook::start(
        &[
            &[
                "--policy",
                &api.scratch.write("policy.yaml", policy),
                "--kubeconfig",
                &api.kubeconfig,
            ],
            flags,
        ]
        .concat(),
    )
}

#[test]
fn when_only_lists_fail_a_namespace_is_read_directly_and_again() {
    let api = MockApi::start(healthy("a"));
    let webhook = serve(&api, &pool_policy(), &["--poll-interval=100ms"]);
    for pool in ["b", "c"] {
        api.answer(move |request| {
            if is_list(request) {
                reply(500, &json!({}))
            } else {
                healthy(pool)(request)
            }
        });
        until("the new tenant's pool is given", || {
            webhook.pool("known") == pool
        });
    }
    api.answer(|_| reply(500, &json!({})));
    let reads = api.count("/namespaces/known");
    until("a direct read has failed", || {
        assert_eq!(webhook.pool("known"), "c");
        api.count("/namespaces/known") > reads
    });
}

#[test]
fn pages_shrink_and_only_what_the_policy_reads_is_kept_across_reloads() {
    const COUNT: usize = 600;
    let filler = "x".repeat(125_000);
    let api = MockApi::start(move |request| {
        if !is_list(request) {
            return reply(404, &json!({}));
        }
        let number = |name: &str| {
            request
                .target()
                .split(['?', '&'])
                .find_map(|pair| pair.strip_prefix(name)?.parse().ok())
                .unwrap_or(0_usize)
        };
        let (start, end) = (
            number("continue="),
            COUNT.min(number("continue=") + number("limit=")),
        );
        let large = |n| json!({"metadata": {"name": format!("n{n}"), "labels": {"pool": "a"}, "annotations": {"filler": filler, "pool": "b", "later": "c"}}});
        list(
            &(start..end).map(large).collect::<Vec<Value>>(),
            &if end < COUNT {
                end.to_string()
            } else {
                String::new()
            },
        )
    });
    let webhook = serve(&api, &pool_policy(), &["--poll-interval=1h"]);
    assert_eq!(
        (
            webhook.pool("n599"),
            webhook.metric("podberth_namespace_cache_size")
        ),
        (json!("a"), COUNT as f64)
    );
    api.scratch.write(
        "policy.yaml",
        pool_policy().replace("labels['pool']", "annotations['later']"),
    );
    // Never a denial for a value that the cache does not have yet.
    until("the new policy serves", || {
        let pool = webhook.pool("n0");
        assert!(pool.is_string());
        pool == "c"
    });
    assert!(
        webhook.process.status("VmHWM") < 64 << 10,
        "{} KiB",
        webhook.process.status("VmHWM")
    );
}

#[test]
fn a_burst_beyond_the_cap_waits_and_loses_nothing() {
    let api = MockApi::start(healthy("a"));
    let webhook = serve(&api, &pool_policy(), &["--max-connections=8"]);
    assert_eq!(concurrently(200, |_| webhook.pool("known")), ["a"; 200]);
    assert_eq!(
        webhook.metric("podberth_shed_total{reason=\"connections\"}"),
        0.0
    );
}

#[test]
fn reviews_that_wait_for_one_read_share_one_place() {
    let api = MockApi::start(healthy("a"));
    let webhook = serve(&api, &pool_policy(), &["--poll-interval=1h"]);
    let hang = Arc::new(RwLock::new(()));
    let (held, hanging) = (Arc::clone(&hang), hang.write().unwrap());
    api.answer(move |_| {
        held.read()
            .ok()
            .and_then(|_| reply(200, &namespace("new", "b")))
    });
    std::thread::scope(|scope| {
        let crowd = scope.spawn(|| {
            concurrently(300, |_| {
                webhook
                    .post("/mutate?timeout=30s", &review("new", &pod("p", "")))
                    .status()
            })
        });
        until("all are there", || {
            webhook.metric("podberth_connections") > 300.0
        });
        std::thread::sleep(Duration::from_secs(1));
        drop(hanging);
        assert_eq!(crowd.join().unwrap(), [200; 300]);
    });
    assert_eq!(api.count("/namespaces/new"), 1);
}

#[test]
fn a_certificate_that_expires_in_service_is_a_fault() {
    let scratch = Scratch::new();
    podberth(
        ["certs", "--cert-lifetime=6s", "--out", &scratch.path("")],
        "",
    )
    .success();
    let flags = [
        "--preset=lifespan",
        "--tls-cert",
        &scratch.path("tls.crt"),
        "--tls-key",
        &scratch.path("tls.key"),
    ];
    let webhook = Webhook::spawn(command(), &flags, Some(&scratch.path("ca.crt")));
    let url = format!("https://{}/metrics", webhook.client.address);
    until("it is reported", || {
        run(
            Command::new("curl").args(["-sk", "--noproxy", "*", &url]),
            "",
        )
        .stdout
        .contains("podberth_reload_ok{source=\"certificate\"} 0")
    });
}

#[test]
fn a_server_certificate_that_rustls_cannot_take_gets_a_plain_sentence() {
    let scratch = Scratch::new();
    for (curve, sentence) in [("P-256", "is a CA's"), ("P-521", "P-521")] {
        let openssl = |arguments: &str| {
            let mut command = Command::new("openssl");
            command
                .args(arguments.split(' '))
                .current_dir(scratch.path(""));
            command
        };
        run(&mut openssl(&format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:{curve} -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt")), "").success();
        let address = free_address();
        let _server = Process::logging_to(
            &scratch.path("log"),
            &mut openssl(&format!(
                "s_server -www -cert crt -key key -accept {address}"
            )),
        );
        until("it listens", || {
            std::net::TcpStream::connect(&address).is_ok()
        });
        let config = scratch.write(
            "config",
            kubeconfig(
                &json!({"server": format!("https://{address}"), "certificate-authority": "crt"}),
                &json!({}),
            ),
        );
        assert_has(
            podberth(["ungate", "--kubeconfig", &config], "")
                .exits(2)
                .stderr,
            sentence,
        );
    }
}
