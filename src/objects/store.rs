//! Cluster objects that are at hand, each in the form that its readers need.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::manifest::Manifest;
use super::read::{Sink, SinkError, read_file};
use crate::document::{Json, Problem};
use crate::kube::class::{PriorityClass, RuntimeClass};
use crate::kube::kind::{Kind, Workload};
use crate::kube::meta::{Meta, NAME_LABEL, OBJECT};
use crate::kube::node::{ClusterNode, NODE};
use crate::system::files::{self, FileError};

/// By name. A later object replaces an earlier one.
#[derive(Default)]
pub struct Objects {
    namespaces: HashMap<String, Arc<Meta>>,
    pub nodes: BTreeMap<String, ClusterNode>,
    pub priority_classes: BTreeMap<String, PriorityClass>,
    pub runtime_classes: BTreeMap<String, RuntimeClass>,
    workloads: Namespaced<Arc<Meta>>,
    /// Whole, since an update sends one back.
    keptn: Namespaced<Json<'static>>,
}

/// By kind, namespace and name.
type Namespaced<T> = HashMap<(Kind, String, String), T>;

impl Objects {
    /// A file, or a directory of them. Returns the names of the files that hold no object.
    pub fn read(&mut self, path: &Path) -> Result<Vec<String>, FileError> {
        let mut empty = Vec::new();
        for path in files::expand(path)? {
            if read_file(&path, self)? == 0 {
                empty.push(files::name(&path));
            }
        }
        Ok(empty)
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
        match kind {
            Kind::Pod => {}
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
        match kind {
            Kind::Pod => false,
            Kind::Namespace => !self.namespaces.is_empty(),
            Kind::Node => !self.nodes.is_empty(),
            Kind::PriorityClass => !self.priority_classes.is_empty(),
            Kind::RuntimeClass => !self.runtime_classes.is_empty(),
            Kind::Workload(_) => self.workloads.keys().any(|key| key.0 == kind),
            Kind::KeptnWorkload | Kind::KeptnAppCreationRequest => {
                self.keptn.keys().any(|key| key.0 == kind)
            }
        }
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
