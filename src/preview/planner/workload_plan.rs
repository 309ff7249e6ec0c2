//! One workload by itself: which of its pods stay, which go, and which would be created.

use std::collections::BTreeSet;

use super::batch::Batch;
use crate::document::Json;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::diff::Outcome;
use crate::preview::residents::Siblings;
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::workloads::WorkloadName;
use crate::preview::workload::RollingUpdate;
use crate::split::{self, ResolvedSplit};

/// All that is known of one workload so far.
pub struct WorkloadPlan<'s> {
    pub name: &'s WorkloadName,
    pub old: Vec<OldPods<'s>>,
    pub batches: Vec<Batch<'s>>,
    /// The split that owns its new pods.
    pub split: Option<Box<ResolvedSplit>>,
    /// Set if its pods would be replaced in a rolling update.
    pub rollout: Option<RollingUpdate>,
    pub stalls: Option<String>,
    /// Why it is not to be restarted.
    pub no_restart: Option<&'static str>,
    /// The numbers of the rules that match its pods.
    pub matched: Vec<usize>,
    pub unknown: BTreeSet<String>,
    /// Stored pods that the registrations leave out.
    pub left_out: usize,
    /// Pods that it is said to have, where no pod at all is known. Its quota counts them.
    pub unlisted: usize,
}

/// Some of the pods that it has today.
pub struct OldPods<'s> {
    pub siblings: Siblings<'s>,
    /// So many of them, from the first on, are deleted.
    pub deleted: usize,
    /// So many of the others would be replaced by pods that have no node.
    pub stranded: usize,
    /// Whether a batch stands for them in the table of pools.
    pub are_judged: bool,
    pub ordinal: Option<usize>,
    /// The node that a DaemonSet made it for.
    pub daemon_node: Option<Box<str>>,
    pub pool: Option<Box<str>>,
    /// A rolling update deletes the highest first.
    pub rank: usize,
}

impl<'s> WorkloadPlan<'s> {
    pub fn new(name: &'s WorkloadName) -> Self {
        Self {
            name,
            old: Vec::new(),
            batches: Vec::new(),
            split: None,
            rollout: None,
            stalls: None,
            no_restart: None,
            matched: Vec::new(),
            unknown: BTreeSet::new(),
            left_out: 0,
            unlisted: 0,
        }
    }

    pub fn is_daemon_set(&self) -> bool {
        *self.name.kind == *WorkloadKind::DaemonSet.name()
    }

    /// Pods whose replacements have no node stay, as nobody would restart them. But a StatefulSet or a DaemonSet deletes
    /// a pod before it makes the next, so where one is restarted for its other pods, these go too.
    pub fn delete_stranded_pods_if_restarted(&mut self) {
        if !self
            .batches
            .iter()
            .any(|batch| batch.finding.outcome == Outcome::Changed)
        {
            return;
        }
        for old in &mut self.old {
            if old.ordinal.is_some() || old.daemon_node.is_some() {
                old.deleted += old.stranded;
            }
        }
    }

    /// Whether any pod that runs today would be replaced by a new one.
    pub fn is_restarted(&self) -> bool {
        self.batches.iter().any(|batch| batch.replaces_running)
    }
}

impl<'s> OldPods<'s> {
    pub fn of(siblings: Siblings<'s>, json: &Json, scheduler: &Scheduler) -> Self {
        let identity = PodIdentity::of(json);
        Self {
            siblings,
            deleted: 0,
            stranded: 0,
            are_judged: false,
            ordinal: identity.ordinal,
            daemon_node: identity.node.map(Box::from),
            pool: split::pool_of(json).map(Box::from),
            rank: rank(identity, scheduler)
                .or(split::slot_of(json))
                .unwrap_or(usize::MAX),
        }
    }

    pub fn is_running(&self) -> bool {
        self.siblings.first.node.is_some() && !self.siblings.first.is_terminating
    }
}

/// For the pod of a StatefulSet or a DaemonSet, which is replaced in its own place.
pub fn rank(identity: PodIdentity, scheduler: &Scheduler) -> Option<usize> {
    identity
        .ordinal
        .or(scheduler.index.find(identity.node.unwrap_or_default()))
}
