//! Notices when files change.

use std::fmt::Display;
use std::time::Duration;
use std::{io, thread};

use crate::system::threads;
use crate::telemetry::metrics;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_TIME: Duration = Duration::from_millis(100);

const RETRY_TIME: Duration = Duration::from_secs(5);

/// Why new content was not put in service.
pub struct Rejection {
    pub why: String,
    /// Whether the same content may be taken later.
    pub may_pass: bool,
}

impl Rejection {
    pub fn lasting(why: impl Display) -> Self {
        Self {
            why: why.to_string(),
            may_pass: false,
        }
    }
}

/// Calls `apply` whenever `read` gives something new. That may return a digest for the log.
/// A failure leaves the last good state in service, and is given to `report`.
///
/// Content is compared, not times: the kubelet swaps a symlink. It must read the same twice, since one reading
/// can straddle that swap or catch a file half written.
pub fn watch<T: PartialEq + Send + 'static, ReadError: Display>(
    what: &'static str,
    loaded: T,
    read: impl Fn() -> Result<T, ReadError> + Send + 'static,
    apply: impl Fn(&T) -> Result<String, Rejection> + Send + 'static,
    report: impl Fn(&str) + Send + 'static,
) -> io::Result<()> {
    metrics::RELOAD_OK.set(&[what], 1.0);
    threads::spawn_vital(what, move || {
        // A failure that reads the same as the last is not reported again.
        let read = || read().map_err(|error| error.to_string());
        let mut seen = Ok(loaded);
        let mut is_retry = false;
        loop {
            thread::sleep(if is_retry { RETRY_TIME } else { WATCH_INTERVAL });
            let found = read();
            if found == seen && !is_retry {
                continue;
            }
            thread::sleep(SETTLE_TIME);
            if found != read() {
                continue;
            }
            let applied = found.as_ref().map_err(Rejection::lasting).and_then(&apply);
            metrics::RELOAD_OK.set(&[what], f64::from(applied.is_ok()));
            metrics::RELOADS.add(&[what, if applied.is_ok() { "ok" } else { "error" }], 1.0);
            match &applied {
                Ok(digest) => log::info!(digest = digest.as_str(); "reloaded the {what}"),
                Err(Rejection { why, .. }) if found != seen => {
                    log::error!("could not reload the {what}, and kept the last good one: {why}");
                    report(why);
                }
                Err(_) => {}
            }
            (seen, is_retry) = (found, applied.is_err_and(|it| it.may_pass));
        }
    })
}
