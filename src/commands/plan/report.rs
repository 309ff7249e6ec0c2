//! What `plan` finds, as programs read it.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::fail_on;
use crate::cli::output::CommandError;
use crate::commands::flags::policies::PolicyOrigin;
use crate::commands::report::json::print_json_as;
use crate::policy::Rule;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scenario::drain::Drain;
use crate::preview::scenario::pool_load::PoolLoad;
use crate::preview::scenario::{Count, Loss, NodesNeeded, Plan, Row, Upgrade};
use crate::preview::scheduler::Cause;
use crate::preview::snapshot::Unjudged;
use crate::preview::snapshot::workloads::WorkloadName;

/// The whole of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport<'p> {
    #[serde(serialize_with = "rows")]
    pub workloads: &'p [Row<'p>],
    #[serde(serialize_with = "rule_names")]
    pub unmatched_rules: &'p [&'p Rule],
    pub totals: Totals,
    pub policy: PolicyOrigin,
    pub not_judged: &'p BTreeSet<Unjudged>,
    pub pools: &'p [PoolLoad],
    pub pool_warnings: &'p [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<&'p Drain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<&'p Loss<'p>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<&'p Upgrade>,
    pub runs: usize,
    pub interrupted: &'p [&'p WorkloadName],
    pub waits: &'p [&'p WorkloadName],
    pub nodes_needed: &'p [NodesNeeded],
    #[serde(skip)]
    pub is_about_scale: bool,
    /// Whether it has no finding, whatever `--fail-on` says.
    #[serde(skip)]
    pub is_well: bool,
}

/// Some of one workload's pods.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadRow<'p> {
    namespace: &'p str,
    kind: &'p str,
    name: &'p str,
    #[serde(flatten)]
    count: Count,
    short_in: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    #[serde(flatten)]
    finding: &'p Finding,
}

/// Pods, by what becomes of them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    #[serde(flatten)]
    pub all: Count,
    pub changed: usize,
    pub denied: usize,
    pub no_node: usize,
    pub unchanged: usize,
    pub finished: usize,
}

impl<'p> PlanReport<'p> {
    pub fn of(plan: &'p Plan, policy: PolicyOrigin) -> Self {
        let pods = |outcome| plan.totals.get(&outcome).map_or(0, |count| count.pods);
        Self {
            workloads: &plan.rows,
            unmatched_rules: &plan.unmatched_rules,
            totals: Totals {
                all: plan.total(),
                changed: pods(Outcome::Changed),
                denied: pods(Outcome::Denied),
                no_node: pods(Outcome::NoNode),
                unchanged: pods(Outcome::Unchanged),
                finished: pods(Outcome::Finished),
            },
            policy,
            not_judged: &plan.unjudged,
            pools: &plan.pools.pools,
            pool_warnings: &plan.pools.warnings,
            drain: plan.drain.as_ref(),
            loss: plan.loss.as_ref(),
            upgrade: plan.upgrade.as_ref(),
            runs: plan.runs,
            is_about_scale: plan.is_about_scale,
            interrupted: &plan.interrupted,
            waits: &plan.waits,
            nodes_needed: &plan.nodes_needed,
            is_well: fail_on::findings(plan, &[]) == 0,
        }
    }

    pub fn is_about_nodes(&self) -> bool {
        self.drain.is_some() || self.loss.is_some()
    }

    pub fn print_json(&self) -> Result<(), CommandError> {
        print_json_as(self, RowToALine::default())
    }
}

fn rule_names<S: Serializer>(rules: &[&Rule], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rules.iter().map(|rule| &rule.id))
}

pub fn rows<S: Serializer>(rows: &[Row], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rows.iter().map(|row| WorkloadRow {
        namespace: &row.name.namespace,
        kind: &row.name.kind,
        name: &row.name.name,
        count: row.count,
        short_in: row.short_in,
        cause: row.cause,
        finding: &row.finding,
    }))
}

/// Compact JSON, but with each item of the first list on a line of its own, for `grep`.
#[derive(Default)]
struct RowToALine {
    open_lists: usize,
    is_past_rows: bool,
}

impl RowToALine {
    fn line_break(&self) -> &'static str {
        if self.open_lists == 1 && !self.is_past_rows {
            "\n"
        } else {
            ""
        }
    }
}

impl Formatter for RowToALine {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open_lists += 1;
        write!(out, "[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        write!(out, "{}{}", if first { "" } else { "," }, self.line_break())
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        write!(out, "{}]", self.line_break())?;
        self.open_lists -= 1;
        self.is_past_rows |= self.open_lists == 0;
        Ok(())
    }
}
