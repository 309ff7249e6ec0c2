//! Which pods may fall back, and where they go.

use super::marks::pool_of;
use super::resolved::{Fallback, FallbackMethod, ResolvedSplit};
use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;

impl ResolvedSplit {
    /// The first pool after this one that a pod `can_use`. It is reached by toleration only if every step to it is.
    pub fn fallback_for(
        &self,
        pool: usize,
        can_use: impl Fn(Fallback) -> bool,
    ) -> Option<Fallback> {
        let mut fallback = self.fallbacks_from(pool).next()?;
        for step in self.fallbacks_from(pool) {
            fallback.to = step.to;
            if step.by == FallbackMethod::Replacement {
                fallback.by = step.by;
            }
            if can_use(fallback) {
                return Some(fallback);
            }
        }
        None
    }

    /// The first of the `open` pools, from this one on, that is not closed. If all are, it is the last of them.
    pub fn instead_of(
        &self,
        pool: usize,
        open: &[usize],
        is_closed: impl Fn(&str) -> bool,
    ) -> usize {
        let mut chosen = pool;
        for fallback in self.fallbacks_from(pool).filter(|it| open.contains(&it.to)) {
            if !is_closed(self.name(chosen)) {
                break;
            }
            chosen = fallback.to;
        }
        chosen
    }

    /// The pools whose pods can end in this one.
    pub fn leading_to(&self, pool: usize) -> impl Iterator<Item = usize> {
        (0..self.pools.len())
            .filter(move |other| self.fallbacks_from(*other).any(|it| it.to == pool))
    }

    /// The pool that a stored pod's label names. One that has been renamed is known by what the pod asks of a node.
    pub fn pool_by_label(&self, pod: &Json) -> Option<usize> {
        self.find(pool_of(pod)?).or_else(|| self.pool_holding(pod))
    }

    /// For a pod in `pool`: the pool that it was placed in, if it has come from there by toleration.
    pub fn first_pool_of(&self, pod: &Json, pool: usize) -> Option<usize> {
        let distance = |other: usize| self.by_toleration_from(other).position(|it| it == pool);
        self.leading_to(pool)
            .filter(|other| {
                distance(*other).is_some()
                    && self.holds(pod, *other)
                    && self.is_tolerated(pod, *other)
            })
            .max_by_key(|other| distance(*other))
    }

    /// Whether the pod has all the tolerations that this pool could give it.
    pub fn is_tolerated(&self, pod: &Json, pool: usize) -> bool {
        let path = PodField::Tolerations.path();
        self.tolerating(pod, pool).at(path) == pod.at(path)
    }
}

/// Only a pod that costs nothing to delete, and whose replacement can go anywhere, is replaced.
/// components/split-fallback holds podberth to the same.
pub fn why_no_replacement(pod: &Json) -> Option<&'static str> {
    if OwnerReference::controller_of(pod).and_then(|owner| owner.workload())
        != Some(WorkloadKind::ReplicaSet)
    {
        Some("only a ReplicaSet's pods can be replaced; a fallback by toleration serves any pod")
    } else if Pod(pod).has_volume_claim() || !pod.at(&["spec", "resourceClaims"]).items().is_empty()
    {
        Some("it has a claim, which may be out of the other pool's reach")
    } else {
        None
    }
}
