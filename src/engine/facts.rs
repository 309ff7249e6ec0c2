//! What is known of the cluster while one review is decided.

use std::cell::Cell;

use super::fact::{Fact, OwnerKey, Want, WorkloadName};
use super::halt::{Halt, Pending};
use crate::kube::meta::Meta;

/// The answers so far. Reading one that is not here halts the walk with a [`Want`].
#[derive(Default)]
pub struct Facts {
    namespace: Option<Fact>,
    owners: Vec<(OwnerKey, Fact)>,
    current: Vec<(WorkloadName, Fact)>,
    namespace_was_read: Cell<bool>,
}

impl Facts {
    /// Replaces what was known.
    pub fn learn(&mut self, want: Want, fact: Fact) {
        match want {
            Want::Namespace => self.namespace = Some(fact),
            Want::Owner(key) => self.owners.push((key, fact)),
            Want::Current(name) => self.current.push((name, fact)),
        }
    }

    /// Whether any decision so far rested on the namespace.
    pub fn namespace_was_read(&self) -> bool {
        self.namespace_was_read.get()
    }

    pub(super) fn namespace(&self) -> Result<Option<&Meta>, Halt> {
        self.namespace_was_read.set(true);
        found(self.namespace.as_ref(), Want::Namespace)
    }

    pub(super) fn owner(&self, key: OwnerKey) -> Result<Option<&Meta>, Halt> {
        found(newest(&self.owners, &key), Want::Owner(key))
    }

    pub(super) fn current(&self, name: WorkloadName) -> Result<Option<&Meta>, Halt> {
        found(newest(&self.current, &name), Want::Current(name))
    }
}

fn newest<'f, K: PartialEq>(known: &'f [(K, Fact)], key: &K) -> Option<&'f Fact> {
    known
        .iter()
        .rfind(|(other, _)| other == key)
        .map(|(_, fact)| fact)
}

/// `None` if the object does not exist.
fn found(fact: Option<&Fact>, want: Want) -> Result<Option<&Meta>, Halt> {
    match fact {
        Some(Fact::Found(meta)) => Ok(Some(meta)),
        Some(Fact::Absent) => Ok(None),
        Some(Fact::Unavailable(outage)) => Err(Halt::Pending(Pending::Unavailable(outage.clone()))),
        None => Err(Halt::Pending(Pending::Need(want))),
    }
}
