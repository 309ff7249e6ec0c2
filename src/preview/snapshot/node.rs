//! A Node, as far as placement depends on it.

use std::sync::LazyLock;

use super::amounts::{Amounts, amounts_in};
use crate::document::{Json, View};
use crate::kube::meta::metadata::{self, Meta};
use crate::kube::meta::selector::Tags;
use crate::kube::scheduling::toleration::Taint;

/// What a cordon stands for.
pub const UNSCHEDULABLE: Taint = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};
/// Cluster API's note of which cluster a node has joined.
const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

pub static NODE: LazyLock<View> = LazyLock::new(|| {
    let taint = View::only([
        ("key", View::Text),
        ("value", View::Text),
        ("effect", View::Text),
    ]);
    let spec = View::only([("taints", View::list(taint)), ("unschedulable", View::Flag)]);
    View::only([("metadata", metadata::metadata_view()), ("spec", spec)])
});

/// Kubernetes' Node. A `Node` alone is a value in a file.
#[derive(Clone)]
pub struct ClusterNode {
    meta: Meta,
    /// Key, value and effect.
    taints: Vec<[String; 3]>,
    pub is_cordoned: bool,
    /// Empty if the node does not say.
    pub allocatable: Amounts,
}

impl ClusterNode {
    pub fn of(object: &Json) -> Self {
        let mut taints = Vec::new();
        for taint in object.at(&["spec", "taints"]).items() {
            taints.push(["key", "value", "effect"].map(|field| taint.text(field).to_owned()));
        }
        let is_label = |key: &str| metadata::tag(object, Tags::Labels, key).is_some();
        Self {
            allocatable: amounts_in(object.at(&["status", "allocatable"])),
            meta: Meta::keeping(object, |key| key == CLUSTER_NAME || is_label(key)),
            taints,
            is_cordoned: object.at(&["spec", "unschedulable"]).is_true(),
        }
    }

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta.tag(Tags::Labels, key)
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.meta.label_keys()
    }

    pub fn cluster_name(&self) -> Option<&str> {
        self.meta.tag(Tags::Annotations, CLUSTER_NAME)
    }

    /// Marks it as `kubectl cordon` and the node controller would.
    pub fn cordon(&mut self) {
        self.is_cordoned = true;
        let Taint { key, value, effect } = UNSCHEDULABLE;
        self.taints.push([key, value, effect].map(str::to_owned));
    }

    pub fn taints(&self) -> impl Iterator<Item = Taint<'_>> {
        self.taints
            .iter()
            .map(|[key, value, effect]| Taint { key, value, effect })
    }
}
