//! The one driver: decode, fetch facts, decide, perform effects, encode.

mod admission;
mod calls;
mod driver;
mod own_policy;
mod report;
mod split;
mod workload;

pub use admission::Admission;
pub use calls::{Answers, Call, Failure};
pub use driver::{Driver, Gated};
