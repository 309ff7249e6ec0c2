//! Sizes the server to the machine, accepts connections until it is time to stop, and then drains them.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::connections::{Connection, Connections};
use super::state::{Server, Webhook};
use super::{front, lanes};
use crate::pki::Tls;
use crate::system::os::{self, Stop};
use crate::telemetry::metrics::{self, Shed};

/// For the calls that reviews make to the API server.
const DESCRIPTORS_FOR_CALLS: usize = 64;
/// Our end of the lane, and the two that tiny_http keeps.
const DESCRIPTORS_PER_LANE: usize = 3;

/// How often the accepting thread looks for a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_millis(10);
/// With the default delay, this ends well inside the kubelet's 30 s.
const DRAIN_TIME: Duration = Duration::from_secs(20);
/// The front parses no review. The most that it needs is for the API server's replies, whose depth is limited.
const STACK_BYTES: usize = 1 << 20;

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
    let sixth = descriptors / 6;
    let workers = settings.workers.min((sixth / DESCRIPTORS_PER_LANE).max(1));
    let mut reserved = DESCRIPTORS_PER_LANE * workers + 16;
    if webhook.cluster.live.is_some() {
        reserved += DESCRIPTORS_FOR_CALLS.min(sixth);
    }
    let spare = descriptors.saturating_sub(reserved).max(4);
    if spare < settings.max_connections {
        log::warn!(
            "the limit of {descriptors} descriptors leaves room for only {spare} connections"
        );
    }
    let deciding = Arc::clone(&webhook);
    let server = Server {
        lanes: lanes::open(workers, move |job, body| deciding.decide(job, body))?,
        connections: Connections::new(settings.max_connections.min(spare)),
        webhook,
        tls,
    };
    metrics::start_at_zero();
    metrics::BUILD.set(&[env!("CARGO_PKG_VERSION")], 1.0);
    listen(listener, &Arc::new(server), settings.shutdown_delay)
}

fn listen(listener: TcpListener, server: &Arc<Server>, shutdown_delay: Duration) -> io::Result<()> {
    os::lengthen_backlog(&listener);
    // Linux applies a socket's read timeout to accept as well.
    TcpStream::from(OwnedFd::from(listener.try_clone()?)).set_read_timeout(Some(SIGNAL_CHECK))?;
    log::info!("listening on https://{}", listener.local_addr()?);
    while os::stop_requested().is_none() {
        accept(&listener, server);
    }
    log::info!("stopping: no longer ready, and answering what still arrives");
    let delay_ends = Instant::now() + shutdown_delay;
    while os::stop_requested() == Some(Stop::Gracefully) && Instant::now() < delay_ends {
        accept(&listener, server);
    }
    // Closing the listener would reset the connections that wait in its queue.
    listener.set_nonblocking(true)?;
    let drain_ends = Instant::now() + DRAIN_TIME;
    for _ in 0..server.connections.count() + 1024 {
        if !accept(&listener, server) {
            break;
        }
    }
    drop(listener);
    while !server.connections.are_all_idle() && Instant::now() < drain_ends {
        thread::sleep(PAUSE);
    }
    log::info!("stopped");
    Ok(())
}

/// Returns whether a connection was waiting.
fn accept(listener: &TcpListener, server: &Arc<Server>) -> bool {
    match listener.accept() {
        Ok((stream, _)) => {
            if let Some(connection) = server.connections.add(stream) {
                spawn(server, connection);
            }
            true
        }
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            false
        }
        Err(error) => {
            log::debug!("accept failed: {error}");
            if !matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
                || !server.connections.make_room()
            {
                thread::sleep(PAUSE);
            }
            true
        }
    }
}

fn spawn(server: &Arc<Server>, connection: Arc<Connection>) {
    /// Removes the connection from the open ones however its thread ends, or if it never starts.
    struct ConnectionGuard(Arc<Server>, Arc<Connection>);
    impl Drop for ConnectionGuard {
        fn drop(&mut self) {
            self.0.connections.remove(&self.1);
        }
    }
    let guard = ConnectionGuard(Arc::clone(server), connection);
    let serve = move || {
        let guard = guard;
        if let Err(error) = front::serve(&guard.0, &guard.1) {
            log::debug!("a connection ended: {error}");
        }
    };
    let builder = thread::Builder::new().name("connection".to_owned());
    if builder.stack_size(STACK_BYTES).spawn(serve).is_err() {
        Shed::Threads.count();
        server.connections.make_room();
    }
}
