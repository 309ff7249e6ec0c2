//! What the engine can ask of the cluster, and what it can be told.

use std::cell::Cell;
use std::sync::Arc;

use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::{Meta, OwnerReference};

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

/// One particular workload. The uid tells it from an earlier one of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerKey {
    pub kind: WorkloadKind,
    pub name: String,
    pub uid: String,
}

impl OwnerKey {
    /// `None` for a kind that podberth cannot read.
    pub fn of(reference: &OwnerReference) -> Option<Self> {
        Some(Self::as_kind(reference.workload()?, reference))
    }

    pub fn as_kind(kind: WorkloadKind, reference: &OwnerReference) -> Self {
        Self {
            kind,
            name: reference.name.clone(),
            uid: reference.uid.clone(),
        }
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

impl Outage {
    pub fn brief(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            is_brief: true,
        }
    }
}

/// The answers so far. Reading one that is not here halts the walk with a [`FactKey`].
#[derive(Clone, Default)]
pub struct Facts {
    known: Vec<(FactKey, Fact)>,
    namespace_was_read: Cell<bool>,
}

impl Facts {
    /// Adds a fact, in place of any earlier one for that key.
    pub fn learn(&mut self, key: FactKey, fact: Fact) {
        self.known.push((key, fact));
    }

    pub fn get(&self, key: &FactKey) -> Option<&Fact> {
        let (_, fact) = self.known.iter().rfind(|(known, _)| known == key)?;
        Some(fact)
    }

    /// Whether any decision so far rested on the namespace.
    pub fn namespace_was_read(&self) -> bool {
        self.namespace_was_read.get()
    }

    pub(super) fn namespace(&self) -> Result<Option<&Meta>, Pending> {
        self.namespace_was_read.set(true);
        self.meta(FactKey::Namespace)
    }

    /// `None` if the object does not exist.
    pub(super) fn meta(&self, key: FactKey) -> Result<Option<&Meta>, Pending> {
        match self.get(&key) {
            Some(Fact::Found(meta)) => Ok(Some(meta)),
            Some(Fact::Absent | Fact::Terms(_)) => Ok(None),
            Some(Fact::Unavailable(outage)) => Err(Pending::Unavailable(outage.clone())),
            None => Err(Pending::Need(key)),
        }
    }

    /// `None` for a claim that is missing or not bound.
    pub(super) fn volume_terms(&self, claim: &str) -> Result<Option<&Json<'static>>, Pending> {
        let key = FactKey::Volume(claim.to_owned());
        if let Some(Fact::Terms(terms)) = self.get(&key) {
            return Ok(Some(terms));
        }
        self.meta(key).map(|_| None)
    }
}

/// Why there is no decision yet.
#[derive(Clone, Debug)]
pub enum Pending {
    Need(FactKey),
    /// A fact that a rule needs could not be read.
    Unavailable(Outage),
}
