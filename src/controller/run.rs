//! The controller's threads, and what a worker does around one reconcile.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::closed_pools::ClosedPoolsMap;
use super::gated::{Resolver, WAITING};
use super::late;
use super::pods::{PROMPT_TIMEOUT, Pods};
use super::reconcile::{self, Reconcile, Remaining};
use super::state::{Controller, FIRST_DELAY, Status};
use super::sweep;
use super::work_queue::{Pace, Requeue, WorkQueue};
use crate::cluster::{Client, Cluster};
use crate::policy::PolicySet;
use crate::system::random::jittered;
use crate::system::sync::{Swap, lock};
use crate::system::threads;

const WORKERS: usize = 8;
/// Late pods have workers of their own, so that watching them never holds up a release.
const LATE_WORKERS: usize = 4;
/// The API server waits at most 30 s for a webhook. A pod can be stored that long after we saw it.
const LONGEST_ADMISSION: Duration = Duration::from_secs(35);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Another replica is at work, and may stop at any time.
const MAX_CONFLICT_BACKOFF: Duration = Duration::from_secs(1);
const MAX_FAILURE_BACKOFF: Duration = Duration::from_secs(8);

pub fn start(
    policies: Arc<Swap<PolicySet>>,
    cluster: Arc<Cluster>,
    client: Arc<Client>,
    closed_pools: Option<ClosedPoolsMap>,
) -> io::Result<Arc<Controller>> {
    let controller = Arc::new(Controller {
        policies,
        cluster,
        client,
        closed_pools,
        queue: WorkQueue::new(WORKERS),
        late_queue: WorkQueue::new(LATE_WORKERS),
        status: Mutex::new(Status {
            doubts_rights: true,
            ..Status::default()
        }),
        late_pods: Mutex::default(),
    });
    spawn_workers(&controller, |it| &it.queue, work_on)?;
    spawn_workers(&controller, |it| &it.late_queue, late::work_on)?;
    let sweeper = Arc::clone(&controller);
    threads::spawn_vital("split sweep", move || sweep::run(&sweeper))?;
    Ok(controller)
}

fn spawn_workers(
    controller: &Arc<Controller>,
    queue: fn(&Controller) -> &WorkQueue,
    work: fn(&Controller, &Pods) -> Requeue,
) -> io::Result<()> {
    for _ in 0..queue(controller).workers() {
        let controller = Arc::clone(controller);
        threads::spawn_vital("split", move || {
            loop {
                let (namespace, pace) = queue(&controller).take();
                let timeout = match pace {
                    Pace::Prompt => PROMPT_TIMEOUT,
                    Pace::Slow => LONGEST_ADMISSION,
                };
                let requeue = work(
                    &controller,
                    &Pods::new(&controller.client, &namespace, timeout),
                );
                queue(&controller).done(&namespace, &requeue);
            }
        })?;
    }
    Ok(())
}

fn work_on(controller: &Controller, pods: &Pods) -> Requeue {
    let namespace = pods.namespace;
    let started = Instant::now();
    let (labels, retries, to_renumber) = {
        let mut status = lock(&controller.status);
        let own = status.namespaces.entry(namespace.to_owned()).or_default();
        let labels = if since(own.unlabelled_at).is_some() {
            ""
        } else {
            WAITING
        };
        (
            labels,
            std::mem::take(&mut own.retries),
            std::mem::take(&mut own.to_renumber),
        )
    };
    let policies = controller.policies.get();
    let mut reconcile = Reconcile {
        controller,
        pods,
        resolver: Resolver {
            policies: &policies,
            cluster: &controller.cluster,
        },
        started,
        retries,
        to_renumber,
    };
    let result = reconcile.run(labels);

    let Reconcile {
        mut retries,
        to_renumber,
        ..
    } = reconcile;
    let longest_backoff = match &result {
        Ok(Remaining::Nothing | Remaining::After(_)) => Duration::ZERO,
        Ok(Remaining::Conflict) => MAX_CONFLICT_BACKOFF,
        Err(_) => MAX_FAILURE_BACKOFF,
    };
    let backoff =
        jittered(reconcile::doubled(FIRST_BACKOFF, retries.failures_in_a_row).min(longest_backoff));
    retries.failures_in_a_row = if backoff.is_zero() {
        0
    } else {
        retries.failures_in_a_row.saturating_add(1)
    };
    if let Err(error) = &result {
        reconcile::note_failure(controller, namespace, error);
    }

    let mut status = lock(&controller.status);
    let own = status.namespaces.entry(namespace.to_owned()).or_default();
    own.reconciled_at = Some(started);
    own.retries = retries;
    own.to_renumber.extend(to_renumber);
    let for_work = match result {
        Ok(Remaining::Nothing) => None,
        Ok(Remaining::After(delay)) => Some(delay),
        Ok(Remaining::Conflict) | Err(_) => Some(backoff),
    };
    // A pod that admission announced may not be stored yet, so the namespace is polled at growing
    // intervals.
    let for_late_pods = since(own.gated_at).map(|elapsed| elapsed.max(FIRST_DELAY));
    let after = for_work.into_iter().chain(for_late_pods).min();
    let has_news = own.unlabelled_at > Some(started) || !own.to_renumber.is_empty();
    if after.is_none() && !has_news {
        status.namespaces.remove(namespace);
    }
    Requeue {
        after,
        backoff,
        pace: pods.pace(),
    }
}

/// How long ago admission saw a pod, unless that has surely been stored or refused by now.
fn since(seen_at: Option<Instant>) -> Option<Duration> {
    seen_at
        .map(|at| at.elapsed())
        .filter(|elapsed| *elapsed < LONGEST_ADMISSION)
}
