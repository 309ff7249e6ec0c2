//! Kubernetes' own data and rules, with no I/O: reviews, pods, patches, selectors and quantities.

pub mod affinity;
pub mod class;
pub mod controller;
pub mod defaults;
pub mod field;
pub mod kind;
pub mod meta;
pub mod node;
pub mod owner;
pub mod patch;
pub mod pod;
pub mod quantity;
pub mod reply;
pub mod request;
pub mod resources;
pub mod review;
pub mod selector;
mod selector_text;
pub mod setting;
pub mod syntax;
pub mod toleration;
