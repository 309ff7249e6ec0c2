//! Some pods of one workload that would all come out of admission alike.

use std::sync::Arc;

use serde::Serialize;

use crate::preview::diff::Finding;
use crate::preview::footprint::Footprint;
use crate::preview::scheduler::{Cause, NodeId, PodInfo, SharedNodes};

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
    /// They have room in the median run, and not in some other.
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
    /// Its pods are made only in the place of others that are evicted or preempted, and it starts empty.
    pub is_replacement: bool,
    /// How many of them are made for victims of preemption.
    pub preempted: usize,
    /// The nodes that some of them stay on, or are bound to in the first run.
    pub current_nodes: Vec<NodeId>,
    /// For pods that are not stored: where they could run under the baseline, and their totals.
    pub before: Option<Box<(SharedNodes, [f64; 4])>>,
    /// The position of its pool in the workload's split.
    pub pool: Option<usize>,
    /// The pool in which its pods ask for a node. That is a later one if their own has no node at all.
    pub placed_in: Option<Box<str>>,
    /// Set for a pod that is replaced in its own place.
    pub rank: Option<usize>,
    /// The position of the batch that takes those of its pods which get no node. That one starts empty.
    pub fallback: Option<usize>,
    /// For such a batch, the position of the first of its chain.
    pub falls_back_from: Option<usize>,
    /// The position of the batch that its pods are released into, if their own pool is closed.
    pub begins_as: Option<usize>,
    pub replaces_running: bool,
    /// All of its pods have gone to other batches, or none has come yet.
    pub is_emptied: bool,
    /// What the scheduler adds to the finding.
    pub reason: Option<Arc<str>>,
    pub launches: Vec<String>,
    pub advice: Option<String>,
    /// A bit for each run in which some of its pods fell short.
    pub short_runs: u128,
    /// The workloads whose pods its own preempt.
    pub victims: Vec<String>,
    /// What cannot be known of its pods, worded for `notJudged`.
    pub unknown: Vec<String>,
    /// Why its pods would not run, if any would not.
    pub cause: Cause,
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
            is_replacement: false,
            preempted: 0,
            falls_back_from: None,
            begins_as: None,
            advice: None,
            short_runs: 0,
            victims: Vec::new(),
            unknown: Vec::new(),
            cause: Cause::Unknown,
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

    pub fn add_pods(&mut self, pods: usize) {
        self.count.pods += pods;
        self.created += pods;
        self.is_emptied &= pods == 0;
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
        failed.unknown.clone_from(&self.unknown);
        failed.cause = self.cause;
        failed
    }

    /// What cannot be known if a node is launched for its pods.
    pub fn unknown_on_new_node(&self) -> Option<&'static str> {
        self.schedulable()?
            .devices
            .as_ref()
            .map(|_| "whether a node that an autoscaler launches has its devices")
    }

    /// `None` unless its pods are admitted and have nodes that could take them.
    pub fn schedulable(&self) -> Option<&PodInfo> {
        let info = &self.footprint.as_ref()?.info;
        (!info.nodes.is_empty()).then_some(info)
    }
}
