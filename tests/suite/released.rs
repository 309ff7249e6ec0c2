//! Today's code against what each release accepted and printed. See testdata/released/README.md.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::mock_api::{MockApi, healthy};
use crate::support::split::confined_account;
use crate::support::webhook::Webhook;
use crate::support::wire::Client;
use crate::support::*;

const LAST: &str = "testdata/released/0.3.0";

fn releases() -> Vec<String> {
    let mut folders = files_in("testdata/released");
    folders.retain(|path| !path.ends_with(".md"));
    folders
}

/// Each line of one of the last release's files, as words.
fn lines(file: &str) -> Vec<Vec<String>> {
    let words = |line: &str| line.split(' ').map(str::to_owned).collect();
    read(&format!("{LAST}/{file}")).lines().map(words).collect()
}

/// Where `now` has lost or changed something of `then`. `may_grow` picks the lists that may gain items, by path.
fn loss(then: &Value, now: &Value, path: &str, may_grow: &dyn Fn(&str) -> bool) -> Option<String> {
    let is_kept = match (then, now) {
        (Value::Object(fields), Value::Object(new)) => {
            return fields.iter().find_map(|(key, value)| match new.get(key) {
                Some(found) => loss(value, found, &format!("{path}.{key}"), may_grow),
                None => Some(format!("{path}.{key} is gone")),
            });
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            return old
                .iter()
                .zip(new)
                .find_map(|(old, new)| loss(old, new, path, may_grow));
        }
        (Value::Array(old), Value::Array(new)) if may_grow(path) => {
            let mut rest = new.iter();
            old.iter()
                .all(|old| rest.any(|new| loss(old, new, path, may_grow).is_none()))
        }
        (Value::String(old), Value::String(new)) if path.ends_with(".message") => {
            new.starts_with(old)
        }
        _ => then == now,
    };
    (!is_kept).then(|| format!("{path} was {then}, and is {now}"))
}

/// The changelog has this break. Where pods compete for room, it is now sampled which of them wait, and the table of pools
/// shows the cluster as it is today.
fn forget_what_is_sampled(report: &mut Value) {
    let competes = ["\"noRoom\":", "\"atRisk\":"].map(|field| {
        report.to_string().matches(field).count()
            > report.to_string().matches(&format!("{field}0")).count()
    });
    if !competes.contains(&true) {
        return;
    }
    let forget = |object: &mut Value, fields: &[&str]| {
        if let Some(object) = object.as_object_mut() {
            object.retain(|key, _| !fields.contains(&&**key));
        }
    };
    forget(report, &["workloads", "pools", "poolWarnings"]);
    for pod in report
        .get_mut("pods")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        forget(pod, &["plan"]);
    }
    if let Some(totals) = report.get_mut("totals") {
        forget(totals, &["atRisk"]);
    }
}

#[test]
fn reports_have_lost_nothing() {
    let reports = files_in(&format!("{LAST}/reports"));
    for line in reports
        .iter()
        .map(|file| read(file))
        .collect::<String>()
        .lines()
    {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let arguments: Vec<&str> = items(&recorded["arguments"]).iter().map(text).collect();
        let output = run(command().args(&arguments).current_dir(LAST), "");
        let report = output.json();
        // The changelog has this break: whatever is not judged or has no room is now a finding, and `explain` has a plan's.
        let has_any = |object: &Value, field: &str| !items(&object[field]).is_empty();
        let is_a_finding = has_any(&report, "notJudged")
            || (report["totals"]["noRoom"].as_u64() > Some(0) && !arguments.contains(&"--fail-on"))
            || items(&report["pods"])
                .iter()
                .any(|pod| has_any(pod, "notJudged") || has_any(pod, "plan"));
        let status = recorded["status"].as_i64().unwrap() as i32;
        output.exits(status.max(is_a_finding.into()));
        let may_grow = |path: &str| {
            path == ".notJudged"
                || (arguments[0] == "check" && [".warnings", ".registrations"].contains(&path))
        };
        let mut then = recorded["output"].clone();
        forget_what_is_sampled(&mut then);
        assert_eq!(loss(&then, &report, "", &may_grow), None, "{arguments:?}");
    }
}

#[test]
fn the_policies_and_test_cases_of_every_release_still_hold() {
    for release in releases() {
        let in_release =
            |arguments: &[&str]| run(command().args(arguments).current_dir(&release), "");
        in_release(&["test", "testdata/cases", "testdata/sample/test.yaml"]).success();
        for source in [
            "--policy=more/language.yaml",
            "--policy=more/config-map.yaml",
            "--preset=statcan=more/statcan.yaml",
            "--preset=volcano=more/volcano.conf",
        ] {
            assert!(
                !in_release(&["check", source])
                    .success()
                    .starts_with("0 rules"),
                "{source}"
            );
        }
    }
}

#[test]
fn every_flag_is_still_taken() {
    for words in lines("flags.txt") {
        // Flags are read in order, so this is the first complaint only if all before it was understood.
        let arguments = words.iter().map(String::as_str).chain(["--last"]);
        // The changelog has this break: what it asked for is now always so.
        let unknown = if words[1] == "--strict-receipts" {
            &words[1]
        } else {
            "--last"
        };
        assert_has(
            podberth(arguments, "").exits(2).stderr,
            &format!("unknown flag \"{unknown}\""),
        );
    }
}

#[test]
fn every_route_and_metric_is_still_served() {
    let api = MockApi::start(healthy("a"));
    let webhook = Webhook::start(&["--preset=slack", "--kubeconfig", &api.kubeconfig]);
    for words in lines("routes.txt") {
        let body = if words[0] == "POST" {
            review("known", &pod("offensive", ""))
        } else {
            String::new()
        };
        let reply = webhook.client.call(&words[0], &words[1], &body).unwrap();
        assert_eq!(reply.status(), 200, "{words:?}");
        assert_has(reply.body, &words[2]);
    }
    webhook.get("/nowhere");
    let metrics = webhook.get("/metrics").body;
    for words in lines("metrics.txt") {
        assert_has(&metrics, &format!("# TYPE {} {}\n", words[0], words[1]));
        for series in metrics.lines().filter(|line| line.starts_with(&words[0])) {
            for label in &words[2..] {
                assert_has(series, &format!("{label}=\""));
            }
        }
    }
}

#[test]
fn an_overlay_means_the_same_and_the_secret_is_served_as_it_is() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let kubeconfig = plane.service_account(&[]);
    plane
        .kubectl("apply -f manifests/certificates.yaml", "")
        .success();
    let rendered = yaml_documents(
        &plane
            .kubectl(&format!("kustomize {LAST}/overlay"), "")
            .success(),
    );
    let recorded = read(&format!("{LAST}/overlay/rendered.yaml"))
        .replace("        - --strict-receipts\n", "")
        .replace(
            "podberth/version: 0.3.0",
            concat!("podberth/version: ", env!("CARGO_PKG_VERSION")),
        );
    for object in yaml_documents(&recorded) {
        let identity =
            |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
        let now = rendered
            .iter()
            .find(|now| identity(now) == identity(&object));
        assert_eq!(
            loss(
                &object,
                now.unwrap_or(&Value::Null),
                &identity(&object),
                &|_| true
            ),
            None
        );
    }
    for release in releases() {
        let secret: Value = serde_json::from_str(&read(&format!("{release}/secret.json"))).unwrap();
        let path = "/api/v1/namespaces/podberth/secrets/podberth-certs";
        let stored = plane.must("PUT", path, &secret);
        let flags = [
            "--preset=lifespan",
            "--cert-secret=podberth/podberth-certs",
            "--dns-name=127.0.0.1",
            "--kubeconfig",
            &kubeconfig,
        ];
        let webhook = Webhook::spawn(command(), &flags, Some(&plane.ca_path));
        let ca =
            String::from_utf8(STANDARD.decode(text(&secret["data"]["ca.crt"])).unwrap()).unwrap();
        until("it serves the stored pair", || {
            Client::new(&webhook.client.address, &ca, None).is_ready()
        });
        assert_eq!(plane.get(path), stored);
    }
}

#[test]
fn pods_that_a_release_split_are_counted_and_left_as_they_are() {
    const RELEASE: &str = "testdata/released/0.2.0";
    const PODS: &str = "/api/v1/namespaces/default/pods";
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let recorded = read(&format!("{RELEASE}/split-pods.jsonl"));
    let create = |line| plane.must("POST", PODS, &serde_json::from_str(line).unwrap());
    let old: Vec<Value> = recorded.lines().map(create).collect();
    let policy = format!("--policy={RELEASE}/more/split.yaml");
    let webhook = Webhook::start(&[
        "--split",
        "--receipts",
        &policy,
        "--kubeconfig",
        &confined_account(&plane),
    ]);
    until("its controller is ready", || {
        webhook.metric("podberth_split_ready") == 1.0
    });
    plane.register(&webhook.client.address, &webhook.ca);
    for number in 0..old.len() {
        let mut new = pod(&format!("new-{number}"), "");
        new["metadata"]["ownerReferences"] = old[0]["metadata"]["ownerReferences"].clone();
        new["metadata"]["labels"] =
            json!({"pod-template-hash": old[0]["metadata"]["labels"]["pod-template-hash"]});
        plane.must("POST", PODS, &new);
    }
    let in_pool = |pool: &str| plane.list(&format!("{PODS}?labelSelector=podberth/pool{pool}"));
    until("all are released", || in_pool("").len() == 20);
    assert_eq!(in_pool("%3Dspot").len(), 14);
    let all = plane.list(PODS);
    // Any write would have changed the resourceVersion.
    for pod in &old {
        assert!(all.iter().any(|it| it["metadata"] == pod["metadata"]));
    }
    let cost = |pod: &Value| {
        text(&pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"])
            .parse()
            .unwrap()
    };
    let mut costs: Vec<usize> = all.iter().map(cost).collect();
    costs.sort_unstable();
    assert_eq!(costs, Vec::from_iter(999_981..=1_000_000));
}
