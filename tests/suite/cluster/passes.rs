//! Reinvocation, by the real API server.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::dice::{self, Dice};
use crate::support::webhook::Webhook;
use crate::support::*;

/// A control plane with the generator's objects, and a way to serve one policy after another to it.
struct Bench {
    plane: ControlPlane,
    pki: [String; 3],
    address: String,
}

impl Bench {
    fn start() -> Option<Self> {
        let plane = ControlPlane::start()?;
        plane.apply(
            &json!({"apiVersion": "v1", "kind": "List", "items": dice::objects()}).to_string(),
        );
        let bench = Self {
            pki: plane.scratch.certificates("webhook"),
            address: free_address(),
            plane,
        };
        let first = bench.serve(&policy("[]"));
        bench.plane.register(&bench.address, &first.ca);
        Some(bench)
    }

    fn serve(&self, policy: &str) -> Webhook {
        let path = self.plane.scratch.write("policy.yaml", policy);
        let flags = [
            "--receipts",
            "--policy",
            &path,
            "--kubeconfig",
            &self.plane.kubeconfig,
            "--listen",
            &self.address,
        ];
        Webhook::start_with(&self.pki, &flags)
    }

    fn preview(&self, command: &str, pod: &Value) -> Output {
        let policy = self.plane.scratch.path("policy.yaml");
        let flags = [
            "-ojson",
            "--policy",
            &policy,
            "--kubeconfig",
            &self.plane.kubeconfig,
        ];
        podberth(command.split(' ').chain(flags), pod.to_string())
    }
}

fn pools(first: &str, on_conflict: &str) -> String {
    let then = |pool| {
        format!(
            "{{nodeSelector: {{pool: {pool}}}, tolerations: [{{key: {pool}, operator: Exists}}], onConflict: {on_conflict}}}"
        )
    };
    policy(&format!(
        "[{first}{{name: size, firstOf: [{{when: {{resources: {{cpu: {{above: 4}}}}}}, then: {}}}, {{then: {}}}]}}]",
        then("large"),
        then("small")
    ))
}

#[track_caller]
fn assert_large(pod: &Value) {
    let keys: Vec<&str> = items(&pod["spec"]["tolerations"])
        .iter()
        .map(|it| text(&it["key"]))
        .collect();
    assert_eq!(pod["spec"]["nodeSelector"], json!({"pool": "large"}));
    assert!(
        keys.contains(&"large") && !keys.contains(&"small"),
        "{keys:?}"
    );
}

#[test]
fn a_pod_that_grows_during_admission_ends_in_one_pool() {
    let Some(bench) = Bench::start() else { return };
    let mut four = pod(
        "p",
        "containers: [{name: a, image: a, resources: {requests: {cpu: 4}}}]",
    );
    four["metadata"]["namespace"] = "ns".into();
    for on_conflict in ["keep", "deny"] {
        let _webhook = bench.serve(&pools("{then: {runtimeClassName: '1'}}, ", on_conflict));
        assert_large(&bench.plane.dry_run("ns", &four).unwrap());
        assert_large(&bench.preview("mutate", &four).exits(0).json());
        assert_eq!(
            bench.preview("check", &four).json()["flags"][0]["flag"],
            "--receipts"
        );
    }

    // Webhooks are called in name order, so this one comes after podberth.
    let patch = json!([{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "5"}]);
    let grower = mock_api::MockApi::start(move |request| {
        let response = json!({"uid": request.json()["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())});
        mock_api::reply(
            200,
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    });
    let mut later = bench
        .plane
        .get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podberth");
    let cluster = yaml(&read(&grower.kubeconfig))["clusters"][0]["cluster"].take();
    later["metadata"] = json!({"name": "z"});
    later["webhooks"][0]["clientConfig"] = json!({"url": cluster["server"], "caBundle": STANDARD.encode(read(&grower.scratch.path("ca.crt")))});
    bench.plane.apply(&later.to_string());
    let _webhook = bench.serve(&pools("", "deny"));
    assert_large(&eventually("the later webhook is called", || {
        let stored = bench.plane.dry_run("ns", &four).unwrap();
        Some(stored).filter(|it| it["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "5")
    }));
}

/// Without what the API server leaves out or fills in, and with tolerations in any order.
fn placement(pod: &Value) -> Value {
    fn tidy(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => {
                fields.values_mut().for_each(tidy);
                fields.retain(|key, value| {
                    ![
                        json!(null),
                        json!([]),
                        json!({}),
                        json!("default-scheduler"),
                    ]
                    .contains(value)
                        && key != "podberth/receipt"
                });
            }
            _ => {}
        }
    }
    let mut parts =
        json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    for field in [
        "nodeSelector",
        "affinity",
        "topologySpreadConstraints",
        "schedulingGates",
        "schedulerName",
        "priorityClassName",
        "runtimeClassName",
    ] {
        parts[field] = pod["spec"][field].clone();
    }
    parts["env"] = items(&pod["spec"]["containers"])
        .iter()
        .map(|it| json!({"env": it["env"]}))
        .collect();
    let mut tolerations = items(&pod["spec"]["tolerations"]).to_vec();
    tolerations.sort_by_key(Value::to_string);
    parts["tolerations"] = tolerations.into();
    tidy(&mut parts);
    parts
}

#[test]
fn seeded_policies_and_pods_are_stored_as_mutate_predicts() {
    let Some(bench) = Bench::start() else { return };
    let (mut stored, mut refused, mut reinvoked) = (0, 0, 0.0);
    for seed in 0..150 {
        let mut dice = Dice(seed);
        let policy = format!("apiVersion: podberth/v1\nkind: Policy\n{}", dice.policy());
        if podberth(["check", "-"], &policy).code != Some(0) {
            continue;
        }
        let webhook = bench.serve(&policy);
        for pod in (0..3).map(|_| dice.pod()) {
            let predicted = bench.preview("mutate --with-defaults", &pod);
            match bench.plane.dry_run("ns", &pod) {
                Ok(real) => {
                    assert_eq!(
                        placement(&real),
                        placement(&predicted.exits(0).json()),
                        "seed {seed}\n{policy}{pod}"
                    );
                    stored += 1;
                }
                Err(why) => {
                    assert_eq!(predicted.code, Some(1), "seed {seed}: {why}\n{policy}{pod}");
                    refused += 1;
                }
            }
        }
        reinvoked += webhook.metric("podberth_reviews_total{endpoint=\"mutate\"") - 3.0;
    }
    assert!(
        stored > 150 && refused > 15 && reinvoked > 30.0,
        "{stored} {refused} {reinvoked}"
    );
}
