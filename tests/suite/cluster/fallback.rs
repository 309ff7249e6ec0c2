//! A split whose spot pool fills up: the alarm, the fallback, and the way back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::dice::Dice;
use crate::support::split::Splitter;
use crate::support::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const RECORD: &str = "/api/v1/namespaces/podberth/configmaps/podberth-fallback";
const SERVER: &str = "system:serviceaccount:podberth:podberth";

/// Pods on demand, on spot, and with no node.
fn counts(split: &Splitter, app: &str) -> [usize; 3] {
    let pods = split.pods(app);
    let on = |prefix| {
        pods.iter()
            .filter(|pod| text(&pod["spec"]["nodeName"]).starts_with(prefix))
            .count()
    };
    [
        on("on-demand"),
        on("spot"),
        pods.len() - on("on-demand") - on("spot"),
    ]
}

fn ask(split: &Splitter, arguments: &str) -> Output {
    podberth(
        arguments.split(' ').chain([
            "--policy",
            &split.policy,
            "--kubeconfig",
            &split.plane.kubeconfig,
        ]),
        "",
    )
}

fn rebalance(split: &Splitter, more: &str) -> Output {
    ask(
        split,
        format!("rebalance --split-fallback podberth/podberth-fallback {more}").trim_end(),
    )
}

fn fallbacks(split: &Splitter) -> f64 {
    split
        .replicas
        .iter()
        .map(|it| it.metric("podberth_split_fallbacks_total"))
        .sum()
}

/// Plays the kubelet meanwhile. Returns the fewest pods of `app` that were ready at any look.
fn with_kubelet(split: &Splitter, app: &str, work: impl FnOnce()) -> usize {
    let (is_done, fewest) = (AtomicBool::new(false), Mutex::new(usize::MAX));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let ready = split
                    .pods(app)
                    .iter()
                    .filter(|pod| pod["status"]["phase"] == "Running")
                    .count();
                let mut fewest = fewest.lock().unwrap();
                *fewest = ready.min(*fewest);
                split.play_kubelet();
                std::thread::sleep(Duration::from_millis(150));
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
    fewest.into_inner().unwrap()
}

#[test]
fn pods_leave_a_full_pool_once_and_rebalance_brings_them_back() {
    let Some(mut split) = Splitter::with_fallback() else {
        return;
    };
    split.set_spot_slots(1);
    let manifest = split.plane.scratch.write(
        "web.json",
        workload("Deployment", "web", Some(10), "").to_string(),
    );
    let report = ask(&split, &format!("plan -ojson {manifest}")).json();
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
    until("spot is full", || counts(&split, "web") == [3, 2, 5]);
    let bound: Vec<Value> = split
        .pods("web")
        .into_iter()
        .filter(|pod| pod["spec"]["nodeName"].is_string())
        .collect();
    assert_has(
        ask(&split, "pending").stdout,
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
        counts(&split, "web") == [8, 2, 0]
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
    std::thread::sleep(Duration::from_secs(7));
    assert_eq!(fallbacks(&split), 7.0);
    let events = split
        .plane
        .list("/api/v1/namespaces/default/events?fieldSelector=reason%3DPoolUnschedulable");
    let messages: String = events.iter().map(|event| text(&event["message"])).collect();
    for part in [
        "it falls back to pool on-demand",
        "only a ReplicaSet's pods can",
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

    // The memory outlasts every replica, and applying the manifests again.
    split
        .plane
        .kubectl("delete job/job deploy/claims deploy/huge", "")
        .success();
    split
        .plane
        .kubectl("delete pods -l app!=web --grace-period 0 --force", "")
        .success();
    split.plane.service_account(&["split-fallback"]);
    split.replace_a_replica();
    split.replace_a_replica();
    split.scale("web", 12);
    until("new pods skip the closed pool", || {
        counts(&split, "web") == [10, 2, 0]
    });
    assert_eq!(fallbacks(&split), 0.0);

    with_kubelet(&split, "web", || {
        until("all are ready", || {
            ask(&split, "rebalance --dry-run")
                .stdout
                .contains("pool spot has no room")
        })
    });
    assert_has(rebalance(&split, "").exits(1).stdout, "0 pods moved");
    split.set_spot_slots(2);
    assert_has(
        rebalance(&split, "deploy/web --dry-run").exits(1).stdout,
        "2 pods would be moved",
    );
    split.set_spot_slots(50);
    split
        .plane
        .kubectl("create pdb web --selector app=web --min-available 12", "")
        .success();
    assert_has(
        rebalance(&split, "deploy web").exits(1).stdout,
        "disruption budget",
    );
    assert_eq!(counts(&split, "web"), [10, 2, 0]);
    split
        .plane
        .kubectl(r#"patch pdb web -p {"spec":{"minAvailable":11}}"#, "")
        .success();
    let fewest = with_kubelet(&split, "web", || {
        assert_has(
            rebalance(&split, "-A").success(),
            "6 pods moved; every split is exact",
        )
    });
    assert_eq!((fewest, counts(&split, "web")), (11, [4, 8, 0]));
    split.settled("web", 12);
    assert!(
        !text(&split.plane.get(RECORD)["data"]["closed.json"])
            .contains(text(&bound[0]["metadata"]["ownerReferences"][0]["uid"]))
    );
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
fn rebalance_moves_pods_that_are_older_than_the_rule_and_stops_at_a_miss() {
    let Some(split) = Splitter::with_fallback() else {
        return;
    };
    let rules = read(&split.policy);
    let reload = |text: &str, times| {
        split.plane.scratch.write("policy.yaml", text);
        until("the policy is reloaded", || {
            split
                .replicas
                .iter()
                .all(|it| it.log().matches("reloaded the policy").count() == times)
        });
    };
    reload(&policy("[]"), 1);
    split.deploy("old", 4);
    split.deploy("lone", 1);
    let mut set = workload(
        "StatefulSet",
        "db",
        Some(3),
        "terminationGracePeriodSeconds: 0",
    );
    set["spec"]["podManagementPolicy"] = "Parallel".into();
    split.plane.must(
        "POST",
        "/apis/apps/v1/namespaces/default/statefulsets",
        &set,
    );
    until("all run", || {
        counts(&split, "old") == [4, 0, 0]
            && counts(&split, "db") == [3, 0, 0]
            && counts(&split, "lone") == [1, 0, 0]
    });
    split.play_kubelet();
    reload(&rules, 2);
    // With no kubelet, the first new pod never gets ready.
    let output = rebalance(&split, "--timeout 2s").exits(1).stdout;
    assert_eq!(output.matches("evicting").count(), 1, "{output}");
    assert_has(output, "no new pod was ready in on-demand within 2s");
    split.play_kubelet();
    with_kubelet(&split, "old", || {
        let output = rebalance(&split, "").exits(1).stdout;
        assert_has(
            &output,
            "Deployment default/lone: stopped, as it has one replica",
        );
        assert_has(&output, "6 pods moved; stopped for 1 workload");
    });
    assert_eq!(
        [counts(&split, "old"), counts(&split, "db")],
        [[2, 2, 0], [2, 1, 0]]
    );
}

#[test]
fn ten_random_steps_lose_no_pod() {
    wander(1, 10);
}

/// Spot grows and shrinks, workloads scale, replicas die, and `rebalance` runs.
pub fn wander(seed: u64, steps: usize) {
    let Some(mut split) = Splitter::with_fallback() else {
        return;
    };
    let dice = &mut Dice(seed);
    let mut replicas = BTreeMap::from([("a", 5), ("b", 8)]);
    split.set_spot_slots(3);
    for (app, count) in &replicas {
        split.deploy(app, *count);
    }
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
        until("every pod runs", || {
            split.play_kubelet();
            let is_whole = |(app, count): (&&str, &usize)| matches!(counts(&split, app), [fixed, spot, 0] if fixed + spot == *count);
            replicas.iter().all(is_whole)
                && running(&split).len() == replicas.values().sum::<usize>()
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
                let fewest = with_kubelet(&split, app, || drop(rebalance(&split, "").success()));
                assert!(fewest + 1 >= replicas[app], "{fewest}");
                for (app, count) in &replicas {
                    split.settled(app, *count);
                }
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
