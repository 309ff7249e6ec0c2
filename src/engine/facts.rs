//! What is known of the cluster while one review is decided.

use std::cell::Cell;
use std::sync::Arc;

use super::Halt;
use crate::kube::meta::Meta;
use crate::kube::owner::Workload;

/// Always of the request's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Want {
    Namespace,
    /// A recent copy will do. The uid tells it from an earlier object of that name.
    Owner {
        workload: &'static Workload,
        name: String,
        uid: String,
    },
    /// As it is at this moment.
    Fresh {
        workload: &'static Workload,
        name: String,
    },
}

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

#[derive(Default)]
pub struct Facts {
    known: Vec<(Want, Fact)>,
    namespace_was_read: Cell<bool>,
}

impl Facts {
    /// Replaces what was known.
    pub fn learn(&mut self, want: Want, fact: Fact) {
        self.known.retain(|(known, _)| *known != want);
        self.known.push((want, fact));
    }

    /// Whether any decision so far rested on the namespace.
    pub fn namespace_was_read(&self) -> bool {
        self.namespace_was_read.get()
    }

    pub(super) fn get(&self, want: Want) -> Result<Option<&Meta>, Halt> {
        self.namespace_was_read
            .set(self.namespace_was_read.get() || want == Want::Namespace);
        match self.known.iter().find(|(known, _)| *known == want) {
            Some((_, Fact::Found(meta))) => Ok(Some(meta)),
            Some((_, Fact::Absent)) => Ok(None),
            Some((_, Fact::Unavailable(why))) => Err(Halt::Unavailable(why.clone())),
            None => Err(Halt::Need(want)),
        }
    }
}
