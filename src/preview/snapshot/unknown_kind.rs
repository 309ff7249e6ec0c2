//! Whether an object that podberth makes no pod of could lead to pods all the same.
//!
//! An operator needs no field to make pods: a `RabbitmqCluster` with no spec gets one. So any custom
//! resource could, unless its group or its kind is known to be for settings alone.

use super::unjudged::Unjudged;
use crate::document::Node;
use crate::objects::Manifest;

/// With the groups below each of them.
const GROUPS_OF_SETTINGS: [&str; 16] = [
    "k8s.io",
    "cert-manager.io",
    "cilium.io",
    "cloud.google.com",
    "external-secrets.io",
    "gatekeeper.sh",
    "karpenter.k8s.aws",
    "kueue.x-k8s.io",
    "kyverno.io",
    "metallb.io",
    "networking.gke.io",
    "networking.istio.io",
    "projectcalico.org",
    "security.istio.io",
    "telemetry.istio.io",
    "traefik.io",
];

/// How the names of such kinds end, in any group.
const KINDS_OF_SETTINGS: [&str; 22] = [
    "AlertmanagerConfig",
    "AppProject",
    "Authentication",
    "Binding",
    "Certificate",
    "Class",
    "Constraints",
    "GrafanaDashboard",
    "Definition",
    "Ingress",
    "Issuer",
    "Monitor",
    "Policy",
    "Probe",
    "HTTPProxy",
    "Repository",
    "Role",
    "Route",
    "Rule",
    "Secret",
    "Topic",
    "User",
];

/// `None` for an object that makes no pods.
pub fn unjudged_pods(manifest: Manifest, default_namespace: &str) -> Option<Unjudged> {
    if !could_make_pods(manifest) {
        return None;
    }
    let namespace = manifest.node.get("metadata").find("namespace");
    let namespace = namespace.map_or(default_namespace, Node::text);
    Some(Unjudged::new(
        format!("{} {namespace}/{}", manifest.kind_name, manifest.name()),
        "its pods, which only its own controller can make",
    ))
}

/// Whether it has a pod template, or borrows one.
pub fn has_template(manifest: Manifest) -> bool {
    holds_containers(manifest.node) || manifest.node.get("spec").find("workloadRef").is_some()
}

fn could_make_pods(manifest: Manifest) -> bool {
    let (group, _) = manifest.api_version.split_once('/').unwrap_or_default();
    if !group.contains('.') || manifest.kind().is_some() {
        return has_template(manifest);
    }
    let group = format!(".{group}");
    let is_settings = GROUPS_OF_SETTINGS
        .iter()
        .any(|it| group.ends_with(&format!(".{it}")))
        || KINDS_OF_SETTINGS
            .iter()
            .any(|it| manifest.kind_name.ends_with(it));
    !is_settings
}

fn holds_containers(node: &Node) -> bool {
    node.get("containers").is_list() || node.children().any(holds_containers)
}
