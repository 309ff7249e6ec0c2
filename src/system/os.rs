//! The few system calls that the standard library lacks. All of podberth's `unsafe` is here.
#![allow(unsafe_code)]

use std::net::TcpListener;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

/// How a signal has asked the process to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// SIGTERM: traffic may keep coming for a while.
    Gracefully,
    /// Ctrl-C, or a second signal.
    Now,
}

static STOP: AtomicU8 = AtomicU8::new(0);

/// PID 1 ignores any signal that it has no handler for.
pub fn catch_stop_signals() {
    extern "C" fn note(signal: libc::c_int) {
        let is_first_term = signal == libc::SIGTERM && STOP.load(Ordering::SeqCst) == 0;
        STOP.store(if is_first_term { 1 } else { 2 }, Ordering::SeqCst);
    }
    let handler = note as extern "C" fn(libc::c_int) as libc::sighandler_t;
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the handler touches one atomic and nothing else, which is async-signal-safe.
        unsafe { libc::signal(signal, handler) };
    }
}

pub fn stop_requested() -> Option<Stop> {
    match STOP.load(Ordering::SeqCst) {
        0 => None,
        1 => Some(Stop::Gracefully),
        _ => Some(Stop::Now),
    }
}

pub fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 1024,
        rlim_max: 1024,
    };
    // SAFETY: the pointer is to a live rlimit, which the call only writes to. On failure it is left as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// With the default of 128, a larger burst of connections waits a second for TCP to try again.
pub fn lengthen_backlog(listener: &TcpListener) {
    // SAFETY: the descriptor is open for as long as `listener` is borrowed, and no memory is passed.
    unsafe { libc::listen(listener.as_raw_fd(), 4096) };
}

/// Returns when there is something to read, or the time is up. A thread that waits in `read` on a Unix
/// socket is also woken, in vain, when the other end reads.
pub fn await_input(socket: BorrowedFd, longest: Duration) {
    let mut wanted = libc::pollfd {
        fd: socket.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let milliseconds = longest.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the pointer is to one live pollfd, whose descriptor is open for as long as it is borrowed.
    unsafe { libc::poll(&raw mut wanted, 1, milliseconds) };
}

/// Left alone, glibc keeps the memory of every large review, in up to eight pools per core of the node. Threads
/// that share a pool fragment it, so there are enough for the usual threads, however many cores there are. Fast
/// bins are turned off, as they keep small freed blocks from joining into pages that can be given back.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    for (setting, value) in [
        (libc::M_MMAP_THRESHOLD, 256 << 10),
        (libc::M_ARENA_MAX, 64),
        (libc::M_MXFAST, 0),
    ] {
        // SAFETY: it takes two integers, and is called before any other thread starts.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// By itself glibc shrinks a pool only from its end, so one small block in use there holds all that is below.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes an integer, and locks each pool that it touches.
    unsafe {
        libc::malloc_trim(0);
    }
}
