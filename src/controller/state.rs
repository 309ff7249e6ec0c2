//! What admission, the sweep and the workers share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::closed_pools::ClosedPoolsMap;
use super::observed::Next;
use super::released::Owner;
use super::work_queue::WorkQueue;
use crate::admit::Gated;
use crate::cluster::{ApiError, Client, Cluster};
use crate::policy::PolicySet;
use crate::policy::action::Action;
use crate::system::threads::{Swap, lock};
use crate::telemetry::metrics;

/// A pod is stored only after its admission, so its namespace is reconciled a little later.
pub const FIRST_DELAY: Duration = Duration::from_millis(30);
/// A namespace with unbound pods is first looked at so soon.
pub const FIRST_INTERVAL: Duration = Duration::from_secs(1);
/// By then, all but a very slow admission has ended.
const USUAL_ADMISSION: Duration = Duration::from_millis(500);
/// For this long calls may fail or hang, before pods stop being gated.
const GRACE: Duration = Duration::from_secs(10);
/// Reviews can name any namespace. The sweep finds what is left out.
const MAX_NAMESPACES: usize = 10_000;

/// The state of this replica's split controller.
pub struct Controller {
    pub(super) policies: Arc<Swap<PolicySet>>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) client: Arc<Client>,
    /// The record of closed pools. `None` without `--split-fallback`.
    pub(super) closed_pools: Option<ClosedPoolsMap>,
    pub(super) queue: WorkQueue,
    pub(super) status: Mutex<Status>,
}

/// A namespace's pods that are in a pool and have no node, at the last check.
#[derive(Default)]
pub struct UnboundPods {
    /// What has been seen of each pod, by its uid.
    pub observations: HashMap<String, Observation>,
    /// Those that have waited too long, by rule and pool.
    pub counts: HashMap<[String; 2], usize>,
}

/// What has been seen of one such pod. Times are since 1970.
#[derive(Clone)]
pub struct Observation {
    /// Since when it has been unschedulable in this pool, or has not.
    pub since: Duration,
    pub is_unschedulable: bool,
    pub pool: String,
    /// What its last Event said would become of it.
    pub reported: Option<Next>,
    /// When it is worth deciding on again.
    pub not_before: Duration,
}

/// How the controller is doing.
#[derive(Default)]
pub struct Status {
    /// Whether the API server last said that podberth may patch pods.
    pub has_rights: bool,
    /// Since when it has not answered that question.
    pub unreachable_since: Option<Instant>,
    /// Set by a failure, which may mean that the rights are gone.
    pub doubts_rights: bool,
    pub last_release: Option<Instant>,
    /// The state of each namespace that is on the queue.
    pub namespaces: HashMap<String, NamespaceStatus>,
}

/// What is known of a namespace between two reconciles.
#[derive(Default)]
pub struct NamespaceStatus {
    /// When admission last saw a pod that will wait, and one that will without our labels.
    pub gated_at: Option<Instant>,
    pub unlabelled_at: Option<Instant>,
    /// When the last finished reconcile began.
    pub reconciled_at: Option<Instant>,
    /// When to look for pods at the gate. `None` if there can be none.
    pub check_gated_at: Option<Instant>,
    pub failing_since: Option<Instant>,
    pub waiting: usize,
    pub longest_wait: Duration,
    /// Owners whose slots may have holes.
    pub to_renumber: HashSet<Owner>,
    pub retries: Retries,
    /// When to look for pods that are in a pool and have no node. `None` if there can be none.
    pub check_unbound_at: Option<Instant>,
    pub unbound: UnboundPods,
}

/// What only the worker that has the namespace reads.
#[derive(Default)]
pub struct Retries {
    /// Reconciles in a row that ended in a conflict or a failure.
    pub failures_in_a_row: u32,
    /// By uid: how often a pod's release was refused, and when to try it again.
    pub refused: HashMap<String, (u32, Instant)>,
    /// The uids of pods that have an Event for their long wait.
    pub reported: HashSet<String>,
}

impl Controller {
    /// Whether a pod that is gated in this namespace now can be expected to be released. No other
    /// namespace has a say in that.
    pub fn may_gate(&self, namespace: &str) -> bool {
        let status = lock(&self.status);
        let failing_since = status
            .namespaces
            .get(namespace)
            .and_then(|it| it.failing_since);
        status.can_patch() && !is_past_grace(failing_since)
    }

    /// Admission calls this for each pod that may be about to wait.
    pub fn expect(&self, gated: &Gated) {
        let now = Some(Instant::now());
        self.enqueue(&gated.namespace, FIRST_DELAY, |status| {
            status.gated_at = now;
            status.check_gated_by(Instant::now() + FIRST_DELAY);
            status.check_unbound_by(Instant::now() + FIRST_INTERVAL);
            if gated.lacks_labels {
                status.unlabelled_at = now;
            }
        });
    }

    pub(super) fn enqueue(
        &self,
        namespace: &str,
        delay: Duration,
        note: impl FnOnce(&mut NamespaceStatus),
    ) {
        let namespaces = &mut lock(&self.status).namespaces;
        if namespaces.len() < MAX_NAMESPACES || namespaces.contains_key(namespace) {
            note(namespaces.entry(namespace.to_owned()).or_default());
            self.queue.add_after(namespace, delay);
        }
    }

    pub(super) fn update_status(&self, namespace: &str, change: impl FnOnce(&mut NamespaceStatus)) {
        if let Some(status) = lock(&self.status).namespaces.get_mut(namespace) {
            change(status);
        }
    }

    pub(super) fn note_failure(&self, namespace: &str, error: &ApiError) {
        lock(&self.status).doubts_rights = true;
        self.update_status(namespace, |status| {
            if status.failing_since.is_none() {
                log::warn!(namespace, status = error.status; "gated pods cannot be released here");
                status.failing_since = Some(Instant::now());
            }
        });
    }

    pub fn falls_back(&self) -> bool {
        self.closed_pools.is_some()
    }

    pub fn report_metrics(&self) {
        let mut late: HashMap<[String; 2], usize> = HashMap::new();
        // Each series starts at zero, or Prometheus would see no increase in the first fallback.
        for rule in self.policies.get().rules() {
            for pool in rule.actions().iter().flat_map(Action::pools) {
                late.insert([rule.id.clone(), pool.name.clone()], 0);
                metrics::SPLIT_FALLBACKS.add(&[&rule.id, &pool.name], 0.0);
            }
        }
        let status = lock(&self.status);
        for (labels, count) in status.namespaces.values().flat_map(|it| &it.unbound.counts) {
            *late.entry(labels.clone()).or_default() += count;
        }
        metrics::SPLIT_UNSCHEDULABLE.set_all(
            late.iter()
                .map(|([rule, pool], count)| ([&**rule, &**pool], *count as f64)),
        );
        let all = status.namespaces.values();
        let failing = all
            .clone()
            .map(|it| it.failing_since)
            .filter(|it| is_past_grace(*it));
        // One namespace's trouble is not the controller's, as long as pods are released elsewhere.
        let all_fail = failing.clone().any(|since| since > status.last_release);
        let longest_wait = all.clone().map(|it| it.longest_wait.as_secs()).max();
        metrics::SPLIT_READY.set(&[], f64::from(status.can_patch() && !all_fail));
        metrics::SPLIT_FAILING.set(&[], failing.count() as f64);
        metrics::SPLIT_WAITING.set(&[], all.map(|it| it.waiting).sum::<usize>() as f64);
        metrics::SPLIT_OLDEST.set(&[], longest_wait.unwrap_or(0) as f64);
    }

    /// Before the process exits: what this replica gated should not have to wait for another's sweep.
    pub fn flush(&self, timeout: Duration) {
        let started = Instant::now();
        let is_done =
            |it: &NamespaceStatus| it.gated_at.map(|at| at + USUAL_ADMISSION) <= it.reconciled_at;
        while started.elapsed() < timeout && !lock(&self.status).namespaces.values().all(is_done) {
            thread::sleep(FIRST_DELAY);
        }
    }
}

impl NamespaceStatus {
    pub fn check_gated_by(&mut self, at: Instant) {
        self.check_gated_at = Some(self.check_gated_at.map_or(at, |known| known.min(at)));
    }

    pub fn check_unbound_by(&mut self, at: Instant) {
        self.check_unbound_at = Some(self.check_unbound_at.map_or(at, |known| known.min(at)));
    }
}

impl Status {
    fn can_patch(&self) -> bool {
        self.has_rights && !is_past_grace(self.unreachable_since)
    }
}

fn is_past_grace(since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() >= GRACE)
}
