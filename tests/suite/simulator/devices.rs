//! Device claims: how many pods fit, why the others wait, and what a drain frees.

use super::sketch::*;
use crate::support::*;

const API: &str = "resource.k8s.io/v1";
const USES: &str = "resourceClaims: [{name: c, resourceClaimTemplateName: gpus}]";

impl Sketch {
    /// Each device is its attributes and other fields, in YAML.
    fn slice(self, name: &str, place: &str, devices: &[&str]) -> Self {
        let devices = Vec::from_iter(
            devices
                .iter()
                .enumerate()
                .map(|(number, it)| format!("{{name: d{number}, {it}}}")),
        )
        .join(", ");
        let spec = format!(
            "spec: {{driver: gpu, {place}, pool: {{name: {name}, generation: 1, resourceSliceCount: 1}}, devices: [{devices}]}}"
        );
        self.with(API, "ResourceSlice", &format!("of-{name}"), &spec)
    }

    fn template(self, devices: &str) -> Self {
        self.with(
            API,
            "ResourceClaimTemplate",
            "gpus",
            &format!("spec: {{spec: {{devices: {{{devices}}}}}}}"),
        )
    }

    /// A claim that this pod has, for the first devices of its node.
    fn held_by(self, pod: &str, claim: &str, node: &str, count: usize) -> Self {
        let results = Vec::from_iter(
            (0..count)
                .map(|it| format!("{{request: r, driver: gpu, pool: {node}, device: d{it}}}")),
        )
        .join(", ");
        let owner = format!(
            "metadata: {{ownerReferences: [{{apiVersion: v1, kind: Pod, name: {pod}, controller: true}}]}},"
        );
        let status = format!(
            "status: {{reservedFor: [{{name: {pod}}}], allocation: {{devices: {{results: [{results}]}}}}}}"
        );
        let owner = if claim == "shared" { "" } else { &owner };
        self.with(
            API,
            "ResourceClaim",
            claim,
            &format!(
                "{owner} spec: {{devices: {{{}}}}}, {status}",
                exactly(&format!("count: {count}"))
            ),
        )
    }
}

/// `a` has four devices on two buses, of which the first is large. `b` has one, and `c` none.
fn gpus() -> Sketch {
    let device = |bus: usize, memory: usize| {
        format!("attributes: {{bus: {{int: {bus}}}}}, capacity: {{memory: {{value: {memory}Gi}}}}")
    };
    let class = r#"spec: {selectors: [{cel: {expression: "device.driver == 'gpu'"}}]}"#;
    let on_a = [
        &*device(0, 80),
        &device(1, 40),
        &device(0, 40),
        &device(1, 40),
    ];
    Sketch::of("a b c")
        .slice("a", "nodeName: a", &on_a)
        .slice("b", "nodeName: b", &[&device(0, 40)])
        .with(API, "DeviceClass", "gpu", class)
}

fn exactly(more: &str) -> String {
    format!("requests: [{{name: r, exactly: {{deviceClassName: gpu, {more}}}}}]")
}

fn selecting(expression: &str) -> String {
    format!("selectors: [{{cel: {{expression: \"{expression}\"}}}}]")
}

#[test]
#[rustfmt::skip]
fn how_many_pods_get_devices() {
    let large = selecting("device.capacity['gpu'].memory.isGreaterThan(quantity('40Gi'))");
    let same_bus = ", constraints: [{matchAttribute: gpu/bus}]";
    let tainted = || gpus().slice("c", "nodeName: c", &["taints: [{key: sick, effect: NoSchedule}]", "taints: [{key: note, effect: None}]"]);
    let rule = gpus().with(API, "DeviceTaintRule", "r", "spec: {deviceSelector: {pool: a}, taint: {key: k, effect: NoExecute}}");
    let older = gpus().slice("x", "nodeName: c", &["", ""]).edit("of-x", "spec: {pool: {name: b, generation: 0}}");
    let vast = Vec::from_iter((0..9).map(|it| format!("{{name: r{it}, exactly: {{deviceClassName: gpu}}}}"))).join(", ");
    let unlike = Vec::from_iter((0..9).map(|it| format!("attributes: {{bus: {{int: {it}}}}}")));
    check([
        ("one each", gpus().template(&exactly("")), "5"),
        ("two, on one node", gpus().template(&exactly("count: 2")), "2"),
        ("all of a node's", gpus().template(&exactly("allocationMode: All")), "2"),
        ("all, where one is taken", gpus().held_by("x", "x", "a", 1).template(&exactly("allocationMode: All")), "1"),
        ("by a selector", gpus().template(&exactly(&large)), "1"),
        ("two on one bus", gpus().template(&(exactly("count: 2") + same_bus)), "2"),
        ("three on one bus", gpus().template(&(exactly("count: 3") + same_bus)), "0"),
        ("the first request must leave the second its device", gpus().template(&format!("requests: [{{name: any, exactly: {{deviceClassName: gpu}}}}, {{name: large, exactly: {{deviceClassName: gpu, {large}}}}}]")), "1"),
        ("three, or else one", gpus().template("requests: [{name: r, firstAvailable: [{name: x, deviceClassName: gpu, count: 3}, {name: y, deviceClassName: gpu}]}]"), "3"),
        ("a taint", tainted().template(&exactly("")), "6"),
        ("that is tolerated", tainted().template(&exactly("tolerations: [{key: sick, operator: Exists}]")), "7"),
        ("a rule's taint", rule.template(&exactly("")), "1"),
        ("a device that every node reaches is there once", gpus().slice("net", "allNodes: true", &[""]).template(&exactly("")), "6"),
        ("a pool's older generation", older.template(&exactly("")), "5"),
        ("other CEL", gpus().template(&exactly(&selecting("[1].all(it, it > 0)"))), "not judged"),
        ("a selector that fails on some devices", tainted().template(&exactly(&large)), "not judged"),
        ("counters", gpus().slice("c", "nodeName: c", &["consumesCounters: [{counterSet: s}]"]).template(&exactly("")), "not judged"),
        ("a share of a device", gpus().template(&exactly("capacity: {requests: {memory: 1Gi}}")), "not judged"),
        ("a search that is too large", gpus().slice("c", "nodeName: c", &Vec::from_iter(unlike.iter().map(String::as_str))).template(&format!("requests: [{vast}]{same_bus}").replace("[{match", "[{requests: [r0], match")), "not judged"),
    ], |cluster| {
        let explained = cluster.explain(&new_pod(&format!("spec: {{{USES}}}")));
        if items(&explained["notJudged"]).is_empty() { explained["headroom"].to_string() } else { "not judged".to_owned() }
    });
}

#[test]
fn a_class_serves_an_extended_resource_where_no_device_plugin_does() {
    let cluster = gpus()
        .edit("gpu", "spec: {extendedResourceName: example.com/gpu}")
        .edit("b", "status: {allocatable: {example.com/gpu: 3}}");
    let pod = new_pod(&format!("spec: {{{}}}", asks("example.com/gpu: 1")));
    assert_eq!(cluster.explain(&pod)["headroom"], 7);
}

#[test]
#[rustfmt::skip]
fn pending_tells_the_faults_apart() {
    let all_taken = gpus().held_by("x-0", "x", "a", 4).held_by("y-0", "y", "b", 1);
    check([
        ("none matches", gpus().template(&exactly(&selecting("device.attributes['gpu'].bus == 7"))),
         "it needs 1 device of class \"gpu\", and none of the node's 1 matches its selectors; it needs 1 device of class \"gpu\", and none of the node's 4 matches its selectors"),
        ("too few", gpus().edit("of-b", "spec: {devices: []}").template(&exactly("count: 5")), "it needs 5 devices of class \"gpu\", and the node has only 4 that it could use"),
        ("taken", all_taken.template(&exactly("")), "it needs 1 device of class \"gpu\"; of the 5 on its nodes that match, 5 are taken, by pod shop/x-0, pod shop/y-0"),
        ("a misspelt attribute", gpus().template(&exactly(&selecting("device.attributes['gpu'].buss == 1"))), "its device selector fails: the device has no \"buss\""),
        ("no such class", gpus().template(&exactly("").replace("gpu", "tpu")), "there is no DeviceClass \"tpu\""),
        ("no such template", gpus().with(API, "ResourceClaimTemplate", "other", ""), "there is no ResourceClaimTemplate \"gpus\""),
    ], |cluster| {
        let waits = "spec: {nodeName: null}, status: {phase: Pending, conditions: []}";
        let report = cluster.running("train", "a", USES).edit("train-0", waits).ask("pending -A -ojson").exits(1).json();
        assert_eq!(report["stuck"][0]["cause"], "device", "{report}");
        text(&report["stuck"][0]["reason"]).to_owned()
    });
}

#[test]
#[rustfmt::skip]
fn drains_and_losses_count_devices() {
    let on = |node: &str, count: usize| gpus().template(&exactly(&format!("count: {count}"))).running("train", node, USES).held_by("train-0", "own", node, count);
    let sharing = || gpus().running("serve", "b b", "resourceClaims: [{name: c, resourceClaimName: shared}]").held_by("serve-0", "shared", "b", 1);
    check([
        ("another node has one", (on("a", 1), "--drain a"), ""),
        ("but not two", (on("a", 2), "--drain a"), "train: 1 noNode selector"),
        ("until one is added", (on("a", 2), "--drain a --add a=1"), ""),
        ("or replaces it", (on("a", 4), "--upgrade a"), ""),
        ("the others are taken", (on("b", 1).held_by("x-0", "x", "a", 4), "--lose b"), "train: 1 noRoom device"),
        ("a shared claim moves with its last pod", (sharing(), "--drain b"), ""),
        ("which on a dead node never ends", (sharing(), "--lose b"), "serve: 2 noRoom device"),
    ], |(cluster, flags)| troubles(&cluster.ask(&format!("plan -ojson {flags}")).json()));
    let pool = on("a", 2).ask("plan -ojson --drain c").json()["pools"][0].take();
    assert_eq!([&pool["before"]["devices"], &pool["allocatable"]["devices"]], [2.0, 5.0]);
}

#[test]
fn preemption_frees_no_device() {
    let cluster = gpus()
        .template(&exactly("count: 4"))
        .running("low", "a", USES)
        .held_by("low-0", "own", "a", 4)
        .with("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 10");
    let high = manifest(
        "Deployment",
        "high",
        1,
        &format!("{USES}, priorityClassName: high"),
        "",
    );
    assert_eq!(
        troubles(&cluster.ask_about("plan -ojson", &high).json()),
        "high: 1 noRoom device"
    );
}

#[test]
fn a_count_that_is_text_is_not_taken_for_one() {
    let new = manifest("Deployment", "train", 1, USES, "");
    let cluster = gpus().template(&exactly("count: '9'"));
    let report = cluster.ask_about("plan -ojson", &new).exits(1).json();
    assert_has(
        report["notJudged"].to_string(),
        "a count of devices that is not a number",
    );
}
