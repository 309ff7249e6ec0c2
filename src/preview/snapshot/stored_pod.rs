//! A pod that is in the cluster, kept small.

use std::sync::Arc;

use super::amounts::amounts_in;
use super::packed::{Packed, Packer};
use super::starting::Starting;
use crate::document::Json;
use crate::kube::meta::metadata::LAST_APPLIED;
use crate::kube::pod::accessors::{Pod, condition};
use crate::kube::pod::field::PodField;
use crate::kube::stored::STATUS_LISTS;

/// Why an object was read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// The user asks about it.
    Input,
    /// It is only part of the cluster around the input.
    Background,
}

/// What differs from pod to pod is kept apart, so that replicas can share the rest.
pub struct StoredPod {
    pub name: Box<str>,
    pub node: Option<Arc<str>>,
    /// The node on which the scheduler is making room for it.
    pub nominated: Option<Arc<str>>,
    pub role: Role,
    /// Its phase is Pending.
    pub is_pending: bool,
    pub is_ready: bool,
    pub is_terminating: bool,
    /// Why the scheduler has found it no node, in the scheduler's words.
    pub message: Option<Arc<str>>,
    pub starting: Option<Box<Starting>>,
    pub shared: Packed,
}

impl StoredPod {
    pub fn of(mut pod: Json, role: Role, packer: &mut Packer) -> Self {
        let status = pod.take("status");
        let scheduled = condition(&status, "PodScheduled");
        let mut message = None;
        if scheduled.text("status") == "False" && scheduled.text("reason") != "SchedulingGated" {
            message = Some(packer.share(scheduled.text("message")));
        }
        let name = Pod(&pod).name().into();
        let node: Option<Arc<str>> = Pod(&pod).node_name().map(|node| packer.share(node));
        // A pod that was written by hand has no conditions.
        let is_ready = match condition(&status, "Ready").text("status") {
            "" => node.is_some() && status.text("phase") != "Pending",
            ready => ready == "True",
        };
        let is_terminating = !pod.at(&["metadata", "deletionTimestamp"]).is_null();
        let mut starting = None;
        if node.is_some() && !is_terminating {
            starting = Starting::of(pod.get("metadata"), &status).map(Box::new);
        }
        keep_resizes(&mut pod, &status);
        drop_own_fields(&mut pod);
        Self {
            name,
            nominated: status
                .get("nominatedNodeName")
                .as_str()
                .filter(|it| !it.is_empty() && node.is_none())
                .map(|it| packer.share(it)),
            is_pending: status.text("phase") == "Pending",
            node,
            role,
            is_ready,
            is_terminating,
            message,
            starting,
            shared: packer.pack(&pod),
        }
    }

    pub fn unpack(&self) -> Json<'static> {
        let mut pod = self.shared.unpack();
        pod.set_at(&["metadata", "name"], self.name.to_string().into());
        let mut phase = "Pending";
        if let Some(node) = &self.node {
            pod.set_at(&["spec", "nodeName"], node.to_string().into());
            phase = "Running";
        }
        pod.set_at(&["status", "phase"], phase.into());
        pod
    }
}

pub fn has_finished(pod: &Json) -> bool {
    matches!(pod.get("status").text("phase"), "Succeeded" | "Failed")
}

/// While a pod is being resized it holds the larger of its old and new requests. What it holds goes in
/// `status.held`, by container, where that is not what its spec says. The pod's own requests go under the empty name.
fn keep_resizes(pod: &mut Json, status: &Json) {
    let is_infeasible = condition(status, "PodResizePending").text("reason") == "Infeasible";
    let mut parts = Vec::new();
    if !pod.at(&["spec", "resources"]).is_null() {
        parts.push(("", pod.get("spec"), status));
    }
    for (list, statuses) in STATUS_LISTS {
        for container in pod.at(&["spec", list]).items() {
            let name = container.text("name");
            let mut states = status.get(statuses).items().iter();
            parts.extend(
                states
                    .find(|it| it.text("name") == name)
                    .map(|state| (name, container, state)),
            );
        }
    }
    let mut held = Json::Null;
    for (name, spec, state) in parts {
        let asked = spec.at(&["resources", "requests"]);
        let reported = [
            state.at(&["resources", "requests"]),
            state.get("allocatedResources"),
        ];
        if reported.iter().all(|it| it.is_null() || *it == asked) {
            continue;
        }
        let mut largest = amounts_in(if is_infeasible { &Json::Null } else { asked });
        for (resource, amount) in reported.into_iter().flat_map(amounts_in) {
            let known = largest.entry(resource).or_default();
            *known = amount.max(*known);
        }
        let texts = largest
            .into_iter()
            .map(|(resource, amount)| (resource, amount.to_string().into()));
        held.set(name.to_owned(), Json::object(texts));
    }
    if !held.is_null() {
        pod.set_at(&["status", "held"], held);
    }
}

/// Takes out what no two pods have in common.
fn drop_own_fields(pod: &mut Json) {
    if let Some(metadata) = pod.get_mut("metadata") {
        for field in [
            "name",
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "deletionTimestamp",
        ] {
            metadata.take(field);
        }
        if let Some(annotations) = metadata.get_mut("annotations") {
            annotations.take(LAST_APPLIED);
        }
    }
    if let Some(spec) = pod.get_mut("spec") {
        spec.take("nodeName");
    }
    // The token's volume has a random name.
    for volume in pod
        .at_mut(PodField::Volumes.path())
        .map(Json::items_mut)
        .unwrap_or_default()
    {
        if !volume.get("projected").is_null() {
            volume.take("name");
        }
    }
}
