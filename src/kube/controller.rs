//! The pod that a workload's controller makes of its template, and who creates it.

use std::ops::Range;

use super::affinity::REQUIRED_TERMS;
use super::defaults;
use super::field::PodField;
use super::kind::{Kind, Workload};
use super::owner::OwnerReference;
use super::pod::Pod;
use super::selector::Tags;
use super::toleration::{DAEMON, HOST_NETWORK_DAEMON, Toleration};
use crate::document::{Json, View};

/// Stands for the hashes and suffixes that a controller would make up.
pub const MADE_UP: &str = "0000000000";
pub const TEMPLATE_HASH: &str = "pod-template-hash";

pub const ROLLOUT_HASH: &str = "rollouts-pod-template-hash";
const REVISION_HASH: &str = "controller-revision-hash";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// What tells one pod of a workload from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Member<'m> {
    /// Of a StatefulSet's pod, or an Indexed Job's.
    pub ordinal: Option<usize>,
    /// That a DaemonSet's pod is made for.
    pub node: Option<&'m str>,
    pub hash: &'m str,
}

impl<'m> Member<'m> {
    pub fn first(kind: Workload, workload: &Json) -> Self {
        Self {
            ordinal: ordinals(kind, workload).map(|range| range.start),
            node: None,
            hash: MADE_UP,
        }
    }

    /// The one that a stored pod is.
    pub fn of(pod: &'m Json<'m>) -> Self {
        let hash = [TEMPLATE_HASH, ROLLOUT_HASH, REVISION_HASH]
            .into_iter()
            .find_map(|key| Pod(pod).tag(Tags::Labels, key));
        let named = pod
            .at(&REQUIRED_TERMS)
            .items()
            .first()
            .and_then(|term| term.get("matchFields").items().first());
        let node = named
            .filter(|_| Pod(pod).is_daemon())
            .and_then(|field| field.get("values").strings().next());
        Self {
            ordinal: ordinal_of(pod),
            node,
            hash: hash.unwrap_or(MADE_UP),
        }
    }
}

/// Only a label that the pod's controller has set counts, and not one from its template.
pub fn ordinal_of(pod: &Json) -> Option<usize> {
    let references = OwnerReference::all_of(pod);
    let owner = references.iter().find(|owner| owner.controller)?;
    let key = match owner.workload()? {
        Workload::StatefulSet => POD_INDEX,
        Workload::Job => COMPLETION_INDEX,
        _ => return None,
    };
    let (label, prefix) = (
        Pod(pod).tag(Tags::Labels, key)?,
        pod.get("metadata").text("generateName"),
    );
    let is_indexed =
        prefix.ends_with(&format!("-{label}-")) && prefix != format!("{}-", owner.name);
    label
        .parse()
        .ok()
        .filter(|_| key == POD_INDEX || is_indexed)
}

/// How many pods it runs at once. A DaemonSet's number depends on the nodes.
pub fn replicas(kind: Workload, workload: &Json) -> usize {
    let spec = spec_of(kind, workload);
    let count = number(spec.get("replicas"))
        .or(number(spec.get("parallelism")))
        .unwrap_or(1);
    count.min(number(spec.get("completions")).unwrap_or(count))
}

/// All that its pods will have, if they have any.
pub fn ordinals(kind: Workload, workload: &Json) -> Option<Range<usize>> {
    let spec = spec_of(kind, workload);
    if kind == Workload::StatefulSet {
        let start = number(spec.at(&["ordinals", "start"])).unwrap_or(0);
        return Some(start..start + replicas(kind, workload));
    }
    (spec.text("completionMode") == "Indexed")
        .then(|| 0..number(spec.get("completions")).unwrap_or(1))
}

/// The first field that should hold a count and does not, such as `replicas: ${COUNT}`.
pub fn unreadable_count(kind: Workload, workload: &Json) -> Option<String> {
    let paths: [&[&str]; 4] = [
        &["replicas"],
        &["parallelism"],
        &["completions"],
        &["ordinals", "start"],
    ];
    for path in paths {
        let value = spec_of(kind, workload).at(path);
        if !value.is_null() && number(value).is_none() {
            return Some(path.join("."));
        }
    }
    None
}

fn spec_of<'w>(kind: Workload, workload: &'w Json<'w>) -> &'w Json<'w> {
    workload.at(kind
        .template_path()
        .split_last()
        .map_or(&[], |(_, spec)| spec))
}

fn number(json: &Json) -> Option<usize> {
    u32::try_from(json.as_i64()?)
        .ok()
        .map(|number| number as usize)
}

/// A workload's pod, and the object between the two.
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
        ("volumeClaimTemplates", View::list(View::Whole)),
        (
            "jobTemplate",
            View::only([("metadata", View::Whole), ("spec", job.clone())]),
        ),
    ]);
    spec.widen(job);
    spec.under(&["spec"])
}

pub fn make_pod(
    kind: Workload,
    workload: &Json,
    template: &Json,
    namespace: &str,
    member: Member,
) -> Made {
    let name = Pod(workload).name();
    let (owner, owner_name) = match kind.child() {
        Some(child) => (child, format!("{name}-{}", member.hash)),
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
    pod.set_at(
        &["metadata", "generateName"],
        format!("{owner_name}-").into(),
    );
    match kind {
        Workload::Deployment => label(&mut pod, TEMPLATE_HASH, member.hash),
        Workload::Rollout => label(&mut pod, ROLLOUT_HASH, member.hash),
        Workload::StatefulSet => make_stateful(&mut pod, workload, member),
        Workload::DaemonSet => make_daemon(&mut pod, member),
        Workload::Job | Workload::CronJob => {
            make_job_pod(&mut pod, spec_of(kind, workload), &owner_name, member)
        }
        Workload::ReplicaSet | Workload::ReplicationController => {}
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

fn label(pod: &mut Json<'static>, key: &'static str, value: &str) {
    pod.set_at(&["metadata", "labels", key], value.to_owned().into());
}

fn make_stateful(pod: &mut Json<'static>, set: &Json, member: Member) {
    let ordinal = member.ordinal.unwrap_or(0).to_string();
    let name = format!("{}-{ordinal}", Pod(set).name());
    label(pod, REVISION_HASH, member.hash);
    label(pod, "statefulset.kubernetes.io/pod-name", &name);
    label(pod, POD_INDEX, &ordinal);
    let (mut volumes, mut names) = (Vec::new(), Vec::new());
    for claim in set.at(&["spec", "volumeClaimTemplates"]).items() {
        let volume = claim.get("metadata").text("name");
        let source = Json::from(format!("{volume}-{name}")).under(&["claimName"]);
        volumes.push(Json::object([
            ("name", volume.to_owned().into()),
            ("persistentVolumeClaim", source),
        ]));
        names.push(volume);
    }
    if !volumes.is_empty() {
        volumes.extend(
            pod.at(PodField::Volumes.path())
                .items()
                .iter()
                .filter(|it| !names.contains(&it.text("name")))
                .cloned(),
        );
        pod.set_at(PodField::Volumes.path(), Json::Array(volumes));
    }
    pod.set_at(&["metadata", "name"], name.into());
}

fn make_job_pod(pod: &mut Json<'static>, spec: &Json, job: &str, member: Member) {
    let generated = [
        ("job-name", job),
        ("batch.kubernetes.io/job-name", job),
        ("controller-uid", member.hash),
        ("batch.kubernetes.io/controller-uid", member.hash),
    ];
    for (key, value) in generated {
        // A stored Job has them in its template.
        if !spec.get("manualSelector").is_true() && Pod(pod).tag(Tags::Labels, key).is_none() {
            label(pod, key, value);
        }
    }
    if let Some(index) = member.ordinal {
        label(pod, COMPLETION_INDEX, &index.to_string());
        pod.set_at(
            &["metadata", "annotations", COMPLETION_INDEX],
            index.to_string().into(),
        );
        pod.set_at(
            &["metadata", "generateName"],
            format!("{job}-{index}-").into(),
        );
    }
}

/// The controller has picked the node by the template's required affinity, and puts the node's name
/// in its place. With no node, there is only an affinity.
fn make_daemon(pod: &mut Json<'static>, member: Member) {
    label(pod, REVISION_HASH, member.hash);
    label(pod, "pod-template-generation", "1");
    let on_host = pod
        .at(&["spec", "hostNetwork"])
        .is_true()
        .then_some(HOST_NETWORK_DAEMON);
    for toleration in DAEMON.into_iter().chain(on_host) {
        let own = pod
            .at_mut(PodField::Tolerations.path())
            .map(Json::items_mut)
            .unwrap_or_default();
        for same in own
            .iter_mut()
            .filter(|own| Toleration::of(own).without_seconds() == toleration)
        {
            *same = toleration.to_json();
        }
        defaults::add_toleration(pod, toleration);
    }
    if let Some(node) = member.node {
        let field = Json::object([
            ("key", "metadata.name".into()),
            ("operator", "In".into()),
            ("values", Json::array([node.to_owned()])),
        ]);
        pod.set_at(
            &REQUIRED_TERMS,
            Json::array([Json::array([field]).under(&["matchFields"])]),
        );
    } else if Pod(pod).field(PodField::Affinity).is_null() {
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
        Self::service_account("kube-system", &format!("{controller}-controller"))
    }

    pub fn service_account(namespace: &str, name: &str) -> Self {
        Self {
            name: format!("system:serviceaccount:{namespace}:{name}"),
            groups: vec![
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{namespace}"),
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
