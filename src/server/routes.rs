//! What each path means. Probes and metrics are answered here, and so never queue behind a review.

use std::time::Instant;

use super::http::{Head, Response};
use super::lanes::Job;
use super::state::Server;
use crate::admit::Answers;
use crate::cluster::keptn::KeptnWrites;
use crate::engine::Endpoint;
use crate::system::{os, threads};
use crate::telemetry::metrics::{self, Shed};
use crate::telemetry::trace::Span;

/// Shares of `?timeout=`. The API server rounds it up, and needs time to read the reply.
const WAIT_FOR_A_LANE: f32 = 0.5;
const WAIT_FOR_THE_API: f32 = 0.7;
const WAIT_FOR_A_WORKER: f32 = 0.85;

/// Who answers a request: a worker, or the front itself.
pub enum Route {
    Review(Endpoint),
    Answered(Response),
}

/// The longer paths are those of the webhooks that podberth replaces.
pub fn route(server: &Server, head: &Head, is_known_caller: bool) -> Route {
    let endpoint = match &*head.path {
        "/mutate" | "/mutate-pods" | "/pods/mutate" | "/mutate-v1-pod" => Endpoint::Mutate,
        "/validate" | "/validate-pods" => Endpoint::Validate,
        _ => return Route::Answered(inspect(server, head)),
    };
    match (&*head.method, is_known_caller) {
        ("POST", true) => Route::Review(endpoint),
        ("POST", false) => {
            let why = "a client certificate from the CA in --client-ca is required";
            Route::Answered(Response::error(403, why))
        }
        _ => Route::Answered(Response::error(405, "POST an AdmissionReview here")),
    }
}

fn inspect(server: &Server, head: &Head) -> Response {
    let response = match &*head.path {
        "/healthz" | "/_healthz" => health("ok"),
        "/health" => health("OK"),
        "/readyz" => probe(why_not_ready(server), "ok"),
        "/metrics" => Response::text(200, render_metrics(server)),
        _ => {
            let why = "the paths are /mutate, /validate, /healthz, /readyz and /metrics";
            return Response::error(404, why);
        }
    };
    if matches!(&*head.method, "GET" | "HEAD") {
        response
    } else {
        Response::error(405, "this path takes GET")
    }
}

fn health(fine: &str) -> Response {
    probe(threads::faults(), fine)
}

fn probe(problem: Option<String>, fine: &str) -> Response {
    problem.map_or_else(|| Response::text(200, fine), |why| Response::text(503, why))
}

fn why_not_ready(server: &Server) -> Option<String> {
    let live = server.webhook.cluster.live.as_ref();
    if let Some(faults) = threads::faults() {
        return Some(faults);
    }
    let why = if os::stop_requested().is_some() {
        "shutting down"
    } else if !server.tls.is_trusted() {
        "the certificate is not published yet"
    } else if live.is_some_and(|live| !live.namespaces.is_synced()) {
        "the namespaces are not listed yet"
    } else {
        return None;
    };
    Some(why.to_owned())
}

fn render_metrics(server: &Server) -> String {
    metrics::READY.set(&[], f64::from(why_not_ready(server).is_none()));
    metrics::CONNECTIONS.set(&[], server.connections.count() as f64);
    if let Some(live) = &server.webhook.cluster.live {
        metrics::CACHE_AGE.set(&[], live.namespaces.age().as_secs_f64());
    }
    if let Some(controller) = &server.webhook.controller {
        controller.report_metrics();
    }
    if server.tls.has_expired() {
        metrics::RELOAD_OK.set(&["certificate"], 0.0);
    }
    metrics::render()
}

/// This thread makes any calls that the review needs, and holds no lane meanwhile.
pub fn review(
    server: &Server,
    endpoint: Endpoint,
    head: &Head,
    body: &[u8],
    arrived: Instant,
) -> Response {
    let started = Instant::now();
    let after = |share: f32| arrived + head.timeout.mul_f32(share);
    let mut job = Job {
        endpoint,
        deadline: after(WAIT_FOR_THE_API),
        span: Span::start(head.trace),
        answers: Answers::default(),
    };
    let mut lane_deadline = after(WAIT_FOR_A_LANE);
    let response = loop {
        let Some(lane) = server.lanes.take(lane_deadline) else {
            Shed::Workers.count();
            break Response::overloaded("every worker is busy");
        };
        lane_deadline = after(WAIT_FOR_A_WORKER);
        let call = match server
            .lanes
            .exchange(lane, job.clone(), body, lane_deadline)
        {
            Ok(response) => break response,
            Err(call) => call,
        };
        let (cluster, span) = (&server.webhook.cluster, job.span.context);
        job.answers
            .add(call, cluster, KeptnWrites::Perform, span, job.deadline);
    };
    metrics::LATENCY.observe(&[endpoint.name()], started.elapsed());
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vital_thread_that_dies_fails_the_health_check() {
        threads::spawn_vital("doomed", || panic!("on purpose")).unwrap();
        let failed = (0..2000).find_map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            Some(health("ok")).filter(|reply| {
                String::from_utf8_lossy(&reply.body).contains("the doomed thread has stopped")
            })
        });
        assert_eq!(failed.unwrap().status, 503);
    }
}
