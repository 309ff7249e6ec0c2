//! Owner lookups, behind a small cache so that a thousand pods of one ReplicaSet cost a handful of calls.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::client::{self, Client};
use super::flights::Flights;
use crate::engine::facts::{Fact, Want};
use crate::kube::syntax;
use crate::runtime::threads::lock;

const LIFETIME: Duration = Duration::from_secs(5);
const MAX_ENTRIES: usize = 1024;
/// Owners' annotations can be large. Larger ones are read each time.
const MAX_ENTRY_BYTES: usize = 16 << 10;

/// With the namespace.
type Key = (String, Want);

#[derive(Default)]
pub struct Owners {
    entries: Mutex<HashMap<Key, (Instant, Fact)>>,
    flights: Flights<Key>,
}

impl Owners {
    pub fn known(&self, namespace: &str, want: &Want) -> Option<Fact> {
        let (Want::Owner { name, .. } | Want::Fresh { name, .. }) = want else {
            return None;
        };
        if !syntax::is_namespace_name(namespace) || syntax::dns_subdomain(name).is_err() {
            return Some(Fact::Absent);
        }
        let entries = lock(&self.entries);
        let (read_at, fact) = entries.get(&(namespace.to_owned(), want.clone()))?;
        (read_at.elapsed() < LIFETIME).then(|| fact.clone())
    }

    pub fn fetch(&self, client: &Client, namespace: &str, want: &Want, deadline: Instant) -> Fact {
        let (Want::Owner { workload, name, .. } | Want::Fresh { workload, name }) = want else {
            return Fact::Absent;
        };
        let path = client::path(workload.api_version, namespace, workload.plural, name);
        let read = || client.get_metadata(&path, &client::describe(workload.kind, name), deadline);
        if let Want::Fresh { .. } = want {
            return read();
        }
        let key = (namespace.to_owned(), want.clone());
        self.flights.share(&key, deadline, || {
            self.known(namespace, want)
                .unwrap_or_else(|| self.keep(&key, read()))
        })
    }

    fn keep(&self, key: &Key, fact: Fact) -> Fact {
        let uid_bytes = if let Want::Owner { uid, .. } = &key.1 {
            uid.len()
        } else {
            0
        };
        let bytes = match &fact {
            Fact::Found(meta) => meta.bytes(),
            Fact::Absent => 0,
            Fact::Unavailable(_) => return fact,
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
