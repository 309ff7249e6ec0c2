//! Kubernetes' own data and rules, with no I/O: reviews, pods, patches, selectors and quantities.

pub mod affinity;
pub mod meta;
pub mod owner;
pub mod patch;
pub mod pod;
pub mod quantity;
pub mod reply;
pub mod resources;
pub mod review;
pub mod selector;
pub mod syntax;
pub mod toleration;
