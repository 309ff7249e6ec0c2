//! Which of the new pods the scheduler finds room for, once the pods that they replace are gone.

use std::collections::HashMap;
use std::sync::Arc;

use super::fallback;
use super::rollout::Rollouts;
use super::workload_plan::WorkloadPlan;
use crate::preview::admission::quota::QuotaUsage;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scheduler::{self, PodId, PodInfo, Scheduled, Scheduler, State, max_replicas};

/// What the scheduler made of one workload.
struct Verdict {
    stalls: Option<String>,
    /// What became of each batch, with its position in the workload.
    batches: Vec<(usize, Scheduled)>,
}

pub fn schedule<'s>(
    workloads: &mut [WorkloadPlan<'s>],
    quota_usages: &HashMap<&str, QuotaUsage<'s>>,
    scheduler: &'s Scheduler<'s>,
) {
    if !scheduler.index.is_known() {
        return;
    }
    for workload in &mut *workloads {
        fallback::skip_closed_pools(workload, scheduler.snapshot);
    }
    let mut verdicts = simulate(workloads, quota_usages, scheduler);
    // Pods only ever move on to a later pool, so this ends.
    while fall_back(workloads, &verdicts) {
        verdicts = simulate(workloads, quota_usages, scheduler);
    }
    for (workload, verdict) in workloads.iter_mut().zip(verdicts) {
        workload.stalls = verdict.stalls;
        for (position, scheduled) in verdict.batches {
            workload.unknown.extend(scheduled.unknown);
            if let Some(batch) = workload.batches.get_mut(position) {
                let count = &mut batch.count;
                count.no_room = scheduled.no_room;
                count.at_risk =
                    (count.at_risk + scheduled.at_risk).min(batch.created - scheduled.no_room);
                count.preempts = scheduled.preempts;
                batch.launches = scheduled.launches;
                batch.reason = scheduled
                    .obstacle
                    .map(|obstacle| Arc::from(obstacle.with_cure()));
            }
        }
        apply_max_replicas(workload, scheduler);
    }
}

/// Returns whether any pod moved.
fn fall_back(workloads: &mut [WorkloadPlan], verdicts: &[Verdict]) -> bool {
    let mut has_moved = false;
    for (workload, verdict) in workloads.iter_mut().zip(verdicts) {
        for (position, scheduled) in &verdict.batches {
            has_moved |= fallback::apply(&mut workload.batches, *position, scheduled.no_room);
        }
    }
    has_moved
}

fn simulate<'s>(
    workloads: &[WorkloadPlan<'s>],
    quota_usages: &HashMap<&str, QuotaUsage<'s>>,
    scheduler: &'s Scheduler<'s>,
) -> Vec<Verdict> {
    let unused = PodInfo::default();
    let mut pods: Vec<&PodInfo> = Vec::new();
    // A workload's old pods have the ids from its first on, and its batches the next.
    let mut first_ids: Vec<PodId> = Vec::new();
    for workload in workloads {
        first_ids.push(pods.len());
        pods.extend(workload.old.iter().map(|old| &old.siblings.footprint.info));
        for batch in &workload.batches {
            let is_used = batch.created + batch.contenders > 0 || workload.rollout.is_some();
            match batch.schedulable() {
                Some(pod) if is_used => pods.push(pod),
                Some(_) | None => pods.push(&unused),
            }
        }
    }
    let mut state = State::new(scheduler, &pods);
    let numbered = || workloads.iter().zip(first_ids.iter().copied());
    for (workload, first_id) in numbered() {
        for (old, pod) in workload.old.iter().zip(first_id..) {
            for node in &old.siblings.nodes {
                state.add(pod, *node, 1);
            }
        }
    }
    state.add_leftover_attachments();
    let mut rollouts = Rollouts::default();
    let mut verdicts = Vec::new();
    for (workload, first_id) in numbered() {
        let stalls = rollouts.why_it_stalls(
            &mut state,
            workload,
            first_id,
            quota_usages.get(&*workload.name.namespace),
        );
        verdicts.push(Verdict {
            stalls,
            batches: Vec::new(),
        });
    }
    let mut batches = Vec::new();
    let mut owners = Vec::new();
    for (number, (workload, first_id)) in numbered().enumerate() {
        for (old, pod) in workload.old.iter().zip(first_id..) {
            for node in old.siblings.nodes.iter().take(old.deleted) {
                state.add(pod, *node, -1);
            }
            let count = old.siblings.pods.len() - old.deleted;
            if old.siblings.are_queued && count > 0 {
                batches.push(scheduler::Batch {
                    pod,
                    count,
                    contenders: count,
                    workload: None,
                });
                owners.push(None);
            }
        }
        for (position, batch) in workload.batches.iter().enumerate() {
            if batch.contenders > 0 && batch.schedulable().is_some() {
                let pod = first_id + workload.old.len() + position;
                batches.push(scheduler::Batch {
                    pod,
                    count: batch.created,
                    contenders: batch.contenders,
                    workload: Some(number),
                });
                owners.push(Some((number, position)));
            }
        }
    }
    let remade = |pod: PodId| {
        let number = first_ids
            .partition_point(|first| *first <= pod)
            .checked_sub(1)?;
        let old = workloads
            .get(number)?
            .old
            .get(pod - first_ids.get(number)?)?;
        old.siblings.nodes_if_remade(scheduler)
    };
    for (owner, scheduled) in owners
        .into_iter()
        .zip(scheduler::schedule(&mut state, &batches, &remade))
    {
        if let Some((number, position)) = owner
            && let Some(verdict) = verdicts.get_mut(number)
        {
            verdict.batches.push((position, scheduled));
        }
    }
    verdicts
}

/// Pods that would wait even if the nodes were empty have no node, and not merely no room.
fn apply_max_replicas(workload: &mut WorkloadPlan, scheduler: &Scheduler) {
    if workload
        .batches
        .iter()
        .all(|batch| batch.count.no_room == 0)
    {
        return;
    }
    let running = || {
        workload
            .batches
            .iter()
            .filter(|batch| batch.schedulable().is_some() && batch.count.pods > 0)
    };
    let pods: Vec<&PodInfo> = running().filter_map(|batch| batch.schedulable()).collect();
    let Some((most, why)) = max_replicas::of(scheduler, &pods, workload.is_daemon_set()) else {
        return;
    };
    let unjudged = workload
        .old
        .iter()
        .filter(|old| !old.are_judged && old.is_running());
    let all: usize = running()
        .map(|batch| batch.count.pods)
        .chain(unjudged.map(|old| old.siblings.pods.len()))
        .sum();
    let mut over = all.saturating_sub(most);
    let mut failed = Vec::new();
    for batch in workload.batches.iter_mut().rev() {
        let pods = batch.count.no_room.min(over);
        if pods > 0 {
            over -= pods;
            batch.count.no_room -= pods;
            let finding = Finding {
                outcome: Outcome::NoNode,
                reason: Some(why.clone()),
                ..(*batch.finding).clone()
            };
            failed.push(batch.split_off(pods, finding));
        }
    }
    workload.batches.extend(failed);
}
