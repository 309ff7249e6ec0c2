//! The split's controller. It releases gated pods into their pools, and keeps their deletion costs in
//! order. It polls, and needs no leader.
//!
//! Admission and the `sweep` put namespaces on the `work_queue`. A worker takes one and runs `reconcile`.
//! A second queue is for pods that are `late` in their pool, which may then take their `fallback`.

mod closed_pools;
mod fallback;
mod gated;
mod late;
mod patches;
mod pods;
mod reconcile;
mod released;
mod run;
mod state;
mod sweep;
mod work_queue;

pub use closed_pools::ClosedPoolsMap;
pub use patches::lift;
pub use pods::{Pods, UNBOUND, UNFINISHED, if_unchanged};
pub use run::start;
pub use state::Controller;
