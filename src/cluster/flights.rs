//! Lets concurrent requests for one object share one call.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::engine::fact::{Fact, Outage};
use crate::system::sync::{Monitor, lock};

type Flight = Arc<Monitor<Option<Fact>>>;

/// The calls that are under way, by what they are for.
pub struct Flights<K>(Mutex<HashMap<K, Flight>>);

impl<K> Default for Flights<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash> Flights<K> {
    /// The first caller for a key runs `fetch`. The others wait for it, each until its own deadline.
    pub fn share(&self, key: &K, deadline: Instant, fetch: impl FnOnce() -> Fact) -> Fact {
        let mut flights = lock(&self.0);
        if let Some(flight) = flights.get(key).cloned() {
            drop(flights);
            let late = || Outage {
                cause: "the API server did not answer in time".to_owned(),
                is_brief: false,
            };
            return flight
                .wait(deadline, usize::MAX, |fact| fact.clone())
                .unwrap_or_else(|| Fact::Unavailable(late()));
        }
        let flight = Arc::clone(flights.entry(key.clone()).or_default());
        drop(flights);
        let _landing = Landing { flights: self, key };
        let fact = fetch();
        flight.update(|result| *result = Some(fact.clone()));
        fact
    }
}

/// Ends the flight even if `fetch` panics, or nobody could ever fetch that key again.
struct Landing<'f, K: Eq + Hash> {
    flights: &'f Flights<K>,
    key: &'f K,
}

impl<K: Eq + Hash> Drop for Landing<'_, K> {
    fn drop(&mut self) {
        lock(&self.flights.0).remove(self.key);
    }
}
