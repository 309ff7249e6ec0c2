//! A split whose spot pool fills up: the alarm, the fallback, and the way back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::dice::Dice;
use crate::support::neighbour::{Verdict, neighbour};
use crate::support::split::Splitter;
use crate::support::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const RECORD: &str = "/api/v1/namespaces/podberth/configmaps/podberth-fallback";
const SERVER: &str = "system:serviceaccount:podberth:podberth";

fn fallbacks(split: &Splitter) -> f64 {
    split
        .replicas
        .iter()
        .map(|it| it.metric("podberth_split_fallbacks_total"))
        .sum()
}

#[test]
fn pods_leave_a_full_pool_once_and_those_that_cannot_say_why() {
    let Some(split) = Splitter::with_fallback() else {
        return;
    };
    split.set_spot_slots(1);
    let manifest = split.plane.scratch.write(
        "web.json",
        workload("Deployment", "web", Some(10), "").to_string(),
    );
    let report = split.ask(&format!("plan -ojson {manifest}")).json();
    let moved = items(&report["workloads"])
        .iter()
        .find(|row| row["warnings"].is_array())
        .unwrap();
    assert_has(
        text(&moved["warnings"][0]),
        "fall back to on-demand after 5s",
    );
    assert_eq!(
        (&moved["pods"], &report["totals"]["noRoom"]),
        (&json!(5), &json!(0))
    );

    split.deploy("web", 10);
    until("spot is full", || split.counts("web") == [3, 2, 5]);
    let bound: Vec<Value> = split
        .pods("web")
        .into_iter()
        .filter(|pod| pod["spec"]["nodeName"].is_string())
        .collect();
    assert_has(
        split.ask("pending").stdout,
        "it falls back to pool on-demand once it has waited 5s",
    );
    // These cannot fall back, and the last would have no node in any pool.
    let mut job = workload("Job", "job", None, "restartPolicy: Never");
    job["apiVersion"] = "batch/v1".into();
    job["spec"] = json!({"parallelism": 4, "backoffLimit": 0, "template": job["spec"]["template"]});
    split
        .plane
        .must("POST", "/apis/batch/v1/namespaces/default/jobs", &job);
    for (name, spec) in [
        (
            "claims",
            "volumes: [{name: v, persistentVolumeClaim: {claimName: none}}]",
        ),
        (
            "huge",
            "containers: [{name: a, image: a, resources: {requests: {cpu: '900'}}}]",
        ),
    ] {
        split.plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &workload("Deployment", name, Some(4), spec),
        );
    }
    until("the late pods are on demand", || {
        split.counts("web") == [8, 2, 0]
    });
    let pools = |app| {
        split
            .pods(app)
            .iter()
            .map(|pod| text(&pod["metadata"]["labels"]["podberth/pool"]).to_owned())
            .collect::<Vec<_>>()
    };
    until("the huge pods have moved", || {
        pools("huge") == ["on-demand"; 4]
    });
    let gauge = r#"podberth_split_unschedulable_pods{rule="cheap",pool="spot"}"#;
    until("only those that cannot fall back are left", || {
        split.replicas.iter().any(|it| it.metric(gauge) == 4.0)
    });
    // By the time that later pods have had their wait, any pod that was wrongly due has been deleted too.
    split.deploy("later", 4);
    until("two later pods have fallen back", || {
        split.counts("later") == [4, 0, 0]
    });
    assert_eq!(fallbacks(&split), 7.0 + 2.0);
    let events = split
        .plane
        .list("/api/v1/namespaces/default/events?fieldSelector=reason%3DPoolUnschedulable");
    let messages: String = events.iter().map(|event| text(&event["message"])).collect();
    for part in [
        "it falls back to pool on-demand",
        "only a ReplicaSet's pods can be replaced",
        "it has a claim",
        "Too many pods",
    ] {
        assert_has(&messages, part);
    }
    assert!(
        split
            .plane
            .get("/apis/batch/v1/namespaces/default/jobs/job")["status"]["failed"]
            .is_null()
    );
    let uids: BTreeSet<String> = split
        .pods("web")
        .iter()
        .map(|pod| pod["metadata"]["uid"].to_string())
        .collect();
    assert!(
        bound
            .iter()
            .all(|pod| uids.contains(&pod["metadata"]["uid"].to_string()))
    );
    try_forbidden_deletions(&split);
}

#[test]
fn a_pool_stays_closed_until_rebalance_brings_its_pods_back() {
    let Some(mut split) = Splitter::with_fallback() else {
        return;
    };
    split.set_spot_slots(1);
    split.deploy("web", 10);
    until("the late pods are on demand", || {
        split.counts("web") == [8, 2, 0]
    });
    let owner = split.pods("web")[0]["metadata"]["ownerReferences"][0]["uid"].clone();
    let is_closed = |split: &Splitter| {
        text(&split.plane.get(RECORD)["data"]["closed.json"]).contains(text(&owner))
    };
    assert!(is_closed(&split));

    // The record outlasts every replica, and applying the manifests again.
    split.plane.service_account(&["split-fallback"]);
    split.replace_a_replica();
    split.replace_a_replica();
    let mut wider = workload(
        "Deployment",
        "web",
        Some(12),
        "terminationGracePeriodSeconds: 0",
    );
    wider["metadata"]["namespace"] = "default".into();
    let wider = split.plane.scratch.write("web.json", wider.to_string());
    assert_has(
        split.ask(&format!("plan {wider}")).stdout,
        "pool spot is closed to these pods",
    );
    split.scale("web", 12);
    until("new pods skip the closed pool", || {
        split.counts("web") == [10, 2, 0]
    });
    assert_eq!(fallbacks(&split), 0.0);

    split.with_kubelet("web", || {
        until("all are ready", || {
            split
                .ask("rebalance --dry-run")
                .stdout
                .contains("pool spot has no room")
        })
    });
    assert_has(split.rebalance("").exits(1).stdout, "0 pods moved");
    split.set_spot_slots(2);
    assert_has(
        split.rebalance("deploy/web --dry-run").exits(1).stdout,
        "2 pods would be moved",
    );
    split.set_spot_slots(50);
    split
        .plane
        .kubectl("create pdb web --selector app=web --min-available 12", "")
        .success();
    assert_has(
        split.rebalance("deploy web").exits(1).stdout,
        "disruption budget",
    );
    assert_eq!(split.counts("web"), [10, 2, 0]);
    split
        .plane
        .kubectl(r#"patch pdb web -p {"spec":{"minAvailable":11}}"#, "")
        .success();
    let fewest = split.with_kubelet("web", || {
        assert_has(
            split.rebalance("-A").success(),
            "6 pods moved; every split is exact",
        )
    });
    assert_eq!((fewest, split.counts("web")), (11, [4, 8, 0]));
    split.settled("web", 12);
    assert!(!is_closed(&split));
}

/// With the server's own token.
fn try_forbidden_deletions(split: &Splitter) {
    let plane = &split.plane;
    let mut stray = pod("stray", "schedulingGates: [{name: other}]");
    stray["metadata"]["labels"] = json!({"app": "stray"});
    plane.must("POST", PODS, &stray);
    let waiting = |app| {
        split
            .pods(app)
            .into_iter()
            .find(|pod| pod["spec"]["nodeName"].is_null())
            .unwrap()
    };
    for (pod, has_preconditions, refusal) in [
        (split.pods("web").remove(0), true, "that has no node"),
        (waiting("job"), true, "only a ReplicaSet's pod"),
        (waiting("stray"), true, "in a split's pool"),
        (waiting("claims"), true, "that has no claim"),
        (waiting("huge"), false, "both preconditions"),
    ] {
        let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
        if has_preconditions {
            options["preconditions"] = json!({"uid": pod["metadata"]["uid"], "resourceVersion": pod["metadata"]["resourceVersion"]});
        }
        let name = text(&pod["metadata"]["name"]);
        let delete = format!(
            "--kubeconfig {} delete --raw {PODS}/{name} -f -",
            split.kubeconfig
        );
        assert_has(
            plane.kubectl(&delete, &options.to_string()).exits(1).stderr,
            refusal,
        );
    }
    for right in [
        "create pods --subresource eviction",
        "deletecollection pods",
    ] {
        assert_eq!(
            plane
                .kubectl(&format!("auth can-i --as {SERVER} {right}"), "")
                .stdout
                .trim(),
            "no"
        );
    }
}

#[test]
fn ten_random_steps_lose_no_pod() {
    wander(1, 10);
}

/// Spot grows and shrinks, workloads scale, replicas die, and `rebalance` runs. Another webhook is slow, and one
/// workload takes time to become available and to stop.
pub fn wander(seed: u64, steps: usize) {
    let Some(mut split) = Splitter::with_fallback() else {
        return;
    };
    let dice = &mut Dice(seed);
    let mut replicas = BTreeMap::from([("a", 5), ("b", 8)]);
    split.set_spot_slots(3);
    split.deploy("a", replicas["a"]);
    let mut slow = workload(
        "Deployment",
        "b",
        Some(replicas["b"]),
        "terminationGracePeriodSeconds: 3",
    );
    slow["spec"]["minReadySeconds"] = 2.into();
    split.create(&slow);
    let delays = std::sync::Mutex::new(Dice(seed));
    let _slow_webhook = neighbour(&split.plane, "default", move |_| {
        let delay = delays
            .lock()
            .unwrap()
            .pick(&[0, 0, 0, 0, 0, 200, 200, 1600]);
        std::thread::sleep(Duration::from_millis(delay));
        Verdict::Allow
    });
    let running = |split: &Splitter| -> BTreeSet<String> {
        let pods = split
            .plane
            .list(&format!("{PODS}?fieldSelector=status.phase%3DRunning"));
        pods.iter()
            .map(|pod| pod["metadata"]["uid"].to_string())
            .collect()
    };
    let mut before = BTreeSet::new();
    for step in 0..=steps {
        let is_whole = |(app, count): (&&str, &usize)| {
            let owner = split.plane.get(&format!(
                "/apis/apps/v1/namespaces/default/deployments/{app}"
            ));
            split.counts(app)[2] == 0
                && split.pods(app).len() == *count
                && owner["status"]["availableReplicas"] == *count
        };
        split.with_kubelet("a", || {
            until("every pod is available", || replicas.iter().all(is_whole))
        });
        assert!(
            before.is_subset(&running(&split)),
            "a running pod went in step {step}"
        );
        before = running(&split);
        let app = dice.pick(&["a", "b"]);
        match dice.below(if step == steps { 1 } else { 6 }) {
            0 => {
                before.clear();
                split.set_spot_slots(50);
                let fewest = split.with_kubelet(app, || drop(split.rebalance("").success()));
                assert!(fewest + 1 >= replicas[app] as u64, "{fewest}");
                split.with_kubelet(app, || {
                    for (app, count) in &replicas {
                        split.settled(app, *count);
                    }
                });
            }
            1 => split.replace_a_replica(),
            2 => split.set_spot_slots(dice.below(5)),
            _ => {
                let count = 3 + dice.below(8);
                if replicas.insert(app, count) > Some(count) {
                    before.clear();
                }
                split.scale(app, count);
            }
        }
    }
}
