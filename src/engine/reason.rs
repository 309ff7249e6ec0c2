//! Why a rule's conditions came out as they did, in words. Only `explain` pays for this.

use super::condition;
use super::evidence::Evidence;
use super::halt::Halt;
use crate::document::quoted;
use crate::kube::field::PodField;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Test};

/// The tests that decided it, each with the value that was found.
pub fn of_rule(evidence: Evidence, rule: &Rule, matched: bool) -> String {
    if matched {
        let when = holding(evidence, &rule.when).unwrap_or_default();
        let mut parts = Vec::new();
        for (label, tests) in [("when", when), ("not", failing(evidence, &rule.unless))] {
            if !tests.is_empty() {
                parts.push(format!("{label} {tests}"));
            }
        }
        return parts.join("; ");
    }
    if let Some(excuse) = holding(evidence, &rule.unless)
        && !matches!(condition::any_holds(evidence, &rule.when), Ok(false))
    {
        return format!("unless {excuse}");
    }
    match &*failing(evidence, &rule.when) {
        "" => "not for this kind of request".to_owned(),
        tests => format!("needs {tests}"),
    }
}

/// All the tests of the first clause that holds.
fn holding(evidence: Evidence, clauses: &[Clause]) -> Option<String> {
    let clause = clauses
        .iter()
        .find(|clause| matches!(condition::holds(evidence, clause), Ok(true)))?;
    let tests = clause.tests.iter().map(|test| describe(evidence, test));
    Some(tests.collect::<Vec<_>>().join(" and "))
}

/// The first test of each clause that fails.
fn failing(evidence: Evidence, clauses: &[Clause]) -> String {
    let fails = |test: &&Test| matches!(condition::passes(evidence, test), Ok(false));
    let mut tests = Vec::new();
    for clause in clauses {
        if let Some(test) = clause.tests.iter().find(fails) {
            tests.push(describe(evidence, test));
        }
    }
    tests.join("; ")
}

fn describe(evidence: Evidence, test: &Test) -> String {
    match found(evidence, test) {
        Ok(values) if values.is_empty() => format!("{test} (found none)"),
        Ok(values) => format!("{test} (found {})", values.join(", ")),
        Err(_) => test.to_string(),
    }
}

/// The values that the test looks at.
fn found(evidence: Evidence, test: &Test) -> Result<Vec<String>, Halt> {
    let pod = evidence.pod();
    let mut values = Vec::new();
    if !evidence.review.holds_pod() && test.read().needs_a_pod() {
        return Ok(values);
    }
    match test {
        Test::Names(names, _) => {
            condition::any_name(evidence, *names, |name| {
                values.push(quoted(name));
                false
            });
        }
        Test::Tags(holder, tags, selector) => {
            let tagged = evidence.tagged(*holder)?;
            for requirement in &selector.0 {
                if let Some(value) = tagged.get(*tags, &requirement.key) {
                    values.push(format!("{}={}", requirement.key, quoted(value)));
                }
            }
        }
        Test::HasNodeName(_) => values.extend(pod.node_name().map(quoted)),
        Test::HasAffinity(_) => values.push((!pod.field(PodField::Affinity).is_null()).to_string()),
        Test::Tolerates(_) => values.extend(pod.tolerations().map(|own| own.to_string())),
        Test::Resource(test) => {
            for (name, amount) in condition::amounts(pod, test)? {
                values.push(format!("{}={amount}", name.escape_debug()));
            }
        }
        Test::OwnerKinds(wanted) => values.extend(
            evidence
                .owner_kinds(wanted)?
                .iter()
                .map(|kind| quoted(kind)),
        ),
        Test::Changes(tags, _) => values.extend(
            condition::changed_keys(evidence, *tags)
                .into_iter()
                .map(quoted),
        ),
    }
    values.dedup();
    Ok(values)
}
