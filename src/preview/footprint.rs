//! What a pod takes from a cluster: room on a node, and quota in its namespace.

use super::admission::quota::Charges;
use super::scheduler::{NodeFilters, PodInfo, Scheduler};
use crate::document::Json;

/// Of one pod, or of each of many that are alike.
pub struct Footprint<'s> {
    pub info: PodInfo,
    pub charges: Charges<'s>,
}

impl<'s> Footprint<'s> {
    pub fn resident(pod: &Json, scheduler: &Scheduler<'s>) -> Self {
        Self {
            info: PodInfo::resident(pod, scheduler),
            charges: Charges::of(pod, scheduler.snapshot),
        }
    }

    pub fn incoming(pod: &Json, filters: &NodeFilters, scheduler: &Scheduler<'s>) -> Self {
        Self {
            info: PodInfo::incoming(pod, filters, scheduler),
            charges: Charges::of(pod, scheduler.snapshot),
        }
    }
}
