//! Bounds the calls that reviews have under way. Reads of namespaces have a rate limit instead.

use std::time::Instant;

use crate::engine::fact::Outage;
use crate::system::sync::{Permit, Semaphore};
use crate::telemetry::faults::Shed;

const MAX_CALLS: usize = 16;
/// The rest of the connections stay free for reviews that need no call.
const MAX_WAITING: usize = 128;

/// They are apart because a write can be held up by a tenant's webhook, and a read cannot.
pub static READS: Calls = Calls(Semaphore::new(MAX_CALLS, MAX_WAITING));
pub static WRITES: Calls = Calls(Semaphore::new(MAX_CALLS, MAX_WAITING));

/// The calls of one sort.
pub struct Calls(Semaphore);

impl Calls {
    pub fn acquire(&self, deadline: Instant) -> Result<Permit<'_>, Outage> {
        self.0.acquire(1, deadline).ok_or_else(|| {
            Shed::Waiting.count();
            Outage {
                cause: "too many reviews are waiting for the API server".to_owned(),
                is_brief: true,
            }
        })
    }
}
