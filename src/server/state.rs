//! What the server's threads share, and what a worker does with it. This is the one place where failures become HTTP.

use std::sync::Arc;

use super::connections::Connections;
use super::http::Response;
use super::lanes::{Job, Lanes};
use crate::admit::{Admission, Call, Driver, Failure};
use crate::cluster::Cluster;
use crate::config::origins::Origin;
use crate::controller::Controller;
use crate::engine::Receipts;
use crate::pki::Tls;
use crate::policy::PolicySet;
use crate::system::threads::Swap;

/// What reviews are decided with.
pub struct Webhook {
    pub policies: Arc<Swap<PolicySet>>,
    pub cluster: Arc<Cluster>,
    /// The split's controller. `None` without `--split`.
    pub controller: Option<Arc<Controller>>,
    pub receipts: Receipts,
    pub origins: Vec<Origin>,
}

/// What a connection's thread works with.
pub struct Server {
    pub webhook: Arc<Webhook>,
    pub tls: Arc<Tls>,
    pub lanes: Arc<Lanes>,
    pub connections: Connections,
}

impl Webhook {
    /// An error is a call that must be made before the review can be decided.
    pub(super) fn decide(&self, job: &Job, body: &[u8]) -> Result<Response, Call> {
        let policies = self.policies.get();
        let controller = self.controller.as_deref();
        let driver = Driver {
            admission: Admission {
                endpoint: job.endpoint,
                answers: Some(&job.answers),
                receipts: self.receipts,
                ..Admission::new(&policies, &self.cluster, job.deadline)
            },
            may_gate: &|namespace| controller.is_some_and(|it| it.may_gate(namespace)),
            origins: &self.origins,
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
}
