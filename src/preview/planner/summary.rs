//! Adds the batches up to a plan's rows and totals.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::batch::{Batch, Count};
use super::context::Planner;
use super::drain::Drain;
use super::pool_load::PoolLoads;
use super::workload_plan::WorkloadPlan;
use crate::kube::meta::kind::Kind;
use crate::policy::Rule;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::snapshot::Unjudged;
use crate::preview::snapshot::workloads::WorkloadName;

/// All that `plan` finds.
#[derive(Default)]
pub struct Plan<'s> {
    /// By workload. Pods of which there is nothing to tell are only in the totals.
    pub rows: Vec<Row<'s>>,
    /// An outcome is here even if only a workload with no pod just now has it.
    pub totals: BTreeMap<Outcome, Count>,
    pub unmatched_rules: Vec<&'s Rule>,
    pub unjudged: BTreeSet<Unjudged>,
    pub pools: PoolLoads,
    pub drain: Option<Drain>,
    /// Stored pods that the registrations leave out.
    pub left_out: usize,
    /// Stored pods with neither a template nor a receipt.
    pub guessed: usize,
}

/// What becomes of some of a workload's pods.
#[derive(Clone)]
pub struct Row<'s> {
    pub name: &'s WorkloadName,
    pub finding: Arc<Finding>,
    pub count: Count,
    /// Why the workload is not to be restarted, whatever becomes of its pods.
    pub no_restart: Option<&'static str>,
}

impl<'s> Plan<'s> {
    pub(super) fn of(workloads: &[WorkloadPlan<'s>], planner: &Planner<'s>) -> Self {
        let snapshot = planner.scheduler.snapshot;
        let mut plan = Self::default();
        let mut matched: HashSet<usize> = HashSet::new();
        for workload in workloads {
            matched.extend(&workload.matched);
            plan.left_out += workload.left_out;
            for reason in &workload.unknown {
                plan.unjudged
                    .insert(Unjudged::new(workload.name.to_string(), reason));
            }
            plan.add_rows(workload, planner);
        }
        if snapshot.workloads.finished > 0 {
            plan.totals.entry(Outcome::Finished).or_default().pods = snapshot.workloads.finished;
        }
        if !planner.scheduler.index.is_known() && !plan.totals.is_empty() {
            let why = "whether any can take a pod, as none is known; --objects or --kubeconfig gives them";
            plan.unjudged
                .insert(Unjudged::new("nodes", why).for_lack_of(Kind::Node));
        }
        let total = plan.total();
        let lacks_nodes =
            plan.totals.contains_key(&Outcome::NoNode) || total.no_room + total.at_risk > 0;
        let makes_pods = !plan.totals.is_empty();
        plan.unjudged.extend(snapshot.not_judged(|kind| match kind {
            Kind::Event => false,
            Kind::DisruptionBudget => !snapshot.drained.is_empty(),
            Kind::Pod | Kind::Workload(_) => true,
            kind if Kind::NODE_GROUPS.contains(&kind) => lacks_nodes,
            kind if Kind::REGISTRATIONS.contains(&kind) => makes_pods && !planner.rules.is_empty(),
            _ => makes_pods,
        }));
        plan.unmatched_rules = planner.rules.clone();
        plan.unmatched_rules
            .retain(|rule| !rule.is_group() && !matched.contains(&rule.number));
        plan
    }

    pub fn total(&self) -> Count {
        let mut all = Count::default();
        for count in self.totals.values() {
            all.add(*count);
        }
        all
    }

    fn add_rows(&mut self, workload: &WorkloadPlan<'s>, planner: &Planner) {
        let mut by_finding: BTreeMap<&Arc<Finding>, Vec<&Batch>> = BTreeMap::new();
        // A batch that has lost all of its pods to a failure says nothing.
        for batch in workload.batches.iter().filter(|batch| !batch.is_emptied) {
            by_finding.entry(&batch.finding).or_default().push(batch);
        }
        for (finding, batches) in by_finding {
            let mut count = Count::default();
            for batch in &batches {
                count.add(batch.count);
            }
            self.totals.entry(finding.outcome).or_default().add(count);
            if finding.guessed {
                self.guessed += count.pods;
            }
            let finding = complete(finding, &batches, workload, planner);
            if finding.is_worth_telling() || count.is_worth_telling() {
                self.rows.push(Row {
                    name: workload.name,
                    finding,
                    count,
                    no_restart: workload.no_restart,
                });
            }
        }
    }
}

impl Row<'_> {
    /// Whether some of its pods would not run, or might not.
    pub fn has_trouble(&self) -> bool {
        self.finding.outcome.is_failure()
            || self.finding.stalls.is_some()
            || self.count.no_room + self.count.at_risk > 0
    }
}

/// The finding, with what the scheduler and the rollout have added.
fn complete(
    finding: &Arc<Finding>,
    batches: &[&Batch],
    workload: &WorkloadPlan,
    planner: &Planner,
) -> Arc<Finding> {
    let reason = batches
        .iter()
        .filter(|it| it.count.no_room > 0)
        .find_map(|it| it.reason.as_deref());
    let launches: BTreeSet<String> = batches
        .iter()
        .flat_map(|it| &it.launches)
        .chain(&finding.launches)
        .cloned()
        .collect();
    let is_rolled = batches.iter().any(|it| it.replaces_running);
    let stalls = if is_rolled {
        workload.stalls.as_ref()
    } else {
        None
    };
    if reason.is_none() && stalls.is_none() && launches.is_empty() {
        return Arc::clone(finding);
    }
    planner.share(Finding {
        reason: reason.map(str::to_owned).or(finding.reason.clone()),
        launches: launches.into_iter().collect(),
        stalls: stalls.cloned(),
        ..(**finding).clone()
    })
}
