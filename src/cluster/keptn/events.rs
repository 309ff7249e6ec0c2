//! Kubernetes Events about Keptn's objects. They are sent off the request's path, and cannot fail an admission.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cluster::client::Client;
use crate::cluster::event::Event;
use crate::document::Json;
use crate::keptn::{Effect, WriteVerb};
use crate::system::random::random;
use crate::telemetry::queue::Queue;

const QUEUED_EVENTS: usize = 256;
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// The Event for a write of this object. `None` if this generation of Keptn does not report this outcome.
pub fn of(effect: &Effect, object: &Json, verb: WriteVerb, succeeded: bool) -> Option<Event> {
    let kind = effect.kind.name();
    let namespace = effect.namespace();
    let name = effect.name();
    let outcome = if succeeded {
        format!("{}d", verb.name())
    } else {
        format!("could not {}", verb.name())
    };
    let prefix = name.get(..200).unwrap_or(name).trim_end_matches(['-', '.']);
    let api_version = effect.object.text("apiVersion");
    Some(Event {
        name: format!("{prefix}.{:016x}", random()),
        involved_object: Event::reference_to(api_version, kind, object.get("metadata")),
        is_warning: !succeeded,
        component: "keptn/webhook",
        reason: effect.events.of(verb, succeeded)?,
        message: format!("{outcome} {kind} / Namespace: {namespace}, Name: {name} "),
    })
}

pub fn start(client: Arc<Client>) -> io::Result<Queue<Event>> {
    let send_all = move |events: Vec<Event>| {
        for event in events {
            event.send(&client, Instant::now() + SEND_TIMEOUT);
        }
    };
    Queue::start("events", QUEUED_EVENTS, Duration::ZERO, send_all)
}
