//! One move: reopen the pool, evict the pod, and wait for the one that replaces it.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::error::CommandError;
use crate::cluster::{ApiError, CALL_TIMEOUT, Client, Method, address};
use crate::controller::{self, ClosedPoolsMap, Pods};
use crate::document::{Json, View};
use crate::kube::controller::siblings_selector;
use crate::kube::meta::duration;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OBJECT;
use crate::kube::meta::owner::{OwnerReference, controller_uid};
use crate::kube::pod::accessors::condition;
use crate::preview::rebalance::Move;
use crate::split::{self, PoolKey};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A budget's status takes a moment to count the pod that the last move has made.
const BUDGET_PATIENCE: Duration = Duration::from_secs(10);

/// What moves are made with.
pub struct Evictor<'e> {
    pub client: &'e Client,
    pub closed_pools: Option<ClosedPoolsMap>,
    /// How long to wait for the new pod to be ready.
    pub timeout: Duration,
}

/// How a move ended.
pub enum Moved {
    /// The pod was replaced, and this is the new one's name.
    To(String),
    /// Nothing was evicted.
    Refused(String),
    /// The pod is gone, and its replacement is not ready in the right pool.
    Missed(String),
}

impl Evictor<'_> {
    pub fn make(&self, namespace: &str, step: &Move) -> Result<Moved, CommandError> {
        let failed = |what: &str| {
            let what = format!("{what} {namespace}/{}", step.pod);
            move |error| CommandError::Api(what, error)
        };
        let pods = Pods::new(self.client, namespace, CALL_TIMEOUT);
        let Some(pod) = pods.find(&step.pod, None).map_err(failed("reading"))? else {
            return Ok(Moved::Refused(format!(
                "its pod {} has gone meanwhile",
                step.pod
            )));
        };
        let before = siblings(&pods, &pod).map_err(failed("listing the siblings of"))?;
        let Some(pod) = before
            .iter()
            .find(|it| uid(it) == uid(&pod) && before.iter().all(is_ready))
        else {
            return Ok(Moved::Refused("not all of its pods are ready".to_owned()));
        };
        if let Some(map) = &self.closed_pools {
            let owner = controller_uid(pod);
            let key = PoolKey {
                namespace,
                owner: &owner,
                pool: &step.to,
            };
            let reopened = map.change(self.client, Instant::now() + CALL_TIMEOUT, |record| {
                record.reopen(key);
                Ok(())
            });
            reopened.map_err(failed("reopening the pool for"))?;
        }
        match self.evict(namespace, &step.pod, pod) {
            Ok(()) => {}
            Err(
                error @ ApiError {
                    status: Some(404 | 409 | 429 | 500),
                    ..
                },
            ) => {
                return Ok(Moved::Refused(format!(
                    "its pod {} cannot be evicted: {}",
                    step.pod, error.message
                )));
            }
            Err(error) => return Err(failed("evicting")(error)),
        }
        let known = before.iter().map(uid).collect();
        self.await_replacement(&pods, pod, &known, &step.to)
            .map_err(failed("waiting for the pod that replaces"))
    }

    fn evict(&self, namespace: &str, name: &str, pod: &Json) -> Result<(), ApiError> {
        let mut eviction = Json::object([
            ("apiVersion", "policy/v1".into()),
            ("kind", "Eviction".into()),
        ]);
        eviction.set_at(&["metadata", "name"], name.into());
        eviction.set("deleteOptions", controller::if_unchanged(pod));
        let path = address::of(Kind::Pod, namespace, name) + "/eviction";
        let started = Instant::now();
        loop {
            match self.client.request(
                Method::Post,
                &path,
                &eviction,
                Instant::now() + CALL_TIMEOUT,
            ) {
                Err(ApiError {
                    status: Some(429), ..
                }) if started.elapsed() < BUDGET_PATIENCE => thread::sleep(POLL_INTERVAL),
                sent => return sent.map(drop),
            }
        }
    }

    fn await_replacement(
        &self,
        pods: &Pods,
        old: &Json,
        known: &HashSet<&str>,
        pool: &str,
    ) -> Result<Moved, ApiError> {
        let started = Instant::now();
        let mut last_word = String::new();
        while started.elapsed() < self.timeout {
            thread::sleep(POLL_INTERVAL);
            let Some(new) = siblings(pods, old)?
                .into_iter()
                .find(|it| !known.contains(uid(it)))
            else {
                continue;
            };
            let name = new.get("metadata").text("name");
            let has_left_the_gate = !split::is_gated(&new);
            if has_left_the_gate && split::pool_of(&new) != Some(pool) {
                let actual = split::pool_of(&new).unwrap_or("no pool");
                return Ok(Moved::Missed(format!(
                    "its new pod {name} went to {actual}, and not to {pool}"
                )));
            }
            if is_ready(&new) {
                return Ok(Moved::To(name.to_owned()));
            }
            last_word = condition(new.get("status"), "PodScheduled")
                .text("message")
                .to_owned();
        }
        let why = format!(
            "no new pod was ready in {pool} within {}. {last_word}",
            duration::text(self.timeout)
        );
        Ok(Moved::Missed(why.trim_end().to_owned()))
    }
}

/// The pod, and the others of its controller.
fn siblings(pods: &Pods, pod: &Json) -> Result<Vec<Json<'static>>, ApiError> {
    let mut view = OBJECT.clone();
    view.widen(View::Whole.under(&["status", "conditions"]));
    view.widen(View::Whole.under(&["spec", "schedulingGates"]));
    let owner = OwnerReference::controller_of(pod);
    let mut found = Vec::new();
    pods.list(
        &siblings_selector(pod).unwrap_or_default(),
        controller::UNFINISHED,
        Some(&view),
        |other| {
            if OwnerReference::controller_of(other) == owner {
                found.push(other.owned());
            }
        },
    )?;
    Ok(found)
}

fn uid<'p>(pod: &'p Json<'static>) -> &'p str {
    pod.get("metadata").text("uid")
}

fn is_ready(pod: &Json<'static>) -> bool {
    condition(pod.get("status"), "Ready").text("status") == "True"
}
