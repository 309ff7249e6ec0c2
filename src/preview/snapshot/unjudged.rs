//! Checks that were skipped for this input.

use serde::Serialize;

use crate::document::Node;
use crate::objects::Manifest;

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
        if !holds_containers(manifest.node) && spec.find("workloadRef").is_none() {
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
