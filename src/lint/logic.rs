//! Reasoning about conditions without a pod. Where it cannot be sure, it says no.

use crate::kube::meta::selector::{Operator, Requirement, Selector, Tags};
use crate::kube::scheduling::constraints::contradiction;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Test};
use crate::policy::templates::glob::Globs;
use crate::policy::templates::name_list::NameList;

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

/// Why the test cannot hold for anything.
pub fn impossibility(test: &Test) -> Option<String> {
    let contradicted = |selector: &Selector, tags| {
        contradiction(&selector.0, tags).map(|key| format!("{test} is contradictory on {key}"))
    };
    let is_empty = match test {
        Test::Names(_, list)
        | Test::Field(_, list)
        | Test::OwnerKinds(list)
        | Test::Changes(_, list) => !list.bound.meets("*"),
        Test::Tolerates(taints) => taints.items().is_empty(),
        Test::HasNodeName(_) | Test::HasAffinity(_) | Test::Pinned(_) => false,
        Test::Tags(_, tags, selector) => return contradicted(selector, *tags),
        Test::NodeSelector(selector) => return contradicted(selector, Tags::Labels),
        Test::Resource(bounds) => {
            let can_hold = bounds
                .telling_amounts(bounds)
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
        (clause.as_written == other.as_written || other.tests.is_empty())
            && other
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
        Test::Field(path, given) => {
            matches!(needed, Test::Field(other, needed) if path.to_string() == other.to_string() && is_within(given, needed))
        }
        Test::NodeSelector(given) => {
            matches!(needed, Test::NodeSelector(needed) if selector_implies(given, needed))
        }
        Test::Pinned(given) => matches!(needed, Test::Pinned(needed) if given == needed),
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
            let mut amounts = given.telling_amounts(needed).into_iter();
            (&given.pattern, given.measure) == (&needed.pattern, needed.measure)
                && amounts.all(|amount| needed.accepts(amount) || !given.accepts(amount))
        }
    }
}

fn is_within(given: &NameList, needed: &NameList) -> bool {
    let covers = |needed: &Globs| given.bound.patterns().all(|pattern| needed.covers(pattern));
    needed.fixed().is_some_and(covers) || given.to_string() == needed.to_string()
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

/// Texts of which the clause has to share one with any clause that implies it. Empty if there are none.
pub fn anchors(clause: &Clause) -> Vec<String> {
    for test in &clause.tests {
        let mut choices = named_values(test).into_iter();
        if let Some(anchors) = choices.next() {
            return anchors;
        }
    }
    Vec::new()
}

/// For each part of the test that takes only listed values: those, each with what it is a value of.
pub fn named_values(test: &Test) -> Vec<Vec<String>> {
    let mut parts = Vec::new();
    if let Test::Names(kind, list) = test {
        let names = list.bound.exact_names();
        parts.extend(names.map(|names| {
            names
                .iter()
                .map(|name| format!("{kind:?} {name}"))
                .collect()
        }));
    } else if let Test::Tags(holder, tags, selector) = test {
        for Requirement { key, operator } in &selector.0 {
            if let Operator::In(values) = operator {
                parts.push(
                    values
                        .iter()
                        .map(|value| format!("{holder:?} {tags:?} {key} {value}"))
                        .collect(),
                );
            }
        }
    }
    parts
}
