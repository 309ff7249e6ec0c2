//! Makes an effect true: create, update, or nothing. Replicas may race; the loser reads again.

use std::thread;
use std::time::{Duration, Instant};

use super::client::{self, ApiError};
use super::events::Event;
use super::{Cluster, Live};
use crate::document::Json;
use crate::engine::facts::Outage;
use crate::keptn::effect::Effect;
use crate::runtime::trace::{Context, Span, SpanKind};
use crate::runtime::{clock, jittered};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Perform,
    /// Reads what is stored, and only says what it would write.
    Record,
    /// Leaves the effects alone.
    Skip,
}

pub enum WriteError {
    /// Trying again would not help, so the pod is denied with this message.
    Refused(String),
    Unavailable(Outage),
}

struct Write {
    object: Json<'static>,
    is_update: bool,
}

impl Cluster {
    /// Returns the object that was, or would be, written.
    pub fn ensure(
        &self,
        effect: &Effect,
        writes: Writes,
        parent: Context,
        deadline: Instant,
    ) -> Result<Option<Json<'static>>, WriteError> {
        let span = Span::start(Some(parent));
        let result = match &self.live {
            Some(live) => live.ensure(effect, writes, span.context, deadline),
            None => {
                let stored = self
                    .objects
                    .whole(effect.kind(), effect.namespace(), effect.name());
                Ok(plan(effect, stored, span.context).map(|write| write.object))
            }
        };
        let error = result.as_ref().err().map(|error| match error {
            WriteError::Refused(cause) | WriteError::Unavailable(Outage { cause, .. }) => &**cause,
        });
        if !matches!(result, Ok(None)) {
            span.end(
                effect.span,
                SpanKind::Client,
                effect.span_attributes(),
                error,
            );
        }
        result
    }
}

fn plan(effect: &Effect, stored: Option<&Json>, context: Context) -> Option<Write> {
    if let Some(stored) = stored {
        return Some(Write {
            object: effect.updated(stored)?,
            is_update: true,
        });
    }
    let mut object = effect.object.clone();
    object.set_at(
        &["metadata", "annotations", "traceparent"],
        context.to_string().into(),
    );
    Some(Write {
        object,
        is_update: false,
    })
}

impl Live {
    fn ensure(
        &self,
        effect: &Effect,
        writes: Writes,
        context: Context,
        deadline: Instant,
    ) -> Result<Option<Json<'static>>, WriteError> {
        let path = |name| {
            client::path(
                effect.object.text("apiVersion"),
                effect.namespace(),
                effect.plural,
                name,
            )
        };
        let mut pause = FIRST_PAUSE;
        loop {
            let stored = self
                .client
                .get(&path(effect.name()), deadline)
                .map_err(|error| failure(effect, "get", &error))?;
            let Some(Write { object, is_update }) = plan(effect, stored.as_ref(), context) else {
                return Ok(None);
            };
            if writes != Writes::Perform {
                return Ok(Some(object));
            }
            let (verb, sent) = match is_update {
                true => (
                    "update",
                    self.client
                        .send("PUT", &path(effect.name()), &object, deadline),
                ),
                false => (
                    "create",
                    self.client.send("POST", &path(""), &object, deadline),
                ),
            };
            let lost_a_race = |error: &ApiError| {
                error.status == Some(409) || (is_update && error.status == Some(404))
            };
            if sent.as_ref().is_err_and(lost_a_race) && 2 * pause < clock::left(deadline) {
                thread::sleep(jittered(pause));
                pause = (2 * pause).min(LONGEST_PAUSE);
                continue;
            }
            let event = Event::of(
                effect,
                sent.as_ref().unwrap_or(&object),
                is_update,
                sent.is_ok(),
            );
            self.events
                .iter()
                .zip(event)
                .for_each(|(events, event)| events.push(event));
            return sent
                .map(Some)
                .map_err(|error| failure(effect, verb, &error));
        }
    }
}

fn failure(effect: &Effect, verb: &str, error: &ApiError) -> WriteError {
    let what = format!(
        "podberth cannot {verb} {}",
        client::describe(effect.kind(), effect.name())
    );
    let (plural, api_version) = (effect.plural, effect.object.text("apiVersion"));
    WriteError::Refused(match error.status {
        Some(404) if verb == "create" && !error.message.starts_with("namespaces") => {
            format!(
                "{what}: the CRD {plural}.lifecycle.keptn.sh is not installed, or does not serve {api_version}"
            )
        }
        Some(403) if error.message.contains("cannot") => {
            format!(
                "{what}: its RBAC lacks the right to {verb} {plural}.lifecycle.keptn.sh: {error}"
            )
        }
        Some(400 | 403 | 404 | 413 | 422) => format!("{what}: {error}"),
        _ => return WriteError::Unavailable(error.outage(&what)),
    })
}
