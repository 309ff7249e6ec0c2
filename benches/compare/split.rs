//! How long pods wait at the split's gate, and what the controller costs at rest. There are two replicas.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Samples, Target, interleaved, verdict};
use crate::support::control_plane::{ControlPlane, call, workload};
use crate::support::neighbour::{Verdict, is_ours, neighbour};
use crate::support::split::Splitter;
use crate::support::webhook::Webhook;
use crate::support::*;

pub fn at_the_gate() {
    let split = Splitter::on(ControlPlane::start().unwrap().with_controllers_at(20), "").unwrap();
    at_rest(&split);
    lone_pods(&split);
    crowd(&split, "at the default rate", 1.05);
}

pub fn fast_crowd() {
    let burst = |binary| {
        let mut split = Splitter::start("").unwrap();
        split.binary = binary;
        split.replace_a_replica();
        split.replace_a_replica();
        crowd(&split, "at ten times its default rate", 2.0)
    };
    let Some(release) = std::env::var_os("PODBERTH_RELEASE") else {
        burst(None);
        return;
    };
    let [ours, theirs] = interleaved(5, |which| burst((which == 1).then(|| release.clone())));
    let ratio = ours.show("this build: s to release all") / theirs.show("the release");
    verdict("this build / the release", ratio, Target::AtMost(1.0));
}

/// 286 pods, of which 200 are due on spot, where there is no room at all.
pub fn falling_back() {
    let split = Splitter::with_fallback().unwrap();
    at_rest(&split);
    split.set_spot_slots(0);
    split.deploy("web", 286);
    let mut began = None;
    until("all are bound", || {
        let pods = split.pods("web");
        if pods
            .iter()
            .any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
        {
            began.get_or_insert(Instant::now());
        }
        sleep(Duration::from_millis(200));
        pods.iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
            .count()
            == 286
    });
    let seconds = began.unwrap().elapsed().as_secs_f64() - 5.0;
    verdict(
        "from the first wait's end to the last binding, s",
        seconds,
        Target::AtMost(30.0),
    );
}

pub fn among_tenants() {
    let split = Splitter::start("").unwrap();
    replacing_one_pod(&split);
    let plane = &split.plane;
    for name in ["hung", "fat"] {
        plane.namespace(name, json!({}));
    }
    let _hook = neighbour(plane, "hung", |it| {
        if is_ours(it) {
            Verdict::Hang
        } else {
            Verdict::Allow
        }
    });
    let mut fat = pod("", "nodeName: on-demand-0");
    fat["metadata"] = json!({"generateName": "fat-", "labels": {"podberth/split": "cheap", "podberth/pool": "on-demand"}, "annotations": {"a": "x".repeat(250_000)}});
    for _ in 0..1300 {
        plane.must("POST", "/api/v1/namespaces/fat/pods", &fat);
    }
    for number in 0..8 {
        let deployment = workload("Deployment", &format!("w{number}"), Some(1), "");
        plane.must(
            "POST",
            "/apis/apps/v1/namespaces/hung/deployments",
            &deployment,
        );
    }
    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/fat/deployments",
        &workload("Deployment", "web", Some(3), ""),
    );
    // No label narrows a list to this one's siblings, so all the fat pods are read for it.
    plane.must("POST", "/api/v1/namespaces/fat/pods", &lone_pod("lone"));
    let waits = lone_pod_waits(&split);
    waits.show("beside a hung and a fat namespace: ms at the gate");
    verdict(
        "longest wait, ms",
        waits.quantile(1.0),
        Target::AtMost(2000.0),
    );
    until("the fat namespace's pods are released too", || {
        plane
            .list("/api/v1/namespaces/fat/pods?labelSelector=podberth/split,!podberth/pool")
            .is_empty()
    });
    let peak = split
        .replicas
        .iter()
        .map(|it| it.process.status("VmHWM"))
        .max();
    verdict(
        "peak MiB",
        peak.unwrap() as f64 / 1024.0,
        Target::AtMost(64.0),
    );
}

fn replacing_one_pod(split: &Splitter) {
    let patches = || {
        sleep(Duration::from_secs(3));
        let sent = split
            .replicas
            .iter()
            .map(|it| it.metric("podberth_api_requests_total{method=\"PATCH\""));
        sent.sum::<f64>()
    };
    split.deploy("web", 200);
    let mut pods = split.settled("web", 200);
    pods.retain(|pod| pod["metadata"]["labels"]["podberth/pool"] == "spot");
    let cost = |pod: &&Value| {
        text(&pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"])
            .to_owned()
    };
    let name = text(&pods.iter().max_by_key(cost).unwrap()["metadata"]["name"]);
    let before = patches();
    split.plane.must(
        "DELETE",
        &format!("/api/v1/namespaces/default/pods/{name}"),
        &Value::Null,
    );
    split.settled("web", 200);
    verdict(
        "patches to replace one pod of 200",
        patches() - before,
        Target::AtMost(3.0),
    );
}

/// The controller's own requests, and then all that a replica makes: lists of namespaces and reads of
/// registrations too. `PODBERTH_RELEASE` is the path of an earlier release's binary, to compare those with.
fn at_rest(split: &Splitter) {
    const WATCHED: Duration = Duration::from_secs(120);
    let requests = || {
        let metrics = split.plane.call("GET", "/metrics", &Value::Null).body;
        let is_the_loops = |line: &&str| {
            line.starts_with("apiserver_request_total")
                && (line.contains("resource=\"selfsubject")
                    || (line.contains("resource=\"pods\"") && line.contains("verb=\"LIST\"")))
        };
        metrics
            .lines()
            .filter(is_the_loops)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    // The controllers and the scheduler list pods as they start.
    sleep(Duration::from_secs(10));
    let before = requests();
    sleep(WATCHED);
    verdict(
        "the controller's requests a minute from each replica, at rest",
        (requests() - before) / 2.0 / (WATCHED.as_secs_f64() / 60.0),
        Target::AtMost(2.0),
    );

    let Some(release) = std::env::var_os("PODBERTH_RELEASE") else {
        return;
    };
    let rules = "[{then: {split: [{name: a, nodeSelector: {a: a}}, {name: b, percent: 70, nodeSelector: {b: b}}]}}]";
    let policy = split.plane.scratch.write("released.yaml", policy(rules));
    let flags = [
        "--split",
        "--policy",
        &policy,
        "--kubeconfig",
        &split.kubeconfig,
    ];
    let released = Webhook::spawn(Command::new(release), &flags, None).ready();
    let sent =
        || [&split.replicas[0], &released].map(|it| it.metric("podberth_api_requests_total"));
    sleep(Duration::from_secs(10));
    let before = sent();
    sleep(WATCHED);
    let after = sent();
    let [ours, theirs] =
        [0, 1].map(|which| (after[which] - before[which]) / (WATCHED.as_secs_f64() / 60.0));
    verdict(
        &format!("all requests a minute, this build / the release, {ours:.1} / {theirs:.1}"),
        ours / theirs,
        Target::AtMost(1.0),
    );
}

fn lone_pods(split: &Splitter) {
    let median = lone_pod_waits(split).show("a lone pod: ms at the gate");
    verdict("median wait", median, Target::AtMost(250.0));
}

fn lone_pod(name: &str) -> Value {
    let mut lone = pod(name, "");
    lone["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Set", "name": "a", "uid": "a", "controller": true}]);
    lone
}

fn lone_pod_waits(split: &Splitter) -> Samples {
    let (mut waits, mut wire) = (Samples::default(), split.plane.client.connect().unwrap());
    for number in 0..40 {
        let lone = lone_pod(&format!("lone-{number}"));
        let mut stored = call(&mut wire, "POST", "/api/v1/namespaces/default/pods", &lone)
            .unwrap()
            .json();
        let started = Instant::now();
        assert!(stored["spec"]["schedulingGates"].is_array());
        while stored["spec"]["schedulingGates"].is_array() && started.elapsed() < PATIENCE {
            sleep(Duration::from_millis(5));
            stored = call(
                &mut wire,
                "GET",
                &format!("/api/v1/namespaces/default/pods/lone-{number}"),
                &Value::Null,
            )
            .unwrap()
            .json();
        }
        waits.0.push(started.elapsed().as_secs_f64() * 1e3);
        sleep(Duration::from_millis(400));
    }
    waits
}

/// Returns the seconds until all are released.
fn crowd(split: &Splitter, rate: &str, most: f64) -> f64 {
    println!("A ReplicaSet of 1,000, with its controller {rate}");
    let released = || {
        split
            .replicas
            .iter()
            .map(|it| it.metric("podberth_split_releases_total"))
            .sum::<f64>()
    };
    let count = || {
        split.plane.get("/api/v1/namespaces/default/pods?limit=1")["metadata"]["remainingItemCount"]
            .as_u64()
            .map_or(0, |rest| rest + 1)
    };
    let all = count() + 1000;
    let has_all = || count() >= all;
    let (before, started, mut created) = (released(), Instant::now(), None);
    split.deploy("crowd", 1000);
    // A patch that timed out may be stored and yet not counted, so a list has the last word. It costs too much to poll with.
    let waiting = "/api/v1/namespaces/default/pods?labelSelector=podberth/split,!podberth/pool";
    while released() < before + 980.0 || !has_all() || !split.plane.list(waiting).is_empty() {
        assert!(started.elapsed() < 5 * PATIENCE);
        created = created.or_else(|| has_all().then(|| started.elapsed().as_secs_f64()));
        sleep(Duration::from_millis(200));
    }
    let done = started.elapsed().as_secs_f64();
    let created = created.unwrap_or(done);
    verdict(
        &format!("released / created, {done:.1} / {created:.1} s"),
        done / created,
        Target::AtMost(most),
    );
    done
}
