//! One look at one namespace: a list, and the patches that it calls for.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::agenda::Agenda;
use super::pods::{list_pods, patch_pod};
use crate::admit::{Admission, Failure, Patience};
use crate::cluster::keptn::KeptnWrites;
use crate::cluster::{ApiError, Client, Cluster, Detail, WarningEvent};
use crate::document::Json;
use crate::engine::{Endpoint, Splitting};
use crate::kube::controller::User;
use crate::kube::kind::Workload;
use crate::kube::owner::OwnerReference;
use crate::kube::pod::Pod;
use crate::kube::review::Review;
use crate::policy::PolicySet;
use crate::split::release::{self, GroupPod, Purpose};
use crate::split::{self, Offer, RULE_LABEL};
use crate::system::clock;
use crate::telemetry::metrics;

/// For one group in one look, so that a large workload does not keep the others waiting.
const MAX_PATCHES: usize = 200;
const FACT_TIMEOUT: Duration = Duration::from_secs(5);
/// A pod whose rule cannot be judged for this long goes without a pool.
const MAX_UNDECIDED: Duration = Duration::from_secs(60);

/// What a look is made with.
pub struct Look<'l> {
    pub policies: &'l PolicySet,
    pub cluster: &'l Cluster,
    pub client: &'l Client,
    pub agenda: &'l Agenda,
    /// The uids of pods whose patch was refused. They are passed over until the next sweep.
    pub refused: &'l mut HashSet<String>,
}

/// What a look leaves to do. They sort by how soon to look again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leftover {
    Nothing,
    /// A fact could not be read.
    Undecided,
    /// Another replica is at work here.
    Contested,
    /// Patches were sent, and there may be more.
    More,
}

impl Look<'_> {
    pub fn tend(&mut self, namespace: &str) -> Result<Leftover, ApiError> {
        let mut groups: BTreeMap<String, Vec<Json<'static>>> = BTreeMap::new();
        list_pods(
            self.client,
            namespace,
            RULE_LABEL,
            Detail::Whole,
            &self.policies.pod_view,
            |pod| {
                if !self.refused.contains(pod.get("metadata").text("uid")) {
                    groups.entry(controller_of(&pod)).or_default().push(pod);
                }
            },
        )?;
        let (mut leftover, mut failure) = (Leftover::Nothing, None);
        for pods in groups.into_values() {
            match self
                .with_offers(pods)
                .map_or(Ok(Leftover::Undecided), |group| self.patch(group))
            {
                Ok(left) => leftover = leftover.max(left),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(leftover), Err)
    }

    /// Of the released pods, the first is enough to renumber them by.
    fn with_offers(&self, pods: Vec<Json<'static>>) -> Option<Vec<GroupPod>> {
        let mut group = Vec::new();
        for pod in pods {
            let mut offer = None;
            if split::is_gated(&pod) || group.is_empty() {
                match self.offer_for(&pod) {
                    Ok(found) => offer = found,
                    Err(why) if split::is_gated(&pod) && age(&pod) < MAX_UNDECIDED => {
                        log::warn!(name = Pod(&pod).name(); "a gated pod cannot be judged yet: {why}");
                        return None;
                    }
                    Err(_) => {}
                }
            }
            group.push(GroupPod { pod, offer });
        }
        Some(group)
    }

    /// Its labels prove nothing, so the policy is asked again.
    fn offer_for(&self, stored: &Json<'static>) -> Result<Option<Offer>, Failure> {
        let mut pod = stored.clone();
        if let Some(metadata) = pod.get_mut("metadata")
            && !metadata.text("generateName").is_empty()
        {
            metadata.take("name");
        }
        if let Some(spec) = pod.get_mut("spec") {
            spec.take("nodeName");
        }
        let creator = Pod(stored)
            .owner_kinds()
            .find_map(Workload::named)
            .map(|kind| User::controller_of(kind).to_json());
        let review = Review::of_new_pod(pod, creator.into());
        let admission = Admission {
            policies: self.policies,
            cluster: self.cluster,
            endpoint: Endpoint::Mutate,
            deadline: Instant::now() + FACT_TIMEOUT,
            patience: Patience::Wait,
            writes: KeptnWrites::Skip,
            receipts: false,
            splitting: Splitting::Gate,
            origins: &[],
            trace: None,
        };
        Ok(admission.decide(&review, false)?.offer)
    }

    fn patch(&mut self, mut group: Vec<GroupPod>) -> Result<Leftover, ApiError> {
        let (mut leftover, mut sent) = (Leftover::Nothing, 0);
        'plan: while sent < MAX_PATCHES {
            let patches = release::plan(&group, MAX_PATCHES - sent);
            if patches.is_empty() {
                break;
            }
            for patch in patches {
                let Some(GroupPod { pod, .. }) = group.get_mut(patch.index) else {
                    continue;
                };
                (leftover, sent) = (Leftover::More, sent + 1);
                match patch_pod(self.client, pod, &patch.operations) {
                    Ok(stored) => *pod = stored,
                    Err(ApiError {
                        status: Some(404 | 409),
                        ..
                    }) => {
                        metrics::SPLIT_CONFLICTS.add(&[], 1.0);
                        return Ok(Leftover::Contested);
                    }
                    Err(
                        error @ ApiError {
                            status: Some(400 | 403 | 413 | 422),
                            ..
                        },
                    ) => {
                        self.refuse(&group.remove(patch.index).pod, error)?;
                        continue 'plan;
                    }
                    Err(error) => return Err(error),
                }
                self.agenda.set_well(true);
                match patch.purpose {
                    Purpose::Place => metrics::SPLIT_RELEASES.add(&["placed"], 1.0),
                    Purpose::Lift => metrics::SPLIT_RELEASES.add(&["unplaced"], 1.0),
                    Purpose::Renumber => {}
                }
            }
        }
        Ok(leftover)
    }

    /// It is the loop's own failure if the right to patch has gone.
    fn refuse(&mut self, pod: &Json, error: ApiError) -> Result<(), ApiError> {
        if !self
            .client
            .may("patch", "pods", Instant::now() + FACT_TIMEOUT)?
        {
            return Err(error);
        }
        let (metadata, message) = (
            pod.get("metadata"),
            format!("podberth's patch was refused: {error}"),
        );
        log::warn!(namespace = metadata.text("namespace"), name = metadata.text("name"), status = error.status; "the patch of a split's pod was refused");
        metrics::SPLIT_RELEASES.add(&["refused"], 1.0);
        WarningEvent {
            kind: "Pod",
            metadata,
            reason: "SplitRefused",
            message: &message,
            occasion: metadata.text("uid"),
        }
        .send(self.client);
        self.refused.insert(metadata.text("uid").to_owned());
        Ok(())
    }
}

/// Its uid. Each revision of a Deployment has its own, and so is counted alone.
pub fn controller_of(pod: &Json) -> String {
    OwnerReference::all_of(pod)
        .into_iter()
        .find(|owner| owner.controller)
        .map(|owner| owner.uid)
        .unwrap_or_default()
}

pub fn age(pod: &Json) -> Duration {
    let created = clock::parse_timestamp(pod.get("metadata").text("creationTimestamp"));
    created.map_or(Duration::ZERO, |created| {
        clock::since_epoch().saturating_sub(created)
    })
}
