//! Limits how often the API server is asked, with a token bucket.

use std::time::Instant;

/// Allows `burst` reads at once, and `per_second` after that.
pub struct RateLimiter {
    burst: f64,
    per_second: f64,
    tokens: f64,
    refilled: Instant,
}

impl RateLimiter {
    pub fn new((burst, per_second): (f64, f64)) -> Self {
        Self {
            burst,
            per_second,
            tokens: burst,
            refilled: Instant::now(),
        }
    }

    /// Whether a read is allowed now.
    pub fn take(&mut self) -> bool {
        let now = Instant::now();
        let earned = (now - self.refilled).as_secs_f64() * self.per_second;
        self.refilled = now;
        self.tokens = (self.tokens + earned).min(self.burst);
        if self.tokens < 1.0 {
            return false;
        }
        self.tokens -= 1.0;
        true
    }

    pub fn give_back(&mut self) {
        self.tokens += 1.0;
    }
}
