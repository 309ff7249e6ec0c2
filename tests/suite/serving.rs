//! `serve` as its users see it: routes, logs, reloading, certificates and shutdown.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::webhook::Webhook;
use crate::support::wire::{Client, request};
use crate::support::*;

fn selecting(pool: &str) -> String {
    policy(&format!("[{{then: {{nodeSelector: {{pool: {pool}}}}}}}]"))
}

#[test]
fn every_route_answers_as_review_does_and_in_the_version_asked() {
    let webhook = Webhook::start(&["--preset", "slack"]);
    webhook.await_log("serving a self-signed one");
    for version in ["v1", "v1beta1"] {
        let body = review("a", &pod("offensive", "")).replace(
            "admission.k8s.io/v1",
            &format!("admission.k8s.io/{version}"),
        );
        let [mutated, validated] = [&[][..], &["--validate"]]
            .map(|flag| podberth([&["review", "--preset", "slack"], flag].concat(), &body).json());
        assert_eq!(
            (
                text(&mutated["apiVersion"]),
                &validated["response"]["status"]["code"]
            ),
            (&*format!("admission.k8s.io/{version}"), &json!(403))
        );
        for path in [
            "/mutate?timeout=5s",
            "/mutate-pods",
            "/pods/mutate",
            "/mutate-v1-pod",
        ] {
            assert_eq!(webhook.post(path, &body).json(), mutated);
        }
        for path in ["/validate", "/validate-pods"] {
            assert_eq!(webhook.post(path, &body).json(), validated);
        }
    }
    assert_eq!(
        ["/healthz", "/readyz", "/_healthz", "/health"].map(|path| webhook.get(path).body),
        ["ok", "ok", "ok", "OK"]
    );
    assert_eq!(
        [
            webhook.get("/mutate"),
            webhook.get("/other"),
            webhook.post("/healthz", "x")
        ]
        .map(|reply| reply.status()),
        [405, 404, 405]
    );
    assert_eq!(
        webhook.metric(
            r#"podberth_rule_decisions_total{endpoint="validate",rule="slack/name",outcome="denied"}"#
        ),
        4.0
    );
    assert_eq!(
        webhook.metric(r#"podberth_review_duration_seconds_bucket{endpoint="mutate",le="+Inf"}"#),
        8.0
    );
}

#[test]
fn the_self_signed_ca_goes_through_a_link_only_if_the_user_named_it() {
    let (scratch, address) = (Scratch::new(), free_address());
    let [named, planted] = [
        "named",
        &format!("podberth-{}-ca.crt", address.rsplit(':').next().unwrap()),
    ]
    .map(|name| scratch.path(name));
    for (link, flags, is_followed) in [
        (&named, &["--ca-out", &named][..], true),
        (&planted, &[], false),
    ] {
        let (target, log) = (scratch.write("target", "untouched"), scratch.path("log"));
        std::os::unix::fs::symlink(&target, link).unwrap();
        let _process = Process::logging_to(
            &log,
            command()
                .env("TMPDIR", scratch.path(""))
                .args(["serve", "--preset=slack", "--listen", &address])
                .args(flags),
        );
        until("it listens", || read(&log).contains("listening on"));
        assert!(Client::new(&address, &read(link), None).is_ready());
        assert_eq!(read(&target) != "untouched", is_followed);
    }
}

#[test]
fn a_malformed_review_is_a_400_with_the_cause() {
    let webhook = Webhook::start(&["--preset", "lifespan"]);
    let good = review("a", &pod("p", ""));
    for (body, cause) in [
        (String::new(), "not valid JSON"),
        (envelope(&Value::Null), "has no request"),
        (good.replace("\"uid\":\"u\"", "\"uid\":\"\""), "has no uid"),
        (
            good.replace("\"uid\":\"u", &format!("\"uid\":\"{}", "u".repeat(2000))),
            "uid is longer than",
        ),
        (good.replace("k8s.io/v1", "k8s.io/v2"), "apiVersion must be"),
        (review("a", &Value::Null), "has no request.object"),
        (
            review("a", &pod("p", "tolerations: [{key: 1}]")),
            "request.object.spec.tolerations[0].key must be a string",
        ),
        (
            review("a", &pod("p", "affinity: {a: X}"))
                .replace("\"X\"", &("[".repeat(9999) + &"]".repeat(9999))),
            "recursion limit",
        ),
        (
            review("a", &pod("p", "affinity: {a: [X]}"))
                .replace("\"X\"", &("0,".repeat(600_000) + "0")),
            "more than 500000 values",
        ),
    ] {
        let reply = webhook.post("/mutate", &body);
        assert_eq!(reply.status(), 400);
        assert_has(reply.body, cause);
    }
}

#[test]
fn a_decision_is_one_log_line_with_no_pod_in_it() {
    let mut pod = pod(
        "p",
        "containers: [{name: a, env: [{name: PASSWORD, value: hunter2}]}]",
    );
    pod["metadata"]["name"] = "p\nINFO forged".into();
    for format in ["text", "json"] {
        let mut command = command();
        command.env("RUST_LOG", "trace");
        let webhook = Webhook::spawn(
            command,
            &["--preset", "lifespan", "--log-format", format],
            None,
        );
        webhook.post("/mutate", &review("a", &pod)).response();
        let line = webhook.await_log("patched");
        assert!(
            line.contains(r#""p\nINFO forged""#)
                && line.contains("lifespan/days/any")
                && !webhook.log().contains("hunter2"),
            "{line}"
        );
        let time = if format == "json" {
            text(&serde_json::from_str::<Value>(&line).unwrap()["time"]).to_owned()
        } else {
            line
        };
        assert_eq!(
            time[..24].replace(|c: char| c.is_ascii_digit(), "0"),
            "0000-00-00T00:00:00.000Z"
        );
    }
}

#[test]
fn a_bad_policy_or_pair_stops_start_up() {
    let scratch = Scratch::new();
    let bad = scratch.write("bad.yaml", policy("\n- thn: {}"));
    assert_has(
        podberth(["serve", "--policy", &bad], "").exits(2).stderr,
        "bad.yaml:4:3: unknown field \"thn\"",
    );
    let ([_, certificate, _], [_, _, key]) = (scratch.certificates("a"), scratch.certificates("b"));
    let output = podberth(
        [
            "serve",
            "--preset=lifespan",
            "--listen=127.0.0.1:0",
            "--tls-cert",
            &certificate,
            "--tls-key",
            &key,
        ],
        "",
    );
    assert_has(
        output.exits(2).stderr,
        "the key does not belong to the certificate",
    );
}

#[test]
fn files_are_reloaded_and_a_bad_one_keeps_the_last_good() {
    let scratch = Scratch::new();
    let [first, second] =
        ["first", "second"].map(|name| scratch.certificates(name).map(|path| read(&path)));
    let mount = |policy: &str, certificate: &str, key: &str| {
        scratch.project(
            "volume",
            &[
                ("policy.yaml", policy.as_bytes()),
                ("tls.crt", certificate.as_bytes()),
                ("tls.key", key.as_bytes()),
            ],
        )
    };
    let volume = mount(&selecting("a"), &first[1], &first[2]);
    let flags = [
        "--policy",
        &volume,
        "--tls-cert",
        &format!("{volume}/tls.crt"),
        "--tls-key",
        &format!("{volume}/tls.key"),
    ];
    let mut webhook = Webhook::spawn(command(), &flags, Some(&scratch.path("first/ca.crt")));
    mount("", &second[1], &first[2]);
    webhook.await_log("could not reload the policy");
    webhook.await_log("could not reload the certificate");
    until("both show in a metric", || {
        webhook.metric("podberth_reload_ok") == 0.0
    });
    assert_eq!(webhook.pool("ns"), "a");

    mount(&selecting("b"), &second[1], &second[2]);
    webhook.client = Client::new(&webhook.client.address, &second[0], None);
    until("the new pair and policy serve", || {
        webhook.client.is_ready()
            && webhook.pool("ns") == "b"
            && webhook.metric("podberth_reload_ok") == 2.0
    });
}

#[test]
fn keys_of_every_format_load_and_a_client_ca_restricts_callers() {
    if control_plane::find_program("openssl").is_none() {
        return control_plane::skip("openssl is not in PATH");
    }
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
    scratch.certificates("minted");
    openssl("verify -x509_strict -purpose sslserver -CAfile minted/ca.crt minted/tls.crt");
    for (name, generate) in [
        ("sec1", "ecparam -genkey -name prime256v1"),
        ("pkcs1", "genrsa -traditional 2048"),
        ("pkcs8", "genpkey -algorithm rsa"),
    ] {
        scratch.write(&format!("{name}.key"), openssl(generate));
        openssl(&format!(
            "req -x509 -key {name}.key -out {name}.crt -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
    }
    let pair = |name: &str| ["crt", "key"].map(|ending| scratch.path(&format!("{name}.{ending}")));
    for name in ["sec1", "pkcs1", "pkcs8"] {
        let [certificate, key] = pair(name);
        let flags = [
            "--preset=lifespan",
            "--tls-cert",
            &certificate,
            "--tls-key",
            &key,
            "--client-ca",
            &scratch.path("sec1.crt"),
        ];
        let webhook = Webhook::spawn(command(), &flags, Some(&certificate)).ready();
        let body = review("a", &pod("p", ""));
        let call_as = |name| {
            let [certificate, key] = pair(name).map(|path| read(&path));
            Client::new(
                &webhook.client.address,
                &webhook.ca,
                Some([&certificate, &key]),
            )
            .call("POST", "/mutate", &body)
            .map(|reply| reply.status())
            .ok()
        };
        assert_eq!((call_as("sec1"), call_as("pkcs1")), (Some(200), None));
        assert_eq!(
            (
                webhook.post("/mutate", &body).status(),
                webhook.get("/metrics").status()
            ),
            (403, 200)
        );
    }
}

#[test]
fn sigterm_turns_unready_keeps_answering_drains_and_exits_0() {
    let mut webhook = Webhook::start(&["--preset", "lifespan", "--shutdown-delay", "3s"]);
    let whole = request("POST", "/mutate", &review("a", &pod("p", "")));
    let [mut idle, mut in_flight] = [(); 2].map(|()| webhook.client.connect().unwrap());
    idle.call("GET", "/healthz", "").unwrap();
    in_flight.send(&whole[..whole.len() - 5]).unwrap();
    webhook.process.signal("TERM");
    until("it is unready", || webhook.get("/readyz").status() == 503);
    let late = webhook.post("/mutate", &review("a", &pod("p", "")));
    assert_eq!(
        (late.status(), late.header("connection")),
        (200, Some("close"))
    );
    until("it stops listening", || webhook.client.tcp().is_err());
    in_flight.send(&whole[whole.len() - 5..]).unwrap();
    assert_eq!(in_flight.receive().unwrap().response()["allowed"], true);
    assert_eq!(webhook.process.exit_code(), Some(0));
}

#[test]
fn a_stderr_that_nobody_reads_hangs_nothing() {
    let (scratch, address) = (Scratch::new(), free_address());
    let [ca, certificate, key] = scratch.certificates("pki");
    let flags = [
        "serve",
        "--preset=lifespan",
        "--shutdown-delay=0s",
        "--listen",
        &address,
        "--tls-cert",
        &certificate,
        "--tls-key",
        &key,
    ];
    let mut process = Process(
        command()
            .args(flags)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut wire = eventually("it listens", || {
        Client::new(&address, &read(&ca), None).connect().ok()
    });
    let body = review("a", &pod("p", ""));
    (0..6000).for_each(|_| assert_eq!(wire.call("POST", "/mutate", &body).unwrap().status(), 200));
    assert_has(
        wire.call("GET", "/metrics", "").unwrap().body,
        "podberth_dropped_total{queue=\"log\"}",
    );
    process.signal("TERM");
    assert_eq!(process.exit_code(), Some(0));
}

#[test]
fn the_log_and_a_metric_give_the_digest_that_check_prints() {
    let scratch = Scratch::new();
    let write = |rules| {
        let path = scratch.write("policy.yaml", policy(rules));
        let digest = text(&podberth(["check", "-ojson", &path], "").json()["digest"]).to_owned();
        (path, digest)
    };
    let (path, first) = write("[]");
    let webhook = Webhook::start(&["--policy", &path]);
    assert_has(webhook.await_log("loaded the policy"), &first);
    let (_, second) = write("[{then: {warn: a}}]");
    assert_has(webhook.await_log("reloaded the policy"), &second);
    assert_eq!(
        [first, second]
            .map(|digest| webhook.metric(&format!("podberth_policy_info{{digest=\"{digest}\""))),
        [0.0, 1.0]
    );
}
