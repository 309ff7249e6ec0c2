//! Numbers for jitter and trace ids. Keys come from ring.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// `duration`, shortened by up to a fifth, so that replicas drift apart and none is ever late.
pub fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(1.0 - (random() % 200) as f64 / 1000.0)
}
