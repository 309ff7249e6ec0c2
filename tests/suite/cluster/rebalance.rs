//! `rebalance` does no harm, and says what it did not finish.

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::neighbour::{Verdict, neighbour_for};
use crate::support::split::Splitter;
use crate::support::*;

const QUICK: &str = "terminationGracePeriodSeconds: 0";

/// These workloads run on demand, and spot now has room.
fn drifted(workloads: &[Value]) -> Option<Splitter> {
    let split = Splitter::with_fallback()?;
    let rules = read(&split.policy);
    split.set_policy(&policy("[{then: {nodeSelector: {capacity: on-demand}}}]"));
    for object in workloads {
        split.create(object);
        let count = object["spec"]["replicas"].as_u64().unwrap() as usize;
        until("its pods run", || {
            split.play_kubelet();
            let pods = split.pods(text(&object["metadata"]["name"]));
            pods.iter()
                .filter(|it| it["status"]["phase"] == "Running")
                .count()
                == count
        });
    }
    split.set_policy(&rules);
    Some(split)
}

fn uids(split: &Splitter, app: &str) -> Vec<Value> {
    split
        .pods(app)
        .iter()
        .map(|it| it["metadata"]["uid"].clone())
        .collect()
}

#[test]
fn rebalance_moves_pods_that_are_older_than_the_rule_and_leaves_a_workload_at_a_miss() {
    let Some(split) = Splitter::with_fallback() else {
        return;
    };
    let rules = read(&split.policy);
    split.set_policy(&policy("[]"));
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
        split.counts("old") == [4, 0, 0]
            && split.counts("db") == [3, 0, 0]
            && split.counts("lone") == [1, 0, 0]
    });
    split.play_kubelet();
    split.set_policy(&rules);
    // With no kubelet, the first new pod never gets ready.
    let output = split.rebalance("deploy/old --timeout 2s").exits(1).stdout;
    assert_eq!(output.matches("evicting").count(), 1, "{output}");
    assert_has(output, "no new pod was ready in on-demand within 2s");
    split.play_kubelet();
    split.with_kubelet("old", || {
        let output = split.rebalance("").exits(1).stdout;
        assert_has(
            &output,
            "Deployment default/lone: stopped, as it has one replica",
        );
        assert_has(&output, "6 pods moved; stopped for 1 workload");
    });
    assert_eq!(
        [split.counts("old"), split.counts("db")],
        [[2, 2, 0], [2, 1, 0]]
    );
}

#[test]
fn one_pod_at_most_is_unavailable_under_min_ready_seconds() {
    let mut web = workload("Deployment", "web", Some(4), QUICK);
    web["spec"]["minReadySeconds"] = 3.into();
    let Some(split) = drifted(&[web]) else {
        return;
    };
    split
        .plane
        .kubectl(
            "wait deploy/web --for jsonpath={.status.availableReplicas}=4",
            "",
        )
        .success();
    let fewest = split.with_kubelet("web", || {
        assert_has(split.rebalance("").success(), "4 pods moved")
    });
    assert_eq!((fewest, split.counts("web")), (3, [2, 2, 0]));
}

#[test]
fn each_workload_that_must_stop_is_named_and_the_others_are_moved_as_in_the_dry_run() {
    let of = |kind, name| workload(kind, name, Some(3), QUICK);
    let mut staged = of("StatefulSet", "staged");
    staged["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    let deployments = ["budget", "guarded", "paused", "web"].map(|name| of("Deployment", name));
    let Some(split) = drifted(&[&deployments[..], &[staged, of("ReplicaSet", "edited")]].concat())
    else {
        return;
    };
    for command in [
        "set image sts/staged *=new",
        "set image rs/edited *=new",
        "rollout pause deploy/paused",
        "create pdb budget --selector app=budget --max-unavailable 0",
    ] {
        split.plane.kubectl(command, "").success();
    }
    let _guard = neighbour_for(&split.plane, "default", "pods/eviction", |request| {
        if text(&request["name"]).starts_with("guarded") {
            Verdict::Deny(400)
        } else {
            Verdict::Allow
        }
    });
    let left = ["budget", "guarded", "paused", "staged", "edited"];
    let before = left.map(|app| uids(&split, app));
    let stops = |arguments: &str, ending: &str| {
        let output = split.rebalance(arguments).exits(1).stdout;
        let lines: Vec<&str> = output.lines().rev().take(6).collect();
        let expected = [
            ending,
            "staged: stopped, as a rollout is under way",
            "edited: stopped, as its template has changed",
            "paused: stopped, as it is paused",
            "the neighbour says no",
            "disruption budget",
        ];
        for (line, part) in lines.iter().zip(expected) {
            assert!(line.contains(part), "no {part:?} in\n{output}");
        }
    };
    let web = uids(&split, "web");
    stops(
        "--dry-run",
        "3 pods would be moved; stopped for 5 workloads",
    );
    assert_eq!(uids(&split, "web"), web);
    split.with_kubelet("web", || stops("", "3 pods moved; stopped for 5 workloads"));
    assert_eq!(
        (left.map(|app| uids(&split, app)), split.counts("web")),
        (before, [2, 1, 0])
    );
}

#[test]
fn a_scale_down_just_after_an_eviction_does_not_hold_it_up() {
    let Some(split) = drifted(&[workload("Deployment", "web", Some(5), QUICK)]) else {
        return;
    };
    let before = uids(&split, "web");
    std::thread::scope(|scope| {
        let command = scope.spawn(|| split.rebalance("--timeout 40s"));
        until("a pod is replaced", || {
            uids(&split, "web").iter().any(|it| !before.contains(it))
        });
        split.scale("web", 4);
        until("the new pod has gone", || {
            uids(&split, "web").iter().all(|it| before.contains(it))
        });
        split.with_kubelet("web", || {
            assert_has(command.join().unwrap().success(), "every split is exact")
        });
    });
    assert_eq!(split.counts("web"), [2, 2, 0]);
}

#[test]
fn no_pod_is_evicted_whose_replacement_would_fall_back_before_it_has_stopped() {
    let Some(split) = Splitter::with_deletion(
        "{name: own, then: {split: [{name: spot, percent: 100, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}],
            fallback: {to: on-demand, after: 5s}}, {name: on-demand, nodeSelector: {capacity: on-demand}}]}}",
    ) else {
        return;
    };
    for number in 0..2 {
        split
            .plane
            .kubectl(
                &format!("label node spot-{number} on-demand-{number} zone=z{number}"),
                "",
            )
            .success();
    }
    split.set_spot_slots(0);
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: APP}}}]}}";
    for (app, grace) in [("slow", 15), ("swift", 3)] {
        let spec = format!(
            "terminationGracePeriodSeconds: {grace}, {}",
            apart.replace("APP", app)
        );
        split.create(&workload("Deployment", app, Some(2), &spec));
    }
    until("all have fallen back", || {
        ["slow", "swift"].map(|app| split.counts(app)) == [[2, 0, 0]; 2]
    });
    split.play_kubelet();
    split.set_spot_slots(9);
    let before = uids(&split, "slow");
    split.with_kubelet("swift", || {
        assert_has(
            split.rebalance("").exits(1).stdout,
            "fits only once the old one has stopped, which may take 15s",
        );
    });
    assert_eq!(
        (uids(&split, "slow"), split.counts("swift")),
        (before, [0, 2, 0])
    );
}

#[test]
fn no_pod_is_evicted_whose_replacement_would_be_refused_or_find_its_room_held() {
    let spec = format!(
        "{QUICK}, containers: [{{name: a, image: a, resources: {{requests: {{cpu: 1}}}}}}]"
    );
    let Some(split) = drifted(&[workload("Deployment", "web", Some(4), &spec)]) else {
        return;
    };
    let (plane, before) = (&split.plane, uids(&split, "web"));
    let stops = |cause: &str| {
        for arguments in ["--dry-run", "--timeout 1s"] {
            assert_has(split.rebalance(arguments).exits(1).stdout, cause);
        }
        assert_eq!(uids(&split, "web"), before);
    };
    plane
        .kubectl("create quota team --hard pods=3", "")
        .success();
    stops("ResourceQuota \"team\"");
    plane.kubectl("delete quota team", "").success();
    let level = "label namespace default pod-security.kubernetes.io/enforce";
    plane.kubectl(&format!("{level}=restricted"), "").success();
    stops("Pod Security");
    plane.kubectl(&format!("{level}-"), "").success();
    // Each spot node's one slot is held for a pod that has preempted another there.
    split.set_spot_slots(1);
    plane.namespace("other", json!({}));
    plane
        .kubectl("create priorityclass high --value 10", "")
        .success();
    for node in ["spot-0", "spot-1"] {
        let path = "/api/v1/namespaces/other/pods";
        plane.must(
            "POST",
            path,
            &pod(
                node,
                "priorityClassName: high, schedulerName: slow, nodeSelector: {capacity: spot}",
            ),
        );
        plane.must(
            "PATCH",
            &format!("{path}/{node}/status"),
            &json!({"status": {"nominatedNodeName": node}}),
        );
    }
    split.with_kubelet("web", || {
        assert_has(
            split.rebalance("--timeout 30s").exits(1).stdout,
            "pool spot has no room",
        )
    });
    assert_eq!(split.counts("web"), [4, 0, 0]);
}
