//! kube-scheduler's filters, and what they make of many pods at once. It knows no policy and does no I/O.
//!
//! Some filters go by the node alone. `NodeFilters` holds a pod's, and `Scheduler` works out which nodes
//! pass them. The others also go by the pods that are there, which a `State` keeps count of.

mod constraint;
mod counter;
mod demand;
mod feasible;
pub mod filters;
pub mod launch;
pub mod max_replicas;
mod node_filter;
mod node_index;
mod node_set;
pub mod obstacle;
pub mod placement;
mod pod_info;
pub mod pools;
mod risk;
mod schedule;
mod state;
mod status;
mod unschedulable;
mod worst_case;

pub use feasible::Scheduler;
pub use node_filter::NodeFilters;
pub use node_set::{NodeId, SharedNodes};
pub use pod_info::PodInfo;
pub use risk::Batch;
pub use schedule::{Scheduled, schedule};
pub use state::{PodId, State};
pub use status::{Cause, Obstacle, Status};
