//! Whatever has happened before, no pod waits beside room, and each that waits is told why.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::neighbour::{Verdict, is_ours, neighbour, neighbour_for};
use crate::support::split::Splitter;
use crate::support::*;

const SPOT_FIRST: &str = "{name: cheap, then: {split: [{name: spot, percent: 100, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}],
    fallback: {to: on-demand, after: 5s}}, {name: on-demand, nodeSelector: {capacity: on-demand}}]}}";

fn with_full_spot() -> Option<Splitter> {
    let split = Splitter::with_deletion(SPOT_FIRST)?;
    split.set_spot_slots(0);
    Some(split)
}

fn set_on_demand_slots(split: &Splitter, slots: usize) {
    for node in ["on-demand-0", "on-demand-1"] {
        let status = json!({"status": {"allocatable": {"pods": slots.to_string()}}});
        split
            .plane
            .must("PATCH", &format!("/api/v1/nodes/{node}/status"), &status);
    }
}

#[test]
fn pods_that_enter_a_pool_while_it_is_being_closed_or_is_closed_fall_back_too() {
    let Some(split) = with_full_spot() else {
        return;
    };
    let is_writing = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&is_writing);
    let _slow_record = neighbour_for(&split.plane, "podberth", "configmaps", move |_| {
        seen.store(true, Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(1300));
        Verdict::Allow
    });
    let fails = Arc::new(AtomicBool::new(false));
    let failing = Arc::clone(&fails);
    let _failing_releases = neighbour(&split.plane, "default", move |request| {
        if failing.load(Ordering::Relaxed) && is_ours(request) {
            Verdict::Fail
        } else {
            Verdict::Allow
        }
    });
    split.deploy("web", 5);
    until("the pool is being closed", || {
        is_writing.load(Ordering::Relaxed)
    });
    std::thread::sleep(Duration::from_millis(1000));
    split.scale("web", 10);
    until("all have fallen back", || split.counts("web") == [10, 0, 0]);

    fails.store(true, Ordering::Relaxed);
    split.scale("web", 11);
    until("pods are no longer gated", || {
        split
            .replicas
            .iter()
            .any(|it| it.metric("podberth_split_failing_namespaces") == 1.0)
    });
    split.scale("web", 15);
    until("some are placed at admission", || {
        split
            .pods("web")
            .iter()
            .any(|it| it["metadata"]["labels"]["podberth/pool"] == "spot")
    });
    fails.store(false, Ordering::Relaxed);
    until("those have fallen back", || {
        split.counts("web") == [15, 0, 0]
    });
}

#[test]
fn pods_go_back_to_a_first_pool_that_has_room_again_or_rebalance_sends_them_at_once() {
    let Some(split) = with_full_spot() else {
        return;
    };
    set_on_demand_slots(&split, 0);
    let in_last_pool = |app| {
        split
            .pods(app)
            .iter()
            .filter(|it| it["metadata"]["labels"]["podberth/pool"] == "on-demand")
            .count()
    };
    split.deploy("patient", 3);
    split.deploy("urgent", 4);
    until("all wait in the last pool", || {
        in_last_pool("patient") + in_last_pool("urgent") == 7
    });
    split.set_spot_slots(9);
    split.with_kubelet("urgent", || {
        until("pending says what is next", || {
            split
                .ask("pending")
                .stdout
                .contains("a pod that tries pool spot again once it has waited 1m")
        });
        assert_has(split.rebalance("deploy/urgent").success(), "4 pods moved");
    });
    assert_eq!(
        [split.counts("urgent"), split.counts("patient")],
        [[0, 4, 0], [0, 0, 3]]
    );
    within(
        PATIENCE + Duration::from_secs(30),
        "the others have gone back",
        || (split.counts("patient") == [0, 3, 0]).then_some(()),
    );
}

#[test]
fn each_pod_is_told_why_it_cannot_fall_back_and_does_so_later_in_a_renamed_pool() {
    let Some(split) = with_full_spot() else {
        return;
    };
    split
        .plane
        .kubectl("delete configmap -n podberth podberth-fallback", "")
        .success();
    split.deploy("web", 20);
    until("each has an Event", || split.alarms().len() == 20);
    for message in split.alarms() {
        assert_has(
            message,
            "it does not fall back, as the record of closed pools cannot be written",
        );
    }
    split.set_policy(&read(&split.policy).replace("name: spot", "name: cheap"));
    split.plane.service_account(&["split-fallback"]);
    until("all have fallen back", || split.counts("web") == [20, 0, 0]);
}

#[test]
fn restarts_and_a_preemption_that_never_ends_do_not_keep_a_pod_from_falling_back() {
    let Some(mut split) = with_full_spot() else {
        return;
    };
    split.deploy("web", 2);
    until("both have fallen back", || {
        split.replace_a_replica();
        std::thread::sleep(Duration::from_millis(1500));
        split.counts("web") == [2, 0, 0]
    });

    split.set_spot_slots(1);
    split
        .plane
        .kubectl("create deploy low --image a --replicas 2", "")
        .success();
    until("spot is full", || split.counts("low") == [0, 2, 0]);
    split
        .plane
        .kubectl("create priorityclass high --value 9", "")
        .success();
    split.create(&crate::support::control_plane::workload(
        "Deployment",
        "high",
        Some(1),
        "priorityClassName: high",
    ));
    until("it is nominated", || {
        split
            .pods("high")
            .iter()
            .any(|it| it["status"]["nominatedNodeName"].is_string())
    });
    until("it has fallen back", || split.counts("high") == [1, 0, 0]);
}
