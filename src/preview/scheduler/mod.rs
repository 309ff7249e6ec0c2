//! kube-scheduler: its filters, its scores and its preemption. It knows no policy and does no I/O.
//!
//! Some filters go by the node alone. `NodeFilters` holds a pod's, and `Scheduler` works out which nodes
//! pass them. The others also go by the pods that are there, which a `Cluster` keeps count of.

mod devices_taken;
mod feasible;
pub mod filters;
pub mod kubelet;
pub mod launch;
pub mod max_replicas;
mod node_filter;
mod node_index;
mod node_set;
pub mod obstacle;
pub mod placement;
mod pod_info;
pub mod pools;
pub mod preemption;
mod preferences;
pub mod schedule_one;
pub mod scores;
mod spreads;
mod status;
mod unschedulable;

pub use feasible::Scheduler;
pub use node_filter::NodeFilters;
pub use node_index::{NodeInfo, Topology};
pub use node_set::{NodeId, Place, SharedNodes};
pub use pod_info::PodInfo;
pub use status::{Cause, Obstacle, Reason, Status};
