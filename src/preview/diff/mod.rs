//! A pod as it would be, against the pod as it has been. It is all pure.

mod finding;
pub mod origin;
pub mod placement;
mod unified;

pub use finding::{Baseline, Comparison, Finding, Outcome};
pub use unified::unified;
