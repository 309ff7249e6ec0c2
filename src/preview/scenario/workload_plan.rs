//! One workload by itself: which of its pods stay, which go, and which would be created.

use std::collections::BTreeSet;

use super::batch::Batch;
use super::drain::EvictionTraits;
use crate::document::Json;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::admission::quota::Charges;
use crate::preview::diff::Outcome;
use crate::preview::residents::Siblings;
use crate::preview::scheduler::{NodeId, Scheduler};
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
    /// What a disruption budget takes its size to be. That is zero for a kind which cannot be scaled.
    pub replicas: usize,
    /// For a Job whose pods may go: how many can, before it fails.
    pub evictions_survived: Option<usize>,
    /// Its controller replaces a pod only once that has ended, and not while it is Terminating.
    pub awaits_pod_end: bool,
    /// The pods that its controller is still trying to make, which take any quota that comes free.
    pub missing: Option<Box<(Charges<'s>, usize)>>,
    /// The objects that have to be made before its pods can be.
    pub new_objects: Vec<WorkloadKind>,
    /// Its update stops all of its pods at once.
    pub is_interrupted: bool,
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
    pub traits: EvictionTraits,
    /// They are from another template than the workload is to have.
    pub are_outdated: bool,
    /// The position of the batch that would replace them, or else why nothing would.
    pub replacement: Option<usize>,
    pub not_replaced: Option<String>,
    /// The node of each that the scenario has evicted.
    pub evicted: Vec<NodeId>,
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
            replicas: 0,
            evictions_survived: None,
            awaits_pod_end: false,
            missing: None,
            new_objects: Vec::new(),
            is_interrupted: false,
        }
    }

    pub fn is_daemon_set(&self) -> bool {
        *self.name.kind == *WorkloadKind::DaemonSet.name()
    }

    pub fn is_stateful_set(&self) -> bool {
        *self.name.kind == *WorkloadKind::StatefulSet.name()
    }

    pub fn first_unready_ordinal(&self) -> Option<usize> {
        self.old
            .iter()
            .filter(|it| !it.is_ready() && !it.siblings.first.is_terminating)
            .filter_map(|it| it.ordinal)
            .min()
    }

    /// Of the pods that it may come to make.
    pub fn highest_preempting_priority(&self) -> Option<i64> {
        let arriving = self
            .batches
            .iter()
            .filter(|it| it.created > 0 || it.is_replacement);
        arriving
            .filter_map(Batch::schedulable)
            .filter(|it| it.may_preempt)
            .map(|it| it.priority)
            .max()
    }

    /// Scales it down as a controller would: those that do not run go first, and then the last ordinals or slots.
    pub fn delete_pods_beyond(&mut self, replicas: usize) {
        let mut old: Vec<&mut OldPods> = self
            .old
            .iter_mut()
            .filter(|it| !it.siblings.first.is_terminating)
            .collect();
        let mut surplus = old
            .iter()
            .map(|it| it.siblings.pods.len())
            .sum::<usize>()
            .saturating_sub(replicas);
        old.sort_by_key(|it| {
            (
                it.ordinal.is_none() && it.is_ready(),
                std::cmp::Reverse(it.rank),
            )
        });
        for old in old {
            old.deleted = surplus.min(old.siblings.pods.len());
            surplus -= old.deleted;
        }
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
            traits: EvictionTraits::of(json),
            are_outdated: false,
            replacement: None,
            not_replaced: None,
            evicted: Vec::new(),
            ordinal: identity.ordinal,
            daemon_node: identity.node.map(Box::from),
            pool: split::pool_of(json).map(Box::from),
            rank: rank(identity, scheduler)
                .or(split::slot_of(json))
                .unwrap_or(usize::MAX),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.is_running() && self.siblings.first.is_ready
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
