//! What `plan` prints.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::error::CommandError;
use super::inputs::ReportFormat;
use super::output::{counted, print_json_as};
use super::terminal::{Report, Style};
use crate::preview::survey::{Count, Fate, Finding, Survey};

/// The whole of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlanReport<'s> {
    #[serde(serialize_with = "rows")]
    workloads: &'s BTreeMap<Finding, Count>,
    unmatched_rules: Vec<&'s str>,
    totals: Totals,
}

/// Some of one workload's pods.
#[derive(Serialize)]
struct WorkloadRow<'s> {
    namespace: &'s str,
    kind: &'s str,
    name: &'s str,
    outcome: Fate,
    pods: usize,
    unplaced: usize,
    details: Vec<&'s str>,
}

/// Pods, by what becomes of them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals {
    pods: usize,
    changed: usize,
    denied: usize,
    no_node: usize,
    unchanged: usize,
    finished: usize,
    unplaced: usize,
}

pub fn print(survey: &Survey, format: ReportFormat) -> Result<(), CommandError> {
    match format {
        ReportFormat::Text => print_text(survey),
        ReportFormat::Json => {
            let report = PlanReport {
                workloads: &survey.findings,
                unmatched_rules: survey
                    .unmatched_rules()
                    .iter()
                    .map(|rule| &*rule.id)
                    .collect(),
                totals: Totals::of(survey),
            };
            print_json_as(&report, RowToALine::default())
        }
    }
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
        outcome: finding.fate,
        pods: count.pods,
        unplaced: count.unplaced,
        details: finding.details.lines().collect(),
    }))
}

impl Totals {
    fn of(survey: &Survey) -> Self {
        let mut all = Count::default();
        for count in survey.totals.values() {
            all.add(*count);
        }
        let pods = |fate| survey.totals.get(&fate).map_or(0, |count| count.pods);
        Self {
            pods: all.pods,
            changed: pods(Fate::Changed),
            denied: pods(Fate::Denied),
            no_node: pods(Fate::NoNode),
            unchanged: pods(Fate::Unchanged),
            finished: pods(Fate::Finished),
            unplaced: all.unplaced,
        }
    }
}

fn print_text(survey: &Survey) -> Result<(), CommandError> {
    let mut report = Report::new();
    for (finding, count) in &survey.findings {
        let Finding {
            namespace,
            kind,
            name,
            fate,
            details,
        } = finding;
        let mut line = format!(
            "{kind} {namespace}/{name}: {} {}",
            counted(count.pods, "pod"),
            phrase(*fate)
        );
        if count.unplaced > 0 {
            line += &format!(" ({} running without placement)", count.unplaced);
        }
        let style = match fate {
            Fate::Denied | Fate::NoNode => Style::Red,
            Fate::Changed | Fate::Unchanged | Fate::Finished => Style::Bold,
        };
        report.line(style, &line);
        for line in details.lines() {
            report.change(2, line);
        }
        report.flush_if_long()?;
    }
    let mut unmatched = Vec::new();
    for rule in survey.unmatched_rules() {
        unmatched.push((
            Style::Yellow,
            vec![rule.id.clone(), rule.location.to_string()],
        ));
    }
    if !unmatched.is_empty() {
        report.heading("Rules that match no pod");
        report.table(&unmatched);
    }
    let gap = if survey.findings.is_empty() && unmatched.is_empty() {
        ""
    } else {
        "\n"
    };
    report.line(Style::Bold, &format!("{gap}{}", summary(survey)));
    report.finish()
}

fn summary(survey: &Survey) -> String {
    let totals = Totals::of(survey);
    let mut parts = Vec::new();
    for (fate, pods, is_always_shown) in [
        (Fate::Changed, totals.changed, true),
        (Fate::Denied, totals.denied, true),
        (Fate::NoNode, totals.no_node, survey.has_nodes()),
        (Fate::Unchanged, totals.unchanged, true),
        (Fate::Finished, totals.finished, false),
    ] {
        if pods > 0 || is_always_shown {
            parts.push(format!("{pods} {}", phrase(fate)));
        }
    }
    let mut line = format!("{}: {}", counted(totals.pods, "pod"), parts.join(", "));
    if totals.unplaced > 0 {
        line += &format!("; {} running without placement", totals.unplaced);
    }
    line
}

fn phrase(fate: Fate) -> &'static str {
    match fate {
        Fate::Changed => "would change",
        Fate::Denied => "would be denied",
        Fate::NoNode => "would have no node",
        Fate::Unchanged => "unchanged",
        Fate::Finished => "finished",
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
