//! The objects that rules read, where they come from files: namespaces, owners, volumes and Keptn's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::document::Json;
use crate::engine::fact::{Fact, FactKey};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{Meta, NAME_LABEL};
use crate::kube::scheduling::volume;

/// Objects by name. A later one replaces an earlier one.
#[derive(Default)]
pub struct Objects {
    namespaces: HashMap<String, Arc<Meta>>,
    /// The kinds of which an object that is not here does not exist.
    pub(super) whole: HashSet<Kind>,
    workloads: Namespaced<Arc<Meta>>,
    /// The name of each bound claim's volume, and each volume's `nodeSelectorTerms`.
    claims: Namespaced<String>,
    volumes: HashMap<String, Json<'static>>,
    /// Keptn's objects are kept whole, since an update sends one back.
    keptn: Namespaced<Json<'static>>,
}

/// A map by kind, namespace and name.
type Namespaced<T> = HashMap<(Kind, String, String), T>;

impl Objects {
    pub fn add(&mut self, kind: Kind, mut object: Json<'static>) {
        let name = object.get("metadata").text("name").to_owned();
        let namespace = object.get("metadata").text("namespace").to_owned();
        match kind {
            Kind::Namespace => {
                object.set_at(&["metadata", "labels", NAME_LABEL], name.clone().into());
                self.namespaces.insert(name, Arc::new(Meta::of(&object)));
            }
            Kind::Workload(_) => {
                self.workloads
                    .insert((kind, namespace, name), Arc::new(Meta::of(&object)));
            }
            Kind::KeptnWorkload | Kind::KeptnAppCreationRequest => {
                self.keptn.insert((kind, namespace, name), object);
            }
            Kind::Claim => {
                if let Some(volume) = object.at(&["spec", "volumeName"]).as_str() {
                    self.claims
                        .insert((kind, namespace, name), volume.to_owned());
                }
            }
            Kind::Volume => _ = self.volumes.insert(name, volume::terms_of(&object)),
            // No rule reads any other kind.
            _ => {}
        }
    }

    /// The fact, if these objects have it, or if they are all of its kind and so rule it out.
    pub fn fact(&self, namespace: &str, key: &FactKey) -> Option<Fact> {
        let (meta, whole) = match key {
            FactKey::Volume(claim) => {
                let terms = self
                    .volume_terms(namespace, claim)
                    .cloned()
                    .map(Fact::Terms);
                return terms.or(self.has_all(Kind::Claim).then_some(Fact::Absent));
            }
            FactKey::Namespace => (self.namespace(namespace), false),
            FactKey::Owner(owner) | FactKey::Selector(owner) => (
                self.workload(owner.kind, namespace, &owner.name),
                self.has_all(Kind::Workload(owner.kind)),
            ),
            FactKey::Current(owner) => (self.workload(owner.kind, namespace, &owner.name), false),
        };
        let found = meta.cloned().map(Fact::Found);
        found.or(whole.then_some(Fact::Absent))
    }

    pub fn has_all(&self, kind: Kind) -> bool {
        self.whole.contains(&kind)
    }

    pub fn namespace(&self, name: &str) -> Option<&Arc<Meta>> {
        self.namespaces.get(name)
    }

    pub fn workload(&self, kind: WorkloadKind, namespace: &str, name: &str) -> Option<&Arc<Meta>> {
        find(&self.workloads, Kind::Workload(kind), namespace, name)
    }

    /// The `nodeSelectorTerms` of the volume that this claim is bound to.
    pub fn volume_terms(&self, namespace: &str, claim: &str) -> Option<&Json<'static>> {
        self.volumes
            .get(find(&self.claims, Kind::Claim, namespace, claim)?)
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
