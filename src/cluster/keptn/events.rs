//! Kubernetes Events about Keptn's objects. They are sent off the request's path, and cannot fail an admission.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cluster::address;
use crate::cluster::client::{Client, Method};
use crate::document::Json;
use crate::keptn::{Effect, WriteVerb};
use crate::system::clock;
use crate::system::random::random;
use crate::telemetry::metrics;
use crate::telemetry::queue::Queue;

const QUEUED_EVENTS: usize = 256;
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// A core/v1 Event, as it is sent.
pub struct KeptnEvent(Json<'static>);

impl KeptnEvent {
    /// `None` if this generation of Keptn does not report this outcome.
    pub fn of(effect: &Effect, object: &Json, verb: WriteVerb, succeeded: bool) -> Option<Self> {
        let reason = effect.events.of(verb, succeeded)?;
        let (kind, namespace, name) = (effect.kind.name(), effect.namespace(), effect.name());
        let outcome = if succeeded {
            format!("{}d", verb.name())
        } else {
            format!("could not {}", verb.name())
        };
        let now = clock::timestamp(Duration::from_secs(clock::since_epoch().as_secs()));
        let event_name = format!(
            "{}.{:016x}",
            name.get(..200).unwrap_or(name).trim_end_matches(['-', '.']),
            random()
        );
        let text = |fields: &[(&'static str, &str)]| {
            Json::object(
                fields
                    .iter()
                    .map(|(key, text)| (*key, (*text).to_owned().into())),
            )
        };
        let (api_version, uid) = (
            effect.object.text("apiVersion"),
            object.get("metadata").text("uid"),
        );
        let mut event = text(&[
            ("apiVersion", "v1"),
            ("kind", "Event"),
            ("type", if succeeded { "Normal" } else { "Warning" }),
            ("reason", reason),
            (
                "message",
                &format!("{outcome} {kind} / Namespace: {namespace}, Name: {name} "),
            ),
            ("firstTimestamp", &now),
            ("lastTimestamp", &now),
        ]);
        event.set("count", 1_i64.into());
        event.set(
            "metadata",
            text(&[("name", &event_name), ("namespace", namespace)]),
        );
        event.set("source", text(&[("component", "keptn/webhook")]));
        let subject = [
            ("apiVersion", api_version),
            ("kind", kind),
            ("namespace", namespace),
            ("name", name),
            ("uid", uid),
        ];
        event.set("involvedObject", text(&subject));
        Some(Self(event))
    }
}

pub fn start(client: Arc<Client>) -> io::Result<Queue<KeptnEvent>> {
    Queue::start(
        "events",
        QUEUED_EVENTS,
        Duration::ZERO,
        move |events: Vec<KeptnEvent>| {
            for KeptnEvent(event) in events {
                let path =
                    address::path("v1", event.get("metadata").text("namespace"), "events", "");
                if let Err(error) =
                    client.send(Method::Post, &path, &event, Instant::now() + SEND_TIMEOUT)
                {
                    metrics::DROPPED.add(&["events"], 1.0);
                    log::warn!(
                        "the Event {} was not recorded: {error}",
                        event.text("reason")
                    );
                }
            }
        },
    )
}
