//! Background threads, and the state they share.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{clock, metrics};

static FAULTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Records a fault that only a restart can mend. `/healthz` fails from then on.
pub fn report_fault(what: String) {
    log::error!("{what}; podberth needs a restart");
    lock(&FAULTS).push(what);
}

pub fn faults() -> Option<String> {
    Some(lock(&FAULTS).join("; ")).filter(|faults| !faults.is_empty())
}

/// Starts a thread that must run for as long as the process does.
pub fn spawn_vital(name: &'static str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    struct Obituary(&'static str);
    impl Drop for Obituary {
        fn drop(&mut self) {
            report_fault(format!("the {} thread has stopped", self.0));
        }
    }
    let run = move || {
        let _obituary = Obituary(name);
        body();
    };
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(run)
        .map(drop)
}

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

    fn change(&self, change: impl FnOnce(&mut T)) -> bool {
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

/// Work that must never hold up an admission. When it is full, items are dropped and counted.
pub struct Queue<T> {
    name: &'static str,
    sender: SyncSender<T>,
    unfinished: Arc<Monitor<usize>>,
}

impl<T: Send + 'static> Queue<T> {
    /// `handle` gets the items that arrived within `linger` of the first.
    pub fn start(
        name: &'static str,
        capacity: usize,
        linger: Duration,
        mut handle: impl FnMut(Vec<T>) + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, receiver): (_, Receiver<T>) = mpsc::sync_channel(capacity);
        let unfinished = Arc::new(Monitor::new(0_usize));
        let counter = Arc::clone(&unfinished);
        thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || {
                while let Ok(first) = receiver.recv() {
                    thread::sleep(linger);
                    let batch: Vec<T> = [first]
                        .into_iter()
                        .chain(receiver.try_iter().take(capacity))
                        .collect();
                    let count = batch.len();
                    handle(batch);
                    counter.update(|unfinished| *unfinished -= count);
                }
            })?;
        Ok(Self {
            name,
            sender,
            unfinished,
        })
    }

    pub fn push(&self, item: T) {
        self.unfinished
            .change(|unfinished| match self.sender.try_send(item) {
                Ok(()) => *unfinished += 1,
                Err(_) => metrics::DROPPED.add(&[self.name], 1.0),
            });
    }

    /// Before the process exits.
    pub fn flush(&self, patience: Duration) {
        self.unfinished
            .wait(Instant::now() + patience, usize::MAX, |unfinished| {
                (*unfinished == 0).then_some(())
            });
    }
}
