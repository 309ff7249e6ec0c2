//! One node of the model.

use std::collections::BTreeMap;

use super::links::PodId;
use crate::preview::scheduler::filters::pod_topology_spread::Spread;
use crate::preview::scheduler::filters::taint_toleration::Tolerated;
use crate::preview::scheduler::{NodeId, NodeInfo, Place};

/// What a scenario has done to a node. What the snapshot says of it is in each pod's set of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeCondition {
    Unchanged,
    Cordoned,
    /// It has died, and its Node object remains.
    Unreachable,
    /// For a template, this means that no such node can be added.
    Deleted,
}

/// A node and its pods.
pub struct Node {
    pub place: Place,
    pub condition: NodeCondition,
    /// By column.
    pub free: Vec<i128>,
    /// CPU and memory, as the scores count them: what it has, what is requested, and that with a default for each
    /// container that requests none.
    pub size: [i64; 2],
    pub requested: [i64; 2],
    pub non_zero: [i64; 2],
    /// How many there are of each pod.
    pub residents: BTreeMap<PodId, i64>,
    /// The position of the group that has launched it.
    pub group: Option<usize>,
}

impl Node {
    pub fn new(id: NodeId, like: NodeId, info: &NodeInfo) -> Self {
        Self {
            place: Place { id, like },
            condition: NodeCondition::Unchanged,
            free: info.allocatable.clone(),
            size: info.size,
            requested: [0; 2],
            non_zero: [0; 2],
            residents: BTreeMap::new(),
            group: info.group_position,
        }
    }

    pub fn is_open_to(&self, tolerated: Tolerated) -> bool {
        match self.condition {
            NodeCondition::Unchanged => true,
            NodeCondition::Cordoned => tolerated.cordon,
            NodeCondition::Unreachable => tolerated.unreachable,
            NodeCondition::Deleted => false,
        }
    }

    pub fn counts_for(&self, spread: &Spread) -> bool {
        spread.nodes.contains(self.place.like) && self.is_open_to(spread.tolerated)
    }
}
