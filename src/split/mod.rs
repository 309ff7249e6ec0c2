//! Sharing a workload's pods between pools. It is all pure.
//!
//! `slots` is the sequence that makes a split exact, `resolved` what a pool does to a pod, and
//! `occupancy` which slots a controller's pods hold. `fallback` and `closed` are for a pool that is full.

mod closed;
mod fallback;
mod marks;
mod occupancy;
mod resolved;
mod slots;

pub use closed::{CLOSED_KEY, ClosedPools, PoolKey};
pub use fallback::why_no_replacement;
pub use marks::{
    DELETION_COST, GATE, POOL_LABEL, RULE_LABEL, cost_of, gate, is_gated, lift_gate, pool_of,
    set_labels, slot_of,
};
pub use occupancy::Occupancy;
pub use resolved::{Fallback, FallbackMethod, ResolvedPool, ResolvedSplit};
pub use slots::{LAST_SLOT, MAX_FLOOR, quotas};
