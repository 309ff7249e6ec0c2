//! What the API server's plugins refuse.

use super::sketch::*;

fn verdict((cluster, spec): (Sketch, impl AsRef<str>)) -> String {
    let report = cluster
        .ask_about(
            "plan -ojson",
            &manifest("Deployment", "web", 1, spec.as_ref(), ""),
        )
        .json();
    (if report["totals"]["denied"] == 1 {
        "refused"
    } else {
        "taken"
    })
    .to_owned()
}

#[test]
#[rustfmt::skip]
fn pod_security() {
    let at = |level: &str, version: &str| {
        let prefix = "pod-security.kubernetes.io/enforce";
        Sketch::of("a").edit("shop", &format!("metadata: {{labels: {{{prefix}: {level}, {prefix}-version: {version}}}}}"))
    };
    let (baseline, restricted) = (|| at("baseline", "latest"), || at("restricted", "latest"));
    let with = |context: &str| format!("containers: [{{name: a, image: a, securityContext: {{{context}}}}}]");
    let strict = |capabilities: &str, more: &str| with(&format!("allowPrivilegeEscalation: false, capabilities: {{{capabilities}}}")) + &format!(", securityContext: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}, {more}}}");
    let sysctl = "securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: '1'}]}".to_owned();
    check([
        ("anything goes", (at("privileged", "latest"), with("privileged: true")), "taken"),
        ("a plain pod", (baseline(), String::new()), "taken"),
        ("privileged", (baseline(), with("privileged: true")), "refused"),
        ("the host's processes", (baseline(), "hostPID: true".to_owned()), "refused"),
        ("a host path", (baseline(), "volumes: [{name: v, hostPath: {path: /}}]".to_owned()), "refused"),
        ("a default capability", (baseline(), with("capabilities: {add: [CHOWN]}")), "taken"),
        ("another", (baseline(), with("capabilities: {add: [NET_RAW]}")), "refused"),
        ("no seccomp", (baseline(), with("seccompProfile: {type: Unconfined}")), "refused"),
        ("a sysctl that is safe now", (baseline(), sysctl.clone()), "taken"),
        ("and was not then", (at("baseline", "v1.28"), sysctl), "refused"),
        ("a plain pod is not restricted", (restricted(), String::new()), "refused"),
        ("one that is", (restricted(), strict("drop: [ALL], add: [NET_BIND_SERVICE]", "")), "taken"),
        ("as root", (restricted(), strict("drop: [ALL]", "runAsUser: 0")), "refused"),
        ("with its capabilities", (restricted(), strict("", "")), "refused"),
        ("before those counted", (at("restricted", "v1.21"), strict("", "")), "taken"),
    ], verdict);
}

#[test]
#[rustfmt::skip]
fn accounts_counts_and_ranges() {
    let accounts = || Sketch::of("a").with("v1", "ServiceAccount", "known", "").with("v1", "ServiceAccount", "default", "");
    let quota = |hard: &str| Sketch::of("a").running("x", "a", "").with("v1", "ResourceQuota", "q", &format!("spec: {{hard: {{{hard}}}}}, status: {{used: {{count/deployments.apps: 1}}}}"));
    let range = |limit: &str| Sketch::of("a").with("v1", "LimitRange", "l", &format!("spec: {{limits: [{{{limit}}}]}}"));
    let two = "containers: [{name: a, resources: {limits: {cpu: 1}}}, {name: b, resources: {limits: {cpu: 1}}}]";
    check([
        ("an account that exists", (accounts(), "serviceAccountName: known"), "taken"),
        ("one that does not", (accounts(), "serviceAccountName: other"), "refused"),
        ("the default always does", (accounts(), "serviceAccountName: default"), "taken"),
        ("room for a Deployment", (quota("count/deployments.apps: 2"), ""), "taken"),
        ("none", (quota("count/deployments.apps: 1"), ""), "refused"),
        ("a quota on what the pod does not ask for", (quota("requests.cpu: 9"), ""), "refused"),
        ("each container is small enough", (range("type: Container, max: {cpu: 1}"), two), "taken"),
        ("their sum is not", (range("type: Pod, max: {cpu: 1}"), two), "refused"),
    ], verdict);
}
