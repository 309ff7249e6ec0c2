//! What Keptn's webhook would do for one pod.

use super::effect::Effect;
use super::generation::{Generation, Hold, Traits};
use super::objects;
use crate::document::{Invalid, Json, quoted};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::{Meta, OwnerReference};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;

/// Globs for the labels and annotations of a pod that it reads.
pub const READ_KEYS: [&str; 4] = [
    "keptn.sh/*",
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/version",
];

pub const OPT_IN: (&str, &str) = ("keptn.sh/lifecycle-toolkit", "enabled");

/// A label or annotation, and the recommended label that stands in for it.
#[derive(Clone, Copy)]
struct Marker(&'static str, Option<&'static str>);

const WORKLOAD: Marker = Marker("keptn.sh/workload", Some("app.kubernetes.io/name"));
const APP: Marker = Marker("keptn.sh/app", Some("app.kubernetes.io/part-of"));
const VERSION: Marker = Marker("keptn.sh/version", Some("app.kubernetes.io/version"));
const CONTAINER: Marker = Marker("keptn.sh/container", None);
const METADATA: Marker = Marker("keptn.sh/metadata", None);
const GATE_REMOVED: Marker = Marker("keptn.sh/scheduling-gate-removed", None);

/// The annotations that hold lists, each with its name in a KeptnWorkload's spec.
const LISTS: [(&str, &str); 4] = [
    ("keptn.sh/pre-deployment-tasks", "preDeploymentTasks"),
    ("keptn.sh/post-deployment-tasks", "postDeploymentTasks"),
    (
        "keptn.sh/pre-deployment-evaluations",
        "preDeploymentEvaluations",
    ),
    (
        "keptn.sh/post-deployment-evaluations",
        "postDeploymentEvaluations",
    ),
];

/// The settings of the `keptn` action.
pub struct KeptnSettings {
    pub generation: Generation,
    /// The group and version of Keptn's objects.
    pub api_version: String,
}

/// The edits to a pod that Keptn manages, and the objects that go with it.
pub struct KeptnPlan {
    pub annotations: Vec<(&'static str, String)>,
    pub hold: Hold,
    pub effects: Vec<Effect>,
}

/// Why there is no plan for a pod that Keptn manages.
pub enum PlanError<E> {
    /// A name or annotation that cannot be used.
    Invalid(Invalid),
    /// A parent is not known.
    Unread(E),
}

pub fn is_enabled(namespace: &Meta) -> bool {
    namespace.tag(Tags::Annotations, OPT_IN.0) == Some(OPT_IN.1)
}

/// `None` for a pod that Keptn does not manage. `read` gives an object of the pod's namespace by kind and reference.
pub fn plan<'m, E>(
    settings: &KeptnSettings,
    namespace: &str,
    pod: Pod,
    read: impl Fn(WorkloadKind, &OwnerReference) -> Result<Option<&'m Meta>, E>,
) -> Result<Option<KeptnPlan>, PlanError<E>> {
    let generation = settings.generation.traits();
    let references = OwnerReference::all_of(pod.0);
    let Some(owner) = generation.owner(&references) else {
        return Ok(None);
    };
    let on_pod = |marker: Marker| marker.find(|tags, key| pod.tag(tags, key));
    if matches!(generation.hold, Hold::Gate(_)) && on_pod(GATE_REMOVED).is_some() {
        return Ok(None);
    }
    let parent = match on_pod(WORKLOAD) {
        Some(_) => None,
        None => parent(generation, owner, read).map_err(PlanError::Unread)?,
    };
    let on_parent =
        |marker: Marker| parent.and_then(|parent| marker.find(|tags, key| parent.tag(tags, key)));
    // The version and the container come from whichever object names the workload.
    let on_source = |marker: Marker| {
        if parent.is_some() {
            on_parent(marker)
        } else {
            on_pod(marker)
        }
    };
    let Some(workload) = on_source(WORKLOAD) else {
        return Ok(None);
    };

    let mut inherited = vec![WORKLOAD, APP, VERSION];
    inherited.extend(LISTS.map(|(key, _)| Marker(key, None)));
    if generation.has_metadata {
        inherited.push(METADATA);
    }
    let mut annotations = Vec::new();
    for marker in inherited {
        if let Some(value) = on_parent(marker) {
            annotations.push((marker.0, value.to_owned()));
        }
    }
    let container = if generation.selects_container {
        on_source(CONTAINER)
    } else {
        None
    };
    let calculated = calculate_version(pod, container);
    let version = match on_source(VERSION) {
        Some(version) => version.to_owned(),
        None => {
            let version = calculated.clone().map_err(PlanError::Invalid)?;
            annotations.push((VERSION.0, version.clone()));
            version
        }
    };
    let in_effect = |marker: Marker| on_parent(marker).or_else(|| on_pod(marker));
    let app = in_effect(APP);
    if app.is_none() {
        annotations.push((APP.0, workload.to_owned()));
    }

    let given_versions = [on_pod(VERSION), on_parent(VERSION)].into_iter().flatten();
    let given_versions = given_versions.filter(|given| Ok(*given) != calculated.as_deref());
    generation
        .check_lengths([workload].into_iter().chain(app), given_versions)
        .map_err(PlanError::Invalid)?;
    let release = objects::Release {
        namespace,
        owner,
        workload,
        app,
        version: &version,
        lists: LISTS.map(|(key, name)| (name, in_effect(Marker(key, None)))),
        metadata: in_effect(METADATA),
    };
    let effects = release
        .effects(generation, &settings.api_version)
        .map_err(PlanError::Invalid)?;
    Ok(Some(KeptnPlan {
        annotations,
        hold: generation.hold,
        effects,
    }))
}

/// The object whose annotations a pod inherits. A ReplicaSet's own never count.
fn parent<'m, E>(
    generation: &Traits,
    owner: &OwnerReference,
    read: impl Fn(WorkloadKind, &OwnerReference) -> Result<Option<&'m Meta>, E>,
) -> Result<Option<&'m Meta>, E> {
    match WorkloadKind::named(&owner.kind) {
        Some(workload @ (WorkloadKind::StatefulSet | WorkloadKind::DaemonSet)) => {
            read(workload, owner)
        }
        Some(WorkloadKind::ReplicaSet) => {
            let replica_set = read(WorkloadKind::ReplicaSet, owner)?;
            let Some(above) = replica_set.and_then(|meta| generation.owner(&meta.owners)) else {
                return Ok(None);
            };
            match WorkloadKind::named(&above.kind) {
                Some(WorkloadKind::Rollout) => read(WorkloadKind::Rollout, above),
                Some(_) | None => read(WorkloadKind::Deployment, above),
            }
        }
        _ => Ok(None),
    }
}

impl Marker {
    /// The first that is not empty. An annotation comes before a label.
    fn find<'v>(self, tag: impl Fn(Tags, &str) -> Option<&'v str>) -> Option<&'v str> {
        for key in [Some(self.0), self.1].into_iter().flatten() {
            for tags in [Tags::Annotations, Tags::Labels] {
                if let Some(value) = tag(tags, key)
                    && !value.is_empty()
                {
                    return Some(value);
                }
            }
        }
        None
    }
}

/// For a workload that names no version: the chosen container's digest or tag, and failing that a hash over all containers.
fn calculate_version(pod: Pod, container: Option<&str>) -> Result<String, Invalid> {
    let containers = pod.spec().get("containers").items();
    let chosen = match (container, containers) {
        (Some(name), _) => {
            let named = containers
                .iter()
                .find(|container| container.text("name") == name);
            Some(named.ok_or_else(|| {
                Invalid(format!(
                    "keptn.sh/container is {}, but the pod has no such container",
                    quoted(name)
                ))
            })?)
        }
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let version = chosen.and_then(|container| image_version(container.text("image")));
    Ok(version.map_or_else(|| hash(containers).to_string(), str::to_owned))
}

fn image_version(image: &str) -> Option<&str> {
    // A colon before the last slash belongs to the registry's port.
    let last_part = image.rsplit(['@', '/']).next()?;
    last_part
        .rsplit_once(':')
        .map(|(_, version)| version)
        .filter(|version| !matches!(*version, "" | "latest"))
}

/// 32-bit FNV-1a. It must not change: a new hash is a new version of every workload.
fn hash(containers: &[Json]) -> u32 {
    let mut texts = Vec::new();
    for container in containers {
        texts.extend([container.text("name"), container.text("image")]);
        for variable in container.get("env").items() {
            texts.extend([variable.text("name"), variable.text("value")]);
        }
    }
    let mut hash: u32 = 2_166_136_261;
    for byte in texts.into_iter().flat_map(str::bytes) {
        hash = (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    }
    hash
}
