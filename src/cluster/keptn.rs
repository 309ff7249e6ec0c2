//! Makes one of Keptn's objects right: create, update, or nothing. Replicas may race; the loser reads
//! again.

use std::thread;
use std::time::{Duration, Instant};

use super::api_error::ApiError;
use super::client::{Detail, Method};
use super::event::{EVENTS, Event};
use super::lookup::{Cluster, Live};
use super::{address, limits};
use crate::document::{Json, quoted};
use crate::engine::fact::{Fact, Outage, OwnerKey};
use crate::keptn::{Effect, WriteVerb};
use crate::system::clock::{self, jittered, random};
use crate::telemetry::trace::{Context, Span, SpanKind};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// What to do about the objects that a decision calls for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeptnWrites {
    Perform,
    /// Reads what is stored, and only says what it would write.
    #[cfg(feature = "commands")]
    Record,
}

/// Why an object could not be made right.
#[derive(Clone)]
pub enum WriteError {
    /// Trying again would not help, so the pod is denied with this message.
    Refused(String),
    Unavailable(Outage),
}

/// Returns the object that was, or would be, written.
pub fn ensure(
    cluster: &Cluster,
    effect: &Effect,
    writes: KeptnWrites,
    parent: Context,
    deadline: Instant,
) -> Result<Option<Json<'static>>, WriteError> {
    let span = Span::start(Some(parent));
    let result = match &cluster.live {
        Some(live) => ensure_live(live, effect, writes, span.context, deadline),
        #[cfg(feature = "commands")]
        None => {
            let (namespace, name) = (effect.namespace(), effect.name());
            let stored = cluster.objects.keptn_object(effect.kind, namespace, name);
            Ok(next_write(effect, stored, span.context).map(|(_, object)| object))
        }
        #[cfg(not(feature = "commands"))]
        None => Ok(None),
    };
    let error = match &result {
        Ok(None) => return result,
        Ok(Some(_)) => None,
        Err(WriteError::Refused(cause) | WriteError::Unavailable(Outage { cause, .. })) => {
            Some(&**cause)
        }
    };
    let attributes = effect.span_attributes();
    span.end(effect.span, SpanKind::Client, attributes, error);
    result
}

/// `None` if what is stored is right.
fn next_write(
    effect: &Effect,
    stored: Option<&Json>,
    context: Context,
) -> Option<(WriteVerb, Json<'static>)> {
    if let Some(stored) = stored {
        return Some((WriteVerb::Update, effect.updated(stored)?));
    }
    let mut object = effect.object.clone();
    let path = ["metadata", "annotations", "traceparent"];
    object.set_at(&path, context.to_string().into());
    Some((WriteVerb::Create, object))
}

fn ensure_live(
    live: &Live,
    effect: &Effect,
    writes: KeptnWrites,
    context: Context,
    deadline: Instant,
) -> Result<Option<Json<'static>>, WriteError> {
    let _permit = limits::WRITES
        .acquire(deadline)
        .map_err(WriteError::Unavailable)?;
    let api_version = effect.object.text("apiVersion");
    let plural = effect.kind.api().plural;
    let path = |name| address::path(api_version, effect.namespace(), plural, name);
    let mut pause = FIRST_PAUSE;
    loop {
        let stored = live.client.get(&path(effect.name()), deadline);
        let stored = stored.map_err(|error| failure(effect, None, &error))?;
        let Some((verb, object)) = next_write(effect, stored.as_ref(), context) else {
            return Ok(None);
        };
        if !has_its_owner(live, effect, deadline)? {
            return Ok(None);
        }
        if writes != KeptnWrites::Perform {
            return Ok(Some(object));
        }
        let (method, name) = match verb {
            WriteVerb::Create => (Method::Post, ""),
            WriteVerb::Update => (Method::Put, effect.name()),
        };
        let sent = live.client.send(method, &path(name), &object, deadline);
        let lost_a_race = |error: &ApiError| {
            error.status == Some(409) || (verb == WriteVerb::Update && error.status == Some(404))
        };
        if sent.as_ref().is_err_and(lost_a_race) && 2 * pause < clock::left(deadline) {
            thread::sleep(jittered(pause));
            pause = (2 * pause).min(LONGEST_PAUSE);
            continue;
        }
        let event = event_of(effect, sent.as_ref().unwrap_or(&object), verb, sent.is_ok());
        if let Some(event) = event {
            EVENTS.push(|| event);
        }
        return sent
            .map(Some)
            .map_err(|error| failure(effect, Some(verb), &error));
    }
}

/// Anyone who reaches the port can send a review for any namespace. Only the API server, and whoever may read
/// that namespace, knows an owner's uid.
fn has_its_owner(live: &Live, effect: &Effect, deadline: Instant) -> Result<bool, WriteError> {
    let namespace = effect.namespace();
    let Some(key) = OwnerKey::of(&effect.owner) else {
        // With nothing written, the pod would wait at Keptn's gate for ever.
        return Err(WriteError::Refused(format!(
            "podberth writes Keptn's objects only for an owner that it can read, and not for one of {}",
            quoted(&effect.owner.api_version)
        )));
    };
    let owners = &live.owners;
    match owners.fetch(namespace, &key, Detail::Metadata, deadline) {
        Fact::Found(_) => Ok(true),
        Fact::Terms(_) | Fact::Absent => Ok(false),
        Fact::Unavailable(outage) => Err(WriteError::Unavailable(outage)),
    }
}

/// `write` is `None` if it was the read that failed.
fn failure(effect: &Effect, write: Option<WriteVerb>, error: &ApiError) -> WriteError {
    let verb = write.map_or("get", WriteVerb::name);
    let object = address::describe(effect.kind.name(), effect.name());
    let what = format!("podberth cannot {verb} {object}");
    let resource = format!("{}.{}", effect.kind.api().plural, effect.kind.group());
    WriteError::Refused(match error.status {
        Some(404)
            if write == Some(WriteVerb::Create) && !error.message.starts_with("namespaces") =>
        {
            let version = effect.object.text("apiVersion");
            format!("{what}: the CRD {resource} is not installed, or does not serve {version}")
        }
        Some(403) if error.message.contains("cannot") => {
            format!("{what}: its RBAC lacks the right to {verb} {resource}: {error}")
        }
        Some(400 | 403 | 404 | 413 | 422) => format!("{what}: {error}"),
        _ => return WriteError::Unavailable(error.outage(&what)),
    })
}

/// The Event for a write of this object. `None` if this generation of Keptn does not report this outcome.
fn event_of(effect: &Effect, object: &Json, verb: WriteVerb, succeeded: bool) -> Option<Event> {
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
