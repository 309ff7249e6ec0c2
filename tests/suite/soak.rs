//! The long runs. `make soak` runs these on a release build.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::client_faults::{bad_heads, stalls};
use crate::support::balancer::Balancer;
use crate::support::control_plane::{self, ControlPlane};
use crate::support::mock_api::{MockApi, healthy, reply};
use crate::support::webhook::Webhook;
use crate::support::*;

/// Ends a helper's loop even if the clients have failed.
fn while_below(done: &AtomicUsize, total: usize, mut step: impl FnMut(usize)) {
    let deadline = Instant::now() + Duration::from_secs(3600);
    (0..)
        .take_while(|_| done.load(SeqCst) < total && Instant::now() < deadline)
        .for_each(&mut step);
}

#[test]
#[ignore = "takes minutes"]
fn ten_million_reviews_among_faults() {
    const TOTAL: usize = 10_000_000;
    let api = MockApi::start(healthy("a"));
    let rules = api.scratch.write("policy.yaml", pool_policy());
    let mut command = command();
    command.env("RUST_LOG", "podberth::admit=off,info");
    let webhook = Webhook::spawn(
        command,
        &[
            "--policy",
            &rules,
            "--kubeconfig",
            &api.kubeconfig,
            "--poll-interval=200ms",
            "--max-connections=512",
        ],
        None,
    )
    .ready();
    let (done, client, pod) = (AtomicUsize::new(0), &webhook.client, pod("p", ""));
    let (body, large) = (
        review("known", &pod),
        review("known", &json!({"spec": {"filler": "x".repeat(14 << 20)}})),
    );
    let memory = std::sync::Mutex::new(Vec::new());
    concurrently(11, |role| match role {
        0 => while_below(&done, TOTAL, |round| {
            let held: Vec<_> = (0..8).map(|_| stalls(client)).collect();
            let crowd: Vec<_> = (0..if round % 5 == 0 { 600 } else { 0 })
                .map(|_| client.tcp().unwrap())
                .collect();
            for (head, status) in bad_heads() {
                let mut wire = client.connect().unwrap();
                assert_eq!(
                    wire.send(head)
                        .and_then(|()| wire.receive())
                        .unwrap()
                        .status(),
                    status
                );
            }
            assert_eq!(webhook.post("/mutate", &large).status(), 200);
            drop((held, crowd));
            sleep(Duration::from_millis(500));
            memory.lock().unwrap().push(webhook.process.status("VmRSS"));
        }),
        1 => while_below(&done, TOTAL, |round| {
            match round % 6 {
                0 => api.answer(|_| None),
                1 => api.answer(|_| reply(429, &json!({}))),
                2 => api.answer(|_| Some(String::new())),
                3 => api.answer(|_| reply(200, &json!("nonsense"))),
                4 => api.change_ca(&format!("ca-{round}")),
                _ => api.answer(healthy("a")),
            }
            api.scratch.write(
                "policy.yaml",
                if round % 3 == 0 {
                    "broken: [".to_owned()
                } else {
                    format!("{}# {round}", pool_policy())
                },
            );
            sleep(Duration::from_secs(2));
        }),
        2 => while_below(&done, TOTAL, |round| {
            let reply = webhook.post(
                "/mutate?timeout=1s",
                &review(&format!("unknown-{round}"), &pod),
            );
            assert!(reply.status() == 503 || reply.response()["allowed"] == false);
            sleep(Duration::from_millis(20));
        }),
        _ => {
            let mut wire = client.connect().unwrap();
            while let uid @ ..TOTAL = done.fetch_add(1, SeqCst) {
                let body = body.replace("\"u\"", &format!("\"{uid}\""));
                let reply = wire.call("POST", "/mutate?timeout=5s", &body).unwrap();
                // While a newcomer waits for room, a reply asks its client to leave.
                if reply.header("Connection") == Some("close") {
                    wire = client.connect().unwrap();
                }
                let response = reply.response();
                assert_eq!(
                    (
                        text(&response["uid"]),
                        &patched(&pod, &response)["spec"]["nodeSelector"]
                    ),
                    (&*uid.to_string(), &json!({"pool": "a"}))
                );
            }
        }
    });
    let memory = memory.into_inner().unwrap();
    let typical = |quarter: usize| {
        let mut part =
            memory[quarter * memory.len() / 4..(quarter + 1) * memory.len() / 4].to_vec();
        part.sort_unstable();
        part[part.len() / 2]
    };
    println!(
        "median KiB in each quarter: {:?}; peak {}",
        [0, 1, 2, 3].map(typical),
        webhook.process.status("VmHWM")
    );
    assert!(typical(3) < typical(1) + 4096 && webhook.get("/healthz").status() == 200);
}

#[test]
#[ignore = "takes minutes"]
fn five_thousand_pods_through_restarts_and_swaps() {
    const TOTAL: usize = 5000;
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let kubeconfig = plane.service_account(&[]);
    let pairs = ["a", "b"].map(|name| plane.scratch.certificates(name).map(|path| read(&path)));
    let bundle = plane
        .scratch
        .write("bundle.crt", format!("{}{}", pairs[0][0], pairs[1][0]));
    let swap = |round: usize| {
        let ([_, certificate, key], rules) = (
            &pairs[round % 2],
            policy(&format!("[{{then: {{nodeSelector: {{pool: p{round}}}}}}}]")),
        );
        plane.scratch.project(
            "volume",
            &[
                ("p.yaml", rules.as_bytes()),
                ("tls.crt", certificate.as_bytes()),
                ("tls.key", key.as_bytes()),
            ],
        )
    };
    let volume = swap(0);
    let flags = [
        "--policy",
        &volume,
        "--kubeconfig",
        &kubeconfig,
        "--shutdown-delay=2s",
        "--tls-cert",
        &format!("{volume}/tls.crt"),
        "--tls-key",
        &format!("{volume}/tls.key"),
    ];
    let start = || Webhook::spawn(command(), &flags, Some(&bundle)).ready();
    let replicas = std::sync::Mutex::new(vec![start(), start()]);
    let balancer = Balancer::start(&[&replicas.lock().unwrap()[0].client.address]);
    plane.register(&balancer.address, &read(&bundle));
    let (done, restarts) = (AtomicUsize::new(0), AtomicUsize::new(0));
    concurrently(9, |role| {
        if role == 0 {
            let mut replicas = replicas.lock().unwrap();
            return while_below(&done, TOTAL, |round| {
                let mut leaving = replicas.remove(0);
                leaving.process.signal("TERM");
                swap(round + 1);
                // Endpoints lag behind the signal.
                sleep(Duration::from_millis(700));
                balancer.route_to(&[&replicas[0].client.address]);
                assert_eq!(leaving.process.exit_code(), Some(0));
                replicas.push(start());
                balancer.route_to(&[&replicas[0].client.address, &replicas[1].client.address]);
                restarts.fetch_add(1, SeqCst);
            });
        }
        let mut wire = plane.client.connect().unwrap();
        while let number @ ..TOTAL = done.fetch_add(1, SeqCst) {
            let reply = control_plane::call(
                &mut wire,
                "POST",
                "/api/v1/namespaces/default/pods",
                &pod(&format!("p{number}"), ""),
            )
            .unwrap();
            assert!(
                reply.status() == 201 && reply.json()["spec"]["nodeSelector"]["pool"].is_string(),
                "{}",
                reply.body
            );
            sleep(Duration::from_millis(20));
        }
    });
    println!(
        "{TOTAL} pods placed through {} restarts",
        restarts.load(SeqCst)
    );
    assert!(restarts.load(SeqCst) >= 4);
}

#[test]
#[ignore = "takes minutes"]
fn two_thousand_workloads_end_as_plan_says() {
    for seed in 2..12 {
        crate::cluster::forecasts::compare(seed, 200);
    }
}

#[test]
#[ignore = "takes minutes"]
fn two_thousand_workloads_on_busy_nodes_run_as_plan_says() {
    let mut score = crate::cluster::room::Score::default();
    for seed in 2..12 {
        crate::cluster::room::create(seed, 200, &mut score);
        crate::cluster::room::operate(seed, 40);
        println!("up to seed {seed}: {score:?}");
    }
}

#[test]
#[ignore = "takes minutes"]
fn of_two_thousand_workloads_none_falls_short_in_a_plan_that_exits_0() {
    for seed in 2..12 {
        crate::cluster::disruptions::disrupt(seed, 200);
        crate::cluster::devices::compare(seed);
    }
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_steps_keep_thirty_splits_exact() {
    crate::cluster::split::wander(30, 1000);
}

#[test]
#[ignore = "takes minutes"]
fn five_hundred_steps_of_a_full_pool_lose_no_pod() {
    crate::cluster::fallback::wander(2, 500);
}

#[test]
#[ignore = "takes both cores"]
fn seven_hundred_creations_at_once_are_all_placed() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let rules = plane
        .scratch
        .write("policy.yaml", policy("[{then: {nodeSelector: {pool: a}}}]"));
    for cap in ["2048", "128"] {
        let webhook = Webhook::start(&["--policy", &rules, "--max-connections", cap]);
        plane.register(&webhook.client.address, &webhook.ca);
        until("this one is called", || {
            plane.dry_run("default", &pod("p", "")).is_ok()
        });
        let start = std::sync::Barrier::new(700);
        concurrently(700, |_| {
            let mut wire = plane.client.connect().unwrap();
            start.wait();
            let reply = control_plane::call(
                &mut wire,
                "POST",
                "/api/v1/namespaces/default/pods?dryRun=All",
                &pod("p", ""),
            )
            .unwrap();
            assert_eq!(
                reply.json()["spec"]["nodeSelector"]["pool"],
                "a",
                "at {cap}: {}",
                reply.body
            );
        });
    }
}
