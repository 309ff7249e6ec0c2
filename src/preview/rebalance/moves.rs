//! Which of one workload's pods are in the wrong pool, and where the controller would put their replacements.

use std::time::Duration;

use crate::controller::decide;
use crate::kube::controller::{PodIdentity, number};
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::footprint::Footprint;
use crate::preview::scheduler::Scheduler;
use crate::preview::scheduler::filters::node_affinity;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::stored_pod::StoredPod;
use crate::preview::snapshot::workloads::WorkloadEntry;
use crate::preview::workload::{Sidecars, Workload};
use crate::split::{self, Occupancy, ResolvedSplit};

const DEFAULT_GRACE_PERIOD: usize = 30;

/// One eviction.
#[derive(Clone)]
pub struct Move {
    pub pod: String,
    /// `None` for a pod that is in no pool of the split.
    pub from: Option<String>,
    pub to: String,
    /// A pod that has no node serves nobody, so its eviction costs nothing.
    pub is_bound: bool,
}

/// A move, with the pod that goes and the pod that would come.
pub struct Candidate<'s> {
    pub step: Move,
    pub old: &'s StoredPod,
    pub new: Footprint<'s>,
    /// Why admission would refuse the new pod.
    pub refusal: Option<String>,
    /// Why the new pod has no node, or cannot be judged.
    pub obstacle: Option<String>,
    /// The old pod's grace period, if the new pod would fall back before that is over.
    pub outlasts_the_wait: Option<Duration>,
}

/// A workload's pod, and where it stands in the split.
struct PooledPod<'s> {
    pod: &'s StoredPod,
    stored: Workload,
    /// The pool that the controller counts it in.
    labelled: Option<usize>,
    /// The pool that its node is in.
    pool: Option<usize>,
}

pub fn candidates<'s>(
    workload: &Workload,
    entry: &'s WorkloadEntry,
    scheduler: &Scheduler<'s>,
    chain: AdmissionChain,
) -> Result<Vec<Candidate<'s>>, PreviewError> {
    let first = chain.admit(workload, workload.pod.clone())?;
    let Some(split) = &first.split else {
        return Ok(Vec::new());
    };
    let pods = pooled_pods(entry, split, scheduler.snapshot);
    let mut occupancy = Occupancy::new(split.slots());
    for pod in &pods {
        occupancy.add(pod.labelled, None);
    }
    let mut pools: Vec<Option<usize>> = pods.iter().map(|it| it.pool).collect();
    let due = split.counts(&first.after, pods.len());
    let surplus = |pools: &[Option<usize>], pool: usize| {
        let count = pools.iter().filter(|it| **it == Some(pool)).count();
        count.cmp(due.get(pool).unwrap_or(&0))
    };
    let sidecars = Sidecars::of(entry, Some(workload));
    let mut candidates = Vec::new();
    for (
        position,
        PooledPod {
            pod,
            stored,
            labelled,
            pool,
        },
    ) in pods.iter().enumerate()
    {
        let admitted = chain.admit(workload, workload.pod_for(PodIdentity::of(&stored.pod)))?;
        let mut to = None;
        if admitted.split.is_some() && !split::is_gated(&admitted.after) {
            // Its ordinal has chosen its pool.
            to = split::pool_of(&admitted.after).and_then(|name| split.find(name));
        } else if pool.is_none_or(|pool| surplus(&pools, pool).is_gt()) {
            if let Some(labelled) = labelled {
                occupancy.remove(*labelled);
            }
            // The pool is opened before the eviction.
            let next =
                decide::next_pool(split, &occupancy, &split.open_to(&first.after), |_| false);
            to = next
                .map(|(to, _)| to)
                .filter(|to| surplus(&pools, *to).is_lt());
            occupancy.add(to.or(*labelled), None);
        }
        if let Some(to) = to.filter(|to| Some(*to) != *pool) {
            if let Some(own) = pools.get_mut(position) {
                *own = Some(to);
            }
            let step = Move {
                pod: pod.name.to_string(),
                from: pool.map(|it| split.name(it).to_owned()),
                to: split.name(to).to_owned(),
                is_bound: pod.node.is_some(),
            };
            let mut candidate = Candidate::of(step, pod, workload, &admitted, &sidecars, scheduler);
            candidate.outlasts_the_wait = grace_beyond_the_wait(stored, split, to);
            candidates.push(candidate);
        }
    }
    Ok(candidates)
}

/// In the order of moving: those with no node, those in no pool, and then those of the lowest deletion cost.
fn pooled_pods<'s>(
    entry: &'s WorkloadEntry,
    split: &ResolvedSplit,
    snapshot: &Snapshot,
) -> Vec<PooledPod<'s>> {
    let mut pods = Vec::new();
    for pod in entry.pods.iter().filter(|pod| !pod.is_terminating) {
        let stored = Workload::of_pod(pod.unpack(), snapshot);
        if split::is_gated(&stored.pod) {
            continue;
        }
        let labelled = split.pool_by_label(&stored.pod);
        // A pod that has come to tolerate a later pool may still have been bound in its first.
        let node = pod
            .node
            .as_deref()
            .and_then(|name| snapshot.nodes.get(name));
        let has_node = |pool: &usize| {
            let pool = split
                .pools
                .get(*pool)
                .map(|it| NodeConstraints::of(&it.placement));
            pool.zip(node)
                .is_some_and(|(pool, node)| node_affinity::filter(&pool, node).may_fit())
        };
        let first = labelled
            .filter(|it| !has_node(it))
            .and_then(|it| split.first_pool_of(&stored.pod, it));
        let pool = first.filter(has_node).or(labelled);
        pods.push(PooledPod {
            pod,
            stored,
            labelled,
            pool,
        });
    }
    pods.sort_by_key(|it| {
        let slot = split::slot_of(&it.stored.pod).unwrap_or(usize::MAX);
        (
            it.pod.node.is_some(),
            it.pool.is_some(),
            std::cmp::Reverse(slot),
        )
    });
    pods
}

/// A StatefulSet makes the new pod only when the old one has gone.
fn grace_beyond_the_wait(old: &Workload, split: &ResolvedSplit, to: usize) -> Option<Duration> {
    let wait = split.fallbacks_from(to).next()?.after;
    let seconds = number(old.pod.at(&["spec", "terminationGracePeriodSeconds"]))
        .unwrap_or(DEFAULT_GRACE_PERIOD);
    let grace = Duration::from_secs(seconds as u64);
    (PodIdentity::of(&old.pod).ordinal.is_none() && grace >= wait).then_some(grace)
}

impl<'s> Candidate<'s> {
    fn of(
        step: Move,
        old: &'s StoredPod,
        workload: &Workload,
        admitted: &Admitted,
        sidecars: &Sidecars,
        scheduler: &Scheduler<'s>,
    ) -> Self {
        let pod = sidecars.inject(admitted.released(Some(&step.to)));
        let filters = workload.filters(&pod, scheduler.snapshot);
        let new = Footprint::incoming(&pod, &filters, scheduler);
        let obstacle = if new.info.nodes.is_empty() {
            Some(scheduler.why_no_node(&filters).reason)
        } else {
            new.info
                .unknown
                .first()
                .map(|what| format!("podberth cannot judge {what}"))
        };
        Self {
            step,
            old,
            new,
            obstacle,
            refusal: admitted.denial.as_ref().map(|(_, why)| why.clone()),
            outlasts_the_wait: None,
        }
    }
}
