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
    spawn_boxed(name, Box::new(body))
}

/// Not generic, so that the binary has one copy of it.
fn spawn_boxed(name: &'static str, body: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    /// Reports the thread's end, even by a panic.
    struct ExitGuard(&'static str);
    impl Drop for ExitGuard {
        fn drop(&mut self) {
            report_fault(format!("the {} thread has stopped", self.0));
        }
    }
    let run = move || {
        let _guard = ExitGuard(name);
        body();
    };
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(run)
        .map(drop)
}
