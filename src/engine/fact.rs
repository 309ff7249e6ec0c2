//! What the engine can ask of the cluster, and what it can be told.

use std::sync::Arc;

use crate::kube::kind::Workload;
use crate::kube::meta::Meta;

/// A fact that a rule needs. It is always of the request's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Namespace,
    /// A recent copy will do.
    Owner(OwnerKey),
    /// As it is at this moment.
    Current(WorkloadName),
}

/// A workload, by kind and name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkloadName {
    pub kind: Workload,
    pub name: String,
}

/// One particular workload. The uid tells it from an earlier one of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerKey {
    pub workload: WorkloadName,
    pub uid: String,
}

/// What came of looking for an object.
#[derive(Clone, Debug)]
pub enum Fact {
    Found(Arc<Meta>),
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
