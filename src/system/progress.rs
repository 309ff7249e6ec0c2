//! A count on standard error, so that a long job does not look stuck.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(200);

/// It shows only on a terminal, and is wiped when it is dropped.
pub struct Progress {
    verb: &'static str,
    noun: &'static str,
    count: usize,
    /// When to show the count next. `None` with no terminal.
    due: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    pub fn new(verb: &'static str, noun: &'static str) -> Self {
        Self {
            verb,
            noun,
            count: 0,
            due: io::stderr()
                .is_terminal()
                .then(|| Instant::now() + INTERVAL),
            is_shown: false,
        }
    }

    pub fn advance(&mut self) {
        self.count += 1;
        if self.due.is_some_and(|due| due <= Instant::now()) {
            self.due = Some(Instant::now() + INTERVAL);
            self.is_shown = true;
            _ = write!(
                io::stderr(),
                "\r{} {} {}...",
                self.verb,
                self.count,
                self.noun
            );
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            _ = write!(io::stderr(), "\r{:40}\r", "");
        }
    }
}
