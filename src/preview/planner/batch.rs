//! Some pods of one workload that would all come out of admission alike.

use std::sync::Arc;

use serde::Serialize;

use crate::preview::diff::Finding;
use crate::preview::footprint::Footprint;
use crate::preview::scheduler::{NodeId, PodInfo, SharedNodes};

/// A number of pods, and how many of them are in each sort of trouble.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub pods: usize,
    /// On a node without what the policy in force asks for.
    pub unplaced: usize,
    /// Pods on a node that would no longer do.
    pub must_move: usize,
    /// A node would do but for the other pods.
    pub no_room: usize,
    /// They have room in one order, but perhaps not in another.
    pub at_risk: usize,
    /// They run only by preempting others.
    pub preempts: usize,
}

/// Some pods of one workload that come out of admission alike. A row has one or more batches.
pub struct Batch<'s> {
    pub finding: Arc<Finding>,
    pub count: Count,
    /// What each new pod takes. `None` if admission refuses it.
    pub footprint: Option<Box<Footprint<'s>>>,
    /// How many of the pods are to be created. The others stay as they are.
    pub created: usize,
    /// How many could be created in some order. It is more where workloads share a quota.
    pub contenders: usize,
    /// The nodes that some of them are on today, and that will still do.
    pub current_nodes: Vec<NodeId>,
    /// For pods that are not stored: where they could run under the baseline, and their totals.
    pub before: Option<Box<(SharedNodes, [f64; 3])>>,
    /// The position of its pool in the workload's split.
    pub pool: Option<usize>,
    /// The pool in which its pods ask for a node. That is a later one if their own has no node at all.
    pub placed_in: Option<Box<str>>,
    /// Set for a pod that is replaced in its own place.
    pub rank: Option<usize>,
    /// The position of the batch that takes those of its pods which get no node. That one starts empty.
    pub fallback: Option<usize>,
    pub replaces_running: bool,
    /// All of its pods have gone to other batches, or none has come yet.
    pub is_emptied: bool,
    /// What the scheduler adds to the finding.
    pub reason: Option<Arc<str>>,
    pub launches: Vec<String>,
}

impl Count {
    pub fn add(&mut self, other: Self) {
        self.pods = self.pods.saturating_add(other.pods);
        self.unplaced += other.unplaced;
        self.must_move += other.must_move;
        self.no_room += other.no_room;
        self.at_risk += other.at_risk;
        self.preempts += other.preempts;
    }

    pub fn is_worth_telling(self) -> bool {
        self.unplaced + self.must_move + self.no_room + self.at_risk + self.preempts > 0
    }
}

impl Batch<'_> {
    /// A row with no pods.
    pub fn of_finding(finding: Arc<Finding>) -> Self {
        Self {
            finding,
            count: Count::default(),
            footprint: None,
            created: 0,
            contenders: 0,
            current_nodes: Vec::new(),
            before: None,
            pool: None,
            placed_in: None,
            rank: None,
            fallback: None,
            replaces_running: false,
            is_emptied: false,
            reason: None,
            launches: Vec::new(),
        }
    }

    /// Takes some of the pods that were to be created out into a batch of their own, which will not run.
    pub fn split_off(&mut self, pods: usize, finding: Finding) -> Self {
        let mut failed = Self::of_finding(Arc::new(finding));
        self.count.pods -= pods;
        self.created -= pods;
        failed.count = Count {
            pods,
            unplaced: self.count.unplaced.saturating_sub(self.count.pods),
            must_move: self.count.must_move.min(pods),
            ..Count::default()
        };
        self.count.unplaced -= failed.count.unplaced;
        self.count.must_move -= failed.count.must_move;
        self.is_emptied = self.count.pods == 0;
        failed.replaces_running = self.is_emptied && self.replaces_running;
        failed.before.clone_from(&self.before);
        failed
    }

    /// `None` unless its pods are admitted and have nodes that could take them.
    pub fn schedulable(&self) -> Option<&PodInfo> {
        let info = &self.footprint.as_ref()?.info;
        (!info.nodes.is_empty()).then_some(info)
    }
}
