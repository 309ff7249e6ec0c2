//! Deletes a late pod, so that its ReplicaSet makes another for the pool's fallback.
//!
//! The pool is recorded as closed first, and if that fails nothing is deleted. Whoever releases the
//! replacement reads the record after listing it, and so knows.

use std::time::Instant;

use super::pods::Pods;
use super::state::Controller;
use crate::cluster::ApiError;
use crate::document::Json;
use crate::kube::meta::owner::controller_uid;
use crate::split::{self, PoolKey, ResolvedSplit};
use crate::system::clock;
use crate::telemetry::metrics;

const MAX_UID_BYTES: usize = 36;

/// What has to be recorded before one pod is deleted.
pub struct Deletion {
    rule: String,
    owner: String,
    pool: String,
    pub to: String,
    /// In seconds, over all the pools that the replacement may go on to.
    later_waits: u64,
    /// The pools that fall back to this one. The replacement must not go back to them.
    earlier_pools: Vec<String>,
}

/// The deletion that lets this late pod fall back, or else why it has to stay.
pub fn deletion_for(
    controller: &Controller,
    pod: &Json,
    split: &ResolvedSplit,
    pool: usize,
) -> Result<Deletion, &'static str> {
    let fallback = split
        .fallbacks_from(pool)
        .next()
        .ok_or("the pool has no fallback")?;
    if let Some(why) = split::why_no_fallback(pod) {
        return Err(why);
    }
    if controller.closed_pools.is_none() {
        return Err("podberth runs without --split-fallback");
    }
    if !controller.may_gate(pod.get("metadata").text("namespace")) {
        return Err("its replacement could not be sent to another pool just now");
    }
    if !split.is_open_without(pod, pool, fallback.to) {
        return Err("its own constraints rule out the other pool");
    }
    let leads_here = |other: &usize| split.fallbacks_from(*other).any(|it| it.to == pool);
    Ok(Deletion {
        rule: split.rule.clone(),
        owner: controller_uid(pod),
        pool: split.name(pool).to_owned(),
        to: split.name(fallback.to).to_owned(),
        later_waits: split
            .fallbacks_from(fallback.to)
            .map(|it| it.after.as_secs())
            .sum(),
        earlier_pools: (0..split.pools.len())
            .filter(leads_here)
            .map(|it| split.name(it).to_owned())
            .collect(),
    })
}

pub fn delete(
    controller: &Controller,
    pods: &Pods,
    pod: &Json,
    deletion: &Deletion,
) -> Result<(), ApiError> {
    let Some(map) = &controller.closed_pools else {
        return Ok(());
    };
    // An owner's uid is whatever the pod's author wrote, and the record's entries must stay small.
    if deletion.owner.len() > MAX_UID_BYTES {
        return Ok(());
    }
    let key = PoolKey {
        namespace: pods.namespace,
        owner: &deletion.owner,
        pool: &deletion.pool,
    };
    let now = clock::since_epoch().as_secs();
    let record = map.change(
        &controller.client,
        Instant::now() + pods.timeout,
        |record| {
            for pool in &deletion.earlier_pools {
                record.keep_closed(PoolKey { pool, ..key }, now);
            }
            record.close(key, now, deletion.later_waits)
        },
    )?;
    // It was sent here though the pool was closed, so its replacement would be too.
    let created =
        clock::parse_timestamp(pod.get("metadata").text("creationTimestamp")).unwrap_or_default();
    if record
        .closed_since(key, now)
        .is_none_or(|since| created.as_secs() > since)
    {
        return Ok(());
    }
    match pods.delete(pod) {
        Ok(()) => {
            log::info!(namespace = pods.namespace, name = pod.get("metadata").text("name"), pool = deletion.pool.as_str(); "deleted a late pod, to fall back");
            metrics::SPLIT_FALLBACKS.add(&[&deletion.rule, &deletion.pool], 1.0);
            Ok(())
        }
        // Another replica was first, or the pod has changed and may have its node.
        Err(ApiError {
            status: Some(404 | 409),
            ..
        }) => Ok(()),
        Err(error) => Err(error),
    }
}
