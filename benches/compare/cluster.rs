//! With a real API server.

use std::time::{Duration, Instant, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::direct::{logging, start_opa};
use crate::report::*;
use crate::support::control_plane::{ControlPlane, call};
use crate::support::mock_api::{MockApi, reply};
use crate::support::webhook::Webhook;
use crate::support::wire::Client;
use crate::support::*;

const PURPOSE: &str = "namespace.statcan.gc.ca/purpose";

fn register(plane: &ControlPlane, peer: &str, url: &str, ca: &str) {
    let hook = json!({
        "name": "bench.podberth.svc", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": STANDARD.encode(ca)}, "namespaceSelector": {"matchLabels": {"peer": peer}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    plane.must(
        "POST",
        path,
        &json!({"metadata": {"name": peer}, "webhooks": [hook]}),
    );
}

fn fill(plane: &ControlPlane, count: usize) {
    concurrently(4, |thread| {
        let mut wire = plane.client.connect().unwrap();
        for number in (thread..count).step_by(4) {
            let name = if number == 0 {
                "team-a".to_owned()
            } else {
                format!("team-{number}")
            };
            let metadata = json!({"name": name, "labels": {PURPOSE: "user", "example.com/team": name, "example.com/tier": "production"}});
            assert_eq!(
                call(
                    &mut wire,
                    "POST",
                    "/api/v1/namespaces",
                    &json!({"metadata": metadata})
                )
                .unwrap()
                .status(),
                201
            );
        }
    });
}

/// One client makes dry-run pods in several namespaces, each with another kind of admission.
pub fn added_time() {
    const PEERS: [&str; 5] = ["none", "constant", "map", "ours", "ours-quiet"];
    let flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    let plane = ControlPlane::start_with(&flags).unwrap();
    PEERS.iter().for_each(|peer| {
        plane.namespace(peer, json!({"labels": {"peer": peer, PURPOSE: "daaas"}}))
    });
    let flags = [
        "--preset=statcan",
        "--kubeconfig",
        &plane.service_account(&[]),
    ];
    let [ours, quiet] =
        ["info", "error"].map(|level| Webhook::spawn(logging(level), &flags, None).ready());
    let pod: Value = serde_json::from_str(&read("benches/data/pod.json")).unwrap();
    let mut constant = ours
        .post(
            "/mutate",
            &read("benches/data/review.json").replace("team-a", "ours"),
        )
        .json();
    constant["response"]
        .as_object_mut()
        .unwrap()
        .remove("auditAnnotations");
    // It does no more than find the uid.
    let floor = MockApi::start(move |request| {
        let mut answer = constant.clone();
        answer["response"]["uid"] = request.body.split_once("\"uid\":\"")?.1[..36].into();
        reply(200, &answer)
            .map(|reply| reply.replacen("\r\n", "\r\nContent-Type: application/json\r\n", 1))
    });
    register(
        &plane,
        "constant",
        &format!("https://{}/", floor.address),
        &read(&floor.scratch.path("ca.crt")),
    );
    register(
        &plane,
        "ours",
        &format!("https://{}/mutate", ours.client.address),
        &ours.ca,
    );
    register(
        &plane,
        "ours-quiet",
        &format!("https://{}/mutate", quiet.client.address),
        &quiet.ca,
    );
    plane.apply(&read("benches/data/statcan-map.yaml"));
    let tolerations = |peer| {
        plane
            .dry_run(peer, &pod)
            .map(|mut pod| pod["spec"]["tolerations"].take())
            .unwrap_or_default()
    };
    until("all give the same pod", || {
        PEERS[1..].iter().all(|peer| {
            items(&tolerations(peer)).len() == 5 && tolerations(peer) == tolerations("map")
        })
    });

    let (mut wire, paths) = (
        plane.client.connect().unwrap(),
        PEERS.map(|peer| format!("/api/v1/namespaces/{peer}/pods?dryRun=All")),
    );
    let samples: [Samples; 5] = interleaved(3000, |which| {
        microseconds(|| {
            assert_eq!(
                call(&mut wire, "POST", &paths[which], &pod)
                    .unwrap()
                    .status(),
                201
            )
        }) / 1e3
    });
    let [none, constant, map, ours, quiet] =
        [0, 1, 2, 3, 4].map(|which| samples[which].show(&format!("{}: ms a pod", PEERS[which])));
    verdict(
        "added time, podberth / policy",
        (ours - none) / (map - none),
        Target::AtMost(1.0),
    );
    verdict(
        "added time, podberth / constant",
        (ours - none) / (constant - none),
        Target::AtMost(1.1),
    );
    verdict(
        "the same with no log line",
        (quiet - none) / (constant - none),
        Target::None,
    );
}

pub fn many_namespaces() {
    const WATCHED: Duration = Duration::from_secs(40);
    let plane = ControlPlane::start().unwrap();
    fill(&plane, 10_000);
    let flags = [
        "--preset=statcan",
        "--log-format=json",
        "--kubeconfig",
        &plane.service_account(&[]),
    ];
    let webhook = Webhook::spawn(logging("error,podberth::cluster=debug"), &flags, None).ready();
    assert!(webhook.metric("podberth_namespace_cache_size") > 10_000.0);
    let before = cpu_seconds(&webhook.process);
    std::thread::sleep(WATCHED);
    verdict(
        "polling, % of a core",
        (cpu_seconds(&webhook.process) - before) / WATCHED.as_secs_f64() * 100.0,
        Target::AtMost(2.0),
    );

    let (body, started) = (read("benches/data/review.json"), Instant::now());
    // It shares the machine and never polls, so it shows what the API server's own work does to any process.
    let bystander = Webhook::spawn(
        logging("error"),
        &["--preset=statcan", "--objects=benches/data/namespaces.json"],
        None,
    );
    let mut wires = [&webhook, &bystander].map(|webhook| webhook.client.connect().unwrap());
    let mut requests = [Vec::new(), Vec::new()];
    while started.elapsed() < WATCHED {
        for (wire, requests) in wires.iter_mut().zip(&mut requests) {
            let at = UNIX_EPOCH.elapsed().unwrap().as_secs_f64() % 86_400.0;
            requests.push((
                at,
                microseconds(|| wire.call("POST", "/mutate", &body).unwrap()),
            ));
            std::thread::sleep(Duration::from_micros(500));
        }
    }
    let lines: Vec<Value> = webhook
        .log()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    let polls: Vec<_> = lines
        .iter()
        .filter(|line| line["message"] == "polled")
        .map(|line| {
            let end = text(&line["time"])[11..23]
                .split(':')
                .fold(0.0, |sum, part| sum * 60.0 + part.parse::<f64>().unwrap());
            end - text(&line["milliseconds"]).parse::<f64>().unwrap() / 1e3..end
        })
        .collect();
    Samples(
        polls
            .iter()
            .map(|poll| (poll.end - poll.start) * 1e3)
            .collect(),
    )
    .show("ms a poll");
    for ((name, target), requests) in [
        ("podberth", Target::AtMost(1.5)),
        ("bystander", Target::None),
    ]
    .into_iter()
    .zip(requests)
    {
        let [during, between] = [("during", true), ("between", false)].map(|(when, wanted)| {
            let taken = requests
                .iter()
                .filter(|(at, _)| polls.iter().any(|poll| poll.contains(at)) == wanted);
            let samples = Samples(taken.map(|(_, took)| *took).collect());
            samples.show(&format!("{name}: µs a request {when} polls"));
            samples.quantile(0.99)
        });
        verdict(
            &format!("p99 during / between, {during:.0} / {between:.0} µs"),
            during / between,
            target,
        );
    }
    verdict(
        "peak MiB",
        webhook.process.status("VmHWM") as f64 / 1024.0,
        Target::AtMost(32.0),
    );
}

/// With 100 namespaces, which OPA is handed in a file.
pub fn start_to_ready() {
    let plane = ControlPlane::start().unwrap();
    fill(&plane, 100);
    let (kubeconfig, pki) = (
        plane.service_account(&[]),
        plane.scratch.certificates("webhook"),
    );
    let namespaces: Value = (0..100)
        .map(|number| (format!("team-{number}"), json!({PURPOSE: "user"})))
        .collect();
    let data = plane.scratch.write(
        "data.json",
        json!({"namespaces": namespaces, "bigCPUns": []}).to_string(),
    );
    let objects: Value = (0..100).map(|number| json!({"kind": "Namespace", "metadata": {"name": format!("team-{number}"), "labels": {PURPOSE: "user"}}})).collect();
    let sources = [
        format!("--kubeconfig={kubeconfig}"),
        format!(
            "--objects={}",
            plane.scratch.write("objects.json", objects.to_string())
        ),
    ];
    let [live, from_file, theirs] = interleaved(21, |which| {
        let started = Instant::now();
        let (_process, client) = match which {
            0 | 1 => {
                let address = free_address();
                let flags = [
                    "serve",
                    "--preset=statcan",
                    &sources[which],
                    "--listen",
                    &address,
                    "--tls-cert",
                    &pki[1],
                    "--tls-key",
                    &pki[2],
                ];
                (
                    Process::logging_to(&plane.scratch.path("podberth.log"), command().args(flags)),
                    Client::new(&address, &read(&pki[0]), None),
                )
            }
            _ => start_opa(&plane.scratch, &pki, "error", &data),
        };
        let mut wire = None;
        while !wire.as_mut().is_some_and(|wire: &mut wire::Wire| {
            wire.call("GET", ["/readyz", "/readyz", "/health"][which], "")
                .unwrap()
                .status()
                == 200
        }) {
            assert!(started.elapsed() < PATIENCE, "it did not start");
            std::thread::sleep(Duration::from_micros(300));
            wire = wire.or_else(|| client.connect().ok());
        }
        started.elapsed().as_secs_f64() * 1e3
    });
    let theirs = theirs.show("OPA: ms to ready");
    verdict(
        "podberth / OPA",
        live.show("podberth, listing from the API server") / theirs,
        Target::AtMost(0.1),
    );
    verdict(
        "podberth / OPA",
        from_file.show("podberth, reading a file as OPA does") / theirs,
        Target::None,
    );
}
