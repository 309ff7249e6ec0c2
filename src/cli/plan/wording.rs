//! The sentences of a plan, for a terminal or a pull request.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::report::{PlanReport, Totals};
use crate::cli::report::output::counted;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::planner::drain::{Drain, DrainProblem};
use crate::preview::planner::{Count, Row};
use crate::preview::snapshot::Unjudged;

pub const POOLS_HEADING: &str = "Pools: requests before -> after / allocatable";

pub fn worst_first<'p>(rows: &'p [Row<'p>]) -> Vec<&'p Row<'p>> {
    let mut rows: Vec<&Row> = rows.iter().collect();
    rows.sort_by_key(|row| {
        (
            !row.finding.outcome.is_failure(),
            row.count.no_room == 0,
            !row.has_trouble(),
            row.finding.outcome,
        )
    });
    rows
}

/// `3 pods would change (1 has no room)`.
pub fn verdict(finding: &Finding, count: Count) -> String {
    let pods = if count.pods == 0 {
        "later pods".to_owned()
    } else {
        counted(count.pods, "pod")
    };
    let mut asides = asides(count);
    if finding.guessed {
        asides.push("a guess: no template or receipt".to_owned());
    }
    let verdict = format!("{pods} {}", phrase(finding.outcome));
    if asides.is_empty() {
        verdict
    } else {
        format!("{verdict} ({})", asides.join("; "))
    }
}

/// What keeps the pods from running.
pub fn trouble_lines(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::from_iter(finding.reason.iter().map(|why| format!("why: {why}")));
    lines.extend(finding.stalls.iter().map(|why| format!("stalls: {why}")));
    lines
}

pub fn lines(finding: &Finding) -> Vec<String> {
    let mut lines = trouble_lines(finding);
    lines.extend(finding.split.iter().map(|split| format!("split: {split}")));
    lines.extend_from_slice(&finding.details);
    if !finding.launches.is_empty() {
        lines.push(format!(
            "no node fits now, and {} may launch one",
            finding.launches.join(" or ")
        ));
    }
    lines.extend_from_slice(&finding.audited);
    lines.extend(
        finding
            .warnings
            .iter()
            .map(|warning| format!("warning: {warning}")),
    );
    lines
}

/// A line for each reason.
pub fn unjudged(all: &BTreeSet<Unjudged>) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, (&str, usize)> = BTreeMap::new();
    for it in all {
        by_reason.entry(&it.reason).or_insert((&it.object, 0)).1 += 1;
    }
    let line = |(reason, (first, count))| match count {
        1 => format!("{first}: {reason}"),
        _ => format!("{first} and {} more: {reason}", count - 1),
    };
    by_reason.into_iter().map(line).collect()
}

/// Headings, each with its lines.
pub fn drain_sections(drain: Option<&Drain>) -> Vec<(&'static str, Vec<String>)> {
    let Some(drain) = drain else {
        return Vec::new();
    };
    let lines = |all: &BTreeSet<DrainProblem>| {
        all.iter()
            .map(|it| format!("{}: {}", it.object, it.reason))
            .collect()
    };
    let mut flags = Vec::new();
    if !drain.flags.is_empty() {
        flags.push(Vec::from_iter(drain.flags.iter().copied()).join(" "));
    }
    vec![
        ("What would block the drain", lines(&drain.blocked)),
        ("What would be lost", lines(&drain.lost)),
        ("kubectl drain needs", flags),
    ]
}

pub fn summary(plan: &PlanReport) -> String {
    let Totals {
        all,
        changed,
        denied,
        no_node,
        unchanged,
        finished,
    } = plan.totals;
    let mut parts = Vec::new();
    for (outcome, pods, is_always_shown) in [
        (Outcome::Changed, changed, true),
        (Outcome::Denied, denied, true),
        (Outcome::NoNode, no_node, plan.knows_nodes),
        (Outcome::Unchanged, unchanged, true),
        (Outcome::Finished, finished, false),
    ] {
        if pods > 0 || is_always_shown {
            parts.push(format!("{pods} {}", phrase(outcome)));
        }
    }
    let mut clauses = vec![format!(
        "{}: {}",
        counted(all.pods, "pod"),
        parts.join(", ")
    )];
    clauses.extend(asides(all));
    if let Some(drain) = plan.drain {
        let stranded = denied + no_node + all.no_room;
        let nodes = counted(drain.nodes.len(), "node");
        clauses = vec![format!(
            "Draining {nodes} evicts {}, of which {stranded} would not come back",
            counted(all.pods, "pod")
        )];
        clauses.extend(asides(Count {
            at_risk: all.at_risk,
            preempts: all.preempts,
            ..Count::default()
        }));
        if !drain.blocked.is_empty() {
            clauses.push("the drain would not end".to_owned());
        }
    }
    let stalled: HashSet<_> = plan
        .workloads
        .iter()
        .filter(|row| row.finding.stalls.is_some())
        .map(|row| row.name)
        .collect();
    if !stalled.is_empty() {
        clauses.push(format!("{} would stall", counted(stalled.len(), "rollout")));
    }
    if !plan.not_judged.is_empty() {
        clauses.push(format!("{} not judged", plan.not_judged.len()));
    }
    clauses.join("; ")
}

fn asides(count: Count) -> Vec<String> {
    let mut asides = Vec::new();
    for (pods, what) in [
        (count.no_room, "would have no room"),
        (count.at_risk, "at risk"),
        (count.preempts, "would preempt others"),
        (count.unplaced, "running without placement"),
        (count.must_move, "must move"),
    ] {
        if pods > 0 {
            asides.push(format!("{pods} {what}"));
        }
    }
    asides
}

fn phrase(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Changed => "would change",
        Outcome::Denied => "would be denied",
        Outcome::NoNode => "would have no node",
        Outcome::Unchanged => "unchanged",
        Outcome::Finished => "finished",
    }
}
