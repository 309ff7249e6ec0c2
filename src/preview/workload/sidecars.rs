//! The containers that other webhooks inject. A workload's next pods will get them too, and need the room.

use std::borrow::Cow;

use super::pods::Workload;
use crate::document::Json;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::preview::snapshot::workloads::WorkloadEntry;

/// The injected containers, each with the name of its list.
#[derive(Default)]
pub struct Sidecars(Vec<(&'static str, Json<'static>)>);

impl Sidecars {
    /// Those that one of its pods has, and its stored template has not.
    pub fn of(entry: &WorkloadEntry, stored: Option<&Workload>) -> Self {
        let mut sidecars = Self::default();
        let (Some(workload), Some(pod)) = (stored, entry.pods.last()) else {
            return sidecars;
        };
        let pod = pod.shared.unpack();
        // A pod that lacks one of the template's containers is from an older template, and shows nothing.
        if !Pod(&workload.pod)
            .containers()
            .all(|container| has(&pod, container))
        {
            return sidecars;
        }
        for list in CONTAINER_LISTS {
            for container in pod.at(&["spec", list]).items() {
                if !has(&workload.pod, container) {
                    sidecars.0.push((list, container.clone()));
                }
            }
        }
        sidecars
    }

    pub fn inject<'p>(&self, mut pod: Cow<'p, Json<'static>>) -> Cow<'p, Json<'static>> {
        for (list, container) in &self.0 {
            if !has(&pod, container) {
                pod.to_mut().push_at(&["spec", list], container.clone());
            }
        }
        pod
    }
}

fn has(pod: &Json, container: &Json) -> bool {
    Pod(pod)
        .containers()
        .any(|own| own.text("name") == container.text("name"))
}
