//! The counters of rare events, which alerts watch.

use super::metrics::{REVIEWS, SHED, SPLIT_CONFLICTS, SPLIT_RELEASES};

/// What had run out when a request or a connection was turned away.
#[derive(Clone, Copy)]
pub enum Shed {
    Workers,
    Waiting,
    Memory,
    Deadline,
    Lookups,
    Connections,
    Evicted,
    Threads,
}

impl Shed {
    const ALL: [Self; 8] = [
        Self::Workers,
        Self::Waiting,
        Self::Memory,
        Self::Deadline,
        Self::Lookups,
        Self::Connections,
        Self::Evicted,
        Self::Threads,
    ];

    pub fn count(self) {
        SHED.add(&[self.name()], 1.0);
    }

    fn name(self) -> &'static str {
        match self {
            Self::Workers => "workers",
            Self::Waiting => "waiting",
            Self::Memory => "memory",
            Self::Deadline => "deadline",
            Self::Lookups => "lookups",
            Self::Connections => "connections",
            Self::Evicted => "evicted",
            Self::Threads => "threads",
        }
    }
}

/// Prometheus sees no increase in a series that begins above zero, so an alert would miss the first fault.
pub fn start_at_zero() {
    for reason in Shed::ALL {
        SHED.add(&[reason.name()], 0.0);
    }
    for endpoint in ["mutate", "validate"] {
        for outcome in ["unavailable", "panicked"] {
            REVIEWS.add(&[endpoint, outcome], 0.0);
        }
    }
    for outcome in ["unplaced", "refused"] {
        SPLIT_RELEASES.add(&[outcome], 0.0);
    }
    SPLIT_CONFLICTS.add(&[], 0.0);
}
