//! Shares independent work between the machine's cores.

use std::sync::Mutex;
use std::thread;

use super::threads::lock;

/// More would only wait for the same locks.
const MAX_THREADS: usize = 8;

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    map_with(items, || (), |(), item| work(item))
}

/// The same, where each thread has something of its own to work with.
pub fn map_with<T: Sync, S, R: Send>(
    items: &[T],
    begin: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let jobs = Mutex::new(items.iter().zip(&mut results));
    let next_job = || lock(&jobs).next();
    let run = || {
        let mut own = begin();
        while let Some((item, result)) = next_job() {
            *result = Some(work(&mut own, item));
        }
    };
    on_each_core(items.len(), &run);
    results.into_iter().flatten().collect()
}

fn on_each_core(most: usize, run: &(dyn Fn() + Sync)) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..cores.min(MAX_THREADS).min(most) {
            // If no thread can be started, this one does all the work.
            _ = thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, run);
        }
        run();
    });
}
