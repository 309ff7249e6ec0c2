//! Conditions that cannot hold together. Where that is not sure, they can.

use crate::kube::meta::metadata::NAME_LABEL;
use crate::kube::meta::selector::{Operator, Selector, Tags};
use crate::kube::scheduling::constraints::contradiction;
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::templates::glob::Globs;
use crate::policy::templates::value::MetadataSource;

/// Two tests that rule each other out, for every pair of a clause of `ours` and one of `theirs`.
/// `counts` picks the tests to look at. Returns the first pair.
pub fn clauses<'c>(
    ours: &'c [Clause],
    theirs: &'c [Clause],
    counts: fn(&Test) -> bool,
) -> Option<(&'c Test, &'c Test)> {
    let mut first = None;
    for own in ours {
        for other in theirs {
            let pair = tests(own, other, counts)?;
            first = first.or(Some(pair));
        }
    }
    first
}

/// Whether no edit to the pod can change the test's result.
pub fn is_steady(test: &Test) -> bool {
    test.read().of_pod().is_none()
}

fn tests<'c>(
    ours: &'c Clause,
    theirs: &'c Clause,
    counts: fn(&Test) -> bool,
) -> Option<(&'c Test, &'c Test)> {
    for own in &ours.tests {
        for other in &theirs.tests {
            let see_the_same = ours.as_written == theirs.as_written || is_steady(own);
            if (excludes(own, other) || excludes(other, own)) && counts(own) && see_the_same {
                return Some((own, other));
            }
        }
    }
    None
}

fn excludes(one: &Test, other: &Test) -> bool {
    let contradict =
        |a: &Selector, b: &Selector, tags| contradiction(a.0.iter().chain(&b.0), tags).is_some();
    match (one, other) {
        (Test::Names(kind, a), Test::Names(same, b)) => {
            kind == same && is_single(*kind) && !a.bound.overlaps(&b.bound)
        }
        (Test::Tags(holder, tags, a), Test::Tags(same_holder, same_tags, b)) => {
            (holder, tags) == (same_holder, same_tags) && contradict(a, b, *tags)
        }
        (
            Test::Names(Names::Namespace, names),
            Test::Tags(MetadataSource::Namespace, Tags::Labels, selector),
        ) => excludes_by_name(&names.bound, selector),
        (Test::NodeSelector(a), Test::NodeSelector(b)) => contradict(a, b, Tags::Labels),
        (Test::HasNodeName(a), Test::HasNodeName(b))
        | (Test::HasAffinity(a), Test::HasAffinity(b))
        | (Test::Pinned(a), Test::Pinned(b)) => a != b,
        (Test::HasNodeName(true), Test::Pinned(false)) => true,
        (Test::Resource(a), Test::Resource(b)) => {
            (&a.pattern, a.measure) == (&b.pattern, b.measure)
                && !a.pattern.contains('*')
                && !a
                    .telling_amounts(b)
                    .into_iter()
                    .any(|amount| a.accepts(amount) && b.accepts(amount))
        }
        _ => false,
    }
}

/// Whether a request has at most one name of this kind.
fn is_single(kind: Names) -> bool {
    match kind {
        Names::Namespace
        | Names::Pod
        | Names::ServiceAccount
        | Names::Scalar(_)
        | Names::User
        | Names::Operation => true,
        Names::Images
        | Names::VolumeTypes
        | Names::TolerationKeys
        | Names::Constrains
        | Names::Groups
        | Names::Resource => false,
    }
}

/// Every namespace has its name as a label.
fn excludes_by_name(names: &Globs, selector: &Selector) -> bool {
    let mut on_name = selector.0.iter().filter(|it| it.key == NAME_LABEL);
    on_name.any(
        |requirement| match (&requirement.operator, names.exact_names()) {
            (Operator::In(values), _) => !values.iter().any(|value| names.matches(value)),
            (_, Some(names)) => !names.iter().any(|name| requirement.accepts(Some(name))),
            (_, None) => false,
        },
    )
}
