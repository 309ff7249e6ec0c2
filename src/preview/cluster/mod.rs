//! One model of the cluster: nodes, and the pods on them. It can be forked and put back, so that a scenario costs only
//! the pods that it moves.

mod allocations;
mod constraint;
mod counter;
mod daemon;
mod domains;
mod filter;
mod links;
mod node;
mod state;

pub use constraint::Constraint;
pub use daemon::Daemon;
pub use filter::{Check, PodFilter};
pub use links::PodId;
pub use node::{Node, NodeCondition};
pub use state::Cluster;
