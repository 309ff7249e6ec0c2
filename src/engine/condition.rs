//! Judges conditions, for one state of the object.
//!
//! A result is true, false, or not known until a fact is.

use std::collections::HashMap;

use super::evidence::Evidence;
use super::halt::Halt;
use super::refusal::Refusal;
use super::values;
use crate::document::Json;
use crate::kube::constraints::NodeConstraints;
use crate::kube::field::{PodField, ScalarField};
use crate::kube::kind::Kind;
use crate::kube::meta::RECEIPT;
use crate::kube::pod::Pod;
use crate::kube::pod_path::PodPath;
use crate::kube::quantity::Quantity;
use crate::kube::resources;
use crate::kube::selector::Tags;
use crate::kube::toleration::Taint;
use crate::policy::condition::{Clause, Names, ResourceTest, Test};
use crate::policy::glob::Globs;
use crate::policy::value::Holder;
use crate::policy::{Rule, glob};

/// Whether `when` holds and `unless` does not.
pub fn matches(evidence: Evidence, rule: &Rule) -> Result<bool, Halt> {
    and_not_excused(any_holds(evidence, &rule.when), evidence, rule)
}

/// `when` is the result of the rule's `when`.
pub fn and_not_excused(
    when: Result<bool, Halt>,
    evidence: Evidence,
    rule: &Rule,
) -> Result<bool, Halt> {
    if matches!(when, Ok(false)) || rule.unless.is_empty() {
        return when;
    }
    all([when, any_holds(evidence, &rule.unless).map(|holds| !holds)])
}

pub fn any_holds(evidence: Evidence, clauses: &[Clause]) -> Result<bool, Halt> {
    any(clauses.iter().map(|clause| holds(evidence, clause)))
}

pub fn holds(evidence: Evidence, clause: &Clause) -> Result<bool, Halt> {
    all(clause
        .tests
        .iter()
        .map(|test| passes(evidence.for_test(clause, test)?, test)))
}

pub fn passes(evidence: Evidence, test: &Test) -> Result<bool, Halt> {
    let (review, pod) = (evidence.review, evidence.pod());
    if !review.holds_pod() && test.read().needs_a_pod() {
        return Ok(false);
    }
    Ok(match test {
        Test::Names(kind, list) => {
            let names = values::names(evidence, list)?;
            // A resource has several names, and an exception of one is of all.
            if *kind == Names::Resource && names.has_exceptions() {
                return Ok(!any_name(evidence, *kind, |name| !names.matches(name)));
            }
            any_name(evidence, *kind, |name| names.matches(name))
        }
        Test::Field(path, list) => {
            !matching_values(pod, path, &*values::names(evidence, list)?).is_empty()
        }
        Test::NodeSelector(selector) => {
            selector.matches(|key| pod.field(PodField::NodeSelector).entry_text(key))
        }
        Test::Pinned(wanted) => {
            (pod.is_pinned() || NodeConstraints::of(pod.0).name_one_node()) == *wanted
        }
        Test::Tags(Holder::Namespace, ..) if review.namespace().is_empty() => false,
        Test::Tags(holder, tags, selector) => {
            let tagged = evidence.tagged(*holder)?;
            selector.matches(|key| tagged.get(*tags, key))
        }
        Test::HasNodeName(wanted) => pod.node_name().is_some() == *wanted,
        Test::HasAffinity(wanted) => pod.field(PodField::Affinity).is_null() != *wanted,
        Test::Tolerates(taints) => taints.items().iter().any(|taint| tolerates(pod, taint)),
        Test::Resource(test) => match &*amounts(pod, test)? {
            [] => test.accepts(Quantity::ZERO),
            amounts => amounts.iter().any(|(_, amount)| test.accepts(*amount)),
        },
        Test::OwnerKinds(list) => {
            let kinds = values::names(evidence, list)?;
            evidence
                .owner_kinds(&kinds)?
                .iter()
                .any(|kind| kinds.matches(kind))
        }
        Test::Changes(tags, list) => {
            let keys = values::names(evidence, list)?;
            changed_keys(evidence, *tags)
                .iter()
                .any(|key| keys.matches(key))
        }
    })
}

/// Gives `is_wanted` each name of this kind, until it takes one.
pub fn any_name(evidence: Evidence, names: Names, mut is_wanted: impl FnMut(&str) -> bool) -> bool {
    let (review, pod) = (evidence.review, evidence.pod());
    match names {
        Names::Namespace => !review.namespace().is_empty() && is_wanted(review.namespace()),
        Names::User => is_wanted(review.user()),
        Names::Groups => review.groups().any(is_wanted),
        Names::Operation => is_wanted(review.operation.name()),
        Names::Resource => {
            is_wanted(&review.resource.name)
                || review
                    .resource
                    .short_name
                    .as_deref()
                    .is_some_and(&mut is_wanted)
                || (review.is_for_pods()
                    && review.resource.is_subresource
                    && is_wanted(Kind::Pod.api().plural))
        }
        Names::Pod => is_wanted(pod.name()),
        Names::Images => pod.images().any(is_wanted),
        Names::ServiceAccount => is_wanted(pod.service_account()),
        Names::Scalar(ScalarField::Scheduler) => is_wanted(pod.scheduler_name()),
        Names::Scalar(class @ (ScalarField::PriorityClass | ScalarField::RuntimeClass)) => {
            !pod.scalar(class).is_empty() && is_wanted(pod.scalar(class))
        }
        Names::Constrains => NodeConstraints::of(pod.0)
            .requirements()
            .any(|need| is_wanted(&need.key)),
        Names::VolumeTypes => pod.volume_types().any(is_wanted),
        Names::TolerationKeys => pod
            .tolerations()
            .any(|toleration| is_wanted(toleration.key)),
    }
}

/// As text. Only `*` matches a value that is a map.
pub fn matching_values(pod: Pod, path: &PodPath, names: &Globs) -> Vec<String> {
    let mut matching = Vec::new();
    for value in path.find(pod.0) {
        let text = value
            .as_scalar()
            .map_or_else(|| value.to_string(), str::to_owned);
        let is_map = !value.entries().is_empty();
        if names.matches(if is_map { "*" } else { &text }) {
            matching.push(text);
        }
    }
    matching
}

/// A CREATE adds every key. A DELETE changes none.
pub fn changed_keys<'s>(evidence: Evidence<'s>, tags: Tags) -> Vec<&'s str> {
    if !evidence.review.operation.stores_object() {
        return Vec::new();
    }
    let pairs = |state: Evidence<'s>| state.pod().field(PodField::Tags(tags)).pairs();
    let mut old: HashMap<&str, &str> = pairs(evidence.before()).collect();
    let mut keys = Vec::new();
    for (key, value) in pairs(evidence) {
        if old.remove(key) != Some(value) {
            keys.push(key);
        }
    }
    keys.extend(old.into_keys());
    keys.retain(|key| *key != RECEIPT);
    keys
}

/// Of each resource that the test is about and the pod names.
pub fn amounts<'p>(pod: Pod<'p>, test: &ResourceTest) -> Result<Vec<(&'p str, Quantity)>, Halt> {
    resources::amounts(pod, test.measure, |name| glob::matches(&test.pattern, name))
        .map_err(|why| Halt::Deny(Refusal::Unusable(why)))
}

/// A taint written with no value or no effect stands for every value or effect.
fn tolerates(pod: Pod, json: &Json) -> bool {
    let (taint, any_value) = (Taint::of(json), json.get("value").is_null());
    pod.tolerations().any(|toleration| {
        let value = if any_value {
            toleration.value
        } else {
            taint.value
        };
        let effect = if taint.effect.is_empty() {
            toleration.effect
        } else {
            taint.effect
        };
        if any_value && matches!(toleration.operator, "Gt" | "Lt") {
            return toleration.reaches_key(taint.key) && toleration.reaches_effect(effect);
        }
        toleration.tolerates(Taint {
            value,
            effect,
            ..taint
        })
    })
}

/// OR. One that is true settles it, so that no fact is fetched in vain.
pub fn any(results: impl IntoIterator<Item = Result<bool, Halt>>) -> Result<bool, Halt> {
    settle(true, results)
}

/// AND. One that is false settles it.
fn all(results: impl IntoIterator<Item = Result<bool, Halt>>) -> Result<bool, Halt> {
    settle(false, results)
}

fn settle(
    decisive: bool,
    results: impl IntoIterator<Item = Result<bool, Halt>>,
) -> Result<bool, Halt> {
    let mut outcome = Ok(!decisive);
    for result in results {
        match result {
            Ok(value) if value == decisive => return Ok(decisive),
            Err(halt) if outcome.is_ok() => outcome = Err(halt),
            Ok(_) | Err(_) => {}
        }
    }
    outcome
}
