//! Sealed lanes: the only connections that tiny_http ever has.
//!
//! tiny_http has no timeouts or limits, and its thread pool can strand a connection in a burst. So its
//! connections are opened one at a time at start-up, and then its listener is shut down. All it reads after
//! that are heads that this file wrote, and bodies of exactly the stated length.

use std::io::{self, IoSlice, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::http::Response;
use super::socket::{Timed, read_more};
use crate::admit::WaitPolicy;
use crate::engine::Endpoint;
use crate::system::sync::Monitor;
use crate::system::{clock, os, threads};
use crate::telemetry::faults::Shed;
use crate::telemetry::metrics;
use crate::telemetry::trace::Context;

const TICK: Duration = Duration::from_millis(50);
const OPENING_TIME: Duration = Duration::from_secs(10);
/// Longer than any review may take. A worker that is silent for this long is not coming back.
const LOST_AFTER: Duration = Duration::from_secs(35);

/// What a worker is told besides the body. It travels as the path of the inner request.
#[derive(Clone, Copy)]
pub struct Job {
    pub endpoint: Endpoint,
    pub wait_policy: WaitPolicy,
    pub deadline: Instant,
    pub trace: Option<Context>,
}

impl Job {
    fn path(self) -> String {
        let trace = self
            .trace
            .map(|trace| trace.to_string())
            .unwrap_or_default();
        format!(
            "/{}/{}/{}/{trace}",
            self.endpoint.name(),
            self.wait_policy as u8,
            clock::left(self.deadline).as_millis()
        )
    }

    fn from_path(path: &str) -> Option<Self> {
        let mut parts = path.split('/').skip(1);
        let endpoint = parts.next()?;
        let wait_policy = parts.next()?.parse::<u8>().ok()?;
        Some(Self {
            endpoint: Endpoint::ALL
                .into_iter()
                .find(|known| known.name() == endpoint)?,
            wait_policy: [WaitPolicy::Wait, WaitPolicy::Defer, WaitPolicy::Never]
                .into_iter()
                .find(|known| *known as u8 == wait_policy)?,
            deadline: Instant::now() + Duration::from_millis(parts.next()?.parse().ok()?),
            trace: Context::parse(parts.next()?),
        })
    }
}

/// Starts tiny_http with one worker for each lane, so that a request on a lane never waits for one.
pub fn open(
    count: usize,
    decide: impl Fn(Job, &[u8]) -> Response + Clone + Send + 'static,
) -> io::Result<Vec<UnixStream>> {
    let address = private_address()?;
    let listener = UnixListener::bind_addr(&address)?;
    let seal = UnixStream::from(OwnedFd::from(listener.try_clone()?));
    // Never dropped: its destructor panics on an abstract address.
    let server: &tiny_http::Server = Box::leak(Box::new(
        tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?,
    ));
    let open_one = |_| {
        let decide = decide.clone();
        threads::spawn_vital("worker", move || work(server, &decide))?;
        let stream = UnixStream::connect_addr(&address)?;
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;
        // The round trip proves that a thread of tiny_http's has taken this connection.
        let mut lane = Timed {
            stream,
            deadline: Instant::now() + OPENING_TIME,
        };
        send(&mut lane, "/", b"")?;
        receive(&mut lane, &mut Vec::new())?;
        Ok(lane.stream)
    };
    let lanes = (0..count).map(open_one).collect::<io::Result<_>>()?;
    seal.shutdown(Shutdown::Both).map(|()| lanes)
}

/// An abstract socket needs no writable file system, and only Linux has them.
#[cfg(target_os = "linux")]
fn private_address() -> io::Result<SocketAddr> {
    use crate::system::random::random;
    use std::os::linux::net::SocketAddrExt;
    SocketAddr::from_abstract_name(format!("podberth-{:016x}{:016x}", random(), random()))
}

#[cfg(not(target_os = "linux"))]
fn private_address() -> io::Result<SocketAddr> {
    Err(io::Error::other("serve runs only on Linux"))
}

fn work(server: &tiny_http::Server, decide: &impl Fn(Job, &[u8]) -> Response) {
    loop {
        // The one error is the listener's, when it is sealed.
        let Ok(mut request) = server.recv() else {
            continue;
        };
        let mut body = vec![0; request.body_length().unwrap_or(0)];
        let job = request
            .as_reader()
            .read_exact(&mut body)
            .ok()
            .and_then(|()| Job::from_path(request.url()));
        let response = match job {
            Some(job) => {
                catch_unwind(AssertUnwindSafe(|| decide(job, &body))).unwrap_or_else(|_| {
                    metrics::REVIEWS.add(&[job.endpoint.name(), "panicked"], 1.0);
                    Response::error(500, "podberth failed on this review; its log says where")
                })
            }
            None => Response::error(404, "no job"),
        };
        drop(body);
        // tiny_http's own responses take several writes, and are chunked when long.
        let mut writer = request.into_writer();
        _ = writer
            .write_all(&response.encode(true, true))
            .and_then(|()| writer.flush());
    }
}

fn send(lane: &mut Timed<UnixStream>, path: &str, body: &[u8]) -> io::Result<()> {
    let head = format!(
        "POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let mut parts = &mut [IoSlice::new(head.as_bytes()), IoSlice::new(body)][..];
    while !parts.is_empty() {
        let written = lane.write_vectored(parts)?;
        IoSlice::advance_slices(&mut parts, written);
    }
    Ok(())
}

fn receive(lane: &mut Timed<UnixStream>, received: &mut Vec<u8>) -> io::Result<Response> {
    loop {
        read_more(lane, received)?;
        if let Some(response) = Response::decode(received) {
            return Ok(response);
        }
    }
}

/// The lanes that are free.
pub struct Lanes(Monitor<Vec<UnixStream>>);

/// A lane that is taken, and the worker at its other end.
pub struct Lane {
    stream: UnixStream,
    home: Arc<Lanes>,
}

impl Lanes {
    pub fn new(streams: Vec<UnixStream>) -> Arc<Self> {
        Arc::new(Self(Monitor::new(streams)))
    }

    pub fn take(self: &Arc<Self>, deadline: Instant, max_waiting: usize) -> Option<Lane> {
        Some(Lane {
            stream: self.0.wait(deadline, max_waiting, Vec::pop)?,
            home: Arc::clone(self),
        })
    }
}

impl Lane {
    /// Answers by `deadline`, whatever the worker does.
    pub fn exchange(self, job: Job, body: &[u8], deadline: Instant) -> Response {
        let Self { stream, home } = self;
        // A request must never be left half sent. The worker reads it before it does anything else.
        let mut lane = Timed {
            stream,
            deadline: Instant::now() + LOST_AFTER,
        };
        let mut received = Vec::new();
        let answer = send(&mut lane, &job.path(), body).and_then(|()| {
            lane.deadline = deadline;
            os::await_input(lane.stream.as_fd(), clock::left(deadline));
            receive(&mut lane, &mut received)
        });
        let lost = |error: io::Error| {
            threads::report_fault(format!("a lane is lost, and cannot be reopened: {error}"))
        };
        if let Ok(response) = answer {
            home.0.hand_over(|free| free.push(lane.stream));
            return response;
        }
        Shed::Deadline.count();
        lane.deadline = Instant::now() + LOST_AFTER;
        let reclaim = move || match receive(&mut lane, &mut received) {
            Ok(_) => home.0.hand_over(|free| free.push(lane.stream)),
            Err(error) => lost(error),
        };
        if let Err(error) = thread::Builder::new()
            .name("reclaim".to_owned())
            .spawn(reclaim)
        {
            lost(error);
        }
        Response::error(503, "the review was not decided in time")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exchange(lanes: &Arc<Lanes>, body: &[u8], timeout: Duration) -> Response {
        let deadline = Instant::now() + Duration::from_secs(20);
        let job = Job {
            endpoint: Endpoint::Mutate,
            wait_policy: WaitPolicy::Wait,
            deadline,
            trace: None,
        };
        lanes
            .take(deadline, 1)
            .unwrap()
            .exchange(job, body, Instant::now() + timeout)
    }

    #[test]
    fn a_panic_or_a_late_worker_costs_no_lane_and_a_lost_lane_is_a_fault() {
        let decide = |_, body: &[u8]| {
            assert_ne!(body, b"panic");
            thread::sleep(Duration::from_millis(if body == b"slow" { 500 } else { 0 }));
            Response::json(200, body.to_vec())
        };
        let lanes = Lanes::new(open(1, decide).unwrap());
        let ample = Duration::from_secs(20);
        for _ in 0..20 {
            assert_eq!(exchange(&lanes, b"panic", ample).status, 500);
        }
        assert_eq!(
            exchange(&lanes, b"slow", Duration::from_millis(1)).status,
            503
        );
        let large = vec![b'x'; 3 << 20];
        assert!(
            exchange(&lanes, &large, ample).body == large,
            "the late reply went to the next request"
        );
        let is_lost = || threads::faults().is_some_and(|faults| faults.contains("a lane is lost"));
        assert!(!is_lost());

        let (ours, theirs) = UnixStream::pair().unwrap();
        drop(theirs);
        assert_eq!(exchange(&Lanes::new(vec![ours]), b"", ample).status, 503);
        assert!((0..2000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            is_lost()
        }));
    }
}
