//! An API server that fails. Cached namespaces keep being served, and recovery needs no restart.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::mock_api::{MockApi, healthy, is_list, list, namespace, reply};
use crate::support::webhook::Webhook;
use crate::support::wire::Message;
use crate::support::*;

fn spawn(api: &MockApi, policy: &str, interval: &str) -> Webhook {
    let mut command = command();
    // A proxy in the environment must not be used, and no level may log the token.
    command
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .env("HTTP_PROXY", "http://127.0.0.1:1")
        .env("RUST_LOG", "trace");
    Webhook::spawn(
        command,
        &[
            "--policy",
            &api.scratch.write("policy.yaml", policy),
            "--kubeconfig",
            &api.kubeconfig,
            "--poll-interval",
            interval,
        ],
        None,
    )
}

fn ask(webhook: &Webhook, namespace: &str) -> Message {
    webhook.post("/mutate?timeout=2s", &review(namespace, &pod("p", "")))
}

fn owned(kind: &str) -> Value {
    let mut pod = pod("p", "");
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": "o", "uid": "1"}]);
    pod["metadata"]["annotations"] = json!({"keptn.sh/workload": "cart"});
    pod
}

#[test]
fn the_last_good_copy_serves_through_every_kind_of_failure() {
    let api = MockApi::start(|_| Some(String::new()));
    let webhook = spawn(&api, &pool_policy(), "50ms");
    webhook.await_log("namespaces cannot be listed");
    assert_eq!(
        [
            webhook.get("/readyz").status(),
            webhook.get("/healthz").status(),
            ask(&webhook, "known").status()
        ],
        [503, 200, 503]
    );
    api.answer(healthy("a"));
    let webhook = webhook.ready();

    type Fault = fn(&Message) -> Option<String>;
    let faults: [(Fault, &str); 9] = [
        (|_| Some(String::new()), "no usable answer"),
        (|_| reply(429, &json!({})), "answered 429"),
        (|_| reply(401, &json!({})), "answered 401"),
        (
            |_| reply(403, &json!({"message": "cannot get resource"})),
            "answered 403: cannot get resource",
        ),
        (|_| reply(200, &json!({})), "not a complete object"),
        (
            |_| Some("HTTP/1.1 200 X\r\nContent-Length: 6\r\n\r\n<html>".into()),
            "not a complete object",
        ),
        (
            |_| {
                Some(
                    "HTTP/1.1 200 X\r\nConnection: close\r\nContent-Length: 99\r\n\r\n{\"kind\":"
                        .into(),
                )
            },
            "no usable answer",
        ),
        (
            |_| Some("HTTP/1.1 302 X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n".into()),
            "answered 302",
        ),
        (
            |request| {
                if is_list(request) && !request.target().contains("continue") {
                    list(&[], "next")
                } else {
                    reply(410, &json!({}))
                }
            },
            "answered 410",
        ),
    ];
    let mut failing_since = None;
    for (fault, cause) in faults {
        api.answer(fault);
        let failures = || webhook.log().matches("namespaces cannot be listed").count();
        let before = failures();
        until("a list has failed", || failures() > before);
        failing_since.get_or_insert_with(Instant::now);
        assert_eq!(webhook.pool("known"), "a", "{cause}");
        let unknown = ask(&webhook, "other");
        assert_eq!(
            (unknown.status(), webhook.get("/readyz").status()),
            (503, 200)
        );
        assert_has(unknown.body, cause);
    }
    let failing_for = failing_since.unwrap().elapsed().as_secs_f64();
    let age = || webhook.metric("podberth_namespace_cache_age_seconds");
    assert!(age() >= failing_for && api.count("/elsewhere") == 0);
    until("the copy is seen to grow old", || age() > 2.0);
    api.answer(healthy("b"));
    until("it has recovered", || webhook.pool("known") == "b");
}

#[test]
fn a_rotated_token_and_a_changed_ca_are_picked_up() {
    let api = MockApi::start(healthy("a"));
    let webhook = spawn(&api, &pool_policy(), "50ms").ready();
    api.answer(|request| {
        if request.header("authorization") == Some("Bearer second-token") {
            healthy("b")(request)
        } else {
            reply(401, &json!({}))
        }
    });
    webhook.await_log("answered 401");
    api.scratch.write("token", "second-token");
    until("the new token is used", || webhook.pool("known") == "b");
    api.change_ca("second");
    api.answer(healthy("c"));
    until("the new CA is trusted", || webhook.pool("known") == "c");
    assert!(!webhook.log().contains("-token"));
}

#[test]
fn lists_are_paged_and_misses_are_shared_and_rationed() {
    let api = MockApi::start(|request| {
        assert_has(
            request.header("accept").unwrap(),
            "as=PartialObjectMetadata",
        );
        match request.target() {
            "/api/v1/namespaces?limit=500" => list(&[namespace("first", "a")], "a+b/="),
            "/api/v1/namespaces?limit=500&continue=a%2Bb%2F%3D" => {
                list(&[namespace("second", "b")], "")
            }
            "/api/v1/namespaces/new" => {
                std::thread::sleep(Duration::from_millis(300));
                reply(200, &namespace("new", "c"))
            }
            _ => reply(404, &json!({})),
        }
    });
    let webhook = spawn(&api, &pool_policy(), "1h").ready();
    assert_eq!([webhook.pool("first"), webhook.pool("second")], ["a", "b"]);
    assert_eq!(concurrently(32, |_| webhook.pool("new")), ["c"; 32]);
    assert_eq!(api.count("/namespaces/"), 1);
    assert_has(ask(&webhook, "../secrets?x").body, "does not exist");
    assert_eq!(api.count("secrets"), 0);

    let mut wire = webhook.client.connect().unwrap();
    let started = Instant::now();
    for number in 0..2000 {
        let reply = wire
            .call(
                "POST",
                "/mutate",
                &review(&format!("flood-{number}"), &pod("p", "")),
            )
            .unwrap();
        assert!(
            reply.body.contains("does not exist") || reply.header("retry-after").is_some(),
            "{reply:?}"
        );
    }
    // The ration is 20 at once and 5 a second, however long the flood took.
    let ration = 20 + 5 * (started.elapsed().as_secs() as usize + 1);
    assert!(
        (15..=ration).contains(&api.count("flood")),
        "{}",
        api.count("flood")
    );
}

#[test]
fn a_namespace_is_read_again_before_a_refusal() {
    let api = MockApi::start(healthy("old"));
    let webhook = spawn(
        &api,
        &policy("[{then: {dedicate: {key: pool, value: \"$(namespace.labels['pool'])\"}}}]"),
        "1h",
    )
    .ready();
    api.answer(healthy("new"));
    let validate = |pool: &str| {
        webhook
            .post(
                "/validate",
                &review(
                    "known",
                    &pod("p", &format!("nodeSelector: {{pool: {pool}}}")),
                ),
            )
            .response()["allowed"]
            .take()
    };
    assert_eq!(validate("new"), true);
    api.answer(|_| None);
    assert_eq!(
        validate("old"),
        false,
        "with the API server hung, the cached copy decides"
    );
}

#[test]
fn a_thousand_pods_of_one_replica_set_cost_a_handful_of_calls() {
    let api = MockApi::start(|request| {
        if is_list(request) {
            list(&[], "")
        } else {
            reply(200, &namespace("o", "a"))
        }
    });
    let webhook = spawn(&api, &pool_policy().replace("namespace.", "owner."), "1h").ready();
    let pod = owned("ReplicaSet");
    let started = Instant::now();
    concurrently(10, |_| {
        let mut wire = webhook.client.connect().unwrap();
        (0..100).for_each(|_| {
            assert_eq!(
                patched(
                    &pod,
                    &wire
                        .call("POST", "/mutate", &review("ns", &pod))
                        .unwrap()
                        .response()
                )["spec"]["nodeSelector"]["pool"],
                "a"
            )
        });
    });
    // One call for each 5 s that the pods took.
    let lifetimes = 1 + started.elapsed().as_secs() as usize / 5;
    assert!((1..=lifetimes).contains(&api.count("GET /apis/apps/v1/namespaces/ns/replicasets/o ")));
}

#[test]
fn a_hung_api_server_takes_no_worker_from_pods_that_need_no_call() {
    let api = MockApi::start(healthy("a"));
    let webhook = spawn(
        &api,
        &policy("[{then: {keptn: {}, nodeSelector: {pool: a}}}]"),
        "1h",
    )
    .ready();
    // It hangs for as long as this lock is held, and then drops every connection.
    let hang = Arc::new(RwLock::new(()));
    let held = Arc::clone(&hang);
    api.answer(move |_| held.read().ok().map(|_| String::new()));
    let (answered, hanging) = (AtomicUsize::new(0), hang.write().unwrap());
    let post = |path| webhook.post(path, &review("known", &owned("ReplicaSet")));
    std::thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| {
                assert_eq!(post("/mutate?timeout=30s").status(), 503);
                answered.fetch_add(1, Ordering::SeqCst);
            });
        }
        until("every patient worker waits", || {
            api.count("keptnworkloads") >= 16
        });
        for _ in 0..20 {
            assert_eq!(webhook.pool("known"), "a");
        }
        assert_eq!(
            (
                webhook.get("/readyz").status(),
                answered.load(Ordering::SeqCst)
            ),
            (200, 0)
        );
        drop(hanging);
    });
    api.answer(|_| None);
    assert_eq!(post("/mutate?timeout=8s").status(), 503);
    assert_eq!(
        webhook.metric("podberth_shed_total{reason=\"deadline\"}"),
        0.0,
        "a worker overran the request's timeout"
    );
}

#[test]
fn a_lost_race_is_retried_and_the_trace_is_continued_and_exported() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let (created, conflicts) = (
        std::sync::Arc::new(std::sync::Mutex::new(Vec::new())),
        AtomicUsize::new(0),
    );
    let seen = created.clone();
    let api = MockApi::start(move |request| match request.head.split(' ').next() {
        Some("POST") if request.target().ends_with("/events") => reply(500, &json!({})),
        Some("POST") if conflicts.fetch_add(1, Ordering::SeqCst) < 3 => reply(409, &json!({})),
        Some("POST") => {
            seen.lock().unwrap().push(request.json());
            reply(201, &request.json())
        }
        _ if request.target().ends_with("/replicasets/o") => {
            reply(200, &json!({"metadata": {"name": "o", "uid": "1"}}))
        }
        _ => healthy("a")(request),
    });
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = command();
    command.env(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        format!("http://{}", collector.local_addr().unwrap()),
    );
    let webhook = Webhook::spawn(
        command,
        &["--preset=keptn-v1alpha2", "--kubeconfig", &api.kubeconfig],
        None,
    )
    .ready();
    let mut wire = webhook.client.connect().unwrap();
    let request = wire::request("POST", "/mutate", &review("known", &owned("ReplicaSet")));
    wire.send(request.replace(
        "Host:",
        &format!("traceparent: 00-{TRACE}-b7ad6b7169203331-01\r\nHost:"),
    ))
    .unwrap();
    assert_eq!(wire.receive().unwrap().response()["allowed"], true);
    assert_has(webhook.await_log("patched"), TRACE);
    until("both Events have failed, which failed nothing else", || {
        webhook.metric("podberth_dropped_total{queue=\"events\"}") == 2.0
    });

    collector.set_nonblocking(true).unwrap();
    let mut spans: Vec<Value> = Vec::new();
    until("three spans are exported", || {
        if let Ok((mut stream, _)) = collector.accept() {
            let export = Message::read(&mut BufReader::new(&stream)).unwrap();
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
                .unwrap();
            assert_eq!(export.target(), "/v1/traces");
            spans.extend_from_slice(items(
                &export.json()["resourceSpans"][0]["scopeSpans"][0]["spans"],
            ));
        }
        spans.len() == 3
    });
    assert_eq!(
        spans
            .iter()
            .map(|span| text(&span["name"]))
            .collect::<Vec<_>>(),
        ["create_app", "create_workload", "annotate_pod"]
    );
    assert_eq!(
        (&spans[2]["parentSpanId"], &spans[1]["parentSpanId"]),
        (&json!("b7ad6b7169203331"), &spans[2]["spanId"])
    );
    assert_has(
        spans[1]["attributes"].to_string(),
        r#"{"key":"keptn.deployment.workload.name","value":{"stringValue":"cart"}}"#,
    );
    assert_eq!(
        created.lock().unwrap()[1]["metadata"]["annotations"]["traceparent"],
        format!("00-{TRACE}-{}-01", text(&spans[1]["spanId"]))
    );
}
