//! Bounds the calls that reviews cause: how many are under way, how often they are made, and one at a time for an object.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use crate::engine::fact::{Fact, Outage};
use crate::system::threads::{Permit, Semaphore, lock, wait_while};
use crate::telemetry::metrics::Shed;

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
            Outage::brief("too many reviews are waiting for the API server")
        })
    }
}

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

type Call = Arc<(Mutex<Option<Fact>>, Condvar)>;

/// The calls that are under way, by what they are for.
pub struct Singleflight<K>(Mutex<HashMap<K, Call>>);

impl<K: Clone + Eq + Hash> Singleflight<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The first caller for a key runs `fetch`. The others wait for it, each until its own deadline.
    pub fn share(&self, key: &K, deadline: Instant, fetch: impl FnOnce() -> Fact) -> Fact {
        let mut in_flight = lock(&self.0);
        if let Some(call) = in_flight.get(key).cloned() {
            drop(in_flight);
            let late = || Outage {
                cause: "the API server did not answer in time".to_owned(),
                is_brief: false,
            };
            let (result, has_ended) = &*call;
            let fact = wait_while(has_ended, lock(result), deadline, |it| it.is_none()).clone();
            return fact.unwrap_or_else(|| Fact::Unavailable(late()));
        }
        let call = Arc::clone(in_flight.entry(key.clone()).or_default());
        drop(in_flight);
        let _guard = CallGuard {
            in_flight: self,
            key,
        };
        let fact = fetch();
        let (result, has_ended) = &*call;
        *lock(result) = Some(fact.clone());
        has_ended.notify_all();
        fact
    }
}

/// Forgets the call even if `fetch` panics, or nobody could ever fetch that key again.
struct CallGuard<'f, K: Eq + Hash> {
    in_flight: &'f Singleflight<K>,
    key: &'f K,
}

impl<K: Eq + Hash> Drop for CallGuard<'_, K> {
    fn drop(&mut self) {
        lock(&self.in_flight.0).remove(self.key);
    }
}
