//! HTTP/1.1 framing, as strict as the API server allows us to be. A body has one Content-Length, or none.

use std::io::Write as _;
use std::time::Duration;

use ureq::http::StatusCode;

use crate::document::Json;
use crate::kube::admission::review::MAX_REVIEW_BYTES;
use crate::kube::meta::duration;
use crate::telemetry::trace::Context;

pub const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;

/// A registration's default and greatest `timeoutSeconds`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

const JSON: &str = "application/json";

/// All that is kept of a request's head. Nothing else of it goes any further.
#[derive(Debug)]
pub struct Head {
    pub method: String,
    pub path: String,
    /// How long the API server will wait, from `?timeout=`.
    pub timeout: Duration,
    pub body_length: usize,
    pub expects_continue: bool,
    pub keeps_alive: bool,
    pub trace: Option<Context>,
}

/// A reply, before it is framed.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    /// Makes the API server try again in a second.
    pub invites_retry: bool,
}

impl Head {
    /// The head and its length, or `None` while it is incomplete. After an error the connection must close.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Response> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let length = match request.parse(bytes.get(..MAX_HEAD_BYTES).unwrap_or(bytes)) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return refuse(431, "the request's head is over 16 KiB or 100 headers");
            }
            Err(error) => return refuse(400, &format!("not an HTTP/1.1 request: {error}")),
        };
        let values = |name: &'static str| {
            let named = request
                .headers
                .iter()
                .filter(move |header| header.name.eq_ignore_ascii_case(name));
            named.map(|header| str::from_utf8(header.value).unwrap_or("?").trim())
        };
        let says = |name, word: &str| {
            values(name)
                .flat_map(|value| value.split(','))
                .any(|item| item.trim().eq_ignore_ascii_case(word))
        };
        if values("Transfer-Encoding").next().is_some() {
            let why =
                "Transfer-Encoding, such as a chunked body, is not accepted; send a Content-Length";
            return refuse(411, why);
        }
        if values("Expect").any(|value| !value.eq_ignore_ascii_case("100-continue")) {
            return refuse(417, "only Expect: 100-continue is understood");
        }
        let target = request.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let timeout = query
            .split('&')
            .find_map(|pair| duration::parse(pair.strip_prefix("timeout=")?).ok());
        let head = Self {
            method: request.method.unwrap_or_default().to_owned(),
            path: path.to_owned(),
            timeout: timeout
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(DEFAULT_TIMEOUT)
                .min(MAX_TIMEOUT),
            body_length: body_length(values("Content-Length"))?,
            expects_continue: request.version == Some(1) && values("Expect").next().is_some(),
            keeps_alive: request.version == Some(1) && !says("Connection", "close"),
            trace: values("traceparent").next().and_then(Context::parse),
        };
        Ok(Some((head, length)))
    }
}

fn body_length<'v>(mut values: impl Iterator<Item = &'v str>) -> Result<usize, Response> {
    let Some(digits) = values.next() else {
        return Ok(0);
    };
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if !is_number || values.next().is_some() {
        return refuse(400, "Content-Length must be given once, as a number");
    }
    let limit = MAX_REVIEW_BYTES >> 20;
    match digits.parse() {
        Ok(length @ ..=MAX_REVIEW_BYTES) => Ok(length),
        Ok(_) | Err(_) => refuse(413, &format!("the body is over the limit of {limit} MiB")),
    }
}

fn refuse<T>(status: u16, cause: &str) -> Result<T, Response> {
    Err(Response::error(status, cause))
}

impl Response {
    pub fn json(status: u16, body: Vec<u8>) -> Self {
        Self {
            status,
            content_type: JSON,
            body,
            invites_retry: false,
        }
    }

    pub fn text(status: u16, text: impl Into<String>) -> Self {
        Self {
            content_type: "text/plain; version=0.0.4; charset=utf-8",
            ..Self::json(status, text.into().into_bytes())
        }
    }

    /// A Kubernetes Status, whose message the API server can show to whoever made the pod.
    pub fn error(status: u16, cause: &str) -> Self {
        let mut body = Json::texts([("kind", "Status"), ("apiVersion", "v1")]);
        body.set("status", "Failure".into());
        body.set("message", cause.into());
        body.set("code", i64::from(status).into());
        Self::json(status, format!("{body}\n").into_bytes())
    }

    pub fn overloaded(cause: &str) -> Self {
        Self {
            invites_retry: true,
            ..Self::error(503, cause)
        }
    }

    /// Head and body together, for one write. No part of a request ever goes into a header.
    pub fn encode(&self, keeps_alive: bool, has_body: bool) -> Vec<u8> {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut out = Vec::with_capacity(160 + self.body.len());
        _ = write!(out, "HTTP/1.1 {status}\r\n");
        _ = write!(out, "Content-Type: {}\r\n", self.content_type);
        _ = write!(out, "Content-Length: {}\r\n", self.body.len());
        if self.invites_retry {
            out.extend(b"Retry-After: 1\r\n");
        }
        if !keeps_alive {
            out.extend(b"Connection: close\r\n");
        }
        out.extend(b"\r\n");
        if has_body {
            out.extend(&self.body);
        }
        out
    }

    /// Reads back what [`Response::encode`] made of a JSON response, or `None` while some of it is missing.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(start) = response.parse(bytes).ok()? else {
            return None;
        };
        let header = |name| {
            response
                .headers
                .iter()
                .find(|header| header.name == name)
                .map(|header| header.value)
        };
        let length: usize = str::from_utf8(header("Content-Length")?)
            .ok()?
            .parse()
            .ok()?;
        let body = bytes.get(start..start + length)?.to_vec();
        Some(Self {
            invites_retry: header("Retry-After").is_some(),
            ..Self::json(response.code?, body)
        })
    }
}
