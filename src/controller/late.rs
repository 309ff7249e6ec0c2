//! Notices the pods that are in a pool and get no node there.
//!
//! A pod's own clocks also count its time at any gate. So each replica times a pod from when it first
//! sees it unschedulable, and begins again after a restart.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::fallback::{self, Deletion};
use super::gated::Resolver;
use super::pods::{Pods, UNBOUND};
use super::released::RELEASED;
use super::state::{Controller, LatePods, Observation};
use super::work_queue::Requeue;
use crate::cluster::ApiError;
use crate::document::{Json, View};
use crate::kube::meta::duration;
use crate::kube::pod::accessors::condition;
use crate::kube::pod::field::PodField;
use crate::split::{self, ResolvedSplit};
use crate::system::sync::lock;

/// How long a pod may be unschedulable before it is reported, if its pool has no fallback.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// A namespace with unbound pods is looked at less often as they get older.
pub const FIRST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// So many late pods are dealt with in one check, before other namespaces get theirs.
const MAX_IN_A_TURN: usize = 50;

/// A pod that has had no node for as long as its pool allows.
struct LatePod {
    /// The pod, with only what a deletion and an Event need.
    pod: Json<'static>,
    message: String,
    deletion: Option<Deletion>,
}

/// One check of one namespace for late pods.
struct LateCheck<'t> {
    controller: &'t Controller,
    resolver: Resolver<'t>,
    before: HashMap<String, Observation>,
    found: LatePods,
    due: Vec<LatePod>,
    next_check: Option<Duration>,
    deadline: Instant,
}

pub fn work_on(controller: &Controller, pods: &Pods) -> Requeue {
    let policies = controller.policies.get();
    let earlier = lock(&controller.late_pods)
        .get(pods.namespace)
        .map(|it| it.observations.clone());
    let mut check = LateCheck {
        controller,
        resolver: Resolver {
            policies: &policies,
            cluster: &controller.cluster,
        },
        before: earlier.unwrap_or_default(),
        found: LatePods::default(),
        due: Vec::new(),
        next_check: None,
        deadline: Instant::now() + pods.timeout,
    };
    let started = Instant::now();
    if let Err(error) = check.list(pods) {
        log::warn!(namespace = pods.namespace, status = error.status; "a split's unbound pods cannot be listed");
        return Requeue {
            after: Some(LONGEST_INTERVAL),
            backoff: LONGEST_INTERVAL,
            pace: pods.pace(),
        };
    }
    // A namespace whose pods take long to list gets only a part of a worker's time.
    let backoff = (4 * started.elapsed()).min(6 * LONGEST_INTERVAL);
    check.act(pods);
    let mut all = lock(&controller.late_pods);
    if check.found.observations.is_empty() {
        all.remove(pods.namespace);
    } else {
        all.insert(pods.namespace.to_owned(), check.found);
    }
    Requeue {
        after: check.next_check,
        backoff,
        pace: pods.pace(),
    }
}

impl LateCheck<'_> {
    fn list(&mut self, pods: &Pods) -> Result<(), ApiError> {
        let mut view = self.resolver.policies.pod_view.clone();
        view.widen(
            View::only([
                ("conditions", View::Whole),
                ("nominatedNodeName", View::Text),
            ])
            .under(&["status"]),
        );
        view.widen(View::list(View::Presence).under(&["spec", "resourceClaims"]));
        view.widen(View::list(View::map(View::Presence)).under(&["spec", "volumes"]));
        pods.list(RELEASED, UNBOUND, Some(&view), |pod| self.look_at(pod))
    }

    fn look_at(&mut self, pod: &Json) {
        let uid = pod.get("metadata").text("uid");
        let scheduled = condition(pod.get("status"), "PodScheduled");
        let is_unschedulable = scheduled.text("reason") == "Unschedulable"
            && pod.get("status").text("nominatedNodeName").is_empty()
            && pod.at(PodField::Gates.path()).items().is_empty();
        let mut observation = match self.before.get(uid) {
            Some(known) if known.is_unschedulable == is_unschedulable => *known,
            Some(_) | None => Observation {
                since: Instant::now(),
                is_unschedulable,
                is_reported: false,
                tried_at: None,
            },
        };
        let waited = observation.since.elapsed();
        self.look_again((waited / 2).clamp(FIRST_INTERVAL, LONGEST_INTERVAL));
        // Anyone can write the labels, so it is the policy that says whose pod this is.
        if is_unschedulable
            && let Ok(Some(split)) = self.resolver.split_of(pod, self.deadline)
            && let Some(pool) = split::pool_of(pod).and_then(|name| split.find(name))
        {
            let wait = split
                .fallbacks_from(pool)
                .next()
                .map_or(DEFAULT_WAIT, |it| it.after);
            if waited < wait {
                self.look_again(wait - waited);
            } else {
                self.note_late(pod, &split, pool, wait, &mut observation);
            }
        }
        self.found.observations.insert(uid.to_owned(), observation);
    }

    fn note_late(
        &mut self,
        pod: &Json,
        split: &ResolvedSplit,
        pool: usize,
        wait: Duration,
        observation: &mut Observation,
    ) {
        *self
            .found
            .counts
            .entry([split.rule.clone(), split.name(pool).to_owned()])
            .or_default() += 1;
        let deletion = fallback::deletion_for(self.controller, pod, split, pool);
        let is_tried = observation
            .tried_at
            .is_some_and(|at| at.elapsed() < LONGEST_INTERVAL);
        if observation.is_reported && (is_tried || deletion.is_err()) {
            return;
        }
        if self.due.len() == MAX_IN_A_TURN {
            return self.look_again(Duration::ZERO);
        }
        observation.tried_at = Some(Instant::now());
        let outlook = match &deletion {
            Ok(deletion) => format!("it falls back to pool {}", deletion.to),
            Err(why) => format!("it does not fall back, as {why}"),
        };
        let said = condition(pod.get("status"), "PodScheduled").text("message");
        let mut slim = Json::Null;
        for field in [
            "namespace",
            "name",
            "uid",
            "resourceVersion",
            "creationTimestamp",
        ] {
            slim.set_at(&["metadata", field], pod.at(&["metadata", field]).owned());
        }
        self.due.push(LatePod {
            pod: slim,
            message: format!(
                "no node in pool {} for {}; {outlook}. {said}",
                split.name(pool),
                duration::text(wait)
            ),
            deletion: deletion.ok(),
        });
    }

    fn act(&mut self, pods: &Pods) {
        for late in &self.due {
            if let Some(observation) = self
                .found
                .observations
                .get_mut(late.pod.get("metadata").text("uid"))
                && !std::mem::replace(&mut observation.is_reported, true)
            {
                pods.warn(&late.pod, "PoolUnschedulable", &late.message);
            }
            if let Some(deletion) = &late.deletion
                && let Err(error) = fallback::delete(self.controller, pods, &late.pod, deletion)
            {
                log::warn!(namespace = pods.namespace, name = late.pod.get("metadata").text("name"); "a late pod cannot fall back: {error}");
                // With no answer, each of the others would wait as long.
                if error.status.is_none() {
                    return;
                }
            }
        }
    }

    fn look_again(&mut self, within: Duration) {
        self.next_check = Some(self.next_check.map_or(within, |known| known.min(within)));
    }
}
