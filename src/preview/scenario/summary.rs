//! Adds the batches up to a plan's rows and totals.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::batch::{Batch, Count};
use super::bearing::Bearing;
use super::context::Planner;
use super::drain::Drain;
use super::findings::Findings;
use super::nodes_needed::NodesNeeded;
use super::pool_load::PoolLoads;
use super::question::{Question, Scenario};
use super::workload_plan::WorkloadPlan;
use crate::kube::meta::kind::Kind;
use crate::policy::Rule;
use crate::preview::admission::server::AdmissionMode;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scheduler::{Cause, NodeId};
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
    pub loss: Option<Loss<'s>>,
    pub upgrade: Option<Upgrade>,
    pub is_about_scale: bool,
    /// How many times the scenario was played.
    pub runs: usize,
    /// The workloads that would have no ready pod for a while.
    pub interrupted: Vec<&'s WorkloadName>,
    /// StatefulSets whose pods are made again only once their dead Node is deleted.
    pub waits: Vec<&'s WorkloadName>,
    pub nodes_needed: Vec<NodesNeeded>,
    /// Stored pods that the registrations leave out.
    pub left_out: usize,
    /// Stored pods with neither a template nor a receipt.
    pub guessed: usize,
}

/// The part of a plan that only a loss has.
#[derive(Serialize)]
pub struct Loss<'s> {
    pub nodes: Vec<String>,
    /// The workloads that are left with no pod, or with fewer than their budget demands.
    pub down: Vec<&'s WorkloadName>,
}

/// The part of a plan that only an upgrade has.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    pub nodes: Vec<String>,
    pub stuck_at: Vec<String>,
}

/// What becomes of some of a workload's pods.
#[derive(Clone)]
pub struct Row<'s> {
    pub name: &'s WorkloadName,
    pub finding: Arc<Finding>,
    pub count: Count,
    /// In how many runs some of them fell short.
    pub short_in: usize,
    pub cause: Option<Cause>,
    /// Why the workload is not to be restarted, whatever becomes of its pods.
    pub no_restart: Option<&'static str>,
}

impl<'s> Plan<'s> {
    pub(super) fn of(
        workloads: &[WorkloadPlan<'s>],
        planner: &Planner<'s>,
        question: &Question,
        scenario: &Scenario,
        findings: Findings,
        pools: PoolLoads,
    ) -> Self {
        let scheduler = planner.scheduler;
        let snapshot = scheduler.snapshot;
        let names = |nodes: &BTreeSet<NodeId>| {
            let names: BTreeSet<&str> = nodes
                .iter()
                .filter_map(|it| scheduler.index.node(*it))
                .map(|it| it.name())
                .collect();
            names.into_iter().map(str::to_owned).collect()
        };
        let named = |positions: &BTreeSet<usize>| {
            positions
                .iter()
                .filter_map(|it| workloads.get(*it))
                .map(|it| it.name)
                .collect()
        };
        let mut interrupted = findings.interrupted;
        interrupted.extend(
            (0..workloads.len())
                .filter(|it| workloads.get(*it).is_some_and(|it| it.is_interrupted)),
        );
        let drained = &scenario.drained | &scenario.upgraded;
        let mut plan = Self {
            pools,
            is_about_scale: !question.scale.is_empty(),
            runs: findings.sampled.runs,
            interrupted: named(&interrupted),
            waits: named(&findings.waits),
            nodes_needed: NodesNeeded::all_of(&findings.cure, scheduler),
            drain: (!drained.is_empty()).then(|| Drain {
                nodes: names(&drained),
                ..findings.drain
            }),
            loss: (!question.lose.is_empty()).then(|| Loss {
                nodes: names(&scenario.lost()),
                down: named(&findings.down),
            }),
            upgrade: question.upgrade.as_ref().map(|_| Upgrade {
                nodes: names(&scenario.upgraded),
                stuck_at: names(&findings.sampled.stuck_at),
            }),
            ..Self::default()
        };
        let mut matched: HashSet<usize> = HashSet::new();
        let mut namespaces: HashSet<&str> = HashSet::new();
        for workload in workloads {
            matched.extend(&workload.matched);
            plan.left_out += workload.left_out;
            let in_use = || workload.batches.iter().filter(|it| !it.is_emptied);
            namespaces.extend(in_use().next().map(|_| &*workload.name.namespace));
            for reason in workload
                .unknown
                .iter()
                .chain(in_use().flat_map(|it| &it.unknown))
            {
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
        let bearing = Bearing {
            makes_pods,
            lacks_nodes,
            evicts: question.is_about_nodes(),
            reads_autoscalers: snapshot
                .workloads
                .entries
                .values()
                .any(|it| !it.manifests.is_empty())
                || !question.scale.is_empty(),
            heeds_others: planner.admission != AdmissionMode::Simulated
                && snapshot
                    .workloads
                    .entries
                    .values()
                    .any(|it| !it.manifests.is_empty()),
        };
        let mut of_snapshot = snapshot.not_judged(|kind| bearing.includes(kind, snapshot));
        of_snapshot.retain(|it| {
            !bearing.evicts
                || it
                    .namespace
                    .as_deref()
                    .is_none_or(|name| namespaces.contains(name))
        });
        plan.unjudged.extend(of_snapshot);
        plan.unmatched_rules = planner.rules.clone();
        plan.unmatched_rules
            .retain(|rule| !rule.is_group() && !matched.contains(&rule.number));
        plan
    }

    /// Whether pods are taken off nodes, so that moving is what is meant.
    pub fn is_about_nodes(&self) -> bool {
        self.drain.is_some() || self.loss.is_some()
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
                    short_in: batches
                        .iter()
                        .fold(0, |runs, it| runs | it.short_runs)
                        .count_ones() as usize,
                    cause: batches
                        .iter()
                        .map(|it| it.cause)
                        .find(|it| *it != Cause::Unknown),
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
    let short = batches
        .iter()
        .filter(|it| it.reason.is_some() && it.count.no_room + it.count.at_risk > 0)
        .min_by_key(|it| it.count.no_room == 0);
    let victims: BTreeSet<&String> = batches.iter().flat_map(|it| &it.victims).collect();
    let preempted = batches.iter().any(|it| it.preempted > 0);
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
    if short.is_none()
        && victims.is_empty()
        && !preempted
        && stalls.is_none()
        && launches.is_empty()
    {
        return Arc::clone(finding);
    }
    planner.share(Finding {
        reason: short
            .and_then(|it| it.reason.as_deref())
            .map(str::to_owned)
            .or(finding.reason.clone()),
        advice: short
            .and_then(|it| it.advice.clone())
            .or(finding.advice.clone()),
        victims: victims.into_iter().cloned().collect(),
        preempted,
        launches: launches.into_iter().collect(),
        stalls: stalls.cloned(),
        ..(**finding).clone()
    })
}
