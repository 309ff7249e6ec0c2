//! Kubernetes' own data and rules, with no I/O: reviews, pods, patches, selectors and quantities.

pub mod affinity;
pub mod class;
pub mod constraints;
pub mod controller;
pub mod defaults;
pub mod field;
pub mod kind;
pub mod meta;
pub mod node;
pub mod owner;
pub mod patch;
pub mod pod;
pub mod pod_path;
pub mod quantity;
pub mod receipt;
pub mod reply;
pub mod request;
pub mod resources;
pub mod review;
pub mod selector;
mod selector_text;
pub mod setting;
pub mod spelling;
pub mod syntax;
pub mod toleration;
