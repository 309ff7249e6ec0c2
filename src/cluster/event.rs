//! Warnings that `kubectl describe` shows beside an object.

use std::time::{Duration, Instant};

use super::address;
use super::client::{Client, Method};
use crate::document::Json;
use crate::system::clock;
use crate::telemetry::metrics;

const SEND_TIMEOUT: Duration = Duration::from_secs(5);
/// The API server's limit.
const MAX_MESSAGE_BYTES: usize = 1024;

/// A warning about a core object.
pub struct WarningEvent<'e> {
    pub kind: &'static str,
    /// The object's.
    pub metadata: &'e Json<'e>,
    pub reason: &'static str,
    pub message: &'e str,
    /// Events of one reason and occasion are recorded once, whichever replicas send them.
    pub occasion: &'e str,
}

impl WarningEvent<'_> {
    /// A failure is logged and counted.
    pub fn send(&self, client: &Client) {
        let (namespace, now) = (
            self.metadata.text("namespace"),
            clock::timestamp(Duration::from_secs(clock::since_epoch().as_secs())),
        );
        let name = format!("podberth.{}.{}", self.reason.to_lowercase(), self.occasion);
        let mut subject = Json::object([("apiVersion", "v1".into()), ("kind", self.kind.into())]);
        for field in ["namespace", "name", "uid"] {
            subject.set(field, self.metadata.text(field).into());
        }
        let event = Json::object([
            ("metadata", Json::from(name).under(&["name"])),
            ("involvedObject", subject),
            ("type", "Warning".into()),
            ("reason", self.reason.into()),
            (
                "message",
                self.message
                    .get(..self.message.floor_char_boundary(MAX_MESSAGE_BYTES))
                    .into(),
            ),
            ("source", Json::from("podberth").under(&["component"])),
            ("firstTimestamp", now.clone().into()),
            ("lastTimestamp", now.into()),
            ("count", 1_i64.into()),
        ]);
        let path = address::path("v1", namespace, "events", "");
        if let Err(error) = client.send(Method::Post, &path, &event, Instant::now() + SEND_TIMEOUT)
            && error.status != Some(409)
        {
            metrics::DROPPED.add(&["events"], 1.0);
            log::warn!("the Event {} was not recorded: {error}", self.reason);
        }
    }
}
