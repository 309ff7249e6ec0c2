//! Which namespace a worker takes next.
//!
//! A key is in the queue once, however often it is added, and with one worker at a time. Whoever `take`s
//! a key must call `done`.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::system::threads::{lock, wait_while};

const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Namespaces, each with when it is due.
pub struct WorkQueue {
    items: Mutex<Items>,
    changed: Condvar,
}

/// How the API server has been answering for a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Prompt,
    Slow,
}

/// What a worker asks for when it is done with a key.
pub struct Requeue {
    /// `None` if there is nothing left to do.
    pub after: Option<Duration>,
    /// For so long, adding the key does not make it due.
    pub backoff: Duration,
    pub pace: Pace,
}

/// All that is in a queue.
struct Items {
    by_key: HashMap<String, Item>,
    /// The other workers stay free for namespaces in which the API server answers promptly.
    max_slow: usize,
}

/// One key's place in the queue.
struct Item {
    /// `None` while a worker has it, unless it has been added again since.
    due: Option<Instant>,
    not_before: Instant,
    pace: Pace,
    is_taken: bool,
}

impl WorkQueue {
    pub fn new(workers: usize) -> Self {
        let items = Items {
            by_key: HashMap::new(),
            max_slow: workers / 2,
        };
        Self {
            items: Mutex::new(items),
            changed: Condvar::new(),
        }
    }

    pub fn add_after(&self, key: &str, delay: Duration) {
        let now = Instant::now();
        let mut items = lock(&self.items);
        let item = items.by_key.entry(key.to_owned()).or_insert(Item {
            due: None,
            not_before: now,
            pace: Pace::Prompt,
            is_taken: false,
        });
        item.make_due(now + delay);
        self.changed.notify_one();
    }

    /// Waits for the key that is most overdue.
    pub fn take(&self) -> (String, Pace) {
        let mut items = lock(&self.items);
        loop {
            if let Some(taken) = items.take_due() {
                // This worker may have been the only one that knew when the next key is due.
                self.changed.notify_one();
                return taken;
            }
            let due = items.next_due();
            let deadline = due.unwrap_or(Instant::now() + LONGEST_SLEEP);
            items = wait_while(&self.changed, items, deadline, |it| it.next_due() == due);
        }
    }

    pub fn done(&self, key: &str, requeue: &Requeue) {
        let now = Instant::now();
        let mut items = lock(&self.items);
        let Some(item) = items.by_key.get_mut(key) else {
            return;
        };
        item.is_taken = false;
        item.pace = requeue.pace;
        item.not_before = now + requeue.backoff;
        let wanted = [item.due.take(), requeue.after.map(|delay| now + delay)];
        match wanted.into_iter().flatten().min() {
            Some(due) => item.make_due(due),
            None => drop(items.by_key.remove(key)),
        }
        self.changed.notify_one();
    }

    /// Whether a key is due that no worker is free for.
    pub fn has_backlog(&self) -> bool {
        lock(&self.items)
            .next_due()
            .is_some_and(|due| due <= Instant::now())
    }
}

impl Item {
    fn make_due(&mut self, at: Instant) {
        self.due = Some(self.due.unwrap_or(at).min(at).max(self.not_before));
    }
}

impl Items {
    /// The first of the keys that a worker may take once they are due.
    fn next(&self) -> Option<(Instant, &String)> {
        let is_slow_and_taken = |item: &&Item| item.is_taken && item.pace == Pace::Slow;
        let has_slow_worker =
            self.by_key.values().filter(is_slow_and_taken).count() < self.max_slow;
        self.by_key
            .iter()
            .filter(|(_, item)| !item.is_taken && (item.pace == Pace::Prompt || has_slow_worker))
            .filter_map(|(key, item)| Some((item.due?, key)))
            .min()
    }

    fn next_due(&self) -> Option<Instant> {
        self.next().map(|(due, _)| due)
    }

    fn take_due(&mut self) -> Option<(String, Pace)> {
        let (_, key) = self.next().filter(|(due, _)| *due <= Instant::now())?;
        let key = key.clone();
        let item = self.by_key.get_mut(&key)?;
        item.due = None;
        item.is_taken = true;
        Some((key, item.pace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_SLOW: usize = 4;

    const NOW: Duration = Duration::ZERO;
    const NEVER: Duration = Duration::from_secs(3600);

    fn requeue(after: Option<Duration>, backoff: Duration, pace: Pace) -> Requeue {
        Requeue {
            after,
            backoff,
            pace,
        }
    }

    #[test]
    fn a_key_is_with_one_worker_and_comes_again_if_it_was_added_meanwhile() {
        let queue = WorkQueue::new(2 * MAX_SLOW);
        queue.add_after("a", NOW);
        queue.add_after("a", NOW);
        assert_eq!(queue.take().0, "a");
        queue.add_after("a", NOW);
        assert!(!queue.has_backlog());
        queue.done("a", &requeue(None, NOW, Pace::Prompt));
        assert_eq!(queue.take().0, "a");
        queue.done("a", &requeue(None, NOW, Pace::Prompt));
        assert!(!queue.has_backlog());
    }

    #[test]
    fn adding_a_key_does_not_end_its_backoff() {
        let queue = WorkQueue::new(2 * MAX_SLOW);
        queue.add_after("a", NOW);
        queue.done(&queue.take().0, &requeue(Some(NOW), NEVER, Pace::Prompt));
        queue.add_after("a", NOW);
        assert!(!queue.has_backlog());
    }

    #[test]
    fn slow_keys_leave_workers_for_the_others() {
        let queue = WorkQueue::new(2 * MAX_SLOW);
        let keys: Vec<String> = (0..2 * MAX_SLOW).map(|number| number.to_string()).collect();
        for key in &keys {
            queue.add_after(key, NOW);
            queue.take();
        }
        for key in &keys {
            queue.done(key, &requeue(Some(NOW), NOW, Pace::Slow));
        }
        for _ in 0..MAX_SLOW {
            queue.take();
        }
        assert!(!queue.has_backlog());
        queue.add_after("prompt", NOW);
        assert_eq!(queue.take().0, "prompt");
    }
}
