//! Finds every workload with stuck pods, and puts the findings together.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::missing::{Missing, missing_pods};
use super::stuck::{Context, Stuck};
use super::waiting::Waiting;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::accessors::Pod;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::residents::Residents;
use crate::preview::scheduler::{PodInfo, Scheduler};
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Snapshot, Unjudged};
use crate::preview::workload::{Sidecars, Workload};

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

/// By the input alone, before the rest of the cluster has been read.
pub fn may_be_stuck(snapshot: &Snapshot) -> bool {
    snapshot.workloads.entries.iter().any(|(name, entry)| {
        let lacks_pods = |kind| {
            entry
                .stored
                .iter()
                .any(|(_, object)| missing_pods(kind, &object.unpack(), entry) > 0)
        };
        entry.pods.iter().any(|pod| pod.node.is_none())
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
    for (name, entry) in &snapshot.workloads.entries {
        if !entry.has_input()
            || scope
                .namespace
                .as_ref()
                .is_some_and(|it| **it != *name.namespace)
        {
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
    }
    let mut diagnosis = Diagnosis {
        not_judged: snapshot.unjudged.clone(),
        ..Diagnosis::default()
    };
    let pods: Vec<&PodInfo> = waiting
        .iter()
        .flat_map(Waiting::pods)
        .chain(missing.iter().flat_map(Missing::pods))
        .collect();
    let mut state = residents.state(&pods);
    let mut first_id = 0;
    let mut found = Vec::new();
    for pods in &waiting {
        found.extend(pods.diagnose(&mut state, first_id));
        diagnosis.not_judged.extend(
            pods.unknowns()
                .map(|what| Unjudged::new(pods.name.to_string(), what)),
        );
        first_id += pods.pods().count();
    }
    for pods in &missing {
        found.push(pods.diagnose(&mut state, first_id));
        first_id += pods.pods().count();
    }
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
