//! State that threads share.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::clock;

/// No lock here guards anything that a panic could leave half changed, so one panic must not spread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that one thread replaces whole while others keep using the copy they took.
pub struct Swap<T>(Mutex<Arc<T>>);

impl<T> Swap<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Arc::new(value)))
    }

    pub fn get(&self) -> Arc<T> {
        Arc::clone(&lock(&self.0))
    }

    pub fn set(&self, value: T) {
        // The old value is freed after the lock is released.
        let _old = std::mem::replace(&mut *lock(&self.0), Arc::new(value));
    }
}

/// State that threads can wait on, up to a deadline.
#[derive(Default)]
pub struct Monitor<T> {
    /// With the number of threads that wait. Waking none would still cost a system call.
    state: Mutex<(T, usize)>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn new(state: T) -> Self {
        Self {
            state: Mutex::new((state, 0)),
            changed: Condvar::new(),
        }
    }

    /// Makes a change that any number of waiters may care for.
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        if self.change(change) {
            self.changed.notify_all();
        }
    }

    /// Makes a change that the first waiter uses up.
    pub fn hand_over(&self, change: impl FnOnce(&mut T)) {
        if self.change(change) {
            self.changed.notify_one();
        }
    }

    /// Makes a change and wakes nobody. Returns whether anyone waits.
    pub fn change(&self, change: impl FnOnce(&mut T)) -> bool {
        let mut guard = lock(&self.state);
        change(&mut guard.0);
        guard.1 > 0
    }

    /// Tries `take` until it succeeds. Gives up at the deadline, or at once if `max_waiting` others wait.
    pub fn wait<R>(
        &self,
        deadline: Instant,
        max_waiting: usize,
        mut take: impl FnMut(&mut T) -> Option<R>,
    ) -> Option<R> {
        let mut guard = lock(&self.state);
        loop {
            let taken = take(&mut guard.0);
            if taken.is_some() || guard.1 >= max_waiting || clock::left(deadline).is_zero() {
                return taken;
            }
            guard.1 += 1;
            guard = self
                .changed
                .wait_timeout(guard, clock::left(deadline))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            guard.1 -= 1;
        }
    }
}
