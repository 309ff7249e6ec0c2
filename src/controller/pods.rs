//! The calls that are made for pods. Each has a deadline.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::work_queue::Pace;
use crate::cluster::{ApiError, Client, Detail, Event, ListQuery, Method, PageSize, address};
use crate::document::{Json, View};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OBJECT;

/// A call that takes longer makes its namespace slow. Until then, this is its deadline.
pub const PROMPT_TIMEOUT: Duration = Duration::from_millis(1500);
/// A field selector. No gated pod has a node.
pub const UNBOUND: &str = "spec.nodeName=";
/// The field selector for pods that have not finished.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// The pods of one namespace, or of all if that is empty.
pub struct Pods<'p> {
    client: &'p Client,
    pub namespace: &'p str,
    /// For each patch, and for each list as a whole.
    pub timeout: Duration,
    slowest_call: Cell<Duration>,
}

impl<'p> Pods<'p> {
    pub fn new(client: &'p Client, namespace: &'p str, timeout: Duration) -> Self {
        Self {
            client,
            namespace,
            timeout,
            slowest_call: Cell::default(),
        }
    }

    /// Gives `each` what `view` keeps of those that are not being deleted. With no view, only their
    /// metadata is read.
    pub fn list(
        &self,
        labels: &str,
        fields: &str,
        view: Option<&View>,
        mut each: impl FnMut(&Json),
    ) -> Result<(), ApiError> {
        let detail = view.map_or(Detail::Metadata, |_| Detail::Whole);
        let mut view = view.unwrap_or(&OBJECT).clone();
        view.widen(View::Text.under(&["metadata", "deletionTimestamp"]));
        let path = address::of(Kind::Pod, self.namespace, "");
        let query = ListQuery {
            path: &path,
            labels,
            fields,
            detail,
            page_size: PageSize::SMALL,
        };
        let unless_going = |pod: &Json| {
            if pod.at(&["metadata", "deletionTimestamp"]).is_null() {
                each(pod);
            }
        };
        self.timed(|deadline| query.list(self.client, Some(deadline), &view, unless_going))
    }

    /// By a list, since podberth has no right to `get` a pod.
    pub fn find(&self, name: &str, view: Option<&View>) -> Result<Option<Json<'static>>, ApiError> {
        let mut found = None;
        let fields = format!("metadata.name={name}");
        self.list("", &fields, view, |pod| found = Some(pod.owned()))?;
        Ok(found)
    }

    pub fn patch(&self, pod: &Json, operations: &Json) -> Result<(), ApiError> {
        let metadata = pod.get("metadata");
        let path = address::of(Kind::Pod, metadata.text("namespace"), metadata.text("name"));
        self.timed(|deadline| self.client.send(Method::Patch, &path, operations, deadline))
            .map(drop)
    }

    /// Only if it is the very pod that was read, and has not changed since.
    pub fn delete(&self, pod: &Json) -> Result<(), ApiError> {
        let path = address::of(Kind::Pod, self.namespace, pod.get("metadata").text("name"));
        self.timed(|deadline| {
            self.client
                .request(Method::Delete, &path, &if_unchanged(pod), deadline)
        })
        .map(drop)
    }

    /// One Event is recorded for the pod, reason and `occasion`, however often it is sent. Returns whether it is there.
    pub fn warn(&self, pod: &Json, reason: &'static str, occasion: &str, message: &str) -> bool {
        let metadata = pod.get("metadata");
        let event = Event::warning(
            Kind::Pod.name(),
            metadata,
            reason,
            message,
            &format!("{}{occasion}", metadata.text("uid")),
        );
        self.timed(|deadline| event.send(self.client, deadline))
    }

    /// Whether this namespace counts as slow, going by its slowest call so far.
    pub fn pace(&self) -> Pace {
        if self.slowest_call.get() < PROMPT_TIMEOUT.mul_f64(0.9) {
            Pace::Prompt
        } else {
            Pace::Slow
        }
    }

    pub fn timed<T>(&self, call: impl FnOnce(Instant) -> T) -> T {
        let started = Instant::now();
        let result = call(started + self.timeout);
        self.slowest_call
            .update(|slowest| slowest.max(started.elapsed()));
        result
    }
}

/// The options for a deletion or an eviction.
pub fn if_unchanged<'p>(pod: &Json<'p>) -> Json<'p> {
    let fields =
        ["uid", "resourceVersion"].map(|field| (field, pod.at(&["metadata", field]).clone()));
    Json::object(fields).under(&["preconditions"])
}
