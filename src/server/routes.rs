//! What each path means. Probes and metrics are answered here, and so never queue behind a review.

use std::collections::HashSet;
use std::time::Instant;

use super::http::{Head, Response};
use super::lanes::{Job, Lane};
use super::state::Server;
use super::worker::MUST_WAIT;
use crate::admit::WaitPolicy;
use crate::engine::Endpoint;
use crate::system::{os, threads};
use crate::telemetry::faults::Shed;
use crate::telemetry::metrics;

/// Shares of `?timeout=`. The API server rounds it up, and needs time to read the reply.
const WAIT_FOR_A_LANE: f32 = 0.5;
const WAIT_FOR_THE_API: f32 = 0.7;
const WAIT_FOR_A_WORKER: f32 = 0.85;

/// Reviews that may queue for a slow lane. The rest of the connections stay free for those that need none.
const MAX_WAITING: usize = 128;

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
        ("POST", false) => Route::Answered(Response::error(
            403,
            "a client certificate from the CA in --client-ca is required",
        )),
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
            return Response::error(
                404,
                "the paths are /mutate, /validate, /healthz, /readyz and /metrics",
            );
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
    let is_synced = server
        .webhook
        .cluster
        .live
        .as_ref()
        .is_none_or(|live| live.namespaces.is_synced());
    if let Some(faults) = threads::faults() {
        return Some(faults);
    }
    let why = if os::stop_requested().is_some() {
        "shutting down"
    } else if !server.tls.is_trusted() {
        "the certificate is not published yet"
    } else if !is_synced {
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

/// Every review starts on a fast lane. One that needs the API server moves to a slow lane.
pub fn review(
    server: &Server,
    endpoint: Endpoint,
    head: &Head,
    body: &[u8],
    arrived: Instant,
) -> Response {
    let started = Instant::now();
    let review = QueuedReview {
        server,
        endpoint,
        head,
        body,
        arrived,
    };
    let response = review.decide();
    metrics::LATENCY.observe(&[endpoint.name()], started.elapsed());
    response.unwrap_or_else(|| {
        Shed::Workers.count();
        Response::overloaded("every worker is busy")
    })
}

/// A review that has been read whole, and needs a worker.
struct QueuedReview<'r> {
    server: &'r Server,
    endpoint: Endpoint,
    head: &'r Head,
    body: &'r [u8],
    arrived: Instant,
}

impl QueuedReview<'_> {
    /// `None` if no lane came free in time.
    ///
    /// Of the reviews that need the same read, only the first takes a slow lane. The others wait for it,
    /// and then find its result in the cache.
    fn decide(&self) -> Option<Response> {
        let reads = &self.server.reads;
        let mut awaited = Vec::new();
        loop {
            let response = self.on_fast_lane(WaitPolicy::Defer, WAIT_FOR_A_LANE)?;
            if response.status != MUST_WAIT {
                return Some(response);
            }
            let read = response.body;
            if read.is_empty() || read == awaited {
                return self.on_slow_lane();
            }
            let mut is_first = false;
            reads.change(|reads| is_first = reads.insert(read.clone()));
            if is_first {
                let response = self.on_slow_lane();
                reads.update(|reads| _ = reads.remove(&read));
                return response;
            }
            let has_ended = |reads: &mut HashSet<_>| (!reads.contains(&read)).then_some(());
            if reads
                .wait(self.after(WAIT_FOR_A_LANE), usize::MAX, has_ended)
                .is_none()
            {
                return self.on_slow_lane();
            }
            awaited = read;
        }
    }

    /// If none is free, the review is decided as if the API server were down.
    fn on_slow_lane(&self) -> Option<Response> {
        let deadline = self.after(WAIT_FOR_A_LANE);
        if let Some(lane) = self.server.slow_lanes.take(deadline, MAX_WAITING) {
            return Some(self.send(lane, WaitPolicy::Wait));
        }
        Shed::Waiting.count();
        self.on_fast_lane(WaitPolicy::Never, WAIT_FOR_THE_API)
    }

    fn on_fast_lane(&self, wait_policy: WaitPolicy, share: f32) -> Option<Response> {
        let lane = self.server.fast_lanes.take(self.after(share), usize::MAX)?;
        Some(self.send(lane, wait_policy))
    }

    fn send(&self, lane: Lane, wait_policy: WaitPolicy) -> Response {
        let job = Job {
            endpoint: self.endpoint,
            wait_policy,
            deadline: self.after(WAIT_FOR_THE_API),
            trace: self.head.trace,
        };
        lane.exchange(job, self.body, self.after(WAIT_FOR_A_WORKER))
    }

    /// When this share of the API server's timeout has passed.
    fn after(&self, share: f32) -> Instant {
        self.arrived + self.head.timeout.mul_f32(share)
    }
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
