//! One file for each of kube-scheduler's score plugins, under its name there. Each score runs from 0 to 100, and
//! division truncates as it does there.

pub mod image_locality;
pub mod inter_pod_affinity;
pub mod node_affinity;
pub mod node_resources;
pub mod pod_topology_spread;
pub mod taint_toleration;
