//! What is known of the cluster while one review is decided.

use std::cell::Cell;

use super::fact::{Fact, FactKey, OwnerKey};
use super::halt::{Halt, Pending};
use crate::document::Json;
use crate::kube::meta::metadata::Meta;

/// The answers so far. Reading one that is not here halts the walk with a [`FactKey`].
#[derive(Default)]
pub struct Facts {
    namespace: Option<Fact>,
    owners: Vec<(OwnerKey, Fact)>,
    selectors: Vec<(OwnerKey, Fact)>,
    current: Vec<(OwnerKey, Fact)>,
    volumes: Vec<(String, Fact)>,
    namespace_was_read: Cell<bool>,
}

impl Facts {
    /// Adds a fact, in place of any earlier one for that key.
    pub fn learn(&mut self, fact_key: FactKey, fact: Fact) {
        match fact_key {
            FactKey::Namespace => self.namespace = Some(fact),
            FactKey::Owner(key) => self.owners.push((key, fact)),
            FactKey::Selector(key) => self.selectors.push((key, fact)),
            FactKey::Volume(claim) => self.volumes.push((claim, fact)),
            FactKey::Current(key) => self.current.push((key, fact)),
        }
    }

    /// Whether any decision so far rested on the namespace.
    pub fn namespace_was_read(&self) -> bool {
        self.namespace_was_read.get()
    }

    pub(super) fn namespace(&self) -> Result<Option<&Meta>, Halt> {
        self.namespace_was_read.set(true);
        found(self.namespace.as_ref(), FactKey::Namespace)
    }

    pub(super) fn owner(&self, key: OwnerKey) -> Result<Option<&Meta>, Halt> {
        found(newest(&self.owners, &key), FactKey::Owner(key))
    }

    pub(super) fn selector(&self, key: OwnerKey) -> Result<Option<&Meta>, Halt> {
        found(newest(&self.selectors, &key), FactKey::Selector(key))
    }

    /// `None` for a claim that is missing or not bound.
    pub(super) fn volume_terms(&self, claim: String) -> Result<Option<&Json<'static>>, Halt> {
        match newest(&self.volumes, &claim) {
            Some(Fact::Terms(terms)) => Ok(Some(terms)),
            fact => found(fact, FactKey::Volume(claim)).map(|_| None),
        }
    }

    pub(super) fn current(&self, key: OwnerKey) -> Result<Option<&Meta>, Halt> {
        found(newest(&self.current, &key), FactKey::Current(key))
    }
}

fn newest<'f, K: PartialEq>(known: &'f [(K, Fact)], key: &K) -> Option<&'f Fact> {
    known
        .iter()
        .rfind(|(other, _)| other == key)
        .map(|(_, fact)| fact)
}

/// `None` if the object does not exist.
fn found(fact: Option<&Fact>, fact_key: FactKey) -> Result<Option<&Meta>, Halt> {
    match fact {
        Some(Fact::Found(meta)) => Ok(Some(meta)),
        Some(Fact::Absent | Fact::Terms(_)) => Ok(None),
        Some(Fact::Unavailable(outage)) => Err(Halt::Pending(Pending::Unavailable(outage.clone()))),
        None => Err(Halt::Pending(Pending::Need(fact_key))),
    }
}
