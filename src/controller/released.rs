//! The pods of one owner that are in a pool already.

use std::collections::HashMap;

use super::observed::Sibling;
use super::patches::SlimPod;
use super::pods::{Pods, UNFINISHED};
use crate::cluster::ApiError;
use crate::document::{Json, View};
use crate::kube::controller;
use crate::kube::meta::metadata::controller_uid;
use crate::split::{self, ResolvedSplit};

/// A label selector for the pods that are in a pool.
pub const RELEASED: &str = "podberth/split,podberth/pool";
/// Each costs a request, and anyone can write the label.
const MAX_RENAMED_POOLS: usize = 8;

/// The controller of some pods. Each revision of a Deployment is one, and so is counted alone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub uid: String,
    /// Narrows a list to its pods, since the API server cannot select by owner.
    selector: Option<String>,
}

/// A pod that is past the gate, with only what the count of slots needs.
pub struct ReleasedPod {
    pub name: String,
    pub pool: String,
    pub slot: Option<usize>,
    pub has_room_for_cost: bool,
}

impl Owner {
    pub fn of(pod: &Json) -> Self {
        Self {
            uid: controller_uid(pod),
            selector: controller::siblings_selector(pod),
        }
    }

    /// The rule that their labels name does not count, so that it can be renamed.
    pub fn list_released(&self, pods: &Pods) -> Result<Vec<ReleasedPod>, ApiError> {
        let labels = match &self.selector {
            Some(selector) => format!("{RELEASED},{selector}"),
            None => RELEASED.to_owned(),
        };
        let mut released = Vec::new();
        pods.list(&labels, UNFINISHED, None, |pod| {
            if controller_uid(pod) == self.uid {
                released.push(ReleasedPod {
                    name: pod.get("metadata").text("name").to_owned(),
                    pool: split::pool_of(pod).unwrap_or_default().to_owned(),
                    slot: split::slot_of(pod),
                    has_room_for_cost: SlimPod::of(pod).has_room_for_cost(),
                });
            }
        })?;
        Ok(released)
    }
}

/// Each pod's pool in this split, if it has one there. A pool that has been renamed is known by what
/// one of its pods asks of a node.
pub fn siblings_in(
    split: &ResolvedSplit,
    released: &[ReleasedPod],
    pods: &Pods,
    view: &View,
) -> Result<Vec<Sibling>, ApiError> {
    let mut renamed: HashMap<&str, Option<usize>> = HashMap::new();
    let mut siblings = Vec::new();
    for pod in released {
        let named = split.find(&pod.pool);
        if named.is_none() && !renamed.contains_key(&*pod.pool) && renamed.len() < MAX_RENAMED_POOLS
        {
            let whole = pods.find(&pod.name, Some(view))?;
            renamed.insert(&pod.pool, whole.and_then(|it| split.pool_holding(&it)));
        }
        siblings.push(Sibling {
            pool: named.or(renamed.get(&*pod.pool).copied().flatten()),
            slot: pod.slot,
        });
    }
    Ok(siblings)
}
