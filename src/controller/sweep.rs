//! Finds the work that admission did not announce, such as the pods that a dead replica gated.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use super::pods::{Pods, UNBOUND, UNFINISHED};
use super::released::{Owner, RELEASED};
use super::state::Controller;
use crate::cluster::ApiError;
use crate::document::Json;
use crate::kube::pod::field::POD;
use crate::split;
use crate::system::clock::jittered;
use crate::system::threads::lock;

/// Less its jitter, this is still under two requests a minute.
const SWEEP_INTERVAL: Duration = Duration::from_secs(42);
/// A resync reads far more, so it comes at start-up and then about every twenty minutes.
const SWEEPS_PER_RESYNC: usize = 30;
const RETRY: Duration = Duration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(120);

pub fn run(controller: &Controller) {
    let mut next_sweep = Instant::now();
    let mut sweeps = 0_usize;
    loop {
        let has_rights = check_rights(controller);
        if has_rights && Instant::now() >= next_sweep {
            next_sweep = Instant::now() + jittered(SWEEP_INTERVAL);
            if let Err(error) = sweep(controller, sweeps.is_multiple_of(SWEEPS_PER_RESYNC)) {
                log::warn!("the cluster's waiting pods cannot be listed: {error}");
                lock(&controller.status).doubts_rights = true;
            }
            sweeps += 1;
        }
        let until_next = next_sweep.saturating_duration_since(Instant::now());
        thread::sleep(if has_rights {
            until_next.min(RETRY)
        } else {
            RETRY
        });
    }
}

/// Asks the API server only when there is a doubt.
fn check_rights(controller: &Controller) -> bool {
    let (had_rights, is_in_doubt) = {
        let mut status = lock(&controller.status);
        (status.has_rights, std::mem::take(&mut status.doubts_rights))
    };
    if had_rights && !is_in_doubt {
        return true;
    }
    let asked_at = Instant::now();
    let answer = controller.client.may("patch", "pods", asked_at + RETRY);
    let mut status = lock(&controller.status);
    match answer {
        Ok(has_rights) => {
            // A missing right is logged once: at start-up, or when it goes.
            if !has_rights && is_in_doubt {
                log::warn!("podberth may not patch pods; components/split grants that");
            }
            status.has_rights = has_rights;
            status.unreachable_since = None;
            has_rights
        }
        Err(error) => {
            if status.unreachable_since.is_none() {
                log::warn!("the split's controller cannot reach the API server: {error}");
                status.unreachable_since = Some(asked_at);
            }
            status.doubts_rights = true;
            false
        }
    }
}

fn sweep(controller: &Controller, resyncs: bool) -> Result<(), ApiError> {
    let pods = Pods::new(&controller.client, "", LIST_TIMEOUT);
    pods.list(split::RULE_LABEL, UNBOUND, None, |pod| {
        controller.enqueue(namespace_of(pod), Duration::ZERO, |it| {
            if split::pool_of(pod).is_some() {
                it.check_unbound_by(Instant::now());
            } else {
                it.check_gated_by(Instant::now());
            }
        });
    })?;
    if resyncs {
        find_unlabelled(controller, &pods)?;
        find_holes(controller, &pods)?;
    }
    Ok(())
}

/// A pod can have the gate without the labels, and admission may not have seen it.
fn find_unlabelled(controller: &Controller, pods: &Pods) -> Result<(), ApiError> {
    pods.list("", UNBOUND, Some(&POD), |pod| {
        if split::is_gated(pod) {
            let now = Some(Instant::now());
            controller.enqueue(namespace_of(pod), Duration::ZERO, |it| {
                it.unlabelled_at = now;
                it.check_gated_by(Instant::now());
            });
        }
    })
}

/// A scale-down that readiness decided leaves holes in the slots, and gates no pod.
fn find_holes(controller: &Controller, pods: &Pods) -> Result<(), ApiError> {
    // How many slots each owner's pods hold, and the last of them.
    let mut slots: HashMap<(String, Owner), (usize, usize)> = HashMap::new();
    pods.list(RELEASED, UNFINISHED, None, |pod| {
        if let Some(slot) = split::slot_of(pod) {
            let key = (namespace_of(pod).to_owned(), Owner::of(pod));
            let (count, last) = slots.entry(key).or_default();
            *count += 1;
            *last = slot.max(*last);
        }
    })?;
    for ((namespace, owner), (count, last)) in slots {
        if last + 1 != count {
            controller.enqueue(&namespace, Duration::ZERO, |it| {
                it.to_renumber.insert(owner);
                it.check_gated_by(Instant::now());
            });
        }
    }
    Ok(())
}

fn namespace_of<'p>(pod: &'p Json) -> &'p str {
    pod.get("metadata").text("namespace")
}
