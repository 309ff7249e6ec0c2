//! An API server, and the caches in front of it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::event::Event;
use super::keptn::events;
use super::namespaces::Namespaces;
use super::owners::Owners;
use crate::telemetry::queue::Queue;

/// A connection to one cluster.
pub struct Live {
    pub client: Arc<Client>,
    pub namespaces: Arc<Namespaces>,
    pub(super) owners: Owners,
    /// The queue of Events to send. `None` outside `serve`.
    pub(super) keptn_events: Option<Queue<Event>>,
}

impl Live {
    /// Reads only what it is asked for.
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            namespaces: Arc::new(Namespaces::new(Arc::clone(&client))),
            owners: Owners::new(Arc::clone(&client)),
            keptn_events: None,
            client,
        }
    }

    /// Starts what a server needs: the namespace poller and the sender of Events.
    pub fn start(&mut self, poll_interval: Option<Duration>) -> io::Result<()> {
        self.keptn_events = Some(events::start(Arc::clone(&self.client))?);
        Arc::clone(&self.namespaces).start_polling(poll_interval)
    }

    /// Sends the queued Events, before the process exits.
    pub fn flush(&self) {
        if let Some(events) = &self.keptn_events {
            events.flush(Duration::from_secs(1));
        }
    }
}
