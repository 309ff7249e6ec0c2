//! The role for dry runs, and the CronJob of the docs.

use serde_json::json;

use crate::support::control_plane::{ControlPlane, runs_at_least, workload};
use crate::support::neighbour::{Verdict, neighbour};
use crate::support::*;

#[test]
fn a_pipeline_learns_what_other_webhooks_do_and_can_create_no_pod() {
    let Some(plane) = runs_at_least(30).then(ControlPlane::start).flatten() else {
        return;
    };
    plane.node("n", &json!({}), &json!({}));
    let kubeconfig = plane.service_account(&["reader", "dry-run"]);
    let _neighbour = neighbour(&plane, "default", |request| {
        match text(&request["object"]["metadata"]["labels"]["app"]) {
            "refused" => Verdict::Deny(403),
            "injected" => Verdict::Patch(
                json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "p", "resources": {"requests": {"cpu": "60"}}}}]),
            ),
            _ => Verdict::Allow,
        }
    });
    let bind = |role: &str| {
        let arguments = format!(
            "create clusterrolebinding {role} --clusterrole podberth-{role} --serviceaccount podberth:podberth"
        );
        plane.kubectl(&arguments, "").success();
    };
    let plan = |name: &str, flags: &[&str]| {
        let arguments = ["plan", "-ojson", "--kubeconfig", &kubeconfig, "-"];
        podberth(
            arguments.iter().chain(flags),
            workload("Deployment", name, Some(2), "").to_string(),
        )
    };
    bind("reader");
    until("the reader may list", || {
        plan("plain", &["--admission=simulated"]).code == Some(0)
    });
    assert_has(
        plan("plain", &[]).exits(1).json()["notJudged"].to_string(),
        "neighbour.example.com",
    );
    plan("plain", &["--admission=server"]).exits(2);
    bind("dry-run");
    until("dry runs are made", || plan("plain", &[]).code == Some(0));
    assert_has(
        plan("refused", &[]).exits(1).stdout,
        "the neighbour says no",
    );
    assert_eq!(plan("injected", &[]).exits(1).json()["totals"]["noRoom"], 1);
    let real = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "p-", "labels": {"app": "a"}}, "spec": pod("p", "")["spec"]});
    let create = |flags: &str| plane.kubectl(&format!("create -f - {flags}"), &real.to_string());
    until("the policy is in force", || {
        create("--as system:serviceaccount:podberth:podberth")
            .stderr
            .contains("only in a dry run")
    });
    create("").success();
}

#[test]
fn the_cron_job_is_admitted_and_its_account_can_judge_all() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane.node("n", &json!({}), &json!({}));
    plane.service_account(&["reader"]);
    let example = "manifests/examples/resilience.yaml";
    plane
        .kubectl(&format!("apply --warnings-as-errors -f {example}"), "")
        .success();
    let token = plane
        .kubectl("create token resilience -n podberth", "")
        .success();
    let cluster = json!({"server": format!("https://{}", plane.client.address), "certificate-authority": plane.ca_path});
    let config = plane
        .scratch
        .write("job", kubeconfig(&cluster, &json!({"token": token.trim()})));
    let job = &yaml_documents(&read(example))[2]["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    let metrics = plane.scratch.path("metrics");
    let arguments = items(&job["initContainers"][0]["args"])
        .iter()
        .map(|it| text(it).replace("/out/metrics", &metrics));
    run(command().args(arguments).env("KUBECONFIG", config), "").success();
    assert_has(read(&metrics), "podberth_resilience_not_judged 0");
}
