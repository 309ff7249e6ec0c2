//! Owner references, and the kinds of owner that podberth knows how to read.

use crate::document::Json;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    pub fn all_of(object: &Json) -> Vec<Self> {
        let references = object.get("metadata").get("ownerReferences").items().iter();
        references
            .map(|reference| Self {
                api_version: reference.text("apiVersion").to_owned(),
                kind: reference.text("kind").to_owned(),
                name: reference.text("name").to_owned(),
                uid: reference.text("uid").to_owned(),
                controller: reference.get("controller").is_true(),
            })
            .collect()
    }

    /// The reference that an owner chain follows: the controller, or else the first.
    pub fn managing(references: &[Self]) -> Option<&Self> {
        references
            .iter()
            .find(|reference| reference.controller)
            .or(references.first())
    }

    /// Another project's `StatefulSet` or `Job` is not Kubernetes' own, so the group must agree too.
    pub fn workload(&self) -> Option<&'static Workload> {
        Workload::named(&self.kind).filter(|workload| workload.is_in(&self.api_version))
    }
}

/// A kind of object that makes pods, itself or through another.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    /// The kinds in this table that can own it.
    pub parents: &'static [&'static str],
}

pub static WORKLOADS: [Workload; 8] = [
    Workload {
        kind: "ReplicaSet",
        api_version: "apps/v1",
        plural: "replicasets",
        parents: &["Deployment", "Rollout"],
    },
    Workload {
        kind: "Deployment",
        api_version: "apps/v1",
        plural: "deployments",
        parents: &[],
    },
    Workload {
        kind: "StatefulSet",
        api_version: "apps/v1",
        plural: "statefulsets",
        parents: &[],
    },
    Workload {
        kind: "DaemonSet",
        api_version: "apps/v1",
        plural: "daemonsets",
        parents: &[],
    },
    Workload {
        kind: "Job",
        api_version: "batch/v1",
        plural: "jobs",
        parents: &["CronJob"],
    },
    Workload {
        kind: "CronJob",
        api_version: "batch/v1",
        plural: "cronjobs",
        parents: &[],
    },
    Workload {
        kind: "Rollout",
        api_version: "argoproj.io/v1alpha1",
        plural: "rollouts",
        parents: &[],
    },
    Workload {
        kind: "ReplicationController",
        api_version: "v1",
        plural: "replicationcontrollers",
        parents: &[],
    },
];

impl Workload {
    pub fn named(kind: &str) -> Option<&'static Self> {
        WORKLOADS.iter().find(|workload| workload.kind == kind)
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    /// Whether an object of one of these kinds could own it. A kind from outside the table could own anything.
    pub fn could_be_under<'k>(&self, mut kinds: impl Iterator<Item = &'k str>) -> bool {
        kinds.any(|kind| Self::named(kind).is_none() || self.parents.contains(&kind))
    }

    /// A hand-written reference or manifest may leave its `apiVersion` out.
    pub fn is_in(&self, api_version: &str) -> bool {
        api_version.is_empty() || group_of(api_version) == self.group()
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}
