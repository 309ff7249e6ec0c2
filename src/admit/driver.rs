//! Takes a review from its bytes to its reply.

use super::admission::Admission;
use super::calls::{Call, Failure};
use super::report::report;
use super::{own_policy, workload};
use crate::cluster::keptn::WriteError;
use crate::config::origins::Origin;
use crate::engine::{Decision, Endpoint, Splitting};
use crate::kube::admission::reply::Denial;
use crate::kube::admission::review::Review;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::split::{self, RULE_LABEL};
use crate::telemetry::metrics;
use crate::telemetry::trace::Span;

/// Answers one review.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub admission: Admission<'a>,
    /// Whether a pod that is gated in this namespace can be expected to be released.
    pub may_gate: &'a dyn Fn(&str) -> bool,
    /// Where the policies came from, to try a change to their ConfigMap.
    pub origins: &'a [Origin],
    pub span: Span,
}

/// What comes of a review.
pub struct Answer {
    /// The AdmissionReview that goes back, as JSON.
    pub reply: String,
    pub gated: Option<Gated>,
}

/// A pod that may be about to wait at the split's gate, or for a node in its pool.
pub struct Gated {
    pub namespace: String,
    /// It has the gate without the labels that podberth gives with it, as a copied pod can.
    pub lacks_labels: bool,
}

impl Driver<'_> {
    /// Bytes in, bytes out, with a log line, metrics and a span.
    pub fn answer(mut self, body: &[u8]) -> Result<Answer, Failure> {
        let endpoint = self.admission.endpoint;
        let view = &self.admission.policies.review_view;
        let review = Review::parse(body, view).map_err(|error| {
            metrics::REVIEWS.add(&[endpoint.name(), "malformed"], 1.0);
            Failure::Malformed(error)
        })?;
        if !(self.may_gate)(review.namespace()) {
            self.admission.splitting = Splitting::FirstPool;
        }
        let span = self.span;
        let decided = self.decide(&review, body).and_then(|mut decision| {
            self.require_writes(&review, &mut decision)?;
            Ok(decision)
        });
        match &decided {
            Ok(decision) => report(endpoint, &review, Ok(decision), span),
            Err(Failure::Unavailable(outage)) => report(endpoint, &review, Err(outage), span),
            // It is reported when it is decided again.
            Err(Failure::Needs(_) | Failure::Malformed(_)) => {}
        }
        let decision = decided?;
        Ok(Answer {
            reply: decision.reply(&review),
            gated: self.gated(&review, &decision),
        })
    }

    fn decide<'r>(&'r self, review: &'r Review<'r>, body: &[u8]) -> Result<Decision<'r>, Failure> {
        let admission = self.admission;
        if admission.endpoint == Endpoint::Mutate {
            return admission.decide(review);
        }
        if own_policy::is_changed_by(review, admission.cluster) {
            // No rule has a say here, or a policy could lock itself in.
            return Ok(own_policy::judge(body, self.origins));
        }
        let mut decision = admission.decide(review)?;
        admission.judge_release(review, &mut decision)?;
        if decision.denial().is_none() {
            let warnings = workload::warnings(review, admission)?;
            decision.warnings.extend(warnings);
        }
        Ok(decision)
    }

    /// Calls for each object that the decision needs. If one is refused, the pod is denied.
    fn require_writes(&self, review: &Review, decision: &mut Decision) -> Result<(), Failure> {
        let Some(answers) = self.admission.answers.filter(|_| !review.is_dry_run()) else {
            return Ok(());
        };
        for effect in &decision.effects {
            let Some((_, result)) = answers.writes.iter().find(|it| it.0 == effect.kind) else {
                return Err(Failure::Needs(Call::Write(Box::new(effect.clone()))));
            };
            match result.clone() {
                Ok(_) => {}
                Err(WriteError::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(WriteError::Refused(message)) => {
                    decision.deny(Denial { code: 400, message });
                    break;
                }
            }
        }
        Ok(())
    }

    fn gated(&self, review: &Review, decision: &Decision) -> Option<Gated> {
        if decision.denial().is_some() || review.is_dry_run() || !review.is_for_pods() {
            return None;
        }
        let pod = &review.object;
        let lacks_labels = if decision.split.is_some() {
            false
        } else if split::is_gated(pod) {
            Pod(pod).tag(Tags::Labels, RULE_LABEL).is_none() || split::pool_of(pod).is_some()
        } else {
            return None;
        };
        Some(Gated {
            namespace: review.namespace().to_owned(),
            lacks_labels,
        })
    }
}
