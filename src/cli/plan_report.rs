//! What `plan` finds, and the forms of it that programs read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::error::CommandError;
use super::output::{print, print_json_as, printable};
use crate::kube::kind::Workload;
use crate::kube::syntax;
use crate::policy::Rule;
use crate::preview::pool_load::PoolLoad;
use crate::preview::survey::Survey;
use crate::preview::tally::{Count, Fate, Finding, Story};
use crate::preview::unjudged::Unjudged;
use crate::preview::world::World;

/// The whole of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport<'s> {
    #[serde(serialize_with = "rows")]
    pub workloads: &'s BTreeMap<Finding, Count>,
    #[serde(serialize_with = "rule_names")]
    pub unmatched_rules: Vec<&'s Rule>,
    pub totals: Totals,
    pub not_judged: &'s BTreeSet<Unjudged>,
    pub pools: &'s [PoolLoad],
    pub pool_warnings: Vec<String>,
    #[serde(skip)]
    pub knows_nodes: bool,
}

/// Some of one workload's pods.
#[derive(Serialize)]
struct WorkloadRow<'s> {
    namespace: &'s str,
    kind: &'s str,
    name: &'s str,
    #[serde(flatten)]
    count: Count,
    #[serde(flatten)]
    story: &'s Story,
}

/// Pods, by what becomes of them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub pods: usize,
    pub changed: usize,
    pub denied: usize,
    pub no_node: usize,
    pub unchanged: usize,
    pub finished: usize,
    pub unplaced: usize,
    pub must_move: usize,
}

impl<'s> PlanReport<'s> {
    pub fn of(survey: &'s Survey, world: &'s World) -> Self {
        Self {
            workloads: &survey.tally.findings,
            unmatched_rules: survey.unmatched_rules(),
            totals: Totals::of(survey),
            not_judged: &world.unjudged,
            pools: &survey.judge.loads.pools,
            pool_warnings: survey.judge.loads.warnings(),
            knows_nodes: survey.judge.fleet.is_known(),
        }
    }

    pub fn print_json(&self) -> Result<(), CommandError> {
        print_json_as(self, RowToALine::default())
    }

    /// A restart would take down a workload whose new pods cannot run, so that one gets a comment.
    pub fn print_restarts(&self) -> Result<(), CommandError> {
        let mut worst: BTreeMap<_, Fate> = BTreeMap::new();
        for (
            Finding {
                namespace,
                kind,
                name,
                story,
            },
            count,
        ) in self.workloads
        {
            if story.fate != Fate::Unchanged || count.unplaced + count.must_move > 0 {
                let fate = worst
                    .entry((&**namespace, &**kind, &**name))
                    .or_insert(story.fate);
                *fate = story.fate.min(*fate);
            }
        }
        let mut lines = String::new();
        for ((namespace, kind, name), fate) in worst {
            // The lines are for a shell, and a name in a file can be anything.
            let is_plain =
                syntax::is_namespace_name(namespace) && syntax::dns_subdomain(name).is_ok();
            let can_restart = matches!(
                Workload::named(kind),
                Some(Workload::Deployment | Workload::StatefulSet | Workload::DaemonSet)
            );
            let title = format!("{kind} {namespace}/{name}")
                .escape_debug()
                .to_string();
            lines += &if fate <= Fate::NoNode {
                format!("# {title}: not restarted, as its new pods would not run\n")
            } else if is_plain && can_restart {
                format!(
                    "kubectl -n {namespace} rollout restart {}/{name}\n",
                    kind.to_lowercase()
                )
            } else {
                format!("# {title}: has no rollout; its next pods are placed anew\n")
            };
        }
        print(&printable(&lines))
    }
}

fn rule_names<S: Serializer>(rules: &[&Rule], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rules.iter().map(|rule| &rule.id))
}

/// Each is made as it is written, since there may be one for every pod.
fn rows<S: Serializer>(
    findings: &BTreeMap<Finding, Count>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(|(finding, count)| WorkloadRow {
        namespace: &finding.namespace,
        kind: &finding.kind,
        name: &finding.name,
        count: *count,
        story: &finding.story,
    }))
}

impl Totals {
    fn of(survey: &Survey) -> Self {
        let all = survey.tally.total();
        let pods = |fate| survey.tally.totals.get(&fate).map_or(0, |count| count.pods);
        Self {
            pods: all.pods,
            changed: pods(Fate::Changed),
            denied: pods(Fate::Denied),
            no_node: pods(Fate::NoNode),
            unchanged: pods(Fate::Unchanged),
            finished: pods(Fate::Finished),
            unplaced: all.unplaced,
            must_move: all.must_move,
        }
    }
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
