//! One finding, and what it is made with.

use serde::Serialize;

use crate::document::Json;
use crate::kube::meta::metadata::OwnerReference;
use crate::preview::admission::AdmissionChain;
use crate::preview::advice;
use crate::preview::scheduler::{Cause, Obstacle, Scheduler};
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::workload::{Sidecars, Workload};

/// The reason for a refusal that only the controller's message explains.
pub(super) const REFUSED_BY_OTHERS: &str =
    "the API server refused it, for a reason that podberth does not check or that no longer holds";

/// Those of a workload's pods that are stuck for one cause.
#[derive(Clone, Serialize)]
pub struct Stuck {
    /// The namespace, kind and name of the top owner.
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub pods: usize,
    pub cause: Cause,
    pub reason: String,
    pub advice: String,
    /// They would run without this rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// In the words of the scheduler, the kubelet, or the controller that cannot make them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
    /// The names of those that exist.
    #[serde(skip)]
    pub pod_names: Vec<String>,
    /// The pods' own workload, which may be below the top owner.
    #[serde(skip)]
    pub workload: Option<WorkloadName>,
}

/// All that one workload's pods are diagnosed with.
pub(super) struct Context<'a, 's> {
    pub scheduler: &'s Scheduler<'s>,
    pub chain: AdmissionChain<'s>,
    pub name: &'s WorkloadName,
    pub entry: &'s WorkloadEntry,
    pub template: Option<&'a Workload>,
    pub sidecars: &'a Sidecars,
}

impl Context<'_, '_> {
    /// A finding for so many of the workload's pods, with no cause yet.
    pub fn blank(&self, pods: usize) -> Stuck {
        let object = self.template.map_or(&Json::Null, |it| &it.object);
        let owner = OwnerReference::controller_of(object);
        Stuck {
            namespace: self.name.namespace.to_string(),
            kind: owner
                .as_ref()
                .map_or(&*self.name.kind, |it| &it.kind)
                .to_owned(),
            name: owner
                .as_ref()
                .map_or(&*self.name.name, |it| &it.name)
                .to_owned(),
            pods,
            cause: Cause::Unknown,
            reason: String::new(),
            advice: String::new(),
            rule: None,
            said: None,
            pod_names: Vec::new(),
            workload: Some(self.name.clone()),
        }
    }
}

impl Stuck {
    /// What the cluster said, if podberth has no finding of its own. The name of a refused pod is left off.
    pub fn only_clue(&self) -> Option<&str> {
        if !matches!(self.cause, Cause::Unknown | Cause::Starting)
            && self.reason != REFUSED_BY_OTHERS
        {
            return None;
        }
        let said = self.said.as_deref()?;
        Some(
            said.split_once(" is forbidden: ")
                .map_or(said, |(_, why)| why),
        )
    }

    pub(super) fn because(&self, obstacle: Obstacle) -> Self {
        Self {
            cause: obstacle.cause,
            advice: advice::for_obstacle(
                &obstacle,
                self.workload.as_ref().map_or("", |it| &it.kind),
            ),
            reason: obstacle.reason,
            ..self.clone()
        }
    }
}
