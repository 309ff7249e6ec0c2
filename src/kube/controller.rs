//! The pod that a workload's controller makes of its template, and who creates it.

use super::defaults;
use super::field::PodField;
use super::kind::{Kind, Workload};
use super::pod::Pod;
use super::toleration::{DAEMON, HOST_NETWORK_DAEMON};
use crate::document::{Json, View};

/// Stands for the hashes and suffixes that a controller would make up.
const MADE_UP: &str = "0000000000";
pub const TEMPLATE_HASH: &str = "pod-template-hash";

/// A workload's first pod, and the object between the two.
pub struct Made {
    /// Before the API server's defaults.
    pub pod: Json<'static>,
    /// The ReplicaSet or Job that would own the pod, if the workload does not.
    pub between: Option<(Workload, Json<'static>)>,
}

/// A name and its groups.
#[derive(Clone)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

/// What a controller reads of a workload, besides its template.
pub fn view() -> View {
    let job = View::only(
        [
            "parallelism",
            "completions",
            "completionMode",
            "manualSelector",
        ]
        .map(|name| (name, View::Whole)),
    );
    let mut spec = View::only([
        ("replicas", View::Whole),
        ("ordinals", View::Whole),
        ("volumeClaimTemplates", View::list(View::Presence)),
        (
            "jobTemplate",
            View::only([("metadata", View::Whole), ("spec", job.clone())]),
        ),
    ]);
    spec.widen(job);
    spec.under(&["spec"])
}

pub fn make_pod(kind: Workload, workload: &Json, template: &Json, namespace: &str) -> Made {
    let name = Pod(workload).name();
    let (owner, owner_name) = match kind.child() {
        Some(child) => (child, format!("{name}-{MADE_UP}")),
        None => (kind, name.to_owned()),
    };
    let mut pod = owned_object(Kind::Pod, "", namespace, Some((owner, &owner_name)));
    pod.set("spec", template.get("spec").owned());
    for field in ["labels", "annotations"] {
        pod.set_at(
            &["metadata", field],
            template.get("metadata").get(field).owned(),
        );
    }
    add_name_and_labels(&mut pod, kind, &owner_name);
    if !workload
        .at(&["spec", "volumeClaimTemplates"])
        .items()
        .is_empty()
    {
        defaults::add_volume(&mut pod, "persistentVolumeClaim");
    }
    if kind == Workload::DaemonSet {
        add_daemon_defaults(&mut pod);
    }
    let between = kind.child().map(|child| {
        (
            child,
            owned_object(
                Kind::Workload(child),
                &owner_name,
                namespace,
                Some((kind, name)),
            ),
        )
    });
    Made { pod, between }
}

/// An object with nothing but a name and, if given, a controller.
pub fn owned_object(
    kind: Kind,
    name: &str,
    namespace: &str,
    owner: Option<(Workload, &str)>,
) -> Json<'static> {
    let reference = owner.map(|(kind, name)| {
        Json::object([
            ("apiVersion", kind.api().api_version.into()),
            ("kind", kind.name().into()),
            ("name", name.into()),
            ("controller", true.into()),
        ])
    });
    let metadata = Json::object([
        ("name", name.into()),
        ("namespace", namespace.into()),
        ("ownerReferences", Json::array(reference)),
    ]);
    Json::object([("kind", kind.name().into()), ("metadata", metadata)]).owned()
}

fn add_name_and_labels(pod: &mut Json<'static>, kind: Workload, owner_name: &str) {
    let first = format!("{owner_name}-0");
    let labels: &[(&'static str, &str)] = match kind {
        Workload::Deployment => &[(TEMPLATE_HASH, MADE_UP)],
        Workload::Job | Workload::CronJob => &[
            ("job-name", owner_name),
            ("batch.kubernetes.io/job-name", owner_name),
        ],
        Workload::DaemonSet => &[("controller-revision-hash", MADE_UP)],
        Workload::StatefulSet => &[
            ("controller-revision-hash", MADE_UP),
            ("statefulset.kubernetes.io/pod-name", &first),
            ("apps.kubernetes.io/pod-index", "0"),
        ],
        Workload::ReplicaSet | Workload::Rollout | Workload::ReplicationController => &[],
    };
    for (key, value) in labels {
        pod.set_at(&["metadata", "labels", key], (*value).to_owned().into());
    }
    if kind == Workload::StatefulSet {
        pod.set_at(&["metadata", "name"], first.into());
    } else {
        pod.set_at(
            &["metadata", "generateName"],
            format!("{owner_name}-").into(),
        );
    }
}

/// The controller also pins each pod to its node by affinity. Here there is no node, only an affinity.
fn add_daemon_defaults(pod: &mut Json<'static>) {
    for toleration in DAEMON {
        defaults::add_toleration(pod, toleration);
    }
    if pod.at(&["spec", "hostNetwork"]).is_true() {
        defaults::add_toleration(pod, HOST_NETWORK_DAEMON);
    }
    if Pod(pod).field(PodField::Affinity).is_null() {
        pod.set_at(PodField::Affinity.path(), Json::Object(Vec::new()));
    }
}

impl User {
    /// The service account of the controller that creates the pods which this kind owns.
    pub fn controller_of(kind: Workload) -> Self {
        let controller = match kind {
            Workload::DaemonSet => "daemon-set".to_owned(),
            Workload::ReplicationController => "replication".to_owned(),
            other => other.name().to_lowercase(),
        };
        Self {
            name: format!("system:serviceaccount:kube-system:{controller}-controller"),
            groups: vec![
                "system:serviceaccounts".to_owned(),
                "system:serviceaccounts:kube-system".to_owned(),
            ],
        }
    }

    /// As a review's `userInfo`.
    pub fn to_json(&self) -> Json<'static> {
        let mut groups = self.groups.clone();
        groups.push("system:authenticated".to_owned());
        Json::object([
            ("username", self.name.clone().into()),
            ("groups", Json::array(groups)),
        ])
    }
}
