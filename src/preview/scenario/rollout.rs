//! Whether a rolling update would end. It is played through, on the cluster as it is today.
//!
//! The controller makes new pods up to its surge, and deletes old ones only while enough pods run. With 3
//! replicas and the default of 25% none may be down, so the first new pod must fit beside all three.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::workload_plan::WorkloadPlan;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::admission::quota::{Charges, QuotaUsage};
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::scheduler::placement::{MAX_ONE_BY_ONE, RoomSource, place_pods};
use crate::preview::scheduler::{NodeId, PodInfo, obstacle};
use crate::preview::workload::RollingUpdate;

/// A pod that runs today.
#[derive(Clone, Copy)]
struct OldPod<'a, 's> {
    id: PodId,
    node: NodeId,
    charges: &'a Charges<'s>,
    rank: usize,
}

/// A pod of the new revision.
#[derive(Clone, Copy)]
struct NewPod<'a, 's> {
    id: PodId,
    info: &'a PodInfo,
    charges: &'a Charges<'s>,
    pool: Option<usize>,
    /// The same pod in its pool's fallback.
    fallback: Option<PodId>,
}

/// One rolling update. Both lists are in the order in which the controller takes them.
struct Rollout<'a, 's> {
    old: Vec<OldPod<'a, 's>>,
    new: Vec<NewPod<'a, 's>>,
    quota_usage: QuotaUsage<'s>,
}

/// Where a rollout stops.
struct Stall {
    running: usize,
    old: usize,
    pool: Option<usize>,
    /// Why the next pod cannot start. Empty unless the caller asked.
    why: String,
}

/// It leaves the cluster as it found it. The workload's pods have the ids from `first_id` on.
pub fn why_it_stalls<'s>(
    cluster: &mut Cluster,
    workload: &WorkloadPlan<'s>,
    first_id: PodId,
    quota_usage: Option<&QuotaUsage<'s>>,
) -> Option<String> {
    let strategy = workload.rollout?;
    let mut rollout = Rollout {
        old: old_pods(workload, first_id),
        new: new_pods(workload, first_id),
        quota_usage: quota_usage.cloned().unwrap_or_default(),
    };
    // Which old pods go first is partly chance, so those that make no room for a new one are taken first.
    let sorts: HashSet<PodId> = rollout.new.iter().take(16).map(|pod| pod.id).collect();
    let sorts: Vec<&PodInfo> = sorts
        .into_iter()
        .filter_map(|id| cluster.info(id))
        .collect();
    let makes_room = |old: &OldPod| sorts.iter().any(|info| info.nodes.contains(old.node));
    rollout
        .old
        .sort_by_cached_key(|old| (Reverse(old.rank), makes_room(old)));
    let stall = rollout.play(cluster, strategy, true)?;
    let cure = rollout.cure(cluster, strategy);
    rollout
        .old
        .sort_by_cached_key(|old| (Reverse(old.rank), !makes_room(old)));
    let verb = if rollout.play(cluster, strategy, false).is_some() {
        "would"
    } else {
        "may"
    };
    let pool = workload
        .split
        .as_ref()
        .zip(stall.pool)
        .map(|(split, pool)| format!(" in pool {}", split.name(pool)));
    Some(format!(
        "its rolling update {verb} stop at {} new and {} old pods, as the next new one{} cannot start: {}; {cure}",
        stall.running,
        stall.old,
        pool.unwrap_or_default(),
        stall.why,
    ))
}

fn new_pods<'a, 's>(workload: &'a WorkloadPlan<'s>, first_id: PodId) -> Vec<NewPod<'a, 's>> {
    let slots = workload.split.as_ref().map(|split| split.slots());
    let mut in_pool: HashMap<usize, usize> = HashMap::new();
    let mut pods = Vec::new();
    for (batch, id) in workload.batches.iter().zip(first_id + workload.old.len()..) {
        let (Some(info), Some(footprint)) = (batch.schedulable(), &batch.footprint) else {
            continue;
        };
        for _ in 0..batch.count.pods.min(MAX_ONE_BY_ONE) {
            let mut slot = 0;
            if let (Some(slots), Some(pool)) = (&slots, batch.pool) {
                let earlier = in_pool.entry(pool).or_default();
                slot = slots.of(pool, *earlier);
                *earlier += 1;
            }
            let pod = NewPod {
                id,
                info,
                charges: &footprint.charges,
                pool: batch.pool,
                fallback: batch
                    .fallback
                    .map(|position| first_id + workload.old.len() + position),
            };
            pods.push(((Reverse(batch.rank), slot), pod));
        }
    }
    pods.sort_by_key(|(order, _)| *order);
    pods.into_iter().map(|(_, pod)| pod).collect()
}

fn old_pods<'a, 's>(workload: &'a WorkloadPlan<'s>, first_id: PodId) -> Vec<OldPod<'a, 's>> {
    let mut pods = Vec::new();
    for (old, id) in workload.old.iter().zip(first_id..) {
        if old.is_running() && old.are_judged {
            let charges = &old.siblings.footprint.charges;
            pods.extend(old.siblings.nodes.iter().map(|node| OldPod {
                id,
                node: *node,
                charges,
                rank: old.rank,
            }));
        }
    }
    pods
}

impl Rollout<'_, '_> {
    /// Plays the rollout through, and then undoes it. `None` if it ends.
    fn play(
        &self,
        cluster: &mut Cluster,
        strategy: RollingUpdate,
        says_why: bool,
    ) -> Option<Stall> {
        let fork = cluster.fork();
        let stall = self.run(cluster, strategy, says_why);
        cluster.revert(fork);
        stall
    }

    fn run(&self, cluster: &mut Cluster, strategy: RollingUpdate, says_why: bool) -> Option<Stall> {
        let replicas = self.new.len();
        let mut quota_usage = self.quota_usage.clone();
        let mut old = self.old.iter();
        let mut not_made = self.new.iter().peekable();
        let mut pending: Vec<&NewPod> = Vec::new();
        let mut vacated = BTreeSet::new();
        let mut running = 0;
        loop {
            while old.len() + running + strategy.unavailable > replicas
                && (!strategy.is_doubled || running == replicas)
                && let Some(pod) = old.next()
            {
                cluster.add(pod.id, pod.node, -1);
                quota_usage.refund(pod.charges, 1);
                vacated.insert(pod.node);
            }
            while old.len() + running + pending.len() < replicas.saturating_add(strategy.surge)
                && let Some(pod) = not_made.next_if(|pod| quota_usage.room_for(pod.charges) > 0)
            {
                quota_usage.charge(pod.charges, 1);
                pending.push(pod);
            }
            let waiting = pending.len();
            let mut full = BTreeSet::new();
            pending.retain(|pod| {
                let is_placed = !full.contains(&pod.id) && place(cluster, pod, &mut vacated);
                if !is_placed {
                    full.insert(pod.id);
                }
                !is_placed
            });
            running += waiting - pending.len();
            if pending.len() < waiting {
                continue;
            }
            let pod = pending.first().copied().or(not_made.peek().copied())?;
            let mut why = String::new();
            if says_why && pending.is_empty() {
                why = quota_usage.refusal(pod.charges).unwrap_or_default();
            } else if says_why {
                why = obstacle::why_no_room(cluster, pod.id).reason;
            }
            return Some(Stall {
                running,
                old: old.len(),
                pool: pod.pool,
                why,
            });
        }
    }

    /// The least change of strategy with which it ends, if there is one.
    fn cure(&self, cluster: &mut Cluster, strategy: RollingUpdate) -> String {
        let replicas = self.new.len();
        let mut ends_with = |unavailable, surge| {
            self.play(
                cluster,
                RollingUpdate {
                    unavailable,
                    surge,
                    ..strategy
                },
                false,
            )
            .is_none()
        };
        if strategy.kind == WorkloadKind::DaemonSet && ends_with(1, 0) {
            return "set maxSurge: 0 and maxUnavailable: 1".to_owned();
        }
        if !matches!(
            strategy.kind,
            WorkloadKind::Deployment | WorkloadKind::Rollout
        ) || strategy.is_doubled
            || !ends_with(replicas, strategy.surge)
        {
            return "make room for it first".to_owned();
        }
        let candidates: Vec<usize> = (strategy.unavailable + 1..replicas).collect();
        let least =
            candidates.partition_point(|unavailable| !ends_with(*unavailable, strategy.surge));
        format!(
            "set maxUnavailable: {}",
            candidates.get(least).unwrap_or(&replicas)
        )
    }
}

/// A node that an old pod has left is tried first, which spares a search of a full cluster.
fn place(cluster: &mut Cluster, pod: &NewPod, vacated: &mut BTreeSet<NodeId>) -> bool {
    if let Some(node) = vacated
        .iter()
        .copied()
        .find(|node| pod.info.nodes.contains(*node) && cluster.fits(pod.id, *node))
    {
        cluster.add(pod.id, node, 1);
        if !cluster.fits(pod.id, node) {
            vacated.remove(&node);
        }
        return true;
    }
    [Some(pod.id), pod.fallback]
        .into_iter()
        .flatten()
        .any(|id| place_pods(cluster, id, 1, RoomSource::Any) > 0)
}
