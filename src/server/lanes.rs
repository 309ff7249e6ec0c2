//! Sealed lanes: the only connections that tiny_http ever has.
//!
//! tiny_http has no timeouts or limits, and its thread pool can strand a connection in a burst. So its
//! connections are opened one at a time at start-up, and then its listener is shut down. All it reads after
//! that are heads that this file wrote, and bodies of exactly the stated length.

use std::io::{self, BufReader, IoSlice, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::http::Response;
use super::socket::{Timed, read_some};
use crate::admit::{Answers, Call};
use crate::engine::Endpoint;
use crate::system::threads::{self, lock, wait_while};
use crate::system::{clock, os};
use crate::telemetry::metrics::{self, Shed};
use crate::telemetry::trace::Span;

const TICK: Duration = Duration::from_millis(50);
const OPENING_TIME: Duration = Duration::from_secs(10);
/// Longer than any review may take. A worker that is silent for this long is not coming back.
const LOST_AFTER: Duration = Duration::from_secs(35);

/// What a worker is told besides the body.
#[derive(Clone)]
pub struct Job {
    pub endpoint: Endpoint,
    pub deadline: Instant,
    pub span: Span,
    pub answers: Answers,
}

/// What passes between a connection's thread and a worker, beside one lane.
#[derive(Default)]
struct Slot {
    job: Option<Job>,
    /// Set if the worker cannot answer before this call has been made.
    call: Option<Call>,
}

/// All the lanes. A request's path is its lane's number, by which the worker finds the slot.
pub struct Lanes {
    slots: Arc<[Mutex<Slot>]>,
    free: Mutex<Vec<Lane>>,
    freed: Condvar,
}

/// One connection to tiny_http.
pub struct Lane {
    number: usize,
    stream: BufReader<Timed<UnixStream>>,
}

/// Starts tiny_http with one worker for each lane, so that a request on a lane never waits for one.
pub fn open(
    count: usize,
    decide: impl Fn(&Job, &[u8]) -> Result<Response, Call> + Clone + Send + 'static,
) -> io::Result<Arc<Lanes>> {
    let slots: Arc<[Mutex<Slot>]> = (0..count).map(|_| Mutex::default()).collect();
    let address = private_address()?;
    let listener = UnixListener::bind_addr(&address)?;
    let seal = UnixStream::from(OwnedFd::from(listener.try_clone()?));
    // Never dropped: its destructor panics on an abstract address.
    let server: &tiny_http::Server = Box::leak(Box::new(
        tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?,
    ));
    let open_one = |number| {
        let (decide, slots) = (decide.clone(), Arc::clone(&slots));
        threads::spawn_vital("worker", move || work(server, &slots, &decide))?;
        let stream = UnixStream::connect_addr(&address)?;
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;
        // The round trip proves that a thread of tiny_http's has taken this connection.
        let mut lane = Lane::new(number, stream);
        lane.send(b"")?;
        lane.receive(&mut Vec::new(), Instant::now() + OPENING_TIME)?;
        Ok(lane)
    };
    let free = Mutex::new((0..count).map(open_one).collect::<io::Result<_>>()?);
    seal.shutdown(Shutdown::Both)?;
    Ok(Arc::new(Lanes {
        slots,
        free,
        freed: Condvar::new(),
    }))
}

/// An abstract socket needs no writable file system, and only Linux has them.
#[cfg(target_os = "linux")]
fn private_address() -> io::Result<SocketAddr> {
    use std::os::linux::net::SocketAddrExt;

    use crate::system::clock::random;
    SocketAddr::from_abstract_name(format!("podberth-{:016x}{:016x}", random(), random()))
}

#[cfg(not(target_os = "linux"))]
fn private_address() -> io::Result<SocketAddr> {
    Err(io::Error::other("serve runs only on Linux"))
}

fn work(
    server: &tiny_http::Server,
    slots: &[Mutex<Slot>],
    decide: &impl Fn(&Job, &[u8]) -> Result<Response, Call>,
) {
    loop {
        // The one error is the listener's, when it is sealed.
        let Ok(mut request) = server.recv() else {
            continue;
        };
        let mut body = vec![0; request.body_length().unwrap_or(0)];
        let is_whole = request.as_reader().read_exact(&mut body).is_ok();
        let number = request.url().trim_start_matches('/').parse::<usize>().ok();
        let slot = number.and_then(|it| slots.get(it)).filter(|_| is_whole);
        let mut response = Response::json(202, Vec::new());
        let job = slot.and_then(|it| lock(it).job.take());
        if let Some((slot, job)) = slot.zip(job) {
            match catch_unwind(AssertUnwindSafe(|| decide(&job, &body))) {
                Ok(Ok(answer)) => response = answer,
                Ok(Err(call)) => lock(slot).call = Some(call),
                Err(_) => {
                    metrics::REVIEWS.add(&[job.endpoint.name(), "panicked"], 1.0);
                    response =
                        Response::error(500, "podberth failed on this review; its log says where");
                }
            }
        }
        drop(body);
        // tiny_http's own responses take several writes, and are chunked when long.
        let mut writer = request.into_writer();
        _ = writer
            .write_all(&response.encode(true, true))
            .and_then(|()| writer.flush());
    }
}

impl Lane {
    fn new(number: usize, stream: UnixStream) -> Self {
        let deadline = Instant::now();
        let stream = BufReader::new(Timed { stream, deadline });
        Self { number, stream }
    }

    /// A request must never be left half sent. The worker reads it before it does anything else.
    fn send(&mut self, body: &[u8]) -> io::Result<()> {
        let (number, length) = (self.number, body.len());
        let head = format!("POST /{number} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n");
        let socket = self.stream.get_mut();
        socket.deadline = Instant::now() + LOST_AFTER;
        let mut parts = &mut [IoSlice::new(head.as_bytes()), IoSlice::new(body)][..];
        while !parts.is_empty() {
            let written = socket.write_vectored(parts)?;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    fn receive(&mut self, received: &mut Vec<u8>, deadline: Instant) -> io::Result<Response> {
        let socket = self.stream.get_mut();
        socket.deadline = deadline;
        os::await_input(socket.stream.as_fd(), clock::left(deadline));
        loop {
            read_some(&mut self.stream, usize::MAX, received)?;
            if let Some(response) = Response::decode(received) {
                return Ok(response);
            }
        }
    }
}

impl Lanes {
    pub fn take(&self, deadline: Instant) -> Option<Lane> {
        wait_while(&self.freed, lock(&self.free), deadline, |free| {
            free.is_empty()
        })
        .pop()
    }

    /// Answers by `deadline`, whatever the worker does.
    pub fn exchange(
        self: &Arc<Self>,
        mut lane: Lane,
        job: Job,
        body: &[u8],
        deadline: Instant,
    ) -> Result<Response, Call> {
        let slot = self.slots.get(lane.number);
        if let Some(slot) = slot {
            *lock(slot) = Slot {
                job: Some(job),
                call: None,
            };
        }
        let mut received = Vec::new();
        let answer = lane
            .send(body)
            .and_then(|()| lane.receive(&mut received, deadline));
        if let Ok(response) = answer {
            let call = slot.and_then(|it| lock(it).call.take());
            self.give_back(lane);
            return call.map_or(Ok(response), Err);
        }
        Shed::Deadline.count();
        let lost = |error: io::Error| {
            threads::report_fault(format!("a lane is lost, and cannot be reopened: {error}"))
        };
        let lanes = Arc::clone(self);
        let reclaim = move || match lane.receive(&mut received, Instant::now() + LOST_AFTER) {
            Ok(_) => lanes.give_back(lane),
            Err(error) => lost(error),
        };
        if let Err(error) = threads::spawn("reclaim", reclaim) {
            lost(error);
        }
        Ok(Response::error(503, "the review was not decided in time"))
    }

    fn give_back(&self, lane: Lane) {
        lock(&self.free).push(lane);
        self.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn exchange(lanes: &Arc<Lanes>, body: &[u8], timeout: Duration) -> Response {
        let deadline = Instant::now() + Duration::from_secs(20);
        let job = Job {
            endpoint: Endpoint::Mutate,
            deadline,
            span: Span::start(None),
            answers: Answers::default(),
        };
        let lane = lanes.take(deadline).unwrap();
        lanes
            .exchange(lane, job, body, Instant::now() + timeout)
            .ok()
            .unwrap()
    }

    #[test]
    fn a_panic_or_a_late_worker_costs_no_lane_and_a_lost_lane_is_a_fault() {
        let decide = |_: &Job, body: &[u8]| {
            assert_ne!(body, b"panic");
            thread::sleep(Duration::from_millis(if body == b"slow" { 500 } else { 0 }));
            Ok(Response::json(200, body.to_vec()))
        };
        let lanes = open(1, decide).unwrap();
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
        lanes.give_back(Lane::new(0, ours));
        assert_eq!(exchange(&lanes, b"", ample).status, 503);
        assert!((0..2000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            is_lost()
        }));
    }
}
