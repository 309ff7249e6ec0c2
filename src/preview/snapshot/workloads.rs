//! Every workload with its pods, by the name that reports give it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::applied;
use super::packed::{Packed, Packer};
use super::starting::{EVENT_REASONS, KubeletMessage};
use super::stored_pod::{Role, StoredPod};
use crate::document::Json;
use crate::engine::receipt;
use crate::kube::controller::{ROLLOUT_HASH, TEMPLATE_HASH, number};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{LAST_APPLIED, OwnerReference};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;

/// A workload, or a pod that has none.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    pub namespace: Arc<str>,
    pub kind: Arc<str>,
    pub name: Arc<str>,
}

/// All that was read under one name.
#[derive(Default)]
pub struct WorkloadEntry {
    /// The workload as the cluster has it.
    pub stored: Option<(Role, Packed)>,
    /// As the input would have it. There are several if the input names it twice.
    pub manifests: Vec<(Kind, Packed)>,
    /// The template of each of its ReplicaSets that has pods, by that one's name.
    pub revisions: Vec<(Box<str>, Packed)>,
    /// What `kubectl apply` would keep of the stored template, though a manifest lacks it.
    pub set_by_others: Option<Box<Json<'static>>>,
    /// Its pods that have not finished.
    pub pods: Vec<StoredPod>,
    /// What its controller last said in a FailedCreate event.
    pub failure: Option<Arc<str>>,
}

/// The workloads so far.
#[derive(Default)]
pub struct WorkloadIndex {
    pub entries: BTreeMap<WorkloadName, WorkloadEntry>,
    /// The input's pods and Jobs that have finished.
    pub finished: usize,
    /// The digests of the policies that the input's receipts name.
    pub digests: HashSet<String>,
    /// Whether any pod or template has a volume that needs a claim.
    pub has_claims: bool,
    /// Whether any has a device claim or asks for an extended resource, and whether any with a claim is on a node.
    pub want_devices: bool,
    pub have_devices: bool,
    /// The kubelet's last Event of failure, by the pod's namespace and name. It comes with the pod's uid.
    pub pod_events: HashMap<(String, String), (String, KubeletMessage)>,
    packer: Packer,
}

impl WorkloadIndex {
    pub fn add_pod(&mut self, pod: Json, role: Role) {
        if role == Role::Input
            && let Some(receipt) = receipt::find(&pod)
        {
            self.digests.insert(receipt.text("policy").to_owned());
        }
        self.note_needs(&pod);
        let (kind, name) = owner_of(&pod);
        let key = self.name(&pod, &kind, &name);
        let mut stored = StoredPod::of(pod, role, &mut self.packer);
        let pods = &mut self.entries.entry(key).or_default().pods;
        if let Some(last) = pods.last()
            && last.shared == stored.shared
        {
            stored.shared = last.shared.clone();
        }
        pods.push(stored);
    }

    /// One that the input has is never replaced by the cluster's copy.
    pub fn add_stored(&mut self, kind: WorkloadKind, mut object: Json, role: Role) {
        let mut set_by_others = None;
        if role == Role::Background {
            set_by_others = Some(applied::set_by_others(kind, &object)).filter(|it| !it.is_null());
        }
        if let Some(annotations) = object.at_mut(&["metadata", "annotations"]) {
            annotations.take(LAST_APPLIED);
        }
        if let Some(Json::Array(conditions)) = object.at_mut(&["status", "conditions"]) {
            conditions.retain(|it| it.text("type") == "ReplicaFailure");
        }
        let key = self.name(&object, kind.name(), Pod(&object).name());
        self.note_needs(&object);
        let packed = self.packer.pack(&object);
        let entry = self.entries.entry(key).or_default();
        if entry
            .stored
            .as_ref()
            .is_none_or(|(known, _)| role <= *known)
        {
            entry.stored = Some((role, packed));
            entry.set_by_others = set_by_others.map(Box::new);
        }
    }

    pub fn add_revision(&mut self, owner: &OwnerReference, replica_set: &Json) {
        let key = self.name(replica_set, &owner.kind, &owner.name);
        let template = self.packer.pack(replica_set.at(&["spec", "template"]));
        let revisions = &mut self.entries.entry(key).or_default().revisions;
        revisions.push((Pod(replica_set).name().into(), template));
    }

    pub fn add_manifest(&mut self, kind: Kind, object: &Json) {
        let key = if kind == Kind::Pod {
            let (kind, name) = owner_of(object);
            self.name(object, &kind, &name)
        } else {
            self.name(object, kind.name(), Pod(object).name())
        };
        self.note_needs(object);
        let packed = self.packer.pack(object);
        self.entries
            .entry(key)
            .or_default()
            .manifests
            .push((kind, packed));
    }

    /// Of a pod, or of a workload of any kind. They tell which other kinds have to be listed.
    fn note_needs(&mut self, object: &Json) {
        self.has_claims |= !object
            .at(&["spec", "volumeClaimTemplates"])
            .items()
            .is_empty();
        for path in [
            &[],
            WorkloadKind::Deployment.template_path(),
            WorkloadKind::CronJob.template_path(),
        ] {
            let pod = Pod(object.at(path));
            let has_claim = !pod.spec().get("resourceClaims").items().is_empty();
            let mut limits = pod
                .containers()
                .flat_map(|it| ["limits", "requests"].map(|field| it.at(&["resources", field])))
                .flat_map(Json::entries);
            self.has_claims |= pod.has_volume_claim();
            self.want_devices |= has_claim || limits.any(|(name, _)| name.contains('/'));
            self.have_devices |= has_claim && pod.node_name().is_some();
        }
    }

    /// Events are listed oldest first.
    pub fn add_event(&mut self, event: &Json) {
        let object = event.get("involvedObject");
        if EVENT_REASONS.contains(&event.text("reason")) {
            let namespace = event.get("metadata").text("namespace");
            self.pod_events.insert(
                (namespace.to_owned(), object.text("name").to_owned()),
                (object.text("uid").to_owned(), KubeletMessage::of(event)),
            );
        } else if event.text("reason") == "FailedCreate" {
            let key = self.name(event, object.text("kind"), object.text("name"));
            self.entries.entry(key).or_default().failure =
                Some(self.packer.share(event.text("message")));
        }
    }

    /// A pod may have been read twice: from a file and from the cluster, or from two files of a must-gather.
    pub fn drop_copies(&mut self) {
        for entry in self.entries.values_mut() {
            entry.pods.sort_by_key(|pod| pod.role);
            let mut names = HashSet::new();
            entry
                .pods
                .retain(|pod| pod.name.is_empty() || names.insert(pod.name.clone()));
            entry.pods.shrink_to_fit();
        }
    }

    /// Frees what is needed only while objects are added.
    pub fn shrink(&mut self) {
        self.packer = Packer::default();
    }

    pub fn share(&mut self, text: &str) -> Arc<str> {
        self.packer.share(text)
    }

    fn name(&mut self, object: &Json, kind: &str, name: &str) -> WorkloadName {
        WorkloadName {
            namespace: self.packer.share(object.get("metadata").text("namespace")),
            kind: self.packer.share(kind),
            name: self.packer.share(name),
        }
    }
}

impl WorkloadEntry {
    pub fn has_input(&self) -> bool {
        !self.manifests.is_empty()
            || matches!(self.stored, Some((Role::Input, _)))
            || self.pods.iter().any(|pod| pod.role == Role::Input)
    }
}

impl WorkloadName {
    pub fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            kind: kind.into(),
            name: name.into(),
        }
    }
}

impl Serialize for WorkloadName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([
            ("namespace", &*self.namespace),
            ("kind", &self.kind),
            ("name", &self.name),
        ])
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// How many pods it has, by its own status.
pub fn pods_in_status(workload: &Json) -> Option<usize> {
    let fields = ["replicas", "currentNumberScheduled", "active"];
    fields
        .into_iter()
        .find_map(|field| number(workload.at(&["status", field])))
}

/// The kind and name that a pod is reported under: its workload's, or else its own.
pub fn owner_of(pod: &Json) -> (String, String) {
    let references = OwnerReference::all_of(pod);
    let Some(owner) =
        OwnerReference::managing(&references).filter(|it| it.kind != Kind::Node.name())
    else {
        return (Kind::Pod.name().to_owned(), Pod(pod).name().to_owned());
    };
    match workload_behind(owner, Pod(pod)) {
        Some((kind, name)) => (kind.name().to_owned(), name.to_owned()),
        None => (owner.kind.clone(), owner.name.clone()),
    }
}

/// A ReplicaSet is named after its Deployment or Rollout, and its template's hash.
pub fn workload_behind<'o>(owner: &'o OwnerReference, pod: Pod) -> Option<(WorkloadKind, &'o str)> {
    if owner.kind != WorkloadKind::ReplicaSet.name() {
        return None;
    }
    for (kind, key) in [
        (WorkloadKind::Deployment, TEMPLATE_HASH),
        (WorkloadKind::Rollout, ROLLOUT_HASH),
    ] {
        if let Some(hash) = pod.tag(Tags::Labels, key)
            && let Some(name) = owner.name.strip_suffix(&format!("-{hash}"))
        {
            return Some((kind, name));
        }
    }
    None
}
