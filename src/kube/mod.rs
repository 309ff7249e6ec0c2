//! Kubernetes' own data and rules, with no I/O: reviews, pods, patches, selectors and quantities.

pub mod admission;
pub mod controller;
pub mod meta;
pub mod pod;
pub mod scheduling;
#[cfg(feature = "commands")]
pub mod stored;
pub mod version;
