//! VolumeRestrictions: one pod in the whole cluster may use a ReadWriteOncePod claim.

use crate::preview::scheduler::counter::Counter;
use crate::preview::scheduler::node_set::NodeId;
use crate::preview::scheduler::status::{Reason, Status};

pub fn filter<'r>(claim: &'r str, users: &Counter, node: NodeId) -> Status<'r> {
    match users.at(node) {
        Some(1..) => Status::No(Reason::ClaimInUse(claim)),
        Some(_) | None => Status::Fits,
    }
}
