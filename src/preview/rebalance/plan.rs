//! Each move is tried on the simulated cluster first. A workload stops at the first that would not work.

use super::moves::{self, Candidate, Move};
use super::rollout;
use crate::kube::meta::duration;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::residents::Residents;
use crate::preview::scheduler::placement::{RoomSource, place_pods};
use crate::preview::scheduler::{PodId, PodInfo, Scheduler, State, obstacle};
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::workload::Workload;

/// What there is to do for one workload whose split is not exact.
pub struct Rebalance {
    pub workload: WorkloadName,
    /// Those of pods that have no node come first.
    pub moves: Vec<Move>,
    /// Why those moves are not all that it needs.
    pub stop: Option<String>,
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
            let mut candidates = moves::candidates(&workload, entry, scheduler, chain)?;
            if !candidates.is_empty() {
                let stop = drop_unsafe(&mut candidates, &workload, entry);
                all.push((name, stop, candidates));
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
        for (candidate, id) in candidates.iter().zip(first_id..) {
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

/// Returns why, if any move is dropped. An eviction removes a pod before it is replaced, so the others must all be there.
fn drop_unsafe(
    candidates: &mut Vec<Candidate>,
    workload: &Workload,
    entry: &WorkloadEntry,
) -> Option<String> {
    let pods = || entry.pods.iter().filter(|pod| !pod.is_terminating);
    let unpacked: Vec<_> = pods().map(|pod| pod.unpack()).collect();
    if let Some(why) = rollout::why_under_way(&workload.object, &unpacked) {
        candidates.clear();
        return Some(why.to_owned());
    }
    let unbound = candidates.iter().filter(|it| !it.step.is_bound).count();
    let ready = pods().filter(|pod| pod.is_ready).count();
    let why = if unbound == candidates.len() {
        return None;
    } else if workload.replicas == 1 {
        "it has one replica, which an eviction would take down; kubectl rollout restart moves it safely".to_owned()
    } else if ready + unbound != workload.replicas || pods().count() != workload.replicas {
        format!("{ready} of its {} pods are ready", workload.replicas)
    } else {
        return None;
    };
    candidates.truncate(unbound);
    Some(why)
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
    let node = candidate
        .old
        .node
        .as_deref()
        .and_then(|name| index.find(name));
    let can_launch = |state: &mut State| {
        let mut unmade = candidate.new.info.nodes.starting_at(index.existing);
        unmade.any(|node| state.status(new, node).may_fit())
    };
    let fits = |state: &mut State| {
        place_pods(state, new, 1, RoomSource::FreeRoom) > 0 || (may_launch && can_launch(state))
    };
    let fits_beside_the_old = candidate.outlasts_the_wait.is_some() && fits(state);
    if let Some((old, node)) = old.zip(node) {
        state.add(old, node, -1);
    }
    let why = match (
        fits_beside_the_old || fits(state),
        candidate.outlasts_the_wait,
    ) {
        (true, Some(grace)) if !fits_beside_the_old => format!(
            "the new pod fits only once the old one has stopped, which may take {}, and it would fall back sooner; \
             make the fallback's wait longer than that",
            duration::text(grace)
        ),
        (true, _) => return Ok(()),
        (false, _) if can_launch(state) => {
            "no node fits now; with --allow-launch, the eviction orders one".to_owned()
        }
        (false, _) => obstacle::why_no_room(state, new).reason,
    };
    state.undo(checkpoint);
    Err(why)
}
