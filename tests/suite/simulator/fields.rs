//! What is new in Kubernetes is judged, or else named as not judged.

use super::sketch::*;
use crate::support::*;

#[test]
#[rustfmt::skip]
fn an_unknown_field_is_named_for_the_pods_that_it_touches() {
    let web = || Sketch::of("a b").running("web", "a", "").running("other", "b", "");
    let with = |spec: &str| Sketch::of("a b").running("web", "a", spec);
    let claim = "metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: pv}, status: {phase: Bound}";
    let stateful = || with("volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]").with("v1", "PersistentVolumeClaim", "data", claim).with("v1", "PersistentVolume", "pv", "");
    check([
        ("one with no bearing", with("dnsPolicy: None, hostnameOverride: h"), ""),
        ("a pod's", with("gravity: low"), "its field spec.gravity"),
        ("a container's", with("containers: [{name: a, image: a, ulimits: [{name: n}]}]"), "its field spec.containers.ulimits"),
        ("a toleration's", with("tolerations: [{expression: e}]"), "its field spec.tolerations.expression"),
        ("a gang", with("schedulingGroup: {podGroupName: g}"), "its field spec.schedulingGroup"),
        ("a workload's", web().edit("web", "spec: {podReplacementPolicy2: x}"), "its field spec.podReplacementPolicy2"),
        ("that of a workload which stays", web().edit("other", "spec: {new: x}"), ""),
        ("a node's", web().edit("b", "spec: {new: x}"), "the field spec.new of Node b"),
        ("a claim's", stateful().edit("data", "spec: {new: x}"), "the field spec.new of PersistentVolumeClaim data"),
        ("a volume's", stateful().edit("pv", "spec: {new: x}"), "the field spec.new of PersistentVolume pv"),
        ("a class's", with("priorityClassName: p").with("scheduling.k8s.io/v1", "PriorityClass", "p", "value: 1, new: x"), "the field new of PriorityClass p"),
        ("a budget's", web().budget("web", "maxUnavailable: 1, new: x"), "the field spec.new of PodDisruptionBudget budget-7"),
    ], |cluster| {
        let scratch = Scratch::new();
        let as_yaml = scratch.write("cluster.yaml", Vec::from_iter(cluster.0.iter().map(|it| format!("--- # object\n{it}\n"))).concat());
        let report = cluster.ask("plan -ojson --drain a").json();
        assert_eq!(podberth(["plan", "-ojson", "--drain=a", &as_yaml], "").json(), report);
        Vec::from_iter(items(&report["notJudged"]).iter().map(|it| text(&it["reason"]))).join("; ")
    });
}

#[test]
#[rustfmt::skip]
fn features_since_1_35() {
    let nodes = || Sketch::of("a b");
    let one = asks("cpu: 1");
    let restarts = "containers: [{name: a, resources: {requests: {cpu: 1}}, restartPolicyRules: [{action: RestartAllContainers}]}]";
    let resized = |spec: usize, status: usize, condition: &str| Sketch::of("a").running("x", "a", &format!("resources: {{requests: {{cpu: {spec}}}}}"))
        .edit("x-0", &format!("status: {{resources: {{requests: {{cpu: {status}}}}}, conditions: [{condition}]}}"));
    let needs_driver = |is_needed: bool| nodes().with("storage.k8s.io/v1", "CSIDriver", "d", &format!("spec: {{preventPodSchedulingIfMissing: {is_needed}}}"))
        .with("storage.k8s.io/v1", "CSINode", "a", "spec: {drivers: [{name: d}]}")
        .with("storage.k8s.io/v1", "StorageClass", "s", "provisioner: d, volumeBindingMode: WaitForFirstConsumer");
    let with_volume = format!("{one}, volumes: [{{name: v, ephemeral: {{volumeClaimTemplate: {{spec: {{storageClassName: s}}}}}}}}]");
    check([
        ("a feature that one node declares", (nodes().edit("a", "status: {declaredFeatures: [RestartAllContainersOnContainerExits]}"), restarts), "4"),
        ("a pod that is shrinking", (resized(1, 3, ""), &one), "1"),
        ("one that could not grow", (resized(9, 1, "{type: PodResizePending, status: 'True', reason: Infeasible}"), &one), "3"),
        ("a driver that a node must have", (needs_driver(true), &with_volume), "4"),
        ("one that it need not", (needs_driver(false), &with_volume), "8"),
    ], |(cluster, spec)| cluster.explain(&new_pod(&format!("spec: {{{spec}}}")))["headroom"].to_string());
    let set = |patch: &str| manifest("StatefulSet", "db", 1, "", &format!("spec: {{updateStrategy: {{type: Recreate}}, {patch}}}"));
    let cluster = nodes().owned("StatefulSet", "db", "a", "", "");
    let report = cluster.ask_about("plan -ojson", &set("template: {metadata: {annotations: {a: b}}}")).json();
    assert_eq!(words(&report["interrupted"]), "db");
}
