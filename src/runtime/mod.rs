//! What every part that does I/O shares: time, threads, files, logs, metrics and spans.

pub mod clock;
pub mod files;
pub mod logging;
pub mod metrics;
pub mod origins;
pub mod os;
pub mod reload;
pub mod threads;
pub mod tls;
pub mod trace;

use std::hash::{BuildHasher, RandomState};

/// For jitter and trace ids, not for keys.
pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// `duration`, shortened by up to a fifth, so that replicas drift apart and none is ever late.
pub fn jittered(duration: std::time::Duration) -> std::time::Duration {
    duration.mul_f64(1.0 - (random() % 200) as f64 / 1000.0)
}
