//! What would happen if: these pods were created, these nodes drained, lost or replaced, these workloads scaled.
//!
//! Each workload is first judged by itself (`stored`, `written`), which gives its batches of new pods, and those that would
//! replace its old ones. A `simulation` then plays a `question` on a fork of the cluster: `disruption` takes pods off their
//! nodes, and `sample` makes many a `run` of the scheduler. `record` and `summary` turn the findings into rows.

mod availability;
mod batch;
mod bearing;
mod budgets;
mod certain;
mod context;
mod disruption;
pub mod drain;
mod entry;
mod fallback;
mod findings;
mod nodes_needed;
mod order;
mod plan;
mod play;
pub mod pool_load;
mod question;
mod quota;
mod record;
mod replacement;
pub mod resilience;
mod rollout;
pub mod run;
pub mod sample;
mod simulation;
pub mod spare;
mod stored;
mod summary;
mod upgrade;
pub mod verdict;
mod webhooks;
mod workload_plan;
mod written;

pub use batch::Count;
pub use context::PolicySets;
pub use nodes_needed::NodesNeeded;
pub use plan::plan;
pub use question::{Question, Scale, UpgradeChoice};
pub use summary::{Loss, Plan, Row, Upgrade};
