use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

const ALL: &str = "tolerations: [{operator: Exists}]";
const KEY: &str = "example.com/tenant";

/// Tenants red and blue with a node each, a shared node, and a pod from before the policy that breaks it.
fn with_tenants() -> Option<(ControlPlane, Webhook)> {
    let plane = ControlPlane::start()?.with_controllers();
    for tenant in ["red", "blue"] {
        plane.namespace(tenant, json!({"labels": {KEY: tenant}}));
        plane.node(
            tenant,
            &json!({KEY: tenant}),
            &json!({"taints": [{"key": KEY, "value": tenant, "effect": "NoSchedule"}]}),
        );
    }
    plane.node("shared", &json!({}), &json!({}));
    plane.namespace("other", json!({}));
    let mut old = pod("old", "nodeName: red, tolerations: [{operator: Exists}]");
    old["metadata"]["finalizers"] = json!(["example.com/hold"]);
    plane.must("POST", "/api/v1/namespaces/default/pods", &old);
    let webhook = Webhook::start(&[
        "--policy=manifests/recipes/tenants.yaml",
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    plane.register(&webhook.client.address, &webhook.ca);
    Some((plane, webhook))
}

fn mirror() -> Value {
    let mut mirror = pod("mirror", "nodeName: blue");
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "x"});
    mirror
}

#[test]
fn tenants_and_their_daemons_land_on_their_own_nodes() {
    let Some((plane, webhook)) = with_tenants() else {
        return;
    };
    for (namespace, node) in [("red", "red"), ("blue", "blue"), ("other", "shared")] {
        plane.must(
            "POST",
            &format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
            &workload("Deployment", "web", Some(4), ""),
        );
        until("the pods are on their own node", || {
            plane
                .scheduled(namespace, 4)
                .iter()
                .all(|pod| pod["spec"]["nodeName"] == node)
        });
    }

    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/red/daemonsets",
        &workload("DaemonSet", "everywhere", None, ALL),
    );
    webhook.await_log("name=everywhere-");
    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/red/daemonsets",
        &workload(
            "DaemonSet",
            "modest",
            None,
            &format!("nodeSelector: {{{KEY}: red}}, tolerations: [{{key: {KEY}, value: red}}]"),
        ),
    );
    assert!(
        plane
            .scheduled("red", 5)
            .iter()
            .all(|pod| pod["spec"]["nodeName"] == "red"
                && pod["metadata"]["labels"]["app"] != "everywhere")
    );
}

#[test]
fn nothing_that_a_tenant_writes_gets_a_pod_onto_other_nodes() {
    let Some((plane, _webhook)) = with_tenants() else {
        return;
    };
    let with = |field: &str, value: Value, mut pod: Value| {
        pod["metadata"][field] = value;
        pod
    };
    for escape in [
        pod("p", ALL),
        pod(
            "p",
            &format!("tolerations: [{{key: {KEY}, operator: Exists, effect: NoSchedule}}]"),
        ),
        pod("p", &format!("tolerations: [{{key: {KEY}, value: blue}}]")),
        pod("p", "nodeName: blue"),
        with(
            "ownerReferences",
            json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "x", "uid": "1", "controller": true}]),
            pod("p", ALL),
        ),
        mirror(),
    ] {
        ["red", "other"].iter().for_each(|namespace| {
            assert_has(
                plane.dry_run(namespace, &escape).unwrap_err(),
                "rule tenants/own-nodes",
            )
        });
    }
    assert_has(
        plane
            .dry_run("red", &pod("p", &format!("nodeSelector: {{{KEY}: blue}}")))
            .unwrap_err(),
        "must be \"red\"",
    );
    let mut tolerations =
        plane.must("POST", "/api/v1/namespaces/other/pods", &pod("late", ""))["spec"]["tolerations"].take();
    tolerations
        .as_array_mut()
        .unwrap()
        .push(json!({"operator": "Exists"}));
    assert_has(
        plane
            .call(
                "PATCH",
                "/api/v1/namespaces/other/pods/late",
                &json!({"spec": {"tolerations": tolerations}}),
            )
            .body,
        "reaches nodes reserved",
    );
}

#[test]
fn the_system_and_old_pods_are_spared_and_only_administrators_label_a_tenant() {
    let Some((plane, _webhook)) = with_tenants() else {
        return;
    };
    plane
        .dry_run("kube-system", &pod("p", &format!("nodeName: red, {ALL}")))
        .unwrap();
    plane.must(
        "PATCH",
        "/api/v1/namespaces/default/pods/old",
        &json!({"metadata": {"finalizers": null, "labels": {"a": "b"}}}),
    );
    plane
        .kubectl(
            "create clusterrolebinding users --clusterrole cluster-admin --user editor --group system:nodes",
            "",
        )
        .success();
    until("a real mirror pod is admitted", || {
        plane
            .kubectl(
                "create -n other -f - --as system:node:blue --as-group system:nodes",
                &mirror().to_string(),
            )
            .code
            == Some(0)
    });
    assert_has(
        plane
            .kubectl(&format!("label namespace other {KEY}=blue --as editor"), "")
            .stderr,
        "only cluster administrators",
    );
    let through_status = format!(
        r#"patch namespace other --subresource status --type merge --as editor -p {{"metadata":{{"labels":{{"{KEY}":"blue"}}}}}}"#
    );
    assert_has(
        plane.kubectl(&through_status, "").stderr,
        "only cluster administrators",
    );
    plane
        .kubectl("label namespace other team=a --as editor", "")
        .success();
}
