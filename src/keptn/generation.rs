//! How the two generations of Keptn's webhook differ.

use super::effect::Reasons;
use crate::document::{Invalid, require};
use crate::kube::meta::kind::WorkloadKind::{
    self, DaemonSet, Deployment, ReplicaSet, Rollout, StatefulSet,
};
use crate::kube::meta::metadata::OwnerReference;

/// Which of Keptn's webhooks to stand in for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    V1,
    V1Alpha2,
}

impl Generation {
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::V1 => &V1,
            Self::V1Alpha2 => &V1ALPHA2,
        }
    }
}

/// What one generation does.
pub struct Traits {
    /// Owner references of other kinds are passed over.
    pub owner_kinds: &'static [WorkloadKind],
    pub hold: Hold,
    /// The longest name and the longest version, in bytes.
    limits: Option<(usize, usize)>,
    pub(super) selects_container: bool,
    pub(super) has_metadata: bool,
    pub(super) lower_cases_version: bool,
    pub(super) marks_single_service: bool,
    pub(super) writes_workload_first: bool,
    pub updates_request: bool,
    pub(super) workload_events: Reasons,
    pub(super) request_events: Reasons,
}

/// What keeps a pod from running until Keptn's checks have passed.
#[derive(Clone, Copy)]
pub enum Hold {
    Gate(&'static str),
    Scheduler(&'static str),
}

static V1: Traits = Traits {
    owner_kinds: &[ReplicaSet, Deployment, StatefulSet, DaemonSet, Rollout],
    hold: Hold::Gate("keptn-prechecks-gate"),
    limits: None,
    selects_container: true,
    has_metadata: true,
    lower_cases_version: true,
    marks_single_service: true,
    writes_workload_first: true,
    updates_request: false,
    workload_events: Reasons {
        done: None,
        failed: ["CreateWorkloadFailed", "UpdateWorkloadFailed"],
    },
    request_events: Reasons {
        done: None,
        failed: ["CreateAppCreationRequestFailed"; 2],
    },
};

static V1ALPHA2: Traits = Traits {
    owner_kinds: &[ReplicaSet, Deployment, StatefulSet, DaemonSet],
    hold: Hold::Scheduler("keptn-scheduler"),
    limits: Some((25, 12)),
    selects_container: false,
    has_metadata: false,
    lower_cases_version: false,
    marks_single_service: false,
    writes_workload_first: false,
    updates_request: true,
    workload_events: Reasons {
        done: Some(["WorkloadCreated", "WorkloadUpdated"]),
        failed: ["WorkloadNotCreated", "WorkloadNotUpdated"],
    },
    request_events: Reasons {
        done: Some(["AppCreated", "AppUpdated"]),
        failed: ["AppNotCreated", "AppNotUpdated"],
    },
};

impl Traits {
    /// Keptn takes the last reference of a kind it knows, controller or not.
    pub(super) fn owner<'r>(&self, references: &'r [OwnerReference]) -> Option<&'r OwnerReference> {
        references.iter().rfind(|reference| {
            self.owner_kinds
                .iter()
                .any(|kind| kind.name() == reference.kind)
        })
    }

    pub(super) fn check_lengths<'t>(
        &self,
        mut names: impl Iterator<Item = &'t str>,
        mut versions: impl Iterator<Item = &'t str>,
    ) -> Result<(), Invalid> {
        let Some((name_limit, version_limit)) = self.limits else {
            return Ok(());
        };
        let fits = names.all(|name| name.len() <= name_limit)
            && versions.all(|version| version.len() <= version_limit);
        // Keptn's own words, which its users search for.
        require(fits, || {
            format!(
                "too long annotations, maximum length for app and workload is {name_limit} characters, \
                 for version {version_limit} characters"
            )
        })
    }
}
