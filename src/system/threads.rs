//! Threads that must keep running, and the record of those that did not.

use std::sync::Mutex;
use std::{io, thread};

use super::sync::lock;

static FAULTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Records a fault that only a restart can mend. `/healthz` fails from then on.
pub fn report_fault(what: String) {
    log::error!("{what}; podberth needs a restart");
    lock(&FAULTS).push(what);
}

/// All that were reported, or `None` while podberth is healthy.
pub fn faults() -> Option<String> {
    let faults = lock(&FAULTS);
    if faults.is_empty() {
        None
    } else {
        Some(faults.join("; "))
    }
}

/// Starts a thread that must run for as long as the process does.
pub fn spawn_vital(name: &'static str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    /// Reports the thread's end, even by a panic.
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
