//! `split`, on the real controllers and scheduler, with replicas that have only the component's rights.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::dice::Dice;
use crate::support::split::{MERGING, Splitter, confined_account};
use crate::support::webhook::Webhook;
use crate::support::*;

#[test]
fn the_split_is_exact_through_scaling_rollouts_deletions_refusals_and_a_kill() {
    let Some(mut split) = Splitter::start("") else {
        return;
    };
    let plane = &split.plane;
    split.deploy("web", 100);
    split.settled("web", 100);
    for replicas in [10, 3, 100] {
        split.scale("web", replicas);
        split.settled("web", replicas);
    }
    plane
        .kubectl("set image deployment/web a=a:2", "")
        .success();
    until("the rollout is over", || {
        split.play_kubelet();
        split
            .pods("web")
            .iter()
            .all(|pod| pod["spec"]["containers"][0]["image"] == "a:2")
    });
    let pods = split.settled("web", 100);
    split.delete_some(&mut Dice(1), &pods, 30);
    split.settled("web", 100);
    split.scale("web", 10);
    let pods = split.settled("web", 10);
    assert_has(
        pods.iter()
            .map(|pod| text(&pod["metadata"]["annotations"]["podberth/receipt"]))
            .collect::<String>(),
        r#""nodeSelector":{"capacity":"spot"}"#,
    );
    let plan = |policy: &str| {
        podberth(
            [
                "plan",
                "--policy",
                policy,
                "--kubeconfig",
                &split.plane.kubeconfig,
            ],
            "",
        )
    };
    plan(&split.policy).exits(0);
    let halved = plane
        .scratch
        .write("halved.yaml", read(&split.policy).replace("70", "50"));
    assert_has(
        plan(&halved).exits(1).stdout,
        "split: 5 on demand, 5 on spot\n  its split has drifted: it has 3 on demand, 7 on spot",
    );

    // Pods that are admitted and never stored hold no slot.
    let mut unborn = pod("unborn", "");
    unborn["metadata"]["ownerReferences"] = pods[0]["metadata"]["ownerReferences"].clone();
    let quota = plane.must(
        "POST",
        "/api/v1/namespaces/default/resourcequotas",
        &json!({"metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}}}),
    );
    // The quota controller may take a while to count it.
    plane.must(
        "PATCH",
        "/api/v1/namespaces/default/resourcequotas/q/status",
        &json!({"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}),
    );
    until("the quota refuses pods", || {
        plane.dry_run("default", &unborn).is_err()
    });
    split.scale("web", 20);
    // By its condition, since a controller stops recording Events for an object that has had many.
    until("the ReplicaSet is refused", || {
        plane
            .get("/apis/apps/v1/namespaces/default/replicasets")
            .to_string()
            .contains("quota")
    });
    plane.must(
        "DELETE",
        &format!(
            "/api/v1/namespaces/default/resourcequotas/{}",
            text(&quota["metadata"]["name"])
        ),
        &Value::Null,
    );
    for _ in 0..20 {
        _ = plane.dry_run("default", &unborn);
    }
    split.settled("web", 20);

    split.deploy("late", 100);
    until("the release has begun", || {
        split
            .pods("late")
            .iter()
            .any(|pod| pod["metadata"]["labels"]["podberth/pool"].is_string())
    });
    split.replace_a_replica();
    split.settled("late", 100);
}

const GUARDS: &str = "{name: guard, when: {pod: {labels: app=barred, tolerationKeys: [spot]}}, then: {deny: no spot}},
    {name: own, when: {pod: {asWritten: true, constrains: [capacity]}}, then: {deny: no selectors}}";

/// A pod with forged labels, whose owner no controller acts for.
fn owned(name: &str, app: &str, spec: &str) -> Value {
    let mut pod = pod(name, spec);
    pod["metadata"]["labels"] =
        json!({"app": app, "podberth/pool": "spot", "podberth/split": "cheap"});
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true}]);
    pod
}

fn create(plane: &ControlPlane, pod: &Value) {
    plane.must("POST", "/api/v1/namespaces/default/pods", pod);
}

fn released(plane: &ControlPlane, name: &str) -> Value {
    eventually("the pod is released", || {
        Some(plane.get(&format!("/api/v1/namespaces/default/pods/{name}"))).filter(|pod| {
            !pod["spec"]["schedulingGates"]
                .to_string()
                .contains("podberth")
        })
    })
}

#[test]
fn a_pod_is_judged_in_each_pool_and_the_account_can_only_release_it() {
    let Some(split) = Splitter::start(GUARDS) else {
        return;
    };
    let plane = &split.plane;
    assert_has(
        plane
            .dry_run("default", &owned("p", "barred", ""))
            .unwrap_err(),
        "no spot (in pool spot of rule cheap)",
    );
    assert_has(
        plane
            .dry_run(
                "default",
                &owned("p", "a", "nodeSelector: {capacity: spot}"),
            )
            .unwrap_err(),
        "no selectors",
    );
    create(
        plane,
        &owned(
            "forged",
            "a",
            "schedulingGates: [{name: kueue.x-k8s.io/admission}]",
        ),
    );
    let spec = released(plane, "forged")["spec"].take();
    assert_eq!(
        (&spec["nodeSelector"]["capacity"], &spec["schedulingGates"]),
        (
            &json!("on-demand"),
            &json!([{"name": "kueue.x-k8s.io/admission"}])
        )
    );
    let mut ownerless = owned(
        "ownerless",
        "a",
        "schedulingGates: [{name: podberth/split}]",
    );
    ownerless["metadata"] = json!({"name": "ownerless", "labels": {"podberth/split": "cheap"}});
    create(plane, &ownerless);
    assert!(released(plane, "ownerless")["spec"]["nodeSelector"].is_null());

    // kubectl reads a pod before it patches it.
    plane
        .kubectl("create role get --verb=get --resource=pods", "")
        .success();
    plane
        .kubectl(
            "create rolebinding get --role=get --serviceaccount=podberth:podberth",
            "",
        )
        .success();
    for change in [
        json!({"spec": {"containers": [{"name": "a", "image": "evil"}]}}),
        json!({"metadata": {"labels": {"app": "b"}}}),
        json!({"spec": {"schedulingGates": null}}),
        json!({"metadata": {"finalizers": ["a/b"]}}),
    ] {
        let refusal = plane
            .kubectl(
                &format!(
                    "--as=system:serviceaccount:podberth:podberth patch pod forged -p {change}"
                ),
                "",
            )
            .exits(1);
        assert_has(refusal.stderr, "podberth-split");
    }
}

#[test]
fn a_pod_whose_release_is_refused_holds_up_no_other_and_ungate_frees_it() {
    let Some(split) = Splitter::start(GUARDS) else {
        return;
    };
    let plane = &split.plane;
    create(
        plane,
        &owned("forged", "a", "schedulingGates: [{name: other}]"),
    );
    released(plane, "forged");
    // Someone else's policy refuses one pod's release.
    plane.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "stuck"}, "spec": {
        "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}]},
        "validations": [{"expression": "request.userInfo.username == 'admin' || !(object.metadata.name in ['stuck', 'forged'])"}]}}).to_string());
    plane.apply("{\"apiVersion\": \"admissionregistration.k8s.io/v1\", \"kind\": \"ValidatingAdmissionPolicyBinding\", \"metadata\": {\"name\": \"stuck\"}, \"spec\": {\"policyName\": \"stuck\", \"validationActions\": [\"Deny\"]}}");
    until("it is in force", || {
        plane
            .kubectl(
                "--as=other --as-group=system:masters label --dry-run=server pod forged x=y",
                "",
            )
            .code
            == Some(1)
    });
    create(plane, &owned("stuck", "b", ""));
    create(plane, &owned("next", "b", ""));
    released(plane, "next");
    until("an Event says why", || {
        plane
            .get("/api/v1/namespaces/default/events")
            .to_string()
            .contains("SplitRefused")
    });
    let ungate = |flags: &[&str]| {
        podberth(
            ["ungate", "--kubeconfig", &plane.kubeconfig]
                .iter()
                .chain(flags),
            "",
        )
        .success()
    };
    assert_eq!(
        ungate(&["--dry-run"]),
        "default/stuck\n1 pod would be released\n"
    );
    assert_eq!(ungate(&[]), "default/stuck\n1 pod released\n");
    released(plane, "stuck");

    let mut set = workload("StatefulSet", "db", Some(10), "");
    set["spec"]["podManagementPolicy"] = "Parallel".into();
    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/default/statefulsets",
        &set,
    );
    split.settled("db", 10);
}

#[test]
fn a_replica_with_no_rights_gates_no_pod() {
    let Some(mut split) = Splitter::start(GUARDS) else {
        return;
    };
    let plane = &split.plane;
    let unborn = owned("p", "c", "");
    plane
        .kubectl("delete clusterrolebinding podberth-split", "")
        .success();
    split.replace_a_replica_with(|webhook| drop(webhook.await_log("may not patch pods")));
    until("a replica with no rights gives the first pool", || {
        split
            .plane
            .dry_run("default", &unborn)
            .is_ok_and(|pod| pod["spec"]["nodeSelector"]["capacity"] == "on-demand")
    });
}

#[test]
fn the_api_server_takes_the_release_of_any_pod_into_any_pool_and_any_later_update() {
    if !control_plane::runs_at_least(30) {
        return;
    }
    let Some(plane) = ControlPlane::start_with(&MERGING) else {
        return;
    };
    plane.apply(&json!({"apiVersion": "v1", "kind": "List", "items": dice::objects()}).to_string());
    let mut dice = Dice(1);
    let rules: Value = (0..30).map(|n| json!({"when": {"pod": {"labels": format!("rule={n}")}}, "then": {"tolerations": [dice.toleration()], "split": dice.pools()}})).collect();
    let flags = [
        "--split",
        "--receipts",
        "--policy",
        &plane.scratch.write("p.yaml", policy(&rules.to_string())),
        "--kubeconfig",
        &confined_account(&plane),
    ];
    let webhook = Webhook::start(&flags);
    until("its loop is well", || {
        webhook.metric("podberth_split_ready") == 1.0
    });
    plane.register(&webhook.client.address, &webhook.ca);
    for number in 0..150 {
        let (mut pod, group) = (dice.pod(), (number % 30).to_string());
        pod["metadata"] = json!({"name": format!("p{number}"), "labels": {"rule": group}, "ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Set", "name": "s", "uid": group, "controller": true}]});
        plane.must("POST", "/api/v1/namespaces/ns/pods", &pod);
    }
    until("no pod is gated", || {
        assert_eq!(
            webhook.metric("podberth_split_releases_total{outcome=\"refused\"}"),
            0.0
        );
        plane
            .list("/api/v1/namespaces/ns/pods?labelSelector=podberth/split,!podberth/pool")
            .is_empty()
    });
    assert!(webhook.metric("podberth_split_releases_total{outcome=\"placed\"}") > 70.0);
    for number in 0..150 {
        let label = json!({"metadata": {"labels": {"later": "yes"}}});
        plane.must(
            "PATCH",
            &format!("/api/v1/namespaces/ns/pods/p{number}"),
            &label,
        );
    }
}

/// Each round takes one random step on each workload, all at once.
pub fn wander(workloads: usize, steps: usize) {
    let Some(mut split) = Splitter::start("") else {
        return;
    };
    let (mut dice, mut sizes) = (Dice(7), BTreeMap::new());
    for number in 0..workloads {
        let name = format!("w{number}");
        split.deploy(&name, 5);
        sizes.insert(name, 5);
    }
    for round in 0..=steps.div_ceil(workloads) {
        let all: Vec<Vec<Value>> = sizes
            .iter()
            .map(|(name, size)| split.settled(name, *size))
            .collect();
        if round == steps.div_ceil(workloads) {
            break;
        }
        for ((name, size), pods) in sizes.iter_mut().zip(all) {
            match dice.below(4) {
                0 => split.delete_some(&mut dice, &pods, size.div_ceil(2)),
                1 => {
                    split
                        .plane
                        .kubectl(&format!("set image deployment/{name} a=a:r{round}"), "")
                        .success();
                }
                _ => {
                    *size = 1 + dice.below(20);
                    split.scale(name, *size);
                }
            }
        }
        if round % 4 == 1 {
            split.replace_a_replica();
        }
    }
    println!(
        "{} steps, with each of {workloads} workloads exact after each",
        steps.div_ceil(workloads) * workloads
    );
}
