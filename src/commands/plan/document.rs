//! A plan in words. The verdict comes first, then the findings, worst first. Workloads with the same finding share an entry.

use std::collections::HashMap;

use super::report::PlanReport;
use super::{pools, wording};
use crate::commands::flags::policies::PolicyOrigin;
use crate::commands::report::document::{Bar, Block, Document, Entry};
use crate::commands::report::terminal::Style;
use crate::commands::report::words::counted;
use crate::preview::scenario::drain::DrainProblem;
use crate::preview::scenario::pool_load::{Load, PoolLoad};
use crate::preview::scenario::{Count, NodesNeeded, Row};
use crate::preview::snapshot::workloads::WorkloadName;

/// Of the workloads in one entry or list, so many are named.
pub const MAX_NAMED: usize = 5;

/// With `is_full`, every workload is named, and so are those that a drain only moves.
pub fn of(plan: &PlanReport, is_full: bool, most_named: usize) -> Document {
    let most_named = if is_full { usize::MAX } else { most_named };
    let names = |all: &[&WorkloadName]| {
        wording::first_few(
            all.iter().map(ToString::to_string).collect(),
            most_named.saturating_mul(2),
        )
    };
    let problems = |all: &mut dyn Iterator<Item = &DrainProblem>| {
        let lines = all.map(|it| format!("{}: {}", it.object, it.reason));
        wording::first_few(lines.collect(), most_named.saturating_mul(2))
    };
    let mut blocks = Vec::new();
    if plan.policy == PolicyOrigin::None && !plan.is_about_nodes() {
        blocks.push(Block::Note(wording::NO_POLICY.to_owned()));
    }
    let stuck_at = plan
        .upgrade
        .map(|it| wording::first_few(it.stuck_at.clone(), most_named.saturating_mul(2)));
    blocks.extend([
        Block::List(
            "Left with no pod, or with fewer than their budget demands",
            plan.loss.map(|it| names(&it.down)).unwrap_or_default(),
        ),
        Block::List("The upgrade would stop at", stuck_at.unwrap_or_default()),
        Block::List(
            "What would block the drain",
            problems(&mut plan.drain.iter().flat_map(|it| &it.blocked)),
        ),
        Block::Entries("Workload", entries(plan, is_full, most_named)),
        Block::List(
            "To make room",
            Vec::from_iter(
                (!plan.nodes_needed.is_empty()).then(|| NodesNeeded::advice(plan.nodes_needed)),
            ),
        ),
        Block::List("Not judged", wording::unjudged(plan.not_judged)),
        Block::List("No pod is ready for a while", names(plan.interrupted)),
        Block::List(
            "Made again only once the dead Node is deleted",
            names(plan.waits),
        ),
    ]);
    if let Some(drain) = plan.drain {
        let flags = Vec::from_iter(drain.flags.iter().copied()).join(" ");
        blocks.extend([
            Block::List("What would be lost", problems(&mut drain.lost.iter())),
            Block::List(
                "Evicted against their wish",
                problems(&mut drain.warnings.iter()),
            ),
            Block::List(
                "kubectl drain needs",
                Vec::from_iter(Some(flags).filter(|it| !it.is_empty())),
            ),
        ]);
    }
    if !plan.is_about_nodes() && !plan.is_about_scale {
        let rules = plan
            .unmatched_rules
            .iter()
            .map(|rule| format!("{}  {}", rule.id, rule.location));
        blocks.push(Block::List("Rules that match no pod", rules.collect()));
    }
    blocks.push(Block::Bars("How full each pool is", bars(plan.pools)));
    let rows: Vec<(Style, Vec<String>)> = pools::rows(plan.pools);
    blocks.push(Block::Table(wording::POOLS_HEADING, rows));
    blocks.push(Block::List("Too small", plan.pool_warnings.to_vec()));
    Document {
        command: "plan",
        verdict: wording::summary(plan),
        is_well: plan.is_well,
        blocks,
    }
}

fn entries(plan: &PlanReport, is_full: bool, most_named: usize) -> Vec<Entry> {
    let mut positions = HashMap::new();
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in wording::shown(plan, is_full) {
        let position = *positions
            .entry((&row.finding, row.has_trouble()))
            .or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
        .iter()
        .filter_map(|rows| entry(plan, rows, most_named))
        .collect()
}

fn entry(plan: &PlanReport, rows: &[&Row], most_named: usize) -> Option<Entry> {
    let first = rows.first()?;
    let result = |count, short_in: usize| {
        let verdict = wording::verdict(&first.finding, count, plan.is_about_nodes());
        if (1..plan.runs).contains(&short_in) || (short_in > 0 && count.at_risk > 0) {
            return format!("{verdict}; short in {short_in} of {} runs", plan.runs);
        }
        verdict
    };
    let mut subjects = Vec::from_iter(
        rows.iter()
            .take(most_named)
            .map(|row| (row.name.to_string(), result(row.count, row.short_in))),
    );
    if rows.len() > most_named {
        let mut rest = Count::default();
        for row in rows.iter().skip(most_named) {
            rest.add(row.count);
        }
        subjects.push((
            format!(
                "And {}, which --full names",
                counted(rows.len() - most_named, "more workload")
            ),
            result(rest, 0),
        ));
    }
    Some(Entry {
        subjects,
        lines: wording::lines(&first.finding),
        is_trouble: first.has_trouble(),
    })
}

/// Each pool by its fullest resource, and then the share of all pods that are on spot nodes.
fn bars(pools: &[PoolLoad]) -> Vec<Bar> {
    let mut bars = Vec::new();
    for pool in pools {
        let share = |load: Load, room| load.share_of(room).map_or(0.0, |(share, _)| share);
        bars.push(Bar {
            name: pool.name.clone(),
            before: share(pool.before, pool.allocatable_before),
            after: share(pool.after, pool.allocatable),
        });
    }
    if pools.iter().any(|it| it.spot_nodes > 0) {
        let on_spot = |pods: fn(&PoolLoad) -> usize| {
            let spot: f64 = pools
                .iter()
                .map(|it| pods(it) as f64 * it.spot_nodes as f64 / it.nodes as f64)
                .sum();
            spot / pools.iter().map(|it| pods(it) as f64).sum::<f64>().max(1.0)
        };
        bars.push(Bar {
            name: "The share of pods on spot".to_owned(),
            before: on_spot(|it| it.before.pods),
            after: on_spot(|it| it.after.pods),
        });
    }
    bars
}
