//! Hands log lines, spans and Events to a thread of their own.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::metrics;
use crate::system::sync::Monitor;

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
