//! The two calls that are made for pods.

use std::time::{Duration, Instant};

use crate::cluster::{self, ApiError, Client, Detail, ListQuery, ListTemper, Method, address};
use crate::document::{Json, View};
use crate::kube::kind::Kind;

const PATCH_TIMEOUT: Duration = Duration::from_secs(8);

/// Gives `each` what `view` keeps of those that have not finished and are not being deleted.
pub fn list_pods(
    client: &Client,
    namespace: &str,
    labels: &str,
    detail: Detail,
    view: &View,
    mut each: impl FnMut(Json<'static>),
) -> Result<(), ApiError> {
    let mut view = view.clone();
    view.widen(View::Text.under(&["status", "phase"]));
    view.widen(View::Text.under(&["metadata", "deletionTimestamp"]));
    let path = address::of(Kind::Pod, namespace, "");
    let query = ListQuery {
        path: &path,
        labels,
        detail,
        temper: ListTemper::Snapshot,
    };
    Ok(cluster::list::<serde_json::Error>(client, query, |text| {
        let pod = view.read(text)?;
        let has_finished = matches!(pod.get("status").text("phase"), "Succeeded" | "Failed");
        if !has_finished && pod.at(&["metadata", "deletionTimestamp"]).is_null() {
            each(view.keep(&pod));
        }
        Ok(())
    })?)
}

/// Returns the pod as it was stored.
pub fn patch_pod(
    client: &Client,
    pod: &Json,
    operations: &Json,
) -> Result<Json<'static>, ApiError> {
    let metadata = pod.get("metadata");
    let path = address::of(Kind::Pod, metadata.text("namespace"), metadata.text("name"));
    client.send(
        Method::Patch,
        &path,
        operations,
        Instant::now() + PATCH_TIMEOUT,
    )
}
