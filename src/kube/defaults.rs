//! What Kubernetes adds to a pod before any webhook sees it, and after.
//!
//! Requests that are copied from limits, the default scheduler and the default service account need
//! no step here: rules read them that way already.

use std::collections::BTreeMap;

use super::affinity::{PREFERRED, REQUIRED};
use super::class::{PriorityClass, RuntimeClass};
use super::field::{PodField, ScalarField};
use super::pod::Pod;
use super::toleration::{self, Toleration};
use crate::document::{Invalid, Json, quoted, require};

/// Every cluster has them.
pub const SYSTEM_CLASSES: [&str; 2] = ["system-cluster-critical", "system-node-critical"];

/// What the built-in admission plugins do that needs no class.
pub fn apply(pod: &mut Json<'static>, default_seconds: i64) {
    for default in toleration::defaults(default_seconds) {
        let reaches =
            |own: Toleration| own.reaches_key(default.key) && own.reaches_effect(default.effect);
        if !Pod(pod).tolerations().any(reaches) {
            add_toleration(pod, default);
        }
    }
    if !matches!(
        pod.at(&["spec", "automountServiceAccountToken"]),
        Json::Bool(false)
    ) {
        add_volume(pod, "projected");
    }
}

/// Gives a pod with no class the cluster's default. Of several, the lowest counts. `are_all_known`
/// says that a class which is not among them does not exist.
pub fn apply_priority_class(
    pod: &mut Json,
    classes: &BTreeMap<String, PriorityClass>,
    are_all_known: bool,
) -> Result<(), Invalid> {
    let own = Pod(pod).scalar(ScalarField::PriorityClass);
    if !own.is_empty() {
        let exists = classes.contains_key(own) || SYSTEM_CLASSES.contains(&own);
        return require(exists || !are_all_known, || {
            format!("there is no PriorityClass {}", quoted(own))
        });
    }
    let defaults = classes.iter().filter(|(_, class)| class.is_default);
    if let Some((name, _)) = defaults.min_by_key(|(_, class)| class.value) {
        pod.set_at(
            PodField::Scalar(ScalarField::PriorityClass).path(),
            name.clone().into(),
        );
    }
    Ok(())
}

/// The API server does this again after a webhook has set the class.
pub fn apply_runtime_class(
    pod: &mut Json,
    classes: &BTreeMap<String, RuntimeClass>,
    are_all_known: bool,
) -> Result<(), Invalid> {
    let name = Pod(pod).scalar(ScalarField::RuntimeClass).to_owned();
    let Some(class) = classes.get(&name) else {
        return require(name.is_empty() || !are_all_known, || {
            format!("there is no RuntimeClass {}", quoted(&name))
        });
    };
    let mut selector = pod.at(PodField::NodeSelector.path()).clone();
    for (key, value) in class.node_selector.pairs() {
        let own = selector.entry_text(key).unwrap_or(value);
        require(own == value, || {
            format!(
                "RuntimeClass {} selects {key}={value}, and the pod {key}={own}",
                quoted(&name)
            )
        })?;
        selector.set(key.to_owned(), value.to_owned().into());
    }
    for (field, value) in [
        ("nodeSelector", selector),
        ("overhead", class.overhead.clone()),
    ] {
        if !value.is_null() {
            pod.set_at(&["spec", field], value);
        }
    }
    if class.has_scheduling {
        merge_tolerations(pod, class.tolerations.items());
    }
    Ok(())
}

/// As the API server does: one that another covers is dropped.
fn merge_tolerations(pod: &mut Json, more: &[Json]) {
    let all: Vec<Toleration> = Pod(pod)
        .tolerations()
        .chain(more.iter().map(Toleration::of))
        .collect();
    let mut merged: Vec<Toleration> = Vec::new();
    for (index, &toleration) in all.iter().enumerate() {
        let later = all
            .iter()
            .skip(index + 1)
            .filter(|later| **later != toleration);
        if !merged
            .iter()
            .chain(later)
            .any(|other| other.covers(toleration))
        {
            merged.push(toleration);
        }
    }
    let merged = Json::array(merged.into_iter().map(Toleration::to_json));
    pod.set_at(PodField::Tolerations.path(), merged);
}

/// When it stores a pod, the API server adds an expression for each of a term's label keys. Without
/// them the term is as the webhooks left it.
pub fn unfold_label_keys(pod: &mut Json) {
    for constraint in pod
        .at_mut(PodField::Spread.path())
        .map(Json::items_mut)
        .unwrap_or_default()
    {
        unfold_term(constraint);
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        for (list, inner) in [(REQUIRED, &[][..]), (PREFERRED, &["podAffinityTerm"])] {
            let Some(items) = pod.at_mut(&["spec", "affinity", kind, list]) else {
                continue;
            };
            for term in items
                .items_mut()
                .iter_mut()
                .filter_map(|item| item.at_mut(inner))
            {
                unfold_term(term);
            }
        }
    }
}

fn unfold_term(term: &mut Json) {
    let lists = ["matchLabelKeys", "mismatchLabelKeys"].map(|field| term.get(field).clone());
    let keys: Vec<&str> = lists.iter().flat_map(Json::strings).collect();
    let Some(selector) = term.get_mut("labelSelector") else {
        return;
    };
    let mut expressions = selector.take("matchExpressions").into_items();
    expressions.retain(|expression| !keys.contains(&expression.text("key")));
    if !expressions.is_empty() {
        selector.set("matchExpressions", Json::Array(expressions));
    }
}

/// Only its type matters to a rule.
fn add_volume(pod: &mut Json, kind: &'static str) {
    if !Pod(pod).volume_types().any(|own| own == kind) {
        pod.push_at(
            PodField::Volumes.path(),
            Json::object([(kind, Json::Object(Vec::new()))]),
        );
    }
}

pub(super) fn add_toleration(pod: &mut Json, toleration: Toleration) {
    if !Pod(pod).tolerations().any(|own| own == toleration) {
        pod.push_at(PodField::Tolerations.path(), toleration.to_json());
    }
}
