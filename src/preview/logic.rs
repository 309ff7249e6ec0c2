//! Reasoning about conditions without a pod. Where it cannot be sure, it says no.

use crate::kube::quantity::Quantity;
use crate::kube::selector::{Operator, Requirement, Selector};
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

/// Enough amounts to show every way in which these tests can come out.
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
    let is_empty = match test {
        Test::Names(_, globs) | Test::OwnerKinds(globs) | Test::Changes(_, globs) => {
            globs.is_empty()
        }
        Test::Tolerates(taints) => taints.items().is_empty(),
        Test::HasNodeName(_) | Test::HasAffinity(_) => false,
        Test::Tags(_, _, selector) => {
            let key = contradiction(&selector.0.iter().collect::<Vec<_>>())?;
            return Some(format!("{test} is contradictory on {key}"));
        }
        Test::Resource(bounds) => {
            let can_hold = telling_amounts([bounds])
                .into_iter()
                .any(|amount| bounds.accepts(amount));
            return (!can_hold).then(|| format!("no amount meets {test}"));
        }
    };
    is_empty.then(|| format!("{test} is empty"))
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

/// Whether `needed` holds whenever `given` does.
fn test_implies(given: &Test, needed: &Test) -> bool {
    match given {
        Test::Names(kind, given) => {
            matches!(needed, Test::Names(other, needed) if kind == other && is_within(given, needed))
        }
        Test::OwnerKinds(given) => {
            matches!(needed, Test::OwnerKinds(needed) if is_within(given, needed))
        }
        Test::Changes(tags, given) => {
            matches!(needed, Test::Changes(other, needed) if tags == other && is_within(given, needed))
        }
        Test::HasNodeName(given) => matches!(needed, Test::HasNodeName(needed) if given == needed),
        Test::HasAffinity(given) => matches!(needed, Test::HasAffinity(needed) if given == needed),
        Test::Tolerates(given) => {
            let Test::Tolerates(needed) = needed else {
                return false;
            };
            given
                .items()
                .iter()
                .all(|taint| needed.items().contains(taint))
        }
        Test::Tags(holder, tags, given) => {
            let Test::Tags(other_holder, other_tags, needed) = needed else {
                return false;
            };
            (holder, tags) == (other_holder, other_tags) && selector_implies(given, needed)
        }
        Test::Resource(given) => {
            let Test::Resource(needed) = needed else {
                return false;
            };
            let mut amounts = telling_amounts([given, needed]).into_iter();
            (&given.pattern, given.measure) == (&needed.pattern, needed.measure)
                && amounts.all(|amount| needed.accepts(amount) || !given.accepts(amount))
        }
    }
}

fn is_within(given: &Globs, needed: &Globs) -> bool {
    given.patterns().all(|pattern| needed.matches(pattern))
}

fn selector_implies(given: &Selector, needed: &Selector) -> bool {
    for needed in &needed.0 {
        let given: Vec<_> = given
            .0
            .iter()
            .filter(|given| given.key == needed.key)
            .collect();
        for value in telling_values(&[&given[..], &[needed]].concat()) {
            let value = value.as_deref();
            if given.iter().all(|given| given.accepts(value)) && !needed.accepts(value) {
                return false;
            }
        }
    }
    true
}
