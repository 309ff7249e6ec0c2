//! The AdmissionReview that the API server sends.

use super::patch::PatchOp;
use super::request::{Operation, Resource};
use crate::document::View::{self, Flag, Presence, Text};
use crate::document::{Invalid, Json, invalid, quoted};
use crate::kube::controller;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{OBJECT, RECEIPT};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::POD;

pub const VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];

/// An object is at most 3 MiB, JSON escaping can take six bytes for one, and an UPDATE carries two
/// objects.
pub const MAX_REVIEW_BYTES: usize = 40 << 20;
/// The reply repeats it. The API server's have 36 bytes.
const MAX_UID_BYTES: usize = 1024;

/// What is parsed of a review. Any object in it is read as if it were a pod or a workload, and its
/// types are checked once its kind is known.
pub fn view(pod: View) -> View {
    let mut object = pod.clone();
    for workload in [WorkloadKind::Deployment, WorkloadKind::CronJob] {
        object.widen(pod.clone().under(workload.template_path()));
    }
    object.widen(controller::view());
    envelope_view(object)
}

fn envelope_view(object: View) -> View {
    let resource = View::only([("group", Text), ("resource", Text)]);
    let user = View::only([("username", Text), ("groups", View::list(Text))]);
    let request = View::only([
        ("uid", Text),
        ("kind", View::only([("group", Text), ("kind", Text)])),
        ("resource", resource),
        ("subResource", Text),
        ("name", Text),
        ("namespace", Text),
        ("operation", Text),
        ("userInfo", user),
        ("dryRun", Flag),
        ("object", object.clone()),
        ("oldObject", object),
    ]);
    View::only([("apiVersion", Text), ("kind", Text), ("request", request)])
}

/// A review that is well formed. It borrows from the request's body.
pub struct Review<'t> {
    pub version: &'static str,
    pub operation: Operation,
    pub resource: Resource,
    request: Json<'t>,
    /// Without its receipt, like `old_object`, so that no rule can see one.
    pub object: Json<'t>,
    pub old_object: Json<'t>,
    /// The annotation that was taken off `object`, or null.
    receipt: Json<'t>,
    holds_pod: bool,
}

impl<'t> Review<'t> {
    /// Reads the `parts` of a review that [`view`] gives, and checks their types. No error quotes the object.
    pub fn parse(body: &'t [u8], parts: &View) -> Result<Self, Invalid> {
        let text = str::from_utf8(body);
        let text = text.map_err(|error| Invalid(format!("the review is not UTF-8: {error}")))?;
        let (mut envelope, is_well_typed) = match parts.read_typed(text) {
            Ok(read) => read,
            Err(error) if error.is_data() => {
                return invalid(format!("the review is too large: {error}"));
            }
            Err(error) => return invalid(format!("the review is not valid JSON: {error}")),
        };
        if !is_well_typed {
            check_types("review", &envelope_view(Presence), &envelope)?;
        }
        let version = one_of(&VERSIONS, |name| name, &envelope, "apiVersion")?;
        one_of(&["AdmissionReview"], |name| name, &envelope, "kind")?;
        let review = Self::of_request(version, envelope.take("request"))?;
        if !is_well_typed {
            let parts = if review.holds_pod { &POD } else { &OBJECT };
            check_types("request.object", parts, &review.object)?;
            check_types("request.oldObject", parts, &review.old_object)?;
        }
        if review.is_for_pods() && review.object.is_null() && review.operation.stores_object() {
            let operation = review.operation.name();
            return invalid(format!("a {operation} of a pod has no request.object"));
        }
        Ok(review)
    }

    fn of_request(version: &'static str, mut request: Json<'t>) -> Result<Self, Invalid> {
        if request.is_null() {
            return invalid("the review has no request");
        }
        if request.text("uid").is_empty() {
            return invalid("the review's request has no uid");
        }
        if request.text("uid").len() > MAX_UID_BYTES {
            return invalid(format!(
                "the review's uid is longer than {MAX_UID_BYTES} bytes"
            ));
        }
        let operation = one_of(&Operation::ALL, Operation::name, &request, "operation")?;
        let mut object = request.take("object");
        let mut old_object = request.take("oldObject");
        let receipt = take_receipt(&mut object);
        take_receipt(&mut old_object);

        // A review that was written by hand may leave out its kind or its resource.
        let kind = request.get("kind");
        let resource = request.get("resource");
        let pod = Kind::Pod.api();
        let holds_pod = match kind.text("kind") {
            "" => object.text("kind") == pod.kind || resource.text("resource") == pod.plural,
            name => name == pod.kind && kind.text("group").is_empty(),
        };
        let plural = match resource.text("resource") {
            "" if holds_pod => pod.plural,
            plural => plural,
        };
        let resource = Resource::new(resource.text("group"), plural, request.text("subResource"));
        Ok(Self {
            version,
            operation,
            resource,
            request,
            object,
            old_object,
            receipt,
            holds_pod,
        })
    }

    /// The review that the API server would send when `user` creates this pod.
    pub fn of_new_pod(mut pod: Json<'t>, user: Json<'t>) -> Self {
        Self {
            receipt: take_receipt(&mut pod),
            version: VERSIONS[0],
            operation: Operation::Create,
            resource: Resource::new("", Kind::Pod.api().plural, ""),
            request: Json::object([("userInfo", user)]),
            object: pod,
            old_object: Json::Null,
            holds_pod: true,
        }
    }

    /// The review that the API server would send when `user` updates this pod.
    pub fn of_update(mut old: Json<'t>, new: Json<'t>, user: Json<'t>) -> Self {
        take_receipt(&mut old);
        Self {
            operation: Operation::Update,
            old_object: old,
            ..Self::of_new_pod(new, user)
        }
    }

    /// The review if this request's caller were creating its pod, in its namespace.
    pub fn as_creation(&self, pod: Json<'t>) -> Self {
        let mut review = Self::of_new_pod(pod, self.request.get("userInfo").clone());
        let namespace = self.namespace().to_owned();
        review.request.set("namespace", namespace.into());
        review
    }

    /// The text of the receipt that the object came with.
    pub fn receipt(&self) -> Option<&str> {
        self.receipt.as_str()
    }

    /// The object as it came, with a patch applied.
    pub fn into_patched(self, patch: &[PatchOp<'t>]) -> Json<'t> {
        let mut object = self.object;
        if !self.receipt.is_null() {
            object.set_at(&["metadata", "annotations", RECEIPT], self.receipt);
        }
        for operation in patch {
            operation.apply(&mut object);
        }
        object
    }

    pub fn uid(&self) -> &str {
        self.request.text("uid")
    }

    /// Pods themselves, or a subresource that changes their containers.
    pub fn is_for_pods(&self) -> bool {
        let is_update = self.operation == Operation::Update && self.resource.changes_containers();
        (self.resource.is(Kind::Pod) || is_update) && self.holds_pod
    }

    pub fn creates_pod(&self) -> bool {
        self.is_for_pods() && self.operation == Operation::Create
    }

    /// Whether the object is a Namespace as it is about to be stored.
    pub fn writes_namespace(&self) -> bool {
        self.resource.is(Kind::Namespace) && self.operation.stores_object()
    }

    /// Whether the object is a pod, as it also is for `pods/status` and `pods/ephemeralcontainers`.
    pub fn holds_pod(&self) -> bool {
        self.holds_pod
    }

    /// The object, or for a DELETE the one that is going.
    pub fn judged_object(&self) -> &Json<'t> {
        if self.object.is_null() {
            &self.old_object
        } else {
            &self.object
        }
    }

    pub fn name(&self) -> &str {
        match self.request.text("name") {
            "" => Pod(self.judged_object()).name(),
            name => name,
        }
    }

    /// The namespace that the request is in or is about. Empty for other cluster-wide objects.
    pub fn namespace(&self) -> &str {
        if self.resource.kind == Some(Kind::Namespace) {
            return self.name();
        }
        match self.request.text("namespace") {
            "" => self.judged_object().get("metadata").text("namespace"),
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

/// The annotations stay, even if empty: a patch that added them anew would replace the real ones.
fn take_receipt<'t>(object: &mut Json<'t>) -> Json<'t> {
    match object.at_mut(&["metadata", "annotations"]) {
        Some(annotations) => annotations.take(RECEIPT),
        None => Json::Null,
    }
}

fn check_types(root: &str, view: &View, json: &Json) -> Result<(), Invalid> {
    view.check(json)
        .map_err(|why| Invalid(format!("{root}{why}")))
}

/// The choice whose name stands in `holder`'s `field`.
fn one_of<T: Copy>(
    choices: &[T],
    name: fn(T) -> &'static str,
    holder: &Json,
    field: &str,
) -> Result<T, Invalid> {
    let found = holder.text(field);
    if let Some(choice) = choices.iter().find(|choice| name(**choice) == found) {
        return Ok(*choice);
    }
    let choices = Vec::from_iter(choices.iter().copied().map(name)).join(" or ");
    let found = quoted(found);
    invalid(format!(
        "the review's {field} must be {choices}, not {found}"
    ))
}
