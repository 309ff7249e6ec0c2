//! REST calls to the API server. Every call has a deadline.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::Agent;

use super::credentials::{Credentials, Snapshot};
use crate::document::view::View;
use crate::document::{Json, quoted};
use crate::engine::facts::{Fact, Outage};
use crate::kube::meta::{Meta, OBJECT};
use crate::runtime::threads::lock;
use crate::runtime::{clock, metrics};

const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const PAGE_SIZE: usize = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
/// Five million objects: only a server that never stops paging gets here.
const MAX_PAGES: usize = 10_000;
const MAX_BODY_BYTES: u64 = 64 << 20;
const MAX_ATTEMPTS: usize = 4;

pub struct Client {
    credentials: Credentials,
    /// The last credentials that could be used, and the connection pool that goes with them.
    session: Mutex<Arc<(Snapshot, Agent)>>,
}

#[derive(Debug)]
pub struct ApiError {
    /// `None` when there was no usable reply.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Request<'r> {
    method: &'static str,
    path: &'r str,
    accept: &'static str,
    body: &'r str,
    deadline: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

/// The URL path of a collection, or with a name, of an object. `namespace` is empty for the whole cluster.
pub fn path(api_version: &str, namespace: &str, plural: &str, name: &str) -> String {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{}", escape(namespace))
    };
    format!(
        "/{root}/{api_version}{scope}/{plural}{}{}",
        if name.is_empty() { "" } else { "/" },
        escape(name)
    )
}

/// Names come from reviews, and must stay one segment of the URL.
fn escape(text: &str) -> String {
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric() || byte == b'-' || (byte == b'.' && !text.starts_with('.'))
    };
    text.bytes()
        .map(|byte| {
            if is_plain(byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

impl Client {
    /// Fails on credentials that could never work. It makes no call.
    pub fn new(credentials: Credentials) -> Result<Self, String> {
        let snapshot = credentials.read()?;
        let agent = snapshot.settings.agent()?;
        Ok(Self {
            credentials,
            session: Mutex::new(Arc::new((snapshot, agent))),
        })
    }

    pub fn default_namespace(&self) -> Option<&str> {
        self.credentials.namespace.as_deref()
    }

    /// `None` if it is not found.
    pub fn get(&self, path: &str, deadline: Instant) -> Result<Option<Json<'static>>, ApiError> {
        self.find(
            Request {
                method: "GET",
                path,
                accept: JSON,
                body: "",
                deadline,
            },
            &View::Whole,
        )
    }

    /// `what` names the object for a message.
    pub fn get_metadata(&self, path: &str, what: &str, deadline: Instant) -> Fact {
        match self.find(
            Request {
                method: "GET",
                path,
                accept: METADATA,
                body: "",
                deadline,
            },
            &OBJECT,
        ) {
            Ok(Some(object)) => Fact::Found(Arc::new(Meta::of(&object))),
            Ok(None) => Fact::Absent,
            Err(error) => Fact::Unavailable(error.outage(&format!("{what} cannot be read"))),
        }
    }

    /// POST, PUT, or PATCH with a JSON Patch.
    pub fn send(
        &self,
        method: &'static str,
        path: &str,
        body: &Json,
        deadline: Instant,
    ) -> Result<Json<'static>, ApiError> {
        let text = self.call(Request {
            method,
            path,
            accept: JSON,
            body: &body.to_string(),
            deadline,
        })?;
        object(&text, &View::Whole)
    }

    /// Gives `each` the JSON text of every item, a page at a time. After an error, start again.
    pub fn list(
        &self,
        path: &str,
        detail: Detail,
        mut each: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), ApiError> {
        let accept = if detail == Detail::Metadata {
            METADATA_LIST
        } else {
            JSON
        };
        let mut token = String::new();
        for _ in 0..MAX_PAGES {
            let next = if token.is_empty() {
                token
            } else {
                format!("&continue={}", escape(&token))
            };
            let path = format!("{path}?limit={PAGE_SIZE}{next}");
            let text = self.call(Request {
                method: "GET",
                path: &path,
                accept,
                body: "",
                deadline: Instant::now() + PAGE_TIMEOUT,
            })?;
            // Taking some other reply for an empty list would wipe the cache.
            let page = serde_json::from_str::<Page>(&text)
                .ok()
                .filter(|page| page.kind.ends_with("List"));
            let page =
                page.ok_or_else(|| ApiError::unusable("its reply is not a complete list"))?;
            page.items
                .into_iter()
                .flatten()
                .try_for_each(|item| each(item.get()))
                .map_err(ApiError::unusable)?;
            token = page.metadata.next.unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
        }
        Err(ApiError::unusable("its list does not end"))
    }

    fn find(
        &self,
        request: Request,
        view: &'static View,
    ) -> Result<Option<Json<'static>>, ApiError> {
        match self.call(request) {
            Ok(text) => object(&text, view).map(Some),
            Err(ApiError {
                status: Some(404), ..
            }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn call(&self, request: Request) -> Result<String, ApiError> {
        let mut attempt = 1;
        loop {
            let error = match self.attempt(request) {
                Err(error) if attempt < MAX_ATTEMPTS => error,
                result => return result,
            };
            match (error.status, error.retry_after) {
                (Some(429 | 500..), Some(wait)) if 2 * wait < clock::left(request.deadline) => {
                    thread::sleep(wait)
                }
                // The token may have rotated since it was read.
                (Some(401), _) if attempt == 1 => self.credentials.forget(),
                // A pooled connection may have died with the last API server.
                (None, _)
                    if attempt == 1
                        && request.method == "GET"
                        && !clock::left(request.deadline).is_zero() => {}
                _ => return Err(error),
            }
            attempt += 1;
        }
    }

    fn attempt(
        &self,
        Request {
            method,
            path,
            accept,
            body,
            deadline,
        }: Request,
    ) -> Result<String, ApiError> {
        let session = self.session();
        let (Snapshot { token, .. }, agent) = &*session;
        let mut builder = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.credentials.server));
        builder = builder.header("Accept", accept);
        if let Some(token) = token {
            builder = builder.header("Authorization", format!("Bearer {token}"));
        }
        let timeout = Some(clock::left(deadline).max(Duration::from_millis(1)));
        let sent = match method {
            "GET" => builder.body(()).map(|request| {
                agent.run(
                    agent
                        .configure_request(request)
                        .timeout_global(timeout)
                        .build(),
                )
            }),
            _ => builder
                .header(
                    "Content-Type",
                    if method == "PATCH" {
                        "application/json-patch+json"
                    } else {
                        JSON
                    },
                )
                .body(body)
                .map(|request| {
                    agent.run(
                        agent
                            .configure_request(request)
                            .timeout_global(timeout)
                            .build(),
                    )
                }),
        };
        let reply = sent
            .map_err(ureq::Error::from)
            .flatten()
            .and_then(|mut reply| {
                let bytes = reply
                    .body_mut()
                    .with_config()
                    .limit(MAX_BODY_BYTES)
                    .read_to_vec()?;
                Ok((reply, bytes))
            });
        metrics::API_CALLS.add(
            &[
                method,
                &reply
                    .as_ref()
                    .map_or("error".to_owned(), |(r, _)| r.status().as_u16().to_string()),
            ],
            1.0,
        );
        let (reply, bytes) = reply.map_err(|error| ApiError::unusable(error.to_string()))?;
        let text =
            String::from_utf8(bytes).map_err(|_| ApiError::unusable("its reply is not UTF-8"))?;
        if reply.status().is_success() {
            return Ok(text);
        }
        let seconds = reply
            .headers()
            .get("Retry-After")
            .and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
        let status = View::Only(&[("message", View::Text)])
            .read(&text)
            .unwrap_or_default();
        let message: String = status.text("message").chars().take(500).collect();
        Err(ApiError {
            status: Some(reply.status().as_u16()),
            message,
            retry_after: seconds.map(|s| Duration::from_secs(s.into())),
        })
    }

    /// Credentials that cannot be read or used at this moment leave the last good ones in service.
    fn session(&self) -> Arc<(Snapshot, Agent)> {
        let snapshot = self.credentials.read();
        let mut session = lock(&self.session);
        let renewed = snapshot.and_then(|snapshot| {
            let agent = if snapshot.settings == session.0.settings {
                session.1.clone()
            } else {
                snapshot.settings.agent()?
            };
            Ok((snapshot, agent))
        });
        match renewed {
            Ok(renewed) => *session = Arc::new(renewed),
            Err(why) => log::warn!("kept the last good credentials: {why}"),
        }
        Arc::clone(&session)
    }
}

fn object(text: &str, view: &'static View) -> Result<Json<'static>, ApiError> {
    let object = view
        .read(text)
        .ok()
        .filter(|object| !object.get("metadata").text("name").is_empty());
    object
        .map(|object| object.owned())
        .ok_or_else(|| ApiError::unusable("its reply is not a complete object"))
}

#[derive(Deserialize)]
struct Page<'t> {
    kind: String,
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'t RawValue>>,
}

#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl ApiError {
    fn unusable(message: impl Into<String>) -> Self {
        Self {
            status: None,
            message: message.into(),
            retry_after: None,
        }
    }

    pub fn outage(&self, what: &str) -> Outage {
        Outage {
            cause: format!("{what}: {self}"),
            is_brief: self.status == Some(429) || self.retry_after.is_some(),
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) if self.message.is_empty() => {
                write!(f, "the API server answered {status}")
            }
            Some(status) => write!(f, "the API server answered {status}: {}", self.message),
            None => write!(f, "no usable answer from the API server: {}", self.message),
        }
    }
}

/// For messages: `ReplicaSet "web-1"`.
pub fn describe(kind: &str, name: &str) -> String {
    format!("{kind} {}", quoted(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(
            super::path("apps/v1", "a/b", "jobs", "x?y#é %"),
            "/apis/apps/v1/namespaces/a%2Fb/jobs/x%3Fy%23%C3%A9%20%25"
        );
        assert_eq!(
            super::path("v1", "", "namespaces", ".."),
            "/api/v1/namespaces/%2E%2E"
        );
    }
}
