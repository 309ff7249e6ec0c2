//! An API server with its caches, and the way to each kind of fact.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::{Client, Detail};
use super::event::EVENTS;
use super::namespaces::Namespaces;
use super::owners::{self, Owners};
use super::{address, limits};
use crate::engine::fact::{Fact, FactKey, Outage};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::syntax;
use crate::kube::scheduling::volume;

const EVENT_TIMEOUT: Duration = Duration::from_secs(5);

/// Objects from files come first. With no API server, they are all there is.
#[derive(Default)]
pub struct Cluster {
    #[cfg(feature = "commands")]
    pub objects: crate::objects::Objects,
    pub live: Option<Live>,
}

impl Cluster {
    pub fn of(client: Option<Arc<Client>>) -> Self {
        Self {
            #[cfg(feature = "commands")]
            objects: Default::default(),
            live: client.map(Live::new),
        }
    }

    pub fn client(&self) -> Option<&Arc<Client>> {
        Some(&self.live.as_ref()?.client)
    }

    /// The fact, if it takes no call to the API server.
    pub fn known(&self, namespace: &str, fact_key: &FactKey) -> Option<Fact> {
        #[cfg(feature = "commands")]
        if let Some(fact) = self.objects.fact(namespace, fact_key) {
            return Some(fact);
        }
        let Some(live) = &self.live else {
            return Some(Fact::Absent);
        };
        match fact_key {
            FactKey::Namespace => live.namespaces.known(namespace),
            FactKey::Owner(key) => live.owners.known(namespace, key, Detail::Metadata),
            FactKey::Selector(key) => live.owners.known(namespace, key, Detail::Whole),
            FactKey::Volume(claim) => owners::if_impossible(namespace, claim),
            FactKey::Current(key) => owners::if_impossible(namespace, &key.name),
        }
    }

    /// Asks the API server for a fact that is not known.
    pub fn fetch(&self, namespace: &str, fact_key: &FactKey, deadline: Instant) -> Fact {
        let Some(live) = &self.live else {
            return Fact::Absent;
        };
        let owners = &live.owners;
        match fact_key {
            FactKey::Namespace => live.namespaces.fetch(namespace, deadline),
            FactKey::Owner(key) => owners.fetch(namespace, key, Detail::Metadata, deadline),
            FactKey::Selector(key) => owners.fetch(namespace, key, Detail::Whole, deadline),
            FactKey::Current(key) => owners.read(namespace, key, Detail::Metadata, deadline),
            FactKey::Volume(claim) => bound_volume(&live.client, namespace, claim, deadline)
                .unwrap_or_else(Fact::Unavailable),
        }
    }

    /// The namespace of the pod that podberth runs in.
    pub fn pod_namespace(&self) -> Option<&str> {
        self.client()?.pod_namespace.as_deref()
    }

    /// That one, or outside a pod the usual one.
    pub fn own_namespace(&self) -> &str {
        self.pod_namespace().unwrap_or(DEFAULT_NAME)
    }

    /// The cache that this namespace is served from, if a fresh read could differ from it.
    pub fn cache_of(&self, _namespace: &str) -> Option<&Namespaces> {
        #[cfg(feature = "commands")]
        if self.objects.namespace(_namespace).is_some() {
            return None;
        }
        Some(&self.live.as_ref()?.namespaces)
    }
}

/// Only a split's pod that has a claim needs it, so there is no cache.
fn bound_volume(
    client: &Client,
    namespace: &str,
    claim: &str,
    deadline: Instant,
) -> Result<Fact, Outage> {
    let _permit = limits::READS.acquire(deadline)?;
    let get = |path: String| {
        let found = client.get(&path, deadline);
        found.map_err(|error| error.outage("the volume cannot be read"))
    };
    let claim = get(address::of(Kind::Claim, namespace, claim))?.unwrap_or_default();
    let name = claim.get("spec").text("volumeName");
    if syntax::dns_subdomain(name).is_err() {
        return Ok(Fact::Absent);
    }
    let bound = get(address::of(Kind::Volume, "", name))?;
    Ok(bound.map_or(Fact::Absent, |it| Fact::Terms(volume::terms_of(&it))))
}

/// A connection to one cluster.
pub struct Live {
    pub client: Arc<Client>,
    pub namespaces: Arc<Namespaces>,
    pub(super) owners: Owners,
}

impl Live {
    /// Reads only what it is asked for.
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            namespaces: Arc::new(Namespaces::new(Arc::clone(&client))),
            owners: Owners::new(Arc::clone(&client)),
            client,
        }
    }

    /// Starts what a server needs: the namespace poller and the sender of Events.
    pub fn start(&self, poll_interval: Option<Duration>) -> io::Result<()> {
        let client = Arc::clone(&self.client);
        EVENTS.start(Duration::ZERO, move |events| {
            for event in events {
                event.send(&client, Instant::now() + EVENT_TIMEOUT);
            }
        })?;
        Arc::clone(&self.namespaces).start_polling(poll_interval)
    }
}
