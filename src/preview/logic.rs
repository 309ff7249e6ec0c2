//! Reasoning about conditions without a pod. Where it cannot be sure, it says no.

use crate::kube::quantity::Quantity;
use crate::kube::selector::{Operator, Requirement};
use crate::policy::Rule;
use crate::policy::condition::{Clause, ResourceTest, Test};
use crate::policy::glob::Globs;

/// A key on which no value, nor its absence, meets all of the requirements.
pub fn contradiction<'r>(requirements: &[&'r Requirement]) -> Option<&'r str> {
    requirements
        .iter()
        .map(|requirement| &*requirement.key)
        .find(|key| {
            let on_key: Vec<&Requirement> = requirements
                .iter()
                .copied()
                .filter(|other| other.key == *key)
                .collect();
            !telling_values(&on_key).iter().any(|value| {
                on_key
                    .iter()
                    .all(|requirement| requirement.accepts(value.as_deref()))
            })
        })
}

/// Enough values to show every way in which these requirements can come out.
fn telling_values(requirements: &[&Requirement]) -> Vec<Option<String>> {
    let named = requirements
        .iter()
        .flat_map(|requirement| match &requirement.operator {
            Operator::In(values) | Operator::NotIn(values) => values.clone(),
            // Zeros in front make a number that no list names.
            Operator::Above(n) | Operator::Below(n) => [-1, 0, 1]
                .map(|step| format!("{:070}", n.saturating_add(step)))
                .to_vec(),
            Operator::Exists | Operator::DoesNotExist => Vec::new(),
        });
    named
        .chain(["\0".to_owned()])
        .map(Some)
        .chain([None])
        .collect()
}

fn telling_amounts<'t>(tests: impl IntoIterator<Item = &'t ResourceTest>) -> Vec<Quantity> {
    let bounds = tests
        .into_iter()
        .flat_map(|test| &test.bounds)
        .flat_map(|(_, bound)| bound.and_neighbours());
    bounds
        .chain([Quantity::ZERO])
        .filter(|amount| *amount >= Quantity::ZERO)
        .collect()
}

/// Why the test cannot hold for anything.
pub fn impossibility(test: &Test) -> Option<String> {
    match test {
        Test::Names(_, globs) | Test::OwnerKinds(globs) | Test::Changes(_, globs)
            if globs.patterns().next().is_none() =>
        {
            Some(format!("{test} is empty"))
        }
        Test::Tolerates(taints) if taints.items().is_empty() => Some(format!("{test} is empty")),
        Test::Tags(_, _, selector) => contradiction(&selector.0.iter().collect::<Vec<_>>())
            .map(|key| format!("{test} is contradictory on {key}")),
        Test::Resource(bounds)
            if !telling_amounts([bounds])
                .into_iter()
                .any(|amount| bounds.accepts(amount)) =>
        {
            Some(format!("no amount meets {test}"))
        }
        _ => None,
    }
}

/// Whether `wider` matches whenever `rule` does.
pub fn is_covered(rule: &Rule, wider: &Rule) -> bool {
    !rule.when.is_empty()
        && all_imply(&rule.when, &wider.when)
        && all_imply(&wider.unless, &rule.unless)
}

/// Whether one of `others` holds whenever one of `clauses` does.
pub fn all_imply(clauses: &[Clause], others: &[Clause]) -> bool {
    let implies = |clause: &Clause, other: &Clause| {
        other
            .tests
            .iter()
            .all(|needed| clause.tests.iter().any(|given| test_implies(given, needed)))
    };
    clauses
        .iter()
        .all(|clause| others.iter().any(|other| implies(clause, other)))
}

fn test_implies(given: &Test, needed: &Test) -> bool {
    let is_within =
        |given: &Globs, needed: &Globs| given.patterns().all(|pattern| needed.matches(pattern));
    match (given, needed) {
        (Test::Names(a, given), Test::Names(b, needed)) => a == b && is_within(given, needed),
        (Test::OwnerKinds(given), Test::OwnerKinds(needed)) => is_within(given, needed),
        (Test::Changes(a, given), Test::Changes(b, needed)) => a == b && is_within(given, needed),
        (Test::HasNodeName(a), Test::HasNodeName(b))
        | (Test::HasAffinity(a), Test::HasAffinity(b)) => a == b,
        (Test::Tolerates(given), Test::Tolerates(needed)) => given
            .items()
            .iter()
            .all(|taint| needed.items().contains(taint)),
        (Test::Tags(a, a_tags, given), Test::Tags(b, b_tags, needed))
            if (a, a_tags) == (b, b_tags) =>
        {
            needed.0.iter().all(|needed| {
                let given: Vec<&Requirement> = given
                    .0
                    .iter()
                    .filter(|given| given.key == needed.key)
                    .collect();
                let values = telling_values(&[&given[..], &[needed]].concat());
                values.iter().map(Option::as_deref).all(|value| {
                    needed.accepts(value) || !given.iter().all(|given| given.accepts(value))
                })
            })
        }
        (Test::Resource(given), Test::Resource(needed))
            if (&given.pattern, given.measure) == (&needed.pattern, needed.measure) =>
        {
            telling_amounts([given, needed])
                .into_iter()
                .all(|amount| needed.accepts(amount) || !given.accepts(amount))
        }
        _ => false,
    }
}
