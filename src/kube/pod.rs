//! The parts of a pod that rules can read. Nothing else is parsed, so nothing else can be changed.

use super::meta::{self, METADATA, STRING_MAP};
use super::selector::Tags;
use super::toleration::Toleration;
use crate::document::Json;
use crate::document::view::View::{self, Integer, List, Map, Only, Open, Presence, Scalar, Text};

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

pub const POD: View = Only(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("metadata", METADATA),
    ("spec", SPEC),
]);

pub const SPEC: View = Only(&[
    ("containers", List(&CONTAINER)),
    ("initContainers", List(&CONTAINER)),
    ("ephemeralContainers", List(&Only(&[("image", Text)]))),
    ("tolerations", List(&TOLERATION)),
    ("nodeSelector", STRING_MAP),
    ("affinity", AFFINITY),
    (
        "topologySpreadConstraints",
        List(&Only(&[("topologyKey", Text), ("whenUnsatisfiable", Text)])),
    ),
    ("schedulingGates", List(&Only(&[("name", Text)]))),
    ("schedulerName", Text),
    ("priorityClassName", Text),
    ("priority", Presence),
    ("preemptionPolicy", Presence),
    ("runtimeClassName", Text),
    ("overhead", Map(&Scalar)),
    ("resources", RESOURCES),
    ("nodeName", Text),
    ("serviceAccountName", Text),
    ("serviceAccount", Text),
    ("volumes", List(&Map(&Presence))),
]);

const CONTAINER: View = Only(&[
    ("name", Text),
    ("image", Text),
    ("resources", RESOURCES),
    ("restartPolicy", Text),
    (
        "env",
        List(&Only(&[
            ("name", Text),
            ("value", Text),
            ("valueFrom", Presence),
        ])),
    ),
]);

const RESOURCES: View = Only(&[("requests", Map(&Scalar)), ("limits", Map(&Scalar))]);

pub const TOLERATION: View = Only(&[
    ("key", Text),
    ("operator", Text),
    ("value", Text),
    ("effect", Text),
    ("tolerationSeconds", Integer),
]);

pub const AFFINITY: View = Open(&[
    ("nodeAffinity", NODE_AFFINITY),
    ("podAffinity", POD_AFFINITY),
    ("podAntiAffinity", POD_AFFINITY),
]);
const NODE_AFFINITY: View = Open(&[
    (
        super::affinity::REQUIRED,
        Open(&[("nodeSelectorTerms", List(&TERM))]),
    ),
    (
        super::affinity::PREFERRED,
        List(&Open(&[("preference", TERM)])),
    ),
]);
const POD_AFFINITY: View = Open(&[
    (super::affinity::REQUIRED, List(&POD_TERM)),
    (
        super::affinity::PREFERRED,
        List(&Open(&[("podAffinityTerm", POD_TERM)])),
    ),
]);
const POD_TERM: View = Open(&[(
    "labelSelector",
    Open(&[
        ("matchLabels", STRING_MAP),
        ("matchExpressions", EXPRESSIONS),
    ]),
)]);
const TERM: View = Open(&[
    ("matchExpressions", EXPRESSIONS),
    ("matchFields", EXPRESSIONS),
]);
const EXPRESSIONS: View = List(&Open(&[
    ("key", Text),
    ("operator", Text),
    ("values", List(&Text)),
]));

#[derive(Clone, Copy)]
pub struct Pod<'p>(pub &'p Json<'p>);

impl<'p> Pod<'p> {
    pub fn spec(self) -> &'p Json<'p> {
        self.0.get("spec")
    }

    /// Until its name is generated, a pod has only the prefix.
    pub fn name(self) -> &'p str {
        let metadata = self.0.get("metadata");
        or_default(metadata.text("name"), metadata.text("generateName"))
    }

    pub fn tag(self, tags: Tags, key: &str) -> Option<&'p str> {
        meta::tag(self.0, tags, key)
    }

    pub fn node_name(self) -> Option<&'p str> {
        Some(self.spec().text("nodeName")).filter(|name| !name.is_empty())
    }

    pub fn scheduler_name(self) -> &'p str {
        or_default(self.spec().text("schedulerName"), DEFAULT_SCHEDULER)
    }

    pub fn service_account(self) -> &'p str {
        or_default(
            self.spec().text("serviceAccountName"),
            or_default(self.spec().text("serviceAccount"), "default"),
        )
    }

    pub fn tolerations(self) -> impl Iterator<Item = Toleration<'p>> + Clone {
        self.spec()
            .get("tolerations")
            .items()
            .iter()
            .map(Toleration::of)
    }

    /// Init containers too.
    pub fn containers(self) -> impl Iterator<Item = &'p Json<'p>> + Clone {
        CONTAINER_LISTS
            .into_iter()
            .flat_map(move |list| self.spec().get(list).items())
    }

    pub fn images(self) -> impl Iterator<Item = &'p str> + Clone {
        let ephemeral = self.spec().get("ephemeralContainers").items();
        self.containers()
            .chain(ephemeral)
            .map(|container| container.text("image"))
    }

    /// A volume that names no source is an `emptyDir`.
    pub fn volume_types(self) -> impl Iterator<Item = &'p str> + Clone {
        self.spec().get("volumes").items().iter().map(|volume| {
            let source = volume
                .entries()
                .iter()
                .find(|(key, source)| key != "name" && !source.is_null());
            source.map_or("emptyDir", |(key, _)| key)
        })
    }

    pub fn owner_kinds(self) -> impl Iterator<Item = &'p str> + Clone {
        self.0
            .get("metadata")
            .get("ownerReferences")
            .items()
            .iter()
            .map(|reference| reference.text("kind"))
    }

    /// Anyone can write this annotation: it spares a pod from edits, never from a refusal.
    pub fn claims_to_be_mirror(self) -> bool {
        self.tag(Tags::Annotations, MIRROR_ANNOTATION).is_some()
    }

    /// Whether its node is already chosen, so that a further constraint could only keep it from running.
    pub fn is_pinned(self) -> bool {
        self.node_name().is_some() || self.owner_kinds().any(|kind| kind == "DaemonSet")
    }
}

fn or_default<'t>(text: &'t str, default: &'t str) -> &'t str {
    if text.is_empty() { default } else { text }
}
