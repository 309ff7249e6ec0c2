//! NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon.

use crate::kube::pod::accessors::Pod;
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::{ClusterNode, UNSCHEDULABLE};

/// A pod that names its node never meets the scheduler.
pub fn applies_to(pod: Pod) -> bool {
    pod.node_name().is_none() && !pod.tolerations().any(|it| it.tolerates(UNSCHEDULABLE))
}

pub fn filter(node: &ClusterNode) -> Status<'static> {
    if node.is_cordoned {
        Status::No(Reason::Cordon)
    } else {
        Status::Fits
    }
}
