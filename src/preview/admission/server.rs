//! Asks the API server itself what it makes of a template, with a dry run. That brings in other webhooks and policies.

use std::collections::HashMap;

use super::chain::AdmissionChain;
use super::pod_security;
use crate::cluster::{ApiError, Client, address};
use crate::document::{Json, View};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::workloads::WorkloadName;
use crate::preview::workload::Workload;

pub const MAX_TEMPLATES: usize = 500;
/// A webhook that is down may take its whole timeout for each.
const MAX_FAILED_CALLS: usize = 3;
/// Parts of the refusals that podberth judges by itself. The server would judge those by what is there before the change.
const SIMULATED: [&str; 9] = [
    "exceeded quota",
    "failed quota",
    "status unknown for quota",
    "error looking up service account",
    "no PriorityClass with name",
    "RuntimeClass \"",
    "conflict: runtimeClass",
    "usage per ",
    "being terminated",
];

/// Who says what admission does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AdmissionMode {
    /// The server, in the namespaces where the user may create pods.
    WhereAllowed,
    Server,
    #[default]
    Simulated,
}

/// What came of a dry run.
pub enum Tried {
    Admitted {
        sent: Json<'static>,
        stored: Json<'static>,
    },
    Refused(String),
}

/// For those of the workloads that it could try, up to the limit.
pub fn try_all<'s>(
    names: &[&'s WorkloadName],
    snapshot: &Snapshot,
    mode: AdmissionMode,
) -> Result<HashMap<&'s WorkloadName, Tried>, ApiError> {
    let mut tried = HashMap::new();
    let Some(client) = snapshot
        .client()
        .filter(|_| mode != AdmissionMode::Simulated)
    else {
        return Ok(tried);
    };
    let mut allowed = HashMap::new();
    let (mut sent, mut failed_calls) = (0, 0);
    for name in names {
        if sent == MAX_TEMPLATES || failed_calls == MAX_FAILED_CALLS {
            break;
        }
        if mode == AdmissionMode::WhereAllowed && !allowed.contains_key(&name.namespace) {
            allowed.insert(&name.namespace, may_create_pods(&client, &name.namespace)?);
        }
        if allowed.get(&name.namespace) == Some(&false) {
            continue;
        }
        if let Some(workload) = whole_workload(name, snapshot, &client)? {
            sent += 1;
            let result = try_one(&workload, snapshot, &client)?;
            if matches!(&result, Some(Tried::Refused(why)) if why.contains("failed calling webhook"))
            {
                failed_calls += 1;
            }
            tried.extend(result.map(|it| (*name, it)));
        }
    }
    Ok(tried)
}

/// A read-only proxy refuses even the question, with whichever status it has for a method that it does not pass on.
fn may_create_pods(client: &Client, namespace: &str) -> Result<bool, ApiError> {
    match client.may_within(namespace, "create", "pods") {
        Err(error) if matches!(error.status, Some(403..=405 | 501)) => Ok(false),
        answer => answer,
    }
}

/// A snapshot keeps only a part of each template.
fn whole_workload(
    name: &WorkloadName,
    snapshot: &Snapshot,
    client: &Client,
) -> Result<Option<Workload>, ApiError> {
    if let Some((kind, object)) = snapshot.whole_manifests.get(name) {
        return Ok(Workload::of(*kind, object.clone(), snapshot));
    }
    let Some(kind) = WorkloadKind::named(&name.kind).map(Kind::Workload) else {
        return Ok(None);
    };
    match client.read_object(&address::of(kind, &name.namespace, &name.name)) {
        Ok(found) => Ok(found
            .filter(|it| !it.at(&["spec", "paused"]).is_true())
            .and_then(|it| Workload::of(kind, it, snapshot))),
        Err(error) if error.is_forbidden() => Ok(None),
        Err(error) => Err(error),
    }
}

/// `None` if the answer says nothing that is not simulated.
fn try_one(
    workload: &Workload,
    snapshot: &Snapshot,
    client: &Client,
) -> Result<Option<Tried>, ApiError> {
    let mut sent = workload.pod.clone();
    sent.set("apiVersion", "v1".into());
    sent.set_at(&["metadata", "name"], Json::Null);
    sent.set_at(
        &["metadata", "generateName"],
        format!("{}-", workload.name.name.trim_end_matches('-')).into(),
    );
    for owner in sent
        .at_mut(&["metadata", "ownerReferences"])
        .map(Json::items_mut)
        .unwrap_or_default()
    {
        owner.set("uid", "00000000-0000-0000-0000-000000000000".into());
    }
    let path = address::of(Kind::Pod, &workload.name.namespace, "") + "?dryRun=All";
    let error = match client.ask(&path, &sent) {
        Ok(text) => {
            let stored = View::Whole
                .read(&text)
                .map_err(|_| ApiError::unusable("its reply is not a complete pod"))?;
            return Ok(Some(Tried::Admitted {
                sent,
                stored: stored.owned(),
            }));
        }
        Err(error) => error,
    };
    let message = &error.message;
    let is_from_webhook = message.contains("webhook \"");
    let is_refusal = is_from_webhook || matches!(error.status, Some(400 | 403 | 404 | 422));
    if !is_refusal || message.contains("cannot create resource") {
        return Err(error);
    }
    let is_ours = snapshot
        .hooks
        .values()
        .flatten()
        .any(|hook| message.contains(&format!("webhook \"{}\" denied", hook.name)));
    let is_simulated = !is_from_webhook
        && (error.status == Some(404) || SIMULATED.iter().any(|it| message.contains(it)));
    // The made-up name is of no use to a reader, and differs from run to run.
    let why = message
        .split_once("\" is forbidden: ")
        .or(message.split_once("\" is invalid: "))
        .map_or(&**message, |(_, why)| why);
    Ok((!is_ours && !is_simulated)
        .then(|| Tried::Refused(format!("the API server refuses it: {why}"))))
}

impl AdmissionChain<'_> {
    /// The first of others' webhooks and policies that would see this pod, worded for `notJudged`.
    pub fn unseen_by_others(self, pod: &Json) -> Option<String> {
        let metadata = pod.get("metadata");
        let others = self.snapshot.others.in_namespace(|it| {
            self.snapshot
                .selects_namespace(it, metadata.text("namespace"))
        });
        let (kind, hook) = others.into_iter().find(|(_, hook)| {
            hook.objects
                .matches(|key| metadata.get("labels").entry_text(key))
        })?;
        let what = if Kind::REGISTRATIONS.contains(&kind) {
            "webhook"
        } else {
            "admission policy"
        };
        Some(format!(
            "what the {what} {} makes of its new template; that takes a cluster and the right to create pods, or --admission simulated",
            hook.name.escape_debug()
        ))
    }
}

/// The server knows who is exempt.
pub fn is_overruled_by_admission(refusal: &str) -> bool {
    refusal.starts_with(pod_security::REFUSAL)
}
