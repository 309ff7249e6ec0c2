//! Which pods to evict, and in which order, to make a split exact again.

mod moves;
mod plan;
mod rollout;

pub use moves::Move;
pub use plan::{Rebalance, plan};
