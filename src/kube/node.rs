//! A Node, as far as placement depends on it.

use std::sync::LazyLock;

use super::meta::{self, Meta};
use super::selector::Tags;
use super::toleration::Taint;
use crate::document::{Json, View};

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
}

impl ClusterNode {
    pub fn of(object: &Json) -> Self {
        let mut taints = Vec::new();
        for taint in object.at(&["spec", "taints"]).items() {
            taints.push(["key", "value", "effect"].map(|field| taint.text(field).to_owned()));
        }
        Self {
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

    pub fn taints(&self) -> impl Iterator<Item = Taint<'_>> {
        self.taints
            .iter()
            .map(|[key, value, effect]| Taint { key, value, effect })
    }
}
