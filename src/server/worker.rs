//! What a worker does with a review, and the one place where failures become HTTP.

use super::http::Response;
use super::lanes::Job;
use super::state::Webhook;
use crate::admit::{Admission, Call, Driver, Failure};
use crate::cluster::keptn::KeptnWrites;

/// An error is a call that must be made before the review can be decided.
pub fn decide(webhook: &Webhook, job: &Job, body: &[u8]) -> Result<Response, Call> {
    let policies = webhook.policies.get();
    let controller = webhook.controller.as_deref();
    let driver = Driver {
        admission: Admission {
            endpoint: job.endpoint,
            answers: Some(&job.answers),
            writes: KeptnWrites::Perform,
            receipts: webhook.receipts,
            ..Admission::new(&policies, &webhook.cluster, job.deadline)
        },
        may_gate: &|namespace| controller.is_some_and(|it| it.may_gate(namespace)),
        origins: &webhook.origins,
        span: job.span,
    };
    Ok(match driver.answer(body) {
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
        Err(Failure::Needs(call)) => return Err(call),
    })
}
