//! REST calls to the API server. Every call has a deadline.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use ureq::Agent;

use super::api_error::{ApiError, CutOff};
use super::credentials::{CredentialError, Credentials, CurrentCredentials};
use crate::document::{Json, View};
use crate::engine::fact::Fact;
use crate::kube::meta::metadata::{Meta, owner_view};
use crate::system::clock;
use crate::system::sync::lock;
use crate::telemetry::metrics;
use crate::tls;

pub(super) const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
pub(super) const JSON: &str = "application/json";
/// For one call of a command's, where no pod is waiting.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const JSON_PATCH: &str = "application/json-patch+json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(super) const MAX_BODY_BYTES: u64 = 64 << 20;
const MAX_ATTEMPTS: usize = 4;

/// A client for one API server.
pub struct Client {
    pub(super) credentials: Credentials,
    /// How long a command waits for the next byte of a reply.
    pub request_timeout: Duration,
    /// The last credentials that could be used, and the connection pool that goes with them.
    session: Mutex<Arc<(CurrentCredentials, Agent)>>,
}

/// One call, which may take several attempts.
#[derive(Clone, Copy)]
pub(super) struct Request<'r> {
    pub method: Method,
    pub path: &'r str,
    pub accept: &'static str,
    pub body: &'r str,
    pub max_reply_bytes: u64,
    pub deadline: Instant,
    /// How long the API server may send nothing, if that is less than the deadline allows.
    pub max_silence: Option<Duration>,
}

/// How much of an object is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Detail {
    Metadata,
    Whole,
}

/// An HTTP method. A PATCH is a JSON Patch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }
}

impl Client {
    /// Fails on credentials that could never work. It makes no call.
    pub fn new(credentials: Credentials) -> Result<Self, CredentialError> {
        let current = credentials.read()?;
        let agent = current.settings.agent()?;
        Ok(Self {
            credentials,
            request_timeout: REQUEST_TIMEOUT,
            session: Mutex::new(Arc::new((current, agent))),
        })
    }

    pub fn default_namespace(&self) -> Option<&str> {
        self.credentials.namespace.as_deref()
    }

    /// The namespace of the pod that podberth runs in. `None` outside a pod.
    pub fn pod_namespace(&self) -> Option<&str> {
        if self.credentials.is_in_pod {
            self.default_namespace()
        } else {
            None
        }
    }

    /// `None` if it is not found.
    pub fn get(&self, path: &str, deadline: Instant) -> Result<Option<Json<'static>>, ApiError> {
        self.find(path, JSON, &View::Whole, deadline)
    }

    /// `what` names the object for a message.
    pub fn get_metadata(
        &self,
        path: &str,
        what: &str,
        detail: Detail,
        deadline: Instant,
        keep: impl Fn(&Json) -> Meta,
    ) -> Fact {
        let view = owner_view();
        let accept = match detail {
            Detail::Metadata => METADATA,
            Detail::Whole => JSON,
        };
        match self.find(path, accept, &view, deadline) {
            Ok(Some(object)) => Fact::Found(Arc::new(keep(&object))),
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
        object(&self.request(method, path, body, deadline)?, &View::Whole)
    }

    /// Returns the reply as it came.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: &Json,
        deadline: Instant,
    ) -> Result<String, ApiError> {
        self.call(Request {
            method,
            path,
            accept: JSON,
            body: &body.to_string(),
            max_reply_bytes: MAX_BODY_BYTES,
            deadline,
            max_silence: None,
        })
    }

    /// Whether these credentials may do that to a core resource, in every namespace.
    pub fn may(&self, verb: &str, resource: &str, deadline: Instant) -> Result<bool, ApiError> {
        let text = self.request(
            Method::Post,
            ACCESS_REVIEWS,
            &access_review("", verb, resource),
            deadline,
        )?;
        Ok(is_allowed(&text))
    }

    /// The reply as it came.
    pub(super) fn get_text(
        &self,
        path: &str,
        accept: &'static str,
        max_reply_bytes: u64,
        deadline: Instant,
    ) -> Result<String, ApiError> {
        self.call(Request {
            method: Method::Get,
            path,
            accept,
            body: "",
            max_reply_bytes,
            deadline,
            max_silence: None,
        })
    }

    fn find(
        &self,
        path: &str,
        accept: &'static str,
        view: &View,
        deadline: Instant,
    ) -> Result<Option<Json<'static>>, ApiError> {
        found(self.get_text(path, accept, MAX_BODY_BYTES, deadline), view)
    }

    fn call(&self, request: Request) -> Result<String, ApiError> {
        let mut attempt = 1;
        let mut has_renewed = false;
        loop {
            let error = match self.attempt(request) {
                Err(error) if attempt < MAX_ATTEMPTS && error.cut_off != Some(CutOff::TooLarge) => {
                    error
                }
                result => return result,
            };
            match (error.status, error.retry_after) {
                (Some(429 | 500..), Some(wait)) if 2 * wait < clock::left(request.deadline) => {
                    thread::sleep(wait)
                }
                // The token may have rotated since it was read.
                (Some(401), _) if !has_renewed => {
                    self.credentials.forget();
                    has_renewed = true;
                }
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

    pub(super) fn attempt(
        &self,
        Request {
            method,
            path,
            accept,
            body,
            max_reply_bytes,
            deadline,
            max_silence,
        }: Request,
    ) -> Result<String, ApiError> {
        let session = self.session();
        let (CurrentCredentials { token, .. }, agent) = &*session;
        let mut builder = ureq::http::Request::builder()
            .method(method.name())
            .uri(format!("{}{path}", self.credentials.server));
        builder = builder.header("Accept", accept);
        if let Some(token) = token {
            builder = builder.header("Authorization", format!("Bearer {token}"));
        } else if let Some(basic) = &self.credentials.basic {
            builder = builder.header("Authorization", format!("Basic {basic}"));
        }
        let timeout = clock::left(deadline).max(Duration::from_millis(1));
        let sent = if method == Method::Get {
            builder
                .body(())
                .map(|request| run(agent, request, timeout, max_silence))
        } else {
            let content_type = if method == Method::Patch {
                JSON_PATCH
            } else {
                JSON
            };
            builder
                .header("Content-Type", content_type)
                .body(body)
                .map(|request| run(agent, request, timeout, max_silence))
        };
        let reply = sent
            .map_err(ureq::Error::from)
            .flatten()
            .and_then(|mut reply| {
                let bytes = reply
                    .body_mut()
                    .with_config()
                    .limit(max_reply_bytes)
                    .read_to_vec()?;
                Ok((reply, bytes))
            });
        let code = match &reply {
            Ok((reply, _)) => reply.status().as_u16().to_string(),
            Err(_) => "error".to_owned(),
        };
        metrics::API_CALLS.add(&[method.name(), &code], 1.0);
        let (reply, bytes) = reply.map_err(|error| ApiError {
            cut_off: match error {
                ureq::Error::BodyExceedsLimit(_) => Some(CutOff::TooLarge),
                ureq::Error::Timeout(_) => Some(CutOff::TooSlow),
                _ => None,
            },
            ..ApiError::unusable(tls::plainly(&error))
        })?;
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
            cut_off: None,
            retry_after: seconds.map(|s| Duration::from_secs(s.into())),
        })
    }

    /// Credentials that cannot be read or used at this moment leave the last good ones in service.
    fn session(&self) -> Arc<(CurrentCredentials, Agent)> {
        let current = self.credentials.read();
        let mut session = lock(&self.session);
        let renewed = current.and_then(|current| {
            let agent = if current.settings == session.0.settings {
                session.1.clone()
            } else {
                current.settings.agent()?
            };
            Ok((current, agent))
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
    max_silence: Option<Duration>,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    agent.run(
        agent
            .configure_request(request)
            .timeout_global(Some(timeout))
            .timeout_connect(max_silence)
            .timeout_per_read(max_silence)
            .build(),
    )
}

pub(super) fn access_review(namespace: &str, verb: &str, resource: &str) -> Json<'static> {
    let attributes = [
        ("verb", verb),
        ("resource", resource),
        ("namespace", namespace),
    ];
    Json::object(attributes.map(|(key, value)| (key, value.to_owned().into())))
        .under(&["spec", "resourceAttributes"])
}

pub(super) fn is_allowed(review: &str) -> bool {
    let answer = View::Whole.read(review).unwrap_or_default();
    answer.at(&["status", "allowed"]).is_true()
}

/// `None` if it is not found.
pub(super) fn found(
    reply: Result<String, ApiError>,
    view: &View,
) -> Result<Option<Json<'static>>, ApiError> {
    match reply {
        Ok(text) => object(&text, view).map(Some),
        Err(error) if error.status == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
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
