//! A plan as a pull request's comment. Failures come first.

use super::report::PlanReport;
use super::{pools, wording};
use crate::cli::error::CommandError;
use crate::cli::flags::policies::PolicyOrigin;
use crate::cli::report::terminal::{Report, Style};

/// A comment has a limit on its size. `-o json` has every row.
const MAX_ROWS: usize = 100;

pub fn print(plan: &PlanReport) -> Result<(), CommandError> {
    let mut out = vec![format!(
        "### podberth plan\n\n**{}**",
        wording::summary(plan)
    )];
    if plan.policy == PolicyOrigin::None {
        out.push(format!("\n{}", wording::NO_POLICY));
    }
    let rows = wording::shown(plan, false);
    if !rows.is_empty() {
        out.push("\n| Workload | Result | Details |\n|---|---|---|".to_owned());
    }
    for row in rows.iter().take(MAX_ROWS) {
        let details: Vec<String> = wording::lines(&row.finding)
            .iter()
            .map(|line| code(line))
            .collect();
        let stress = if row.has_trouble() { "**" } else { "" };
        let verdict = wording::verdict(&row.finding, row.count);
        out.push(format!(
            "| {} | {stress}{verdict}{stress} | {} |",
            code(&row.name.to_string()),
            details.join("<br>")
        ));
    }
    if rows.len() > MAX_ROWS {
        out.push(format!("\nAnd {} more rows.", rows.len() - MAX_ROWS));
    }
    let mut sections = vec![wording::blocked(plan.drain)];
    sections.push(("Too small", plan.pool_warnings.to_vec()));
    sections.push(("Not judged", wording::unjudged(plan.not_judged)));
    sections.extend(wording::drain_costs(plan.drain));
    if plan.drain.is_none() {
        sections.push((
            "Rules that match no pod",
            plan.unmatched_rules
                .iter()
                .map(|rule| rule.id.clone())
                .collect(),
        ));
    }
    for (heading, items) in sections {
        if !items.is_empty() {
            out.push(format!("\n#### {heading}\n"));
            out.extend(
                items
                    .iter()
                    .take(MAX_ROWS)
                    .map(|item| format!("- {}", code(item))),
            );
        }
    }
    if !plan.pools.is_empty() {
        out.push(format!("\n#### {}\n", wording::POOLS_HEADING));
        for (index, (_, cells)) in pools::rows(plan.pools).iter().enumerate() {
            let cells: Vec<String> = cells.iter().map(|cell| code(cell)).collect();
            out.push(format!("| {} |", cells.join(" | ")));
            if index == 0 {
                out.push(format!("|{}", "---|".repeat(cells.len())));
            }
        }
    }
    let mut report = Report::new();
    for line in out.join("\n").lines() {
        report.line(Style::Plain, line);
    }
    report.finish()
}

/// Someone's text must not become markup, a link or a mention.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!(
        "`{}`",
        text.replace('`', "'")
            .replace('|', "\\|")
            .replace('\n', " ")
    )
}
