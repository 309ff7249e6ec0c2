//! Carries out what was decided, and tells how it went: in Events, metrics and the log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::decide::{Action, RecordChange};
use super::observed::{Next, Outlook};
use super::patches::{self, SlimPod};
use super::pods::Pods;
use super::state::{Controller, FIRST_INTERVAL, Observation, Retries};
use super::unschedulable::{Group, LONGEST_INTERVAL, Unschedulable, UnschedulablePod};
use crate::cluster::ApiError;
use crate::document::Json;
use crate::kube::meta::duration;
use crate::system::clock;
use crate::system::threads::lock;
use crate::telemetry::metrics;

const REFUSAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_REFUSAL_BACKOFF: Duration = Duration::from_secs(30);
/// A pod for which nothing can be done is decided on again so often.
const STAY_INTERVAL: Duration = Duration::from_secs(30);

/// What the writes in one namespace are made with.
pub struct Applier<'a> {
    pub controller: &'a Controller,
    pub pods: &'a Pods<'a>,
    pub retries: Retries,
}

/// How a patch ended, if the API server answered.
pub enum Patched {
    Stored,
    /// The pod has changed since it was listed.
    Conflict,
    Refused(ApiError),
}

/// The last change to the record, and how it went. An owner's pods mostly need the same one.
pub type Stored = Option<(RecordChange, Result<(), String>)>;

impl Applier<'_> {
    /// `outcome` is what the metric calls a patch that is stored.
    pub fn release(
        &mut self,
        pod: &SlimPod,
        operations: &Json,
        outcome: &str,
    ) -> Result<Patched, ApiError> {
        let patched = self.patch(&pod.json, operations)?;
        let namespace = self.pods.namespace;
        let uid = pod.text("uid");
        match &patched {
            Patched::Stored => {
                metrics::SPLIT_RELEASES.add(&[outcome], 1.0);
                self.retries.refused.remove(uid);
                lock(&self.controller.status).last_release = Some(Instant::now());
                self.controller.update_status(namespace, |status| {
                    status.check_unbound_by(Instant::now() + FIRST_INTERVAL);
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
                        self.controller.note_failure(namespace, error);
                    }
                }
            }
        }
        Ok(patched)
    }

    pub fn renumber(&self, pod: &SlimPod, slot: usize) -> Result<Patched, ApiError> {
        let patched = self.patch(&pod.json, &patches::renumber(pod, slot))?;
        if let Patched::Refused(error) = &patched {
            self.report_refusal(pod, error);
        }
        Ok(patched)
    }

    /// For a pod that is stuck at the gate, and not just at the end of a long line.
    pub fn report_long_wait(&mut self, pod: &SlimPod) {
        let uid = pod.text("uid");
        let is_stuck = self.retries.refused.contains_key(uid) || self.retries.failures_in_a_row > 0;
        if is_stuck && self.retries.reported.insert(uid.to_owned()) {
            let message = "this pod has waited over a minute for its pool; `podberth ungate` lets it go without one";
            self.pods.warn(&pod.json, "SplitWaiting", "", message);
        }
    }

    /// Acts on one unschedulable pod. Its Event comes last, so that it says what did happen.
    pub fn move_on(
        &self,
        action: Action,
        group: &Group,
        stored: &mut Stored,
        found: &mut Unschedulable,
    ) {
        let (Action::Report { waiting, outlook }
        | Action::Tolerate {
            waiting, outlook, ..
        }
        | Action::Replace {
            waiting, outlook, ..
        }) = &action
        else {
            return;
        };
        let Some(pod) = group.pods.get(*waiting) else {
            return;
        };
        let moved = match &action {
            Action::Tolerate { .. } => self.tolerate(pod),
            Action::Replace { change, .. } => self
                .record(change, &group.owner.uid, stored)
                .and_then(|()| self.delete(pod)),
            Action::Report { .. } | Action::Release { .. } | Action::Renumber { .. } => Ok(false),
        };
        let mut outlook = outlook.clone();
        let Some(observation) = found
            .unbound
            .observations
            .get_mut(pod.json.get("metadata").text("uid"))
        else {
            return;
        };
        let now = clock::since_epoch();
        let wait = match (moved, &outlook.next) {
            (Ok(true), next) => {
                count(pod, &group.split.rule, next);
                FIRST_INTERVAL
            }
            (Ok(false), Next::Stay(_)) => STAY_INTERVAL,
            (Ok(false), _) => (observation.since + outlook.after)
                .saturating_sub(now)
                .clamp(FIRST_INTERVAL, STAY_INTERVAL),
            (Err(why), _) => {
                log::warn!(namespace = self.pods.namespace, name = pod.json.get("metadata").text("name"); "an unschedulable pod does not fall back, as {why}");
                outlook.next = Next::Stay(why);
                LONGEST_INTERVAL
            }
        };
        observation.not_before = now + wait;
        self.report(pod, &outlook, observation, now);
        found.look_again(wait);
    }

    /// This and `delete` return whether they did. If not, the pod has changed, and may have its node.
    fn tolerate(&self, pod: &UnschedulablePod) -> Result<bool, String> {
        match self.patch(&pod.json, &pod.tolerate) {
            Ok(Patched::Stored) => Ok(true),
            Ok(Patched::Conflict) => Ok(false),
            Ok(Patched::Refused(error)) | Err(error) => {
                Err(format!("it cannot be given the toleration: {error}"))
            }
        }
    }

    fn delete(&self, pod: &UnschedulablePod) -> Result<bool, String> {
        match self.pods.delete(&pod.json) {
            Ok(()) => Ok(true),
            Err(error)
                if error.status.is_some() && self.has_changed(&pod.json).unwrap_or(false) =>
            {
                Ok(false)
            }
            Err(error) => Err(format!("it cannot be deleted: {error}")),
        }
    }

    fn record(
        &self,
        change: &RecordChange,
        owner: &str,
        stored: &mut Stored,
    ) -> Result<(), String> {
        if let Some((_, result)) = stored.as_ref().filter(|(last, _)| last == change) {
            return result.clone();
        }
        let mut result = Ok(());
        if let Some(map) = &self.controller.closed_pools {
            let apply = |record: &mut _| {
                change.apply(record, self.pods.namespace, owner, clock::since_epoch())
            };
            result = self
                .pods
                .timed(|deadline| map.change(&self.controller.client, deadline, apply));
        }
        let result = result.map_err(|error| {
            format!(
                "the record of closed pools cannot be written: {}",
                error.message
            )
        });
        *stored = Some((change.clone(), result.clone()));
        result
    }

    /// There is one Event for each thing that is said of a pod, whichever replicas say it.
    fn report(
        &self,
        pod: &UnschedulablePod,
        outlook: &Outlook,
        observation: &mut Observation,
        now: Duration,
    ) {
        if observation.reported.as_ref() == Some(&outlook.next) {
            return;
        }
        let waited = Duration::from_secs(now.saturating_sub(observation.since).as_secs());
        let message = format!(
            "no node in pool {} for {}; {outlook}. {}",
            pod.pool,
            duration::text(waited),
            pod.said
        );
        let mut hasher = DefaultHasher::new();
        outlook.next.hash(&mut hasher);
        if self.pods.warn(
            &pod.json,
            "PoolUnschedulable",
            &format!(".{:x}", hasher.finish()),
            &message,
        ) {
            observation.reported = Some(outlook.next.clone());
        }
    }

    fn patch(&self, pod: &Json, operations: &Json) -> Result<Patched, ApiError> {
        let error = match self.pods.patch(pod, operations) {
            Ok(()) => return Ok(Patched::Stored),
            Err(error) if error.status.is_none() => return Err(error),
            Err(error) => error,
        };
        if !self.has_changed(pod)? {
            return Ok(Patched::Refused(error));
        }
        metrics::SPLIT_CONFLICTS.add(&[], 1.0);
        Ok(Patched::Conflict)
    }

    /// Another webhook can deny with any status, 404 and 409 among them. So it is the pod that tells a
    /// conflict from a refusal, and not the status.
    fn has_changed(&self, pod: &Json) -> Result<bool, ApiError> {
        let listed = pod.get("metadata");
        let now = self
            .pods
            .find(listed.text("name"), None)?
            .unwrap_or_default();
        Ok(now.get("metadata").text("resourceVersion") != listed.text("resourceVersion"))
    }

    fn report_refusal(&self, pod: &SlimPod, error: &ApiError) {
        log::warn!(namespace = self.pods.namespace, name = pod.text("name"), status = error.status; "the patch of a split's pod was refused");
        metrics::SPLIT_RELEASES.add(&["refused"], 1.0);
        lock(&self.controller.status).doubts_rights = true;
        let message = format!("podberth's patch was refused: {error}");
        self.pods.warn(&pod.json, "SplitRefused", "", &message);
    }
}

fn count(pod: &UnschedulablePod, rule: &str, next: &Next) {
    let metadata = pod.json.get("metadata");
    let what = match next {
        Next::Tolerate(_) => "gave an unschedulable pod a toleration, to fall back",
        Next::FallBack(_) => "deleted an unschedulable pod, to fall back",
        Next::Return(_) | Next::PlaceAnew | Next::Stay(_) => {
            "deleted an unschedulable pod, to have it placed anew"
        }
    };
    log::info!(namespace = metadata.text("namespace"), name = metadata.text("name"), pool = pod.pool.as_str(); "{what}");
    if matches!(next, Next::Tolerate(_) | Next::FallBack(_)) {
        metrics::SPLIT_FALLBACKS.add(&[rule, &pod.pool], 1.0);
    }
}

pub fn doubled(first: Duration, times: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times))
}
