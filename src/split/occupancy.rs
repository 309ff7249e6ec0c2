//! Which slots one controller's released pods hold.
//!
//! Counts alone decide a new pod's pool. Its slot only sets its deletion cost, so a slot that is forged,
//! or was given twice, does no harm that a renumbering cannot mend.

use std::collections::HashSet;

use super::slots::{LAST_SLOT, Slots};

/// The slots that one owner's pods hold in one split.
pub struct Occupancy {
    slots: Slots,
    counts: Vec<usize>,
    /// Each pod's pool and slot, in the order in which they were added.
    pods: Vec<(Option<usize>, Option<usize>)>,
    /// The slots that are held, each with its pool.
    held: HashSet<(usize, usize)>,
}

impl Occupancy {
    pub fn new(slots: Slots) -> Self {
        Self {
            counts: vec![0; slots.0.len()],
            pods: Vec::new(),
            held: HashSet::new(),
            slots,
        }
    }

    /// A pod that is in none of the pools does not count.
    pub fn add(&mut self, pool: Option<usize>, slot: Option<usize>) {
        self.pods.push((pool, slot));
        if let Some(count) = pool.and_then(|pool| self.counts.get_mut(pool)) {
            *count += 1;
        }
        self.held.extend(pool.zip(slot));
    }

    /// One of the pool's pods is about to go. Its slot stays held.
    pub fn remove(&mut self, pool: usize) {
        if let Some(count) = self.counts.get_mut(pool) {
            *count = count.saturating_sub(1);
        }
    }

    /// The pool and slot for one more pod. It fills a hole, so that no other pod has to move up.
    /// `instead_of` gives each pool itself, or for a closed one the pool that takes its pods.
    pub fn next(
        &self,
        open: &[usize],
        instead_of: impl Fn(usize) -> usize,
    ) -> Option<(usize, usize)> {
        let mut pool = self.slots.next_pool(&self.counts, open)?;
        if instead_of(pool) != pool {
            let short = self.short_of_pods(open, &instead_of);
            pool = self
                .slots
                .next_pool(&self.counts, &short)
                .unwrap_or(instead_of(pool));
        }
        let count = *self.counts.get(pool)?;
        let mut free = self.first_slots(pool, count + 1);
        let slot = free.find(|slot| !self.held.contains(&(pool, *slot)));
        Some((pool, slot.unwrap_or(LAST_SLOT)))
    }

    /// The fewest changes that give each pool's pods its first slots: which pod, by the order of
    /// adding, and its new slot.
    pub fn renumbering(&self) -> Vec<(usize, usize)> {
        let mut changes = Vec::new();
        for (pool, count) in self.counts.iter().enumerate() {
            let due: Vec<usize> = self.first_slots(pool, *count).collect();
            let mut holes = due
                .iter()
                .filter(|slot| !self.held.contains(&(pool, **slot)));
            let mut taken = HashSet::new();
            for (index, (_, slot)) in self
                .pods
                .iter()
                .enumerate()
                .filter(|(_, it)| it.0 == Some(pool))
            {
                let keeps_it =
                    slot.is_some_and(|it| due.binary_search(&it).is_ok() && taken.insert(it));
                if !keeps_it && let Some(hole) = holes.next() {
                    changes.push((index, *hole));
                }
            }
        }
        changes
    }

    /// The pools that lack a pod, if what closed pools lack is due to their fallbacks. So a third pool
    /// keeps its own share.
    fn short_of_pods(&self, open: &[usize], instead_of: impl Fn(usize) -> usize) -> Vec<usize> {
        let count = |pool: usize| self.counts.get(pool).copied().unwrap_or(0);
        let shares = self
            .slots
            .counts(self.counts.iter().sum::<usize>() + 1, open);
        let is_short = |pool: &usize| {
            let sharing = || {
                open.iter()
                    .copied()
                    .filter(|other| instead_of(*other) == *pool)
            };
            sharing()
                .filter_map(|other| shares.get(other))
                .sum::<usize>()
                > sharing().map(count).sum()
        };
        open.iter().copied().filter(is_short).collect()
    }

    fn first_slots(&self, pool: usize, count: usize) -> impl Iterator<Item = usize> {
        (0..count).map(move |earlier| self.slots.of(pool, earlier).min(LAST_SLOT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::quotas;

    fn occupancy(pods: &[(usize, Option<usize>)]) -> Occupancy {
        let slots = Slots(quotas(&[(None, 2), (Some(70), 0)]).unwrap());
        let mut occupancy = Occupancy::new(slots);
        for (pool, slot) in pods {
            occupancy.add(Some(*pool), *slot);
        }
        occupancy
    }

    #[test]
    fn a_hole_is_filled_by_the_next_pod_or_by_one_move() {
        let mut pods = Vec::new();
        for expected in 0..200 {
            let (pool, slot) = occupancy(&pods).next(&[0, 1], |pool| pool).unwrap();
            assert_eq!(slot, expected);
            pods.push((pool, Some(slot)));
        }
        assert_eq!(occupancy(&pods).renumbering(), []);
        assert_eq!(pods.remove(2), (1, Some(2)));
        assert_eq!(occupancy(&pods).next(&[0, 1], |pool| pool), Some((1, 2)));
        let last_on_spot = pods.iter().rposition(|(pool, _)| *pool == 1).unwrap();
        assert_eq!(occupancy(&pods).renumbering(), [(last_on_spot, 2)]);
    }

    #[test]
    fn a_slot_that_is_missing_or_held_twice_is_renumbered() {
        let pods = [(0, Some(0)), (0, Some(0)), (1, None), (1, Some(3))];
        assert_eq!(occupancy(&pods).renumbering(), [(1, 1), (2, 2)]);
    }

    #[test]
    fn a_closed_pools_share_goes_to_its_fallback_and_a_third_pool_keeps_its_own() {
        let shares = [(Some(50), 0), (Some(30), 0), (Some(20), 0)];
        let mut occupancy = Occupancy::new(Slots(quotas(&shares).unwrap()));
        for _ in 0..100 {
            let (pool, slot) = occupancy
                .next(&[0, 1, 2], |pool| if pool == 0 { 2 } else { pool })
                .unwrap();
            occupancy.add(Some(pool), Some(slot));
        }
        assert_eq!(occupancy.counts, [0, 30, 70]);
    }
}
