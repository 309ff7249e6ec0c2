//! The simulator: beside jq on the largest cluster, beside itself on a tenth of it, and beside the real scheduler.

use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::dump::*;
use crate::plan::measure;
use crate::report::*;
use crate::support::control_plane::{ControlPlane, tool};
use crate::support::*;

/// With so many on each node, 70% are requested.
const CPUS: &str = "25700m";

pub fn resilience() {
    let Some(jq) = tool("jq", "jq") else {
        return;
    };
    let scratch = Scratch::new();
    let dump = write_dump(&scratch, PODS, Own::Mixed, CPUS);
    let (jq_seconds, _) = measure(&scratch, Command::new(jq).args([".items | length", &dump]));
    let (seconds, mebibytes) = measure(&scratch, command().args(["resilience", &dump]));
    assert_has(read(&scratch.path("report")), "Of 11003 scenarios");
    println!("resilience takes {seconds:.1} s, and jq {jq_seconds:.1} s");
    verdict(
        "time, podberth / jq",
        seconds / jq_seconds,
        Target::AtMost(2.0),
    );
    verdict("peak MiB", mebibytes, Target::AtMost(500.0));
}

pub fn drain_of_a_zone() {
    let scratch = Scratch::new();
    let pools = "[{name: a, percent: 50, nodeSelector: {agentpool: main1}}, {name: b, nodeSelector: {capacity: main}}]";
    for own in [Own::AntiAffinity, Own::Spread, Own::Budget, Own::Split] {
        let mut rules = "[]".to_owned();
        if own == Own::Split {
            rules =
                format!("[{{name: r, when: {{pod: {{labels: app}}}}, then: {{split: {pools}}}}}]");
        }
        let policy = scratch.write("policy.yaml", policy(&rules));
        let [small, large] = [PODS / 10, PODS].map(|pods| {
            let dump = write_dump(&scratch, pods, own, "32");
            let arguments = [
                "plan",
                "--policy",
                &policy,
                "--drain",
                &format!("{ZONE}=z0"),
                &dump,
            ];
            let (seconds, _) = measure(&scratch, command().args(arguments));
            assert_has(read(&scratch.path("report")), "Draining");
            seconds
        });
        println!("each workload has its own {own:?}: {small:.1} s, and {large:.1} s");
        verdict(
            "time, over that for a tenth of the cluster",
            large / small,
            Target::AtMost(15.0),
        );
    }
}

/// The same pods on the same nodes. The scheduler finds them all waiting, and its rate limit is out of reach.
pub fn binding() {
    const WORKLOADS: usize = 600;
    let plane = ControlPlane::start().unwrap();
    let nodes: Vec<Value> = (0..500)
        .map(|it| node(&format!("n{it}"), it, "main", CPUS, "110"))
        .collect();
    let sample = json!({"metadata": {"labels": {}}, "spec": {"containers": [{"name": "a"}]}});
    let mut objects = vec![json!({"kind": "PodList", "items": []})];
    for node in nodes {
        objects.push(plane.must("POST", "/api/v1/nodes", &node));
    }
    let sets = concurrently(4, |part| {
        let mut sets = Vec::new();
        for number in (part..WORKLOADS).step_by(4) {
            let name = format!("w{number}");
            let mut pod = template(&sample, &name, number, Own::Mixed);
            let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": pod});
            let set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}, "spec": spec});
            let uid = &plane.must("POST", "/apis/apps/v1/namespaces/default/replicasets", &set)["metadata"]
                ["uid"];
            pod["metadata"]["generateName"] = format!("{name}-").into();
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": true}]);
            for _ in 0..REPLICAS {
                plane.must("POST", "/api/v1/namespaces/default/pods", &pod);
            }
            sets.push(set);
        }
        sets
    });
    let cluster = plane.scratch.write(
        "cluster.json",
        Vec::from_iter(objects.iter().map(Value::to_string)).join("\n"),
    );
    let (manifests, started) = (json!(sets.concat()).to_string(), Instant::now());
    let report = podberth(["plan", "-ojson", "--objects", &cluster, "-"], manifests).exits(0);
    let seconds = started.elapsed().as_secs_f64();
    let pods = (WORKLOADS * REPLICAS) as f64;
    let ours = pods * report.json()["runs"].as_f64().unwrap() / seconds;
    let plane = plane.with_scheduler_at(100_000);
    let is_any = |selector: &str| {
        !plane
            .list(&format!(
                "/api/v1/pods?limit=1&fieldSelector=spec.nodeName{selector}"
            ))
            .is_empty()
    };
    until("a pod is bound", || is_any("!="));
    let started = Instant::now();
    // Each look costs the API server a scan, which must not slow the scheduler.
    while is_any("=") {
        assert!(started.elapsed() < 5 * PATIENCE);
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    let theirs = pods / started.elapsed().as_secs_f64();
    println!("podberth binds {ours:.0} pods a second, and kube-scheduler {theirs:.0}");
    verdict(
        "rate, podberth / kube-scheduler",
        ours / theirs,
        Target::AtLeast(100.0),
    );
}
