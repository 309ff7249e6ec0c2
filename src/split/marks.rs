//! The gate and the labels by which a split's pods are known. Anyone can write them.

use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::pod::Pod;
use crate::kube::selector::Tags;

pub const GATE: &str = "podberth/split";
pub const RULE_LABEL: &str = "podberth/split";
pub const POOL_LABEL: &str = "podberth/pool";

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

/// Other gates stay.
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
