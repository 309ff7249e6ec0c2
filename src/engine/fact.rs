//! What the engine can ask of the cluster, and what it can be told.

use std::sync::Arc;

use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::owner::OwnerReference;

/// A fact that a rule needs. It is always of the request's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FactKey {
    Namespace,
    /// A recent copy will do.
    Owner(OwnerKey),
    /// The same with its selector, which takes a read of the whole object.
    Selector(OwnerKey),
    /// An owner as it is at this moment, read without the cache.
    Current(OwnerKey),
    /// The volume that the claim of this name is bound to.
    Volume(String),
}

/// A workload, by kind and name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkloadName {
    pub kind: WorkloadKind,
    pub name: String,
}

/// One particular workload. The uid tells it from an earlier one of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerKey {
    pub workload: WorkloadName,
    pub uid: String,
}

impl OwnerKey {
    /// `None` for a kind that podberth cannot read.
    pub fn of(reference: &OwnerReference) -> Option<Self> {
        Some(Self {
            workload: WorkloadName {
                kind: reference.workload()?,
                name: reference.name.clone(),
            },
            uid: reference.uid.clone(),
        })
    }
}

/// What came of looking for an object.
#[derive(Clone, Debug)]
pub enum Fact {
    Found(Arc<Meta>),
    /// A volume's `nodeSelectorTerms`.
    Terms(Json<'static>),
    Absent,
    Unavailable(Outage),
}

/// Why the cluster could not be asked.
#[derive(Clone, Debug)]
pub struct Outage {
    pub cause: String,
    /// Whether asking again in a second is worth it.
    pub is_brief: bool,
}
