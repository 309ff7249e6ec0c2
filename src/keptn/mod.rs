//! Keptn's pod webhook as a pure function: from a pod and its parents to annotations, a hold, and the
//! objects that should exist.

pub mod effect;
mod generation;
mod objects;
mod version;

use crate::kube::meta::Meta;
use crate::kube::owner::{OwnerReference, Workload};
use crate::kube::pod::Pod;
use crate::kube::selector::Tags;
use crate::policy::action::Keptn;
use effect::Effect;
pub use generation::{Generation, Hold};

const OPT_IN: (&str, &str) = ("keptn.sh/lifecycle-toolkit", "enabled");

/// A label or annotation, and the recommended label that stands in for it.
#[derive(Clone, Copy)]
struct Field(&'static str, Option<&'static str>);

const WORKLOAD: Field = Field("keptn.sh/workload", Some("app.kubernetes.io/name"));
const APP: Field = Field("keptn.sh/app", Some("app.kubernetes.io/part-of"));
const VERSION: Field = Field("keptn.sh/version", Some("app.kubernetes.io/version"));
const CONTAINER: Field = Field("keptn.sh/container", None);
const METADATA: Field = Field("keptn.sh/metadata", None);
const GATE_REMOVED: Field = Field("keptn.sh/scheduling-gate-removed", None);

/// Each with its name in a KeptnWorkload's spec.
const LISTS: [(Field, &str); 4] = [
    (
        Field("keptn.sh/pre-deployment-tasks", None),
        "preDeploymentTasks",
    ),
    (
        Field("keptn.sh/post-deployment-tasks", None),
        "postDeploymentTasks",
    ),
    (
        Field("keptn.sh/pre-deployment-evaluations", None),
        "preDeploymentEvaluations",
    ),
    (
        Field("keptn.sh/post-deployment-evaluations", None),
        "postDeploymentEvaluations",
    ),
];

pub struct Plan {
    pub annotations: Vec<(&'static str, String)>,
    pub hold: Hold,
    pub effects: Vec<Effect>,
}

pub enum Refusal<E> {
    /// A name or annotation that cannot be used.
    Invalid(String),
    Unread(E),
}

pub fn is_enabled(namespace: &Meta) -> bool {
    namespace.tag(Tags::Annotations, OPT_IN.0) == Some(OPT_IN.1)
}

/// `None` for a pod that Keptn does not manage. `read` gives an object of the pod's namespace by kind and name.
pub fn plan<'m, E>(
    settings: &Keptn,
    namespace: &str,
    pod: Pod,
    read: impl Fn(&'static Workload, &str) -> Result<Option<&'m Meta>, E>,
) -> Result<Option<Plan>, Refusal<E>> {
    let generation = Generation::named(&settings.generation);
    let references = OwnerReference::all_of(pod.0);
    let Some(owner) = generation.owner(&references) else {
        return Ok(None);
    };
    let on_pod = |field: Field| field.find(|tags, key| pod.tag(tags, key));
    if matches!(generation.hold, Hold::Gate(_)) && on_pod(GATE_REMOVED).is_some() {
        return Ok(None);
    }
    let parent = match on_pod(WORKLOAD) {
        Some(_) => None,
        None => parent(generation, owner, read).map_err(Refusal::Unread)?,
    };
    let on_parent =
        |field: Field| parent.and_then(|parent| field.find(|tags, key| parent.tag(tags, key)));
    // The version and the container come from whichever object names the workload.
    let on_source = |field: Field| {
        if parent.is_some() {
            on_parent(field)
        } else {
            on_pod(field)
        }
    };
    let Some(workload) = on_source(WORKLOAD) else {
        return Ok(None);
    };

    let inherited = [WORKLOAD, APP, VERSION]
        .into_iter()
        .chain(LISTS.map(|(field, _)| field));
    let inherited = inherited.chain(generation.has_metadata.then_some(METADATA));
    let mut annotations: Vec<_> = inherited
        .filter_map(|field| Some((field.0, on_parent(field)?.to_owned())))
        .collect();
    let calculated = version::calculate(
        pod,
        on_source(CONTAINER).filter(|_| generation.selects_container),
    );
    let version = match on_source(VERSION) {
        Some(version) => version.to_owned(),
        None => {
            let version = calculated.clone().map_err(Refusal::Invalid)?;
            annotations.push((VERSION.0, version.clone()));
            version
        }
    };
    let in_effect = |field: Field| on_parent(field).or_else(|| on_pod(field));
    let app = in_effect(APP);
    annotations.extend(app.is_none().then(|| (APP.0, workload.to_owned())));

    let given_versions = [on_pod(VERSION), on_parent(VERSION)].into_iter().flatten();
    let given_versions = given_versions.filter(|given| Ok(*given) != calculated.as_deref());
    generation
        .check_lengths([workload].into_iter().chain(app), given_versions)
        .map_err(Refusal::Invalid)?;
    let deployment = objects::Deployment {
        namespace,
        owner,
        workload,
        app,
        version: &version,
        lists: LISTS.map(|(field, name)| (name, in_effect(field))),
        metadata: in_effect(METADATA),
    };
    let effects = deployment
        .effects(generation, &settings.api_version)
        .map_err(Refusal::Invalid)?;
    Ok(Some(Plan {
        annotations,
        hold: generation.hold,
        effects,
    }))
}

/// The object whose annotations a pod inherits. A ReplicaSet's own never count.
fn parent<'m, E>(
    generation: &Generation,
    owner: &OwnerReference,
    read: impl Fn(&'static Workload, &str) -> Result<Option<&'m Meta>, E>,
) -> Result<Option<&'m Meta>, E> {
    let read = |kind: &str, name: &str| {
        Workload::named(kind).map_or(Ok(None), |workload| read(workload, name))
    };
    match &*owner.kind {
        "StatefulSet" | "DaemonSet" => read(&owner.kind, &owner.name),
        "ReplicaSet" => match read(&owner.kind, &owner.name)?
            .and_then(|replica_set| generation.owner(&replica_set.owners))
        {
            Some(above) => read(
                if above.kind == "Rollout" {
                    "Rollout"
                } else {
                    "Deployment"
                },
                &above.name,
            ),
            None => Ok(None),
        },
        _ => Ok(None),
    }
}

impl Field {
    fn find<'v>(self, tag: impl Fn(Tags, &str) -> Option<&'v str>) -> Option<&'v str> {
        let places = [Some(self.0), self.1]
            .into_iter()
            .flatten()
            .flat_map(|key| [(Tags::Annotations, key), (Tags::Labels, key)]);
        places
            .filter_map(|(tags, key)| tag(tags, key))
            .find(|value| !value.is_empty())
    }
}
