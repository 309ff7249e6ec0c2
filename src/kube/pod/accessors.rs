//! Reads a pod's fields as Kubernetes means them, defaults included.

use super::field::{PodField, ScalarField};
use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata;
use crate::kube::meta::selector::Tags;
use crate::kube::scheduling::affinity::REQUIRED;
use crate::kube::scheduling::toleration::{
    self, DAEMON, HOST_NETWORK_DAEMON, MEMORY_PRESSURE, Toleration,
};

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// A pod, or anything that is read as one.
#[derive(Clone, Copy)]
pub struct Pod<'p>(pub &'p Json<'p>);

impl<'p> Pod<'p> {
    pub fn spec(self) -> &'p Json<'p> {
        self.0.get("spec")
    }

    pub fn field(self, field: PodField) -> &'p Json<'p> {
        self.0.at(field.path())
    }

    /// The field's value. Empty if it is not set.
    pub fn scalar(self, field: ScalarField) -> &'p str {
        self.text(PodField::Scalar(field))
    }

    pub fn text(self, field: PodField) -> &'p str {
        self.field(field).as_str().unwrap_or_default()
    }

    /// Until its name is generated, a pod has only the prefix.
    pub fn name(self) -> &'p str {
        let metadata = self.0.get("metadata");
        or_default(metadata.text("name"), metadata.text("generateName"))
    }

    pub fn tag(self, tags: Tags, key: &str) -> Option<&'p str> {
        metadata::tag(self.0, tags, key)
    }

    pub fn node_name(self) -> Option<&'p str> {
        Some(self.spec().text("nodeName")).filter(|name| !name.is_empty())
    }

    pub fn scheduler_name(self) -> &'p str {
        or_default(self.scalar(ScalarField::Scheduler), DEFAULT_SCHEDULER)
    }

    pub fn service_account(self) -> &'p str {
        let deprecated = or_default(self.spec().text("serviceAccount"), "default");
        or_default(self.spec().text("serviceAccountName"), deprecated)
    }

    pub fn tolerations(self) -> impl Iterator<Item = Toleration<'p>> + Clone {
        let list = self.spec().get("tolerations");
        list.items().iter().map(Toleration::of)
    }

    /// The spread constraints that can keep it off a node.
    pub fn hard_spreads(self) -> impl Iterator<Item = &'p Json<'p>> + Clone {
        let all = self.field(PodField::Spread).items().iter();
        all.filter(|it| it.text("whenUnsatisfiable") == "DoNotSchedule")
    }

    /// `kind` is `podAffinity` or `podAntiAffinity`.
    pub fn required_terms(self, kind: &str) -> &'p [Json<'p>] {
        self.field(PodField::Affinity).at(&[kind, REQUIRED]).items()
    }

    /// The containers, and then the init containers.
    pub fn containers(self) -> impl Iterator<Item = &'p Json<'p>> + Clone {
        CONTAINER_LISTS
            .into_iter()
            .flat_map(move |list| self.spec().get(list).items())
    }

    pub fn images(self) -> impl Iterator<Item = &'p str> + Clone {
        let ephemeral = self.spec().get("ephemeralContainers").items();
        self.containers()
            .chain(ephemeral)
            .map(|container| container.text("image"))
    }

    /// A volume that names no source is an `emptyDir`.
    pub fn volume_types(self) -> impl Iterator<Item = &'p str> + Clone {
        self.spec().get("volumes").items().iter().map(|volume| {
            let mut fields = volume.entries().iter();
            let source = fields.find(|(key, source)| key != "name" && !source.is_null());
            source.map_or("emptyDir", |(key, _)| key)
        })
    }

    /// Whether any of its volumes needs a PersistentVolumeClaim.
    pub fn has_volume_claim(self) -> bool {
        self.volume_types()
            .any(|source| ["persistentVolumeClaim", "ephemeral"].contains(&source))
    }

    pub fn owner_kinds(self) -> impl Iterator<Item = &'p str> + Clone {
        let references = self.0.at(&["metadata", "ownerReferences"]);
        references.items().iter().map(|it| it.text("kind"))
    }

    /// By its own word: anyone can write an owner reference.
    pub fn is_daemon(self) -> bool {
        self.owner_kinds()
            .any(|kind| kind == WorkloadKind::DaemonSet.name())
    }

    /// Whether the API server or the DaemonSet controller would give this pod that toleration.
    pub fn gets_from_kubernetes(self, toleration: Toleration, default_seconds: i64) -> bool {
        toleration::defaults(default_seconds).contains(&toleration)
            || toleration == MEMORY_PRESSURE
            || ((DAEMON.contains(&toleration) || toleration == HOST_NETWORK_DAEMON)
                && self.is_daemon())
    }

    /// Anyone can write this annotation: it spares a pod from edits, never from a refusal.
    pub fn claims_to_be_mirror(self) -> bool {
        self.tag(Tags::Annotations, MIRROR_ANNOTATION).is_some()
    }

    /// Whether its node is already chosen, so that a further constraint could only keep it from running.
    pub fn is_pinned(self) -> bool {
        self.node_name().is_some() || self.is_daemon()
    }
}

/// One of the conditions in any object's status. Null if there is none of this type.
pub fn condition<'s>(status: &'s Json<'s>, wanted: &str) -> &'s Json<'s> {
    let mut conditions = status.get("conditions").items().iter();
    conditions
        .find(|it| it.text("type") == wanted)
        .unwrap_or(&Json::Null)
}

fn or_default<'t>(text: &'t str, default: &'t str) -> &'t str {
    if text.is_empty() { default } else { text }
}
