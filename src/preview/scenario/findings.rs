//! What one scenario has shown. Workloads and pods are given by their positions.

use std::collections::{BTreeMap, BTreeSet};

use super::drain::Drain;
use super::sample::Sampled;
use crate::preview::cluster::PodId;
use crate::preview::diff::Outcome;
use crate::preview::scheduler::{NodeId, Obstacle};

/// All that is found.
#[derive(Default)]
pub struct Findings {
    pub evicted: Vec<Evicted>,
    /// How many pods are made in the place of evicted ones, by their id.
    pub replacements: BTreeMap<PodId, usize>,
    pub not_made: Vec<NotMade>,
    /// By their id: replacements that a quota refuses if other pods are made first, and why.
    pub may_be_refused: BTreeMap<PodId, (usize, Obstacle)>,
    pub sampled: Sampled,
    pub cure: Cure,
    pub drain: Drain,
    /// StatefulSets and Jobs whose pods are made again only once their dead Node is deleted.
    pub waits: BTreeSet<usize>,
    /// The workloads that have no ready pod for a while.
    pub interrupted: BTreeSet<usize>,
    /// Those that are left with none, or with fewer than their budget demands.
    pub down: BTreeSet<usize>,
}

/// Some pods that leave one node.
#[derive(Clone, Copy)]
pub struct Evicted {
    pub pod: PodId,
    pub node: NodeId,
    pub count: usize,
    /// By the API, which heeds budgets. Otherwise the node has died.
    pub is_voluntary: bool,
}

/// Evicted pods that nothing replaces.
pub struct NotMade {
    /// The id of the evicted pods.
    pub pod: PodId,
    pub count: usize,
    pub outcome: Outcome,
    pub obstacle: Obstacle,
}

/// The nodes that would give the pods room.
#[derive(Default)]
pub struct Cure {
    /// How many of each copy.
    pub nodes: BTreeMap<NodeId, usize>,
    /// The pods that then run in every run.
    pub pods: BTreeSet<PodId>,
    /// What then holds the others back. Too little room may have hidden it.
    pub obstacles_left: BTreeMap<PodId, Obstacle>,
}
