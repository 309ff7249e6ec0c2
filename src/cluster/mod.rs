//! Where facts come from and effects go: objects read from files, a live API server, or both.

pub mod client;
pub mod credentials;
mod events;
mod flights;
pub mod kubeconfig;
pub mod namespaces;
pub mod objects;
mod owners;
mod writes;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::engine::facts::{Fact, Want};
use crate::runtime::threads::Queue;
use client::Client;
use namespaces::Namespaces;
use objects::Objects;
use owners::Owners;
pub use writes::{WriteError, Writes};

/// Objects from files come first. With no API server, they are all there is.
#[derive(Default)]
pub struct Cluster {
    pub objects: Objects,
    pub live: Option<Live>,
}

pub struct Live {
    pub client: Arc<Client>,
    pub namespaces: Arc<Namespaces>,
    owners: Owners,
    events: Option<Queue<events::Event>>,
}

impl Live {
    /// Reads only what it is asked for.
    pub fn new(client: Client) -> Self {
        let client = Arc::new(client);
        Self {
            namespaces: Arc::new(Namespaces::new(Arc::clone(&client))),
            owners: Owners::default(),
            events: None,
            client,
        }
    }

    /// Starts what a server needs: the namespace poller and the sender of Events.
    pub fn start(&mut self, poll_interval: Option<Duration>) -> io::Result<()> {
        self.events = Some(events::start(Arc::clone(&self.client))?);
        Arc::clone(&self.namespaces).start_polling(poll_interval)
    }

    pub fn flush(&self) {
        self.events
            .iter()
            .for_each(|events| events.flush(Duration::from_secs(1)));
    }
}

impl Cluster {
    /// The fact, if it takes no call to the API server.
    pub fn known(&self, namespace: &str, want: &Want) -> Option<Fact> {
        let from_file = match want {
            Want::Namespace => self.objects.meta("Namespace", "", namespace),
            Want::Owner { workload, name, .. } | Want::Fresh { workload, name } => {
                self.objects.meta(workload.kind, namespace, name)
            }
        };
        match (from_file, &self.live, want) {
            (Some(meta), ..) => Some(Fact::Found(meta)),
            (None, None, _) => Some(Fact::Absent),
            (None, Some(live), Want::Namespace) => live.namespaces.known(namespace),
            (None, Some(live), _) => live.owners.known(namespace, want),
        }
    }

    pub fn fetch(&self, namespace: &str, want: &Want, deadline: Instant) -> Fact {
        match (&self.live, want) {
            (None, _) => Fact::Absent,
            (Some(live), Want::Namespace) => live.namespaces.fetch(namespace, deadline),
            (Some(live), _) => live.owners.fetch(&live.client, namespace, want, deadline),
        }
    }

    /// The cache that this namespace is served from, if a fresh read could differ from it.
    pub fn cache_of(&self, namespace: &str) -> Option<&Namespaces> {
        self.live
            .as_ref()
            .filter(|_| self.objects.meta("Namespace", "", namespace).is_none())
            .map(|live| &*live.namespaces)
    }
}
