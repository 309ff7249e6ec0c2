//! Nodes that the scheduler may choose, and on which the pod would never start.

use super::feasible::Scheduler;
use super::node_index::OS;
use super::node_set::SharedNodes;
use crate::kube::pod::accessors::Pod;

pub const REFUSAL: &str = "it can be bound to a node that is unreachable or has another operating system, and would never start there";
pub const CURE: &str = "select kubernetes.io/os, and tolerate only the taints that it needs";

/// `None` if there is none among the pod's `nodes`. A pod that names no system is for Linux, unless it selects only Windows.
pub fn refusing(pod: Pod, nodes: &SharedNodes, scheduler: &Scheduler) -> Option<SharedNodes> {
    if !scheduler.index.has_odd_nodes {
        return None;
    }
    let windows = scheduler.nodes_where("windows", |node| node.label(OS) == Some("windows"));
    let is_for_windows = match pod.spec().get("os").text("name") {
        "" => nodes.intersection(&windows).len() == nodes.len(),
        name => name == "windows",
    };
    let own = if is_for_windows { "windows" } else { "linux" };
    let refusing = scheduler.nodes_where(&format!("not for {own}"), |node| {
        node.is_unreachable || node.label(OS).is_some_and(|it| it != own)
    });
    (!nodes.intersection(&refusing).is_empty()).then_some(refusing)
}
