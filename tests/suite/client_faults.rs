//! Clients that misbehave. Through each, one that behaves is answered, and nothing leaks.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use crate::support::webhook::Webhook;
use crate::support::wire::{Client, Message, request};
use crate::support::*;

fn start() -> Webhook {
    Webhook::start(&["--preset", "lifespan"])
}

fn sample() -> String {
    review("a", &pod("p", ""))
}

#[track_caller]
fn assert_serves(webhook: &Webhook) {
    assert_eq!(
        webhook.post("/mutate?timeout=2s", &sample()).response()["patchType"],
        "JSONPatch"
    );
    assert_eq!(webhook.get("/healthz").status(), 200);
}

/// Runs `faults`, then waits for threads, descriptors and memory to be back where they were.
fn assert_no_leak(webhook: &Webhook, faults: impl FnOnce()) {
    let usage = || {
        (
            webhook.process.status("Threads"),
            webhook.process.descriptors(),
            webhook.process.status("VmRSS"),
        )
    };
    let before = usage();
    faults();
    assert_serves(webhook);
    until("all is given back", || {
        let now = usage();
        now.0 <= before.0 && now.1 <= before.1 && now.2 <= before.2 + (24 << 10)
    });
}

/// Heads that must be refused, each with its status.
pub fn bad_heads() -> Vec<(String, u16)> {
    let with = |headers: &str| format!("POST /mutate HTTP/1.1\r\n{headers}\r\n\r\n");
    vec![
        (with("Content-Length: 100000000000000"), 413),
        (with("Content-Length: 99999999999999999999999999"), 413),
        (with("Content-Length: 41943041"), 413),
        (with("Content-Length: 2\r\nContent-Length: 3"), 400),
        (with("Content-Length: +2"), 400),
        (with("Content-Length: two"), 400),
        (
            with("Transfer-Encoding: chunked") + "2\r\n{}\r\n0\r\n\r\n",
            411,
        ),
        (with("Transfer-Encoding: gzip\r\nContent-Length: 2"), 411),
        (with("Content-Length : 2"), 400),
        (with("Expect: more"), 417),
        (with(&"A: b\r\n".repeat(200)), 431),
        (
            format!("POST /mutate HTTP/1.1\r\nA: {}", "b".repeat(100_000)),
            431,
        ),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_owned(), 400),
    ]
}

/// Connections that stop before the handshake, in it, in the head and in the body.
pub fn stalls(client: &Client) -> [TcpStream; 4] {
    let mut in_handshake = client.tcp().unwrap();
    client.tls().write_tls(&mut in_handshake).unwrap();
    let whole = request("POST", "/mutate", &sample());
    let [in_head, in_body] = [20, whole.len() - 1].map(|sent| {
        let mut wire = client.connect().unwrap();
        wire.send(&whole[..sent]).unwrap();
        wire.0.into_inner().sock
    });
    [client.tcp().unwrap(), in_handshake, in_head, in_body]
}

#[test]
fn bursts_of_new_connections_are_all_answered() {
    let (webhook, whole) = (start(), request("POST", "/mutate", &sample()));
    assert_no_leak(&webhook, || {
        for _ in 0..250 {
            // Each stays open until the whole burst is answered.
            concurrently(64, |_| {
                let mut wire = webhook.client.connect().unwrap();
                wire.send(&whole).unwrap();
                assert_eq!(wire.receive().unwrap().status(), 200);
                wire
            });
        }
    });
}

#[test]
fn bad_framing_is_refused_and_closes_the_connection() {
    let webhook = start();
    assert_no_leak(&webhook, || {
        for (head, status) in bad_heads() {
            let mut wire = webhook.client.connect().unwrap();
            wire.send(&head).unwrap();
            let reply = wire.receive().unwrap();
            assert_eq!(
                (reply.status(), reply.header("connection")),
                (status, Some("close")),
                "{head:.80}"
            );
            assert!(!text(&reply.json()["message"]).is_empty() && wire.receive().is_err());
        }
        let mut plain = webhook.client.tcp().unwrap();
        plain
            .write_all(request("GET", "/healthz", "").as_bytes())
            .unwrap();
        assert_has(
            Message::read(&mut BufReader::new(plain)).unwrap().body,
            "speaks HTTPS",
        );
        (0..50).for_each(|_| drop(stalls(&webhook.client)));
    });
}

#[test]
fn pipelining_and_expect_continue_are_served() {
    let webhook = start();
    let mut wire = webhook.client.connect().unwrap();
    wire.send(
        (0..20)
            .map(|n| {
                request(
                    "POST",
                    "/mutate",
                    &sample().replace("\"u\"", &format!("\"{n}\"")),
                )
            })
            .collect::<String>(),
    )
    .unwrap();
    (0..20).for_each(|n| assert_eq!(wire.receive().unwrap().response()["uid"], n.to_string()));
    wire.send(format!(
        "POST /mutate HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        sample().len()
    ))
    .unwrap();
    assert_eq!(wire.receive().unwrap().status(), 100);
    wire.send(sample()).unwrap();
    assert_eq!(wire.receive().unwrap().response()["allowed"], true);
}

#[test]
fn stalled_clients_hold_no_worker_and_are_cut_off() {
    let webhook = start();
    assert_no_leak(&webhook, || {
        let stalled: Vec<TcpStream> = (0..16).flat_map(|_| stalls(&webhook.client)).collect();
        assert_serves(&webhook);
        // It asks for ever more, and reads none of it.
        let (mut deaf, asking) = (
            webhook.client.connect().unwrap(),
            request("GET", "/metrics", "").repeat(1000),
        );
        let error = (0..100_000).find_map(|_| deaf.send(&asking).err()).unwrap();
        assert_ne!(
            error.kind(),
            std::io::ErrorKind::WouldBlock,
            "the reader that never reads was not cut off"
        );
        for mut stream in stalled {
            stream
                .read_to_end(&mut Vec::new())
                .expect("a stalled client was not cut off");
        }
    });
}

#[test]
fn a_crowd_of_idlers_does_not_lock_the_api_server_out() {
    let mut few_descriptors = Command::new("sh");
    few_descriptors.args([
        "-c",
        "ulimit -n 64; exec \"$0\" \"$@\"",
        env!("CARGO_BIN_EXE_podberth"),
    ]);
    for webhook in [
        Webhook::start(&[
            "--preset=lifespan",
            "--objects=testdata/sample/cluster.yaml",
            "--max-connections=512",
        ]),
        Webhook::spawn(
            few_descriptors,
            &[
                "--preset=lifespan",
                "--objects=testdata/sample/cluster.yaml",
            ],
            None,
        ),
    ] {
        assert_no_leak(&webhook, || {
            let mut established = webhook.client.connect().unwrap();
            established.call("POST", "/mutate", &sample()).unwrap();
            let crowd: Vec<TcpStream> = (0..600).map(|_| webhook.client.tcp().unwrap()).collect();
            assert_serves(&webhook);
            assert_eq!(
                established
                    .call("POST", "/mutate", &sample())
                    .unwrap()
                    .status(),
                200
            );
            assert!(
                webhook.metric("podberth_connections") <= 512.0
                    && webhook.metric("podberth_shed_total") >= 88.0
            );
            drop(crowd);
        });
    }
}

#[test]
fn running_out_of_descriptors_makes_room() {
    if control_plane::find_program("prlimit").is_none() {
        return control_plane::skip("prlimit is not in PATH");
    }
    let webhook = start();
    // Lowered while it runs, so that the connection cap does not come first.
    run(
        Command::new("prlimit").args(["--nofile=48", &format!("--pid={}", webhook.process.0.id())]),
        "",
    )
    .success();
    assert_no_leak(&webhook, || {
        let _crowd: Vec<TcpStream> = (0..200).map(|_| webhook.client.tcp().unwrap()).collect();
        assert_serves(&webhook);
        assert!(webhook.metric("podberth_shed_total{reason=\"evicted\"}") > 150.0);
    });
}

/// Each takes far more room parsed, or patched, than as text.
#[test]
fn no_shape_of_review_outgrows_the_memory_limit() {
    let webhook = Webhook::start(&["--preset", "slack"]);
    let nested = "{\"\":".repeat(100) + "0" + &"}".repeat(100) + ",";
    let pods = [
        format!("{{{}\"spec\":{{}}}}", "\"spec\":{},".repeat(490_000)),
        format!(
            "{{\"spec\":{{\"containers\":[{}{{}}]}}}}",
            "{},".repeat(490_000)
        ),
        format!(
            "{{\"spec\":{{\"affinity\":{{\"a\":[{}0]}}}}}}",
            nested.repeat(4800)
        ),
    ];
    concurrently(2 * pods.len(), |n| {
        let body = review("a", &"X".into()).replace("\"X\"", &pods[n % pods.len()]);
        // On a busy machine, one that waits too long for memory is shed. The API server then sends it again.
        let reply = eventually("it is not shed", || {
            let reply = webhook.post("/mutate?timeout=30s", &body);
            reply.header("retry-after").is_none().then_some(reply)
        });
        assert_eq!(reply.status(), 200);
    });
    assert!(
        webhook.process.status("VmHWM") < 160 << 10,
        "{} KiB",
        webhook.process.status("VmHWM")
    );
}

#[test]
fn large_reviews_are_served_or_shed_inside_the_memory_limit() {
    let webhook = start();
    // Each `<` takes six bytes, and an UPDATE has the pod twice: 14 MB.
    let escaped = pod("p", "containers: [{name: a, args: [X]}]");
    let update = envelope(
        &json!({"uid": "u", "kind": {"kind": "Pod"}, "operation": "UPDATE", "object": escaped, "oldObject": escaped}),
    );
    let long = update.replace("\"X\"", &format!("\"{}\"", "\\u003c".repeat(1_200_000)));
    let wide = review("a", &pod("p", "containers: [X]"))
        .replace("\"X\"", &("{\"a\":0,\"env\":[{}]},".repeat(160_000) + "{}"));
    assert_no_leak(&webhook, || {
        assert_eq!(webhook.post("/validate", &long).response()["allowed"], true);
        // One after another, so that each worker's part of the heap has held one.
        for _ in 0..8 {
            assert_eq!(webhook.post("/mutate?timeout=30s", &wide).status(), 200);
            assert!(
                webhook.process.status("VmRSS") < 48 << 10,
                "{} KiB",
                webhook.process.status("VmRSS")
            );
        }
        let statuses = concurrently(24, |n| {
            assert_serves(&webhook);
            let reply = webhook.post(
                "/mutate?timeout=30s",
                if n % 2 == 0 { &long } else { &wide },
            );
            assert!(reply.status() == 200 || reply.status() == 503, "{reply:?}");
            (reply.status(), reply.header("retry-after").is_some())
        });
        assert!(statuses.contains(&(200, false)), "{statuses:?}");

        // These two promise a large body each and never send it, which uses up the room.
        let mut hogs = [(); 2].map(|()| webhook.client.connect().unwrap());
        for hog in &mut hogs {
            hog.send(
                "POST /mutate HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 20000000\r\n\r\n",
            )
            .unwrap();
            assert_eq!(hog.receive().unwrap().status(), 100);
        }
        let shed = webhook.post("/mutate?timeout=100ms", &wide);
        assert_eq!(
            (shed.status(), shed.header("retry-after")),
            (503, Some("1"))
        );
    });
    assert!(
        webhook.process.status("VmHWM") < 256 << 10,
        "{} KiB",
        webhook.process.status("VmHWM")
    );
}
