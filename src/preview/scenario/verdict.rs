//! One scenario in brief, as `resilience` lists it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::drain::DrainProblem;
use super::findings::Findings;
use super::nodes_needed::NodesNeeded;
use super::record::VICTIM_IS_LOST;
use super::simulation::Simulation;
use super::summary::Plan;
use crate::preview::advice;
use crate::preview::cluster::PodId;
use crate::preview::scheduler::{Cause, Obstacle};
use crate::preview::snapshot::Unjudged;
use crate::preview::snapshot::workloads::WorkloadName;

/// What a scenario is of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ScenarioKind {
    Node,
    Zone,
    Spot,
    Drain,
    Scale,
}

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Down,
    Blocked,
    Degraded,
    AtRisk,
    NotJudged,
    Launches,
    Ok,
}

/// What became of one scenario.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Played<'s> {
    pub kind: ScenarioKind,
    pub name: String,
    pub verdict: Verdict,
    /// All that hold, so that a worse one cannot hide the one that a gate is for.
    #[serde(skip)]
    pub verdicts: Vec<Verdict>,
    pub runs: usize,
    pub blocked: BTreeSet<DrainProblem>,
    pub down: Vec<&'s WorkloadName>,
    pub interrupted: Vec<&'s WorkloadName>,
    pub waits: Vec<&'s WorkloadName>,
    pub nodes_needed: Vec<NodesNeeded>,
    pub stranded: Vec<Stranded<'s>>,
    /// Pods that fall short in some runs, or that run only by preempting others.
    pub at_risk: Vec<Stranded<'s>>,
    #[serde(skip)]
    pub unjudged: BTreeSet<Unjudged>,
    #[serde(skip)]
    launches: bool,
}

/// Some of a workload's pods that would not run.
#[derive(Serialize)]
pub struct Stranded<'s> {
    #[serde(flatten)]
    pub workload: &'s WorkloadName,
    pub pods: usize,
    pub cause: Cause,
    pub reason: String,
    pub advice: String,
}

/// One entry for each workload and cause.
#[derive(Default)]
struct ByCause<'s>(BTreeMap<(&'s WorkloadName, Cause), Stranded<'s>>);

impl ScenarioKind {
    pub const NAMED: [(&'static str, Self); 5] = [
        ("node", Self::Node),
        ("zone", Self::Zone),
        ("spot", Self::Spot),
        ("drain", Self::Drain),
        ("scale", Self::Scale),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED
            .iter()
            .find(|(_, it)| *it == self)
            .map_or("", |(name, _)| name)
    }
}

impl Verdict {
    pub const NAMED: [(&'static str, Self); 7] = [
        ("down", Self::Down),
        ("blocked", Self::Blocked),
        ("degraded", Self::Degraded),
        ("atRisk", Self::AtRisk),
        ("notJudged", Self::NotJudged),
        ("launches", Self::Launches),
        ("ok", Self::Ok),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED
            .iter()
            .find(|(_, it)| *it == self)
            .map_or("", |(name, _)| name)
    }

    pub fn is_finding(self) -> bool {
        self < Self::Launches
    }
}

impl<'s> ByCause<'s> {
    fn add(
        &mut self,
        workload: &'s WorkloadName,
        pods: usize,
        obstacle: &Obstacle,
        cure: Option<&str>,
    ) {
        if pods > 0 {
            let advice = || {
                cure.map_or_else(
                    || advice::for_obstacle(obstacle, &workload.kind),
                    str::to_owned,
                )
            };
            let new = || Stranded {
                workload,
                pods: 0,
                cause: obstacle.cause,
                reason: obstacle.reason.clone(),
                advice: advice(),
            };
            self.0
                .entry((workload, obstacle.cause))
                .or_insert_with(new)
                .pods += pods;
        }
    }
}

impl<'s> Played<'s> {
    pub fn of_findings(
        kind: ScenarioKind,
        name: &str,
        findings: Findings,
        simulation: &Simulation<'_, 's>,
    ) -> Self {
        let (mut stranded, mut at_risk) = (ByCause::default(), ByCause::default());
        let mut unjudged = BTreeSet::new();
        let workload_of = |pod: PodId| simulation.workload(pod).map(|it| it.name);
        let nodes_needed = NodesNeeded::all_of(&findings.cure, simulation.scheduler);
        let more_nodes = NodesNeeded::advice(&nodes_needed);
        for it in &findings.not_made {
            if let Some(workload) = workload_of(it.pod) {
                stranded.add(workload, it.count, &it.obstacle, None);
            }
        }
        for (pod, (count, obstacle)) in &findings.may_be_refused {
            if let Some(workload) = workload_of(*pod) {
                at_risk.add(workload, *count, obstacle, None);
            }
        }
        let victims = findings
            .sampled
            .pods
            .iter()
            .map(|(pod, it)| (pod, &it.median.preempted));
        for (pod, count) in findings
            .replacements
            .iter()
            .chain(victims)
            .filter(|(_, count)| **count > 0)
        {
            let Some((batch, workload)) = simulation.batch(*pod).zip(workload_of(*pod)) else {
                continue;
            };
            unjudged.extend(
                batch
                    .unknown
                    .iter()
                    .map(|why| Unjudged::new(workload.to_string(), why)),
            );
            if batch.finding.outcome.is_failure() {
                let why = batch
                    .finding
                    .reason
                    .as_ref()
                    .or(batch.finding.details.first());
                stranded.add(
                    workload,
                    *count,
                    &Obstacle::new(batch.cause, why.cloned().unwrap_or_default()),
                    batch.finding.advice.as_deref(),
                );
            }
        }
        for (pod, results) in &findings.sampled.pods {
            let Some(workload) = workload_of(*pod) else {
                continue;
            };
            if !results.median.launched.is_empty() {
                let unknown = simulation
                    .batch(*pod)
                    .and_then(|it| it.unknown_on_new_node());
                unjudged.extend(unknown.map(|why| Unjudged::new(workload.to_string(), why)));
            }
            let cure = Some(&*more_nodes).filter(|_| findings.cure.pods.contains(pod));
            if let Some(obstacle) = &results.obstacle {
                let cure = cure.filter(|_| obstacle.cure.is_none());
                stranded.add(workload, results.median.short, obstacle, cure);
                at_risk.add(workload, results.at_risk, obstacle, cure);
            } else if simulation.old(*pod).is_some() {
                let obstacle = Obstacle::new(Cause::Controller, VICTIM_IS_LOST);
                stranded.add(workload, results.median.preempted, &obstacle, None);
                at_risk.add(workload, results.at_risk, &obstacle, None);
            }
            at_risk.add(
                workload,
                results.median.preempts,
                &Obstacle::new(Cause::Room, PREEMPTS),
                None,
            );
        }
        let named = |positions: &BTreeSet<usize>| {
            positions
                .iter()
                .filter_map(|it| simulation.workloads.get(*it))
                .map(|it| it.name)
                .collect()
        };
        Self {
            kind,
            name: name.to_owned(),
            verdict: Verdict::Ok,
            verdicts: Vec::new(),
            runs: findings.sampled.runs,
            down: named(&findings.down),
            interrupted: named(&findings.interrupted),
            waits: named(&findings.waits),
            launches: findings
                .sampled
                .pods
                .values()
                .any(|it| !it.median.launched.is_empty()),
            blocked: findings.drain.blocked,
            nodes_needed,
            stranded: stranded.0.into_values().collect(),
            at_risk: at_risk.0.into_values().collect(),
            unjudged,
        }
    }

    pub fn of_plan(kind: ScenarioKind, name: &str, plan: Plan<'s>) -> Self {
        let (mut stranded, mut at_risk) = (ByCause::default(), ByCause::default());
        for row in &plan.rows {
            let finding = &row.finding;
            let why = finding
                .reason
                .as_ref()
                .or(finding.details.first())
                .cloned()
                .unwrap_or_default();
            let obstacle = Obstacle::new(row.cause.unwrap_or(Cause::Unknown), why);
            let short = if finding.outcome.is_failure() {
                row.count.pods
            } else {
                row.count.no_room
            };
            stranded.add(row.name, short, &obstacle, finding.advice.as_deref());
            at_risk.add(
                row.name,
                row.count.at_risk,
                &obstacle,
                finding.advice.as_deref(),
            );
            at_risk.add(
                row.name,
                row.count.preempts,
                &Obstacle::new(Cause::Room, PREEMPTS),
                None,
            );
        }
        Self {
            kind,
            name: name.to_owned(),
            verdict: Verdict::Ok,
            verdicts: Vec::new(),
            runs: plan.runs,
            blocked: BTreeSet::new(),
            down: Vec::new(),
            interrupted: plan.interrupted,
            waits: Vec::new(),
            launches: plan.rows.iter().any(|it| !it.finding.launches.is_empty()),
            nodes_needed: plan.nodes_needed,
            stranded: stranded.0.into_values().collect(),
            at_risk: at_risk.0.into_values().collect(),
            unjudged: plan.unjudged,
        }
    }

    /// `is_in_doubt` says that something which bears on it could not be read.
    pub fn settle(&mut self, is_in_doubt: bool) {
        let checks = [
            (!self.down.is_empty(), Verdict::Down),
            (!self.blocked.is_empty(), Verdict::Blocked),
            (!self.stranded.is_empty(), Verdict::Degraded),
            (!self.at_risk.is_empty(), Verdict::AtRisk),
            (is_in_doubt || !self.unjudged.is_empty(), Verdict::NotJudged),
            (self.launches, Verdict::Launches),
        ];
        self.verdicts = checks
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, verdict)| verdict)
            .collect();
        self.verdict = self.verdicts.first().copied().unwrap_or(Verdict::Ok);
    }
}

const PREEMPTS: &str = "it runs only by preempting other pods";
