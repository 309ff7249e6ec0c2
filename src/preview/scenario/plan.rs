//! The steps of a plan, in order.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use super::context::{Planner, PolicySets};
use super::pool_load::PoolLoads;
use super::question::Question;
use super::simulation::Simulation;
use super::summary::Plan;
use super::workload_plan::{OldPods, WorkloadPlan};
use super::{fallback, quota, record, rollout};
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::PreviewError;
use crate::preview::admission::quota::QuotaUsage;
use crate::preview::admission::server;
use crate::preview::scheduler::{NodeId, Scheduler};
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::system::parallel;
use crate::system::threads::lock;

/// Every workload, judged by itself and against its quota.
pub struct Prepared<'s> {
    pub planner: Planner<'s>,
    pub workloads: Vec<WorkloadPlan<'s>>,
    /// By namespace: before the new pods, and after.
    pub quotas_today: HashMap<&'s str, QuotaUsage<'s>>,
    pub quotas_after: HashMap<&'s str, QuotaUsage<'s>>,
}

pub fn plan<'s>(
    scheduler: &'s Scheduler<'s>,
    sets: PolicySets<'s>,
    question: &Question,
) -> Result<Plan<'s>, PreviewError> {
    let scenario = question
        .scenario(scheduler)
        .map_err(PreviewError::Unanswerable)?;
    let emptied = &scenario.closed() | &scenario.upgraded;
    let Prepared {
        planner,
        mut workloads,
        quotas_today,
        quotas_after,
    } = prepare(scheduler, sets, question, &emptied)?;
    let simulation = Simulation::new(scheduler, &workloads, &quotas_after);
    let mut stalls = Vec::new();
    let mut findings = Default::default();
    if scheduler.index.is_known() {
        let mut cluster = simulation.cluster();
        for (workload, first_id) in workloads.iter().zip(&simulation.first_ids) {
            stalls.push(rollout::why_it_stalls(
                &mut cluster,
                workload,
                *first_id,
                quotas_today.get(&*workload.name.namespace),
            ));
        }
        simulation.delete_old_pods(&mut cluster);
        findings = simulation.play(&mut cluster, &scenario);
    }
    let first_ids = simulation.first_ids;
    for (workload, stalls) in workloads.iter_mut().zip(stalls) {
        workload.stalls = workload.stalls.take().or(stalls);
    }
    record::record(&mut workloads, &first_ids, &findings, scheduler);
    let pools = PoolLoads::of(
        &workloads,
        scheduler,
        sets.policies,
        &scenario.closed(),
        question,
    );
    Ok(Plan::of(
        &workloads, &planner, question, &scenario, findings, pools,
    ))
}

/// `emptied` are the nodes whose pods may have to leave.
pub fn prepare<'s>(
    scheduler: &'s Scheduler<'s>,
    mut sets: PolicySets<'s>,
    question: &Question,
    emptied: &BTreeSet<NodeId>,
) -> Result<Prepared<'s>, PreviewError> {
    let snapshot = scheduler.snapshot;
    if sets.in_force.is_none() && snapshot.workloads.digests.contains(&sets.policies.digest) {
        sets.in_force = Some(sets.policies);
    }
    let mut planner = Planner::new(scheduler, sets, question);
    planner.replicas = question
        .replicas(snapshot)
        .map_err(PreviewError::Unanswerable)?;
    let entries: Vec<_> = snapshot.workloads.entries.iter().collect();
    let makes_pods = |(name, entry): &&(&WorkloadName, &WorkloadEntry)| {
        let mut nodes = entry
            .pods
            .iter()
            .filter_map(|it| scheduler.index.find(it.node.as_deref()?));
        entry.has_input()
            || planner.replicas.contains_key(name)
            || (*name.kind != *WorkloadKind::DaemonSet.name()
                && nodes.any(|it| emptied.contains(&it)))
    };
    if snapshot.client().is_some() {
        let mut to_try: Vec<_> = entries.iter().filter(makes_pods).collect();
        to_try.sort_by_key(|(_, entry)| entry.manifests.is_empty());
        let names: Vec<&WorkloadName> = to_try.into_iter().map(|(name, _)| *name).collect();
        planner.tried =
            server::try_all(&names, snapshot, question.admission).map_err(PreviewError::DryRun)?;
    }
    let planned = parallel::map(&entries, |(name, entry)| {
        Ok((Mutex::new(planner.plan_workload(name, entry)?), *entry))
    });
    let planned: Vec<_> = planned.into_iter().collect::<Result<_, PreviewError>>()?;
    let replace = |may_go: &(dyn Fn(&OldPods) -> bool + Sync)| {
        let results = parallel::map(&planned, |(plan, entry)| {
            planner.plan_replacements(&mut lock(plan), entry, may_go)
        });
        results.into_iter().collect::<Result<(), _>>()
    };
    if !emptied.is_empty() {
        replace(&|old| {
            !old.traits.is_daemon && old.siblings.nodes.iter().any(|it| emptied.contains(it))
        })?;
    }
    if let Some(highest) = planned
        .iter()
        .filter_map(|(plan, _)| lock(plan).highest_preempting_priority())
        .max()
    {
        replace(&|old| old.siblings.footprint.info.priority < highest)?;
    }
    let mut workloads: Vec<WorkloadPlan> = planned
        .into_iter()
        .filter_map(|(plan, _)| plan.into_inner().ok())
        .collect();
    let [quotas_today, quotas_after] = quota::admit(&mut workloads, snapshot);
    for workload in &mut workloads {
        fallback::skip_closed_pools(workload, snapshot);
    }
    Ok(Prepared {
        planner,
        workloads,
        quotas_today,
        quotas_after,
    })
}
