//! The one sequence from slot 0, 1, 2... to a pool. Every prefix of it is the right split for that
//! many pods, so nobody has to know how many there will be.

use crate::document::{Invalid, require};

/// It stands for every later slot too.
pub const LAST_SLOT: usize = 1_000_000;
pub const MAX_FLOOR: u64 = 10_000;

/// What one pool is due.
#[derive(Clone, Copy)]
pub struct Quota {
    weight: u64,
    at_least: usize,
}

/// From each pool's percentage and floor. Pools with no percentage share the rest equally.
pub fn quotas(pools: &[(Option<u64>, u64)]) -> Result<Vec<Quota>, Invalid> {
    let given: u64 = pools.iter().filter_map(|(percent, _)| *percent).sum();
    let sharing = pools
        .iter()
        .filter(|(percent, _)| percent.is_none())
        .count() as u64;
    require(given <= 100, || {
        format!("the percentages add up to {given}, which is over 100")
    })?;
    require(given == 100 || sharing > 0, || {
        format!(
            "the percentages add up to {given}; leave one pool without \"percent\", to take the rest"
        )
    })?;
    let mut quotas = Vec::new();
    for (percent, at_least) in pools {
        // Scaled by the number that share the rest, so that nothing is rounded.
        let weight = percent.map_or(100 - given, |percent| percent * sharing.max(1));
        quotas.push(Quota {
            weight,
            at_least: *at_least as usize,
        });
    }
    Ok(quotas)
}

/// The sequence, as far as it has been needed.
pub struct Slots {
    pools: Vec<PoolSlots>,
    length: usize,
}

/// One pool's part of the sequence.
struct PoolSlots {
    quota: Quota,
    slots: Vec<usize>,
}

impl Slots {
    pub fn new(quotas: impl Iterator<Item = Quota>) -> Self {
        Self {
            pools: quotas
                .map(|quota| PoolSlots {
                    quota,
                    slots: Vec::new(),
                })
                .collect(),
            length: 0,
        }
    }

    /// The slot of the pod that has `earlier` others before it in this pool.
    pub fn of(&mut self, pool: usize, earlier: usize) -> usize {
        while let Some(PoolSlots { quota, slots }) = self.pools.get(pool) {
            if let Some(slot) = slots.get(earlier) {
                return *slot;
            }
            if self.length >= LAST_SLOT || (quota.weight == 0 && earlier >= quota.at_least) {
                break;
            }
            self.extend();
        }
        LAST_SLOT
    }

    /// Takes the first slot of an `open` pool that `counts` do not cover. Returns its pool and number.
    pub fn take(&mut self, counts: &mut [usize], open: &[usize]) -> Option<(usize, usize)> {
        let next = open
            .iter()
            .filter_map(|pool| Some((self.of(*pool, *counts.get(*pool)?), *pool)));
        let (slot, pool) = next.min()?;
        *counts.get_mut(pool)? += 1;
        Some((pool, slot))
    }

    /// Floors come first, in order. Then it is the pool with the highest weight / (2 x its slots + 1),
    /// and on a tie the earlier one.
    fn extend(&mut self) {
        let mut best: Option<&mut PoolSlots> = None;
        for pool in &mut self.pools {
            if pool.slots.len() < pool.quota.at_least {
                best = Some(pool);
                break;
            }
            let divisor = |it: &PoolSlots| 2 * it.slots.len() as u64 + 1;
            if best.as_ref().is_none_or(|best| {
                pool.quota.weight * divisor(best) > best.quota.weight * divisor(pool)
            }) {
                best = Some(pool);
            }
        }
        if let Some(pool) = best {
            pool.slots.push(self.length);
        }
        self.length += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(pools: &[(Option<u64>, u64)], open: &[usize], pods: usize) -> Vec<usize> {
        let (mut slots, mut counts) = (
            Slots::new(quotas(pools).unwrap().into_iter()),
            vec![0; pools.len()],
        );
        for _ in 0..pods {
            slots.take(&mut counts, open).unwrap();
        }
        counts
    }

    #[test]
    fn a_floor_comes_first_and_counts_towards_the_share() {
        let spot = [(None, 2), (Some(70), 0)];
        for (pods, expected) in [(1, [1, 0]), (3, [2, 1]), (10, [3, 7]), (100, [30, 70])] {
            assert_eq!(counts(&spot, &[0, 1], pods), expected);
        }
        assert_eq!(counts(&[(None, 0); 3], &[0, 1, 2], 7), [3, 2, 2]);
        assert_eq!(counts(&[(None, 0); 3], &[1, 2], 6), [0, 3, 3]);
        assert_eq!(counts(&[(None, 1), (Some(100), 0)], &[0], 4), [4, 0]);
    }

    #[test]
    fn every_prefix_is_within_half_a_pod_of_the_percentage() {
        for percent in 0..=100 {
            for pods in 0..60 {
                let first = counts(&[(Some(percent), 0), (None, 0)], &[0, 1], pods)[0];
                assert!(
                    (100 * first).abs_diff(percent as usize * pods) <= 50,
                    "{percent}% of {pods}"
                );
            }
        }
    }
}
