//! Which pods each controller makes, after an eviction or a change.

use super::sketch::*;

#[test]
#[rustfmt::skip]
fn after_an_eviction() {
    let nodes = || Sketch::of("a b");
    let job = |patch: &str| nodes().owned("Job", "etl", "a", "", patch);
    let policy = |rule: &str| job(&format!("spec: {{backoffLimit: 0, podFailurePolicy: {{rules: [{rule}]}}}}"));
    let set = |patch: &str| nodes().owned("StatefulSet", "db", "b a", "", patch).unready("db-0");
    let huge = format!("spec: {{template: {{spec: {{{}}}}}}}", asks("cpu: 9"));
    let old_set = "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}], labels: {pod-template-hash: h}}, \
                   spec: {replicas: 1, template: {metadata: {labels: {app: web, pod-template-hash: h}}, spec: {containers: [{name: a, image: a}]}}}";
    let quota = |cluster: Sketch| cluster.with("v1", "ResourceQuota", "q", "spec: {hard: {pods: 2}}");
    check([
        ("a Job with failures to spare", job(""), ""),
        ("one with none", job("spec: {backoffLimit: 0}"), "etl: 1 noNode controller"),
        ("one that has used them", job("spec: {backoffLimit: 2}, status: {failed: 2}"), "etl: 1 noNode controller"),
        ("none for each index", job("spec: {backoffLimitPerIndex: 0}"), "etl: 1 noNode controller"),
        ("one that ignores disruptions", policy("{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}"), ""),
        ("one that fails on a kill", job("spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}}"), "etl: 1 noNode controller"),
        ("an ordered StatefulSet waits for its earlier pod", set(""), "db: 1 noNode controller"),
        ("a parallel one does not", set("spec: {podManagementPolicy: Parallel}"), ""),
        ("a paused Deployment's ReplicaSet has the old template", nodes().running("web", "a", "").edit("web", &huge).edit("web", "spec: {paused: true}").with("apps/v1", "ReplicaSet", "web-h", old_set), ""),
        ("a full quota is freed first", quota(nodes().running("web", "a b", "")), ""),
        ("but another may take it", quota(nodes().running("web", "a", "").owned("Deployment", "api", "b", "", "spec: {replicas: 2}")), "web: 1 atRisk quota"),
    ], |cluster| troubles(&cluster.ask("plan -ojson --drain a").json()));
}

#[test]
#[rustfmt::skip]
fn after_a_change() {
    let large = &asks("cpu: 3");
    let nodes = || Sketch::of("a b");
    let new = |kind: &str, replicas: usize, patch: &str| manifest(kind, "web", replicas, large, patch);
    let scaler = |least: usize| format!("spec: {{minReplicas: {least}, maxReplicas: 9, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}");
    let changed = "template: {metadata: {annotations: {new: 'yes'}}}";
    let full = |kind: &str| nodes().owned(kind, "web", "a b", large, "");
    let rollout = |strategy: &str| new("Rollout", 2, &format!("apiVersion: argoproj.io/v1alpha1, spec: {{{changed}, strategy: {{{strategy}}}}}"));
    let argo = || nodes().owned("Rollout", "web", "a b", large, "apiVersion: argoproj.io/v1alpha1");
    check([
        ("one too many", (nodes(), new("Deployment", 3, "")), "web: 1 noRoom room"),
        ("a Job makes no more than it has to complete", (nodes(), new("Job", 3, "spec: {completions: 2}")), ""),
        ("a suspended one makes none", (nodes(), new("Job", 3, "spec: {suspend: true}")), ""),
        ("an HPA's least", (nodes().with("autoscaling/v2", "HorizontalPodAutoscaler", "h", &scaler(4)), new("Deployment", 1, "spec: {replicas: null}")), "web: 2 noRoom room"),
        ("a DaemonSet needs room on each node", (nodes().running("x", "a", large), new("DaemonSet", 1, "spec: {replicas: null}")), "web: 1 noRoom room"),
        ("a surge with no room", (full("Deployment"), new("Deployment", 2, &format!("spec: {{{changed}}}"))), "web: stalls"),
        ("one pod may be down", (full("Deployment"), new("Deployment", 2, &format!("spec: {{{changed}, strategy: {{rollingUpdate: {{maxUnavailable: 1}}}}}}"))), ""),
        ("all may", (full("Deployment"), new("Deployment", 2, &format!("spec: {{{changed}, strategy: {{type: Recreate}}}}"))), ""),
        ("a StatefulSet deletes first", (full("StatefulSet"), new("StatefulSet", 2, &format!("spec: {{{changed}}}"))), ""),
        ("but not while a pod is unready", (full("StatefulSet").unready("web-0"), new("StatefulSet", 2, &format!("spec: {{{changed}}}"))), "web: stalls"),
        ("blue and green run at once", (argo(), rollout("blueGreen: {activeService: s}")), "web: stalls"),
        ("a canary need not", (argo(), rollout("canary: {maxSurge: 0, maxUnavailable: 1}")), ""),
    ], |(cluster, manifest)| troubles(&cluster.ask_about("plan -ojson", &manifest).json()));
}
