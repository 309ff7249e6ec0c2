//! The log line, the metrics and the span of one review.

use crate::engine::fact::Outage;
use crate::engine::{Decision, Endpoint, Outcome};
use crate::kube::admission::review::Review;
use crate::telemetry::metrics;
use crate::telemetry::trace::{Span, SpanKind};

/// How a review ended.
#[derive(Clone, Copy)]
enum ReviewResult<'e> {
    Allowed,
    Patched,
    Denied(&'e str),
    Unavailable(&'e str),
}

/// Logs chosen fields only: a pod's spec can hold secrets.
pub fn report(
    endpoint: Endpoint,
    review: &Review,
    decided: Result<&Decision, &Outage>,
    span: Span,
) {
    let endpoint = endpoint.name();
    let decision = decided.ok();
    let result = ReviewResult::of(decided);
    let outcome = result.name();
    let cause = result.cause();
    metrics::REVIEWS.add(&[endpoint, outcome], 1.0);
    let mut was_audited = false;
    for step in decision.iter().flat_map(|decision| &decision.trace) {
        if step.outcome.has_run() {
            metrics::DECISIONS.add(&[endpoint, &step.rule.id, step.outcome.name()], 1.0);
        }
        was_audited |= step.outcome == Outcome::Audited;
    }

    let level = match result {
        ReviewResult::Unavailable(_) => log::Level::Warn,
        ReviewResult::Allowed if !was_audited => log::Level::Debug,
        ReviewResult::Allowed | ReviewResult::Patched | ReviewResult::Denied(_) => log::Level::Info,
    };
    let rules = |outcomes| {
        decision
            .map(|decision| decision.rules(outcomes))
            .unwrap_or_default()
    };
    log::log!(
        level,
        endpoint,
        operation = review.operation.name(),
        resource = review.resource.name.as_str(),
        namespace = review.namespace(),
        name = review.name(),
        dry_run = if review.is_dry_run() { "true" } else { "" },
        rules:% = rules(&[Outcome::Changed, Outcome::Denied]),
        audit:% = rules(&[Outcome::Audited]),
        reason = cause.unwrap_or_default(),
        uid = review.uid(),
        trace_id:% = span.context.trace_id();
        "{outcome}"
    );

    let own = [
        ("k8s.namespace.name", review.namespace()),
        ("podberth.outcome", outcome),
    ]
    .into_iter();
    match decision.and_then(|decision| decision.effects.first()) {
        // Under the name that Keptn's own span has.
        Some(effect) => span.end(
            "annotate_pod",
            SpanKind::Server,
            own.chain(effect.span_attributes()),
            cause,
        ),
        None => span.end(endpoint, SpanKind::Server, own, cause),
    }
}

impl<'e> ReviewResult<'e> {
    fn of(decided: Result<&'e Decision, &'e Outage>) -> Self {
        match decided {
            Err(outage) => Self::Unavailable(&outage.cause),
            Ok(decision) => match decision.denial() {
                Some(denial) => Self::Denied(&denial.message),
                None if decision.patch().is_empty() => Self::Allowed,
                None => Self::Patched,
            },
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Patched => "patched",
            Self::Denied(_) => "denied",
            Self::Unavailable(_) => "unavailable",
        }
    }

    fn cause(self) -> Option<&'e str> {
        match self {
            Self::Allowed | Self::Patched => None,
            Self::Denied(cause) | Self::Unavailable(cause) => Some(cause),
        }
    }
}
