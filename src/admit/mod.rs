//! The one driver: decode, fetch facts, decide, perform effects, encode. And the one dry run, which
//! every command and the split's controller go through.

mod admission;
mod calls;
mod driver;
mod dry_run;
mod failure;
mod own_policy;
mod report;
mod workload;

pub use admission::Admission;
pub use calls::{Answers, Call};
pub use driver::{Driver, Gated};
pub use dry_run::{Admitted, ApiServer, DryRun, Refuser, RuleOutcome};
pub use failure::Failure;
