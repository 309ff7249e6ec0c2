//! A plan on a terminal. The verdict comes first, then the findings, worst first.
//! Workloads with the same finding share an entry.

use std::collections::HashMap;

use super::report::PlanReport;
use super::{pools, wording};
use crate::cli::error::CommandError;
use crate::cli::flags::policies::PolicyOrigin;
use crate::cli::report::output::counted;
use crate::cli::report::terminal::{Report, Style};
use crate::preview::planner::{Count, Row};

/// Of the workloads in one entry, so many are named.
const MAX_NAMED: usize = 5;

/// With `is_full`, every workload is named.
pub fn print(plan: &PlanReport, is_full: bool) -> Result<(), CommandError> {
    let mut report = Report::new();
    report.line(Style::Bold, &wording::summary(plan));
    if plan.policy == PolicyOrigin::None {
        report.wrapped(Style::Dim, wording::NO_POLICY);
    }
    let (heading, blocked) = wording::blocked(plan.drain);
    report.section(heading, &blocked);
    let entries = entries(wording::shown(plan, is_full));
    if !entries.is_empty() {
        report.line(Style::Plain, "");
    }
    for rows in entries {
        write_entry(
            &mut report,
            &rows,
            if is_full { usize::MAX } else { MAX_NAMED },
        )?;
    }
    report.section("Not judged", &wording::unjudged(plan.not_judged));
    for (heading, lines) in wording::drain_costs(plan.drain) {
        report.section(heading, &lines);
    }
    // A drain looks at too few pods to say anything of the rules.
    if !plan.unmatched_rules.is_empty() && plan.drain.is_none() {
        report.heading("Rules that match no pod");
        let cells = plan
            .unmatched_rules
            .iter()
            .map(|rule| vec![rule.id.clone(), rule.location.to_string()]);
        report.table(
            &cells
                .map(|cells| (Style::Yellow, cells))
                .collect::<Vec<_>>(),
        );
    }
    if !plan.pools.is_empty() {
        report.heading(wording::POOLS_HEADING);
        report.table(&pools::rows(plan.pools));
    }
    for warning in plan.pool_warnings {
        report.wrapped(Style::Red, &format!("  warning: {warning}"));
    }
    report.finish()
}

fn entries<'p>(rows: Vec<&'p Row<'p>>) -> Vec<Vec<&'p Row<'p>>> {
    let mut positions = HashMap::new();
    let mut entries: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        let position = *positions
            .entry((&row.finding, row.has_trouble()))
            .or_insert(entries.len());
        match entries.get_mut(position) {
            Some(entry) => entry.push(row),
            None => entries.push(vec![row]),
        }
    }
    entries
}

fn write_entry(report: &mut Report, rows: &[&Row], most_named: usize) -> Result<(), CommandError> {
    let Some(first) = rows.first() else {
        return Ok(());
    };
    let style = if first.has_trouble() {
        Style::Red
    } else {
        Style::Bold
    };
    for row in rows.iter().take(most_named) {
        report.wrapped(
            style,
            &format!(
                "{}: {}",
                row.name,
                wording::verdict(&row.finding, row.count)
            ),
        );
        report.flush_if_long()?;
    }
    if rows.len() > most_named {
        let mut rest = Count::default();
        for row in rows.iter().skip(most_named) {
            rest.add(row.count);
        }
        let more = counted(rows.len() - most_named, "more workload");
        report.wrapped(
            style,
            &format!(
                "And {more}, which --full names: {}",
                wording::verdict(&first.finding, rest)
            ),
        );
    }
    for line in wording::lines(&first.finding) {
        report.wrapped(Style::of_change(&line), &format!("  {line}"));
    }
    Ok(())
}
