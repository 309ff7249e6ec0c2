//! The order in which pods reach the scheduler. Nobody controls it, so each run has another.

use std::cmp::Reverse;

use crate::preview::cluster::{Cluster, PodId};

/// Some pods that are alike, and how many.
pub type Arrival = (PodId, usize);

/// SplitMix64. The same input must give the same report, so it is seeded by the run's number.
pub struct Seeded(pub u64);

impl Seeded {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound.max(1) as u64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// The first few runs try the orders that are most likely to be the best and the worst.
pub fn arrange(
    arrivals: &[Arrival],
    run: usize,
    dice: &mut Seeded,
    cluster: &Cluster,
) -> Vec<Arrival> {
    let mut queue = arrivals.to_vec();
    let size = |(pod, _): &Arrival| {
        cluster
            .info(*pod)
            .map(|it| it.totals)
            .map(|[cpus, bytes, gpus, devices]| [devices, gpus, cpus, bytes].map(f64::to_bits))
    };
    let choice = |(pod, _): &Arrival| cluster.info(*pod).map(|it| it.nodes.len());
    match (run, run % 3) {
        (0, _) => queue.sort_by_key(|it| (choice(it), Reverse(size(it)))),
        (1, _) => queue.sort_by_key(|it| (Reverse(choice(it)), size(it))),
        (_, 0) => dice.shuffle(&mut queue),
        (_, 1) => queue = in_slow_starts(arrivals, dice),
        _ => {
            queue = arrivals
                .iter()
                .flat_map(|(pod, count)| in_parts(*pod, *count))
                .collect();
            dice.shuffle(&mut queue);
        }
    }
    // The scheduler's queue goes by priority, but only among the pods that are in it at once.
    if run.is_multiple_of(2) {
        queue.sort_by_key(|(pod, _)| Reverse(cluster.info(*pod).map(|it| it.priority)));
    }
    queue
}

/// A controller makes 1 pod, then 2, then 4, and several controllers work at once.
fn in_slow_starts(arrivals: &[Arrival], dice: &mut Seeded) -> Vec<Arrival> {
    let mut timed = Vec::new();
    for (pod, count) in arrivals {
        let (mut left, mut batch, mut time) = (*count, 1_usize, dice.below(100));
        while left > 0 {
            timed.push((time, (*pod, batch.min(left))));
            (left, batch, time) = (
                left.saturating_sub(batch),
                batch.saturating_mul(2),
                time + 1 + dice.below(60),
            );
        }
    }
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, arrival)| arrival).collect()
}

/// One by one, unless there are very many.
fn in_parts(pod: PodId, count: usize) -> impl Iterator<Item = Arrival> {
    let parts = count.min(64);
    (0..parts).map(move |part| (pod, count / parts + usize::from(part < count % parts)))
}
