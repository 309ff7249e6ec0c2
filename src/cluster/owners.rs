//! Owner lookups, behind a small cache so that a thousand pods of one ReplicaSet cost a handful of calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::client::{Client, Detail};
use super::singleflight::Singleflight;
use super::{address, concurrency};
use crate::engine::fact::{Fact, OwnerKey, WorkloadName};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::syntax;
use crate::system::sync::lock;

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
pub fn if_impossible(namespace: &str, workload: &WorkloadName) -> Option<Fact> {
    let can_exist =
        syntax::is_namespace_name(namespace) && syntax::dns_subdomain(&workload.name).is_ok();
    if can_exist { None } else { Some(Fact::Absent) }
}

impl Owners {
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            entries: Mutex::default(),
            in_flight: Singleflight::default(),
        }
    }

    pub fn known(&self, namespace: &str, owner: &OwnerKey, detail: Detail) -> Option<Fact> {
        if let Some(absent) = if_impossible(namespace, &owner.workload) {
            return Some(absent);
        }
        let entries = lock(&self.entries);
        let (read_at, fact) = entries.get(&(namespace.to_owned(), owner.clone(), detail))?;
        (read_at.elapsed() < LIFETIME).then(|| fact.clone())
    }

    /// Reads an owner that is not cached, and caches it.
    pub fn fetch(
        &self,
        namespace: &str,
        owner: &OwnerKey,
        detail: Detail,
        deadline: Instant,
    ) -> Fact {
        let key = (namespace.to_owned(), owner.clone(), detail);
        self.in_flight.share(&key, deadline, || {
            match self.known(namespace, owner, detail) {
                Some(fact) => fact,
                None => self.keep(&key, self.read(namespace, owner, detail, deadline)),
            }
        })
    }

    /// Reads an owner from the API server, without the cache. One with another uid is absent, so that a
    /// forged review learns nothing by guessing names.
    pub fn read(
        &self,
        namespace: &str,
        owner: &OwnerKey,
        detail: Detail,
        deadline: Instant,
    ) -> Fact {
        let _permit = match concurrency::READS.acquire(deadline) {
            Ok(permit) => permit,
            Err(outage) => return Fact::Unavailable(outage),
        };
        let WorkloadName { kind, name } = &owner.workload;
        let path = address::of(Kind::Workload(*kind), namespace, name);
        let fact = self.client.get_metadata(
            &path,
            &address::describe(kind.name(), name),
            detail,
            deadline,
            Meta::of,
        );
        match fact {
            Fact::Found(meta) if !meta.uid.is_empty() && *meta.uid != *owner.uid => Fact::Absent,
            fact => fact,
        }
    }

    fn keep(&self, key: &Key, fact: Fact) -> Fact {
        let uid_bytes = key.1.uid.len();
        let bytes = match &fact {
            Fact::Found(meta) => meta.bytes(),
            Fact::Absent => 0,
            Fact::Terms(_) | Fact::Unavailable(_) => return fact,
        };
        let mut entries = lock(&self.entries);
        if entries.len() >= MAX_ENTRIES {
            let oldest = entries
                .iter()
                .min_by_key(|(_, (read_at, _))| *read_at)
                .map(|(key, _)| key.clone());
            entries.retain(|key, (read_at, _)| {
                read_at.elapsed() < LIFETIME && Some(key) != oldest.as_ref()
            });
        }
        if bytes + uid_bytes <= MAX_ENTRY_BYTES {
            entries.insert(key.clone(), (Instant::now(), fact.clone()));
        }
        fact
    }
}
