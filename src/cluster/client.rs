//! REST calls to the API server. Every call has a deadline.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ureq::http::header::CONTENT_TYPE;
use ureq::http::request::Builder;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, AsSendBody};

use super::api_error::{ApiError, CutOff};
use super::credentials::{Credentials, SERVICE_ACCOUNT, ServiceAccount, Session};
use crate::document::{Invalid, Json, View};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::kube::meta::metadata::owner_view;
use crate::kube::version::Minor;
use crate::system::clock;
use crate::system::threads::Swap;
use crate::telemetry::metrics;

pub(super) const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const JSON: &str = "application/json";
/// For one call of a command's, where no pod is waiting.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const JSON_PATCH: &str = "application/json-patch+json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

const MAX_BODY_BYTES: u64 = 64 << 20;
const MAX_ATTEMPTS: usize = 4;

/// A client for one API server.
pub struct Client {
    /// Its URL, with no slash at the end.
    server: String,
    /// The one that names are in, unless they say otherwise.
    pub namespace: Option<String>,
    /// The namespace of the pod that podberth runs in.
    pub pod_namespace: Option<String>,
    pub(super) credentials: Box<dyn Credentials>,
    /// The last credentials that could be used.
    session: Swap<Session>,
    /// How long a command waits for the next byte of a reply, if the user has said.
    #[cfg(feature = "commands")]
    pub max_silence: Option<Duration>,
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

named! {
    /// An HTTP method. A PATCH is a JSON Patch.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Method {
        Get = "GET",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

impl<'r> Request<'r> {
    pub fn get(path: &'r str, deadline: Instant) -> Self {
        Self {
            method: Method::Get,
            path,
            accept: JSON,
            body: "",
            max_reply_bytes: MAX_BODY_BYTES,
            deadline,
            max_silence: None,
        }
    }

    fn run(
        self,
        agent: &Agent,
        head: Builder,
        body: impl AsSendBody,
    ) -> Result<Response<Vec<u8>>, ureq::Error> {
        let timeout = clock::left(self.deadline).max(Duration::from_millis(1));
        let configured = agent
            .configure_request(head.body(body)?)
            .timeout_global(Some(timeout))
            .timeout_connect(self.max_silence)
            .timeout_per_read(self.max_silence);
        let (parts, body) = agent.run(configured.build())?.into_parts();
        let bytes = body.into_with_config().limit(self.max_reply_bytes);
        Ok(Response::from_parts(parts, bytes.read_to_vec()?))
    }
}

impl Client {
    /// Fails on credentials that could never work. It makes no call.
    pub fn new(
        server: String,
        namespace: Option<String>,
        credentials: Box<dyn Credentials>,
    ) -> Result<Self, Invalid> {
        Ok(Self {
            server,
            namespace,
            pod_namespace: None,
            session: Swap::new(credentials.read(None)?),
            credentials,
            #[cfg(feature = "commands")]
            max_silence: None,
        })
    }

    /// With the pod's service account. `None` outside a pod.
    pub fn in_cluster() -> Result<Option<Self>, Invalid> {
        let port = env::var("KUBERNETES_SERVICE_PORT").unwrap_or("443".to_owned());
        let server = match env::var("KUBERNETES_SERVICE_HOST").as_deref() {
            Err(_) | Ok("") => return Ok(None),
            Ok(host) if host.contains(':') => format!("https://[{host}]:{port}"),
            Ok(host) => format!("https://{host}:{port}"),
        };
        let namespace = fs::read_to_string(format!("{SERVICE_ACCOUNT}/namespace")).ok();
        let namespace = namespace.map(|name| name.trim().to_owned());
        let mut client = Self::new(server, namespace.clone(), Box::new(ServiceAccount))?;
        client.pod_namespace = namespace;
        Ok(Some(client))
    }

    /// The namespace and the name in `[NS/]NAME`.
    pub fn qualify<'n>(&'n self, name: &'n str) -> (&'n str, &'n str) {
        let own = self.namespace.as_deref().unwrap_or(DEFAULT_NAME);
        name.split_once('/').unwrap_or((own, name))
    }

    /// `None` if it is not found.
    pub fn get(&self, path: &str, deadline: Instant) -> Result<Option<Json<'static>>, ApiError> {
        found(self.call(Request::get(path, deadline)), &View::Whole)
    }

    /// As much of an object as `Meta` takes.
    pub fn get_metadata(
        &self,
        path: &str,
        detail: Detail,
        deadline: Instant,
    ) -> Result<Option<Json<'static>>, ApiError> {
        let mut request = Request::get(path, deadline);
        if detail == Detail::Metadata {
            request.accept = METADATA;
        }
        found(self.call(request), &owner_view())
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
            body: &body.to_string(),
            ..Request::get(path, deadline)
        })
    }

    /// Whether these credentials may do that to a core resource, in every namespace.
    pub fn may(&self, verb: &str, resource: &str, deadline: Instant) -> Result<bool, ApiError> {
        let review = access_review("", verb, resource);
        let reply = self.request(Method::Post, ACCESS_REVIEWS, &review, deadline)?;
        Ok(is_allowed(&reply))
    }

    pub fn server_version(&self) -> Result<Minor, ApiError> {
        let reply = self.call(Request::get("/version", Instant::now() + CALL_TIMEOUT))?;
        let reply = View::Whole.read(&reply).unwrap_or_default();
        Minor::parse(reply.text("gitVersion"))
            .ok_or_else(|| ApiError::unusable("its reply names no version of Kubernetes"))
    }

    /// The reply as it came.
    pub(super) fn call(&self, request: Request) -> Result<String, ApiError> {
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

    pub(super) fn attempt(&self, request: Request) -> Result<String, ApiError> {
        // Credentials that cannot be read or used at this moment leave the last good ones in service.
        match self.credentials.read(Some(&self.session.get())) {
            Ok(renewed) => self.session.set(renewed),
            Err(why) => log::warn!("kept the last good credentials: {why}"),
        }
        let Session {
            agent,
            authorization,
            ..
        } = &*self.session.get();
        let mut head = Builder::new()
            .method(request.method.name())
            .uri(format!("{}{}", self.server, request.path))
            .header("Accept", request.accept);
        if let Some(authorization) = authorization {
            head = head.header("Authorization", authorization);
        }
        let reply = match request.method {
            Method::Get => request.run(agent, head, ()),
            Method::Patch => {
                request.run(agent, head.header(CONTENT_TYPE, JSON_PATCH), request.body)
            }
            Method::Post | Method::Put | Method::Delete => {
                request.run(agent, head.header(CONTENT_TYPE, JSON), request.body)
            }
        };
        let status = reply.as_ref().ok().map(Response::status);
        let code = status.as_ref().map_or("error", StatusCode::as_str);
        metrics::API_CALLS.add(&[request.method.name(), code], 1.0);
        let (head, bytes) = reply?.into_parts();
        let text =
            String::from_utf8(bytes).map_err(|_| ApiError::unusable("its reply is not UTF-8"))?;
        if head.status.is_success() {
            return Ok(text);
        }
        let retry_after = head.headers.get("Retry-After");
        let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
        let status = View::Text
            .under(&["message"])
            .read(&text)
            .unwrap_or_default();
        Err(ApiError {
            status: Some(head.status.as_u16()),
            message: status.text("message").chars().take(500).collect(),
            cut_off: None,
            retry_after: seconds.map(|it| Duration::from_secs(it.into())),
        })
    }
}

pub(super) fn access_review(namespace: &str, verb: &str, resource: &str) -> Json<'static> {
    let mut attributes = Json::texts([("verb", verb), ("resource", resource)]);
    attributes.set("namespace", namespace.into());
    attributes.under(&["spec", "resourceAttributes"]).owned()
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
    let object = view.read(text).unwrap_or_default();
    if object.get("metadata").text("name").is_empty() {
        return Err(ApiError::unusable("its reply is not a complete object"));
    }
    Ok(object.owned())
}
