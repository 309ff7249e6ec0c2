//! With a real API server.

use std::time::Duration;

use serde_json::{Value, json};

use crate::direct::logging;
use crate::report::*;
use crate::support::control_plane::{ControlPlane, call};
use crate::support::webhook::Webhook;
use crate::support::*;

const PURPOSE: &str = "namespace.statcan.gc.ca/purpose";

/// The same as a ValidatingAdmissionPolicy, below.
const DENY: &str = "[{when: {pod: {tolerationKeys: [reserved]}}, then: {deny: reserved}}]";
const VALIDATING_POLICY: &str = r#"
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: reserved}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]},
  validations: [{expression: "!object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'reserved')"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: reserved}, spec: {
  policyName: reserved, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policies}}}}}
"#;

/// The shipped registrations with these components, for the one namespace.
fn register(plane: &ControlPlane, namespace: &str, components: &[&str], webhook: &Webhook) {
    let mut objects = plane.render(components);
    for object in objects.iter_mut().filter(|it| it["webhooks"].is_array()) {
        object["metadata"]["name"] = namespace.into();
        object["webhooks"][0]["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    }
    plane.register_as_shipped(&objects, &webhook.client.address, &webhook.ca);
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

/// One client makes and updates pods, as dry runs, in several namespaces, each with another kind of admission.
pub fn added_time() {
    const PEERS: [&str; 5] = ["none", "map", "policies", "mutate-only", "base"];
    let flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    let plane = ControlPlane::start_with(&flags).unwrap();
    for peer in PEERS {
        plane.namespace(peer, json!({"labels": {"peer": if peer == "policies" { "map" } else { peer }, PURPOSE: "daaas"}}));
    }
    let flags = [
        "--receipts",
        "--preset=statcan",
        "--policy",
        &plane.scratch.write("deny.yaml", policy(DENY)),
        "--kubeconfig",
        &plane.service_account(&[]),
    ];
    let webhook = Webhook::spawn(logging("info"), &flags, None).ready();
    register(&plane, "mutate-only", &["mutate-only"], &webhook);
    register(&plane, "base", &[], &webhook);
    plane.apply(&format!(
        "{}\n---{VALIDATING_POLICY}",
        read("benches/data/statcan-map.yaml")
    ));
    let mut pod: Value = serde_json::from_str(&read("benches/data/pod.json")).unwrap();
    pod["metadata"]["name"] = "p".into();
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
    let reserved = crate::support::pod("r", "tolerations: [{key: reserved, operator: Exists}]");
    until("both refuse the same pod", || {
        ["policies", "base"]
            .iter()
            .all(|peer| plane.dry_run(peer, &reserved).is_err())
    });
    let mut wire = plane.client.connect().unwrap();
    let mut measure = |what: &str, method: &str, name: &str, body: &Value| {
        let paths = PEERS.map(|peer| format!("/api/v1/namespaces/{peer}/pods{name}?dryRun=All"));
        let samples: [Samples; 5] = interleaved(2000, |which| {
            microseconds(|| {
                assert!(
                    call(&mut wire, method, &paths[which], body)
                        .unwrap()
                        .status()
                        < 300
                )
            }) / 1e3
        });
        let medians = [0, 1, 2, 3, 4]
            .map(|which| samples[which].show(&format!("{}: ms for {what}", PEERS[which])));
        medians.map(|median| median - medians[0])
    };
    let [_, map, policies, mutate_only, base] = measure("a creation", "POST", "", &pod);
    verdict(
        "added, mutate-only / mutating policy",
        mutate_only / map,
        Target::AtMost(0.85),
    );
    verdict(
        "added, base / both policies",
        base / policies,
        Target::AtMost(1.0),
    );
    for peer in PEERS {
        plane.must("POST", &format!("/api/v1/namespaces/{peer}/pods"), &pod);
    }
    for (what, change) in [
        ("a new label", json!({"labels": {"a": "b"}})),
        ("a new finalizer", json!({"finalizers": ["example.com/a"]})),
    ] {
        let [_, _, policies, _, base] = measure(what, "PATCH", "/p", &json!({"metadata": change}));
        verdict("added, base / both policies", base / policies, Target::None);
    }
}

pub fn many_namespaces() {
    const WATCHED: Duration = Duration::from_secs(40);
    let plane = ControlPlane::start().unwrap();
    fill(&plane, 10_000);
    let flags = [
        "--preset=statcan",
        "--kubeconfig",
        &plane.service_account(&[]),
    ];
    let webhook = Webhook::spawn(logging("error"), &flags, None).ready();
    assert!(webhook.metric("podberth_namespace_cache_size") > 10_000.0);
    let before = cpu_seconds(&webhook.process);
    std::thread::sleep(WATCHED);
    verdict(
        "polling, % of a core",
        (cpu_seconds(&webhook.process) - before) / WATCHED.as_secs_f64() * 100.0,
        Target::AtMost(2.0),
    );

    verdict(
        "peak MiB",
        webhook.process.status("VmHWM") as f64 / 1024.0,
        Target::AtMost(32.0),
    );
}
