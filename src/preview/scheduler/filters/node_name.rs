//! NodeName: a pod that names its node can go on no other.

use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;

pub fn filter<'r>(wanted: &'r str, node: &ClusterNode) -> Status<'r> {
    if wanted == node.name() {
        Status::Fits
    } else {
        Status::No(Reason::NodeName(wanted))
    }
}
