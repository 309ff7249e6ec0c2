//! Cluster objects that are at hand, each in the form that its readers need.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::manifest::Manifest;
use super::read::{Sink, SinkError, read_file};
use crate::document::{Json, Problem};
use crate::kube::class::{PriorityClass, RuntimeClass};
use crate::kube::kind::{Kind, Workload};
use crate::kube::meta::{Meta, NAME_LABEL, OBJECT};
use crate::kube::node::{ClusterNode, NODE};
use crate::kube::node_group::NodeGroup;
use crate::kube::registration::{DEFAULT_NAME, Hook};
use crate::kube::storage::{ClaimState, StorageClass, VolumeClaim, VolumeReach};
use crate::system::files::{self, FileError};

/// By name. A later object replaces an earlier one.
#[derive(Default)]
pub struct Objects {
    namespaces: HashMap<String, Arc<Meta>>,
    pub nodes: BTreeMap<String, ClusterNode>,
    pub priority_classes: BTreeMap<String, PriorityClass>,
    pub runtime_classes: BTreeMap<String, RuntimeClass>,
    pub volumes: HashMap<String, Arc<VolumeReach>>,
    pub storage_classes: BTreeMap<String, StorageClass>,
    /// By title and namespace.
    pub node_groups: BTreeMap<(String, String), NodeGroup>,
    /// podberth's own, by the kind of their registration.
    pub hooks: HashMap<Kind, Vec<Hook>>,
    claims: Namespaced<VolumeClaim>,
    /// The kinds of which any object has been given.
    given: HashSet<Kind>,
    /// The kinds of which an object that is not here does not exist.
    whole: HashSet<Kind>,
    workloads: Namespaced<Arc<Meta>>,
    /// Whole, since an update sends one back.
    keptn: Namespaced<Json<'static>>,
}

/// By kind, namespace and name.
type Namespaced<T> = HashMap<(Kind, String, String), T>;

impl Objects {
    /// A file, or a directory of them. Returns what the user should be told about them.
    pub fn read(&mut self, path: &Path) -> Result<Vec<String>, FileError> {
        let mut notes = Vec::new();
        for path in files::expand(path)? {
            notes.extend(read_file(&path, self)?);
        }
        Ok(notes)
    }

    /// An object of a kind that podberth does not know is checked, and passed over.
    pub fn learn(&mut self, manifest: Manifest) -> Result<(), Problem> {
        if manifest.is_unnamed_pod() {
            return Ok(());
        }
        manifest.check_kind()?;
        if manifest.name().is_empty() {
            let kind = manifest.kind_name.escape_debug();
            return Err(manifest
                .node
                .problem(format!("this {kind} has no metadata.name")));
        }
        let view = if manifest.kind() == Some(Kind::Node) {
            &NODE
        } else {
            &OBJECT
        };
        let object = view.convert(manifest.node)?;
        if let Some(kind) = manifest.kind() {
            self.add(kind, object);
        }
        Ok(())
    }

    pub fn add(&mut self, kind: Kind, mut object: Json<'static>) {
        let name = object.get("metadata").text("name").to_owned();
        let namespace = object.get("metadata").text("namespace").to_owned();
        self.given.insert(kind);
        match kind {
            Kind::Pod => {}
            Kind::Claim => {
                // Applying a claim's manifest again does not unbind it.
                let claim = VolumeClaim::of(&object);
                if claim.state != ClaimState::Written || self.claim(&namespace, &name).is_none() {
                    self.claims.insert((kind, namespace, name), claim);
                }
            }
            Kind::Volume => {
                self.volumes
                    .insert(name, Arc::new(VolumeReach::of(&object)));
            }
            Kind::StorageClass => {
                self.storage_classes.insert(name, StorageClass::of(&object));
            }
            Kind::NodePool | Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
                self.node_groups.extend(
                    NodeGroup::of(kind, &object)
                        .map(|group| ((group.title.clone(), namespace), group)),
                );
            }
            Kind::MutatingRegistration | Kind::ValidatingRegistration => {
                if name == DEFAULT_NAME {
                    self.hooks.insert(kind, Hook::all_in(&object));
                }
            }
            Kind::Namespace => {
                object.set_at(&["metadata", "labels", NAME_LABEL], name.clone().into());
                self.namespaces.insert(name, Arc::new(Meta::of(&object)));
            }
            Kind::Node => {
                self.nodes.insert(name, ClusterNode::of(&object));
            }
            Kind::PriorityClass => {
                self.priority_classes
                    .insert(name, PriorityClass::of(&object));
            }
            Kind::RuntimeClass => {
                self.runtime_classes.insert(name, RuntimeClass::of(&object));
            }
            Kind::Workload(_) => {
                self.workloads
                    .insert((kind, namespace, name), Arc::new(Meta::of(&object)));
            }
            Kind::KeptnWorkload | Kind::KeptnAppCreationRequest => {
                self.keptn.insert((kind, namespace, name), object);
            }
        }
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        self.given.contains(&kind)
    }

    pub fn has_all(&self, kind: Kind) -> bool {
        self.whole.contains(&kind)
    }

    /// Says that no other object of this kind exists.
    pub fn mark_whole(&mut self, kind: Kind) {
        self.whole.insert(kind);
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&VolumeClaim> {
        find(&self.claims, Kind::Claim, namespace, name)
    }

    pub fn namespace(&self, name: &str) -> Option<&Arc<Meta>> {
        self.namespaces.get(name)
    }

    pub fn workload(&self, kind: Workload, namespace: &str, name: &str) -> Option<&Arc<Meta>> {
        find(&self.workloads, Kind::Workload(kind), namespace, name)
    }

    pub fn keptn_object(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Json<'static>> {
        find(&self.keptn, kind, namespace, name)
    }
}

/// An object written with no namespace is in whichever it is applied to.
fn find<'o, T>(all: &'o Namespaced<T>, kind: Kind, namespace: &str, name: &str) -> Option<&'o T> {
    let within = |namespace: &str| all.get(&(kind, namespace.to_owned(), name.to_owned()));
    within(namespace).or_else(|| within(""))
}

impl Sink for Objects {
    type Error = FileError;

    fn take(&mut self, manifest: Manifest) -> Result<(), SinkError<FileError>> {
        Ok(self.learn(manifest)?)
    }
}
