//! Pods that get no node in their pool, and that podberth would move to another.

use std::sync::Arc;
use std::time::Duration;

use super::batch::Batch;
use super::workload_plan::WorkloadPlan;
use crate::controller::observed::Next;
use crate::document::Json;
use crate::kube::meta::duration;
use crate::kube::meta::metadata::controller_uid;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::outlook;
use crate::preview::snapshot::Snapshot;
use crate::split::{self, PoolKey};

/// A pod as it would be in a later pool, with a warning for those that end there.
pub struct Later {
    pub pod: Json<'static>,
    pub warning: String,
}

/// What a released pod would become in turn, if it got no node.
pub fn steps(admitted: &Admitted, released: &Json<'static>, snapshot: &Snapshot) -> Vec<Later> {
    let mut steps: Vec<Later> = Vec::new();
    let (Some(split), Some(first)) = (&admitted.split, split::pool_of(released)) else {
        return steps;
    };
    let mut waited = Duration::ZERO;
    let falls_back = |pod: &Json| {
        split::pool_of(pod)
            .and_then(|name| split.find(name))
            .is_some_and(|it| split.fallbacks_from(it).next().is_some())
    };
    while steps.len() < split.pools.len() {
        let pod = steps.last().map_or(released, |it| &it.pod);
        let Some(outlook) = Some(pod)
            .filter(|it| falls_back(it))
            .and_then(|it| outlook::of(it, split, None, snapshot))
        else {
            break;
        };
        let (pod, to) = match &outlook.next {
            // The earlier pools had no room, so it is held to this one.
            Next::Tolerate(to) => (split.placed(pod, split.find(to).unwrap_or_default()), to),
            Next::FallBack(to) => (admitted.released(Some(to)).into_owned(), to),
            Next::Return(_) | Next::PlaceAnew | Next::Stay(_) => break,
        };
        waited += outlook.after;
        let wait = duration::text(waited);
        let warning =
            format!("these pods get no node in pool {first}, and fall back to {to} after {wait}");
        steps.push(Later { pod, warning });
    }
    steps
}

/// New pods of a ReplicaSet begin in the first pool of their chain that is open to it. They try the closed ones last.
pub fn skip_closed_pools(workload: &mut WorkloadPlan, snapshot: &Snapshot) {
    let is_restarted = workload.is_restarted();
    let starts = |it: &Batch| {
        it.fallback.is_some()
            && it.pool.is_some()
            && (it.is_replacement || (it.created > 0 && !is_restarted))
    };
    let firsts: Vec<usize> = (0..workload.batches.len())
        .filter(|it| workload.batches.get(*it).is_some_and(starts))
        .collect();
    let Some(old) = workload
        .old
        .iter()
        .find(|it| !firsts.is_empty() && !it.siblings.first.is_terminating)
    else {
        return;
    };
    let owner = controller_uid(&old.siblings.first.shared.unpack());
    let namespace = &workload.name.namespace;
    let is_closed = |batch: &Batch| {
        let key = PoolKey {
            namespace,
            owner: &owner,
            pool: batch.placed_in.as_deref().unwrap_or_default(),
        };
        snapshot
            .closed_pools
            .as_ref()
            .is_some_and(|it| it.closed_since(key, snapshot.now().as_secs()).is_some())
    };
    let batches = &mut workload.batches;
    for first in firsts {
        if let Some((batch, why)) = batches
            .get_mut(first)
            .zip(snapshot.closed_pools_unread.as_ref())
        {
            batch
                .unknown
                .push(format!("which of its pools are closed: {why}"));
        }
        let chain: Vec<usize> =
            std::iter::successors(Some(first), |it| batches.get(*it)?.fallback).collect();
        let skipped = chain
            .iter()
            .take(chain.len() - 1)
            .take_while(|it| batches.get(**it).is_some_and(is_closed))
            .count();
        if skipped > 0 {
            begin_later(batches, &chain, skipped);
        }
    }
}

fn begin_later(batches: &mut [Batch], chain: &[usize], skipped: usize) {
    let (closed, open) = chain.split_at(skipped);
    let (Some(&first), Some(&start)) = (closed.first(), open.first()) else {
        return;
    };
    let Ok([from, to]) = batches.get_disjoint_mut([first, start]) else {
        return;
    };
    let [from_pool, to_pool] =
        [&from.placed_in, &to.placed_in].map(|it| it.as_deref().unwrap_or_default());
    let warning = format!(
        "pool {from_pool} is closed to these pods, as it was full a while ago, so they go to {to_pool}"
    );
    let warnings = &mut Arc::make_mut(&mut to.finding).warnings;
    warnings.pop();
    warnings.push(warning);
    from.begins_as = Some(start);
    let mut order = open.iter().chain(closed).copied().peekable();
    while let Some(batch) = order.next().and_then(|it| batches.get_mut(it)) {
        batch.fallback = order.peek().copied();
    }
}
