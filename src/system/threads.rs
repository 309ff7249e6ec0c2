//! Threads that must keep running, and the state that threads share.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{io, thread};

use super::clock;

static FAULTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Records a fault that only a restart can mend. `/healthz` fails from then on.
pub fn report_fault(what: String) {
    log::error!("{what}; podberth needs a restart");
    lock(&FAULTS).push(what);
}

/// All that were reported, or `None` while podberth is healthy.
pub fn faults() -> Option<String> {
    let faults = lock(&FAULTS);
    (!faults.is_empty()).then(|| faults.join("; "))
}

/// Starts a thread that must run for as long as the process does.
pub fn spawn_vital(name: &'static str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    /// Reports the thread's end, even by a panic.
    struct ExitGuard(&'static str);
    impl Drop for ExitGuard {
        fn drop(&mut self) {
            report_fault(format!("the {} thread has stopped", self.0));
        }
    }
    spawn(name, move || {
        let _guard = ExitGuard(name);
        body();
    })
}

pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Boxed, so that the binary has one copy of what starts a thread.
    let body: Box<dyn FnOnce() + Send> = Box::new(body);
    let builder = thread::Builder::new().name(name.to_owned());
    builder.spawn(body).map(drop)
}

/// No lock here guards anything that a panic could leave half changed, so one panic must not spread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns when the condition no longer holds, or at the deadline.
pub fn wait_while<'m, T>(
    changed: &Condvar,
    guard: MutexGuard<'m, T>,
    deadline: Instant,
    condition: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'m, T> {
    let woken = changed.wait_timeout_while(guard, clock::left(deadline), condition);
    woken.unwrap_or_else(PoisonError::into_inner).0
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

/// A fixed amount of something, for which only so many threads may wait.
pub struct Semaphore {
    /// What is free, and how many wait.
    state: Mutex<(usize, usize)>,
    max_waiting: usize,
    freed: Condvar,
}

/// A part of it, which is given back when this is dropped.
pub struct Permit<'s>(&'s Semaphore, usize);

impl Semaphore {
    pub const fn new(amount: usize, max_waiting: usize) -> Self {
        Self {
            state: Mutex::new((amount, 0)),
            max_waiting,
            freed: Condvar::new(),
        }
    }

    pub fn acquire(&self, amount: usize, deadline: Instant) -> Option<Permit<'_>> {
        let mut state = lock(&self.state);
        if state.0 < amount && state.1 < self.max_waiting {
            state.1 += 1;
            state = wait_while(&self.freed, state, deadline, |(free, _)| *free < amount);
            state.1 -= 1;
        }
        state.0 = state.0.checked_sub(amount)?;
        Some(Permit(self, amount))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).0 += self.1;
        self.0.freed.notify_all();
    }
}
