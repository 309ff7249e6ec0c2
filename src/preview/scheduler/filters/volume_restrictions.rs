//! VolumeRestrictions: one pod in the whole cluster may use a ReadWriteOncePod claim.

use crate::preview::scheduler::status::{Reason, Status};

pub fn filter(claim: &str, users: Option<i64>) -> Status<'_> {
    match users {
        Some(1..) => Status::No(Reason::ClaimInUse(claim)),
        Some(_) | None => Status::Fits,
    }
}
