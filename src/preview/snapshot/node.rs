//! A Node, as far as placement depends on it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::amounts::{Amounts, amounts_in};
use crate::document::{Json, View};
use crate::kube::meta::metadata::{self, Meta};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::condition;
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::kube::scheduling::toleration::Taint;
use crate::kube::scheduling::volume::ZONE;

/// What a cordon stands for.
pub const UNSCHEDULABLE: Taint = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};
/// What the node controller gives a node whose kubelet is silent.
pub const UNREACHABLE: Taint = Taint {
    key: "node.kubernetes.io/unreachable",
    value: "",
    effect: "NoSchedule",
};
const NOT_READY: &str = "node.kubernetes.io/not-ready";
/// No pod can select it, as no pod could know a new node's name.
pub const NEW_HOSTNAME: &str = "\0";
/// The MachineSet or MachinePool that a node is of.
const MACHINE_OWNER: &str = "cluster.x-k8s.io/owner-name";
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
    /// Its kubelet has stopped reporting, so nothing there starts or finishes stopping.
    pub is_unreachable: bool,
    /// Empty if the node does not say.
    pub allocatable: Amounts,
    pub declared_features: Vec<String>,
}

impl ClusterNode {
    pub fn of(object: &Json) -> Self {
        let mut taints = Vec::new();
        for taint in object.at(&["spec", "taints"]).items() {
            taints.push(["key", "value", "effect"].map(|field| taint.text(field).to_owned()));
        }
        let own_taint = match condition(object.get("status"), "Ready").text("status") {
            "Unknown" => Some(UNREACHABLE.key),
            "False" => Some(NOT_READY),
            _ => None,
        };
        let has =
            |taints: &[[String; 3]], wanted: &str| taints.iter().any(|[key, ..]| key == wanted);
        if let Some(key) = own_taint.filter(|key| !has(&taints, key)) {
            taints.push([key, "", UNREACHABLE.effect].map(str::to_owned));
        }
        let is_label = |key: &str| metadata::tag(object, Tags::Labels, key).is_some();
        Self {
            allocatable: amounts_in(object.at(&["status", "allocatable"])),
            declared_features: object
                .at(&["status", "declaredFeatures"])
                .strings()
                .map(str::to_owned)
                .collect(),
            meta: Meta::keeping(object, |key| {
                [CLUSTER_NAME, MACHINE_OWNER].contains(&key) || is_label(key)
            }),
            is_unreachable: has(&taints, UNREACHABLE.key),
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

    pub fn machine_owner(&self) -> Option<&str> {
        self.meta.tag(Tags::Annotations, MACHINE_OWNER)
    }

    pub fn zone(&self) -> Option<&str> {
        self.label(ZONE)
            .or_else(|| self.label("failure-domain.beta.kubernetes.io/zone"))
    }

    /// A node like this one as it was when it joined, with none of the taints that tell of its state. It is in the zone of
    /// the node that it `replaces`.
    pub fn fresh_copy(&self, name: &str, replaces: &Self) -> Self {
        let mut copy = Json::from(name).under(&["metadata", "name"]);
        let is_place = |key: &&str| {
            key.ends_with("/zone") || key.ends_with("/zone-id") || key.ends_with("/region")
        };
        let of_place = replaces
            .label_keys()
            .filter(is_place)
            .map(|key| (key, replaces.label(key)));
        for (key, mut value) in self
            .label_keys()
            .map(|key| (key, self.label(key)))
            .chain(of_place)
        {
            // Storage drivers have labels of their own for the node's name.
            if key == HOSTNAME
                || (value == Some(self.name()) && (key.contains("host") || key.contains("node")))
            {
                value = Some(name);
            }
            copy.set_at(&["metadata", "labels", key], value.into());
        }
        let mut copy = Self::of(&copy);
        let is_passing = |key: &str| {
            key.starts_with("node.kubernetes.io/")
                || key.ends_with("ClusterAutoscaler")
                || key == "karpenter.sh/disrupted"
        };
        copy.taints = self
            .taints
            .iter()
            .filter(|[key, ..]| !is_passing(key))
            .cloned()
            .collect();
        copy.allocatable.clone_from(&self.allocatable);
        copy.declared_features.clone_from(&self.declared_features);
        copy
    }

    /// Equal for nodes that the scheduler could not tell apart.
    pub fn sort(&self) -> String {
        let labels: BTreeSet<_> = self
            .label_keys()
            .map(|key| (key, self.label(key)))
            .collect();
        let sizes: Vec<String> = self
            .allocatable
            .iter()
            .map(|(name, amount)| format!("{name}={amount}"))
            .collect();
        format!(
            "{labels:?} {:?} {sizes:?} {:?}",
            self.taints, self.declared_features
        )
    }

    pub fn taints(&self) -> impl Iterator<Item = Taint<'_>> {
        self.taints
            .iter()
            .map(|[key, value, effect]| Taint { key, value, effect })
    }
}
