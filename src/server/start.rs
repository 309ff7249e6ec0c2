//! Sizes the server to the machine, and starts it.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use super::connections::Connections;
use super::state::{Server, Webhook};
use super::{lanes, listener, worker};
use crate::pki::Tls;
use crate::system::os;
use crate::telemetry::{faults, metrics};

/// For the calls that reviews make to the API server.
const DESCRIPTORS_FOR_CALLS: usize = 64;
/// Our end of the lane, and the two that tiny_http keeps.
const DESCRIPTORS_PER_LANE: usize = 3;

/// What the operator chooses.
pub struct Settings {
    pub workers: usize,
    pub max_connections: usize,
    /// How long to keep answering after SIGTERM, while the Service's endpoints catch up.
    pub shutdown_delay: Duration,
}

/// Serves until a signal says to stop, and the requests in flight are answered.
pub fn run(
    listener: TcpListener,
    webhook: Arc<Webhook>,
    tls: Arc<Tls>,
    settings: &Settings,
) -> io::Result<()> {
    // Under a low limit, lanes and calls to the API server take a third of the descriptors at most.
    let descriptors = os::descriptor_limit();
    let workers = settings
        .workers
        .min((descriptors / 6 / DESCRIPTORS_PER_LANE).max(1));
    let calls = webhook
        .cluster
        .live
        .as_ref()
        .map_or(0, |_| DESCRIPTORS_FOR_CALLS.min(descriptors / 6));
    let spare = descriptors
        .saturating_sub(DESCRIPTORS_PER_LANE * workers + calls + 16)
        .max(4);
    if spare < settings.max_connections {
        log::warn!(
            "the limit of {descriptors} descriptors leaves room for only {spare} connections"
        );
    }
    let deciding = Arc::clone(&webhook);
    let server = Server {
        lanes: lanes::open(workers, move |job, body| {
            worker::decide(&deciding, job, body)
        })?,
        connections: Connections::new(settings.max_connections.min(spare)),
        webhook,
        tls,
    };
    faults::start_at_zero();
    metrics::BUILD.set(&[env!("CARGO_PKG_VERSION")], 1.0);
    listener::run(listener, &Arc::new(server), settings.shutdown_delay)
}
