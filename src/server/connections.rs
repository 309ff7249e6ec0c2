//! The open connections. At the cap a new one waits, and replies ask their clients to leave. Only a
//! connection that has stalled is cut, so that idlers cannot lock the API server out.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::system::threads::{lock, wait_while};
use crate::telemetry::metrics::Shed;

/// A connection this young is about to bring its first request, so a shutdown waits for it.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(1);
/// How long a closed connection's thread gets to end.
const EVICTION_TIME: Duration = Duration::from_millis(200);

/// A client sends its hello at once. One that has got further is given longer, since in a burst it may
/// be we who are slow.
const SILENT_TIME: Duration = Duration::from_millis(500);
const STALL_TIME: Duration = Duration::from_secs(2);
/// How long a new connection waits for room. By then, its client has given up.
const MAX_WAIT_FOR_ROOM: Duration = Duration::from_secs(10);
const ROOM_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// What a connection is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// It has not sent a byte.
    Silent,
    Idle,
    /// Reading a request or writing a reply: the client sets the pace.
    Transferring,
    /// We set the pace, so it is never closed to make room.
    Deciding,
    Closed,
}

/// One client's socket.
pub struct Connection {
    pub stream: TcpStream,
    state: Mutex<State>,
}

/// What decides whether a connection may be closed to make room.
#[derive(Clone, Copy)]
struct State {
    activity: Activity,
    since: Instant,
    /// Whether it has ever brought a whole request.
    has_sent_request: bool,
}

impl Connection {
    pub fn set(&self, activity: Activity) {
        let mut state = lock(&self.state);
        if state.activity != Activity::Closed {
            state.activity = activity;
            state.since = Instant::now();
        }
    }

    /// Notes that the client has sent a whole request.
    pub fn note_request(&self) {
        lock(&self.state).has_sent_request = true;
    }

    fn state(&self) -> State {
        *lock(&self.state)
    }
}

/// The connections that are open.
pub struct Connections {
    open: Mutex<Vec<Arc<Connection>>>,
    one_has_closed: Condvar,
    cap: usize,
    is_full: AtomicBool,
}

impl Connections {
    pub fn new(cap: usize) -> Self {
        Self {
            open: Mutex::default(),
            one_has_closed: Condvar::new(),
            cap,
            is_full: AtomicBool::new(false),
        }
    }

    /// Whether a new connection is waiting for room.
    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    /// Waits for room, while later connections wait in the listener's backlog. `None` if none comes.
    pub fn add(&self, stream: TcpStream) -> Option<Arc<Connection>> {
        let deadline = Instant::now() + MAX_WAIT_FOR_ROOM;
        while self.count() >= self.cap && Instant::now() < deadline {
            self.is_full.store(true, Ordering::Relaxed);
            if !self.make_room() {
                self.wait_while(ROOM_CHECK_INTERVAL, |open| open.len() >= self.cap);
            }
        }
        self.is_full.store(false, Ordering::Relaxed);
        if self.count() >= self.cap {
            Shed::Connections.count();
            return None;
        }
        let state = State {
            activity: Activity::Silent,
            since: Instant::now(),
            has_sent_request: false,
        };
        let connection = Arc::new(Connection {
            stream,
            state: Mutex::new(state),
        });
        lock(&self.open).push(Arc::clone(&connection));
        Some(connection)
    }

    pub fn remove(&self, connection: &Arc<Connection>) {
        lock(&self.open).retain(|other| !Arc::ptr_eq(other, connection));
        self.one_has_closed.notify_all();
    }

    pub fn count(&self) -> usize {
        lock(&self.open).len()
    }

    /// Closes one connection, and waits for its thread to end.
    pub fn make_room(&self) -> bool {
        let Some(victim) = choose_victim(&lock(&self.open)) else {
            return false;
        };
        victim.set(Activity::Closed);
        _ = victim.stream.shutdown(Shutdown::Both);
        Shed::Evicted.count();
        self.wait_while(EVICTION_TIME, |open| {
            open.iter().any(|it| Arc::ptr_eq(it, &victim))
        })
    }

    /// Returns whether the condition has ceased to hold.
    fn wait_while(&self, longest: Duration, holds: impl Fn(&[Arc<Connection>]) -> bool) -> bool {
        let (open, deadline) = (lock(&self.open), Instant::now() + longest);
        !holds(&wait_while(&self.one_has_closed, open, deadline, |it| {
            holds(it)
        }))
    }

    pub fn are_all_idle(&self) -> bool {
        lock(&self.open).iter().map(|it| it.state()).all(|state| {
            matches!(state.activity, Activity::Silent | Activity::Idle)
                && (state.has_sent_request || state.since.elapsed() > FIRST_REQUEST_TIME)
        })
    }
}

/// The stalled connection to close. One that has never sent a request goes before any other: closing a
/// connection of the API server's could cut off a review, which it would not send again.
fn choose_victim(open: &[Arc<Connection>]) -> Option<Arc<Connection>> {
    let has_stalled = |state: &State| match state.activity {
        Activity::Silent => state.since.elapsed() > SILENT_TIME,
        Activity::Idle | Activity::Transferring => state.since.elapsed() > STALL_TIME,
        Activity::Deciding | Activity::Closed => false,
    };
    let unproven = open.iter().filter(|it| !it.state().has_sent_request);
    let is_crowded = 4 * unproven.count() > open.len();
    let (victim, _) = open
        .iter()
        .map(|connection| (connection, connection.state()))
        .filter(|(_, state)| has_stalled(state) && !(is_crowded && state.has_sent_request))
        .min_by_key(|(_, state)| (state.has_sent_request, state.since))?;
    Some(Arc::clone(victim))
}
