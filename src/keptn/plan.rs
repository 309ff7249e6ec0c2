//! What Keptn's webhook would do for one pod.

use super::effect::Effect;
use super::generation::{Generation, Hold, Traits};
use super::{objects, version};
use crate::document::Invalid;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::owner::OwnerReference;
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
const LISTS: [(Marker, &str); 4] = [
    (
        Marker("keptn.sh/pre-deployment-tasks", None),
        "preDeploymentTasks",
    ),
    (
        Marker("keptn.sh/post-deployment-tasks", None),
        "postDeploymentTasks",
    ),
    (
        Marker("keptn.sh/pre-deployment-evaluations", None),
        "preDeploymentEvaluations",
    ),
    (
        Marker("keptn.sh/post-deployment-evaluations", None),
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
    inherited.extend(LISTS.map(|(marker, _)| marker));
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
    let calculated = version::calculate(pod, container);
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
        lists: LISTS.map(|(marker, name)| (name, in_effect(marker))),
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
            let is_rollout = above.kind == WorkloadKind::Rollout.name();
            read(
                if is_rollout {
                    WorkloadKind::Rollout
                } else {
                    WorkloadKind::Deployment
                },
                above,
            )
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
