//! The gate, labels and deletion cost by which a split's pods are known. Anyone can write them.

use super::slots::LAST_SLOT;
use crate::document::Json;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;

pub const GATE: &str = "podberth/split";
pub const RULE_LABEL: &str = "podberth/split";
pub const POOL_LABEL: &str = "podberth/pool";
/// A ReplicaSet deletes its cheapest pods first, which are those of the last slots.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub fn cost_of(slot: usize) -> String {
    LAST_SLOT.saturating_sub(slot).to_string()
}

/// The slot that a pod's deletion cost stands for.
pub fn slot_of(pod: &Json) -> Option<usize> {
    let cost = Pod(pod).tag(Tags::Annotations, DELETION_COST)?;
    LAST_SLOT.checked_sub(cost.parse().ok()?)
}

pub fn is_gated(pod: &Json) -> bool {
    let gates = pod.at(PodField::Gates.path()).items();
    gates.iter().any(|gate| gate.text("name") == GATE)
}

pub fn pool_of<'p>(pod: &'p Json) -> Option<&'p str> {
    Pod(pod).tag(Tags::Labels, POOL_LABEL)
}

/// Makes the pod wait for its pool. One that it names itself does not count.
pub fn gate(pod: &mut Json<'static>, rule_label: &str) {
    if !is_gated(pod) {
        pod.push_at(
            PodField::Gates.path(),
            Json::object([("name", GATE.into())]),
        );
    }
    set_labels(pod, Some(rule_label), None);
}

/// Removes podberth's gate, and leaves any other.
pub fn lift_gate(pod: &mut Json<'static>) {
    if !is_gated(pod) {
        return;
    }
    let Some(spec) = pod.get_mut("spec") else {
        return;
    };
    let mut gates = spec.take("schedulingGates").into_items();
    gates.retain(|gate| gate.text("name") != GATE);
    if !gates.is_empty() {
        spec.set("schedulingGates", Json::Array(gates));
    }
}

pub fn set_labels(pod: &mut Json<'static>, rule_label: Option<&str>, pool: Option<&str>) {
    for (key, value) in [(RULE_LABEL, rule_label), (POOL_LABEL, pool)] {
        if let Some(value) = value {
            pod.set_at(&["metadata", "labels", key], value.to_owned().into());
        } else if let Some(labels) = pod.at_mut(&["metadata", "labels"]) {
            labels.take(key);
        }
    }
}
