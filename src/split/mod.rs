//! Sharing a workload's pods between pools. It is all pure.
//!
//! `slots` is the sequence that makes a split exact, `offer` what a pool does to a pod, and `release`
//! which patches a list of pods calls for.

mod marks;
mod offer;
pub mod release;
mod slots;

pub use marks::{POOL_LABEL, RULE_LABEL, gate, is_gated, pool_of};
pub use offer::{Offer, OfferedPool};
pub use slots::{MAX_FLOOR, quotas};
