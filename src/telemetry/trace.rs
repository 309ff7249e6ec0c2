//! W3C trace context, and spans sent to an OpenTelemetry collector as OTLP/HTTP JSON.

use std::time::Duration;
use std::{env, fmt};

use serde_json::{Value, json};

use super::metrics;
use super::queue::Queue;
use crate::document::{Invalid, invalid};
use crate::system::clock::{self, random};
use crate::tls::pem;

const BATCH_DELAY: Duration = Duration::from_millis(500);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(5);

pub static SPANS: Queue<Value> = Queue::new("spans", 2048);

/// A span's identity within its trace. It displays as a `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    trace: u128,
    span: u64,
    sampled: bool,
}

impl Context {
    /// A header that is not valid is ignored, as the standard asks.
    pub fn parse(header: &str) -> Option<Self> {
        let mut parts = header.split('-');
        let mut hex = |digits: usize| {
            let is_hex = |part: &&str| {
                part.len() == digits && part.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
            };
            u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
        };
        let version = hex(2)?;
        let trace = hex(32)?;
        let span = u64::try_from(hex(16)?).ok()?;
        let flags = hex(2)?;
        let is_valid =
            trace != 0 && span != 0 && version != 0xff && (version != 0 || parts.next().is_none());
        is_valid.then_some(Self {
            trace,
            span,
            sampled: flags & 1 == 1,
        })
    }

    pub fn trace_id(self) -> String {
        format!("{:032x}", self.trace)
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (trace, span, flags) = (self.trace, self.span, u8::from(self.sampled));
        write!(f, "00-{trace:032x}-{span:016x}-{flags:02x}")
    }
}

/// A span's kind. Each has OpenTelemetry's number.
#[derive(Clone, Copy)]
pub enum SpanKind {
    Server = 2,
    Client = 3,
}

/// A piece of work that has begun.
#[derive(Clone, Copy)]
pub struct Span {
    pub context: Context,
    parent: Option<u64>,
    started: Duration,
}

impl Span {
    pub fn start(parent: Option<Context>) -> Self {
        let trace = match parent {
            Some(parent) => parent.trace,
            None => u128::from(random()) << 64 | u128::from(random().max(1)),
        };
        let context = Context {
            trace,
            span: random().max(1),
            sampled: parent.is_none_or(|parent| parent.sampled),
        };
        Self {
            context,
            parent: parent.map(|parent| parent.span),
            started: clock::since_epoch(),
        }
    }

    pub fn end<'t>(
        self,
        name: &str,
        kind: SpanKind,
        attributes: impl Iterator<Item = (&'t str, &'t str)>,
        error: Option<&str>,
    ) {
        if !self.context.sampled {
            return;
        }
        SPANS.push(|| json!({
            "traceId": self.context.trace_id(),
            "spanId": format!("{:016x}", self.context.span),
            "parentSpanId": self.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
            "name": name,
            "kind": kind as u8,
            "startTimeUnixNano": self.started.as_nanos().to_string(),
            "endTimeUnixNano": clock::since_epoch().as_nanos().to_string(),
            "attributes": attributes.map(attribute).collect::<Vec<_>>(),
            "status": error.map_or(json!({}), |message| json!({"code": 2, "message": shortened(message)})),
        }));
    }
}

fn attribute((key, text): (&str, &str)) -> Value {
    json!({"key": key, "value": {"stringValue": shortened(text)}})
}

/// The queue is bounded in spans, so each must be bounded too.
fn shortened(text: &str) -> &str {
    text.get(..text.floor_char_boundary(512))
        .unwrap_or_default()
}

/// Does nothing unless OpenTelemetry's variables name an endpoint.
pub fn start_exporter() -> Result<(), Invalid> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT");
    let below_base = base.map(|base| format!("{}/v1/traces", base.trim_end_matches('/')));
    let Some(url) = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(below_base) else {
        return Ok(());
    };
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return invalid("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://");
    }
    let ca = match variable("OTEL_EXPORTER_OTLP_CERTIFICATE") {
        Some(path) => Some(pem::read(path.as_ref())?),
        None if url.starts_with("https") => pem::system_roots(),
        None => None,
    };
    let agent = crate::tls::client::agent(ca.as_deref())?;
    let service = variable("OTEL_SERVICE_NAME").unwrap_or("podberth".to_owned());
    let mut was_failing = false;
    let export = move |spans: Vec<Value>| {
        let count = spans.len();
        let resource = json!({"attributes": [attribute(("service.name", &service))]});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "podberth"}, "spans": spans}]}]});
        let request = agent.post(&url).content_type("application/json");
        let config = request.config().timeout_global(Some(EXPORT_TIMEOUT));
        let request = config.http_status_as_error(true).build();
        let sent = request.send(body.to_string());
        if let Err(error) = &sent {
            metrics::DROPPED.add(&["spans"], count as f64);
            if !was_failing {
                log::warn!("spans cannot be exported, and are dropped: {error}");
            }
        }
        was_failing = sent.is_err();
    };
    SPANS
        .start(BATCH_DELAY, export)
        .map_err(|error| Invalid(error.to_string()))
}
