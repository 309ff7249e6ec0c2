//! Finds every workload with stuck pods, and puts the findings together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::missing::Missing;
use super::stuck::{Context, Stuck};
use super::waiting::Waiting;
use super::{dead_node, starting};
use crate::document::Json;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::accessors::Pod;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::residents::Residents;
use crate::preview::scheduler::{PodInfo, Scheduler};
use crate::preview::snapshot::stored_pod::{Role, StoredPod};
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::snapshot::{Snapshot, Unjudged};
use crate::preview::workload::replicas::missing_pods;
use crate::preview::workload::{Sidecars, Workload};

const MAY_LACK_PODS: &str =
    "whether it lacks pods, as the input has its pods and not the workload itself";

/// Which part of the input is diagnosed.
#[derive(Default)]
pub struct Scope {
    pub namespace: Option<String>,
    /// Selects pods by their labels, and workloads by their template's.
    pub labels: Selector,
}

/// What is stuck, worst first.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub stuck: Vec<Stuck>,
    pub not_judged: BTreeSet<Unjudged>,
}

impl Scope {
    fn includes(&self, name: &WorkloadName, entry: &WorkloadEntry) -> bool {
        entry.has_input()
            && self
                .namespace
                .as_ref()
                .is_none_or(|it| **it == *name.namespace)
    }
}

impl Diagnosis {
    /// That nothing is stuck rests only on the pods, their workloads and the kubelets' Events.
    pub fn with_nothing_stuck(snapshot: &Snapshot, scope: &Scope) -> Self {
        let mut not_judged = snapshot.not_judged(|kind| match kind {
            Kind::Pod | Kind::Workload(_) => true,
            kind => kind == Kind::Event && has_starting_pods(snapshot),
        });
        not_judged.extend(unseen(snapshot, scope));
        Self {
            stuck: Vec::new(),
            not_judged,
        }
    }
}

/// What files show to be missing from them. A workload that has no pods at all is seen only in its own object.
fn unseen(snapshot: &Snapshot, scope: &Scope) -> Vec<Unjudged> {
    if !snapshot.knows_pods() {
        if snapshot
            .unjudged
            .iter()
            .any(|it| it.unread == Some(Kind::Pod))
        {
            return Vec::new();
        }
        return vec![Unjudged::new(
            "pods",
            "whether any is stuck, as the input has none from a cluster",
        )];
    }
    let mut unseen = Vec::new();
    for (name, entry) in &snapshot.workloads.entries {
        if !scope.includes(name, entry) {
            continue;
        }
        unseen.extend(snapshot.lacks_pods_of(name, entry));
        let objects = entry
            .stored
            .iter()
            .map(|(_, it)| it)
            .chain(entry.manifests.iter().map(|(_, it)| it));
        if entry.pods.is_empty()
            && objects
                .map(|it| it.unpack())
                .any(|it| waits_in_a_queue(&it))
        {
            unseen.push(Unjudged::new(
                name.to_string(),
                "why its queue has not let it start; see its Workload in Kueue",
            ));
        }
        let is_unseen = match (&entry.stored, WorkloadKind::named(&name.kind)) {
            (Some((Role::Input, _)), _) | (_, None) => false,
            (Some((Role::Background, workload)), Some(kind)) => {
                missing_pods(kind, &workload.unpack(), entry) > 0
            }
            // Where the kind has been listed, the workload is gone or has finished.
            (None, Some(kind)) => {
                snapshot.cluster.live.is_none() && !snapshot.has_all(Kind::Workload(kind))
            }
        };
        if is_unseen && entry.manifests.is_empty() {
            unseen.push(Unjudged::new(name.to_string(), MAY_LACK_PODS));
        }
    }
    unseen
}

/// Kueue holds a Job by suspending it.
fn waits_in_a_queue(job: &Json) -> bool {
    job.at(&["spec", "suspend"]).is_true()
        && Pod(job)
            .tag(Tags::Labels, "kueue.x-k8s.io/queue-name")
            .is_some()
}

/// Whether a kubelet's Events could tell more of some pod.
pub fn has_starting_pods(snapshot: &Snapshot) -> bool {
    let entries = snapshot
        .workloads
        .entries
        .values()
        .filter(|entry| entry.has_input());
    entries
        .flat_map(|entry| &entry.pods)
        .any(|pod| pod.starting.is_some())
}

/// By the input alone, before the rest of the cluster has been read.
pub fn may_be_stuck(snapshot: &Snapshot) -> bool {
    snapshot.workloads.entries.iter().any(|(name, entry)| {
        let lacks_pods = |kind| {
            entry
                .stored
                .iter()
                .any(|(_, object)| missing_pods(kind, &object.unpack(), entry) > 0)
        };
        let is_stuck = |pod: &StoredPod| {
            pod.node.is_none() || starting::why_not(&name.namespace, pod, snapshot).is_some()
        };
        entry.pods.iter().any(is_stuck)
            || dead_node::is_possible(name, entry)
            || WorkloadKind::named(&name.kind).is_some_and(lacks_pods)
    })
}

pub fn diagnose<'s>(
    scheduler: &'s Scheduler<'s>,
    chain: AdmissionChain<'s>,
    scope: &Scope,
) -> Result<Diagnosis, PreviewError> {
    let snapshot = scheduler.snapshot;
    let residents = Residents::of(scheduler);
    let mut waiting = Vec::new();
    let mut missing = Vec::new();
    let mut found = Vec::new();
    for (name, entry) in &snapshot.workloads.entries {
        if !scope.includes(name, entry) {
            continue;
        }
        let template = Workload::stored_in(name, entry, snapshot);
        let is_input = matches!(entry.stored, Some((Role::Input, _)));
        let sidecars = Sidecars::of(entry, template.as_ref());
        let context = Context {
            scheduler,
            chain,
            name,
            entry,
            template: template.as_ref(),
            sidecars: &sidecars,
        };
        for siblings in residents.of_workload(name) {
            let pod = siblings.first;
            let is_asked_about = (is_input || pod.role == Role::Input)
                && scope
                    .labels
                    .matches(|key| siblings.footprint.info.label(key));
            if is_asked_about && pod.node.is_none() && !pod.is_terminating {
                waiting.push(Waiting::of(&context, siblings)?);
            } else if is_asked_about {
                found.extend(
                    siblings
                        .pods
                        .iter()
                        .filter_map(|pod| starting::diagnose(&context, pod)),
                );
            }
        }
        if is_input
            && template.iter().any(|it| {
                scope
                    .labels
                    .matches(|key| Pod(&it.pod).tag(Tags::Labels, key))
            })
        {
            missing.extend(Missing::of(&context, &residents)?);
        }
        if template.as_ref().is_none_or(|it| {
            scope
                .labels
                .matches(|key| Pod(&it.pod).tag(Tags::Labels, key))
        }) {
            found.extend(dead_node::diagnose(&context));
        }
    }
    let mut diagnosis = Diagnosis::with_nothing_stuck(snapshot, scope);
    if !waiting.is_empty() || !missing.is_empty() {
        diagnosis.not_judged.extend(snapshot.not_judged(|kind| {
            !matches!(
                kind,
                Kind::DisruptionBudget | Kind::Service | Kind::Autoscaler
            ) && !Kind::ADMISSION_POLICIES.contains(&kind)
        }));
    }
    let pods: Vec<&PodInfo> = waiting
        .iter()
        .flat_map(Waiting::pods)
        .chain(missing.iter().flat_map(Missing::pods))
        .collect();
    let mut cluster = residents.cluster(&pods);
    let mut first_id = 0;
    for pods in &waiting {
        found.extend(pods.diagnose(&mut cluster, first_id));
        diagnosis.not_judged.extend(
            pods.unknowns()
                .map(|what| Unjudged::new(pods.name.to_string(), what)),
        );
        first_id += pods.pods().count();
    }
    for pods in &missing {
        found.push(pods.diagnose(&mut cluster, first_id));
        first_id += pods.pods().count();
    }
    // A workload that is stuck has its user's attention already.
    let stuck: BTreeSet<String> = found
        .iter()
        .filter_map(|it| Some(it.workload.as_ref()?.to_string()))
        .collect();
    diagnosis
        .not_judged
        .retain(|it| it.reason != MAY_LACK_PODS || !stuck.contains(&it.object));
    diagnosis.stuck = merge(found);
    Ok(diagnosis)
}

/// One entry for each owner and cause. Those with the most pods come first.
fn merge(found: Vec<Stuck>) -> Vec<Stuck> {
    let mut merged: BTreeMap<_, Stuck> = BTreeMap::new();
    for stuck in found {
        let key = (
            stuck.namespace.clone(),
            stuck.kind.clone(),
            stuck.name.clone(),
            stuck.cause,
        );
        if let Some(known) = merged.get_mut(&key) {
            known.pods += stuck.pods;
            known.pod_names.extend(stuck.pod_names);
        } else {
            merged.insert(key, stuck);
        }
    }
    let mut all: Vec<Stuck> = merged.into_values().collect();
    all.sort_by_key(|stuck| (std::cmp::Reverse(stuck.pods), stuck.cause));
    all
}
