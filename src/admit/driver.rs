//! Takes a review from its bytes to its reply.

use std::time::Instant;

use super::failure::Failure;
use super::own_policy;
use super::release::{self, Foresight};
use super::report::report;
use super::workload;
use super::workload::Rehearsal;
use crate::cluster;
use crate::cluster::Cluster;
use crate::cluster::keptn::{self, KeptnWrites, WriteError};
use crate::config::origins::Origin;
use crate::document::Json;
use crate::engine::fact::{Fact, Outage, Want};
use crate::engine::{self, Decision, Endpoint, Facts, Pending, Question, Splitting};
use crate::kube::controller::User;
use crate::kube::reply::Denial;
use crate::kube::review::Review;
use crate::objects::Objects;
use crate::policy::PolicySet;
use crate::telemetry::metrics;
use crate::telemetry::trace::{Context, Span};

/// All that one review is answered with.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    pub policies: &'a PolicySet,
    pub cluster: &'a Cluster,
    pub endpoint: Endpoint,
    /// For all calls to the API server together.
    pub deadline: Instant,
    pub patience: Patience,
    pub writes: KeptnWrites,
    pub receipts: bool,
    pub splitting: Splitting<'a>,
    /// Where the policies came from, to try a change to their ConfigMap.
    pub origins: &'a [Origin],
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

/// What comes of a review.
pub struct Answer {
    /// An AdmissionReview.
    pub reply: String,
    /// The objects that were, or would be, written.
    pub written: Vec<Json<'static>>,
    /// The namespace in which a pod may be about to wait at the split's gate.
    pub gated_in: Option<String>,
}

impl<'a> Admission<'a> {
    /// Bytes in, bytes out, with a log line, metrics and a span.
    pub fn answer(self, body: &[u8]) -> Result<Answer, Failure> {
        let review = Review::parse(body, &self.policies.review_view).map_err(|error| {
            metrics::REVIEWS.add(&[self.endpoint.name(), "malformed"], 1.0);
            Failure::Malformed(error)
        })?;
        let span = Span::start(self.trace);
        let mut written = Vec::new();
        let decided = if self.endpoint == Endpoint::Validate
            && own_policy::is_changed_by(&review, self.cluster)
        {
            // No rule has a say here, or a policy could lock itself in.
            Ok(own_policy::judge(body, self.origins))
        } else {
            self.decide(&review, false)
        };
        let decided = decided.and_then(|mut decision| {
            if self.endpoint == Endpoint::Validate && decision.denial().is_none() {
                let decide =
                    |pod: &Review, endpoint, owners: &Objects| self.rehearse(pod, endpoint, owners);
                decision
                    .warnings
                    .extend(workload::warnings(&review, self.policies, decide)?);
            }
            self.perform(&review, &mut decision, span.context, &mut written)?;
            Ok(decision)
        });
        match &decided {
            Ok(decision) => report(self.endpoint, &review, Ok(decision), span),
            Err(Failure::Unavailable(outage)) => report(self.endpoint, &review, Err(outage), span),
            // The worker that takes over reports it.
            Err(Failure::MustWait(_) | Failure::Malformed(_)) => {}
        }
        let decision = decided?;
        let is_gated = (decision.offer.is_some() && self.splitting == Splitting::Gate)
            || release::will_be_released(&review);
        let will_wait = is_gated && decision.denial().is_none() && !review.is_dry_run();
        Ok(Answer {
            reply: decision.reply(&review),
            written,
            gated_in: will_wait.then(|| review.namespace().to_owned()),
        })
    }

    /// Asks the engine until it has all the facts it needs.
    pub fn decide<'r>(self, review: &'r Review<'r>, explain: bool) -> Result<Decision<'r>, Failure>
    where
        'a: 'r,
    {
        let mut decision = self.decide_with(review, explain, None)?;
        if self.endpoint == Endpoint::Validate
            && decision.denial().is_none()
            && release::will_be_released(review)
        {
            let releaser = User::service_account(self.cluster.own_namespace(), "podberth");
            release::judge_ahead(review, &mut decision, &releaser, |review, endpoint| {
                let admission = Admission {
                    endpoint,
                    receipts: false,
                    splitting: Splitting::Gate,
                    ..self
                };
                let decision = admission.decide_with(review, false, None)?;
                Ok(Foresight {
                    denial: decision.denial().cloned(),
                    offer: decision.offer,
                    warnings: decision.warnings,
                })
            })?;
        }
        Ok(decision)
    }

    /// For a pod that does not exist yet, and neither may its owners.
    fn rehearse(
        self,
        review: &Review,
        endpoint: Endpoint,
        owners: &Objects,
    ) -> Result<Rehearsal, Failure> {
        let admission = Admission {
            endpoint,
            receipts: false,
            ..self
        };
        Ok(Rehearsal::of(
            admission.decide_with(review, false, Some(owners))?,
            review,
        ))
    }

    fn decide_with<'r>(
        self,
        review: &'r Review<'r>,
        explain: bool,
        owners: Option<&Objects>,
    ) -> Result<Decision<'r>, Failure>
    where
        'a: 'r,
    {
        let question = Question {
            policies: self.policies,
            review,
            endpoint: self.endpoint,
            explain,
            receipts: self.receipts,
            splitting: self.splitting,
        };
        let namespace = review.namespace();
        let mut facts = Facts::default();
        // A command's cluster has no cache that could be stale.
        let mut cache = None;
        if let Some(fact) = self.cluster.known(namespace, &Want::Namespace) {
            if matches!(fact, Fact::Found(_)) && self.writes == KeptnWrites::Perform {
                cache = self.cluster.cache_of(namespace);
            }
            facts.learn(Want::Namespace, fact);
        }
        loop {
            let decision = match engine::decide(question, &facts) {
                Ok(decision) => decision,
                Err(Pending::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(Pending::Need(want)) => {
                    let fact =
                        match owners.and_then(|owners| cluster::among(owners, namespace, &want)) {
                            Some(fact) => fact,
                            None => self.fact(namespace, &want)?,
                        };
                    facts.learn(want, fact);
                    continue;
                }
            };
            // Another replica may have placed this pod by a newer copy of the namespace than ours.
            let may_be_stale = decision.denial().is_some() && facts.namespace_was_read();
            let Some(cache) = cache.take().filter(|_| may_be_stale) else {
                return Ok(decision);
            };
            let fresh = match self.patience {
                Patience::Defer => return Err(Failure::MustWait(None)),
                Patience::Wait => cache.reread(namespace, self.deadline),
                Patience::Never => None,
            };
            let Some(fact) = fresh else {
                return Ok(decision);
            };
            facts.learn(Want::Namespace, fact);
        }
    }

    fn fact(self, namespace: &str, want: &Want) -> Result<Fact, Failure> {
        if let Some(fact) = self.cluster.known(namespace, want) {
            return Ok(fact);
        }
        match self.may_wait() {
            Ok(()) => Ok(self.cluster.fetch(namespace, want, self.deadline)),
            Err(Failure::Unavailable(outage)) => Ok(self
                .cluster
                .last_copy(namespace, want)
                .unwrap_or(Fact::Unavailable(outage))),
            Err(Failure::MustWait(_)) if !matches!(want, Want::Current(_)) => {
                Err(Failure::MustWait(Some(format!("{namespace} {want:?}"))))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Whether this worker may call the API server.
    fn may_wait(self) -> Result<(), Failure> {
        if self.cluster.live.is_none() {
            return Ok(());
        }
        match self.patience {
            Patience::Wait => Ok(()),
            Patience::Defer => Err(Failure::MustWait(None)),
            Patience::Never => Err(Failure::Unavailable(Outage {
                cause: "too many reviews are waiting for the API server".to_owned(),
                is_brief: true,
            })),
        }
    }

    /// Writes the objects that the decision calls for. If one is refused, the pod is denied.
    fn perform(
        self,
        review: &Review,
        decision: &mut Decision,
        span: Context,
        written: &mut Vec<Json<'static>>,
    ) -> Result<(), Failure> {
        if review.is_dry_run() || self.writes == KeptnWrites::Skip {
            return Ok(());
        }
        for effect in &decision.effects {
            self.may_wait()?;
            match keptn::ensure(self.cluster, effect, self.writes, span, self.deadline) {
                Ok(object) => written.extend(object),
                Err(WriteError::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(WriteError::Refused(message)) => {
                    decision.deny(Denial { code: 400, message });
                    break;
                }
            }
        }
        Ok(())
    }
}
