//! Why a rule's conditions came out as they did, in words. Only `explain` pays for this.

use super::context::RuleContext;
use super::decision::DecisionInput;
use super::refusal::Halt;
use super::{condition, values};
use crate::document::quoted;
use crate::kube::pod::field::PodField;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Test};

/// The tests that decided it, each with the value that was found.
pub fn if_asked(
    input: DecisionInput,
    context: RuleContext,
    rule: &Rule,
    has_matched: bool,
) -> String {
    if input.explain {
        of_rule(context, rule, has_matched)
    } else {
        String::new()
    }
}

fn of_rule(context: RuleContext, rule: &Rule, matched: bool) -> String {
    if matched {
        let when = holding(context, &rule.when).unwrap_or_default();
        let mut parts = Vec::new();
        for (label, tests) in [("when", when), ("not", failing(context, &rule.unless))] {
            if !tests.is_empty() {
                parts.push(format!("{label} {tests}"));
            }
        }
        return parts.join("; ");
    }
    if let Some(clause) = holding(context, &rule.unless)
        && !matches!(condition::any_holds(context, &rule.when), Ok(false))
    {
        return format!("unless {clause}");
    }
    match &*failing(context, &rule.when) {
        "" => "not for this kind of request".to_owned(),
        tests => format!("needs {tests}"),
    }
}

/// All the tests of the first clause that holds.
fn holding(context: RuleContext, clauses: &[Clause]) -> Option<String> {
    let clause = clauses
        .iter()
        .find(|clause| matches!(condition::holds(context, clause), Ok(true)))?;
    let tests = clause
        .tests
        .iter()
        .map(|test| describe(context, clause, test));
    Some(tests.collect::<Vec<_>>().join(" and "))
}

/// The first test of each clause that fails.
fn failing(context: RuleContext, clauses: &[Clause]) -> String {
    let mut tests = Vec::new();
    for clause in clauses {
        let passes = |test| condition::passes(context.for_test(clause, test)?, test);
        if let Some(test) = clause
            .tests
            .iter()
            .find(|test| matches!(passes(test), Ok(false)))
        {
            tests.push(describe(context, clause, test));
        }
    }
    tests.join("; ")
}

fn describe(context: RuleContext, clause: &Clause, test: &Test) -> String {
    let how = if clause.as_written && test.read().needs_a_pod() {
        " as written"
    } else {
        ""
    };
    match context
        .for_test(clause, test)
        .and_then(|seen| found(seen, test))
    {
        Ok(values) if values.is_empty() => format!("{test} (found none{how})"),
        Ok(values) => format!("{test} (found {}{how})", values.join(", ")),
        Err(_) => test.to_string(),
    }
}

/// The values that the test looks at.
fn found(context: RuleContext, test: &Test) -> Result<Vec<String>, Halt> {
    let pod = context.pod();
    let mut values = Vec::new();
    if !context.review.holds_pod() && test.read().needs_a_pod() {
        return Ok(values);
    }
    match test {
        Test::Names(names, _) => {
            condition::any_name(context, *names, |name| {
                values.push(quoted(name));
                false
            });
        }
        Test::Tags(holder, tags, selector) => {
            let tagged = context.tagged(*holder)?;
            for requirement in &selector.0 {
                if let Some(value) = tagged.get(*tags, &requirement.key) {
                    values.push(format!("{}={}", requirement.key, quoted(value)));
                }
            }
        }
        // A variable's value may be a secret.
        Test::Field(path, _) if path.field().0 == PodField::Env => {
            values.push(path.find(pod.0).len().to_string())
        }
        Test::Field(path, _) => values.extend(
            path.find(pod.0)
                .iter()
                .map(|value| value.as_str().map_or_else(|| value.to_string(), quoted)),
        ),
        Test::NodeSelector(_) => {
            let entries = pod.field(PodField::NodeSelector).pairs();
            values.extend(
                entries.map(|(key, value)| format!("{}={}", key.escape_debug(), quoted(value))),
            );
        }
        Test::Pinned(_) => {
            values.push(condition::passes(context, &Test::Pinned(true))?.to_string())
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
            context
                .owner_kinds(&*values::names(context, wanted)?)?
                .iter()
                .map(|kind| quoted(kind)),
        ),
        Test::Changes(tags, _) => values.extend(
            condition::changed_keys(context, *tags)
                .into_iter()
                .map(quoted),
        ),
    }
    values.dedup();
    Ok(values)
}
