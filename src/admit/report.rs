//! The log line, the metrics and the span of one review.

use log::Level;

use crate::engine::fact::Outage;
use crate::engine::{Decision, Endpoint, Outcome};
use crate::keptn::Effect;
use crate::kube::admission::reply::Verdict;
use crate::kube::admission::review::Review;
use crate::telemetry::metrics;
use crate::telemetry::trace::{Span, SpanKind};

/// Logs chosen fields only: a pod's spec can hold secrets.
pub fn report(
    endpoint: Endpoint,
    review: &Review,
    decided: Result<&Decision, &Outage>,
    span: Span,
) {
    let endpoint = endpoint.name();
    let decision = decided.ok();
    let (outcome, cause, mut level) = match decided.map(|it| &it.verdict) {
        Ok(Verdict::Allow(patch)) if patch.is_empty() => ("allowed", None, Level::Debug),
        Ok(Verdict::Allow(_)) => ("patched", None, Level::Info),
        Ok(Verdict::Deny(denial)) => ("denied", Some(&*denial.message), Level::Info),
        Err(outage) => ("unavailable", Some(&*outage.cause), Level::Warn),
    };
    metrics::REVIEWS.add(&[endpoint, outcome], 1.0);
    for step in decision.iter().flat_map(|decision| &decision.trace) {
        if step.outcome.has_run() {
            metrics::DECISIONS.add(&[endpoint, &step.rule.id, step.outcome.name()], 1.0);
        }
        if step.outcome == Outcome::Audited {
            level = Level::Info;
        }
    }

    let rules = |outcomes| decision.map(|it| it.rules(outcomes)).unwrap_or_default();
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

    let mut name = endpoint;
    let namespace = ("k8s.namespace.name", review.namespace());
    let own = [namespace, ("podberth.outcome", outcome)].into_iter();
    let effect = decision.and_then(|decision| decision.effects.first());
    if effect.is_some() {
        // The name that Keptn's own span has.
        name = "annotate_pod";
    }
    let of_keptn = effect.into_iter().flat_map(Effect::span_attributes);
    span.end(name, SpanKind::Server, own.chain(of_keptn), cause);
}
