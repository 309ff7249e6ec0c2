//! The loop's thread: it looks where admission says to, and now and then sweeps the cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::agenda::Agenda;
use super::pods::list_pods;
use super::tend::{self, Leftover, Look};
use crate::cluster::{ApiError, Client, Cluster, Detail, WarningEvent};
use crate::document::Json;
use crate::kube::field::POD;
use crate::kube::meta::OBJECT;
use crate::policy::PolicySet;
use crate::split::{self, RULE_LABEL, release};
use crate::system::random::jittered;
use crate::system::sync::Swap;
use crate::system::threads;
use crate::telemetry::metrics;

/// Usually there are none.
const WAITING: &str = "podberth/split,!podberth/pool";
/// Less its jitter, this is still under two requests a minute.
const SWEEP_INTERVAL: Duration = Duration::from_secs(42);
/// A scale-down that readiness decided leaves holes in the slots, and gates no pod.
const SWEEPS_PER_RENUMBERING: usize = 30;
const RETRY: Duration = Duration::from_secs(2);
const AFTER_A_CONFLICT: Duration = Duration::from_millis(250);
const LONG_WAIT: Duration = Duration::from_secs(60);
const MAX_EVENTS_PER_SWEEP: usize = 20;

/// The loop's own state.
struct ReleaseLoop {
    policies: Arc<Swap<PolicySet>>,
    cluster: Arc<Cluster>,
    client: Arc<Client>,
    agenda: Arc<Agenda>,
    next_sweep: Instant,
    sweeps: usize,
    has_rights: bool,
    is_failing: bool,
    /// Those where patches were sent, and so the costs may have to be checked.
    unsettled: HashSet<String>,
    refused: HashSet<String>,
    /// By namespace: how many pods were waiting at the last look, and for how long the oldest.
    waiting: BTreeMap<String, (usize, Duration)>,
}

pub fn start(
    policies: Arc<Swap<PolicySet>>,
    cluster: Arc<Cluster>,
    client: Arc<Client>,
) -> io::Result<Arc<Agenda>> {
    let agenda = Arc::new(Agenda::default());
    let mut state = ReleaseLoop {
        policies,
        cluster,
        client,
        agenda: Arc::clone(&agenda),
        next_sweep: Instant::now(),
        sweeps: 0,
        has_rights: false,
        is_failing: false,
        unsettled: HashSet::new(),
        refused: HashSet::new(),
        waiting: BTreeMap::new(),
    };
    threads::spawn_vital("split", move || {
        loop {
            state.step()
        }
    })?;
    Ok(agenda)
}

impl ReleaseLoop {
    fn step(&mut self) {
        let done = if Instant::now() >= self.next_sweep {
            self.sweep()
        } else if let Some(namespace) = self.agenda.next() {
            self.look(&namespace)
                .inspect_err(|_| self.agenda.look_again(&namespace, jittered(RETRY)))
        } else if self.is_failing {
            return;
        } else {
            Ok(())
        };
        if let Err(error) = &done {
            if !self.is_failing {
                log::warn!("the loop that releases split pods is failing: {error}");
            }
            self.has_rights &= error.status != Some(403);
            self.next_sweep = self.next_sweep.min(Instant::now() + SWEEP_INTERVAL / 8);
        }
        self.is_failing = done.is_err();
        if !self.has_rights || !self.is_failing {
            self.agenda.set_well(self.has_rights);
        }
        metrics::SPLIT_WAITING.set(
            &[],
            self.waiting.values().map(|(count, _)| count).sum::<usize>() as f64,
        );
        metrics::SPLIT_OLDEST.set(
            &[],
            self.waiting
                .values()
                .map(|(_, age)| age.as_secs())
                .max()
                .unwrap_or(0) as f64,
        );
    }

    /// Finds what a dead replica has left.
    fn sweep(&mut self) -> Result<(), ApiError> {
        self.next_sweep = Instant::now() + jittered(SWEEP_INTERVAL);
        if !self.has_rights {
            self.has_rights = self
                .client
                .may("patch", "pods", Instant::now() + 2 * RETRY)?;
        }
        if !self.has_rights {
            return Err(ApiError::forbidden(
                "podberth may not patch pods; components/split grants that",
            ));
        }
        self.refused.clear();
        let overdue = self.count_waiting("")?;
        for namespace in self.waiting.keys() {
            self.agenda.look_again(namespace, Duration::ZERO);
        }
        for pod in overdue {
            let metadata = pod.get("metadata");
            let message = "this pod has waited over a minute for its pool; `podberth ungate` lets it go without one";
            WarningEvent {
                kind: "Pod",
                metadata,
                reason: "SplitWaiting",
                message,
                occasion: metadata.text("uid"),
            }
            .send(&self.client);
        }
        self.sweeps += 1;
        if self.sweeps.is_multiple_of(SWEEPS_PER_RENUMBERING) {
            self.find_holes()?;
        }
        Ok(())
    }

    /// In one namespace, or with none in all. Returns some of the pods that have waited long.
    fn count_waiting(&mut self, namespace: &str) -> Result<Vec<Json<'static>>, ApiError> {
        let (mut found, mut overdue) = (BTreeMap::<String, (usize, Duration)>::new(), Vec::new());
        list_pods(
            &self.client,
            namespace,
            WAITING,
            Detail::Whole,
            &POD,
            |pod| {
                if !split::is_gated(&pod) {
                    return;
                }
                let (count, oldest) = found
                    .entry(pod.get("metadata").text("namespace").to_owned())
                    .or_default();
                (*count, *oldest) = (*count + 1, tend::age(&pod).max(*oldest));
                if tend::age(&pod) > LONG_WAIT && overdue.len() < MAX_EVENTS_PER_SWEEP {
                    overdue.push(pod);
                }
            },
        )?;
        self.waiting
            .retain(|other, _| !namespace.is_empty() && other != namespace);
        self.waiting.extend(found);
        Ok(overdue)
    }

    fn find_holes(&mut self) -> Result<(), ApiError> {
        let mut groups: BTreeMap<(String, String), BTreeSet<usize>> = BTreeMap::new();
        list_pods(
            &self.client,
            "",
            RULE_LABEL,
            Detail::Metadata,
            &OBJECT,
            |pod| {
                let group = (
                    pod.get("metadata").text("namespace").to_owned(),
                    tend::controller_of(&pod),
                );
                groups
                    .entry(group)
                    .or_default()
                    .extend(release::slot_of(&pod));
            },
        )?;
        for ((namespace, _), slots) in groups {
            if slots.last().is_some_and(|last| *last >= slots.len()) {
                self.agenda.look_again(&namespace, Duration::ZERO);
                self.unsettled.insert(namespace);
            }
        }
        Ok(())
    }

    fn look(&mut self, namespace: &str) -> Result<(), ApiError> {
        self.count_waiting(namespace)?;
        if !self.waiting.contains_key(namespace) && !self.unsettled.contains(namespace) {
            return Ok(());
        }
        let policies = self.policies.get();
        let mut look = Look {
            policies: &policies,
            cluster: &self.cluster,
            client: &self.client,
            agenda: &self.agenda,
            refused: &mut self.refused,
        };
        let pause = match look.tend(namespace)? {
            Leftover::Nothing => {
                self.unsettled.remove(namespace);
                return Ok(());
            }
            Leftover::Undecided => RETRY,
            Leftover::Contested => AFTER_A_CONFLICT,
            Leftover::More => AFTER_A_CONFLICT / 8,
        };
        self.unsettled.insert(namespace.to_owned());
        self.agenda.look_again(namespace, jittered(pause));
        Ok(())
    }
}
