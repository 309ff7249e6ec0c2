//! The AdmissionReview that the API server sends.

use super::meta::OBJECT;
use super::pod::{POD, Pod};
use crate::document::view::View::{self, Flag, List, Only, Presence, Text};
use crate::document::{Json, quoted};

pub const VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];
pub const OPERATIONS: [&str; 4] = ["CREATE", "UPDATE", "DELETE", "CONNECT"];

/// An object is at most 3 MiB, JSON escaping can take six bytes for one, and an UPDATE carries two objects.
pub const MAX_REVIEW_BYTES: usize = 40 << 20;
/// The reply repeats it. The API server's have 36 bytes.
const MAX_UID_BYTES: usize = 1024;

macro_rules! review_view {
    ($object:expr) => {
        Only(&[
            ("apiVersion", Text),
            ("kind", Text),
            (
                "request",
                Only(&[
                    ("uid", Text),
                    ("kind", Only(&[("group", Text), ("kind", Text)])),
                    ("resource", Only(&[("group", Text), ("resource", Text)])),
                    ("subResource", Text),
                    ("name", Text),
                    ("namespace", Text),
                    ("operation", Text),
                    (
                        "userInfo",
                        Only(&[("username", Text), ("groups", List(&Text))]),
                    ),
                    ("dryRun", Flag),
                    ("object", $object),
                    ("oldObject", $object),
                ]),
            ),
        ])
    };
}

/// Any object is read as if it were a pod. Its types are checked once its kind is known.
static REVIEW: View = review_view!(POD);
static ENVELOPE: View = review_view!(Presence);

pub struct Review<'t> {
    pub version: &'static str,
    pub operation: &'static str,
    request: Json<'t>,
    pub object: Json<'t>,
    pub old_object: Json<'t>,
    /// The plural, such as `pods`; with its group, as in `deployments.apps`; then any `/subresource`.
    resource: String,
    holds_pod: bool,
}

impl<'t> Review<'t> {
    /// The error says what is malformed, and never quotes the object.
    pub fn parse(body: &'t [u8]) -> Result<Self, String> {
        let text =
            str::from_utf8(body).map_err(|error| format!("the review is not UTF-8: {error}"))?;
        let (mut review, is_well_typed) = REVIEW.read_typed(text).map_err(|error| {
            format!(
                "the review is {}: {error}",
                if error.is_data() {
                    "too large"
                } else {
                    "not valid JSON"
                }
            )
        })?;
        if !is_well_typed {
            ENVELOPE
                .check(&review)
                .map_err(|why| format!("review{why}"))?;
        }
        let version = one_of(&VERSIONS, &review, "apiVersion")?;
        one_of(&["AdmissionReview"], &review, "kind")?;
        let mut request = review.take("request");
        if request.is_null() {
            return Err("the review has no request".to_owned());
        }
        if request.text("uid").is_empty() {
            return Err("the review's request has no uid".to_owned());
        }
        if request.text("uid").len() > MAX_UID_BYTES {
            return Err(format!(
                "the review's uid is longer than {MAX_UID_BYTES} bytes"
            ));
        }
        let operation = one_of(&OPERATIONS, &request, "operation")?;
        let (object, old_object) = (request.take("object"), request.take("oldObject"));
        let kind = request.get("kind");
        let holds_pod = match kind.text("kind") {
            "" => {
                object.text("kind") == "Pod" || request.get("resource").text("resource") == "pods"
            }
            name => name == "Pod" && kind.text("group").is_empty(),
        };
        let resource = resource_name(&request, holds_pod);
        let review = Self {
            version,
            operation,
            request,
            object,
            old_object,
            resource,
            holds_pod,
        };
        review.check_objects(is_well_typed).map(|()| review)
    }

    /// The review that the API server would send when `user` creates this pod.
    pub fn of_new_pod(pod: Json<'t>, user: Json<'t>) -> Self {
        Self {
            version: VERSIONS[0],
            operation: "CREATE",
            request: Json::object([("userInfo", user)]),
            object: pod,
            old_object: Json::Null,
            resource: "pods".to_owned(),
            holds_pod: true,
        }
    }

    fn check_objects(&self, is_well_typed: bool) -> Result<(), String> {
        if !is_well_typed {
            let view = if self.holds_pod { &POD } else { &OBJECT };
            view.check(&self.object)
                .map_err(|why| format!("request.object{why}"))?;
            view.check(&self.old_object)
                .map_err(|why| format!("request.oldObject{why}"))?;
        }
        if self.is_for_pods()
            && self.object.is_null()
            && matches!(self.operation, "CREATE" | "UPDATE")
        {
            return Err(format!(
                "a {} of a pod has no request.object",
                self.operation
            ));
        }
        Ok(())
    }

    pub fn uid(&self) -> &str {
        self.request.text("uid")
    }

    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The resource without its group, which is how most people name it.
    pub fn short_resource(&self) -> String {
        let (plural, subresource) = (
            self.request.get("resource").text("resource"),
            self.request.text("subResource"),
        );
        if subresource.is_empty() {
            plural.to_owned()
        } else {
            format!("{plural}/{subresource}")
        }
    }

    /// Pods themselves, not one of their subresources.
    pub fn is_for_pods(&self) -> bool {
        self.resource == "pods" && self.holds_pod
    }

    pub fn creates_pod(&self) -> bool {
        self.is_for_pods() && self.operation == "CREATE"
    }

    /// Whether the object is a Namespace as it is about to be stored.
    pub fn writes_namespace(&self) -> bool {
        self.resource == "namespaces" && matches!(self.operation, "CREATE" | "UPDATE")
    }

    /// Whether the object is a pod, as it also is for `pods/status` and `pods/ephemeralcontainers`.
    pub fn holds_pod(&self) -> bool {
        self.holds_pod
    }

    /// The object, or for a DELETE the one that is going.
    pub fn subject(&self) -> &Json<'t> {
        if self.object.is_null() {
            &self.old_object
        } else {
            &self.object
        }
    }

    pub fn name(&self) -> &str {
        Some(self.request.text("name"))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| Pod(self.subject()).name())
    }

    /// The namespace that the request is in or is about. Empty for other cluster-wide objects.
    pub fn namespace(&self) -> &str {
        match self.request.text("namespace") {
            _ if self.resource == "namespaces" || self.resource.starts_with("namespaces/") => {
                self.name()
            }
            "" => self.subject().get("metadata").text("namespace"),
            namespace => namespace,
        }
    }

    pub fn user(&self) -> &str {
        self.request.get("userInfo").text("username")
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> + Clone {
        self.request.get("userInfo").get("groups").strings()
    }

    pub fn is_dry_run(&self) -> bool {
        self.request.get("dryRun").is_true()
    }
}

fn one_of(choices: &[&'static str], holder: &Json, field: &str) -> Result<&'static str, String> {
    let found = holder.text(field);
    let choice = choices.iter().copied().find(|choice| *choice == found);
    choice.ok_or_else(|| {
        format!(
            "the review's {field} must be {}, not {}",
            choices.join(" or "),
            quoted(found)
        )
    })
}

fn resource_name(request: &Json, holds_pod: bool) -> String {
    let resource = request.get("resource");
    let mut name = match resource.text("resource") {
        "" if holds_pod => "pods".to_owned(),
        plural => plural.to_owned(),
    };
    for (separator, part) in [
        ('.', resource.text("group")),
        ('/', request.text("subResource")),
    ] {
        if !part.is_empty() {
            name.push(separator);
            name.push_str(part);
        }
    }
    name
}
