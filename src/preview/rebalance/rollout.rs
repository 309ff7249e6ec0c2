//! An eviction must change nothing but a pod's pool. So a workload whose next pod may be of another revision is left alone.

use crate::document::Json;
use crate::kube::controller::{PodIdentity, number};
use crate::kube::meta::metadata::controller_uid;

/// `pods` are those of the workload that are not being deleted.
pub fn why_under_way(workload: &Json, pods: &[Json<'static>]) -> Option<&'static str> {
    let status = workload.get("status");
    let observed = status.get("observedGeneration").as_i64();
    let is_unseen =
        observed.is_some() && observed < workload.at(&["metadata", "generation"]).as_i64();
    let revision = status.text("updateRevision");
    let is_outdated =
        |pod: &Json<'static>| !revision.is_empty() && PodIdentity::of(pod).hash != revision;
    let first_owner = pods.first().map(controller_uid);
    // A Deployment leaves `updatedReplicas` out when it is zero.
    let counts_updated = workload.text("kind") == "Deployment" && observed.is_some();
    let [all, updated] =
        ["replicas", "updatedReplicas"].map(|it| number(status.get(it)).unwrap_or(0));
    if workload.at(&["spec", "paused"]).is_true() {
        Some("it is paused, and may have a rollout waiting")
    } else if is_unseen {
        Some("it has just been changed, and its controller has not seen that yet")
    } else if pods
        .iter()
        .any(|pod| is_outdated(pod) || Some(controller_uid(pod)) != first_owner)
        || (counts_updated && updated < all)
    {
        Some("a rollout is under way")
    } else {
        None
    }
}

#[cfg(feature = "yaml")]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::parse_one;

    #[test]
    fn only_a_workload_of_one_known_revision_may_be_moved() {
        let json = |text: &str| parse_one(text).unwrap().to_json();
        let pod = |owner: &str, hash: &str| {
            json(&format!(
                "metadata: {{labels: {{controller-revision-hash: {hash}}}, ownerReferences: [{{controller: true, kind: K, name: n, uid: {owner}}}]}}"
            ))
        };
        for (workload, second_owner, is_under_way) in [
            (
                "{kind: StatefulSet, status: {updateRevision: a}}",
                "u",
                false,
            ),
            (
                "{kind: StatefulSet, status: {updateRevision: b}}",
                "u",
                true,
            ),
            (
                "{kind: Deployment, status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2}}",
                "u",
                false,
            ),
            (
                "{kind: Deployment, status: {observedGeneration: 1, replicas: 2}}",
                "u",
                true,
            ),
            ("{kind: Deployment}", "other", true),
            ("{kind: Deployment, spec: {paused: true}}", "u", true),
            (
                "{kind: ReplicaSet, metadata: {generation: 2}, status: {observedGeneration: 1}}",
                "u",
                true,
            ),
        ] {
            let pods = [pod("u", "a"), pod(second_owner, "a")];
            assert_eq!(
                why_under_way(&json(workload), &pods).is_some(),
                is_under_way,
                "{workload}"
            );
        }
    }
}
