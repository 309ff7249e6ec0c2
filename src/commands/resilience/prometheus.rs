//! The verdicts in Prometheus' text format.

use std::time::Duration;

use crate::preview::scenario::resilience::Resilience;
use crate::preview::scenario::verdict::{ScenarioKind, Verdict};

pub fn text(found: &Resilience, read_at: Duration) -> String {
    let mut by_verdict = Vec::new();
    for (kind_name, kind) in ScenarioKind::NAMED {
        for (name, verdict) in Verdict::NAMED {
            let count = found
                .scenarios
                .iter()
                .filter(|it| (it.kind, it.verdict) == (kind, verdict))
                .count();
            by_verdict.push((labels(&[("kind", kind_name), ("verdict", name)]), count));
        }
    }
    let failing = found
        .scenarios
        .iter()
        .filter(|it| it.verdict.is_finding())
        .map(|it| {
            (
                labels(&[
                    ("kind", it.kind.name()),
                    ("name", &it.name),
                    ("verdict", it.verdict.name()),
                ]),
                it.stranded.iter().map(|it| it.pods).sum(),
            )
        });
    let of_pools = |value: fn(usize, usize) -> usize| {
        found
            .pools
            .iter()
            .map(|it| (labels(&[("pool", &it.name)]), value(it.nodes, it.spare)))
            .collect()
    };
    let mut text = String::new();
    for (name, help, series) in [
        (
            "scenarios",
            "Scenarios, by their kind and verdict.",
            by_verdict,
        ),
        (
            "stranded_pods",
            "For each scenario that has a finding, the pods that would not come back.",
            failing.collect(),
        ),
        (
            "pool_nodes",
            "The nodes of each pool.",
            of_pools(|nodes, _| nodes),
        ),
        (
            "pool_spare_nodes",
            "How many of them could go with every pod still running.",
            of_pools(|_, spare| spare),
        ),
        (
            "not_judged",
            "Objects and checks that were skipped.",
            vec![(String::new(), found.not_judged.len())],
        ),
        (
            "timestamp_seconds",
            "When the cluster was read.",
            vec![(String::new(), read_at.as_secs() as usize)],
        ),
    ] {
        let name = format!("podberth_resilience_{name}");
        text += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
        for (labels, value) in series {
            text += &format!("{name}{labels} {value}\n");
        }
    }
    text
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped = |value: &str| {
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace(char::is_control, " ")
    };
    format!(
        "{{{}}}",
        Vec::from_iter(
            pairs
                .iter()
                .map(|(name, value)| format!("{name}=\"{}\"", escaped(value)))
        )
        .join(",")
    )
}
