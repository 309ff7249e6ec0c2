//! What would happen if the input's pods were created now.
//!
//! Each workload is first judged by itself (`stored`, `written`), which gives its batches of new pods.
//! Those are then judged together: for `quota`, for `room`, and as a `rollout`. `summary` adds them up.

mod batch;
mod context;
pub mod drain;
mod entry;
mod fallback;
mod plan;
pub mod pool_load;
mod quota;
mod rollout;
mod room;
mod stored;
mod summary;
mod workload_plan;
mod written;

pub use batch::Count;
pub use context::PolicySets;
pub use plan::plan;
pub use summary::{Plan, Row};
