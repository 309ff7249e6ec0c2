//! What a worker does with a review, and the one place where failures become HTTP.

use super::http::Response;
use super::lanes::Job;
use super::state::Webhook;
use crate::admit::{Admission, Failure};
use crate::cluster::keptn::KeptnWrites;
use crate::engine::Splitting;

/// Between a quick worker and the front only: the review needs a patient lane. The body names
/// the read, if it can be shared.
pub const MUST_WAIT: u16 = 202;

pub fn decide(
    webhook: &Webhook,
    Job {
        endpoint,
        patience,
        deadline,
        trace,
    }: Job,
    body: &[u8],
) -> Response {
    let (policies, cluster) = (&*webhook.policies.get(), &webhook.cluster);
    let is_well = webhook
        .agenda
        .as_ref()
        .is_some_and(|agenda| agenda.is_well());
    let admission = Admission {
        policies,
        cluster,
        endpoint,
        deadline,
        patience,
        writes: KeptnWrites::Perform,
        receipts: webhook.receipts,
        origins: &webhook.origins,
        splitting: if is_well {
            Splitting::Gate
        } else {
            Splitting::FirstPool
        },
        trace,
    };
    match admission.answer(body) {
        Ok(answer) => {
            if let Some((agenda, namespace)) = webhook.agenda.as_ref().zip(answer.gated_in) {
                agenda.wake(&namespace);
            }
            Response::json(200, answer.reply.into_bytes())
        }
        Err(Failure::Malformed(cause)) => Response::error(400, &cause.to_string()),
        // Not a denial, so that the registration's failurePolicy decides.
        Err(Failure::Unavailable(outage)) => Response {
            invites_retry: outage.is_brief,
            ..Response::error(503, &outage.cause)
        },
        Err(Failure::MustWait(read)) => {
            Response::json(MUST_WAIT, read.unwrap_or_default().into_bytes())
        }
    }
}
