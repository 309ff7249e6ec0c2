//! A Node, as far as placement depends on it.

use std::sync::LazyLock;

use super::meta::{self, Meta};
use super::quantity::Quantity;
use super::selector::Tags;
use super::toleration::Taint;
use crate::document::{Json, View};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";

pub static NODE: LazyLock<View> = LazyLock::new(|| {
    let taint = View::only([
        ("key", View::Text),
        ("value", View::Text),
        ("effect", View::Text),
    ]);
    let spec = View::only([("taints", View::list(taint)), ("unschedulable", View::Flag)]);
    View::only([("metadata", meta::metadata_view()), ("spec", spec)])
});

/// Kubernetes' Node. A `Node` alone is a value in a file.
#[derive(Clone)]
pub struct ClusterNode {
    meta: Meta,
    /// Key, value and effect.
    taints: Vec<[String; 3]>,
    pub is_cordoned: bool,
    /// Empty if the node does not say.
    pub allocatable: Vec<(String, Quantity)>,
}

impl ClusterNode {
    pub fn of(object: &Json) -> Self {
        let mut taints = Vec::new();
        for taint in object.at(&["spec", "taints"]).items() {
            taints.push(["key", "value", "effect"].map(|field| taint.text(field).to_owned()));
        }
        let mut allocatable = Vec::new();
        for (name, amount) in object.at(&["status", "allocatable"]).entries() {
            allocatable.extend(
                Quantity::parse(amount.as_scalar().unwrap_or_default())
                    .map(|amount| (name.to_string(), amount)),
            );
        }
        Self {
            allocatable,
            meta: Meta::of(object),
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

    /// `None` if its size is not known.
    pub fn room_for(&self, resource: &str) -> Option<Quantity> {
        let found = self.allocatable.iter().find(|(name, _)| name == resource);
        (!self.allocatable.is_empty()).then(|| found.map_or(Quantity::ZERO, |(_, amount)| *amount))
    }

    pub fn taints(&self) -> impl Iterator<Item = Taint<'_>> {
        self.taints
            .iter()
            .map(|[key, value, effect]| Taint { key, value, effect })
    }
}

/// The stable name of a label that has had another.
pub fn stable_key(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => "kubernetes.io/arch",
        "beta.kubernetes.io/os" => "kubernetes.io/os",
        "beta.kubernetes.io/instance-type" => "node.kubernetes.io/instance-type",
        "failure-domain.beta.kubernetes.io/zone" => ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION,
        key => key,
    }
}
