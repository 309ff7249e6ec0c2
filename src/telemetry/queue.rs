//! Hands log lines, spans and Events to a thread of their own.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::metrics;
use crate::system::sync::{lock, wait_while};

/// The thread waits anew after this long, since a wait needs a deadline.
const IDLE_WAIT: Duration = Duration::from_secs(3600);

/// Work that must never hold up an admission. When it is full, items are dropped and counted.
pub struct Queue<T> {
    name: &'static str,
    capacity: usize,
    state: Arc<(Mutex<State<T>>, Condvar)>,
}

/// What the thread and its callers share.
struct State<T> {
    items: Vec<T>,
    /// Those, and the ones that the thread has taken and not yet handled.
    unfinished: usize,
}

impl<T: Send + 'static> Queue<T> {
    /// `handle` gets the items that arrived within `linger` of the first.
    pub fn start(
        name: &'static str,
        capacity: usize,
        linger: Duration,
        mut handle: impl FnMut(Vec<T>) + Send + 'static,
    ) -> io::Result<Self> {
        let state = State {
            items: Vec::new(),
            unfinished: 0,
        };
        let state = Arc::new((Mutex::new(state), Condvar::new()));
        let shared = Arc::clone(&state);
        let run = move || loop {
            let (state, changed) = &*shared;
            let deadline = Instant::now() + IDLE_WAIT;
            if wait_while(changed, lock(state), deadline, |it| it.items.is_empty())
                .items
                .is_empty()
            {
                continue;
            }
            thread::sleep(linger);
            let batch = mem::take(&mut lock(state).items);
            let count = batch.len();
            handle(batch);
            lock(state).unfinished -= count;
            changed.notify_all();
        };
        thread::Builder::new()
            .name(name.to_owned())
            .spawn::<_, ()>(run)?;
        Ok(Self {
            name,
            capacity,
            state,
        })
    }

    pub fn push(&self, item: T) {
        let (state, changed) = &*self.state;
        let mut state = lock(state);
        if state.items.len() >= self.capacity {
            return metrics::DROPPED.add(&[self.name], 1.0);
        }
        state.items.push(item);
        state.unfinished += 1;
        if state.items.len() == 1 {
            changed.notify_all();
        }
    }

    /// Waits until all items are handled, before the process exits.
    pub fn flush(&self, timeout: Duration) {
        let (state, changed) = &*self.state;
        drop(wait_while(
            changed,
            lock(state),
            Instant::now() + timeout,
            |it| it.unfinished > 0,
        ));
    }
}
