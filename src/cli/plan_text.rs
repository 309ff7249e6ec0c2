//! What `plan` prints for people: on a terminal, or as a pull request's comment. Failures come first.

use std::collections::BTreeMap;

use super::error::CommandError;
use super::output::counted;
use super::plan_pools;
use super::plan_report::{PlanReport, Totals};
use super::terminal::{Report, Style};
use crate::preview::tally::{Count, Fate, Finding, Story};

/// A comment has a limit on its size. `-o json` has every row.
const MAX_MARKDOWN_ROWS: usize = 100;

pub fn print(plan: &PlanReport) -> Result<(), CommandError> {
    let mut report = Report::new();
    for (finding, count) in worst_first(plan) {
        let style = if finding.story.fate <= Fate::NoNode {
            Style::Red
        } else {
            Style::Bold
        };
        report.line(
            style,
            &format!("{}: {}", title(finding), verdict(&finding.story, *count)),
        );
        for line in lines(&finding.story) {
            report.change(2, &line);
        }
        report.flush_if_long()?;
    }
    let unmatched: Vec<_> = plan
        .unmatched_rules
        .iter()
        .map(|rule| {
            (
                Style::Yellow,
                vec![rule.id.clone(), rule.location.to_string()],
            )
        })
        .collect();
    let unjudged: Vec<_> = unjudged(plan)
        .into_iter()
        .map(|line| (Style::Yellow, vec![line]))
        .collect();
    for (heading, rows) in [
        ("Rules that match no pod", &unmatched),
        ("Not judged", &unjudged),
    ] {
        if !rows.is_empty() {
            report.heading(heading);
            report.table(rows);
        }
    }
    report.heading(&summary(plan));
    if !plan.pools.is_empty() {
        report.heading("Pools: requests before -> after / allocatable");
        report.table(&plan_pools::rows(plan.pools));
    }
    for warning in &plan.pool_warnings {
        report.line(Style::Red, &format!("  warning: {warning}"));
    }
    report.finish()
}

pub fn print_markdown(plan: &PlanReport) -> Result<(), CommandError> {
    let mut out = vec![format!("### podberth plan\n\n**{}**", summary(plan))];
    if !plan.workloads.is_empty() {
        out.push("\n| Workload | Result | Details |\n|---|---|---|".to_owned());
    }
    for (finding, count) in worst_first(plan).into_iter().take(MAX_MARKDOWN_ROWS) {
        let details: Vec<String> = lines(&finding.story)
            .iter()
            .map(|line| code(line))
            .collect();
        let stress = if finding.story.fate <= Fate::NoNode {
            "**"
        } else {
            ""
        };
        out.push(format!(
            "| {} | {stress}{}{stress} | {} |",
            code(&title(finding)),
            verdict(&finding.story, *count),
            details.join("<br>")
        ));
    }
    if plan.workloads.len() > MAX_MARKDOWN_ROWS {
        out.push(format!(
            "\nAnd {} more rows.",
            plan.workloads.len() - MAX_MARKDOWN_ROWS
        ));
    }
    let unmatched = plan
        .unmatched_rules
        .iter()
        .map(|rule| rule.id.clone())
        .collect();
    for (heading, items) in [
        ("Too small", plan.pool_warnings.clone()),
        ("Not judged", unjudged(plan)),
        ("Rules that match no pod", unmatched),
    ] {
        if !items.is_empty() {
            out.push(format!("\n#### {heading}\n"));
            out.extend(
                items
                    .iter()
                    .take(MAX_MARKDOWN_ROWS)
                    .map(|item| format!("- {}", code(item))),
            );
        }
    }
    if !plan.pools.is_empty() {
        out.push("\n#### Pools: requests before -> after / allocatable\n".to_owned());
        for (index, (_, cells)) in plan_pools::rows(plan.pools).iter().enumerate() {
            out.push(format!(
                "| {} |",
                cells
                    .iter()
                    .map(|cell| code(cell))
                    .collect::<Vec<_>>()
                    .join(" | ")
            ));
            out.extend((index == 0).then(|| format!("|{}", "---|".repeat(cells.len()))));
        }
    }
    let mut report = Report::new();
    report.line(Style::Plain, &out.join("\n"));
    report.finish()
}

/// Someone's text must not become markup, a link or a mention.
fn code(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!(
            "`{}`",
            text.replace('`', "'")
                .replace('|', "\\|")
                .replace('\n', " ")
        )
    }
}

fn worst_first<'p>(plan: &PlanReport<'p>) -> Vec<(&'p Finding, &'p Count)> {
    let mut rows: Vec<_> = plan.workloads.iter().collect();
    rows.sort_by_key(|(finding, _)| finding.story.fate);
    rows
}

fn title(
    Finding {
        namespace,
        kind,
        name,
        ..
    }: &Finding,
) -> String {
    format!("{kind} {namespace}/{name}")
}

fn verdict(story: &Story, count: Count) -> String {
    let pods = if count.pods == 0 {
        "later pods".to_owned()
    } else {
        counted(count.pods, "pod")
    };
    let mut asides = asides(count.unplaced, count.must_move);
    asides.extend(
        story
            .guessed
            .then(|| "a guess: no template or receipt".to_owned()),
    );
    let asides = if asides.is_empty() {
        String::new()
    } else {
        format!(" ({})", asides.join("; "))
    };
    format!("{pods} {}{asides}", phrase(story.fate))
}

fn asides(unplaced: usize, must_move: usize) -> Vec<String> {
    let all = [
        (unplaced, "running without placement"),
        (must_move, "must move"),
    ];
    all.iter()
        .filter(|(pods, _)| *pods > 0)
        .map(|(pods, what)| format!("{pods} {what}"))
        .collect()
}

fn lines(story: &Story) -> Vec<String> {
    let mut lines = Vec::from_iter(story.reason.iter().map(|why| format!("why: {why}")));
    lines.extend(story.split.iter().map(|split| format!("split: {split}")));
    lines.extend_from_slice(&story.details);
    if !story.launches.is_empty() {
        lines.push(format!(
            "no node fits now, and {} may launch one",
            story.launches.join(" or ")
        ));
    }
    lines.extend_from_slice(&story.audited);
    lines.extend(
        story
            .warnings
            .iter()
            .map(|warning| format!("warning: {warning}")),
    );
    lines
}

/// A line for each reason.
fn unjudged(plan: &PlanReport) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, (&str, usize)> = BTreeMap::new();
    for it in plan.not_judged {
        by_reason.entry(&it.reason).or_insert((&it.object, 0)).1 += 1;
    }
    let line = |(reason, (first, count))| match count {
        1 => format!("{first}: {reason}"),
        _ => format!("{first} and {} more: {reason}", count - 1),
    };
    by_reason.into_iter().map(line).collect()
}

fn summary(plan: &PlanReport) -> String {
    let Totals {
        pods,
        changed,
        denied,
        no_node,
        unchanged,
        finished,
        unplaced,
        must_move,
    } = plan.totals;
    let mut parts = Vec::new();
    for (fate, pods, is_always_shown) in [
        (Fate::Changed, changed, true),
        (Fate::Denied, denied, true),
        (Fate::NoNode, no_node, plan.knows_nodes),
        (Fate::Unchanged, unchanged, true),
        (Fate::Finished, finished, false),
    ] {
        if pods > 0 || is_always_shown {
            parts.push(format!("{pods} {}", phrase(fate)));
        }
    }
    let mut clauses = vec![format!("{}: {}", counted(pods, "pod"), parts.join(", "))];
    clauses.extend(asides(unplaced, must_move));
    if !plan.not_judged.is_empty() {
        clauses.push(format!("{} not judged", plan.not_judged.len()));
    }
    clauses.join("; ")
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
