//! Hands log lines, spans and Events to a thread of their own.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::metrics;
use crate::system::sync::Monitor;

/// The thread waits anew after this long, since a wait needs a deadline.
const IDLE_WAIT: Duration = Duration::from_secs(3600);

/// Work that must never hold up an admission. When it is full, items are dropped and counted.
pub struct Queue<T> {
    name: &'static str,
    capacity: usize,
    state: Arc<Monitor<State<T>>>,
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
        let state = Arc::new(Monitor::new(State {
            items: Vec::new(),
            unfinished: 0,
        }));
        let shared = Arc::clone(&state);
        let run = move || loop {
            let has_items = |state: &mut State<T>| state.items.first().map(drop);
            if shared
                .wait(Instant::now() + IDLE_WAIT, usize::MAX, has_items)
                .is_none()
            {
                continue;
            }
            thread::sleep(linger);
            let mut batch = Vec::new();
            shared.change(|state| batch = mem::take(&mut state.items));
            let count = batch.len();
            handle(batch);
            shared.update(|state| state.unfinished -= count);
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
        self.state.update(|state| {
            if state.items.len() < self.capacity {
                state.items.push(item);
                state.unfinished += 1;
            } else {
                metrics::DROPPED.add(&[self.name], 1.0);
            }
        });
    }

    /// Waits until all items are handled, before the process exits.
    pub fn flush(&self, timeout: Duration) {
        let is_done = |state: &mut State<T>| (state.unfinished == 0).then_some(());
        self.state
            .wait(Instant::now() + timeout, usize::MAX, is_done);
    }
}
