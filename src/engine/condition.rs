//! Judges conditions, for one state of the object.
//!
//! A result is true, false, or not known until a fact is.

use std::collections::HashMap;

use super::context::RuleContext;
use super::refusal::Halt;
use super::values;
use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::kube::pod::path::PodPath;
use crate::kube::pod::resources;
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::kube::scheduling::toleration::Taint;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Names, ResourceTest, Test};
use crate::policy::templates::glob::{self, Globs};
use crate::policy::templates::value::MetadataSource;

/// Whether `when` holds and `unless` does not.
pub fn matches(context: RuleContext, rule: &Rule) -> Result<bool, Halt> {
    apply_unless(any_holds(context, &rule.when), context, rule)
}

/// `when` is the result of the rule's `when`.
pub fn apply_unless(
    when: Result<bool, Halt>,
    context: RuleContext,
    rule: &Rule,
) -> Result<bool, Halt> {
    if matches!(when, Ok(false)) || rule.unless.is_empty() {
        return when;
    }
    all([when, any_holds(context, &rule.unless).map(|holds| !holds)])
}

pub fn any_holds(context: RuleContext, clauses: &[Clause]) -> Result<bool, Halt> {
    any(clauses.iter().map(|clause| holds(context, clause)))
}

pub fn holds(context: RuleContext, clause: &Clause) -> Result<bool, Halt> {
    // A test of the pod as written is costly, so any other gets the chance to settle it first.
    let is_costly = |test: &&Test| context.written_pod_for(clause, test).is_some();
    let cheap = clause.tests.iter().filter(|test| !is_costly(test));
    let costly = clause.tests.iter().filter(is_costly);
    all(cheap
        .chain(costly)
        .map(|test| passes(context.for_test(clause, test)?, test)))
}

pub fn passes(context: RuleContext, test: &Test) -> Result<bool, Halt> {
    let review = context.review;
    let pod = context.pod();
    if !review.holds_pod() && test.read().needs_a_pod() {
        return Ok(false);
    }
    Ok(match test {
        Test::Names(kind, list) => {
            let names = values::names(context, list)?;
            // A resource has several names, and an exception of one is of all.
            if *kind == Names::Resource && names.has_exceptions() {
                return Ok(!any_name(context, *kind, |name| !names.matches(name)));
            }
            any_name(context, *kind, |name| names.matches(name))
        }
        Test::Field(path, list) => {
            !matching_values(pod, path, &*values::names(context, list)?).is_empty()
        }
        Test::NodeSelector(selector) => {
            selector.matches(|key| pod.field(PodField::NodeSelector).entry_text(key))
        }
        Test::Pinned(wanted) => {
            (pod.is_pinned() || NodeConstraints::of(pod.0).name_one_node()) == *wanted
        }
        Test::Tags(MetadataSource::Namespace, ..) if review.namespace().is_empty() => false,
        Test::Tags(holder, tags, selector) => {
            let tagged = context.tagged(*holder)?;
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
            let kinds = values::names(context, list)?;
            let chain = context.owner_kinds(&kinds)?;
            chain.iter().any(|kind| kinds.matches(kind))
        }
        Test::Changes(tags, list) => {
            let keys = values::names(context, list)?;
            let changed = changed_keys(context, *tags);
            changed.iter().any(|key| keys.matches(key))
        }
    })
}

/// Gives `is_wanted` each name of this kind, until it takes one.
pub fn any_name(
    context: RuleContext,
    names: Names,
    mut is_wanted: impl FnMut(&str) -> bool,
) -> bool {
    let review = context.review;
    let pod = context.pod();
    match names {
        Names::Namespace => !review.namespace().is_empty() && is_wanted(review.namespace()),
        Names::User => is_wanted(review.user()),
        Names::Groups => review.groups().any(is_wanted),
        Names::Operation => is_wanted(review.operation.name()),
        Names::Resource => {
            let resource = &review.resource;
            is_wanted(&resource.name)
                || resource.short_name.as_deref().is_some_and(&mut is_wanted)
                || (review.is_for_pods() && resource.is_subresource && is_wanted("pods"))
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
        Names::TolerationKeys => pod.tolerations().any(|it| is_wanted(it.key)),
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
pub fn changed_keys<'s>(context: RuleContext<'s>, tags: Tags) -> Vec<&'s str> {
    if !context.review.operation.stores_object() {
        return Vec::new();
    }
    let pairs = |state: RuleContext<'s>| state.pod().field(PodField::Tags(tags)).pairs();
    let mut old: HashMap<&str, &str> = pairs(context.before()).collect();
    let mut keys = Vec::new();
    for (key, value) in pairs(context) {
        if old.remove(key) != Some(value) {
            keys.push(key);
        }
    }
    keys.extend(old.into_keys());
    keys
}

/// Of each resource that the test is about and the pod names.
pub fn amounts<'p>(pod: Pod<'p>, test: &ResourceTest) -> Result<Vec<(&'p str, Quantity)>, Halt> {
    let is_wanted = |name: &str| glob::matches(&test.pattern, name);
    resources::amounts(pod, test.measure, &is_wanted).map_err(Halt::unusable)
}

/// A taint written with no value or no effect stands for every value or effect.
fn tolerates(pod: Pod, json: &Json) -> bool {
    let any_value = json.get("value").is_null();
    pod.tolerations().any(|toleration| {
        let mut taint = Taint::of(json);
        if any_value {
            taint.value = toleration.value;
        }
        if taint.effect.is_empty() {
            taint.effect = toleration.effect;
        }
        if any_value && matches!(toleration.operator, "Gt" | "Lt") {
            return toleration.reaches_key(taint.key) && toleration.reaches_effect(taint.effect);
        }
        toleration.tolerates(taint)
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
