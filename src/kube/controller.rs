//! The pod that a workload's controller makes of its template.

use std::ops::Range;
use std::sync::Arc;

use super::meta::kind::{Kind, WorkloadKind};
use super::meta::metadata::{Meta, OwnerReference};
use super::meta::selector::Tags;
use super::pod::accessors::Pod;
use super::pod::defaults;
use super::pod::field::PodField;
use super::scheduling::affinity::{self, REQUIRED_TERMS};
use super::scheduling::toleration::{DAEMON, HOST_NETWORK_DAEMON, Toleration};
use crate::document::{Json, View};

/// Stands for the hashes and suffixes that a controller would make up.
pub const MADE_UP: &str = "0000000000";
pub const TEMPLATE_HASH: &str = "pod-template-hash";

pub const ROLLOUT_HASH: &str = "rollouts-pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";
const CONTROLLER_UID: &str = "batch.kubernetes.io/controller-uid";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// What tells one pod of a workload from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PodIdentity<'m> {
    /// The index of a StatefulSet's pod, or of an Indexed Job's.
    pub ordinal: Option<usize>,
    /// The node that a DaemonSet's pod is made for.
    pub node: Option<&'m str>,
    pub hash: &'m str,
}

impl<'m> PodIdentity<'m> {
    pub fn first(kind: WorkloadKind, workload: &Json) -> Self {
        Self {
            ordinal: ordinals(kind, workload).map(|range| range.start),
            node: None,
            hash: MADE_UP,
        }
    }
}

/// Only a label that the pod's controller has set counts, and not one from its template.
pub fn ordinal_of(pod: &Json) -> Option<usize> {
    let owner = OwnerReference::controller_of(pod)?;
    let key = match owner.workload()? {
        WorkloadKind::StatefulSet => POD_INDEX,
        WorkloadKind::Job => COMPLETION_INDEX,
        _ => return None,
    };
    let Some(label) = Pod(pod).tag(Tags::Labels, key) else {
        // A StatefulSet's pod from before 1.28 has it only in its name.
        let suffix = Pod(pod).name().strip_prefix(&format!("{}-", owner.name))?;
        return suffix.parse().ok().filter(|_| key == POD_INDEX);
    };
    let prefix = pod.get("metadata").text("generateName");
    let is_indexed =
        prefix.ends_with(&format!("-{label}-")) && prefix != format!("{}-", owner.name);
    label
        .parse()
        .ok()
        .filter(|_| key == POD_INDEX || is_indexed)
}

/// A label selector that matches every pod of this pod's controller and few others, if the pod's
/// labels show one.
pub fn siblings_selector(pod: &Json) -> Option<String> {
    let owner = OwnerReference::controller_of(pod)?;
    let (key, value) = [TEMPLATE_HASH, ROLLOUT_HASH, CONTROLLER_UID]
        .into_iter()
        .filter_map(|key| Some((key, Pod(pod).tag(Tags::Labels, key)?)))
        .find(|(_, value)| owner.uid == *value || owner.name.ends_with(&format!("-{value}")))?;
    Some(format!("{key}={value}"))
}

/// How many pods it runs at once. A DaemonSet's number depends on the nodes.
pub fn replicas(kind: WorkloadKind, workload: &Json) -> usize {
    let spec = spec_of(kind, workload);
    let count = number(spec.get("replicas")).or(number(spec.get("parallelism")));
    let count = count.unwrap_or(1);
    count.min(number(spec.get("completions")).unwrap_or(count))
}

/// All that its pods will have, if they have any.
pub fn ordinals(kind: WorkloadKind, workload: &Json) -> Option<Range<usize>> {
    let spec = spec_of(kind, workload);
    if kind == WorkloadKind::StatefulSet {
        let start = number(spec.at(&["ordinals", "start"])).unwrap_or(0);
        return Some(start..start + replicas(kind, workload));
    }
    (spec.text("completionMode") == "Indexed")
        .then(|| 0..number(spec.get("completions")).unwrap_or(1))
}

pub fn spec_of<'w>(kind: WorkloadKind, workload: &'w Json<'w>) -> &'w Json<'w> {
    let parent = kind.template_path().split_last();
    workload.at(parent.map_or(&[], |(_, spec)| spec))
}

pub fn number(json: &Json) -> Option<usize> {
    Some(u32::try_from(json.as_i64()?).ok()? as usize)
}

/// A workload's pod, and its owners.
pub struct CreatedPod {
    /// The pod, before the API server's defaults.
    pub pod: Json<'static>,
    /// The workload, and any ReplicaSet or Job between the two.
    pub owners: Vec<(WorkloadKind, Arc<Meta>)>,
}

/// What a controller reads of a workload, besides its template.
pub fn view() -> View {
    let whole = |names: &[&'static str]| View::only(names.iter().map(|it| (*it, View::Whole)));
    let mut job = whole(&["parallelism", "completions"]);
    job.widen(whole(&["completionMode", "manualSelector"]));
    let mut spec = whole(&["replicas", "selector", "paused", "ordinals"]);
    spec.widen(whole(&["strategy", "updateStrategy"]));
    spec.widen(View::list(View::Whole).under(&["volumeClaimTemplates"]));
    spec.widen(
        View::only([("metadata", View::Whole), ("spec", job.clone())]).under(&["jobTemplate"]),
    );
    spec.widen(job);
    spec.under(&["spec"])
}

pub fn make_pod(
    kind: WorkloadKind,
    workload: &Json,
    template: &Json,
    namespace: &str,
    identity: PodIdentity,
) -> CreatedPod {
    let name = Pod(workload).name();
    let (owner, owner_name) = match kind.child() {
        Some(child) => (child, format!("{name}-{}", identity.hash)),
        None => (kind, name.to_owned()),
    };
    let mut pod = owned_object(Kind::Pod, "", namespace, Some((owner, &owner_name)));
    pod.set("spec", template.get("spec").owned());
    for field in ["labels", "annotations"] {
        let own = template.get("metadata").get(field);
        pod.set_at(&["metadata", field], own.owned());
    }
    generate_name(&mut pod, &owner_name);
    match kind {
        WorkloadKind::Deployment => label(&mut pod, TEMPLATE_HASH, identity.hash),
        WorkloadKind::Rollout => label(&mut pod, ROLLOUT_HASH, identity.hash),
        WorkloadKind::StatefulSet => make_stateful(&mut pod, workload, identity),
        WorkloadKind::DaemonSet => make_daemon(&mut pod, identity),
        WorkloadKind::Job | WorkloadKind::CronJob => {
            make_job_pod(&mut pod, spec_of(kind, workload), &owner_name, identity)
        }
        WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {}
    }
    let mut owners = vec![(kind, Arc::new(Meta::of(workload)))];
    if let Some(child) = kind.child() {
        let mut between = owned_object(
            Kind::Workload(child),
            &owner_name,
            namespace,
            Some((kind, name)),
        );
        let selector = spec_of(kind, workload).get("selector");
        between.set_at(&["spec", "selector"], selector.owned());
        owners.push((child, Arc::new(Meta::of(&between))));
    }
    CreatedPod { pod, owners }
}

/// An object with nothing but a name and, if given, a controller.
pub fn owned_object(
    kind: Kind,
    name: &str,
    namespace: &str,
    owner: Option<(WorkloadKind, &str)>,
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

pub fn label(pod: &mut Json<'static>, key: &'static str, value: &str) {
    pod.set_at(&["metadata", "labels", key], value.to_owned().into());
}

fn generate_name(pod: &mut Json, prefix: &str) {
    pod.set_at(&["metadata", "generateName"], format!("{prefix}-").into());
}

fn make_stateful(pod: &mut Json<'static>, set: &Json, identity: PodIdentity) {
    let ordinal = identity.ordinal.unwrap_or(0).to_string();
    let name = format!("{}-{ordinal}", Pod(set).name());
    label(pod, REVISION_HASH, identity.hash);
    label(pod, "statefulset.kubernetes.io/pod-name", &name);
    label(pod, POD_INDEX, &ordinal);
    let mut volumes = Vec::new();
    let mut names = Vec::new();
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
        let own = pod.at(PodField::Volumes.path()).items().iter();
        volumes.extend(own.filter(|it| !names.contains(&it.text("name"))).cloned());
        pod.set_at(PodField::Volumes.path(), Json::Array(volumes));
    }
    pod.set_at(&["metadata", "name"], name.into());
}

fn make_job_pod(pod: &mut Json<'static>, spec: &Json, job: &str, identity: PodIdentity) {
    let generated = [
        ("job-name", job),
        ("batch.kubernetes.io/job-name", job),
        ("controller-uid", identity.hash),
        (CONTROLLER_UID, identity.hash),
    ];
    for (key, value) in generated {
        // A stored Job has them in its template.
        if !spec.get("manualSelector").is_true() && Pod(pod).tag(Tags::Labels, key).is_none() {
            label(pod, key, value);
        }
    }
    if let Some(index) = identity.ordinal {
        let index = index.to_string();
        generate_name(pod, &format!("{job}-{index}"));
        label(pod, COMPLETION_INDEX, &index);
        pod.set_at(&["metadata", "annotations", COMPLETION_INDEX], index.into());
    }
}

/// The controller has picked the node by the template's required affinity, and puts the node's name
/// in its place. With no node, there is only an affinity.
fn make_daemon(pod: &mut Json<'static>, identity: PodIdentity) {
    label(pod, REVISION_HASH, identity.hash);
    label(pod, "pod-template-generation", "1");
    let is_on_host = pod.at(&["spec", "hostNetwork"]).is_true();
    let for_host = is_on_host.then_some(HOST_NETWORK_DAEMON);
    for toleration in DAEMON.into_iter().chain(for_host) {
        let list = pod.at_mut(PodField::Tolerations.path());
        for own in list.into_iter().flat_map(Json::items_mut) {
            if Toleration::of(own).without_seconds() == toleration {
                *own = toleration.to_json();
            }
        }
        defaults::add_toleration(pod, toleration);
    }
    if let Some(node) = identity.node {
        let term = Json::array([affinity::is_in("metadata.name", [node])]).under(&["matchFields"]);
        pod.set_at(&REQUIRED_TERMS, Json::array([term]));
    } else if Pod(pod).field(PodField::Affinity).is_null() {
        pod.set_at(PodField::Affinity.path(), Json::Object(Vec::new()));
    }
}
