//! The containers that other webhooks inject. A workload's next pods will get them too, and need the room.

use std::borrow::Cow;

use super::pods::Workload;
use crate::document::Json;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::preview::snapshot::amounts::requests_of;
use crate::preview::snapshot::workloads::WorkloadEntry;

/// What others add to a pod. Each container comes with the name of its list.
#[derive(Default)]
pub struct Sidecars {
    containers: Vec<(&'static str, Json<'static>)>,
    /// The rest is known only from a dry run. These are by a container's name.
    resources: Json<'static>,
    selector: Json<'static>,
    tolerations: Vec<Json<'static>>,
    affinity: Json<'static>,
}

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
                    sidecars.containers.push((list, container.clone()));
                }
            }
        }
        sidecars
    }

    pub fn inject<'p>(&self, mut pod: Cow<'p, Json<'static>>) -> Cow<'p, Json<'static>> {
        for (list, container) in &self.containers {
            if !has(&pod, container) {
                pod.to_mut().push_at(&["spec", list], container.clone());
            }
        }
        for list in CONTAINER_LISTS
            .into_iter()
            .filter(|_| !self.resources.is_null())
        {
            for container in pod
                .to_mut()
                .at_mut(&["spec", list])
                .map(Json::items_mut)
                .unwrap_or_default()
            {
                let resources = self.resources.get(container.text("name"));
                if !resources.is_null() {
                    container.set("resources", resources.clone());
                }
            }
        }
        for toleration in &self.tolerations {
            pod.to_mut()
                .push_at(&["spec", "tolerations"], toleration.clone());
        }
        for (key, value) in self.selector.entries() {
            let mut selector = pod.at(&["spec", "nodeSelector"]).clone();
            selector.set(key.clone(), value.clone());
            pod.to_mut().set_at(&["spec", "nodeSelector"], selector);
        }
        if !self.affinity.is_null() {
            pod.to_mut()
                .set_at(&["spec", "affinity"], self.affinity.clone());
        }
        pod
    }

    pub fn is_empty(&self) -> bool {
        self.containers.is_empty()
    }

    /// From a dry run. `expected` is the pod with the API server's own defaults. Placement counts only if none of it can be podberth's.
    pub fn of_dry_run(
        sent: &Json<'static>,
        stored: &Json<'static>,
        expected: &Json<'static>,
        is_placed_by_others: bool,
    ) -> Self {
        let mut sidecars = Self::default();
        for list in CONTAINER_LISTS {
            for container in stored.at(&["spec", list]).items() {
                if !has(sent, container) {
                    let fields = [
                        "name",
                        "image",
                        "resources",
                        "restartPolicy",
                        "ports",
                        "securityContext",
                    ];
                    sidecars.containers.push((
                        list,
                        Json::object(fields.map(|it| (it, container.get(it).owned()))),
                    ));
                }
            }
        }
        for real in Pod(stored).containers() {
            let simulated = Pod(expected)
                .containers()
                .find(|own| own.text("name") == real.text("name"))
                .unwrap_or(real);
            let requests = |container: &Json| {
                requests_of(&Json::array([container.clone()]).under(&["spec", "containers"]))
            };
            if requests(real) != requests(simulated) {
                sidecars
                    .resources
                    .set(real.text("name").to_owned(), real.get("resources").owned());
            }
        }
        if !is_placed_by_others {
            return sidecars;
        }
        let [real, simulated] = [stored, expected].map(|it| it.get("spec"));
        for (key, value) in real
            .get("nodeSelector")
            .entries()
            .iter()
            .filter(|(key, _)| simulated.get("nodeSelector").get(key).is_null())
        {
            sidecars.selector.set(key.clone(), value.clone());
        }
        for toleration in Pod(stored)
            .tolerations()
            .filter(|it| !Pod(expected).tolerations().any(|own| own.key == it.key))
        {
            sidecars.tolerations.push(toleration.to_json().owned());
        }
        if simulated.get("affinity").is_null() {
            sidecars.affinity = real.get("affinity").clone();
        }
        sidecars
    }
}

fn has(pod: &Json, container: &Json) -> bool {
    Pod(pod)
        .containers()
        .any(|own| own.text("name") == container.text("name"))
}
