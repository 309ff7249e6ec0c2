//! Lets concurrent requests for one object share one call.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use crate::engine::fact::{Fact, Outage};
use crate::system::sync::{lock, wait_while};

type Call = Arc<(Mutex<Option<Fact>>, Condvar)>;

/// The calls that are under way, by what they are for.
pub struct Singleflight<K>(Mutex<HashMap<K, Call>>);

impl<K> Default for Singleflight<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash> Singleflight<K> {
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
