//! What will become of a pod that gets no node in its pool. Events, `pending` and `plan` all say it in these words.

use std::fmt;
use std::time::Duration;

use crate::kube::meta::duration;

/// The next thing that the controller does to a pod that stays unschedulable, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outlook {
    pub next: Next,
    /// From when it became unschedulable.
    pub after: Duration,
}

/// Each pool is given by its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Next {
    /// It gains this pool's tolerations.
    Tolerate(String),
    /// Its pool is closed, and it is deleted, so that its replacement goes to this one.
    FallBack(String),
    /// It has fallen back, and waits there too. It is deleted, so that its replacement tries this pool again.
    Return(String),
    /// The policy no longer has its pool as it was. It is deleted, so that its replacement is placed anew.
    PlaceAnew,
    /// With the reason.
    Stay(String),
}

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.next {
            Next::Tolerate(pool) | Next::FallBack(pool) => {
                write!(f, "it falls back to pool {pool}")?
            }
            Next::Return(pool) => {
                write!(f, "it is replaced by a pod that tries pool {pool} again")?
            }
            Next::PlaceAnew => f.write_str("its pool has changed, so it is replaced")?,
            Next::Stay(why) => return write!(f, "it does not fall back, as {why}"),
        }
        write!(f, " once it has waited {}", duration::text(self.after))
    }
}
