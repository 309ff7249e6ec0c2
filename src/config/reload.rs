//! Notices when files change.

use std::fmt::Display;
use std::time::Duration;
use std::{io, thread};

use crate::system::threads;
use crate::telemetry::metrics;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_TIME: Duration = Duration::from_millis(100);

/// Calls `apply` whenever `read` gives something new. That may return a digest for the log.
/// A failure leaves the last good state in service.
///
/// Content is compared, not times: the kubelet swaps a symlink. It must read the same twice, since one reading
/// can straddle that swap or catch a file half written.
pub fn watch<T: PartialEq + Send + 'static, ReadError: Display, ApplyError: Display>(
    what: &'static str,
    loaded: T,
    read: impl Fn() -> Result<T, ReadError> + Send + 'static,
    apply: impl Fn(&T) -> Result<Option<String>, ApplyError> + Send + 'static,
) -> io::Result<()> {
    metrics::RELOAD_OK.set(&[what], 1.0);
    threads::spawn_vital(what, move || {
        // A failure that reads the same as the last is not reported again.
        let read = || read().map_err(|error| error.to_string());
        let mut seen = Ok(loaded);
        loop {
            thread::sleep(WATCH_INTERVAL);
            let found = read();
            if found == seen {
                continue;
            }
            thread::sleep(SETTLE_TIME);
            if found != read() {
                continue;
            }
            let applied = match &found {
                Ok(content) => apply(content).map_err(|error| error.to_string()),
                Err(why) => Err(why.clone()),
            };
            match &applied {
                Ok(digest) => {
                    log::info!(digest = digest.as_deref().unwrap_or_default(); "reloaded the {what}")
                }
                Err(why) => {
                    log::error!("could not reload the {what}, and kept the last good one: {why}")
                }
            }
            metrics::RELOAD_OK.set(&[what], f64::from(applied.is_ok()));
            metrics::RELOADS.add(&[what, if applied.is_ok() { "ok" } else { "error" }], 1.0);
            seen = found;
        }
    })
}
