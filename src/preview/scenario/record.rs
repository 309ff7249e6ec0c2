//! Writes what a scenario has found into the workloads' batches, from which the rows are made.

use std::sync::Arc;

use super::batch::{Batch, Count};
use super::findings::Findings;
use super::nodes_needed::NodesNeeded;
use super::sample::Results;
use super::workload_plan::WorkloadPlan;
use crate::preview::advice;
use crate::preview::cluster::PodId;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scheduler::filters::node_resources_fit::UNKNOWN_SIZE;
use crate::preview::scheduler::{Cause, Obstacle, PodInfo, Scheduler, max_replicas};

pub const VICTIM_IS_LOST: &str =
    "it is preempted by a pod of a higher priority, and nothing makes it again";

/// The workloads, by the ids that a simulation gave their pods.
struct Numbered<'n, 's> {
    workloads: &'n mut [WorkloadPlan<'s>],
    first_ids: &'n [PodId],
}

pub fn record<'s>(
    workloads: &mut [WorkloadPlan<'s>],
    first_ids: &[PodId],
    findings: &Findings,
    scheduler: &Scheduler,
) {
    let mut all = Numbered {
        workloads,
        first_ids,
    };
    for evicted in &findings.evicted {
        if let Some((workload, position)) = all.find(evicted.pod)
            && let Some(old) = workload.old.get_mut(position)
        {
            old.evicted
                .extend(std::iter::repeat_n(evicted.node, evicted.count));
        }
    }
    for (pod, count) in &findings.replacements {
        if let Some(batch) = all.batch(*pod).filter(|_| *count > 0) {
            batch.add_pods(*count);
            batch.count.must_move += count;
        }
    }
    for (pod, node) in &findings.sampled.bound {
        let has_no_size = scheduler.index.exists(*node)
            && scheduler
                .index
                .node(*node)
                .is_some_and(|it| it.allocatable.is_empty());
        if let Some(batch) = all.batch(*pod) {
            batch.current_nodes.push(*node);
            if has_no_size && batch.schedulable().is_some_and(|it| it.totals != [0.0; 4]) {
                batch.unknown.push(UNKNOWN_SIZE.to_owned());
            }
        }
    }
    let more_nodes = NodesNeeded::advice(&NodesNeeded::all_of(&findings.cure, scheduler));
    let mut failed = Vec::new();
    for (pod, results) in &findings.sampled.pods {
        let cure = Some(&*more_nodes).filter(|_| findings.cure.pods.contains(pod));
        failed.extend(
            all.record_results(*pod, results, cure, scheduler)
                .map(|batch| (*pod, batch)),
        );
    }
    for (pod, (count, obstacle)) in &findings.may_be_refused {
        if let Some(batch) = all
            .batch(*pod)
            .filter(|it| it.count.at_risk + it.count.no_room == 0)
        {
            batch.count.at_risk = batch.created.min(*count);
            batch.cause = obstacle.cause;
            batch.reason = Some(obstacle.reason.as_str().into());
            batch.advice = Some(advice::for_obstacle(obstacle, ""));
        }
    }
    for it in &findings.not_made {
        let count = Count {
            pods: it.count,
            must_move: it.count,
            ..Count::default()
        };
        let advice = all
            .find(it.pod)
            .map(|(workload, _)| advice::for_obstacle(&it.obstacle, &workload.name.kind));
        failed.push((it.pod, failure(it.outcome, &it.obstacle, advice, count)));
    }
    for (pod, batch) in failed {
        if let Some((workload, _)) = all.find(pod) {
            workload.batches.push(batch);
        }
    }
    for workload in all.workloads.iter_mut().filter(|it| {
        it.batches
            .iter()
            .any(|it| it.count.no_room > 0 && !it.is_replacement)
    }) {
        apply_max_replicas(workload, scheduler);
    }
}

fn failure<'s>(
    outcome: Outcome,
    obstacle: &Obstacle,
    advice: Option<String>,
    count: Count,
) -> Batch<'s> {
    let finding = Finding {
        outcome,
        reason: Some(obstacle.reason.clone()),
        advice,
        ..Finding::default()
    };
    Batch {
        count,
        cause: obstacle.cause,
        ..Batch::of_finding(Arc::new(finding))
    }
}

impl<'s> Numbered<'_, 's> {
    /// The pod's workload, and its position among that one's old pods and then batches.
    fn find(&mut self, pod: PodId) -> Option<(&mut WorkloadPlan<'s>, usize)> {
        let number = self
            .first_ids
            .partition_point(|first| *first <= pod)
            .checked_sub(1)?;
        Some((
            self.workloads.get_mut(number)?,
            pod - self.first_ids.get(number)?,
        ))
    }

    fn batch(&mut self, pod: PodId) -> Option<&mut Batch<'s>> {
        let (workload, position) = self.find(pod)?;
        workload
            .batches
            .get_mut(position.checked_sub(workload.old.len())?)
    }

    /// Returns a batch for those of the pods that have another outcome than their own batch has.
    fn record_results(
        &mut self,
        pod: PodId,
        results: &Results,
        cure: Option<&str>,
        scheduler: &Scheduler,
    ) -> Option<Batch<'s>> {
        let Results {
            median, at_risk, ..
        } = results;
        let mut victims: Vec<String> = median
            .victims
            .iter()
            .filter_map(|it| Some(self.find(*it)?.0.name.to_string()))
            .collect();
        victims.dedup();
        let kind = self.find(pod)?.0.name.kind.clone();
        let Some(own) = self.batch(pod) else {
            let outcome = if median.preempted > 0 {
                Outcome::NoNode
            } else {
                Outcome::Unchanged
            };
            let at_risk = if median.preempted > 0 { 0 } else { *at_risk };
            let count = Count {
                pods: median.preempted + at_risk,
                at_risk,
                ..Count::default()
            };
            let obstacle = Obstacle::new(Cause::Controller, VICTIM_IS_LOST);
            return Some(Batch {
                short_runs: results.short_runs,
                ..failure(outcome, &obstacle, None, count)
            });
        };
        // In some run other than the median, it may be a victim that then waits.
        own.preempted = median
            .preempted
            .max((median.short + at_risk).saturating_sub(own.count.pods));
        own.add_pods(own.preempted);
        own.count.preempts = median.preempts;
        own.victims = victims;
        let mut last = pod;
        for (to, count) in &median.fell_back {
            let from = self.batch(pod)?;
            let moved = from.split_off((*count).min(from.created), Finding::default());
            let replaces_running = from.replaces_running;
            let target = self.batch(*to)?;
            target.add_pods(moved.count.pods);
            target.count.add(Count {
                pods: 0,
                ..moved.count
            });
            (target.before, target.replaces_running) = (moved.before, replaces_running);
            last = *to;
        }
        let batch = self.batch(median.waits_as.unwrap_or(last))?;
        batch.launches = scheduler.groups_in(median.launched.iter().copied());
        let unknown = batch
            .unknown_on_new_node()
            .filter(|_| !batch.launches.is_empty());
        batch.unknown.extend(unknown.map(str::to_owned));
        let obstacle = results.obstacle.as_ref()?;
        batch.cause = obstacle.cause;
        let advice = cure.map_or_else(|| advice::for_obstacle(obstacle, &kind), str::to_owned);
        if results.has_no_node && median.short > 0 {
            let finding = Finding {
                outcome: Outcome::NoNode,
                reason: Some(obstacle.reason.clone()),
                advice: Some(advice),
                ..(*batch.finding).clone()
            };
            return Some(batch.split_off(median.short.min(batch.created), finding));
        }
        batch.count.no_room = median.short.min(batch.created);
        batch.count.at_risk =
            (batch.count.at_risk + at_risk).min(batch.created - batch.count.no_room);
        batch.short_runs = results.short_runs;
        batch.reason = Some(obstacle.with_cure().into());
        batch.advice = Some(advice);
        None
    }
}

/// Pods that would wait even if the nodes were empty have no node, and not merely no room.
fn apply_max_replicas(workload: &mut WorkloadPlan, scheduler: &Scheduler) {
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
                advice: batch.advice.clone(),
                ..(*batch.finding).clone()
            };
            failed.push(batch.split_off(pods, finding));
        }
    }
    workload.batches.extend(failed);
}
