//! From a manifest or a stored object to the pod that a webhook would see.

use super::fit::Constraints;
use crate::document::{Json, Problem};
use crate::kube::controller::{
    self, Made, Member, ROLLOUT_HASH, TEMPLATE_HASH, User, owned_object,
};
use crate::kube::field::POD;
use crate::kube::kind::{Kind, Workload};
use crate::kube::meta::OBJECT;
use crate::kube::node::ClusterNode;
use crate::kube::owner::OwnerReference;
use crate::kube::pod::Pod;
use crate::kube::selector::Tags;
use crate::kube::{defaults, meta};
use crate::objects::{Manifest, Objects};

/// Of one workload. Later ordinals are not judged.
pub const MAX_MEMBERS: usize = 10_000;

/// A pod, or a workload that stands for its pods.
pub struct Subject {
    /// The workload's kind and name, for reports. For a stored pod, its owner's.
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub replicas: usize,
    /// As its controller would send it, before the API server's defaults.
    pub pod: Json<'static>,
    /// The pod or template as written.
    pub written: Json<'static>,
    /// The kind whose template that is. `None` for a pod.
    pub workload: Option<Workload>,
    /// Whether the object came out of a cluster. A pod has then been through admission.
    pub is_stored: bool,
    pub is_finished: bool,
    /// The node that the scheduler chose for a stored pod.
    pub bound_to: Option<String>,
    /// The objects that would stand between the pod and the workload, and the workload.
    owners: Vec<(Workload, Json<'static>)>,
}

impl Subject {
    /// `None` for an object with no pod in it. `namespace` is for one that names none.
    pub fn of(manifest: Manifest, namespace: &str) -> Result<Option<Self>, Problem> {
        let node = manifest.node;
        let workload = match manifest
            .kind()
            .filter(|kind| kind.is_in(manifest.api_version))
        {
            Some(Kind::Pod) => None,
            // A Rollout may borrow its template from a Deployment.
            Some(Kind::Workload(Workload::Rollout))
                if node.get("spec").find("template").is_none() =>
            {
                return Ok(None);
            }
            Some(Kind::Workload(workload)) => Some(workload),
            _ => return Ok(None),
        };
        let path = workload.map_or(&[][..], Workload::template_path);
        let template = path.iter().fold(node, |parent, key| parent.get(key));
        if !template.get("spec").is_map() {
            let place = [path, &["spec"]].concat().join(".");
            return Err(node.problem(format!("this {} has no {place}", manifest.kind_name)));
        }
        let written = POD.convert(template)?;
        Ok(Some(match workload {
            Some(kind) => Self::of_workload(kind, OBJECT.convert(node)?, written, namespace),
            None => Self {
                written: written.clone(),
                ..Self::of_pod(written, namespace)
            },
        }))
    }

    /// Leaves `written` null, which spares a survey one copy of every pod.
    pub fn of_pod(mut pod: Json<'static>, namespace: &str) -> Self {
        let namespace = settle_namespace(&mut pod, namespace);
        let is_stored = meta::is_stored(&pod);
        let status = pod.take("status");
        let mut bound_to = None;
        if is_stored {
            defaults::unfold_label_keys(&mut pod);
            bound_to = unbind(&mut pod);
        }
        let references = OwnerReference::all_of(&pod);
        let owner =
            OwnerReference::managing(&references).filter(|owner| owner.kind != Kind::Node.name());
        let mut owners = Vec::new();
        let (kind, name) = match owner {
            None => (Kind::Pod.name(), Pod(&pod).name()),
            Some(owner) => match workload_behind(owner, Pod(&pod)) {
                None => (&*owner.kind, &*owner.name),
                Some((top, name)) => {
                    let guess = |kind, name, owner| {
                        (
                            kind,
                            owned_object(Kind::Workload(kind), name, &namespace, owner),
                        )
                    };
                    owners.push(guess(Workload::ReplicaSet, &owner.name, Some((top, name))));
                    owners.push(guess(top, name, None));
                    (top.name(), name)
                }
            },
        };
        Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            namespace,
            replicas: 1,
            pod,
            written: Json::Null,
            workload: None,
            is_stored,
            is_finished: matches!(status.text("phase"), "Succeeded" | "Failed"),
            bound_to,
            owners,
        }
    }

    pub fn of_workload(
        kind: Workload,
        mut object: Json<'static>,
        written: Json<'static>,
        namespace: &str,
    ) -> Self {
        let namespace = settle_namespace(&mut object, namespace);
        let name = Pod(&object).name().to_owned();
        object.set_at(&["metadata", "name"], name.clone().into());
        let Made { pod, between } = controller::make_pod(
            kind,
            &object,
            &written,
            &namespace,
            Member::first(kind, &object),
        );
        let mut conditions = object.at(&["status", "conditions"]).items().iter();
        let is_finished = kind == Workload::Job
            && conditions.any(|it| {
                ["Complete", "Failed"].contains(&it.text("type")) && it.text("status") == "True"
            });
        Self {
            kind: kind.name().to_owned(),
            name,
            namespace,
            replicas: controller::replicas(kind, &object),
            pod,
            written,
            workload: Some(kind),
            is_stored: !object.get("metadata").text("uid").is_empty(),
            is_finished,
            bound_to: None,
            owners: between.into_iter().chain([(kind, object)]).collect(),
        }
    }

    /// The workload itself. `None` for a pod.
    pub fn object(&self) -> Option<(Workload, &Json<'static>)> {
        self.workload
            .zip(self.owners.last().map(|(_, object)| object))
    }

    /// Each pod that could be told from the others, and how many it stands for. One that is yet to come
    /// stands for none.
    pub fn members<'n>(
        &self,
        nodes: impl Iterator<Item = &'n ClusterNode>,
    ) -> Vec<(Member<'n>, usize)> {
        let Some((kind, object)) = self.object() else {
            return vec![(Member::first(Workload::ReplicaSet, &Json::Null), 1)];
        };
        let first = Member::first(kind, object);
        let mut members = Vec::new();
        let mut nodes = nodes.peekable();
        if let Some(ordinals) = controller::ordinals(kind, object) {
            for (position, ordinal) in ordinals.enumerate().take(MAX_MEMBERS) {
                let count = self.replicas.saturating_sub(position);
                members.push((
                    Member {
                        ordinal: Some(ordinal),
                        ..first
                    },
                    if position + 1 == MAX_MEMBERS {
                        count
                    } else {
                        count.min(1)
                    },
                ));
            }
        } else if kind == Workload::DaemonSet && nodes.peek().is_some() {
            let template = Constraints::of(&self.pod);
            let picked = nodes.filter(|node| {
                template.taint_obstacle(node).is_none() && template.label_obstacle(node).is_none()
            });
            members.extend(picked.map(|node| {
                (
                    Member {
                        node: Some(node.name()),
                        ..first
                    },
                    1,
                )
            }));
        } else {
            members.push((first, self.replicas));
        }
        if members.is_empty() {
            members.push((first, 0));
        }
        members
    }

    /// As its controller would send it.
    pub fn pod_for(&self, member: Member) -> Json<'static> {
        let Some((kind, object)) = self.object() else {
            return self.pod.clone();
        };
        let mut pod =
            controller::make_pod(kind, object, &self.written, &self.namespace, member).pod;
        // The owner in between is known by the name that the first pod gave it.
        pod.set_at(
            &["metadata", "ownerReferences"],
            self.pod.at(&["metadata", "ownerReferences"]).clone(),
        );
        pod
    }

    pub fn claim_templates(&self) -> &[Json<'static>] {
        self.object().map_or(&[], |(_, object)| {
            object.at(&["spec", "volumeClaimTemplates"]).items()
        })
    }

    /// A manifest's workload is newer than any copy. A stored pod's owners are only a guess from its
    /// name.
    pub fn add_owners(&self, objects: &mut Objects, is_live: bool) {
        for (kind, owner) in &self.owners {
            let name = owner.get("metadata").text("name");
            let is_known = is_live || objects.workload(*kind, &self.namespace, name).is_some();
            if self.workload.is_some() || !is_known {
                objects.add(Kind::Workload(*kind), owner.clone());
            }
        }
    }

    /// Where the pod stands in the object.
    pub fn template_path(&self) -> &'static [&'static str] {
        self.workload.map_or(&[], Workload::template_path)
    }

    pub fn has_owner(&self) -> bool {
        self.kind != Kind::Pod.name()
    }

    pub fn is_stored_pod(&self) -> bool {
        self.is_stored && self.workload.is_none()
    }

    /// Who would create this pod of the subject's.
    pub fn creator(&self, pod: Pod) -> User {
        let owner = pod.owner_kinds().next().unwrap_or_default();
        if let Some(kind) = Workload::named(owner) {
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

    pub fn title(&self) -> String {
        match self.workload {
            Some(kind) => format!("{} {}/{}", kind.name(), self.namespace, self.name),
            None => format!("Pod {}/{}", self.namespace, Pod(&self.pod).name()),
        }
    }
}

/// Puts `default` in if the object names no namespace, and returns the one that it has then.
fn settle_namespace(object: &mut Json<'static>, default: &str) -> String {
    let namespace = match object.get("metadata").text("namespace") {
        "" => default.to_owned(),
        own => own.to_owned(),
    };
    object.set_at(&["metadata", "namespace"], namespace.clone().into());
    namespace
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

/// A ReplicaSet is named after its Deployment or Rollout, and its template's hash.
fn workload_behind<'o>(owner: &'o OwnerReference, pod: Pod) -> Option<(Workload, &'o str)> {
    if owner.kind != Workload::ReplicaSet.name() {
        return None;
    }
    let hashes = [
        (Workload::Deployment, TEMPLATE_HASH),
        (Workload::Rollout, ROLLOUT_HASH),
    ];
    hashes.into_iter().find_map(|(kind, key)| {
        Some((
            kind,
            owner
                .name
                .strip_suffix(pod.tag(Tags::Labels, key)?)?
                .strip_suffix('-')?,
        ))
    })
}
