//! Events, which `kubectl describe` shows beside an object.

use std::time::{Duration, Instant};

use super::address;
use super::client::{Client, Method};
use crate::document::Json;
use crate::system::clock;
use crate::telemetry::metrics;
use crate::telemetry::queue::Queue;

/// The API server's limit.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Events that are sent off a request's path, and so cannot fail an admission.
pub static EVENTS: Queue<Event> = Queue::new("events", 256);

/// A core/v1 Event.
pub struct Event {
    /// Events with one name are recorded once, whichever replicas send them.
    pub name: String,
    /// From [`Event::reference_to`].
    pub involved_object: Json<'static>,
    pub is_warning: bool,
    pub component: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl Event {
    /// podberth's own warning about a core object. One is recorded for each reason and occasion.
    pub fn warning(
        kind: &str,
        metadata: &Json,
        reason: &'static str,
        message: &str,
        occasion: &str,
    ) -> Self {
        Self {
            name: format!("podberth.{}.{occasion}", reason.to_lowercase()),
            involved_object: Self::reference_to("v1", kind, metadata),
            is_warning: true,
            component: "podberth",
            reason,
            message: message.to_owned(),
        }
    }

    pub fn reference_to(api_version: &str, kind: &str, metadata: &Json) -> Json<'static> {
        let mut reference = Json::texts([("apiVersion", api_version), ("kind", kind)]);
        for field in ["namespace", "name", "uid"] {
            reference.set(field, metadata.text(field).into());
        }
        reference.owned()
    }

    /// Returns whether it is recorded. A failure is logged and counted.
    pub fn send(mut self, client: &Client, deadline: Instant) -> bool {
        let path = address::path("v1", self.involved_object.text("namespace"), "events", "");
        let now = clock::timestamp(Duration::from_secs(clock::since_epoch().as_secs()));
        let kind = if self.is_warning { "Warning" } else { "Normal" };
        self.message
            .truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let event = Json::object([
            ("metadata", Json::from(self.name).under(&["name"])),
            ("involvedObject", self.involved_object),
            ("type", kind.into()),
            ("reason", self.reason.into()),
            ("message", self.message.into()),
            ("source", Json::from(self.component).under(&["component"])),
            ("firstTimestamp", now.clone().into()),
            ("lastTimestamp", now.into()),
            ("count", 1_i64.into()),
        ]);
        if let Err(error) = client.send(Method::Post, &path, &event, deadline)
            && error.status != Some(409)
        {
            metrics::DROPPED.add(&["events"], 1.0);
            log::warn!("the Event {} was not recorded: {error}", self.reason);
            return false;
        }
        true
    }
}
