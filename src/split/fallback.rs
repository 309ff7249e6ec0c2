//! Which pods may fall back, and where they go.

use super::resolved::{Fallback, ResolvedSplit};
use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::owner::OwnerReference;
use crate::kube::pod::accessors::Pod;

impl ResolvedSplit {
    /// The pool's fallback, that one's, and so on.
    pub fn fallbacks_from(&self, pool: usize) -> impl Iterator<Item = Fallback> {
        let of = |pool: usize| self.pools.get(pool)?.fallback;
        std::iter::successors(of(pool), move |fallback| of(fallback.to))
    }

    /// The first pool from this one on that is not closed. The last has no fallback, and is never closed.
    pub fn instead_of(&self, pool: usize, is_closed: impl Fn(&str) -> bool) -> usize {
        let mut chosen = pool;
        for fallback in self.fallbacks_from(pool) {
            if !is_closed(self.name(chosen)) {
                break;
            }
            chosen = fallback.to;
        }
        chosen
    }
}

/// Only a pod that costs nothing to delete, and whose replacement can go anywhere, falls back.
/// components/split-fallback holds podberth to the same.
pub fn why_no_fallback(pod: &Json) -> Option<&'static str> {
    if OwnerReference::controller_of(pod).and_then(|owner| owner.workload())
        != Some(WorkloadKind::ReplicaSet)
    {
        Some("only a ReplicaSet's pods can")
    } else if Pod(pod).has_volume_claim() || !pod.at(&["spec", "resourceClaims"]).items().is_empty()
    {
        Some("it has a claim, which may be out of the other pool's reach")
    } else {
        None
    }
}
