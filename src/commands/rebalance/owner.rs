//! One controller and its pods, as the cluster has them at this moment.

use std::time::Duration;

use crate::cluster::{ApiError, CALL_TIMEOUT, Client, address};
use crate::controller::pods::{Pods, UNFINISHED};
use crate::document::{Json, View};
use crate::kube::controller::{number, siblings_selector};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::{OBJECT, OwnerReference};
use crate::kube::pod::accessors::{CONTAINER_LISTS, condition};

/// The ReplicaSet, StatefulSet or ReplicationController that makes the replacement.
pub struct Owner {
    /// Null once it has been deleted.
    object: Json<'static>,
    /// Those that are not being deleted.
    pub pods: Vec<Json<'static>>,
}

impl Owner {
    pub fn of(pod: &Json, client: &Client) -> Result<Self, ApiError> {
        let namespace = pod.get("metadata").text("namespace");
        let reference = OwnerReference::controller_of(pod);
        let mut object = Json::Null;
        if let Some(reference) = &reference
            && let Some(kind) = reference.workload()
        {
            let path = address::of(Kind::Workload(kind), namespace, &reference.name);
            object = client.read_object(&path)?.unwrap_or_default();
        }
        let mut view = OBJECT.clone();
        view.widen(View::Whole.under(&["status", "conditions"]));
        view.widen(View::Whole.under(&["spec", "schedulingGates"]));
        let mut pods = Vec::new();
        let labels = siblings_selector(pod).unwrap_or_default();
        Pods::new(client, namespace, CALL_TIMEOUT).list(
            &labels,
            UNFINISHED,
            Some(&view),
            |other| {
                if OwnerReference::controller_of(other) == reference {
                    pods.push(other.owned());
                }
            },
        )?;
        Ok(Self { object, pods })
    }

    pub fn replicas(&self) -> usize {
        number(self.object.at(&["spec", "replicas"])).unwrap_or(0)
    }

    /// How long a pod must be ready before Kubernetes calls it available.
    pub fn min_ready(&self) -> Duration {
        Duration::from_secs(
            number(self.object.at(&["spec", "minReadySeconds"])).unwrap_or(0) as u64,
        )
    }

    pub fn is_ready(&self) -> bool {
        self.pods.len() >= self.replicas() && self.pods.iter().all(is_ready)
    }

    pub fn is_available(&self) -> bool {
        let available = number(self.object.at(&["status", "availableReplicas"])).unwrap_or(0);
        self.is_ready() && (self.min_ready().is_zero() || available >= self.replicas())
    }

    /// Whether its template has been edited since it made this pod. Other kinds have revisions, which tell that.
    pub fn has_newer_template(&self, pod: &Json) -> bool {
        let has_revisions = self.object.text("kind") == WorkloadKind::StatefulSet.name()
            || OwnerReference::controller_of(&self.object)
                .is_some_and(|it| it.workload().is_some());
        !has_revisions && !is_made_from(self.object.at(&["spec", "template"]), pod)
    }
}

pub fn is_ready(pod: &Json<'static>) -> bool {
    condition(pod.get("status"), "Ready").text("status") == "True"
}

/// Admission adds to a pod, so the pod may have more than its template. Its placement is meant to change.
fn is_made_from(template: &Json, pod: &Json) -> bool {
    let has_same_command = |list: &str| {
        template.at(&["spec", list]).items().iter().all(|wanted| {
            let is_same = |own: &Json| {
                ["name", "command", "args"]
                    .iter()
                    .all(|it| own.get(it) == wanted.get(it))
            };
            pod.at(&["spec", list]).items().iter().any(is_same)
        })
    };
    let paths = [
        ["metadata", "annotations"],
        ["metadata", "labels"],
        ["spec", "containers"],
        ["spec", "initContainers"],
        ["spec", "volumes"],
        ["spec", "securityContext"],
        ["spec", "serviceAccountName"],
    ];
    paths
        .iter()
        .all(|path| is_within(template.at(path), pod.at(path)))
        && CONTAINER_LISTS.into_iter().all(has_same_command)
}

fn is_within(part: &Json, whole: &Json) -> bool {
    match part {
        Json::Null => true,
        Json::Object(entries) => entries
            .iter()
            .all(|(key, value)| is_within(value, whole.get(key))),
        Json::Array(items) => items
            .iter()
            .all(|item| whole.items().iter().any(|it| is_within(item, it))),
        scalar => scalar == whole,
    }
}

#[cfg(feature = "yaml")]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::parse_one;

    #[test]
    fn a_pod_may_have_more_than_its_template_but_nothing_else() {
        let json = |text: &str| {
            parse_one(&format!("spec: {{containers: [{text}]}}"))
                .unwrap()
                .to_json()
        };
        let pod = json(
            "{name: a, image: 'a:1', args: [x], env: [{name: A, value: '1'}]}, {name: sidecar}",
        );
        for (template, is_same) in [
            ("{name: a, image: 'a:1', args: [x], resources: {}}", true),
            ("{name: a, image: 'a:2', args: [x]}", false),
            ("{name: a, image: 'a:1'}", false),
            (
                "{name: a, image: 'a:1', args: [x], env: [{name: A, value: '2'}]}",
                false,
            ),
        ] {
            assert_eq!(is_made_from(&json(template), &pod), is_same, "{template}");
        }
    }
}
