//! Reconciles one namespace: release the pods that wait, and then close the holes in slots.
//!
//! Replicas need no leader. A new or edited pod has the highest version, so all of them agree on which
//! of an owner's gated pods is first, and each patch names the version that it read. Whoever patches
//! that pod knows that nobody has released another since. So an owner's patches go in order, and stop
//! at a conflict.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::gated::{GatedPod, GatedPods, Resolver};
use super::late;
use super::patches::{self, SlimPod};
use super::pods::Pods;
use super::released::{self, Owner, ReleasedPod};
use super::state::{Controller, NamespaceStatus, Retries};
use crate::cluster::ApiError;
use crate::document::Json;
use crate::split::{ClosedPools, Occupancy, ResolvedSplit};
use crate::system::clock;
use crate::system::sync::lock;
use crate::telemetry::metrics;

/// No patch begins after this, so that a list is never very old.
const MAX_RECONCILE_TIME: Duration = Duration::from_secs(5);
/// The same limit, while another namespace waits for a worker.
const MAX_RECONCILE_TIME_UNDER_BACKLOG: Duration = Duration::from_millis(250);
/// A pod whose rule cannot be judged for this long goes without a pool. Any other gets an Event.
const LONG_WAIT: Duration = Duration::from_secs(60);
const UNDECIDED_RETRY: Duration = Duration::from_secs(2);
/// A hole is mostly about to be filled by a new pod, which takes no patch of its own.
const BEFORE_RENUMBERING: Duration = Duration::from_millis(200);
const REFUSAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_REFUSAL_BACKOFF: Duration = Duration::from_secs(30);

/// What one reconcile works with.
pub struct Reconcile<'r> {
    pub controller: &'r Controller,
    pub pods: &'r Pods<'r>,
    pub resolver: Resolver<'r>,
    pub started: Instant,
    pub retries: Retries,
    pub to_renumber: HashSet<Owner>,
}

/// What a reconcile leaves to do. The most pressing sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remaining {
    After(Duration),
    /// Another replica is at work here.
    Conflict,
    Nothing,
}

/// How a patch ended, if the API server answered.
enum Patched {
    Stored,
    /// The pod has changed since it was listed.
    Conflict,
    Refused(ApiError),
}

impl Reconcile<'_> {
    /// `labels` select the pods that may be waiting.
    pub fn run(&mut self, labels: &str) -> Result<Remaining, ApiError> {
        let refused = &self.retries.refused;
        let is_due = |uid: &str| refused.get(uid).is_none_or(|(_, at)| *at <= self.started);
        let mut gated = GatedPods::list(self.pods, labels, self.resolver, is_due)?;
        self.retries
            .refused
            .retain(|uid, _| gated.uids.contains(uid));
        self.retries.reported.retain(|uid| gated.uids.contains(uid));
        let has_refused_pods = !self.retries.refused.is_empty();
        let groups = gated.take_by_owner();
        update_status(self.controller, self.pods.namespace, |status| {
            status.waiting = gated.uids.len();
            status.longest_wait = gated.longest_wait;
            if groups.is_empty() && !has_refused_pods {
                status.failing_since = None;
            }
        });

        let mut remaining = Remaining::Nothing;
        let mut idle = self.to_renumber.clone();
        for (number, (owner, group)) in groups.iter().enumerate() {
            if number > 0 && self.is_over() {
                return Ok(Remaining::After(Duration::ZERO));
            }
            idle.remove(owner);
            remaining = remaining.min(self.release(owner, group)?);
        }
        if gated.is_partial() && remaining == Remaining::Nothing {
            return Ok(Remaining::After(Duration::ZERO));
        }
        for owner in idle {
            if self.renumber(&owner)? {
                self.to_renumber.remove(&owner);
            }
            if self.is_over() {
                break;
            }
        }
        if remaining == Remaining::Conflict {
            return Ok(remaining);
        }
        if !self.to_renumber.is_empty() {
            remaining = remaining.min(Remaining::After(BEFORE_RENUMBERING));
        }
        for (_, retry_at) in self.retries.refused.values() {
            remaining = remaining.min(Remaining::After(
                clock::left(*retry_at).max(BEFORE_RENUMBERING),
            ));
        }
        Ok(remaining)
    }

    /// The released pods are listed after the gated ones. If the first patch is stored, nobody has
    /// released a pod between the two lists.
    fn release(&mut self, owner: &Owner, group: &[GatedPod]) -> Result<Remaining, ApiError> {
        let mut released = Vec::new();
        if group.iter().any(|it| matches!(it.split, Ok(Some(_)))) {
            released = owner.list_released(self.pods)?;
            // A copied pod can have a pool's label while it still waits.
            released.retain(|it| group.iter().all(|gated| gated.pod.text("name") != it.name));
        }
        let closed = self.closed_pools(group)?;
        let now = clock::since_epoch().as_secs();
        let namespace = self.pods.namespace;
        let is_closed = |pool: &str| {
            closed
                .closed_since(owner.key(namespace, pool), now)
                .is_some()
        };
        let mut counted: Option<(&ResolvedSplit, Occupancy)> = None;
        for (number, gated) in group.iter().enumerate() {
            if number > 0 && self.is_over() {
                return Ok(Remaining::After(Duration::ZERO));
            }
            let pod = &gated.pod;
            self.report_long_wait(gated);
            let split = match &gated.split {
                Ok(split) => split.as_ref(),
                Err(_) if gated.waited >= LONG_WAIT => None,
                Err(why) => {
                    log::warn!(namespace = self.pods.namespace, name = pod.text("name"); "a gated pod cannot be judged yet: {why}");
                    return Ok(Remaining::After(UNDECIDED_RETRY));
                }
            };
            let mut place = None;
            if let Some(split) = split {
                if counted.as_ref().is_none_or(|(known, _)| *known != split) {
                    counted = Some((split, self.occupancy(split, &released)?));
                }
                let open = split.open_to(&pod.json);
                let instead_of = |pool| {
                    let other = split.instead_of(pool, is_closed);
                    if open.contains(&other) { other } else { pool }
                };
                place = counted
                    .as_ref()
                    .and_then(|(_, it)| it.next(&open, instead_of));
            }
            let (Some((split, occupancy)), Some((pool, slot))) = (&mut counted, place) else {
                match self.send_release(pod, &patches::lift(&pod.json), "unplaced")? {
                    Patched::Stored | Patched::Refused(_) => continue,
                    Patched::Conflict => return Ok(Remaining::Conflict),
                }
            };
            match self.send_release(pod, &patches::place(pod, split, pool, slot), "placed")? {
                Patched::Stored => {}
                Patched::Conflict => return Ok(Remaining::Conflict),
                Patched::Refused(_) => continue,
            }
            // A pod with no room for its cost still takes its slot, or the next would be offered it.
            occupancy.add(Some(pool), Some(slot));
            released.push(ReleasedPod {
                name: pod.text("name").to_owned(),
                pool: split.name(pool).to_owned(),
                slot: Some(slot),
                has_room_for_cost: pod.has_room_for_cost(),
            });
        }
        if counted.is_some_and(|(_, occupancy)| !occupancy.renumbering().is_empty()) {
            self.to_renumber.insert(owner.clone());
        }
        Ok(Remaining::Nothing)
    }

    /// It is read after the pods were listed, so it has the closure that any of them replaces a pod for.
    fn closed_pools(&self, group: &[GatedPod]) -> Result<ClosedPools, ApiError> {
        let mut pools = group
            .iter()
            .flat_map(|it| it.split.iter().flatten())
            .flat_map(|split| &split.pools);
        match &self.controller.closed_pools {
            Some(map) if pools.any(|pool| pool.fallback.is_some()) => {
                map.read(&self.controller.client, Instant::now() + self.pods.timeout)
            }
            Some(_) | None => Ok(ClosedPools::default()),
        }
    }

    /// Returns whether that is done, or has to wait for the next resync.
    fn renumber(&mut self, owner: &Owner) -> Result<bool, ApiError> {
        let released = owner.list_released(self.pods)?;
        let view = Some(&self.resolver.policies.pod_view);
        let Some(first) = released.first() else {
            return Ok(true);
        };
        let Some(example) = self.pods.find(&first.name, view)? else {
            return Ok(false);
        };
        let deadline = Instant::now() + self.pods.timeout;
        let Ok(Some(split)) = self.resolver.split_of(&example, deadline) else {
            return Ok(true);
        };
        let mut has_begun = false;
        for (index, slot) in self.occupancy(&split, &released)?.renumbering() {
            let Some(listed) = released.get(index).filter(|it| it.has_room_for_cost) else {
                continue;
            };
            if std::mem::replace(&mut has_begun, true) && self.is_over() {
                return Ok(false);
            }
            let Some(pod) = self.pods.find(&listed.name, None)? else {
                return Ok(false);
            };
            let pod = SlimPod::of(&pod);
            match self.send(&pod, &patches::renumber(&pod, slot))? {
                Patched::Stored => {}
                Patched::Conflict => return Ok(false),
                Patched::Refused(error) => {
                    self.report_refusal(&pod, &error);
                    break;
                }
            }
        }
        Ok(true)
    }

    fn occupancy(
        &self,
        split: &ResolvedSplit,
        released: &[ReleasedPod],
    ) -> Result<Occupancy, ApiError> {
        let view = &self.resolver.policies.pod_view;
        let mut occupancy = Occupancy::new(split.slots());
        for (pool, pod) in released::pools_in(split, released, self.pods, view)?
            .into_iter()
            .zip(released)
        {
            occupancy.add(pool, pod.slot);
        }
        Ok(occupancy)
    }

    /// `outcome` is what the metric calls a patch that is stored.
    fn send_release(
        &mut self,
        pod: &SlimPod,
        operations: &Json,
        outcome: &str,
    ) -> Result<Patched, ApiError> {
        let patched = self.send(pod, operations)?;
        let namespace = self.pods.namespace;
        let uid = pod.text("uid");
        match &patched {
            Patched::Stored => {
                metrics::SPLIT_RELEASES.add(&[outcome], 1.0);
                self.controller
                    .late_queue
                    .add_after(namespace, late::FIRST_INTERVAL);
                self.retries.refused.remove(uid);
                lock(&self.controller.status).last_release = Some(Instant::now());
                update_status(self.controller, namespace, |status| {
                    status.failing_since = None;
                    status.waiting = status.waiting.saturating_sub(1);
                    if status.waiting == 0 {
                        status.longest_wait = Duration::ZERO;
                    }
                });
            }
            Patched::Conflict => {}
            Patched::Refused(error) => {
                let earlier = self.retries.refused.get(uid).map_or(0, |(count, _)| *count);
                let retry_at =
                    Instant::now() + doubled(REFUSAL_BACKOFF, earlier).min(MAX_REFUSAL_BACKOFF);
                self.retries
                    .refused
                    .insert(uid.to_owned(), (earlier.saturating_add(1), retry_at));
                if earlier == 0 {
                    self.report_refusal(pod, error);
                    // A denial is about this pod. A server's error may await every pod here.
                    if error.status >= Some(500) {
                        note_failure(self.controller, namespace, error);
                    }
                }
            }
        }
        Ok(patched)
    }

    /// Another webhook can deny with any status, 404 and 409 among them. So it is the pod that tells a
    /// conflict from a refusal, and not the status.
    fn send(&self, pod: &SlimPod, operations: &Json) -> Result<Patched, ApiError> {
        let error = match self.pods.patch(&pod.json, operations) {
            Ok(()) => return Ok(Patched::Stored),
            Err(error) if error.status.is_none() => return Err(error),
            Err(error) => error,
        };
        let now = self.pods.find(pod.text("name"), None)?.unwrap_or_default();
        if now.get("metadata").text("resourceVersion") == pod.text("resourceVersion") {
            return Ok(Patched::Refused(error));
        }
        metrics::SPLIT_CONFLICTS.add(&[], 1.0);
        Ok(Patched::Conflict)
    }

    fn report_refusal(&self, pod: &SlimPod, error: &ApiError) {
        log::warn!(namespace = self.pods.namespace, name = pod.text("name"), status = error.status; "the patch of a split's pod was refused");
        metrics::SPLIT_RELEASES.add(&["refused"], 1.0);
        lock(&self.controller.status).doubts_rights = true;
        let message = format!("podberth's patch was refused: {error}");
        self.pods.warn(&pod.json, "SplitRefused", &message);
    }

    /// For a pod that is stuck, and not just at the end of a long line.
    fn report_long_wait(&mut self, gated: &GatedPod) {
        let uid = gated.pod.text("uid");
        let is_stuck = self.retries.refused.contains_key(uid) || self.retries.failures_in_a_row > 0;
        if gated.waited >= LONG_WAIT && is_stuck && self.retries.reported.insert(uid.to_owned()) {
            let message = "this pod has waited over a minute for its pool; `podberth ungate` lets it go without one";
            self.pods.warn(&gated.pod.json, "SplitWaiting", message);
        }
    }

    fn is_over(&self) -> bool {
        let elapsed = self.started.elapsed();
        elapsed > MAX_RECONCILE_TIME
            || (elapsed > MAX_RECONCILE_TIME_UNDER_BACKLOG && self.controller.queue.has_backlog())
    }
}

pub fn note_failure(controller: &Controller, namespace: &str, error: &ApiError) {
    lock(&controller.status).doubts_rights = true;
    update_status(controller, namespace, |status| {
        if status.failing_since.is_none() {
            log::warn!(namespace, status = error.status; "gated pods cannot be released here");
            status.failing_since = Some(Instant::now());
        }
    });
}

fn update_status(
    controller: &Controller,
    namespace: &str,
    change: impl FnOnce(&mut NamespaceStatus),
) {
    if let Some(status) = lock(&controller.status).namespaces.get_mut(namespace) {
        change(status);
    }
}

pub fn doubled(first: Duration, times: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times))
}
