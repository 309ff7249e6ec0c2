//! The scheduler's rules that admission needs too: node affinity, taints and tolerations.

pub mod affinity;
pub mod constraints;
pub mod toleration;
pub mod volume;
