//! The controller's threads, and what a worker does around one reconcile.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::apply::{Applier, doubled};
use super::closed_pools::ClosedPoolsMap;
use super::gated::{Resolver, WAITING};
use super::pods::{PROMPT_TIMEOUT, Pods};
use super::reconcile::{Reconcile, Remaining};
use super::state::{Controller, FIRST_DELAY, FIRST_INTERVAL, Retries, Status};
use super::sweep;
use super::unschedulable::LONGEST_INTERVAL;
use super::work_queue::{Pace, Requeue, WorkQueue};
use crate::cluster::{Client, Cluster};
use crate::policy::PolicySet;
use crate::system::clock::{self, jittered};
use crate::system::threads::{self, Swap, lock};

const WORKERS: usize = 8;
/// The API server waits at most 30 s for a webhook. A pod can be stored that long after we saw it.
const LONGEST_ADMISSION: Duration = Duration::from_secs(35);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Another replica is at work, and may stop at any time.
const MAX_CONFLICT_BACKOFF: Duration = Duration::from_secs(1);
const MAX_FAILURE_BACKOFF: Duration = Duration::from_secs(8);

pub fn start(
    policies: &Arc<Swap<PolicySet>>,
    cluster: &Arc<Cluster>,
    client: &Arc<Client>,
    closed_pools: Option<String>,
) -> io::Result<Arc<Controller>> {
    let closed_pools = closed_pools.map(|name| ClosedPoolsMap::new(&name, client));
    let controller = Arc::new(Controller {
        policies: Arc::clone(policies),
        cluster: Arc::clone(cluster),
        client: Arc::clone(client),
        closed_pools,
        queue: WorkQueue::new(WORKERS),
        status: Mutex::new(Status {
            doubts_rights: true,
            ..Status::default()
        }),
    });
    for _ in 0..WORKERS {
        let controller = Arc::clone(&controller);
        threads::spawn_vital("split", move || work(&controller))?;
    }
    let sweeper = Arc::clone(&controller);
    threads::spawn_vital("split sweep", move || sweep::run(&sweeper))?;
    Ok(controller)
}

fn work(controller: &Controller) {
    loop {
        let (namespace, pace) = controller.queue.take();
        let timeout = match pace {
            Pace::Prompt => PROMPT_TIMEOUT,
            Pace::Slow => LONGEST_ADMISSION,
        };
        let requeue = work_on(
            controller,
            &Pods::new(&controller.client, &namespace, timeout),
        );
        controller.queue.done(&namespace, &requeue);
    }
}

/// Each half of a reconcile is done only when it is due, so that neither pays for the other's list.
fn work_on(controller: &Controller, pods: &Pods) -> Requeue {
    let namespace = pods.namespace;
    let policies = controller.policies.get();
    let mut reconcile = Reconcile {
        applier: Applier {
            controller,
            pods,
            retries: Retries::default(),
        },
        resolver: Resolver {
            policies: &policies,
            cluster: &controller.cluster,
        },
        started: Instant::now(),
        to_renumber: HashSet::new(),
    };
    let backoff = release_if_due(&mut reconcile);
    move_on_if_due(&mut reconcile);

    let mut status = lock(&controller.status);
    let own = status.namespaces.get(namespace);
    let due = own
        .into_iter()
        .flat_map(|it| [it.check_gated_at, it.check_unbound_at])
        .flatten()
        .min();
    if due.is_none() {
        status.namespaces.remove(namespace);
    }
    Requeue {
        after: due.map(clock::left),
        backoff,
        pace: pods.pace(),
    }
}

/// Returns for how long the namespace is to be left alone.
fn release_if_due(reconcile: &mut Reconcile) -> Duration {
    let Applier {
        controller, pods, ..
    } = reconcile.applier;
    let started = reconcile.started;
    let mut labels = None;
    controller.update_status(pods.namespace, |own| {
        if own.check_gated_at.take_if(|at| *at <= started).is_some() {
            labels = Some(if since(own.unlabelled_at).is_some() {
                ""
            } else {
                WAITING
            });
            reconcile.applier.retries = std::mem::take(&mut own.retries);
            reconcile.to_renumber = std::mem::take(&mut own.to_renumber);
        }
    });
    let Some(labels) = labels else {
        return Duration::ZERO;
    };
    let result = reconcile.release_all(labels);

    let mut retries = std::mem::take(&mut reconcile.applier.retries);
    let longest_backoff = match &result {
        Ok(Remaining::Nothing | Remaining::After(_)) => Duration::ZERO,
        Ok(Remaining::Conflict) => MAX_CONFLICT_BACKOFF,
        Err(_) => MAX_FAILURE_BACKOFF,
    };
    let backoff = jittered(doubled(FIRST_BACKOFF, retries.failures_in_a_row).min(longest_backoff));
    retries.failures_in_a_row = if backoff.is_zero() {
        0
    } else {
        retries.failures_in_a_row.saturating_add(1)
    };
    let for_work = match &result {
        Ok(Remaining::Nothing) => None,
        Ok(Remaining::After(delay)) => Some(*delay),
        Ok(Remaining::Conflict) | Err(_) => Some(backoff),
    };
    if let Err(error) = &result {
        controller.note_failure(pods.namespace, error);
    }
    controller.update_status(pods.namespace, |own| {
        own.reconciled_at = Some(started);
        own.retries = retries;
        own.to_renumber.extend(reconcile.to_renumber.drain());
        // A pod that admission announced may not be stored yet, so the namespace is polled at growing
        // intervals.
        let for_new_pods = since(own.gated_at).map(|elapsed| elapsed.max(FIRST_DELAY));
        if let Some(delay) = for_work.into_iter().chain(for_new_pods).min() {
            own.check_gated_by(Instant::now() + delay);
        }
    });
    backoff
}

fn move_on_if_due(reconcile: &mut Reconcile) {
    let Applier {
        controller, pods, ..
    } = reconcile.applier;
    let mut before = None;
    controller.update_status(pods.namespace, |own| {
        if own
            .check_unbound_at
            .take_if(|at| *at <= Instant::now())
            .is_some()
        {
            before = Some(std::mem::take(&mut own.unbound.observations));
        }
    });
    let Some(before) = before else {
        return;
    };
    let result = reconcile.move_on(&before);
    if let Err(error) = &result {
        log::warn!(namespace = pods.namespace, status = error.status; "a split's unbound pods cannot be listed");
    }
    controller.update_status(pods.namespace, |own| {
        let again_in = match result {
            Ok((unbound, again_in)) => {
                own.unbound = unbound;
                again_in
            }
            Err(_) => {
                own.unbound.observations = before;
                Some(LONGEST_INTERVAL)
            }
        };
        // A pod that was placed at admission may not be stored yet.
        let for_new_pods = since(own.gated_at).map(|elapsed| (2 * elapsed).max(FIRST_INTERVAL));
        if let Some(delay) = again_in.into_iter().chain(for_new_pods).min() {
            own.check_unbound_by(Instant::now() + delay);
        }
    });
}

/// How long ago admission saw a pod, unless that has surely been stored or refused by now.
fn since(seen_at: Option<Instant>) -> Option<Duration> {
    seen_at
        .map(|at| at.elapsed())
        .filter(|elapsed| *elapsed < LONGEST_ADMISSION)
}
