//! VolumeZone: a volume's zone and region labels must match the node's, if the node has any.

use crate::kube::scheduling::volume::{REGION, ZONE, stable_key};
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::storage::VolumeReach;

pub fn filter<'r>(claim: &'r str, reach: &'r VolumeReach, node: &ClusterNode) -> Status<'r> {
    let label = |stable: &str| node.label(node.label_keys().find(|key| stable_key(key) == stable)?);
    for need in &reach.zones {
        if !need.accepts(label(&need.key)) && (label(ZONE).is_some() || label(REGION).is_some()) {
            return Status::No(Reason::Volume(claim, vec![need]));
        }
    }
    Status::Fits
}
