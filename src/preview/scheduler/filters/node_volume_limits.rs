//! NodeVolumeLimits: a CSI driver attaches only so many disks to a node. Its limit is kept as a resource.

use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::storage::Disk;

const PREFIX: &str = "attachable-volumes-csi-";

pub fn resource_of(driver: &str) -> String {
    format!("{PREFIX}{driver}")
}

pub fn driver_of(resource: &str) -> Option<&str> {
    resource.strip_prefix(PREFIX)
}

/// `disks` has each with its driver's column. One that the node has already takes no more room.
pub fn filter<'r>(
    disks: &'r [(usize, Disk)],
    free: &[i128],
    is_attached: impl Fn(&'r Disk) -> bool,
) -> Status<'r> {
    for (column, disk) in disks {
        let new = disks
            .iter()
            .filter(|(other, disk)| other == column && !is_attached(disk))
            .count();
        if new > 0 && free.get(*column).is_some_and(|free| *free < new as i128) {
            return Status::No(Reason::VolumeLimit(&disk.driver));
        }
    }
    Status::Fits
}
