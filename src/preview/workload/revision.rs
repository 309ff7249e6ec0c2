//! Which template a controller uses: for a manifest once it is applied, and for the pod that replaces an evicted one.

use super::pods::Workload;
use crate::document::Json;
use crate::kube::controller::{self, PodIdentity, number};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::OwnerReference;
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::snapshot::{Snapshot, applied};

/// What makes a stored pod again.
pub enum Revision {
    /// Its workload's template as it is now.
    Current,
    Earlier(Box<Workload>),
    /// An earlier one that is not known, so the pod itself must stand for it.
    Unknown,
}

pub fn of(pod: &Json, workload: &Workload, entry: &WorkloadEntry, snapshot: &Snapshot) -> Revision {
    let (object, owner) = (&workload.object, OwnerReference::controller_of(pod));
    let identity = PodIdentity::of(pod);
    match workload.kind {
        Some(kind @ (WorkloadKind::Deployment | WorkloadKind::Rollout)) => {
            let own = entry
                .revisions
                .iter()
                .find(|(name, _)| owner.as_ref().is_some_and(|it| it.name == **name));
            let Some((_, template)) = own else {
                return if object.at(&["spec", "paused"]).is_true() {
                    Revision::Unknown
                } else {
                    Revision::Current
                };
            };
            let template = template.unpack();
            if template.get("spec") == workload.written.get("spec") {
                return Revision::Current;
            }
            let mut earlier = object.clone();
            earlier.set_at(kind.template_path(), template);
            Workload::of(Kind::Workload(kind), earlier, snapshot)
                .map_or(Revision::Unknown, |it| Revision::Earlier(Box::new(it)))
        }
        Some(WorkloadKind::StatefulSet) => {
            let partition =
                number(object.at(&["spec", "updateStrategy", "rollingUpdate", "partition"]))
                    .unwrap_or(0);
            let first = number(object.at(&["spec", "ordinals", "start"])).unwrap_or(0);
            let is_held_back = identity.ordinal.is_some_and(|it| it < first + partition);
            if is_held_back && identity.hash != object.get("status").text("updateRevision") {
                Revision::Unknown
            } else {
                Revision::Current
            }
        }
        Some(_) | None => Revision::Current,
    }
}

/// The object that `kubectl apply` would leave, and that its HorizontalPodAutoscaler would then scale.
pub fn as_applied(
    kind: Kind,
    mut manifest: Json<'static>,
    name: &WorkloadName,
    entry: &WorkloadEntry,
    snapshot: &Snapshot,
) -> Json<'static> {
    let Kind::Workload(kind) = kind else {
        return manifest;
    };
    if let (Some(kept), Some(spec)) = (
        &entry.set_by_others,
        manifest
            .at_mut(kind.template_path())
            .and_then(|it| it.get_mut("spec")),
    ) {
        applied::keep(kept, spec);
    }
    if matches!(
        kind,
        WorkloadKind::Job | WorkloadKind::CronJob | WorkloadKind::DaemonSet
    ) {
        return manifest;
    }
    let live = entry
        .stored
        .as_ref()
        .map(|(_, object)| controller::replicas(kind, &object.unpack()));
    let written = manifest.at(&["spec", "replicas"]);
    let mut replicas = if written.is_null() {
        live
    } else {
        number(written)
    };
    // An autoscaler leaves a workload at zero alone.
    if let Some((least, most)) = snapshot
        .autoscalers
        .get(name)
        .filter(|_| replicas != Some(0))
    {
        replicas = Some(replicas.max(live).unwrap_or(1).clamp(*least, *most));
    }
    if let Some(replicas) = replicas {
        set_replicas(&mut manifest, "replicas", replicas);
    }
    manifest
}

pub fn set_replicas(workload: &mut Json<'static>, field: &'static str, replicas: usize) {
    workload.set_at(&["spec", field], Json::Number(replicas.to_string().into()));
}
