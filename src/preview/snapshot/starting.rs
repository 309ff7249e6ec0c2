//! What the kubelet has said of a pod that has a node and has not started.

use std::time::Duration;

use crate::document::Json;
use crate::kube::pod::accessors::condition;
use crate::kube::stored::STATUS_LISTS;
use crate::system::clock;

/// The kubelet gives these reasons while all is going well.
const NORMAL_WAITS: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];
/// It reports these failures in Events alone. They all come before the pod has its sandbox.
pub const EVENT_REASONS: [&str; 6] = [
    "FailedAttachVolume",
    "FailedCreatePodSandBox",
    "FailedMapVolume",
    "FailedMount",
    "FailedPrepareDynamicResources",
    "NetworkNotReady",
];

/// A pod that the kubelet is trying to start.
pub struct Starting {
    pub uid: String,
    /// When the kubelet took it up, or its last init container ended.
    pub since: Option<Duration>,
    pub has_sandbox: bool,
    /// A container that cannot start, by name.
    pub failed: Option<(String, KubeletMessage)>,
}

/// A failure, in the kubelet's words.
#[derive(Clone)]
pub struct KubeletMessage {
    pub reason: String,
    pub message: String,
}

impl Starting {
    /// For a bound pod. `None` if it has started, or an init container is at work.
    pub fn of(metadata: &Json, status: &Json) -> Option<Self> {
        if status.text("phase") != "Pending" {
            return None;
        }
        let mut failed = None;
        let mut is_initializing = false;
        for (_, statuses) in STATUS_LISTS {
            for container in status.get(statuses).items() {
                let waiting = container.at(&["state", "waiting"]);
                if !NORMAL_WAITS.contains(&waiting.text("reason")) {
                    let name = container.text("name").to_owned();
                    failed.get_or_insert((name, KubeletMessage::of(waiting)));
                }
                is_initializing |= !container.at(&["state", "running"]).is_null();
            }
        }
        let initialized = condition(status, "Initialized");
        if failed.is_none() && is_initializing && initialized.text("status") != "True" {
            return None;
        }
        let taken_up = [
            status.text("startTime"),
            condition(status, "PodScheduled").text("lastTransitionTime"),
            metadata.text("creationTimestamp"),
        ];
        let taken_up = taken_up.into_iter().find_map(clock::parse_timestamp);
        Some(Self {
            uid: metadata.text("uid").to_owned(),
            since: taken_up.max(clock::parse_timestamp(
                initialized.text("lastTransitionTime"),
            )),
            has_sandbox: condition(status, "PodReadyToStartContainers").text("status") == "True",
            failed,
        })
    }
}

impl KubeletMessage {
    /// From an Event, or a container's `state.waiting`.
    pub fn of(object: &Json) -> Self {
        Self {
            reason: object.text("reason").to_owned(),
            message: object.text("message").to_owned(),
        }
    }
}
