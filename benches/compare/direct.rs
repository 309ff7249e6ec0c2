//! Reviews sent straight to the server, over TLS.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::report::*;
use crate::support::control_plane::tool;
use crate::support::mock_api::{self, MockApi};
use crate::support::webhook::Webhook;
use crate::support::wire::Client;
use crate::support::*;

const REVIEW: &str = "benches/data/review.json";
const OBJECTS: &str = "--objects=benches/data/namespaces.json";
const ROUNDS: usize = 7;

/// From PATH, or else from conda-forge.
fn peer(name: &str) -> PathBuf {
    tool(name, name).unwrap()
}

fn start_opa(
    scratch: &Scratch,
    [ca, certificate, key]: &[String; 3],
    level: &str,
    data: &str,
) -> (Process, Client) {
    let address = free_address();
    let mut command = Command::new(peer("opa"));
    command.args([
        "run",
        "--server",
        "--skip-version-check",
        "--log-level",
        level,
        "--addr",
        &address,
    ]);
    command.args([
        "--tls-cert-file",
        certificate,
        "--tls-private-key-file",
        key,
        "benches/data/statcan.rego",
        data,
    ]);
    (
        Process::logging_to(&scratch.path(&format!("opa-{level}.log")), &mut command),
        Client::new(&address, &read(ca), None),
    )
}

/// The server still says where it listens.
pub fn logging(level: &str) -> Command {
    let mut command = command();
    command.env("RUST_LOG", format!("{level},podberth::server=info"));
    command
}

/// The build without commands, which `PODBERTH_WEBHOOK` names. It reads only the cluster that it is in, so it
/// gets a service account in a mount namespace of its own.
fn webhook_alone(level: &str, api: &MockApi) -> Command {
    let script = "mount -t tmpfs none /var/run && mkdir -p $ACCOUNT && cp $FILES/token $FILES/ca.crt $ACCOUNT && exec \"$0\" \"$@\"";
    let binary = std::env::var("PODBERTH_WEBHOOK").expect("PODBERTH_WEBHOOK is not set");
    let (host, port) = api.address.split_once(':').unwrap();
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", script, &binary])
        .env("ACCOUNT", "/var/run/secrets/kubernetes.io/serviceaccount")
        .env("FILES", api.scratch.path(""))
        .env("KUBERNETES_SERVICE_HOST", host)
        .env("KUBERNETES_SERVICE_PORT", port)
        .env("RUST_LOG", format!("{level},podberth::server=info"));
    command
}

fn api_with_the_namespace() -> MockApi {
    let all: Value = serde_json::from_str(&read("benches/data/namespaces.json")).unwrap();
    MockApi::start(move |request| {
        if mock_api::is_list(request) {
            mock_api::list(items(&all["items"]), "")
        } else {
            mock_api::reply(404, &json!({}))
        }
    })
}

/// Requests a second, CPU microseconds a request, and the 99th percentile in milliseconds.
fn load(scratch: &Scratch, server: &Process, url: &str) -> [f64; 3] {
    let script = format!(
        "wrk.method = 'POST'; wrk.headers['Content-Type'] = 'application/json'; wrk.body = io.open('{REVIEW}'):read('*a')\n\
         function done(s, latency) local e = s.errors; print(s.requests, s.duration, latency:percentile(99), e.status + e.read + e.write + e.timeout) end"
    );
    let before = cpu_seconds(server);
    let output = run(
        Command::new(peer("wrk")).args([
            "-t1",
            "-c16",
            "-d3s",
            "-s",
            &scratch.write("load.lua", script),
            url,
        ]),
        "",
    )
    .success();
    let numbers: Vec<f64> = output
        .lines()
        .last()
        .unwrap()
        .split_whitespace()
        .map(|number| number.parse().unwrap())
        .collect();
    assert_eq!(numbers[3], 0.0, "requests failed: {output}");
    [
        numbers[0] / numbers[1] * 1e6,
        (cpu_seconds(server) - before) / numbers[0] * 1e6,
        numbers[2] / 1e3,
    ]
}

pub fn against_opa() {
    let (scratch, body) = (Scratch::new(), read(REVIEW));
    let (pki, api) = (scratch.certificates("pki"), api_with_the_namespace());
    let pod = serde_json::from_str::<Value>(&body).unwrap()["request"]["object"].take();
    for level in ["error", "info"] {
        let flags = [
            "--receipts",
            "--preset=statcan",
            "--tls-cert",
            &pki[1],
            "--tls-key",
            &pki[2],
        ];
        let ours = Webhook::spawn(webhook_alone(level, &api), &flags, Some(&pki[0])).ready();
        let (opa, opa_client) = start_opa(&scratch, &pki, level, "benches/data/opa-data.json");
        let theirs = patched(
            &pod,
            &eventually("OPA is up", || opa_client.call("POST", "/", &body).ok()).response(),
        );
        assert!(
            theirs != pod
                && theirs["spec"] == patched(&pod, &ours.post("/mutate", &body).response())["spec"],
            "the peers give different pods"
        );

        let servers = [
            (
                &ours.process,
                format!("https://{}/mutate", ours.client.address),
            ),
            (&opa, format!("https://{}/", opa_client.address)),
        ];
        let mut samples: [[Samples; 3]; 2] = Default::default();
        interleaved::<2>(ROUNDS, |which| {
            let figures = load(&scratch, servers[which].0, &servers[which].1);
            samples[which]
                .iter_mut()
                .zip(figures)
                .for_each(|(samples, figure)| samples.0.push(figure));
            0.0
        });
        let target = |target| {
            if level == "error" {
                target
            } else {
                Target::None
            }
        };
        let measures = [
            ("requests a second", Target::AtLeast(8.0)),
            ("CPU µs a request", Target::AtMost(0.125)),
            ("p99 ms", Target::AtMost(0.125)),
        ];
        for (index, (what, goal)) in measures.into_iter().enumerate() {
            let [ours, theirs] = [(0, "podberth"), (1, "OPA")].map(|(which, name)| {
                samples[which][index].show(&format!("{name}, log level {level}: {what}"))
            });
            verdict("podberth / OPA", ours / theirs, target(goal));
        }
        let [ours, theirs] = servers.map(|(process, _)| process.status("VmHWM") as f64 / 1024.0);
        verdict(
            &format!("peak memory, {ours:.1} / {theirs:.1} MiB"),
            ours / theirs,
            target(Target::AtMost(0.125)),
        );
    }
}

pub fn receipts() {
    let scratch = Scratch::new();
    // Two runs differ by as much as receipts cost, and so do two processes. It takes many of each.
    let [with, without] = interleaved(5 * ROUNDS, |which| {
        let mut flags = vec!["--preset=statcan", OBJECTS];
        if which == 0 {
            flags.push("--receipts");
        }
        let webhook = Webhook::spawn(logging("error"), &flags, None).ready();
        let url = format!("https://{}/mutate", webhook.client.address);
        let [_, cpu, _] = load(&scratch, &webhook.process, &url);
        cpu
    });
    verdict(
        "with / without",
        with.show("with receipts: CPU µs a request") / without.show("without"),
        Target::AtMost(1.1),
    );
}

/// The floor is the same server with a policy that has no rule.
pub fn against_the_floor() {
    let (scratch, api) = (Scratch::new(), api_with_the_namespace());
    let empty = format!("--policy={}", scratch.write("empty.yaml", policy("[]")));
    let servers = ["--preset=statcan", &empty].map(|rules| {
        Webhook::spawn(webhook_alone("error", &api), &["--receipts", rules], None).ready()
    });
    let [ours, floor] = interleaved::<2>(ROUNDS, |which| {
        let url = format!("https://{}/mutate", servers[which].client.address);
        load(&scratch, &servers[which].process, &url)[1]
    });
    let ratio = ours.show("with rules: CPU µs a request") / floor.show("with none");
    verdict("with rules / the floor", ratio, Target::None);
}

/// The rule that matches is the last.
pub fn many_rules() {
    let (scratch, body) = (Scratch::new(), read(REVIEW));
    let by_name: fn(&str) -> Value = |name| json!({"names": [name]});
    let by_label: fn(&str) -> Value =
        |name| json!({"labels": format!("kubernetes.io/metadata.name={name}")});
    for (how, condition) in [("name", by_name), ("label", by_label)] {
        let webhooks = [10, 1000].map(|count| {
            let names = (1..count).map(|number| format!("team-{number}")).chain(["team-a".to_owned()]);
            let rules: Value = names.map(|name| json!({"name": name, "when": {"namespace": condition(&name)}, "then": {"nodeSelector": {"pool": name}}})).collect();
            let file = scratch.write(&format!("{count}.yaml"), policy(&rules.to_string()));
            Webhook::spawn(logging("error"), &["--policy", &file, OBJECTS], None).ready()
        });
        assert!(
            webhooks
                .iter()
                .all(|webhook| webhook.pool("team-a") == "team-a")
        );
        let mut wires = webhooks
            .each_ref()
            .map(|webhook| webhook.client.connect().unwrap());
        let [few, many] = interleaved(10_000, |which| {
            microseconds(|| wires[which].call("POST", "/mutate", &body).unwrap())
        });
        let few = few.show(&format!("10 rules by namespace {how}: µs a request"));
        verdict(
            "1,000 / 10",
            many.show("1,000 rules") / few,
            Target::AtMost(2.0),
        );
    }
}

/// `PODBERTH_RELEASE` is the path of an earlier release's binary.
pub fn against_a_release() {
    let Some(release) = std::env::var_os("PODBERTH_RELEASE") else {
        return println!("PODBERTH_RELEASE is not set");
    };
    let scratch = Scratch::new();
    let servers = [command(), Command::new(release)].map(|mut command| {
        command.env("RUST_LOG", "error,podberth::server=info");
        Webhook::spawn(command, &["--receipts", "--preset=statcan", OBJECTS], None).ready()
    });
    let [ours, theirs] = interleaved::<2>(3 * ROUNDS, |which| {
        let url = format!("https://{}/mutate", servers[which].client.address);
        load(&scratch, &servers[which].process, &url)[1]
    });
    let ratio =
        ours.show("this build: CPU µs a request") / theirs.show("the release: CPU µs a request");
    verdict("this build / the release", ratio, Target::AtMost(0.9));
    let [ours, theirs] = servers.map(|it| it.process.status("VmHWM") as f64 / 1024.0);
    verdict(
        &format!("peak memory, {ours:.1} / {theirs:.1} MiB"),
        ours / theirs,
        Target::AtMost(1.0),
    );
}
