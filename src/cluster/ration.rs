//! A token bucket.

use std::time::Instant;

/// So many reads at once, and so many a second after that.
pub struct Ration {
    at_once: f64,
    per_second: f64,
    reads: f64,
    refilled: Instant,
}

impl Ration {
    pub fn new((at_once, per_second): (f64, f64)) -> Self {
        Self {
            at_once,
            per_second,
            reads: at_once,
            refilled: Instant::now(),
        }
    }

    pub fn take(&mut self) -> bool {
        let earned = std::mem::replace(&mut self.refilled, Instant::now())
            .elapsed()
            .as_secs_f64()
            * self.per_second;
        self.reads = (self.reads + earned).min(self.at_once);
        let has_one = self.reads >= 1.0;
        self.reads -= f64::from(has_one);
        has_one
    }

    pub fn give_back(&mut self) {
        self.reads += 1.0;
    }
}
