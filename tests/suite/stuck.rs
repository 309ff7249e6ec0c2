//! `pending` and `explain` on files: pods that do not start, hints, and nodes.

use serde_json::{Value, json};

use crate::support::stored::{self, asking, deployment, node};
use crate::support::*;

const NOW: &str = "2026-03-01T12:00:00Z";

fn pending(objects: &[Value]) -> Value {
    let output = podberth(["pending", "-ojson"], stored::list(objects));
    let report = output.json();
    assert_eq!(report["notJudged"], json!([]));
    output.exits((!items(&report["stuck"]).is_empty()).into());
    report["stuck"][0].clone()
}

#[test]
fn a_pod_that_the_kubelet_cannot_start_is_stuck_and_one_that_is_only_young_is_not() {
    let waiting = |list: &str, reason: &str| json!({list: [{"name": "c", "state": {"waiting": {"reason": reason, "message": "its words"}}}]});
    let creating = waiting("containerStatuses", "ContainerCreating");
    let mut with_sandbox = creating.clone();
    with_sandbox["conditions"] = json!([{"type": "PodReadyToStartContainers", "status": "True"}]);
    let initializing = json!({"initContainerStatuses": [{"name": "i", "state": {"running": {}}}]});
    let (young, old) = ("2026-03-01T11:59:00Z", "2026-03-01T11:00:00Z");
    let its_own = Some("uid-web-h-0");
    for (mut status, since, event_for, expected) in [
        (
            waiting("containerStatuses", "ImagePullBackOff"),
            young,
            None,
            Some(("ImagePullBackOff", true)),
        ),
        (
            waiting("containerStatuses", "CreateContainerConfigError"),
            young,
            None,
            Some(("ConfigError", true)),
        ),
        (
            waiting("initContainerStatuses", "CrashLoopBackOff"),
            old,
            None,
            Some(("CrashLoopBackOff", true)),
        ),
        (
            creating.clone(),
            young,
            its_own,
            Some(("FailedMount", true)),
        ),
        (creating.clone(), old, None, Some(("for over 10m", false))),
        (creating.clone(), young, None, None),
        (creating, young, Some("an earlier pod's"), None),
        (with_sandbox, young, its_own, None),
        (initializing, old, None, None),
    ] {
        let mut objects = deployment("web", "", &["a"]);
        (status["phase"], status["startTime"]) = ("Pending".into(), since.into());
        objects[1]["status"] = status.clone();
        objects.push(node("a", 4));
        objects[2]["status"]["conditions"] =
            json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": NOW}]);
        objects.extend(event_for.map(|uid| {
            json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "shop"}, "reason": "FailedMount",
                "message": "its words", "involvedObject": {"kind": "Pod", "name": "web-h-0", "uid": uid}})
        }));
        let stuck = pending(&objects);
        let Some((reason, is_quoted)) = expected else {
            assert_eq!(stuck, Value::Null, "{status}");
            continue;
        };
        assert_eq!(
            [&stuck["cause"], &stuck["name"]],
            ["starting", "web"],
            "{status}"
        );
        assert_has(text(&stuck["reason"]), reason);
        assert_eq!(stuck["said"] == "its words", is_quoted);
    }
}

#[test]
fn a_near_miss_is_named_and_a_cordon_is_to_be_lifted() {
    let mut spot = node("a", 4);
    spot["metadata"]["labels"]["capacity"] = "SPOT".into();
    let stuck = |node: &Value, spec: &str| {
        pending(&[vec![node.clone()], deployment("web", spec, &[""])].concat())
    };
    assert_has(
        text(&stuck(&spot, "nodeSelector: {capacity: spot}")["reason"]),
        "a node has capacity=SPOT",
    );
    assert_eq!(
        stuck(&spot, "nodeSelector: {capacity: fixed}")["reason"],
        "nodeSelector needs capacity=fixed"
    );
    let taint = json!([{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]);
    for spec in [
        json!({"unschedulable": true}),
        json!({"unschedulable": true, "taints": taint}),
    ] {
        spot["spec"] = spec;
        assert_eq!(
            stuck(&spot, "")["advice"],
            "uncordon a node with kubectl uncordon, or add one"
        );
    }
}

#[test]
fn explain_answers_for_a_node_and_says_when_headroom_is_only_a_bound() {
    let scratch = Scratch::new();
    let explain = |objects: &[Value], what: &str, input: String| {
        let objects = scratch.write("objects.json", stored::list(objects));
        podberth(["explain", "-ojson", "--objects", &objects, what], input)
    };
    let mut objects = deployment("web", &asking(3), &["a", ""]);
    objects.push(node("a", 4));
    let report = explain(&objects, "node/a", String::new()).exits(0).json();
    let described = &report["nodes"][0];
    assert_eq!(
        described["workloads"],
        json!([{"object": "Deployment shop/web", "pods": 1}])
    );
    assert_eq!(described["waiting"][0]["reason"], "too little is free");
    assert!(
        items(&described["resources"])
            .contains(&json!({"name": "cpu", "requested": "3", "allocatable": "4", "free": "1"}))
    );
    assert_has(
        explain(&objects, "node/b", String::new()).exits(2).stderr,
        "no node is named \"b\"",
    );

    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}}]";
    let mut tiny = pod("p", spread);
    tiny["metadata"]["labels"] = json!({"a": "b"});
    for (slots, expected) in [
        ("110", json!([108, false])),
        ("50000", json!([20000, true])),
    ] {
        objects[2]["spec"]["nodeName"] = "a".into();
        objects[3]["status"]["allocatable"]["pods"] = slots.into();
        let explained = explain(&objects, "-", tiny.to_string()).json()["pods"][0].take();
        assert_eq!(
            json!([explained["headroom"], explained["headroomIsAtLeast"]]),
            expected
        );
    }
}
