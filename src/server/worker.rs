//! What a worker does with a review, and the one place where failures become HTTP.

use super::http::Response;
use super::lanes::Job;
use super::state::Webhook;
use crate::admit::{Admission, Driver, Failure};
use crate::cluster::keptn::KeptnWrites;

/// Between a fast worker and the front only: the review needs a slow lane. The body names
/// the read, if it can be shared.
pub const MUST_WAIT: u16 = 202;

pub fn decide(
    webhook: &Webhook,
    Job {
        endpoint,
        wait_policy,
        deadline,
        trace,
    }: Job,
    body: &[u8],
) -> Response {
    let policies = webhook.policies.get();
    let controller = webhook.controller.as_deref();
    let driver = Driver {
        admission: Admission {
            endpoint,
            wait_policy,
            writes: KeptnWrites::Perform,
            receipts: webhook.receipts,
            ..Admission::new(&policies, &webhook.cluster, deadline)
        },
        may_gate: &|namespace| controller.is_some_and(|it| it.may_gate(namespace)),
        origins: &webhook.origins,
        trace,
    };
    match driver.answer(body) {
        Ok(answer) => {
            if let Some((controller, gated)) = controller.zip(answer.gated) {
                controller.expect(&gated);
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
