//! The split's controller. It releases gated pods into their pools, keeps their deletion costs in order, and
//! moves on the pods that get no node. It polls, and needs no leader.
//!
//! Admission and the `sweep` put namespaces on the `work_queue`. A worker takes one and runs `reconcile`, which
//! for each owner there gathers what is `observed`, and runs `decide` and `apply`. `decide` and `outlook` are pure, and the commands
//! ask them too.

mod apply;
pub mod closed_pools;
pub mod decide;
mod gated;
pub mod observed;
pub mod patches;
pub mod pods;
mod reconcile;
mod released;
mod run;
mod state;
mod sweep;
#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;
mod unschedulable;
mod work_queue;

pub use run::start;
pub use state::Controller;
