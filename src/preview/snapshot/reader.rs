//! Puts the objects of files into a snapshot.

use std::collections::HashSet;
use std::path::Path;

use super::export::Contents;
use super::manifest::{pod_or_workload, settle_namespace};
use super::node::NODE;
use super::store::Snapshot;
use super::stored_pod::{self, Role};
use super::unjudged::Unjudged;
use super::workloads::WorkloadName;
use super::{fields, unknown_kind, view};
use crate::document::{Json, Problem, View};
use crate::engine::needs::Needs;
use crate::engine::reads::Reads;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{self, NAME_LABEL, OBJECT, OwnerReference};
use crate::kube::pod::accessors::{Pod, condition};
use crate::kube::stored;
use crate::objects::{self, Manifest, Reading, Sink};
use crate::policy::PolicySet;
use crate::split::CLOSED_KEY;
use crate::system::files::FileError;
use crate::system::progress::Progress;

/// A snapshot while it is being read. Files come first, and what they hold overrides the live cluster.
pub struct SnapshotReader {
    pub snapshot: Snapshot,
    /// The role of the objects that are being read now.
    pub(super) role: Role,
    /// The kind that is being listed, if the objects come from the live cluster.
    pub(super) listing: Option<Kind>,
    pub(super) progress: Progress,
    /// The objects that came from files, each by its kind, namespace and name.
    from_files: HashSet<(Kind, String, String)>,
    /// Input from any other namespace is only background.
    pub only_namespace: Option<String>,
    contents: Contents,
    /// The input's objects of unknown kinds that are stored. In a dump their pods speak for them.
    stored_of_unknown_kind: Vec<Unjudged>,
    /// Whether any Namespace was read that is not among the input's manifests.
    knows_namespaces: bool,
    view: View,
    reads_owners: bool,
    reads_namespaces: bool,
}

impl SnapshotReader {
    /// A reader that keeps what any of these policies could read.
    pub fn new(sets: &[&PolicySet]) -> Self {
        let reads = Reads::of(sets.iter().copied());
        Self {
            snapshot: Snapshot::default(),
            role: Role::Background,
            listing: None,
            progress: Progress::new("Read", "objects"),
            from_files: HashSet::new(),
            only_namespace: None,
            contents: Contents::default(),
            stored_of_unknown_kind: Vec::new(),
            knows_namespaces: false,
            view: view::for_policies(sets),
            reads_owners: reads.owners || Needs::of(sets.iter().copied()).splits,
            reads_namespaces: reads.namespaces,
        }
    }

    /// A file, or a directory of them.
    pub fn read(&mut self, path: &Path, role: Role) -> Result<(), FileError> {
        self.role = role;
        let reading = objects::read_path(path, self)?;
        self.record(reading, role);
        self.contents.settle(&mut self.snapshot);
        Ok(())
    }

    pub fn record(&mut self, reading: Reading, role: Role) {
        self.snapshot.notes.extend(reading.notes);
        for (kind, why) in reading.failed {
            self.snapshot.leave_out(kind, &why);
        }
        if role == Role::Input {
            self.snapshot.read += reading.objects;
        }
    }

    /// Whether one of the files was printed by `podberth snapshot`.
    pub fn has_read_export(&self) -> bool {
        self.contents.has_header
    }

    /// Files that stand in for a cluster have all of each kind that they have any of.
    pub fn take_as_whole(&mut self) {
        for kind in [
            Kind::PriorityClass,
            Kind::RuntimeClass,
            Kind::Claim,
            Kind::Volume,
            Kind::StorageClass,
        ] {
            if self.snapshot.given.contains(&kind) {
                self.snapshot.cluster.objects.mark_whole(kind);
            }
        }
    }

    pub fn add(&mut self, mut manifest: Manifest, role: Role) -> Result<(), Problem> {
        if self.contents.take(manifest, &mut self.snapshot) {
            return Ok(());
        }
        if manifest.is_unnamed_pod() {
            manifest = manifest.or_kind(Kind::Pod);
        } else if role == Role::Background {
            manifest.check_name()?;
        }
        manifest.check_kind()?;
        let data = manifest.node.get("data");
        if manifest.kind_name == "ConfigMap" && data.find(CLOSED_KEY).is_some() {
            self.snapshot.set_closed_pools(&data.to_json());
        }
        match pod_or_workload(manifest) {
            Ok(Some((kind, object))) => {
                self.add_object(kind, self.view.keep(&object), role);
                self.keep_whole(kind, object, role);
                return Ok(());
            }
            Ok(None) => {}
            Err(problem) if role == Role::Input => return Err(problem),
            // An owner needs no template to be read by rules. A pod with no spec takes no room.
            Err(_) if !manifest.node.get("spec").is_map() || manifest.kind() != Some(Kind::Pod) => {
            }
            Err(problem) => {
                let pod = format!("Pod {}", manifest.name());
                self.snapshot.unjudged.insert(Unjudged::new(
                    pod,
                    format!("the room that it takes: {}", problem.message),
                ));
                return Ok(());
            }
        }
        if role == Role::Input
            && let Some(unjudged) = unknown_kind::unjudged_pods(manifest, &self.snapshot.namespace)
        {
            if manifest.node.get("metadata").find("uid").is_some() {
                self.stored_of_unknown_kind.push(unjudged);
            } else {
                self.snapshot.unjudged.insert(unjudged);
            }
        }
        let kind = manifest.kind().filter(|kind| *kind != Kind::Pod);
        let is_keptns = matches!(
            kind,
            Some(Kind::KeptnWorkload | Kind::KeptnAppCreationRequest)
        );
        if role == Role::Input && (kind.is_none() || is_keptns || manifest.name().is_empty()) {
            return Ok(());
        }
        let view = if kind == Some(Kind::Node) {
            &NODE
        } else {
            &OBJECT
        };
        let object = view.convert(manifest.node)?;
        match kind {
            Some(kind @ Kind::Workload(_)) => self.snapshot.cluster.objects.add(kind, object),
            Some(kind) => self.add_object(kind, object, role),
            None => {}
        }
        Ok(())
    }

    /// Once all has been read. A namespace of the input that is nowhere counts as unlabelled.
    pub fn finish(self) -> Snapshot {
        let mut snapshot = self.snapshot;
        snapshot.workloads.drop_copies();
        snapshot.workloads.shrink();
        snapshot.namespaces_in_use = snapshot
            .workloads
            .entries
            .keys()
            .map(|it| it.namespace.to_string())
            .collect();
        snapshot.learn_from_nodes();
        let mut pods = snapshot
            .workloads
            .entries
            .values()
            .flat_map(|entry| &entry.pods);
        if !snapshot.is_about_all && !pods.any(|pod| pod.role == Role::Input) {
            snapshot.unjudged.extend(self.stored_of_unknown_kind);
        }
        snapshot.note_missing_pods();
        let mut selected = snapshot
            .hooks
            .values()
            .flatten()
            .flat_map(|hook| &hook.namespaces.0);
        // Pod Security goes by a namespace's labels too. Files need not have the namespaces.
        let are_read = self.reads_namespaces
            || snapshot.cluster.live.is_some()
            || snapshot.plugins.is_some()
            || selected.any(|it| it.key != NAME_LABEL);
        snapshot.note_missing_namespaces(self.knows_namespaces, are_read);
        snapshot
    }

    pub(super) fn add_object(&mut self, kind: Kind, mut object: Json, mut role: Role) {
        self.progress.advance();
        self.contents.count(kind);
        let name = object.get("metadata").text("name").to_owned();
        let written_namespace = object.get("metadata").text("namespace").to_owned();
        let namespace = settle_namespace(&mut object, &self.snapshot.namespace);
        if self
            .only_namespace
            .as_ref()
            .is_some_and(|only| *only != namespace)
        {
            role = Role::Background;
        }
        if kind == Kind::Namespace && role == Role::Input && !stored::is_stored(&object) {
            self.snapshot.written_namespaces.insert(name.clone());
        }
        self.knows_namespaces |=
            kind == Kind::Namespace && (role == Role::Background || stored::is_stored(&object));
        // A claim's manifest does not say what it is bound to, and a pod's copy is dropped later.
        if self.snapshot.cluster.live.is_some()
            && !matches!(
                kind,
                Kind::Pod | Kind::Claim | Kind::ResourceClaim | Kind::Workload(_)
            )
        {
            let key = (kind, namespace.clone(), name.clone());
            if self.listing.is_none() {
                self.from_files.insert(key);
            } else if self.from_files.contains(&key) {
                return;
            }
        }
        if kind != Kind::Pod {
            self.snapshot.given.insert(kind);
            if let Some(unknown) = fields::unknown(kind, &object) {
                let is_namespaced = matches!(
                    kind,
                    Kind::Workload(_) | Kind::Claim | Kind::DisruptionBudget
                ) || Kind::DEVICE_CLAIMS.contains(&kind);
                let namespace = if is_namespaced {
                    namespace.clone()
                } else {
                    String::new()
                };
                self.snapshot
                    .unknown_fields
                    .insert((kind, namespace, name.clone()), unknown);
            }
        }
        let snapshot = &mut self.snapshot;
        if self.reads_owners && matches!(kind, Kind::Claim | Kind::Volume) {
            snapshot.cluster.objects.add(kind, object.owned());
        }
        match kind {
            Kind::Pod => self.add_pod(object, role),
            Kind::Workload(workload) => {
                self.add_workload(workload, object, &written_namespace, role)
            }
            Kind::Namespace | Kind::KeptnWorkload | Kind::KeptnAppCreationRequest => {
                object.set_at(&["metadata", "namespace"], written_namespace.into());
                snapshot.cluster.objects.add(kind, object.owned());
            }
            _ => snapshot.add_surrounding(kind, &object, namespace, written_namespace),
        }
    }

    fn keeps_whole(&self, object: &Json, role: Role) -> bool {
        role == Role::Input
            && self.snapshot.cluster.live.is_some()
            && self.listing.is_none()
            && !stored::is_stored(object)
    }

    fn keep_whole(&mut self, kind: Kind, mut object: Json<'static>, role: Role) {
        if self.keeps_whole(&object, role) {
            let namespace = settle_namespace(&mut object, &self.snapshot.namespace);
            let name = WorkloadName::new(&namespace, kind.name(), Pod(&object).name());
            self.snapshot.whole_manifests.insert(name, (kind, object));
        }
    }

    fn add_pod(&mut self, pod: Json, role: Role) {
        let is_in_cluster = stored::is_stored(&pod)
            || (role == Role::Background && Pod(&pod).node_name().is_some());
        if is_in_cluster {
            self.snapshot.given.insert(Kind::Pod);
        }
        let workloads = &mut self.snapshot.workloads;
        if stored_pod::has_finished(&pod) {
            workloads.finished += usize::from(role == Role::Input);
        } else if is_in_cluster {
            workloads.add_pod(pod, role);
        } else if role == Role::Input {
            workloads.add_manifest(Kind::Pod, &pod);
        }
    }

    /// `namespace` is the one that it was written with.
    fn add_workload(&mut self, kind: WorkloadKind, object: Json, namespace: &str, role: Role) {
        let owners = OwnerReference::all_of(&object);
        let is_a_revision = owners.iter().any(|owner| {
            matches!(
                owner.workload(),
                Some(WorkloadKind::Deployment | WorkloadKind::Rollout)
            )
        });
        // A Deployment keeps ten old ReplicaSets, and no pod is theirs.
        let is_retired = kind == WorkloadKind::ReplicaSet
            && object.at(&["spec", "replicas"]).as_i64() == Some(0);
        if self.reads_owners && !(is_retired && is_a_revision) {
            let mut owner = metadata::owner_view().keep(&object);
            owner.set_at(&["metadata", "namespace"], namespace.to_owned().into());
            self.snapshot
                .cluster
                .objects
                .add(Kind::Workload(kind), owner);
        }
        let has_finished = kind == WorkloadKind::Job
            && ["Complete", "Failed"]
                .iter()
                .any(|it| condition(object.get("status"), it).text("status") == "True");
        let is_stored = !object.get("metadata").text("uid").is_empty();
        let workloads = &mut self.snapshot.workloads;
        if is_stored || role == Role::Background {
            if !is_a_revision && !has_finished {
                workloads.add_stored(kind, object, role);
            } else if let Some(owner) =
                OwnerReference::managing(&owners).filter(|_| is_a_revision && !is_retired)
            {
                workloads.add_revision(owner, &object);
            }
        } else if has_finished {
            workloads.finished += 1;
        } else if owners.is_empty() || !matches!(kind, WorkloadKind::ReplicaSet | WorkloadKind::Job)
        {
            // The manifest of an owned one would count its owner's pods again.
            workloads.add_manifest(Kind::Workload(kind), &object);
        }
    }
}

impl Sink for SnapshotReader {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem> {
        self.add(manifest, self.role)
    }

    fn take_list(&mut self, kind: Kind) {
        self.snapshot.given.insert(kind);
    }

    /// Anything unusual is left to `take`, which can say where it is.
    fn take_text(&mut self, text: &str) -> bool {
        if self.listing.is_some_and(|kind| !view::covers(kind)) {
            return false;
        }
        let Ok((object, true)) = self.view.read_typed(text) else {
            return false;
        };
        let api_version = object.text("apiVersion");
        let kind = match object.text("kind") {
            // The items of a PodList do not name their kind.
            "" => self.listing.or(Some(Kind::Pod)),
            name => Kind::of(api_version, name),
        };
        let Some(kind) = kind.filter(|kind| view::covers(*kind) && kind.is_in(api_version)) else {
            return false;
        };
        let is_complete = match kind {
            Kind::Pod => !object.at(&["spec", "containers"]).is_null(),
            Kind::Workload(workload) => !object.at(workload.template_path()).get("spec").is_null(),
            _ => true,
        };
        if !is_complete || Pod(&object).name().is_empty() || self.keeps_whole(&object, self.role) {
            return false;
        }
        self.add_object(kind, object, self.role);
        true
    }
}
