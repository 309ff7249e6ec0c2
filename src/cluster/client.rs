//! REST calls to the API server. Every call has a deadline.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::Agent;

use super::address::escape;
use super::api_error::ApiError;
use super::credentials::{CredentialError, Credentials, Snapshot};
use crate::document::{Json, View};
use crate::engine::fact::Fact;
use crate::kube::meta::{Meta, OBJECT};
use crate::system::clock;
use crate::system::sync::lock;
use crate::telemetry::metrics;

const JSON: &str = "application/json";
const JSON_PATCH: &str = "application/json-patch+json";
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

/// For one API server.
pub struct Client {
    credentials: Credentials,
    /// The last credentials that could be used, and the connection pool that goes with them.
    session: Mutex<Arc<(Snapshot, Agent)>>,
}

/// One call, which may take several attempts.
#[derive(Clone, Copy)]
struct Request<'r> {
    method: Method,
    path: &'r str,
    accept: &'static str,
    body: &'r str,
    deadline: Instant,
}

/// An HTTP method. A PATCH is a JSON Patch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
        }
    }
}

/// Why a list was not gone through.
pub enum ListError<E> {
    Api(ApiError),
    /// From whoever was given the items.
    Item(E),
}

impl<E> From<ApiError> for ListError<E> {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

/// How much of each object a list asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

impl Client {
    /// Fails on credentials that could never work. It makes no call.
    pub fn new(credentials: Credentials) -> Result<Self, CredentialError> {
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
                method: Method::Get,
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
                method: Method::Get,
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

    /// Returns the object as it was stored.
    pub fn send(
        &self,
        method: Method,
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
    pub fn list<E>(
        &self,
        path: &str,
        detail: Detail,
        mut each: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), ListError<E>> {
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
                method: Method::Get,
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
            for item in page.items.unwrap_or_default() {
                each(item.get()).map_err(ListError::Item)?;
            }
            token = page.metadata.next.unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
        }
        Err(ApiError::unusable("its list does not end").into())
    }

    fn find(&self, request: Request, view: &View) -> Result<Option<Json<'static>>, ApiError> {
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
                        && request.method == Method::Get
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
            .method(method.name())
            .uri(format!("{}{path}", self.credentials.server));
        builder = builder.header("Accept", accept);
        if let Some(token) = token {
            builder = builder.header("Authorization", format!("Bearer {token}"));
        }
        let timeout = clock::left(deadline).max(Duration::from_millis(1));
        let sent = if method == Method::Get {
            builder.body(()).map(|request| run(agent, request, timeout))
        } else {
            let content_type = if method == Method::Patch {
                JSON_PATCH
            } else {
                JSON
            };
            builder
                .header("Content-Type", content_type)
                .body(body)
                .map(|request| run(agent, request, timeout))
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
        let code = match &reply {
            Ok((reply, _)) => reply.status().as_u16().to_string(),
            Err(_) => "error".to_owned(),
        };
        metrics::API_CALLS.add(&[method.name(), &code], 1.0);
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
        let status = View::only([("message", View::Text)])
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

fn run(
    agent: &Agent,
    request: ureq::http::Request<impl ureq::AsSendBody>,
    timeout: Duration,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    agent.run(
        agent
            .configure_request(request)
            .timeout_global(Some(timeout))
            .build(),
    )
}

fn object(text: &str, view: &View) -> Result<Json<'static>, ApiError> {
    let object = view
        .read(text)
        .ok()
        .filter(|object| !object.get("metadata").text("name").is_empty());
    object
        .map(|object| object.owned())
        .ok_or_else(|| ApiError::unusable("its reply is not a complete object"))
}

/// One reply to a list, with its items still as text.
#[derive(Deserialize)]
struct Page<'t> {
    kind: String,
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'t RawValue>>,
}

/// Says whether another page follows.
#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}
