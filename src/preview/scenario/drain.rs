//! What `kubectl drain` needs, would destroy, and would be held up by. Where the pods go is in the plan's rows.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::toleration::Taint;
use crate::preview::snapshot::node::UNREACHABLE;

pub const NO_CONTROLLER: &str = "it has no controller, so nothing makes it again";
/// Annotations by which a pod asks an autoscaler to leave its node alone.
const PLEAS: [(&str, &str); 2] = [
    ("karpenter.sh/do-not-disrupt", "true"),
    (SAFE_TO_EVICT, "false"),
];
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// What kubectl and the node controller go by, of one pod.
#[derive(Clone, Copy, Default)]
pub struct EvictionTraits {
    pub is_mirror: bool,
    /// Of Kubernetes' own DaemonSet. kubectl evicts the pods of any other.
    pub is_daemon: bool,
    pub is_bare: bool,
    pub has_empty_dir: bool,
    /// These two are as cluster-autoscaler means them.
    pub has_local_storage: bool,
    pub is_safe_to_evict: bool,
    /// It tolerates an unreachable node for ever.
    pub never_leaves: bool,
    pub plea: Option<(&'static str, &'static str)>,
}

/// The part of a plan that only a drain or an upgrade has.
#[derive(Default, Serialize)]
pub struct Drain {
    pub nodes: Vec<String>,
    /// What stops the drain, or makes it wait for ever.
    pub blocked: BTreeSet<DrainProblem>,
    pub lost: BTreeSet<DrainProblem>,
    /// The flags without which kubectl would refuse.
    pub flags: BTreeSet<&'static str>,
    pub warnings: BTreeSet<DrainProblem>,
}

/// An object, and what is wrong with it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DrainProblem {
    pub object: String,
    pub reason: String,
}

impl EvictionTraits {
    pub fn of(json: &Json) -> Self {
        let pod = Pod(json);
        let is_local = |volume: &Json| {
            !volume.get("hostPath").is_null()
                || (!volume.get("emptyDir").is_null()
                    && volume.get("emptyDir").text("medium") != "Memory")
        };
        let owner = OwnerReference::controller_of(json);
        let mut tolerating = pod
            .tolerations()
            .filter(|it| {
                it.tolerates(Taint {
                    effect: "NoExecute",
                    ..UNREACHABLE
                })
            })
            .peekable();
        Self {
            is_mirror: pod.claims_to_be_mirror(),
            is_daemon: owner.as_ref().and_then(OwnerReference::workload)
                == Some(WorkloadKind::DaemonSet),
            is_bare: owner.is_none(),
            has_empty_dir: pod
                .spec()
                .get("volumes")
                .items()
                .iter()
                .any(|it| !it.get("emptyDir").is_null()),
            has_local_storage: pod.spec().get("volumes").items().iter().any(is_local),
            is_safe_to_evict: pod.tag(Tags::Annotations, SAFE_TO_EVICT) == Some("true"),
            never_leaves: tolerating.peek().is_some() && tolerating.all(|it| it.seconds.is_none()),
            plea: PLEAS
                .into_iter()
                .find(|(key, value)| pod.tag(Tags::Annotations, key) == Some(value)),
        }
    }
}

impl Drain {
    /// kubectl's filters, which also see a pod that is being deleted. Returns whether the pod is to be evicted.
    pub fn take(&mut self, object: &dyn ToString, traits: EvictionTraits) -> bool {
        let problem = |reason: &str| DrainProblem {
            object: object.to_string(),
            reason: reason.to_owned(),
        };
        if traits.is_daemon {
            self.flags.insert("--ignore-daemonsets");
        }
        if traits.is_daemon || traits.is_mirror {
            return false;
        }
        if traits.is_bare {
            self.flags.insert("--force");
            self.lost.insert(problem(NO_CONTROLLER));
        }
        if traits.has_empty_dir {
            self.flags.insert("--delete-emptydir-data");
            self.lost
                .insert(problem("the data in its emptyDir is deleted"));
        }
        if let Some((key, value)) = traits.plea {
            self.warnings.insert(problem(&format!("it has the annotation {key}={value}, which its autoscaler heeds and kubectl drain does not")));
        }
        true
    }
}
