//! What is read of each object. Nearly all of a dump is of no use here, and is skipped.

use super::fields;
use super::node::NODE;
use super::storage::Volume;
use crate::document::View::{self, Presence, Text, Whole};
use crate::kube::controller;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::OBJECT;
use crate::kube::pod::accessors::CONTAINER_LISTS;
use crate::kube::pod::field::POD;
use crate::kube::stored::STATUS_LISTS;
use crate::policy::PolicySet;

/// Where a container has its probes and hooks.
pub const HANDLERS: [&[&str]; 5] = [
    &["livenessProbe"],
    &["readinessProbe"],
    &["startupProbe"],
    &["lifecycle", "postStart"],
    &["lifecycle", "preStop"],
];

/// One view for pods, workloads, nodes and volumes, since an object's kind is known only once it is
/// read. It has all that these policies read of a pod.
pub fn for_policies(sets: &[&PolicySet]) -> View {
    let mut pod = scheduled_pod();
    for set in sets {
        pod.widen(set.pod_view.clone());
    }
    let mut view = pod.clone();
    pod.widen(fields::view(&["PodSpec"]).under(&["spec"]));
    for kind in [WorkloadKind::Deployment, WorkloadKind::CronJob] {
        view.widen(pod.clone().under(kind.template_path()));
    }
    let spec = [
        "workloadRef",
        "suspend",
        "backoffLimit",
        "backoffLimitPerIndex",
        "podFailurePolicy",
        "podReplacementPolicy",
        "podManagementPolicy",
        "volumeName",
        "storageClassName",
        "accessModes",
    ];
    for more in [
        OBJECT.clone(),
        NODE.clone(),
        controller::view(),
        Presence.under(&["metadata", "deletionTimestamp"]),
        Whole.under(&["metadata", "generation"]),
        whole(spec.into_iter().chain(Volume::fields())).under(&["spec"]),
        status().under(&["status"]),
    ] {
        view.widen(more);
    }
    // The kinds share one `spec`, so a field that any of them has is passed over in all.
    let specs = Kind::all()
        .filter(|it| covers(*it))
        .map(|it| format!("{}Spec", it.name()));
    view.widen(fields::view(&Vec::from_iter(specs)).under(&["spec"]));
    view
}

/// Whether that view has all that is needed of this kind.
pub fn covers(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Pod | Kind::Workload(_) | Kind::Node | Kind::Namespace | Kind::Claim | Kind::Volume
    )
}

/// What admission, the scheduler and a drain read of a pod.
fn scheduled_pod() -> View {
    let mut spec = whole([
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "hostUsers",
        "os",
        "securityContext",
        "serviceAccountName",
        "serviceAccount",
        "automountServiceAccountToken",
        "resourceClaims",
        "activeDeadlineSeconds",
        "priority",
        "preemptionPolicy",
        "terminationGracePeriodSeconds",
    ]);
    spec.widen(
        View::list(whole([
            "name",
            "persistentVolumeClaim",
            "ephemeral",
            "emptyDir",
        ]))
        .under(&["volumes"]),
    );
    let port = whole(["containerPort", "hostPort", "hostIP", "protocol"]);
    let mut container = View::only([
        ("ports", View::list(port)),
        ("securityContext", Whole),
        ("restartPolicyRules", Whole),
    ]);
    for handler in HANDLERS {
        for action in ["httpGet", "tcpSocket"] {
            container.widen(Text.under(&[action, "host"]).under(handler));
        }
    }
    for list in CONTAINER_LISTS {
        spec.widen(View::list(container.clone()).under(&[list]));
    }
    let mut view = POD.clone();
    view.widen(spec.under(&["spec"]));
    view
}

fn status() -> View {
    let mut status = whole([
        "phase",
        "startTime",
        "allocatable",
        "replicas",
        "active",
        "succeeded",
        "failed",
        "readyReplicas",
        "nominatedNodeName",
        "images",
        "declaredFeatures",
        "allocatedResources",
        "resources",
        "updateRevision",
        "updatedReplicas",
        "observedGeneration",
        "desiredNumberScheduled",
        "currentNumberScheduled",
    ]);
    let fields = [
        "type",
        "status",
        "reason",
        "message",
        "lastTransitionTime",
        "lastHeartbeatTime",
    ];
    let condition = View::only(fields.map(|name| (name, Text)));
    status.widen(View::list(condition).under(&["conditions"]));
    let mut container = whole(["name", "allocatedResources"]);
    container.widen(Whole.under(&["resources", "requests"]));
    container.widen(View::only([("waiting", Whole), ("running", Presence)]).under(&["state"]));
    for (_, statuses) in STATUS_LISTS {
        status.widen(View::list(container.clone()).under(&[statuses]));
    }
    status
}

fn whole(names: impl IntoIterator<Item = &'static str>) -> View {
    View::only(names.into_iter().map(|name| (name, Whole)))
}
