//! The classes that the API server applies to a pod before any webhook sees it.

use crate::document::Json;

/// A PriorityClass.
pub struct PriorityClass {
    pub value: Option<i64>,
    pub is_default: bool,
    pub never_preempts: bool,
}

/// What it adds to a pod, each as in the pod's spec, or null.
pub struct RuntimeClass {
    pub node_selector: Json<'static>,
    pub tolerations: Json<'static>,
    pub overhead: Json<'static>,
    pub has_scheduling: bool,
}

/// The value of one of the two classes that every cluster has.
pub fn system_priority(name: &str) -> Option<i64> {
    match name {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}

impl PriorityClass {
    pub fn of(object: &Json) -> Self {
        Self {
            value: object.get("value").as_i64(),
            is_default: object.get("globalDefault").is_true(),
            never_preempts: object.text("preemptionPolicy") == "Never",
        }
    }
}

impl RuntimeClass {
    pub fn of(object: &Json) -> Self {
        Self {
            node_selector: object.at(&["scheduling", "nodeSelector"]).owned(),
            tolerations: object.at(&["scheduling", "tolerations"]).owned(),
            has_scheduling: !object.get("scheduling").is_null(),
            overhead: object.at(&["overhead", "podFixed"]).owned(),
        }
    }
}
