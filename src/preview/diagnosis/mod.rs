//! Why pods are stuck today: those that wait for a node, and those that were never made.

mod advice;
mod diagnose;
mod missing;
mod stuck;
mod waiting;

pub use diagnose::{Diagnosis, Scope, diagnose, may_be_stuck};
pub use stuck::Stuck;
