//! Takes a review from its bytes to its reply.

use super::admission::Admission;
use super::calls::Call;
use super::dry_run::DryRun;
use super::failure::Failure;
use super::report::report;
use super::{own_policy, workload};
use crate::cluster::keptn::{self, KeptnWrites, WriteError};
use crate::config::origins::Origin;
use crate::document::Json;
use crate::engine::{Decision, Endpoint, Splitting};
use crate::kube::admission::reply::Denial;
use crate::kube::admission::review::Review;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::split::{self, RULE_LABEL};
use crate::telemetry::metrics;
use crate::telemetry::trace::{Context, Span};

/// Answers one review.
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
    /// The objects that were, or would be, written.
    pub written: Vec<Json<'static>>,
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
        let mut written = Vec::new();
        let decided = self.decide(&review, body).and_then(|mut decision| {
            written = self.perform(&review, &mut decision, span.context)?;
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
            written,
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
        DryRun::new(admission).judge_release(review, &mut decision)?;
        if decision.denial().is_none() {
            decision
                .warnings
                .extend(workload::warnings(review, admission)?);
        }
        Ok(decision)
    }

    /// Writes the objects that the decision calls for, and returns them. If one is refused, the pod is
    /// denied.
    fn perform(
        &self,
        review: &Review,
        decision: &mut Decision,
        span: Context,
    ) -> Result<Vec<Json<'static>>, Failure> {
        let Admission {
            cluster,
            writes,
            deadline,
            answers,
            ..
        } = self.admission;
        let mut written = Vec::new();
        if review.is_dry_run() || writes == KeptnWrites::Skip {
            return Ok(written);
        }
        for effect in &decision.effects {
            let result = match answers
                .map(|it| it.writes.iter().find(|(kind, _)| *kind == effect.kind))
            {
                Some(Some((_, result))) => result.clone(),
                Some(None) => return Err(Failure::Needs(Call::Write(Box::new(effect.clone())))),
                None => keptn::ensure(cluster, effect, writes, span, deadline),
            };
            match result {
                Ok(object) => written.extend(object),
                Err(WriteError::Unavailable(outage)) => return Err(Failure::Unavailable(outage)),
                Err(WriteError::Refused(message)) => {
                    decision.deny(Denial { code: 400, message });
                    break;
                }
            }
        }
        Ok(written)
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
