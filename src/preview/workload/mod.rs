//! From objects to the pods that their controllers make. It is all pure.

pub mod job;
mod label_keys;
mod pods;
pub mod replicas;
pub mod revision;
mod sidecars;
pub mod spec;
mod strategy;

pub use label_keys::unfold_label_keys;
pub use pods::{MAX_ORDINALS, Workload};
pub use sidecars::Sidecars;
pub use strategy::RollingUpdate;
