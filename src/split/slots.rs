//! The one sequence from slot 0, 1, 2... to a pool. Every prefix of it is the right split for that
//! many pods, so nobody has to know how many there will be.

use crate::document::{Invalid, require};

/// The slot whose deletion cost is zero. Every later slot has that cost too.
pub const LAST_SLOT: usize = 1_000_000;
pub const MAX_FLOOR: u64 = 10_000;

/// What one pool is due.
#[derive(Clone, Copy, PartialEq)]
pub struct Quota {
    weight: usize,
    at_least: usize,
}

impl Quota {
    pub fn is_due_any(self) -> bool {
        self.weight + self.at_least > 0
    }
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
            weight: weight as usize,
            at_least: *at_least as usize,
        });
    }
    Ok(quotas)
}

/// The sequence of one split. Floors come first, in order. Each later slot goes to the pool with the
/// highest weight / (2 x its slots so far + 1), and on a tie to the earlier pool.
pub struct Slots(pub Vec<Quota>);

impl Slots {
    /// The slot of the pod that has `earlier` others before it in this pool. A pool with no share has
    /// none beyond its floor, and gives `usize::MAX`.
    pub fn of(&self, pool: usize, earlier: usize) -> usize {
        let Some(own) = self.0.get(pool) else {
            return usize::MAX;
        };
        if earlier < own.at_least {
            return earlier
                + self
                    .0
                    .iter()
                    .take(pool)
                    .map(|it| it.at_least)
                    .sum::<usize>();
        }
        if own.weight == 0 {
            return usize::MAX;
        }
        let mut slot = 0;
        for (index, other) in self.0.iter().enumerate() {
            // The other pool's slot n comes first if own.weight x (2n + 1) is below this bound. An
            // earlier pool also wins a tie.
            let bound = other.weight * (2 * earlier + 1) + usize::from(index < pool);
            let ahead = bound.div_ceil(own.weight) / 2;
            slot += ahead.max(other.at_least);
        }
        slot
    }

    /// The `open` pool with the first slot that `counts` do not cover.
    pub fn next_pool(&self, counts: &[usize], open: &[usize]) -> Option<usize> {
        let next_slot = |pool: usize| self.of(pool, counts.get(pool).copied().unwrap_or(0));
        open.iter().copied().min_by_key(|pool| next_slot(*pool))
    }

    /// How many of so many pods each pool gets, if they can use the `open` ones.
    pub fn counts(&self, pods: usize, open: &[usize]) -> Vec<usize> {
        let is_open = |(pool, _): &(usize, &Quota)| open.contains(pool);
        let quotas: Vec<(usize, &Quota)> = self.0.iter().enumerate().filter(is_open).collect();
        let floors: usize = quotas.iter().map(|(_, it)| it.at_least).sum();
        let weights: usize = quotas.iter().map(|(_, it)| it.weight).sum();
        // A whole round gives each pool its weight, so only the last few slots are taken one by one.
        let mut rounds = pods
            .saturating_sub(floors)
            .checked_div(weights)
            .unwrap_or(0);
        let due = |quota: &Quota, rounds: usize| quota.at_least.max(rounds * quota.weight);
        let total = |rounds| quotas.iter().map(|(_, it)| due(it, rounds)).sum::<usize>();
        while weights > 0 && total(rounds + 1) <= pods {
            rounds += 1;
        }
        let mut counts = vec![0; self.0.len()];
        let mut left = pods;
        for (pool, quota) in &quotas {
            if let Some(count) = counts.get_mut(*pool) {
                *count = due(quota, rounds).min(left);
                left -= *count;
            }
        }
        while left > 0
            && let Some(count) = self
                .next_pool(&counts, open)
                .and_then(|it| counts.get_mut(it))
        {
            let taken = if weights == 0 { left } else { 1 };
            *count += taken;
            left -= taken;
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(pools: &[(Option<u64>, u64)], open: &[usize], pods: usize) -> Vec<usize> {
        Slots(quotas(pools).unwrap()).counts(pods, open)
    }

    #[test]
    fn slots_and_counts_are_those_of_taking_one_slot_at_a_time() {
        for (percent, floors) in [
            (0, [2, 0, 0]),
            (17, [0, 5, 3]),
            (50, [0; 3]),
            (70, [40, 0, 1]),
        ] {
            let pools = [
                (None, floors[0]),
                (Some(percent), floors[1]),
                (None, floors[2]),
            ];
            let slots = Slots(quotas(&pools).unwrap());
            let mut taken = vec![0; 3];
            for slot in 0..700 {
                assert_eq!(slots.counts(slot, &[0, 1, 2]), taken);
                let score =
                    |pool: usize| slots.0[pool].weight as f64 / (2 * taken[pool] + 1) as f64;
                let best = (0..3).rev().max_by(|a, b| score(*a).total_cmp(&score(*b)));
                let below_floor = (0..3).find(|pool| taken[*pool] < slots.0[*pool].at_least);
                let pool = below_floor.or(best).unwrap();
                assert_eq!(slots.of(pool, taken[pool]), slot);
                taken[pool] += 1;
            }
        }
        let spot = [(None, 2), (Some(70), 0)];
        assert_eq!(counts(&spot, &[0, 1], 1_000_000), [300_000, 700_000]);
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
