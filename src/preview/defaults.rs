//! What Kubernetes adds to a pod before any webhook sees it.
//!
//! Requests that are copied from limits, the default scheduler and the default service account need no step
//! here: rules read them that way already.

use crate::document::Json;
use crate::kube::affinity::{PREFERRED, REQUIRED};
use crate::kube::pod::Pod;
use crate::kube::toleration::{DAEMON, DEFAULTS, HOST_NETWORK_DAEMON, Toleration};

/// What the built-in admission plugins do, given the cluster's PriorityClasses and RuntimeClasses.
pub fn apply(
    pod: &mut Json<'static>,
    priority_classes: &[&Json<'static>],
    runtime_classes: &[&Json<'static>],
) {
    for default in DEFAULTS {
        if !Pod(pod)
            .tolerations()
            .any(|own| own.reaches_key(default.key) && own.reaches_effect(default.effect))
        {
            add_toleration(pod, default);
        }
    }
    let spec = pod.get("spec");
    let mounts_token = !matches!(spec.get("automountServiceAccountToken"), Json::Bool(false));
    let defaults = priority_classes
        .iter()
        .filter(|class| class.get("globalDefault").is_true());
    let priority_class = defaults
        .min_by_key(|class| class.get("value").as_i64())
        .filter(|_| spec.text("priorityClassName").is_empty());
    if let Some(class) = priority_class {
        pod.set_at(
            &["spec", "priorityClassName"],
            class.at(&["metadata", "name"]).clone(),
        );
    }
    if mounts_token {
        add_volume(pod, "projected");
    }
    apply_runtime_class(pod, runtime_classes);
}

/// The API server does this again after a webhook has set the class.
pub fn apply_runtime_class<'a>(pod: &mut Json<'a>, classes: &[&Json<'a>]) {
    let name = pod.get("spec").text("runtimeClassName");
    let Some(class) = classes
        .iter()
        .find(|class| class.get("metadata").text("name") == name)
    else {
        return;
    };
    let mut selector = pod.at(&["spec", "nodeSelector"]).clone();
    for (key, value) in class.at(&["scheduling", "nodeSelector"]).entries() {
        selector.set(key.clone(), value.clone());
    }
    for (field, value) in [
        ("nodeSelector", selector),
        ("overhead", class.at(&["overhead", "podFixed"]).clone()),
    ] {
        if !value.is_null() {
            pod.set_at(&["spec", field], value);
        }
    }
    class
        .at(&["scheduling", "tolerations"])
        .items()
        .iter()
        .for_each(|json| add_toleration(pod, Toleration::of(json)));
}

/// When it stores a pod, the API server adds an expression for each of a term's label keys. Without them the
/// term is as the webhooks left it.
pub fn unfold_label_keys(pod: &mut Json) {
    for (kind, list) in ["podAffinity", "podAntiAffinity"]
        .into_iter()
        .flat_map(|kind| [(kind, REQUIRED), (kind, PREFERRED)])
    {
        for item in pod
            .at_mut(&["spec", "affinity", kind, list])
            .map(Json::items_mut)
            .unwrap_or_default()
        {
            let Some(term) = item.at_mut(if list == PREFERRED {
                &["podAffinityTerm"]
            } else {
                &[]
            }) else {
                continue;
            };
            let keys = ["matchLabelKeys", "mismatchLabelKeys"].map(|field| term.get(field).clone());
            let Some(selector) = term.get_mut("labelSelector") else {
                continue;
            };
            let mut expressions = selector.take("matchExpressions").into_items();
            expressions.retain(|expression| {
                !keys
                    .iter()
                    .flat_map(Json::strings)
                    .any(|key| key == expression.text("key"))
            });
            if !expressions.is_empty() {
                selector.set("matchExpressions", Json::Array(expressions));
            }
        }
    }
}

/// The controller also pins each pod to its node by affinity. Here there is no node, only an affinity.
pub fn add_daemon_defaults(pod: &mut Json<'static>) {
    let host_network = pod
        .at(&["spec", "hostNetwork"])
        .is_true()
        .then_some(HOST_NETWORK_DAEMON);
    DAEMON
        .into_iter()
        .chain(host_network)
        .for_each(|toleration| add_toleration(pod, toleration));
    if pod.at(&["spec", "affinity"]).is_null() {
        pod.set_at(&["spec", "affinity"], Json::Object(Vec::new()));
    }
}

/// Only its type matters to a rule.
pub fn add_volume(pod: &mut Json<'static>, kind: &'static str) {
    if !Pod(pod).volume_types().any(|own| own == kind) {
        append(
            pod,
            "volumes",
            Json::object([(kind, Json::Object(Vec::new()))]),
        );
    }
}

fn add_toleration(pod: &mut Json, toleration: Toleration) {
    if !Pod(pod).tolerations().any(|own| own == toleration) {
        append(pod, "tolerations", toleration.to_json());
    }
}

fn append<'a>(pod: &mut Json<'a>, list: &'a str, item: Json<'a>) {
    let mut items = pod
        .at_mut(&["spec", list])
        .map(std::mem::take)
        .unwrap_or_default()
        .into_items();
    items.push(item);
    pod.set_at(&["spec", list], Json::Array(items));
}
