//! `plan` and `explain` on a cluster that podberth is installed in.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

const SPREAD: &str = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: pool, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [app]}]";

#[test]
fn a_policy_is_broken_diagnosed_and_rolled_back_with_only_the_read_only_role() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    plane.node("one", &json!({"pool": "a"}), &json!({}));
    let rules = |pool: &str| {
        policy(&format!(
            "[{{name: pool, then: {{nodeSelector: {{pool: {pool}}}, {SPREAD}}}}}, {{when: {{pod: {{labels: app=barred}}}}, then: {{deny: closed}}}}]"
        ))
    };
    let served = plane.scratch.write("served.yaml", rules("a"));
    let kubeconfig = plane.service_account(&[]);
    let install = |pool| {
        plane.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podberth-policy", "namespace": "podberth"}, "data": {"p.yaml": rules(pool)}}).to_string())
    };
    install("a");
    let webhook = Webhook::start(&["--receipts", "--policy", &served]);
    plane.register(&webhook.client.address, &webhook.ca);
    let exclusion = r#"[{"op":"add","path":"/webhooks/0/namespaceSelector","value":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system"]}]}}]"#;
    for kind in ["mutating", "validating"] {
        plane
            .kubectl(
                &format!("patch {kind}webhookconfiguration podberth --type=json -p {exclusion}"),
                "",
            )
            .success();
    }
    until("kube-system is left out", || {
        plane.dry_run("kube-system", &pod("p", "")).unwrap()["spec"]["nodeSelector"].is_null()
    });
    plane.must(
        "POST",
        "/api/v1/namespaces/kube-system/pods",
        &pod("system", ""),
    );
    let deploy = |name, replicas| {
        plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &workload("Deployment", name, Some(replicas), ""),
        )
    };
    deploy("web", 2);
    deploy("idle", 0);
    plane
        .kubectl("create cronjob nightly --image=a --schedule=@daily", "")
        .success();
    plane.scheduled("default", 2);
    let as_reader =
        |arguments: &[&str]| podberth(arguments.iter().chain(&["--kubeconfig", &kubeconfig]), "");

    plane
        .kubectl("create clusterrole pods --verb=list --resource=pods", "")
        .success();
    plane
        .kubectl(
            "create clusterrolebinding pods --clusterrole=pods --serviceaccount=podberth:podberth",
            "",
        )
        .success();
    let blind = as_reader(&["plan", "-ojson", "--policy", &served, "--fail-on=notJudged"])
        .exits(1)
        .json();
    assert!(
        items(&blind["notJudged"])
            .iter()
            .any(|it| it["object"] == "deployments" && text(&it["reason"]).contains("403"))
    );
    plane
        .kubectl("apply -f manifests/components/reader/rbac.yaml", "")
        .success();
    plane.kubectl("create clusterrolebinding reader --clusterrole=podberth-reader --serviceaccount=podberth:podberth", "").success();
    let clean = eventually("the role is in force", || {
        Some(as_reader(&[
            "plan",
            "-ojson",
            "--fail-on=changed,unplaced,notJudged",
        ]))
        .filter(|it| it.code == Some(0))
    });
    assert_eq!(
        (&clean.json()["workloads"], &clean.json()["totals"]["pods"]),
        (&json!([]), &json!(3))
    );
    assert_has(clean.stderr, "1 pod left out");

    let typo = plane.scratch.write("typo.yaml", rules("z"));
    let doomed = as_reader(&["plan", "-ojson", "--policy", &typo, "--fail-on=noNode"])
        .exits(1)
        .json();
    let names: Vec<&Value> = items(&doomed["workloads"])
        .iter()
        .filter(|row| row["outcome"] == "noNode")
        .map(|row| &row["name"])
        .collect();
    assert_eq!(
        (json!(names), &doomed["totals"]["mustMove"]),
        (json!(["nightly", "idle", "web"]), &json!(2))
    );
    assert_has(
        as_reader(&["plan", "-orestart", "--policy", &typo]).stdout,
        "# Deployment default/web: not restarted",
    );

    let none = plane.scratch.write("none.yaml", policy("[]"));
    assert_has(
        as_reader(&["plan", "--policy", &none]).exits(1).stdout,
        "Deployment default/web: 2 pods would change\n  - nodeSelector pool=a\n  - spread by pool\n",
    );
    assert_has(
        as_reader(&["plan", "-orestart", "--policy", &none]).stdout,
        " -n default rollout restart deployment/web\n",
    );

    install("z");
    plane.scratch.write("served.yaml", rules("z"));
    webhook.await_log("reloaded the policy");
    plane.must("POST", "/api/v1/namespaces/default/pods", &pod("stuck", ""));
    deploy("barred", 3);
    assert_has(
        as_reader(&["explain", "pod/stuck"]).exits(1).stdout,
        "The policy is the cause",
    );
    assert_eq!(
        as_reader(&["plan", "-ojson", "--fail-on=denied"])
            .exits(1)
            .json()["totals"]["denied"],
        3
    );
    install("a");
    assert_has(
        as_reader(&["explain", "pod/stuck"]).exits(1).stdout,
        "The policy that placed it is the cause",
    );
}

#[test]
fn exact_shows_what_another_webhook_gives_and_requests_grow_with_pages() {
    let Some(mut plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    plane.node("one", &json!({"pool": "a"}), &json!({}));
    let both = plane.scratch.write(
        "both.yaml",
        policy("[{then: {nodeSelector: {pool: a}, tolerations: [{key: t, operator: Exists}]}}]"),
    );
    let half = plane.scratch.write(
        "half.yaml",
        policy("[{when: {owner: {kinds: [Deployment]}}, then: {nodeSelector: {pool: a}}}]"),
    );
    let other = Webhook::start(&["--policy", &both]);
    plane.register(&other.client.address, &other.ca);
    for number in 0..10 {
        plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &workload("Deployment", &format!("w{number}"), Some(2), ""),
        );
    }
    plane.scheduled("default", 20);

    // They read ReplicaSets too.
    plane.stop_controllers();
    let plan = |policy: &str, flag: &str| {
        podberth(
            [
                "plan",
                flag,
                "--policy",
                policy,
                "--kubeconfig",
                &plane.kubeconfig,
            ],
            "",
        )
    };
    let owner_reads = || {
        let metrics = plane.call("GET", "/metrics", &Value::Null).body;
        let is_a_read = |line: &&str| {
            line.starts_with("apiserver_request_total{code=\"200\"")
                && line.contains("resource=\"replicasets\"")
                && line.contains("verb=\"GET\"")
        };
        metrics.lines().filter(is_a_read).collect::<String>()
    };
    let before = owner_reads();
    plan(&half, "-A").exits(0);
    assert_eq!(owner_reads(), before);
    assert_has(
        plan(&half, "--exact").exits(1).stdout,
        "  - toleration t=*\n",
    );
    plan(&both, "--exact").exits(0);
}
