//! Pods that get no node in their pool, and that podberth would move to another.

use super::batch::Batch;
use crate::admit::Admitted;
use crate::kube::meta::duration;
use crate::preview::snapshot::Snapshot;
use crate::split;

/// The pools that such a pod would try in turn, each with a warning for the pods that end there.
pub fn pools_after(
    admitted: &Admitted,
    pool: Option<usize>,
    snapshot: &Snapshot,
) -> Vec<(usize, String)> {
    let mut pools = Vec::new();
    let (Some(split), Some(pool)) = (admitted.pending_split(), pool) else {
        return pools;
    };
    if snapshot.lacks_fallback || split::why_no_fallback(&admitted.after).is_some() {
        return pools;
    }
    let open = split.open_to(&admitted.after);
    let mut waited = std::time::Duration::ZERO;
    for fallback in split
        .fallbacks_from(pool)
        .take_while(|it| open.contains(&it.to))
    {
        waited += fallback.after;
        let from = split.name(pool);
        let to = split.name(fallback.to);
        let wait = duration::text(waited);
        pools.push((
            fallback.to,
            format!("these pods get no node in pool {from}, and fall back to {to} after {wait}"),
        ));
    }
    pools
}

/// Moves the pods that found no room in one batch to its fallback. Returns whether there were any.
pub fn apply(batches: &mut [Batch], position: usize, no_room: usize) -> bool {
    if no_room == 0 {
        return false;
    }
    let Some(to) = batches.get(position).and_then(|batch| batch.fallback) else {
        return false;
    };
    let Ok([from, to]) = batches.get_disjoint_mut([position, to]) else {
        return false;
    };
    let moved = from.split_off(no_room, (*to.finding).clone());
    to.count.add(moved.count);
    to.created += no_room;
    to.contenders += no_room;
    to.before = moved.before;
    to.replaces_running = from.replaces_running;
    to.is_emptied = false;
    from.contenders -= no_room;
    true
}
