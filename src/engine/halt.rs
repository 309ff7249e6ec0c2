//! The two ways in which a rule cannot go on.

use super::fact::{FactKey, Outage};
use super::refusal::Refusal;

/// Nothing converts to this, so every denial is spelt out where it is made.
#[derive(Clone, Debug)]
pub enum Halt {
    Pending(Pending),
    Deny(Refusal),
}

/// Why there is no decision yet.
#[derive(Clone, Debug)]
pub enum Pending {
    Need(FactKey),
    /// A fact that a rule needs could not be read.
    Unavailable(Outage),
}

pub fn deny<T>(refusal: Refusal) -> Result<T, Halt> {
    Err(Halt::Deny(refusal))
}
