//! Which pods to evict, and in which order, to make a split exact again.
//!
//! Each move is tried on the simulated cluster first. A workload stops at the first that would not work.

use super::PreviewError;
use super::admission::AdmissionChain;
use super::footprint::Footprint;
use super::residents::Residents;
use super::scheduler::placement::{RoomSource, place_pods};
use super::scheduler::{PodId, PodInfo, Scheduler, State, obstacle};
use super::snapshot::stored_pod::{Role, StoredPod};
use super::snapshot::workloads::{WorkloadEntry, WorkloadName};
use super::workload::{Sidecars, Workload};
use crate::admit::Admitted;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::owner::OwnerReference;
use crate::split;

/// What there is to do for one workload whose split is not exact.
pub struct Rebalance {
    pub workload: WorkloadName,
    pub moves: Vec<Move>,
    /// Why those moves are not all that it needs.
    pub stop: Option<String>,
}

/// One eviction.
#[derive(Clone)]
pub struct Move {
    pub pod: String,
    /// `None` for a pod that is in no pool of the split.
    pub from: Option<String>,
    pub to: String,
}

/// A move, with the pod that goes and the pod that would come.
struct Candidate<'s> {
    step: Move,
    old: &'s StoredPod,
    new: Footprint<'s>,
    /// Why the new pod has no node, or cannot be judged.
    obstacle: Option<String>,
}

/// A workload's pod, and where it stands in the split.
struct PooledPod<'s> {
    pod: &'s StoredPod,
    stored: Workload,
    pool: Option<usize>,
}

/// For every workload of the input. With `may_launch`, a node that an autoscaler may make counts as room.
pub fn plan<'s>(
    scheduler: &'s Scheduler<'s>,
    chain: AdmissionChain<'s>,
    may_launch: bool,
) -> Result<Vec<Rebalance>, PreviewError> {
    let mut all = Vec::new();
    for (name, entry) in &scheduler.snapshot.workloads.entries {
        if matches!(entry.stored, Some((Role::Input, _)))
            && let Some(workload) = Workload::stored_in(name, entry, scheduler.snapshot)
            && !matches!(
                workload.kind,
                Some(WorkloadKind::Job | WorkloadKind::CronJob | WorkloadKind::DaemonSet)
            )
        {
            let candidates = candidates(&workload, entry, scheduler, chain)?;
            if !candidates.is_empty() {
                all.push((name, why_not_now(&workload, entry), candidates));
            }
        }
    }
    let residents = Residents::of(scheduler);
    let new_pods: Vec<&PodInfo> = all
        .iter()
        .flat_map(|(.., candidates)| candidates)
        .map(|it| &it.new.info)
        .collect();
    let mut state = residents.state(&new_pods);
    let mut first_id = 0;
    let mut rebalances = Vec::new();
    for (name, stop, candidates) in &all {
        let mut rebalance = Rebalance {
            workload: (*name).clone(),
            moves: Vec::new(),
            stop: stop.clone(),
        };
        for (candidate, id) in candidates
            .iter()
            .zip(first_id..)
            .take_while(|_| stop.is_none())
        {
            let old = residents
                .id_of(name, candidate.old)
                .map(|position| new_pods.len() + position);
            if let Err(why) = try_move(&mut state, candidate, old, id, may_launch) {
                rebalance.stop = Some(format!(
                    "pool {} has no room for it: {why}",
                    candidate.step.to
                ));
                break;
            }
            rebalance.moves.push(candidate.step.clone());
        }
        first_id += candidates.len();
        rebalances.push(rebalance);
    }
    Ok(rebalances)
}

/// An eviction removes a pod before it is replaced, so the others must all be there.
fn why_not_now(workload: &Workload, entry: &WorkloadEntry) -> Option<String> {
    let pods = || entry.pods.iter().filter(|pod| !pod.is_terminating);
    let ready = pods().filter(|pod| pod.is_ready).count();
    let mut owners = pods().map(|pod| OwnerReference::controller_of(&pod.shared.unpack()));
    let first = owners.next();
    if workload.replicas == 1 {
        Some("it has one replica, which an eviction would take down; kubectl rollout restart moves it safely".to_owned())
    } else if owners.any(|owner| Some(owner) != first) {
        Some("a rollout is under way".to_owned())
    } else if ready != workload.replicas || pods().count() != ready {
        Some(format!(
            "{ready} of its {} pods are ready",
            workload.replicas
        ))
    } else {
        None
    }
}

fn candidates<'s>(
    workload: &Workload,
    entry: &'s WorkloadEntry,
    scheduler: &Scheduler<'s>,
    chain: AdmissionChain,
) -> Result<Vec<Candidate<'s>>, PreviewError> {
    let first = chain.admit(workload, workload.pod.clone())?;
    let Some(split) = &first.split else {
        return Ok(Vec::new());
    };
    let mut pods = Vec::new();
    for pod in entry.pods.iter().filter(|pod| !pod.is_terminating) {
        let stored = Workload::of_pod(pod.unpack(), scheduler.snapshot);
        // As for the controller, a pool that has been renamed is known by what its pod asks of a node.
        let pool = split::pool_of(&stored.pod)
            .and_then(|name| split.find(name).or_else(|| split.pool_holding(&stored.pod)));
        pods.push(PooledPod { pod, stored, pool });
    }
    // Pods in no pool go first, and then those of the lowest deletion cost.
    pods.sort_by_key(|it| {
        (
            it.pool.is_some(),
            std::cmp::Reverse(split::slot_of(&it.stored.pod).unwrap_or(usize::MAX)),
        )
    });
    let mut counts: Vec<usize> = (0..split.pools.len())
        .map(|pool| pods.iter().filter(|it| it.pool == Some(pool)).count())
        .collect();
    let due = split.counts(&first.after, pods.len());
    let sidecars = Sidecars::of(entry, Some(workload));
    let mut candidates = Vec::new();
    for PooledPod { pod, stored, pool } in pods {
        let admitted = chain.admit(workload, workload.pod_for(PodIdentity::of(&stored.pod)))?;
        let to = if admitted.split.is_some() && !split::is_gated(&admitted.after) {
            // Its ordinal has chosen its pool.
            split::pool_of(&admitted.after).and_then(|name| split.find(name))
        } else if pool.is_none_or(|pool| counts.get(pool) > due.get(pool)) {
            if let Some(count) = pool.and_then(|pool| counts.get_mut(pool)) {
                *count -= 1;
            }
            let to = split
                .slots()
                .next_pool(&counts, &split.open_to(&first.after));
            if let Some(count) = to.and_then(|to| counts.get_mut(to)) {
                *count += 1;
            }
            to
        } else {
            None
        };
        if let Some(to) = to.filter(|to| Some(*to) != pool).map(|to| split.name(to)) {
            let step = Move {
                pod: pod.name.to_string(),
                from: pool.map(|it| split.name(it).to_owned()),
                to: to.to_owned(),
            };
            candidates.push(Candidate::of(
                step, pod, workload, &admitted, &sidecars, scheduler,
            ));
        }
    }
    Ok(candidates)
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
        let obstacle = if let Some((_, why)) = &admitted.denial {
            Some(format!("its new pod would be denied: {why}"))
        } else if new.info.nodes.is_empty() {
            Some(scheduler.why_not_the_nearest(&filters).reason)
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
        }
    }
}

/// A move that works stays in the state. Nothing is preempted for one.
fn try_move(
    state: &mut State,
    candidate: &Candidate,
    old: Option<PodId>,
    new: PodId,
    may_launch: bool,
) -> Result<(), String> {
    if let Some(why) = &candidate.obstacle {
        return Err(why.clone());
    }
    let index = &state.scheduler.index;
    let checkpoint = state.checkpoint();
    if let Some(old) = old
        && let Some(node) = candidate
            .old
            .node
            .as_deref()
            .and_then(|name| index.find(name))
    {
        state.add(old, node, -1);
    }
    let placed = place_pods(state, new, 1, RoomSource::FreeRoom);
    let can_launch = candidate
        .new
        .info
        .nodes
        .starting_at(index.existing)
        .any(|node| state.status(new, node).may_fit());
    if placed > 0 || (may_launch && can_launch) {
        return Ok(());
    }
    let mut why = obstacle::why_no_room(state, new).reason;
    if can_launch {
        why = "no node fits now; with --allow-launch, the eviction orders one".to_owned();
    }
    state.undo(checkpoint);
    Err(why)
}
