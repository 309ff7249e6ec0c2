//! The one driver: decode, fetch facts, decide, perform effects, encode. Every command goes through it.

mod driver;
mod failure;
mod own_policy;
mod release;
mod report;
mod workload;

pub use driver::{Admission, Patience};
pub use failure::Failure;
