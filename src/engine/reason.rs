//! Why a rule's conditions came out as they did, in words. Only `explain` pays for this.

use super::Halt;
use super::condition::Subject;
use crate::document::quoted;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Test};

/// The tests that decided it, each with the value that was found.
pub fn of_rule(subject: Subject, rule: &Rule, matched: bool) -> String {
    let holding = |clauses: &[Clause]| {
        let clause = clauses
            .iter()
            .find(|clause| matches!(subject.holds(clause), Ok(true)))?;
        Some(join(
            " and ",
            clause.tests.iter().map(|test| describe(subject, test)),
        ))
    };
    let failing = |clauses: &[Clause]| {
        let fails = |test: &&Test| matches!(subject.passes(test), Ok(false));
        join(
            "; ",
            clauses
                .iter()
                .filter_map(|clause| Some(describe(subject, clause.tests.iter().find(fails)?))),
        )
    };
    let labelled =
        |label: &str, text: String| (!text.is_empty()).then(|| format!("{label} {text}"));
    let parts = match holding(&rule.unless) {
        _ if matched => [
            labelled("when", holding(&rule.when).unwrap_or_default()),
            labelled("not", failing(&rule.unless)),
        ],
        Some(excuse) if !matches!(subject.holds_any(&rule.when), Ok(false)) => {
            [Some(format!("unless {excuse}")), None]
        }
        _ => [
            labelled("needs", failing(&rule.when))
                .or(Some("not for this kind of request".to_owned())),
            None,
        ],
    };
    join("; ", parts.into_iter().flatten())
}

fn describe(subject: Subject, test: &Test) -> String {
    match found(subject, test) {
        Ok(values) if values.is_empty() => format!("{test} (found none)"),
        Ok(values) => format!("{test} (found {})", values.join(", ")),
        Err(_) => test.to_string(),
    }
}

fn found(subject: Subject, test: &Test) -> Result<Vec<String>, Halt> {
    let pod = subject.pod();
    let mut values = Vec::new();
    match test {
        Test::Names(names, _) => {
            subject.any_name(*names, |name| {
                values.push(quoted(name));
                false
            });
        }
        Test::Tags(holder, tags, selector) => {
            for requirement in &selector.0 {
                let value = subject.tag(*holder, *tags, &requirement.key)?;
                values.extend(value.map(|value| format!("{}={}", requirement.key, quoted(value))));
            }
        }
        Test::HasNodeName(_) => values.extend(pod.node_name().map(quoted)),
        Test::HasAffinity(_) => values.push((!pod.spec().get("affinity").is_null()).to_string()),
        Test::Tolerates(_) => {
            values.extend(pod.tolerations().map(|toleration| toleration.to_string()))
        }
        Test::Resource(test) => {
            values.extend(
                subject
                    .amounts(test)?
                    .iter()
                    .map(|(name, amount)| format!("{}={amount}", name.escape_debug())),
            );
        }
        Test::OwnerKinds(wanted) => {
            values.extend(subject.owner_kinds(wanted)?.iter().map(|kind| quoted(kind)))
        }
        Test::Changes(tags, _) => {
            values.extend(subject.changed_keys(*tags).into_iter().map(quoted))
        }
    }
    values.dedup();
    Ok(values)
}

fn join(separator: &str, parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
