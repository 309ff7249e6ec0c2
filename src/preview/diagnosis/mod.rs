//! Why pods are stuck today: those that were never made, wait for a node, or do not start on it.

mod dead_node;
mod diagnose;
mod missing;
mod starting;
mod stuck;
mod waiting;

pub use diagnose::{Diagnosis, Scope, diagnose, has_starting_pods, may_be_stuck};
pub use stuck::Stuck;
