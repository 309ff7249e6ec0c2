//! The shipped manifests, on a real API server.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, runs_at_least};
use crate::support::webhook::Webhook;
use crate::support::*;

const VALIDATING: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/podberth";

fn as_list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[test]
fn a_policy_that_would_not_start_is_refused_unless_it_is_for_a_later_release() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let directory = plane.scratch.project(
        "policy",
        &[
            ("a.yaml", policy("[]").as_bytes()),
            ("spot.policy", policy("[]").as_bytes()),
        ],
    );
    let webhook = Webhook::start(&[
        "--policy",
        &directory,
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    webhook.await_log("spot.policy:1:1: warning: this policy is not loaded");
    plane.register_as_shipped(&plane.render(&[]), &webhook.client.address, &webhook.ca);
    let apply = |name: &str, version: &str, data: Value| {
        let metadata = json!({"name": name, "namespace": "podberth", "annotations": {"podberth/version": version}});
        plane.kubectl(
            "apply -f -",
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
                .to_string(),
        )
    };
    let typo = json!({"a.yaml": policy("[{then: {nodeSelecter: {}}}]")});
    let refusal = eventually("the typo is refused", || {
        Some(apply("podberth-policy", "0.1.0", typo.clone())).filter(|it| it.code == Some(1))
    });
    assert_has(
        refusal.stderr,
        "a.yaml:3:17: unknown field \"nodeSelecter\"",
    );
    assert_has(
        apply(
            "podberth-policy",
            "0.4.0",
            json!({"a.policy": policy("[]")}),
        )
        .exits(1)
        .stderr,
        "no .yaml, .yml or .json file",
    );
    assert_has(
        apply("podberth-policy", "0.10.0", typo.clone())
            .exits(0)
            .stderr,
        "for a later podberth",
    );
    assert_has(
        apply(
            "podberth-policy",
            "0.4.0",
            json!({"a.yaml": policy("[]"), "b.policy": policy("[]")}),
        )
        .exits(0)
        .stderr,
        "is not loaded",
    );
    apply("another", "0.4.0", typo.clone()).exits(0);

    plane.scratch.project("policy", &[("a.yaml", b"[")]);
    until("the failed reload is an Event", || {
        plane
            .get("/api/v1/namespaces/podberth/events")
            .to_string()
            .contains("ReloadFailed")
    });
    drop(webhook);
    apply("podberth-policy", "0.4.0", typo).exits(0);
}

#[test]
fn failing_closed_spares_updates_that_no_rule_could_judge_and_gaps_are_reported() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let mut held = pod("held", "");
    held["metadata"]["finalizers"] = json!(["example.com/a"]);
    plane.must("POST", "/api/v1/namespaces/default/pods", &held);
    let rules = |name: &str| {
        plane.scratch.write(
            "policy.yaml",
            policy(&format!(
                "[{{name: {name}, then: {{dedicate: {{key: t, value: a}}}}}}]"
            )),
        )
    };
    let webhook = Webhook::start(&[
        "--policy",
        &rules("a"),
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    webhook.await_log("/validate is not registered for CREATE of pods");
    let gaps_after = |reload: &str, count: f64| {
        rules(reload);
        until("the gaps are counted", || {
            webhook.metric("podberth_registration_gaps") == count
        });
    };
    plane.register_as_shipped(
        &plane.render(&["isolation"]),
        &webhook.client.address,
        &webhook.ca,
    );
    gaps_after("b", 0.0);
    let mut registration = plane.get(VALIDATING);
    assert_eq!(
        registration["metadata"]["labels"]["admissions.enforcer/disabled"],
        "true"
    );
    registration["webhooks"][0]["namespaceSelector"]["matchExpressions"][0] =
        json!({"key": "control-plane", "operator": "DoesNotExist"});
    plane.must("PUT", VALIDATING, &registration);
    gaps_after("c", 1.0);
    webhook.await_log("pods.podberth.svc is called only where !control-plane");

    drop(webhook);
    let patch = |change: Value| {
        plane
            .call("PATCH", "/api/v1/namespaces/default/pods/held", &change)
            .status()
    };
    assert_eq!(patch(json!({"metadata": {"finalizers": null}})), 200);
    for change in [
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"annotations": {"a": "b"}}}),
        json!({"spec": {"activeDeadlineSeconds": 9}}),
    ] {
        assert_eq!(patch(change), 500);
    }
}

#[test]
fn applying_again_server_side_has_no_conflict_and_no_diff() {
    if !runs_at_least(30) {
        return;
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let objects = as_list(&plane.render(&[
        "isolation",
        "workloads",
        "split",
        "owners",
        "reader",
        "dashboard",
    ]));
    assert_eq!(plane.kubectl("apply -f -", &objects).exits(0).stderr, "");
    for manager in ["kubectl", "gitops"] {
        plane
            .kubectl(
                &format!("apply --server-side --field-manager {manager} -f -"),
                &objects,
            )
            .success();
        assert_eq!(
            plane
                .kubectl(
                    &format!("diff --server-side --field-manager {manager} -f -"),
                    &objects
                )
                .success(),
            ""
        );
    }
}

#[test]
fn its_own_pods_avoid_spot_outrank_others_and_never_block_a_drain() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    let labels = |name: &str, capacity: &str| json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": name, "karpenter.sh/capacity-type": capacity});
    for name in ["system-1", "system-2"] {
        plane.node(name, &labels(name, "on-demand"), &json!({"taints": [{"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}]}));
    }
    plane.node("spot", &labels("spot", "spot"), &json!({}));
    plane.apply(&as_list(&plane.render(&[])));
    for pod in plane.scheduled("podberth", 2) {
        assert!(
            text(&pod["spec"]["nodeName"]).starts_with("system")
                && pod["spec"]["priority"] == 2_000_000_000
        );
        let path = format!(
            "/api/v1/namespaces/podberth/pods/{}",
            text(&pod["metadata"]["name"])
        );
        plane.must("PATCH", &format!("{path}/status"), &json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}}));
        plane.must("POST", &format!("{path}/eviction"), &json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}));
    }
}

#[test]
fn the_base_cannot_replace_a_sites_rules() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let directory = plane
        .scratch
        .project("policy", &[("policy.yaml", pool_policy().as_bytes())]);
    let webhook = Webhook::start(&[
        "--policy",
        &directory,
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    let base = plane.render(&[]);
    plane.register_as_shipped(&base, &webhook.client.address, &webhook.ca);
    let shipped = base.iter().find(|it| it["kind"] == "ConfigMap").unwrap();
    let apply = |policy: &str| {
        let mut own = shipped.clone();
        own["data"]["policy.yaml"] = policy.into();
        plane.kubectl("apply -f -", &own.to_string())
    };
    let placeholder = text(&shipped["data"]["policy.yaml"]);
    until("the webhook is called", || apply("[").code == Some(1));
    apply(placeholder).exits(0);
    apply(&pool_policy()).exits(0);
    assert_has(
        apply(placeholder).exits(1).stderr,
        "would replace the installed rules",
    );
    apply(&policy("[]")).exits(0);
    apply(placeholder).exits(0);
}
