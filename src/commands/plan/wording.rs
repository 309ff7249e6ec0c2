//! The sentences of a plan, for a terminal or a pull request.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::report::{PlanReport, Totals};
use crate::commands::report::words::counted;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scenario::{Count, Row};
use crate::preview::snapshot::Unjudged;

pub const NO_POLICY: &str =
    "No policy is named or installed, so the pods are judged as they are written.";
pub const POOLS_HEADING: &str = "Pools: requests before -> after / allocatable";

fn worst_first<'p>(rows: &'p [Row<'p>]) -> Vec<&'p Row<'p>> {
    let mut rows: Vec<&Row> = rows.iter().collect();
    rows.sort_by_key(|row| {
        (
            !row.finding.outcome.is_failure(),
            row.count.no_room == 0,
            !row.has_trouble(),
            row.count.preempts == 0,
            row.finding.outcome,
        )
    });
    rows
}

/// The rows that a report shows. The pods that a drain only moves are in the verdict's count.
pub fn shown<'p>(plan: &PlanReport<'p>, is_full: bool) -> Vec<&'p Row<'p>> {
    let mut rows = worst_first(plan.workloads);
    if plan.is_about_nodes() && !is_full {
        rows.retain(|row| {
            row.has_trouble()
                || row.count.preempts > 0
                || row.finding.preempted
                || !lines(&row.finding).is_empty()
        });
    }
    rows
}

/// `3 pods would change`, or `1 of its 3 pods would wait`. With `are_moved`, they replace pods that have had to leave their nodes.
pub fn verdict(finding: &Finding, count: Count, are_moved: bool) -> String {
    let pods = if count.pods == 0 {
        "later pods".to_owned()
    } else {
        counted(count.pods, "pod")
    };
    let some = |part: usize, what: &str| {
        if part == count.pods {
            format!("{pods} {what}")
        } else {
            format!("{part} of its {pods} {what}")
        }
    };
    let mut rest = count;
    if are_moved {
        (rest.must_move, rest.unplaced) = (0, 0);
    }
    let verdict = if finding.outcome.is_failure() {
        format!(
            "{pods} {}",
            if are_moved && finding.outcome == Outcome::NoNode {
                "would not come back"
            } else {
                phrase(finding.outcome)
            }
        )
    } else if count.no_room > 0 {
        some(std::mem::take(&mut rest.no_room), "would wait")
    } else if count.at_risk > 0 {
        some(std::mem::take(&mut rest.at_risk), "might wait")
    } else if finding.preempted {
        format!("{pods} would be preempted, and made again")
    } else if count.preempts > 0 && finding.outcome == Outcome::Unchanged {
        some(std::mem::take(&mut rest.preempts), "would preempt others")
    } else if are_moved && count.must_move > 0 {
        format!(
            "{pods} would move to {}",
            if count.pods == 1 {
                "another node"
            } else {
                "other nodes"
            }
        )
    } else {
        format!("{pods} {}", phrase(finding.outcome))
    };
    let mut asides = asides(rest);
    if finding.preempted && (finding.outcome.is_failure() || count.no_room + count.at_risk > 0) {
        asides.push("after a preemption".to_owned());
    }
    if finding.guessed {
        asides.push("a guess: no template or receipt".to_owned());
    }
    if asides.is_empty() {
        verdict
    } else {
        format!("{verdict} ({})", asides.join("; "))
    }
}

/// So many of the items, and then how many more there are.
pub fn first_few(mut items: Vec<String>, most: usize) -> Vec<String> {
    if let Some(more @ 2..) = items.len().checked_sub(most) {
        items.truncate(most);
        items.push(format!("and {more} more"));
    }
    items
}

/// What keeps the pods from running.
pub fn trouble_lines(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::from_iter(finding.reason.iter().map(|why| format!("why: {why}")));
    lines.extend(
        finding
            .advice
            .iter()
            .filter(|advice| {
                !finding
                    .reason
                    .as_ref()
                    .is_some_and(|it| it.ends_with(*advice))
            })
            .map(|advice| format!("cure: {advice}")),
    );
    if !finding.victims.is_empty() {
        lines.push(format!(
            "preempts: {}",
            first_few(finding.victims.clone(), 5).join(", ")
        ));
    }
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

/// The line that a report opens with.
pub fn summary(plan: &PlanReport) -> String {
    let Totals {
        all,
        changed,
        denied,
        no_node,
        unchanged,
        finished,
    } = plan.totals;
    let stranded = denied + no_node + all.no_room;
    let pods = counted(all.pods, "pod");
    let mut clauses = Vec::new();
    if plan.is_about_nodes() {
        let upgraded = plan.upgrade.map_or(0, |it| it.nodes.len());
        let drained = plan.drain.map_or(0, |it| it.nodes.len()) - upgraded;
        let lost = plan.loss.map_or(0, |it| it.nodes.len());
        let deeds = [
            ("losing", lost),
            ("draining", drained),
            ("upgrading", upgraded),
        ]
        .into_iter()
        .filter(|(_, nodes)| *nodes > 0);
        let mut deeds =
            Vec::from_iter(deeds.map(|(deed, nodes)| format!("{deed} {}", counted(nodes, "node"))))
                .join(" and ");
        if let Some(first) = deeds.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        let verb = if lost > 0 { "takes" } else { "evicts" };
        clauses.push(format!(
            "{deeds} {verb} {pods}, of which {stranded} would not come back"
        ));
        if let Some(down @ 1..) = plan.loss.map(|it| it.down.len()) {
            clauses.push(format!("{} would be down", counted(down, "workload")));
        }
        clauses.extend(asides(Count {
            at_risk: all.at_risk,
            preempts: all.preempts,
            ..Count::default()
        }));
        if let Some(nodes @ 1..) = plan.upgrade.map(|it| it.stuck_at.len()) {
            clauses.push(format!(
                "the upgrade would stop at {}",
                counted(nodes, "node")
            ));
        } else if plan.drain.is_some_and(|it| !it.blocked.is_empty()) {
            clauses.push("the drain would not end".to_owned());
        }
    } else {
        let mut parts = Vec::new();
        for (count, outcome) in [(denied, Outcome::Denied), (no_node, Outcome::NoNode)] {
            if count > 0 {
                parts.push(format!("{count} {}", phrase(outcome)));
            }
        }
        parts.extend(asides(all));
        let well = (changed + unchanged).saturating_sub(all.no_room + all.at_risk + all.preempts);
        // With anything not judged, it is not known that they would run.
        let (well, what) = if plan.not_judged.is_empty() {
            (well, "would run")
        } else {
            (unchanged, "unchanged")
        };
        for (count, what) in [
            (changed, phrase(Outcome::Changed)),
            (well, what),
            (finished, phrase(Outcome::Finished)),
        ] {
            if count > 0 {
                parts.push(format!("{count} {what}"));
            }
        }
        clauses.push(if parts.is_empty() {
            pods
        } else {
            format!("{pods}: {}", parts.join(", "))
        });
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
    if (2..100).contains(&plan.runs) {
        clauses.push(format!(
            "only {} runs, as there are so many pods",
            plan.runs
        ));
    }
    if !plan.not_judged.is_empty() {
        clauses.push(format!("{} not judged", plan.not_judged.len()));
    }
    format!("{}. {}", headline(plan), clauses.join("; "))
}

fn headline(plan: &PlanReport) -> &'static str {
    let any_row = |has: fn(&Row) -> bool| plan.workloads.iter().any(has);
    let is_blocked = plan.drain.is_some_and(|drain| !drain.blocked.is_empty())
        || plan.upgrade.is_some_and(|it| !it.stuck_at.is_empty());
    if plan.is_well {
        "All is well"
    } else if is_blocked
        || any_row(|row| {
            row.finding.outcome.is_failure()
                || row.count.no_room > 0
                || row.finding.stalls.is_some()
        })
    {
        "Not safe"
    } else if any_row(|row| row.count.at_risk + row.count.preempts > 0) {
        "At risk"
    } else if !plan.not_judged.is_empty() {
        "Not all was judged"
    } else {
        "Placement would change"
    }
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
