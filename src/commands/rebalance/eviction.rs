//! Carries out moves: reopen the pool, evict the pods, and wait for those that replace them.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use super::owner::{Owner, is_ready};
use crate::cluster::{ApiError, CALL_TIMEOUT, Client, Method, address};
use crate::controller::closed_pools::ClosedPoolsMap;
use crate::controller::pods::{self, Pods};
use crate::document::{Json, View};
use crate::kube::meta::duration;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::controller_uid;
use crate::kube::pod::accessors::condition;
use crate::preview::rebalance::Move;
use crate::split::{self, PoolKey};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A budget's status, and an owner's, take a moment to count the pod that the last move has made.
const STATUS_PATIENCE: Duration = Duration::from_secs(10);

/// What moves are made with.
pub struct Evictor<'e> {
    client: &'e Client,
    closed_pools: Option<ClosedPoolsMap>,
    /// How long to wait for a new pod to be ready.
    timeout: Duration,
    is_dry_run: bool,
    /// The pods that may still be stopping.
    evicted: Vec<Json<'static>>,
}

/// How many pods were moved, and the names of the pods that have come.
#[derive(Default)]
pub struct Moved {
    pub count: usize,
    pub replacements: Vec<String>,
}

/// Why a workload must be left as it now is.
pub struct Stop(pub String);

impl<'e> Evictor<'e> {
    pub fn new(
        client: &'e Client,
        mut closed_pools: Option<ClosedPoolsMap>,
        timeout: Duration,
        is_dry_run: bool,
    ) -> Self {
        if let Some(map) = closed_pools.as_mut().filter(|_| is_dry_run) {
            map.path += "?dryRun=All";
        }
        Self {
            client,
            closed_pools,
            timeout,
            is_dry_run,
            evicted: Vec::new(),
        }
    }

    /// The steps are of one workload: one for a bound pod, or any number for unbound ones. A dry run makes the same
    /// checks and requests.
    pub fn make(&mut self, namespace: &str, steps: &[Move]) -> Result<Moved, Stop> {
        let pods = Pods::new(self.client, namespace, CALL_TIMEOUT);
        let mut before = None;
        let mut made = Vec::new();
        for step in steps {
            let found = pods.find(&step.pod, Some(&View::Whole))?;
            // The next reading of the cluster has the pod as it now is.
            let Some(pod) =
                found.filter(|it| it.at(&["spec", "nodeName"]).is_null() != step.is_bound)
            else {
                continue;
            };
            if before.is_none() {
                before = Some(self.owner_at_rest(&pod, step)?);
            }
            if before
                .as_ref()
                .is_some_and(|owner| owner.has_newer_template(&pod))
            {
                return Err(Stop(
                    "its template has changed since its pods were made".to_owned(),
                ));
            }
            self.reopen(&pod, &step.to)?;
            if self.evict(&pods, &pod)? {
                made.push((pod, step));
            }
        }
        let mut moved = Moved {
            count: made.len(),
            ..Moved::default()
        };
        if let (Some(before), Some((example, _)), false) = (before, made.first(), self.is_dry_run) {
            self.evicted.extend(made.iter().map(|(pod, _)| pod.clone()));
            let pools: Vec<&str> = made.iter().map(|(_, step)| &*step.to).collect();
            moved.replacements = self.await_replacements(example, &before, &pools)?;
        }
        Ok(moved)
    }

    /// Pods that are stopping hold their room. Returns whether there were any.
    pub fn await_evicted(&mut self) -> bool {
        let started = Instant::now();
        let is_there = |pod: &Json<'static>| {
            let stored = self.client.read_object(&path_of(pod));
            stored.is_ok_and(|stored| stored.is_some_and(|it| uid(&it) == uid(pod)))
        };
        for pod in &self.evicted {
            while started.elapsed() < self.timeout && is_there(pod) {
                thread::sleep(POLL_INTERVAL);
            }
        }
        !std::mem::take(&mut self.evicted).is_empty()
    }

    /// A running pod is evicted only while all the others are available.
    fn owner_at_rest(&self, pod: &Json, step: &Move) -> Result<Owner, Stop> {
        let started = Instant::now();
        loop {
            let owner = Owner::of(pod, self.client)?;
            if !step.is_bound || self.is_dry_run || owner.is_available() {
                return Ok(owner);
            }
            if !owner.is_ready() || started.elapsed() > owner.min_ready() + STATUS_PATIENCE {
                return Err(Stop("not all of its pods are available".to_owned()));
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn reopen(&self, pod: &Json, pool: &str) -> Result<(), Stop> {
        let Some(map) = &self.closed_pools else {
            return Ok(());
        };
        let owner = controller_uid(pod);
        let key = PoolKey {
            namespace: pod.get("metadata").text("namespace"),
            owner: &owner,
            pool,
        };
        let reopened = map.change(self.client, Instant::now() + CALL_TIMEOUT, |record| {
            record.reopen(key);
            Ok(())
        });
        reopened.map_err(|error| Stop(format!("pool {pool} cannot be opened: {error}")))
    }

    /// Returns whether it did. If not, the pod has changed since it was read.
    fn evict(&self, pods: &Pods, pod: &Json) -> Result<bool, Stop> {
        let metadata = pod.get("metadata");
        let name = metadata.text("name");
        let mut eviction = Json::object([
            ("apiVersion", "policy/v1".into()),
            ("kind", "Eviction".into()),
        ]);
        eviction.set_at(&["metadata", "name"], name.into());
        eviction.set("deleteOptions", pods::if_unchanged(pod));
        let path = path_of(pod)
            + if self.is_dry_run {
                "/eviction?dryRun=All"
            } else {
                "/eviction"
            };
        let started = Instant::now();
        loop {
            let sent = self.client.request(
                Method::Post,
                &path,
                &eviction,
                Instant::now() + CALL_TIMEOUT,
            );
            let Err(error) = sent else {
                return Ok(true);
            };
            let now = pods.find(name, None)?.unwrap_or_default();
            if error.status.is_some()
                && now.get("metadata").text("resourceVersion") != metadata.text("resourceVersion")
            {
                return Ok(false);
            }
            if error.status != Some(429) || started.elapsed() > STATUS_PATIENCE {
                return Err(Stop(format!(
                    "its pod {name} cannot be evicted: {}",
                    error.message
                )));
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Until the owner has all its pods again, and the new ones are available. Returns their names.
    fn await_replacements(
        &self,
        old: &Json,
        before: &Owner,
        pools: &[&str],
    ) -> Result<Vec<String>, Stop> {
        let known: HashSet<&str> = before.pods.iter().map(uid).collect();
        let started = Instant::now();
        // The owner's status may be from before the eviction, so the time is kept here too.
        let mut ready_since: Option<Instant> = None;
        let mut last_word = String::new();
        while ready_since.is_some() || started.elapsed() < self.timeout {
            thread::sleep(POLL_INTERVAL);
            let owner = match Owner::of(old, self.client) {
                Ok(owner) => owner,
                Err(error) => {
                    (ready_since, last_word) = (None, error.to_string());
                    continue;
                }
            };
            let new: Vec<_> = owner
                .pods
                .iter()
                .filter(|it| !known.contains(uid(it)))
                .collect();
            // After a change of scale, other pools are due pods too.
            let is_astray = |pod: &&&Json<'static>| {
                !split::is_gated(pod) && !pools.contains(&split::pool_of(pod).unwrap_or_default())
            };
            let to = pools.first().unwrap_or(&"");
            if let Some(pod) = new
                .iter()
                .find(is_astray)
                .filter(|_| owner.replicas() == before.replicas() && new.len() <= pools.len())
            {
                let actual = split::pool_of(pod).unwrap_or("no pool");
                return Err(Stop(format!(
                    "its new pod {} went to {actual}, and not to {to}",
                    name(pod)
                )));
            }
            // After a scale-down, no replacement may be due.
            let is_whole = new.len() >= pools.len() || owner.pods.len() >= owner.replicas();
            if !is_whole || !new.iter().all(|it| is_ready(it)) {
                let said = new
                    .iter()
                    .map(|it| condition(it.get("status"), "PodScheduled").text("message"));
                (ready_since, last_word) = (None, said.max().unwrap_or_default().to_owned());
            } else if new.is_empty()
                || ready_since.get_or_insert(Instant::now()).elapsed() >= owner.min_ready()
            {
                return Ok(new.iter().map(|it| name(it).to_owned()).collect());
            }
        }
        let pool = pools.first().unwrap_or(&"");
        let why = format!(
            "no new pod was ready in {pool} within {}. {last_word}",
            duration::text(self.timeout)
        );
        Err(Stop(why.trim_end().to_owned()))
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self(format!("it cannot be read: {error}"))
    }
}

fn path_of(pod: &Json) -> String {
    let metadata = pod.get("metadata");
    address::of(Kind::Pod, metadata.text("namespace"), metadata.text("name"))
}

fn uid<'p>(pod: &'p Json<'static>) -> &'p str {
    pod.get("metadata").text("uid")
}

fn name<'p>(pod: &'p Json<'static>) -> &'p str {
    pod.get("metadata").text("name")
}
