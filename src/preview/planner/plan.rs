//! The steps of a plan, in order.

use super::context::{Planner, PolicySets};
use super::pool_load::PoolLoads;
use super::summary::Plan;
use super::workload_plan::WorkloadPlan;
use super::{drain, quota, room};
use crate::preview::PreviewError;
use crate::preview::scheduler::Scheduler;
use crate::system::parallel;

/// With `exact`, any placement that a stored pod would lose counts as a change.
pub fn plan<'s>(
    scheduler: &'s Scheduler<'s>,
    mut sets: PolicySets<'s>,
    exact: bool,
) -> Result<Plan<'s>, PreviewError> {
    let snapshot = scheduler.snapshot;
    if sets.in_force.is_none() && snapshot.workloads.digests.contains(&sets.policies.digest) {
        sets.in_force = Some(sets.policies);
    }
    let planner = Planner::new(scheduler, sets, exact);
    let entries: Vec<_> = snapshot.workloads.entries.iter().collect();
    let planned = parallel::map(&entries, |(name, entry)| planner.plan_workload(name, entry));
    let mut workloads: Vec<WorkloadPlan> = planned.into_iter().collect::<Result<_, _>>()?;
    let quota_usages = quota::admit(&mut workloads, snapshot);
    room::schedule(&mut workloads, &quota_usages, scheduler);
    let mut plan = Plan::of(&workloads, &planner);
    plan.pools = PoolLoads::of(&workloads, scheduler, sets.policies);
    if !snapshot.drained.is_empty() {
        plan.drain = Some(drain::Drain::of(&workloads, snapshot));
    }
    Ok(plan)
}
