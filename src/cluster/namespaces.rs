//! The polling namespace cache. A complete list replaces the last one; nothing else ever empties it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::address;
use super::api_error::ApiError;
use super::client::Client;
use super::flights::Flights;
use super::list::{Detail, ListQuery, ListTemper, list};
use crate::engine::fact::{Fact, Outage};
use crate::kube::kind::Kind;
use crate::kube::meta::{Meta, OBJECT};
use crate::kube::syntax;
use crate::system::random::jittered;
use crate::system::sync::{Swap, lock};
use crate::system::{clock, threads};
use crate::telemetry::metrics;

/// The API server pays for every list, so by default a long one is fetched less often.
const SHORTEST_DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const INTERVAL_PER_NAMESPACE: Duration = Duration::from_millis(1);

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Direct reads that find nothing new are rationed, so that a flood of reviews is no flood of GETs.
/// Each kind has its own ration, as a number at once and a number a second, so that neither starves the other.
const MISSES: (f64, f64) = (20.0, 5.0);
const REREADS: (f64, f64) = (100.0, 50.0);

/// A namespace is often made just after a miss, so "not found" is believed only when repeated, and briefly.
const MISSES_TO_BELIEVE: u32 = 3;
const BELIEF_IN_MISSES: Duration = Duration::from_secs(1);
/// Direct reads kept until the next list, which may be long in coming.
const MAX_READS: usize = 10_000;

/// Before a refusal. A hung API server must not delay one for long.
const REREAD_TIMEOUT: Duration = Duration::from_secs(1);

/// The last complete list, and the direct reads since.
pub struct Namespaces {
    client: Arc<Client>,
    listing: Swap<Listing>,
    /// Newer than the listing.
    reads: Mutex<HashMap<String, DirectRead>>,
    flights: Flights<String>,
    misses: Mutex<Ration>,
    rereads: Mutex<Ration>,
}

/// One complete list.
struct Listing {
    by_name: HashMap<Box<str>, Arc<Meta>>,
    started: Instant,
    is_synced: bool,
}

/// What the last GET of one namespace found, and how often in a row that was nothing.
struct DirectRead {
    started: Instant,
    found: Option<Arc<Meta>>,
    misses: u32,
}

/// A token bucket.
struct Ration {
    size: (f64, f64),
    reads: f64,
    refilled: Instant,
}

impl Namespaces {
    pub fn new(client: Arc<Client>) -> Self {
        let now = Instant::now();
        let ration = |size: (f64, f64)| {
            Mutex::new(Ration {
                size,
                reads: size.0,
                refilled: now,
            })
        };
        Self {
            client,
            listing: Swap::new(Listing {
                by_name: HashMap::new(),
                started: now,
                is_synced: false,
            }),
            reads: Mutex::default(),
            flights: Flights::default(),
            misses: ration(MISSES),
            rereads: ration(REREADS),
        }
    }

    pub fn is_synced(&self) -> bool {
        self.listing.get().is_synced
    }

    pub fn age(&self) -> Duration {
        self.listing.get().started.elapsed()
    }

    pub fn known(&self, name: &str) -> Option<Fact> {
        if let Some(read) = lock(&self.reads).get(name) {
            let is_believed =
                read.misses >= MISSES_TO_BELIEVE && read.started.elapsed() < BELIEF_IN_MISSES;
            return match &read.found {
                Some(meta) => Some(Fact::Found(Arc::clone(meta))),
                None if is_believed => Some(Fact::Absent),
                None => None,
            };
        }
        if let Some(meta) = self.listing.get().by_name.get(name) {
            return Some(Fact::Found(Arc::clone(meta)));
        }
        if syntax::is_namespace_name(name) {
            None
        } else {
            Some(Fact::Absent)
        }
    }

    /// On a miss.
    pub fn fetch(&self, name: &str, deadline: Instant) -> Fact {
        self.flights.share(&name.to_owned(), deadline, || {
            self.known(name)
                .unwrap_or_else(|| self.read(name, &self.misses, deadline))
        })
    }

    /// The namespace as it is now, if that can be had quickly.
    pub fn reread(&self, name: &str, deadline: Instant) -> Option<Fact> {
        let deadline = deadline.min(Instant::now() + REREAD_TIMEOUT);
        let fact = self.flights.share(&name.to_owned(), deadline, || {
            self.read(name, &self.rereads, deadline)
        });
        match fact {
            Fact::Found(_) | Fact::Absent => Some(fact),
            Fact::Unavailable(_) => None,
        }
    }

    fn read(&self, name: &str, ration: &Mutex<Ration>, deadline: Instant) -> Fact {
        let what = address::describe("namespace", name);
        if !lock(ration).take() {
            metrics::SHED.add(&["lookups"], 1.0);
            let cause =
                format!("{what} is not cached, and too many direct reads have been in vain");
            return Fact::Unavailable(Outage {
                cause,
                is_brief: true,
            });
        }
        let (started, cached) = (Instant::now(), self.known(name));
        let fact =
            self.client
                .get_metadata(&address::of(Kind::Namespace, "", name), &what, deadline);
        let found = match &fact {
            Fact::Found(meta) => Some(Arc::clone(meta)),
            Fact::Absent => None,
            Fact::Unavailable(_) => return fact,
        };
        // A read that finds something new was not in vain.
        if let Some(found) = &found
            && !matches!(&cached, Some(Fact::Found(cached)) if cached == found)
        {
            lock(ration).reads += 1.0;
        }
        let mut reads = lock(&self.reads);
        if reads.len() >= MAX_READS {
            reads.clear();
        }
        let misses = if found.is_some() {
            0
        } else {
            reads
                .get(name)
                .map_or(0, |read| read.misses)
                .saturating_add(1)
        };
        reads.insert(
            name.to_owned(),
            DirectRead {
                started,
                found,
                misses,
            },
        );
        fact
    }

    pub fn start_polling(self: Arc<Self>, interval: Option<Duration>) -> io::Result<()> {
        threads::spawn_vital("namespace poller", move || {
            let mut retry = FIRST_RETRY;
            loop {
                let started = Instant::now();
                let synced = self.sync(ListTemper::Snapshot);
                let interval = interval.unwrap_or_else(|| self.default_interval());
                let pause = match synced {
                    Ok(()) => {
                        retry = FIRST_RETRY;
                        // However short the interval, the API server gets as long a rest as the list took.
                        clock::left(started + jittered(interval)).max(started.elapsed())
                    }
                    Err(error) => {
                        let pause = jittered(retry)
                            .max(error.retry_after.unwrap_or_default())
                            .min(LONGEST_RETRY);
                        log::warn!(
                            "namespaces cannot be listed, so the last copy serves; next try in {pause:.1?}: {error}"
                        );
                        retry = (2 * retry).min(LONGEST_RETRY.min(4 * interval.max(FIRST_RETRY)));
                        pause
                    }
                };
                thread::sleep(pause);
            }
        })
    }

    fn default_interval(&self) -> Duration {
        let count = u32::try_from(self.listing.get().by_name.len()).unwrap_or(u32::MAX);
        (INTERVAL_PER_NAMESPACE * count).clamp(SHORTEST_DEFAULT_INTERVAL, LONGEST_RETRY)
    }

    /// Lists them all, and replaces the last list.
    pub fn sync(&self, temper: ListTemper) -> Result<(), ApiError> {
        let (started, previous) = (Instant::now(), self.listing.get());
        let mut by_name = HashMap::with_capacity(previous.by_name.len());
        let path = address::of(Kind::Namespace, "", "");
        let query = ListQuery {
            path: &path,
            labels: "",
            detail: Detail::Metadata,
            temper,
        };
        list::<serde_json::Error>(&self.client, query, |item| {
            let meta = Meta::of(&OBJECT.read(item)?);
            // Sharing what has not changed keeps one copy in memory, not two.
            let same = previous
                .by_name
                .get(&meta.name)
                .filter(|known| ***known == meta)
                .cloned();
            by_name.insert(meta.name.clone(), same.unwrap_or_else(|| Arc::new(meta)));
            Ok(())
        })?;
        if !previous.is_synced {
            log::info!("listed {} namespaces", by_name.len());
        }
        log::debug!(milliseconds = started.elapsed().as_secs_f64() * 1e3; "polled");
        metrics::NAMESPACES.set(&[], by_name.len() as f64);
        self.listing.set(Listing {
            by_name,
            started,
            is_synced: true,
        });
        lock(&self.reads).retain(|_, read| read.started > started);
        Ok(())
    }
}

impl Ration {
    fn take(&mut self) -> bool {
        let (at_once, per_second) = self.size;
        let earned = std::mem::replace(&mut self.refilled, Instant::now())
            .elapsed()
            .as_secs_f64()
            * per_second;
        self.reads = (self.reads + earned).min(at_once);
        let has_one = self.reads >= 1.0;
        self.reads -= f64::from(has_one);
        has_one
    }
}
