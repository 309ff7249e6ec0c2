//! What a preview could not judge. Whatever is not here was checked.

use serde::Serialize;

use super::fit::{self, Constraints, selects_itself};
use crate::document::{Json, Node, quoted};
use crate::kube::defaults::SYSTEM_CLASSES;
use crate::kube::field::ScalarField;
use crate::kube::kind::Kind;
use crate::kube::pod::{DEFAULT_SCHEDULER, Pod};
use crate::objects::{Manifest, Objects};

/// An object or a check that was left out.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unjudged {
    pub object: String,
    pub reason: String,
}

impl Unjudged {
    pub fn new(object: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            object: object.into(),
            reason: reason.into(),
        }
    }

    /// For an object that podberth makes no pod of, if someone else would.
    pub fn of_manifest(manifest: Manifest, default_namespace: &str) -> Option<Self> {
        let spec = manifest.node.get("spec");
        if !holds_containers(spec) && spec.find("workloadRef").is_none() {
            return None;
        }
        let namespace = manifest
            .node
            .get("metadata")
            .find("namespace")
            .map_or(default_namespace, Node::text);
        Some(Self::new(
            format!("{} {namespace}/{}", manifest.kind_name, manifest.name()),
            "its pods, which only its own controller can make",
        ))
    }
}

fn holds_containers(node: &Node) -> bool {
    node.get("containers").is_list() || node.children().any(holds_containers)
}

/// What is left open about a placed pod.
pub fn of_pod(pod: &Json, constraints: &Constraints, objects: &Objects) -> Vec<String> {
    let mut reasons = constraints.storage.unjudged.clone();
    let [priority, runtime] = ScalarField::CLASSES.map(|class| Pod(pod).scalar(class));
    for (kind, name, is_known) in [
        (
            Kind::PriorityClass,
            priority,
            objects.priority_classes.contains_key(priority) || SYSTEM_CLASSES.contains(&priority),
        ),
        (
            Kind::RuntimeClass,
            runtime,
            objects.runtime_classes.contains_key(runtime),
        ),
    ] {
        if !name.is_empty() && !is_known {
            reasons.push(format!(
                "its {} {}, which is not among the objects",
                kind.name(),
                quoted(name)
            ));
        }
    }
    if Pod(pod).scheduler_name() != DEFAULT_SCHEDULER {
        reasons.push(format!(
            "whether the scheduler {} runs, and what it decides",
            quoted(Pod(pod).scheduler_name())
        ));
    }
    if !pod.at(&["spec", "resourceClaims"]).items().is_empty() {
        reasons.push("its device claims".to_owned());
    }
    let terms = ["podAffinity", "podAntiAffinity"]
        .into_iter()
        .flat_map(|kind| fit::required_pod_terms(pod, kind));
    if terms
        .chain(fit::hard_spreads(pod))
        .any(|term| !selects_itself(term, pod))
    {
        reasons.push("the other pods that its affinity or spread depends on".to_owned());
    }
    reasons
}
