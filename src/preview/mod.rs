//! What the commands that look ahead are built from. The server uses none of it.
//!
//! Objects are read into a `snapshot`. A `workload` gives the pods that its controller would make,
//! `admission` takes each through the API server and podberth, and `diff` says what has changed. The
//! `scheduler` then says which of them get a node. A `scenario` does all that for many workloads at once, on a model of the `cluster`,
//! and `diagnosis` for pods that are stuck.

pub mod admission;
mod advice;
pub mod cluster;
pub mod devices;
pub mod diagnosis;
pub mod diff;
mod error;
mod footprint;
pub mod headroom;
pub mod node_summary;
mod outlook;
pub mod rebalance;
mod residents;
pub mod scenario;
pub mod scheduler;
pub mod snapshot;
pub mod workload;

pub use error::PreviewError;
