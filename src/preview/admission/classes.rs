//! The Priority and RuntimeClass plugins.

use std::collections::BTreeMap;

use crate::document::{Invalid, Json, quoted, require};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::kube::scheduling::toleration::Toleration;
use crate::preview::snapshot::class::{self, PriorityClass, RuntimeClass};

/// Gives a pod with no class the cluster's default. Of several, the lowest counts. `are_all_known`
/// says that a class which is not among them does not exist.
pub fn apply_priority_class(
    pod: &mut Json,
    classes: &BTreeMap<String, PriorityClass>,
    are_all_known: bool,
) -> Result<(), Invalid> {
    let own = Pod(pod).scalar(ScalarField::PriorityClass);
    if !own.is_empty() {
        let exists = classes.contains_key(own) || class::system_priority(own).is_some();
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
