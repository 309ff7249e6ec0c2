//! The polling namespace cache. A complete list replaces the last one; nothing else ever empties it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::address;
use super::api_error::ApiError;
use super::client::{Client, Detail};
use super::limits::{RateLimiter, Singleflight};
use super::list::{ListQuery, PageSize};
use crate::document::Json;
use crate::engine::fact::{Fact, Outage};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::{Meta, OBJECT};
use crate::kube::meta::syntax;
use crate::system::clock::{self, jittered};
use crate::system::threads::{self, Swap, lock};
use crate::telemetry::metrics::{self, Shed};

/// The API server pays for every list, so by default a long one is fetched less often.
const SHORTEST_DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const INTERVAL_PER_NAMESPACE: Duration = Duration::from_millis(1);

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Direct reads that find nothing new are rate limited, so that a flood of reviews is no flood of GETs.
/// Each kind has its own limit, as a number at once and a number a second, so that neither starves the other.
const MISSES: (f64, f64) = (20.0, 5.0);
const REREADS: (f64, f64) = (100.0, 50.0);

/// A namespace is often made just after a miss, so "not found" is believed only when repeated, and briefly.
const MISSES_BEFORE_CACHING: u32 = 3;
const NOT_FOUND_TTL: Duration = Duration::from_secs(1);
/// Direct reads kept until the next list, which may be long in coming.
const MAX_READS: usize = 10_000;

/// Before a refusal. A hung API server must not delay one for long.
const REREAD_TIMEOUT: Duration = Duration::from_secs(1);

/// From this age on, the list serves only where a direct read fails.
const STALE_INTERVALS: u32 = 3;
/// After one such read has failed. An API server that is down must not slow every review.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The last complete list, and the direct reads since.
pub struct Namespaces {
    client: Arc<Client>,
    listing: Swap<Listing>,
    /// The namespaces that were read by themselves since the last list.
    reads: Mutex<HashMap<String, DirectRead>>,
    in_flight: Singleflight<String>,
    misses: Mutex<RateLimiter>,
    rereads: Mutex<RateLimiter>,
    refreshes: Mutex<RateLimiter>,
    paused_until: Mutex<Instant>,
    /// The time between two lists. `None` until polling starts.
    interval: Mutex<Option<Duration>>,
    /// The keys of the labels and annotations that are kept. `None` keeps all.
    kept: Swap<Option<BTreeSet<String>>>,
    /// Held while listing, so that an older list cannot replace a newer one.
    list_lock: Mutex<()>,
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
    ended: Instant,
    found: Option<Arc<Meta>>,
    misses: u32,
}

impl Namespaces {
    pub fn new(client: Arc<Client>) -> Self {
        let now = Instant::now();
        let limiter = |size| Mutex::new(RateLimiter::new(size));
        Self {
            client,
            listing: Swap::new(Listing {
                by_name: HashMap::new(),
                started: now,
                is_synced: false,
            }),
            reads: Mutex::default(),
            in_flight: Singleflight::new(),
            misses: limiter(MISSES),
            rereads: limiter(REREADS),
            refreshes: limiter(REREADS),
            paused_until: Mutex::new(now),
            interval: Mutex::default(),
            kept: Swap::new(None),
            list_lock: Mutex::default(),
        }
    }

    pub fn is_synced(&self) -> bool {
        self.listing.get().is_synced
    }

    pub fn age(&self) -> Duration {
        self.listing.get().started.elapsed()
    }

    /// From now on only the labels and annotations with these keys are kept.
    pub fn keep_only(&self, keys: BTreeSet<String>) {
        self.kept.set(Some(keys));
    }

    /// Makes the cache hold these keys too, which may take a new list.
    pub fn keep_also(&self, keys: &BTreeSet<String>) -> Result<(), ApiError> {
        let Some(kept) = &*self.kept.get() else {
            return Ok(());
        };
        if kept.is_superset(keys) {
            return Ok(());
        }
        self.keep_only(kept | keys);
        self.sync().inspect_err(|_| self.keep_only(kept.clone()))
    }

    /// `None` if it has to be read.
    pub fn known(&self, name: &str) -> Option<Fact> {
        let (fact, is_stale) = self.copy(name)?;
        (!is_stale || Instant::now() < *lock(&self.paused_until)).then_some(fact)
    }

    /// The cached namespace, however old it is.
    fn last_copy(&self, name: &str) -> Option<Fact> {
        self.copy(name).map(|(fact, _)| fact)
    }

    /// The cached namespace, and whether it is stale.
    fn copy(&self, name: &str) -> Option<(Fact, bool)> {
        let listing = self.listing.get();
        let interval = lock(&self.interval).unwrap_or(Duration::MAX);
        let is_list_stale = listing.started.elapsed() > interval.saturating_mul(STALE_INTERVALS);
        if let Some(read) = lock(&self.reads).get(name)
            && read.started > listing.started
        {
            let is_stale = is_list_stale && read.ended.elapsed() > interval;
            let is_cached =
                read.misses >= MISSES_BEFORE_CACHING && read.started.elapsed() < NOT_FOUND_TTL;
            return match &read.found {
                Some(meta) => Some((Fact::Found(Arc::clone(meta)), is_stale)),
                None => is_cached.then_some((Fact::Absent, false)),
            };
        }
        if let Some(meta) = listing.by_name.get(name) {
            return Some((Fact::Found(Arc::clone(meta)), is_list_stale));
        }
        (!syntax::is_namespace_name(name)).then_some((Fact::Absent, false))
    }

    /// Reads a namespace that is not cached, or whose copy is stale.
    pub fn fetch(&self, name: &str, deadline: Instant) -> Fact {
        let old = self.last_copy(name);
        let soon = deadline.min(Instant::now() + 2 * REREAD_TIMEOUT);
        let (limiter, deadline) = match old {
            Some(_) => (&self.refreshes, soon),
            None => (&self.misses, deadline),
        };
        let fact = self.in_flight.share(&name.to_owned(), deadline, || {
            self.known(name)
                .unwrap_or_else(|| self.read(name, limiter, deadline))
        });
        match (fact, old) {
            (Fact::Unavailable(outage), Some(old)) => {
                if !outage.is_brief {
                    *lock(&self.paused_until) = Instant::now() + PAUSE_AFTER_FAILURE;
                }
                old
            }
            (fact, _) => fact,
        }
    }

    /// Makes the copies of one list or read.
    fn copier(&self) -> impl Fn(&Json) -> Meta + use<> {
        let kept = self.kept.get();
        let is_kept = move |key: &str| Option::as_ref(&kept).is_none_or(|it| it.contains(key));
        move |object| Meta::keeping(object, &is_kept)
    }

    /// The namespace as it is now, if that can be had quickly.
    pub fn reread(&self, name: &str, deadline: Instant) -> Option<Fact> {
        let deadline = deadline.min(Instant::now() + REREAD_TIMEOUT);
        let fact = self.in_flight.share(&name.to_owned(), deadline, || {
            self.read(name, &self.rereads, deadline)
        });
        match fact {
            Fact::Found(_) | Fact::Absent => Some(fact),
            Fact::Terms(_) | Fact::Unavailable(_) => None,
        }
    }

    fn read(&self, name: &str, limiter: &Mutex<RateLimiter>, deadline: Instant) -> Fact {
        let what = address::describe("namespace", name);
        if !lock(limiter).take() {
            Shed::Lookups.count();
            let cause =
                format!("{what} is not cached, and too many direct reads have been in vain");
            return Fact::Unavailable(Outage::brief(cause));
        }
        let started = Instant::now();
        let cached = self.last_copy(name);
        let path = address::of(Kind::Namespace, "", name);
        let found = self.client.get_metadata(&path, Detail::Metadata, deadline);
        let found = match found {
            Ok(found) => found.map(|object| Arc::new(self.copier()(&object))),
            Err(error) => return error.unread(&what),
        };
        // A read that finds something new was not in vain.
        if let Some(found) = &found
            && !matches!(&cached, Some(Fact::Found(cached)) if cached == found)
        {
            lock(limiter).give_back();
        }
        let mut reads = lock(&self.reads);
        if reads.len() >= MAX_READS {
            reads.clear();
        }
        let earlier = reads.get(name).map_or(0, |read| read.misses);
        let read = DirectRead {
            started,
            ended: Instant::now(),
            found: found.clone(),
            misses: if found.is_some() {
                0
            } else {
                earlier.saturating_add(1)
            },
        };
        reads.insert(name.to_owned(), read);
        found.map_or(Fact::Absent, Fact::Found)
    }

    pub fn start_polling(self: Arc<Self>, interval: Option<Duration>) -> io::Result<()> {
        threads::spawn_vital("namespace poller", move || {
            let mut retry = FIRST_RETRY;
            loop {
                let started = Instant::now();
                let synced = self.sync();
                let interval = interval.unwrap_or_else(|| self.default_interval());
                *lock(&self.interval) = Some(interval);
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
                            "namespaces cannot be listed, so the last copy ages; next try in {pause:.1?}: {error}"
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
    fn sync(&self) -> Result<(), ApiError> {
        let _guard = lock(&self.list_lock);
        let started = Instant::now();
        let previous = self.listing.get();
        let keep = self.copier();
        let mut by_name = HashMap::with_capacity(previous.by_name.len());
        let path = address::of(Kind::Namespace, "", "");
        let query = ListQuery {
            path: &path,
            labels: "",
            fields: "",
            detail: Detail::Metadata,
            page_size: PageSize::LARGE,
        };
        query.list(&self.client, None, &OBJECT, |object| {
            let meta = keep(object);
            // Sharing what has not changed keeps one copy in memory, not two.
            let shared = match previous.by_name.get(&meta.name) {
                Some(known) if **known == meta => Arc::clone(known),
                Some(_) | None => Arc::new(meta),
            };
            by_name.insert(shared.name.clone(), shared);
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
