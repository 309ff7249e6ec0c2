//! The one driver: decode, fetch facts, decide, perform effects, encode. Every command goes through it.

use std::time::Instant;

use crate::cluster::{Cluster, WriteError, Writes};
use crate::document::Json;
use crate::engine::facts::{Fact, Facts, Outage, Want};
use crate::engine::{self, Decision, Endpoint, Outcome, Pending, Question};
use crate::kube::reply::{Denial, Verdict};
use crate::kube::review::Review;
use crate::policy::PolicySet;
use crate::runtime::metrics;
use crate::runtime::trace::{Context, Span, SpanKind};

#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub cluster: &'a Cluster,
    pub endpoint: Endpoint,
    /// For all calls to the API server together.
    pub deadline: Instant,
    pub patience: Patience,
    pub writes: Writes,
    /// The caller's trace, to be continued.
    pub trace: Option<Context>,
}

/// What to do when the API server has to be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Wait,
    /// Stop with [`Failure::MustWait`], so that a worker that may wait takes over.
    Defer,
    /// No such worker is free: go on as if the API server were down.
    Never,
}

#[derive(Debug)]
pub enum Failure {
    Malformed(String),
    Unavailable(Outage),
    MustWait,
}

pub struct Answer {
    /// An AdmissionReview.
    pub reply: String,
    /// The objects that were, or would be, written.
    pub written: Vec<Json<'static>>,
}

impl<'a> Admission<'a> {
    /// Bytes in, bytes out, with a log line, metrics and a span.
    pub fn answer(self, body: &[u8]) -> Result<Answer, Failure> {
        let endpoint = self.endpoint.name();
        let review = Review::parse(body).map_err(|cause| {
            metrics::REVIEWS.add(&[endpoint, "malformed"], 1.0);
            Failure::Malformed(cause)
        })?;
        let span = Span::start(self.trace);
        let mut written = Vec::new();
        let decided = self.decide(&review, false).and_then(|mut decision| {
            self.perform(&review, &mut decision, span.context, &mut written)
                .map(|()| decision)
        });
        if !matches!(decided, Err(Failure::MustWait)) {
            report(endpoint, &review, &decided, span);
        }
        decided.map(|decision| Answer {
            reply: decision.reply(&review),
            written,
        })
    }

    /// Asks the engine until it has all the facts it needs.
    pub fn decide<'r>(self, review: &'r Review<'r>, explain: bool) -> Result<Decision<'r>, Failure>
    where
        'a: 'r,
    {
        let question = Question {
            policies: self.policies,
            review,
            endpoint: self.endpoint,
            explain,
        };
        let namespace = review.namespace();
        let mut facts = Facts::default();
        let cached = self.cluster.known(namespace, &Want::Namespace);
        let is_from_cache =
            matches!(cached, Some(Fact::Found(_))) && self.writes == Writes::Perform;
        let mut cache = is_from_cache
            .then(|| self.cluster.cache_of(namespace))
            .flatten();
        cached
            .into_iter()
            .for_each(|fact| facts.learn(Want::Namespace, fact));
        loop {
            let decision = match engine::decide(question, &facts) {
                Ok(decision) => decision,
                Err(Pending::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(Pending::Need(want)) => {
                    let fact = self.fact(namespace, &want)?;
                    facts.learn(want, fact);
                    continue;
                }
            };
            // Another replica may have placed this pod by a newer copy of the namespace than ours.
            let stale = cache
                .take()
                .filter(|_| decision.denial().is_some() && facts.namespace_was_read());
            let fresh = match (stale, self.patience) {
                (Some(_), Patience::Defer) => return Err(Failure::MustWait),
                (Some(cache), Patience::Wait) => cache.reread(namespace, self.deadline),
                _ => None,
            };
            match fresh {
                Some(fact) => facts.learn(Want::Namespace, fact),
                None => return Ok(decision),
            }
        }
    }

    fn fact(self, namespace: &str, want: &Want) -> Result<Fact, Failure> {
        if let Some(fact) = self.cluster.known(namespace, want) {
            return Ok(fact);
        }
        match self.may_wait() {
            Ok(()) => Ok(self.cluster.fetch(namespace, want, self.deadline)),
            Err(Failure::Unavailable(outage)) => Ok(Fact::Unavailable(outage)),
            Err(failure) => Err(failure),
        }
    }

    fn may_wait(self) -> Result<(), Failure> {
        match self.patience {
            Patience::Defer if self.cluster.live.is_some() => Err(Failure::MustWait),
            Patience::Never if self.cluster.live.is_some() => {
                let cause = "too many reviews are waiting for the API server".to_owned();
                Err(Failure::Unavailable(Outage {
                    cause,
                    is_brief: true,
                }))
            }
            _ => Ok(()),
        }
    }

    fn perform(
        self,
        review: &Review,
        decision: &mut Decision,
        span: Context,
        written: &mut Vec<Json<'static>>,
    ) -> Result<(), Failure> {
        if review.is_dry_run() || self.writes == Writes::Skip {
            return Ok(());
        }
        for effect in &decision.effects {
            self.may_wait()?;
            match self
                .cluster
                .ensure(effect, self.writes, span, self.deadline)
            {
                Ok(object) => written.extend(object),
                Err(WriteError::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(WriteError::Refused(message)) => {
                    decision.verdict = Verdict::Deny(Denial { code: 400, message });
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Logs chosen fields only: a pod's spec can hold secrets.
fn report(endpoint: &str, review: &Review, decided: &Result<Decision, Failure>, span: Span) {
    let decision = decided.as_ref().ok();
    let steps = decision
        .iter()
        .flat_map(|decision| &decision.trace)
        .filter(|step| step.outcome <= Outcome::Audited);
    let (outcome, cause) = match decided {
        Err(Failure::Unavailable(outage)) => ("unavailable", Some(&*outage.cause)),
        Ok(Decision {
            verdict: Verdict::Deny(denial),
            ..
        }) => ("denied", Some(&*denial.message)),
        Ok(decision) if !decision.patch().is_empty() => ("patched", None),
        _ => ("allowed", None),
    };
    metrics::REVIEWS.add(&[endpoint, outcome], 1.0);
    steps.clone().for_each(|step| {
        metrics::DECISIONS.add(&[endpoint, &step.rule.id, step.outcome.name()], 1.0)
    });

    let rules = |outcomes: &[Outcome]| {
        decision
            .map(|decision| decision.rules(outcomes))
            .unwrap_or_default()
    };
    let level = match outcome {
        "unavailable" => log::Level::Warn,
        "allowed" if steps.clone().all(|step| step.outcome != Outcome::Audited) => {
            log::Level::Debug
        }
        _ => log::Level::Info,
    };
    log::log!(
        level,
        endpoint, operation = review.operation, resource = review.resource(), namespace = review.namespace(),
        name = review.name(), dry_run = if review.is_dry_run() { "true" } else { "" },
        rules:% = rules(&[Outcome::Changed, Outcome::Denied]), audit:% = rules(&[Outcome::Audited]),
        reason = cause.unwrap_or_default(), uid = review.uid(), trace_id:% = span.context.trace_id();
        "{outcome}"
    );
    let effect = decision.and_then(|decision| decision.effects.first());
    let attributes = [
        ("k8s.namespace.name", review.namespace()),
        ("podberth.outcome", outcome),
    ]
    .into_iter();
    let attributes = attributes.chain(
        effect
            .into_iter()
            .flat_map(|effect| effect.span_attributes()),
    );
    span.end(
        if effect.is_some() {
            "annotate_pod"
        } else {
            endpoint
        },
        SpanKind::Server,
        attributes,
        cause,
    );
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Malformed(cause) | Self::Unavailable(Outage { cause, .. }) => cause,
            Self::MustWait => "the API server has to be asked",
        })
    }
}
