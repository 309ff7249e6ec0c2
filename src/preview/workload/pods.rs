//! From a manifest or a stored object to the pod that a webhook would see.

use std::sync::Arc;

use super::label_keys::unfold_label_keys;
use crate::document::{Json, Problem};
use crate::kube::admission::request::User;
use crate::kube::controller::{self, CreatedPod, PodIdentity, owned_object};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{Meta, OwnerReference};
use crate::kube::meta::selector::{Requirement, Selector, Tags};
use crate::kube::pod::accessors::Pod;
use crate::kube::stored;
use crate::objects::Manifest;
use crate::preview::scheduler::{NodeFilters, Scheduler};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::manifest::{pod_or_workload, settle_namespace};
use crate::preview::snapshot::storage::VolumeClaim;
use crate::preview::snapshot::workloads::{self, WorkloadEntry, WorkloadName};

/// The most pods of a workload that are judged one by one. Later ordinals are not judged.
pub const MAX_ORDINALS: usize = 10_000;

/// A workload, or a pod by itself.
pub struct Workload {
    /// Its name in reports. A pod that has an owner goes by the owner's.
    pub name: WorkloadName,
    /// The workload's kind. `None` for a pod.
    pub kind: Option<WorkloadKind>,
    /// The workload's object. Null for a pod.
    pub object: Json<'static>,
    pub replicas: usize,
    /// The first pod as its controller would send it, before the API server's defaults.
    pub pod: Json<'static>,
    /// The pod or template as written.
    pub written: Json<'static>,
    /// Whether the object came out of a cluster. A pod has then been through admission.
    pub is_stored: bool,
    /// The node that the scheduler chose for a stored pod.
    pub bound_to: Option<String>,
    /// The owners that its pods would have, where the cluster does not have them yet.
    pub owners: Vec<(WorkloadKind, Arc<Meta>)>,
}

impl Workload {
    /// `None` for an object with no pod in it.
    pub fn of_manifest(manifest: Manifest, snapshot: &Snapshot) -> Result<Option<Self>, Problem> {
        Ok(pod_or_workload(manifest)?.and_then(|(kind, object)| Self::of(kind, object, snapshot)))
    }

    /// `None` for a Rollout whose template is in a Deployment that is not known.
    pub fn of(kind: Kind, mut object: Json<'static>, snapshot: &Snapshot) -> Option<Self> {
        let Kind::Workload(kind) = kind else {
            return Some(Self::of_pod(object, snapshot));
        };
        let namespace = settle_namespace(&mut object, &snapshot.namespace);
        let name = Pod(&object).name().to_owned();
        object.set_at(&["metadata", "name"], name.clone().into());
        let mut written = object.at(kind.template_path()).clone();
        if written.is_null() {
            written = borrowed_template(&object, &namespace, snapshot)?;
        }
        let first = PodIdentity::first(kind, &object);
        let CreatedPod { pod, owners } =
            controller::make_pod(kind, &object, &written, &namespace, first);
        Some(Self {
            name: WorkloadName::new(&namespace, kind.name(), &name),
            kind: Some(kind),
            replicas: if object.at(&["spec", "suspend"]).is_true() {
                0
            } else {
                controller::replicas(kind, &object)
            },
            pod,
            written,
            is_stored: !object.get("metadata").text("uid").is_empty(),
            bound_to: None,
            object,
            owners,
        })
    }

    pub fn of_pod(mut pod: Json<'static>, snapshot: &Snapshot) -> Self {
        let written = pod.clone();
        let namespace = settle_namespace(&mut pod, &snapshot.namespace);
        let is_stored = stored::is_stored(&pod);
        pod.take("status");
        let mut bound_to = None;
        if is_stored {
            unfold_label_keys(&mut pod);
            bound_to = unbind(&mut pod);
        }
        let (kind, name) = workloads::owner_of(&pod);
        Self {
            name: WorkloadName::new(&namespace, &kind, &name),
            kind: None,
            object: Json::Null,
            replicas: 1,
            owners: guessed_owners(&pod, &namespace, snapshot),
            pod,
            written,
            is_stored,
            bound_to,
        }
    }

    /// The workload as the cluster has it.
    pub fn stored_in(
        name: &WorkloadName,
        entry: &WorkloadEntry,
        snapshot: &Snapshot,
    ) -> Option<Self> {
        let (_, packed) = entry.stored.as_ref()?;
        Self::of(
            Kind::Workload(WorkloadKind::named(&name.kind)?),
            packed.unpack(),
            snapshot,
        )
    }

    /// Each pod that could be told from the others, and how many it stands for. One that is yet to come
    /// stands for none.
    pub fn identities<'s>(&self, scheduler: &Scheduler<'s>) -> Vec<(PodIdentity<'s>, usize)> {
        let Some(kind) = self.kind else {
            return vec![(PodIdentity::first(WorkloadKind::ReplicaSet, &Json::Null), 1)];
        };
        let first = PodIdentity::first(kind, &self.object);
        let mut identities = Vec::new();
        if let Some(ordinals) = controller::ordinals(kind, &self.object) {
            for (position, ordinal) in ordinals.enumerate().take(MAX_ORDINALS) {
                identities.push((
                    PodIdentity {
                        ordinal: Some(ordinal),
                        ..first
                    },
                    usize::from(position < self.replicas),
                ));
            }
        } else if kind == WorkloadKind::DaemonSet && scheduler.index.existing > 0 {
            for id in scheduler
                .feasible(&NodeFilters::of_daemon_template(&self.pod))
                .iter()
            {
                if scheduler.index.exists(id)
                    && let Some(node) = scheduler.index.node(id)
                {
                    identities.push((
                        PodIdentity {
                            node: Some(node.name()),
                            ..first
                        },
                        1,
                    ));
                }
            }
        } else {
            identities.push((first, self.replicas));
        }
        if identities.is_empty() {
            identities.push((first, 0));
        }
        identities
    }

    /// One of its pods, as its controller would send it.
    pub fn pod_for(&self, identity: PodIdentity) -> Json<'static> {
        let Some(kind) = self.kind else {
            return self.pod.clone();
        };
        let mut pod = controller::make_pod(
            kind,
            &self.object,
            &self.written,
            &self.name.namespace,
            identity,
        )
        .pod;
        // The owner in between is known by the name that the first pod gave it.
        let owners = ["metadata", "ownerReferences"];
        pod.set_at(&owners, self.pod.at(&owners).clone());
        pod
    }

    pub fn claim_templates(&self) -> &[Json<'static>] {
        self.object.at(&["spec", "volumeClaimTemplates"]).items()
    }

    /// What a pod of its asks of a node, whatever other pods are there.
    pub fn filters(&self, pod: &Json, snapshot: &Snapshot) -> NodeFilters {
        let mut filters = NodeFilters::of(pod, self.claim_templates(), snapshot);
        filters.siblings = self.selector_for(Pod(pod), snapshot);
        filters
    }

    /// The claims that its StatefulSet has yet to make for this pod.
    pub fn new_claims(&self, pod: &Json, snapshot: &Snapshot) -> Vec<VolumeClaim> {
        let mut claims = Vec::new();
        if self.is_stored && !snapshot.has_all(Kind::Claim) {
            return claims;
        }
        for volume in pod.at(&["spec", "volumes"]).items() {
            let name = volume.get("persistentVolumeClaim").text("claimName");
            let template = self
                .claim_templates()
                .iter()
                .find(|it| it.get("metadata").text("name") == volume.text("name"));
            claims.extend(
                template
                    .filter(|_| snapshot.storage.claim(&self.name.namespace, name).is_none())
                    .map(VolumeClaim::of),
            );
        }
        claims
    }

    /// The selector of the pod's controller, if the scheduler spreads that kind's pods by default.
    fn selector_for(&self, pod: Pod, snapshot: &Snapshot) -> Selector {
        let kind = OwnerReference::controller_of(pod.0).and_then(|it| it.workload());
        if !matches!(
            kind,
            Some(
                WorkloadKind::ReplicaSet
                    | WorkloadKind::StatefulSet
                    | WorkloadKind::ReplicationController
            )
        ) {
            return Selector::default();
        }
        let mut written = self.object.at(&["spec", "selector"]).clone();
        if self.kind.is_none()
            && let Some((_, stored)) = snapshot
                .workloads
                .entries
                .get(&self.name)
                .and_then(|it| it.stored.as_ref())
        {
            written = stored.unpack().at(&["spec", "selector"]).clone();
        }
        if kind == Some(WorkloadKind::ReplicationController) {
            written = written.under(&["matchLabels"]);
        }
        let mut selector = Selector::from_json(&written).unwrap_or_default();
        for key in [controller::TEMPLATE_HASH, controller::ROLLOUT_HASH] {
            selector.0.extend(
                pod.tag(Tags::Labels, key)
                    .map(|hash| Requirement::equals(key, hash)),
            );
        }
        selector
    }

    /// Where the pod stands in the object.
    pub fn template_path(&self) -> &'static [&'static str] {
        self.kind.map_or(&[], WorkloadKind::template_path)
    }

    pub fn is_stored_pod(&self) -> bool {
        self.is_stored && self.kind.is_none()
    }

    /// Who would create this pod of its.
    pub fn creator(&self, pod: Pod) -> User {
        let owner = pod.owner_kinds().next().unwrap_or_default();
        if let Some(kind) = WorkloadKind::named(owner) {
            return User::controller_of(kind);
        }
        if self.is_stored && owner == Kind::Node.name() {
            return User {
                name: format!("system:node:{}", pod.node_name().unwrap_or_default()),
                groups: vec!["system:nodes".to_owned()],
            };
        }
        User {
            name: "someone".to_owned(),
            groups: Vec::new(),
        }
    }

    /// A pod goes by its own name here, and not by its owner's.
    pub fn title(&self) -> String {
        match self.kind {
            Some(_) => self.name.to_string(),
            None => format!("Pod {}/{}", self.name.namespace, Pod(&self.pod).name()),
        }
    }
}

/// A Rollout's `workloadRef` names the Deployment whose template it uses.
fn borrowed_template(
    rollout: &Json,
    namespace: &str,
    snapshot: &Snapshot,
) -> Option<Json<'static>> {
    let reference = rollout.at(&["spec", "workloadRef"]);
    let kind = WorkloadKind::named(reference.text("kind"))?;
    let entry = snapshot.workloads.entries.get(&WorkloadName::new(
        namespace,
        kind.name(),
        reference.text("name"),
    ))?;
    let written = entry.manifests.last().map(|(_, packed)| packed);
    let lender = written
        .or(entry.stored.as_ref().map(|(_, packed)| packed))?
        .unpack();
    Some(lender.at(kind.template_path()).clone()).filter(|template| !template.is_null())
}

/// Takes a stored pod off its node, and returns that. A mirror pod was created with its node.
fn unbind(pod: &mut Json) -> Option<String> {
    if Pod(pod).claims_to_be_mirror() {
        return None;
    }
    let node = Pod(pod).node_name()?.to_owned();
    pod.get_mut("spec")?.take("nodeName");
    Some(node)
}

/// Without a cluster to ask, a pod's ReplicaSet and Deployment are guessed from its owner's name.
fn guessed_owners(
    pod: &Json,
    namespace: &str,
    snapshot: &Snapshot,
) -> Vec<(WorkloadKind, Arc<Meta>)> {
    let mut owners = Vec::new();
    let references = OwnerReference::all_of(pod);
    if snapshot.cluster.live.is_none()
        && let Some(owner) = OwnerReference::managing(&references)
        && let Some((top, top_name)) = workloads::workload_behind(owner, Pod(pod))
    {
        for (kind, name, above) in [
            (
                WorkloadKind::ReplicaSet,
                &*owner.name,
                Some((top, top_name)),
            ),
            (top, top_name, None),
        ] {
            if snapshot
                .cluster
                .objects
                .workload(kind, namespace, name)
                .is_none()
            {
                let owner = owned_object(Kind::Workload(kind), name, namespace, above);
                owners.push((kind, Arc::new(Meta::of(&owner))));
            }
        }
    }
    owners
}
