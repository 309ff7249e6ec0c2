//! One client's connection: TLS, then requests, each read whole before any worker hears of it.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use rustls::{ServerConnection, StreamOwned};

use super::budget::{self, SMALL_BODY_BYTES, Share};
use super::connections::{Activity, Connection};
use super::http::{Head, MAX_HEAD_BYTES, Response};
use super::routes;
use super::socket::{ReadAhead, TICK, Timed, read_some};
use super::state::Server;
use crate::system::os;
use crate::telemetry::metrics::{self, Shed};

const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// For a request's head, for its body, and for a reply.
const TRANSFER_TIME: Duration = Duration::from_secs(10);
/// A large body holds a share of the budget, so each part of it must come promptly.
const PART_BYTES: usize = 256 << 10;
const PART_TIME: Duration = Duration::from_secs(2);
/// Longer than the API server's 90 s, so that it is never we who close a connection it is about to use.
/// That goes for an unused one too: in a burst it opens spares.
const IDLE_TIME: Duration = Duration::from_secs(120);
/// Closing with unread bytes sends a reset, which can destroy the reply before the client reads it.
const LINGER_TIME: Duration = Duration::from_secs(1);

const TLS_HANDSHAKE_RECORD: u8 = 0x16;

pub fn serve(server: &Server, connection: &Connection) -> io::Result<()> {
    let stream = &connection.stream;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_write_timeout(Some(TICK))?;
    let mut socket = Timed {
        stream,
        deadline: Instant::now() + HANDSHAKE_TIME,
    };
    let mut first = [TLS_HANDSHAKE_RECORD];
    socket.retry(|stream| stream.peek(&mut first))?;
    connection.set(Activity::Transferring);
    if first != [TLS_HANDSHAKE_RECORD] {
        let refusal = Response::error(400, "this port speaks HTTPS, not plain HTTP");
        socket.write_all(&counted(refusal).encode(false, true))?;
        return linger(socket);
    }
    let mut tls = ServerConnection::new(server.tls.config()).map_err(io::Error::other)?;
    while tls.is_handshaking() {
        tls.complete_io(&mut socket)?;
    }
    let is_known_caller = !server.tls.restricts_callers || tls.peer_certificates().is_some();
    let mut session = Session {
        server,
        connection,
        stream: StreamOwned::new(tls, ReadAhead(BufReader::new(socket))),
        unread: Vec::new(),
        is_known_caller,
        reply_share: None,
    };
    while session.exchange()? {}
    session.stream.conn.send_close_notify();
    session.stream.flush()?;
    connection.set(Activity::Idle);
    linger(session.stream.sock.0.into_inner())
}

fn linger(mut socket: Timed<&TcpStream>) -> io::Result<()> {
    socket.stream.shutdown(Shutdown::Write)?;
    socket.deadline = Instant::now() + LINGER_TIME;
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

/// A connection whose handshake is done.
struct Session<'s> {
    server: &'s Server,
    connection: &'s Connection,
    stream: StreamOwned<ServerConnection, ReadAhead<&'s TcpStream>>,
    /// Read from the client, and not yet used.
    unread: Vec<u8>,
    is_known_caller: bool,
    /// A client can be slow to read, too.
    reply_share: Option<Share>,
}

impl Session<'_> {
    /// One request and its reply. Returns whether the connection stays open.
    fn exchange(&mut self) -> io::Result<bool> {
        if self.unread.is_empty() {
            self.connection.set(Activity::Idle);
            self.allow(IDLE_TIME);
            self.read_more()?;
        }
        self.connection.set(Activity::Transferring);
        let arrived = Instant::now();
        let (response, keeps_alive, has_body) = match self.read_head()? {
            Err(refusal) => (counted(refusal), false, true),
            Ok(head) => {
                let (response, is_read_whole) = self.respond(&head, arrived)?;
                let keeps_alive = head.keeps_alive && is_read_whole;
                (response, keeps_alive, head.method != "HEAD")
            }
        };
        // A full or stopping replica sends its clients away, at the one moment when closing loses nothing.
        let keeps_alive =
            keeps_alive && os::stop_requested().is_none() && !self.server.connections.is_full();
        self.connection.set(Activity::Transferring);
        self.send(&response.encode(keeps_alive, has_body))?;
        self.reply_share = None;
        Ok(keeps_alive)
    }

    fn read_head(&mut self) -> io::Result<Result<Head, Response>> {
        self.allow(TRANSFER_TIME);
        loop {
            match Head::parse(&self.unread) {
                Ok(None) => self.read_more()?,
                Ok(Some((head, length))) => {
                    self.unread.drain(..length);
                    return Ok(Ok(head));
                }
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    fn read_more(&mut self) -> io::Result<()> {
        read_some(&mut self.stream, MAX_HEAD_BYTES / 2, &mut self.unread).map(drop)
    }

    /// With whether the body was read, without which the next request could not be found.
    fn respond(&mut self, head: &Head, arrived: Instant) -> io::Result<(Response, bool)> {
        let endpoint = match routes::route(self.server, head, self.is_known_caller) {
            routes::Route::Review(endpoint) => endpoint,
            routes::Route::Answered(response) => {
                return Ok((counted(response), head.body_length == 0));
            }
        };
        let deadline = arrived + head.timeout / 2;
        let Some(body_share) = budget::for_body(head.body_length, deadline) else {
            // A client that is still writing would miss the reply, and with it the invitation to try again.
            let is_read_whole =
                !head.expects_continue && self.read_body(head, &mut io::sink()).is_ok();
            return Ok((out_of_room(), is_read_whole));
        };
        if head.expects_continue {
            self.send(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = Vec::with_capacity(head.body_length);
        self.read_body(head, &mut body)?;
        self.connection.note_request();
        self.connection.set(Activity::Deciding);
        let Some(tree_share) = budget::for_tree(&body, deadline) else {
            return Ok((out_of_room(), true));
        };
        let response = routes::review(self.server, endpoint, head, &body, arrived);
        drop((body, body_share, tree_share));
        self.reply_share = budget::for_body(response.body.len(), Instant::now());
        if self.reply_share.is_none() {
            return Ok((out_of_room(), true));
        }
        Ok((response, true))
    }

    fn read_body(&mut self, head: &Head, body: &mut impl Write) -> io::Result<()> {
        let deadline = Instant::now() + TRANSFER_TIME;
        let part_time = if head.body_length > SMALL_BODY_BYTES {
            PART_TIME
        } else {
            TRANSFER_TIME
        };
        let buffered = self.unread.len().min(head.body_length);
        body.write_all(self.unread.drain(..buffered).as_slice())?;
        let mut missing = head.body_length - buffered;
        while missing > 0 {
            self.stream.sock.0.get_mut().deadline = deadline.min(Instant::now() + part_time);
            let after_part = missing.saturating_sub(PART_BYTES);
            while missing > after_part {
                missing -= read_some(&mut self.stream, missing - after_part, body)?;
            }
            if missing > 0 {
                self.connection.set(Activity::Transferring);
            }
        }
        Ok(())
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.allow(TRANSFER_TIME);
        self.stream.write_all(bytes)?;
        self.stream.flush()
    }

    fn allow(&mut self, time: Duration) {
        self.stream.sock.0.get_mut().deadline = Instant::now() + time;
    }
}

fn out_of_room() -> Response {
    Shed::Memory.count();
    Response::overloaded("too many large reviews at once")
}

/// Counts a refusal of the client's request.
fn counted(response: Response) -> Response {
    if (400..500).contains(&response.status) {
        metrics::REFUSED.add(&[&response.status.to_string()], 1.0);
    }
    response
}
