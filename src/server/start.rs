//! Sizes the server to the machine, and starts it.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use super::budget::Budget;
use super::connections::Connections;
use super::lanes::{self, Lanes};
use super::state::{Server, Webhook};
use super::{listener, worker};
use crate::pki::Tls;
use crate::system::os;
use crate::system::sync::Monitor;
use crate::telemetry::{faults, metrics};

/// Workers that may wait for the API server. The others never do, and so stay free for pods that need no call.
const SLOW_WORKERS: usize = 16;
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
    // Under a low limit, lanes take a third of the descriptors at most, and clients leave some for the API server.
    let descriptors = os::descriptor_limit();
    let lanes = (descriptors / 3 / DESCRIPTORS_PER_LANE).max(2);
    let fast = settings.workers.min(lanes / 2);
    let slow = if webhook.cluster.live.is_some() {
        SLOW_WORKERS.min(lanes - fast)
    } else {
        0
    };
    let spare = descriptors
        .saturating_sub(DESCRIPTORS_PER_LANE * (fast + slow) + slow + 16)
        .max(4);
    if spare < settings.max_connections {
        log::warn!(
            "the limit of {descriptors} descriptors leaves room for only {spare} connections"
        );
    }
    let deciding = Arc::clone(&webhook);
    let mut streams = lanes::open(fast + slow, move |job, body| {
        worker::decide(&deciding, job, body)
    })?;
    let server = Server {
        slow_lanes: Lanes::new(streams.split_off(fast)),
        fast_lanes: Lanes::new(streams),
        budget: Budget::default(),
        reads: Monitor::default(),
        connections: Connections::new(settings.max_connections.min(spare)),
        webhook,
        tls,
    };
    faults::start_at_zero();
    metrics::BUILD.set(&[env!("CARGO_PKG_VERSION")], 1.0);
    listener::run(listener, &Arc::new(server), settings.shutdown_delay)
}
