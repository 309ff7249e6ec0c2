//! Medians, spread and ratios.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Samples {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    /// Prints the median and the quartiles, and returns the median.
    pub fn show(&self, what: &str) -> f64 {
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| self.quantile(share));
        println!(
            "{what:52} {median:10.2}  (quartiles {low:.2} to {high:.2}, n={})",
            self.0.len()
        );
        median
    }
}

pub fn verdict(what: &str, value: f64, target: Target) {
    let judged = |is_met, bound: String| {
        format!("target {bound}: {}", if is_met { "met" } else { "MISSED" })
    };
    let note = match target {
        Target::AtLeast(bound) => judged(value >= bound, format!("at least {bound}")),
        Target::AtMost(bound) => judged(value <= bound, format!("at most {bound}")),
        Target::None => String::new(),
    };
    println!("  -> {what:47} {value:10.3}  {note}");
}

/// Takes each measurement once a round. The order is shuffled, since each warms or cools the caches for the next.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> f64,
) -> [Samples; N] {
    let mut samples = std::array::from_fn(|_| Samples::default());
    for round in 0..rounds {
        let mut order: [usize; N] = std::array::from_fn(|which| which);
        order.sort_by_key(|which| {
            BuildHasherDefault::<DefaultHasher>::new().hash_one((round, *which))
        });
        order
            .into_iter()
            .for_each(|which| samples[which].0.push(measure(which)));
    }
    samples
}

pub fn microseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    std::hint::black_box(work());
    started.elapsed().as_secs_f64() * 1e6
}

/// User and system time of all of a process's threads. /proc counts in hundredths of a second.
pub fn cpu_seconds(process: &crate::support::Process) -> f64 {
    let stat = crate::support::read(&format!("/proc/{}/stat", process.0.id()));
    stat.rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}
