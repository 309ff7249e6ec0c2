//! Accepts connections until it is time to stop, then drains them.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::connections::Connection;
use super::front;
use super::state::Server;
use crate::system::os::{self, Stop};
use crate::telemetry::faults::Shed;

/// How often the accepting thread looks for a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_millis(10);
/// With the default delay, this ends well inside the kubelet's 30 s.
const DRAIN_TIME: Duration = Duration::from_secs(20);
/// The front parses no review. The most that it needs is for the API server's replies, whose depth is limited.
const STACK_BYTES: usize = 1 << 20;

pub fn run(
    listener: TcpListener,
    server: &Arc<Server>,
    shutdown_delay: Duration,
) -> io::Result<()> {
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
    if thread::Builder::new()
        .name("connection".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(serve)
        .is_err()
    {
        Shed::Threads.count();
        server.connections.make_room();
    }
}
