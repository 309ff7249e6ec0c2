//! Owner lookups, behind a small cache so that a thousand pods of one ReplicaSet cost a handful of calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::address;
use super::client::{Client, Detail};
use super::limits::{self, Singleflight};
use crate::engine::fact::{Fact, OwnerKey};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::syntax;
use crate::system::threads::lock;

const LIFETIME: Duration = Duration::from_secs(5);
const MAX_ENTRIES: usize = 1024;
/// Owners' annotations can be large. Larger ones are read each time.
const MAX_ENTRY_BYTES: usize = 16 << 10;

/// A namespace, an owner in it, and how much of that was read.
type Key = (String, OwnerKey, Detail);

/// The owners that were read lately, each with when.
pub struct Owners {
    client: Arc<Client>,
    entries: Mutex<HashMap<Key, (Instant, Fact)>>,
    in_flight: Singleflight<Key>,
}

/// `Absent` for a name that no object can have, which takes no call.
pub fn if_impossible(namespace: &str, name: &str) -> Option<Fact> {
    let can_exist = syntax::is_namespace_name(namespace) && syntax::dns_subdomain(name).is_ok();
    if can_exist { None } else { Some(Fact::Absent) }
}

impl Owners {
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            entries: Mutex::default(),
            in_flight: Singleflight::new(),
        }
    }

    pub fn known(&self, namespace: &str, owner: &OwnerKey, detail: Detail) -> Option<Fact> {
        if let Some(absent) = if_impossible(namespace, &owner.name) {
            return Some(absent);
        }
        let entries = lock(&self.entries);
        let (read_at, fact) = entries.get(&(namespace.to_owned(), owner.clone(), detail))?;
        (read_at.elapsed() < LIFETIME).then(|| fact.clone())
    }

    /// Reads an owner that is not cached, and caches it.
    pub fn fetch(&self, namespace: &str, owner: &OwnerKey, detail: Detail, until: Instant) -> Fact {
        let key = (namespace.to_owned(), owner.clone(), detail);
        let read = || self.keep(&key, self.read(namespace, owner, detail, until));
        let fetch = || self.known(namespace, owner, detail).unwrap_or_else(read);
        self.in_flight.share(&key, until, fetch)
    }

    /// Reads an owner from the API server, without the cache. One with another uid is absent, so that a
    /// forged review learns nothing by guessing names.
    pub fn read(&self, namespace: &str, owner: &OwnerKey, detail: Detail, until: Instant) -> Fact {
        let _permit = match limits::READS.acquire(until) {
            Ok(permit) => permit,
            Err(outage) => return Fact::Unavailable(outage),
        };
        let path = address::of(Kind::Workload(owner.kind), namespace, &owner.name);
        let found = match self.client.get_metadata(&path, detail, until) {
            Ok(found) => found.as_ref().map(Meta::of),
            Err(error) => return error.unread(&address::describe(owner.kind.name(), &owner.name)),
        };
        match found {
            Some(meta) if meta.uid.is_empty() || *meta.uid == *owner.uid => {
                Fact::Found(meta.into())
            }
            Some(_) | None => Fact::Absent,
        }
    }

    fn keep(&self, key: &Key, fact: Fact) -> Fact {
        let bytes = match &fact {
            Fact::Found(meta) => meta.bytes(),
            Fact::Absent => 0,
            Fact::Terms(_) | Fact::Unavailable(_) => return fact,
        };
        let mut entries = lock(&self.entries);
        if entries.len() >= MAX_ENTRIES {
            let oldest = entries.values().map(|(read_at, _)| *read_at).min();
            entries
                .retain(|_, (read_at, _)| read_at.elapsed() < LIFETIME && Some(*read_at) != oldest);
        }
        if bytes + key.1.uid.len() <= MAX_ENTRY_BYTES {
            entries.insert(key.clone(), (Instant::now(), fact.clone()));
        }
        fact
    }
}
