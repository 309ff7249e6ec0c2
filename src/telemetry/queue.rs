//! Hands log lines, spans and Events to a thread of their own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::metrics;
use crate::system::threads;

/// Work that must never hold up an admission. When it is full, items are dropped and counted.
pub struct Queue<T> {
    name: &'static str,
    capacity: usize,
    sender: OnceLock<Sender<T>>,
    /// The items that wait, or are being handled.
    unfinished: AtomicUsize,
}

impl<T: Send> Queue<T> {
    pub const fn new(name: &'static str, capacity: usize) -> Self {
        Self {
            name,
            capacity,
            sender: OnceLock::new(),
            unfinished: AtomicUsize::new(0),
        }
    }

    /// `handle` gets the items that arrived within `linger` of the first.
    pub fn start(
        &'static self,
        linger: Duration,
        mut handle: impl FnMut(Vec<T>) + Send + 'static,
    ) -> io::Result<()> {
        let (sender, receiver) = mpsc::channel();
        self.sender.get_or_init(|| sender);
        threads::spawn(self.name, move || {
            while let Ok(first) = receiver.recv() {
                thread::sleep(linger);
                let batch = Vec::from_iter([first].into_iter().chain(receiver.try_iter()));
                let count = batch.len();
                handle(batch);
                self.unfinished.fetch_sub(count, Ordering::SeqCst);
            }
        })
    }

    /// `item` is made only if the queue has been started, and has room.
    pub fn push(&self, item: impl FnOnce() -> T) {
        let Some(sender) = self.sender.get() else {
            return;
        };
        if self.unfinished.load(Ordering::SeqCst) >= self.capacity {
            return metrics::DROPPED.add(&[self.name], 1.0);
        }
        self.unfinished.fetch_add(1, Ordering::SeqCst);
        _ = sender.send(item());
    }

    /// Waits a second at most for all items to be handled, before the process exits.
    pub fn flush(&self) {
        let deadline = Instant::now() + Duration::from_secs(1);
        while self.unfinished.load(Ordering::SeqCst) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
