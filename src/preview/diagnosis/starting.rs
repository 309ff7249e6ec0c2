//! Why a pod that has a node does not start. Only the kubelet knows, so it is quoted.

use std::time::Duration;

use super::stuck::{Context, Stuck};
use crate::document::quoted;
use crate::kube::meta::duration;
use crate::preview::scheduler::{Cause, Obstacle};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::starting::KubeletMessage;
use crate::preview::snapshot::stored_pod::StoredPod;

/// With no word of a failure, a pod is only young for so long. It is a Deployment's default progress deadline.
const PATIENCE: Duration = Duration::from_secs(600);

pub fn diagnose(context: &Context, pod: &StoredPod) -> Option<Stuck> {
    let (obstacle, said) = why_not(&context.name.namespace, pod, context.scheduler.snapshot)?;
    Some(Stuck {
        said: said
            .map(|it| it.message.clone())
            .filter(|it| !it.is_empty()),
        pod_names: vec![pod.name.to_string()],
        ..context.blank(1).because(obstacle)
    })
}

/// `None` for a pod that has started, or may yet.
pub fn why_not<'s>(
    namespace: &str,
    pod: &'s StoredPod,
    snapshot: &'s Snapshot,
) -> Option<(Obstacle, Option<&'s KubeletMessage>)> {
    let starting = pod.starting.as_ref()?;
    let obstacle = |reason: String, cure| Obstacle {
        cure,
        ..Obstacle::new(Cause::Starting, reason)
    };
    if let Some((container, said)) = &starting.failed {
        let reason = format!(
            "its container {} cannot start: {}",
            quoted(container),
            said.reason
        );
        return Some((obstacle(reason, cure(said)), Some(said)));
    }
    // An Event outlives its cause, and a StatefulSet's next pod has the same name.
    let key = (namespace.to_owned(), pod.name.to_string());
    if let Some((uid, said)) = snapshot.workloads.pod_events.get(&key)
        && (uid.is_empty() || *uid == starting.uid)
        && !starting.has_sandbox
    {
        let reason = format!("the kubelet cannot set it up: {}", said.reason);
        return Some((obstacle(reason, cure(said)), Some(said)));
    }
    if snapshot.now().saturating_sub(starting.since?) <= PATIENCE {
        return None;
    }
    let reason = format!(
        "it has had a node for over {}, and the kubelet has neither started it nor said why",
        duration::text(PATIENCE)
    );
    let cure = "see that its node is Ready, and whether its image is still being pulled";
    Some((obstacle(reason, Some(cure)), None))
}

fn cure(said: &KubeletMessage) -> Option<&'static str> {
    match &*said.reason {
        reason if reason.contains("Image") => Some(
            "correct the image's name or its pull secret, or see that the node can reach the registry",
        ),
        "CreateContainerConfigError" => {
            Some("create the Secret or ConfigMap that it lacks, or correct the template")
        }
        "CrashLoopBackOff" => Some("read that container's log, with kubectl logs --previous"),
        "FailedMount" | "FailedAttachVolume" | "FailedMapVolume" => Some(
            "create the Secret or ConfigMap that it mounts, or see to the volume and its driver",
        ),
        _ => None,
    }
}
