//! What Kubernetes adds to a pod before any webhook sees it, and after.
//!
//! Requests that are copied from limits, the default scheduler and the default service account need
//! no step here: rules read them that way already.

use super::accessors::Pod;
use super::field::PodField;
use super::resources;
use crate::document::Json;
use crate::kube::scheduling::toleration::{self, MEMORY_PRESSURE, Toleration};

/// What the built-in admission plugins do that needs no class.
pub fn apply(pod: &mut Json<'static>, default_seconds: i64) {
    for default in toleration::defaults(default_seconds) {
        let reaches =
            |own: Toleration| own.reaches_key(default.key) && own.reaches_effect(default.effect);
        if !Pod(pod).tolerations().any(reaches) {
            add_toleration(pod, default);
        }
    }
    // The volume has no content, since only its type matters to a rule.
    let mounts_token = *pod.at(&["spec", "automountServiceAccountToken"]) != Json::Bool(false);
    if mounts_token && !Pod(pod).volume_types().any(|own| own == "projected") {
        let volume = Json::Object(Vec::new()).under(&["projected"]);
        pod.push_at(PodField::Volumes.path(), volume);
    }
}

/// Whether PodTolerationRestriction has been at this pod, and so will be at each of its updates. The
/// plugin then drops a toleration that another covers, and an update may drop none. So a pod that is
/// stored with such a pair can never be changed, or finish deleting.
///
/// The plugin shows by the toleration that it gives to every pod but a BestEffort one.
pub fn has_tolerations_merged(pod: Pod) -> bool {
    pod.tolerations().any(|own| own.covers(MEMORY_PRESSURE)) && !resources::is_best_effort(pod)
}

pub fn add_toleration(pod: &mut Json, toleration: Toleration) {
    if !Pod(pod).tolerations().any(|own| own == toleration) {
        pod.push_at(PodField::Tolerations.path(), toleration.to_json());
    }
}
