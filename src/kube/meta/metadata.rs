//! An object's metadata and owner references. It is all that rules may know of a namespace or an owner, and is stored compactly.

use std::sync::LazyLock;

use super::kind::{Kind, WorkloadKind};
use super::selector::Tags;
use crate::document::Json;
use crate::document::View::{self, Flag, Text};

/// kubectl's copy of the whole object would be most of the cache, and places nothing.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The API server's limit on all of an object's annotations together.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The annotation in which podberth records its edits. No rule sees it.
pub const RECEIPT: &str = "podberth/receipt";

/// The API server puts this label on every namespace.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub fn metadata_view() -> View {
    let reference = View::only([
        ("apiVersion", Text),
        ("kind", Text),
        ("name", Text),
        ("uid", Text),
        ("controller", Flag),
    ]);
    View::only([
        ("name", Text),
        ("generateName", Text),
        ("namespace", Text),
        ("uid", Text),
        ("resourceVersion", Text),
        ("creationTimestamp", Text),
        ("labels", View::map(Text)),
        ("annotations", View::map(Text)),
        ("ownerReferences", View::list(reference)),
    ])
}

/// The view that reads only an object's kind and metadata.
pub static OBJECT: LazyLock<View> = LazyLock::new(|| {
    View::only([
        ("apiVersion", Text),
        ("kind", Text),
        ("metadata", metadata_view()),
    ])
});

/// What `Meta` takes from a workload's spec.
pub fn owner_view() -> View {
    let mut view = OBJECT.clone();
    view.widen(View::only([("selector", View::Whole), ("ordinals", View::Whole)]).under(&["spec"]));
    view
}

type Pairs = Box<[(Box<str>, Box<str>)]>;

/// An object's name, labels, annotations and owners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub labels: Pairs,
    annotations: Pairs,
    pub owners: Box<[OwnerReference]>,
    /// The label keys in a workload's selector, if its spec was read.
    pub selected_keys: Box<[Box<str>]>,
    /// A StatefulSet's `ordinals.start`, if its spec was read.
    pub first_ordinal: usize,
}

impl Meta {
    pub fn of(object: &Json) -> Self {
        Self::keeping(object, |_| true)
    }

    /// With only the labels and annotations whose keys are wanted.
    pub fn keeping(object: &Json, is_wanted: impl Fn(&str) -> bool) -> Self {
        let metadata = object.get("metadata");
        let pairs = |field| {
            let kept = metadata
                .get(field)
                .pairs()
                .filter(|(key, _)| *key != LAST_APPLIED && is_wanted(key));
            kept.map(|(key, value)| (key.into(), value.into()))
                .collect()
        };
        let start = object.at(&["spec", "ordinals", "start"]).as_i64();
        Self {
            name: metadata.text("name").into(),
            uid: metadata.text("uid").into(),
            labels: pairs("labels"),
            annotations: pairs("annotations"),
            owners: OwnerReference::all_of(object).into(),
            selected_keys: selected_keys(object.at(&["spec", "selector"])),
            first_ordinal: start.and_then(|it| it.try_into().ok()).unwrap_or(0),
        }
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        let tags = self.labels.iter().chain(&self.annotations);
        let tags = tags.map(|(key, value)| 32 + key.len() + value.len());
        let owners = self.owners.iter().map(|owner| 192 + owner.name.len());
        let keys = self.selected_keys.iter().map(|key| 16 + key.len());
        tags.chain(owners).chain(keys).sum()
    }

    pub fn tag(&self, tags: Tags, key: &str) -> Option<&str> {
        let pairs = match tags {
            Tags::Labels => &self.labels,
            Tags::Annotations => &self.annotations,
        };
        let (_, value) = pairs.iter().find(|(name, _)| **name == *key)?;
        Some(value)
    }
}

/// A ReplicationController's selector is a plain map.
fn selected_keys(selector: &Json) -> Box<[Box<str>]> {
    let mut keys = Vec::new();
    for (key, value) in selector.entries() {
        match &**key {
            "matchLabels" => keys.extend(value.pairs().map(|(key, _)| key.into())),
            "matchExpressions" => keys.extend(value.items().iter().map(|it| it.text("key").into())),
            key => keys.push(key.into()),
        }
    }
    keys.into()
}

/// A label or annotation of any object.
pub fn tag<'j>(object: &'j Json, tags: Tags, key: &str) -> Option<&'j str> {
    object.get("metadata").get(tags.name()).entry_text(key)
}

/// As the API server counts them, but for the receipt, which makes way.
pub fn annotation_bytes(object: &Json) -> usize {
    let pairs = object.at(&["metadata", "annotations"]).pairs();
    pairs
        .filter(|(key, _)| *key != RECEIPT)
        .map(|(key, value)| key.len() + value.len())
        .sum()
}

/// The room that is left for the receipt and for more annotations.
pub fn spare_annotation_bytes(object: &Json) -> usize {
    MAX_ANNOTATION_BYTES.saturating_sub(annotation_bytes(object))
}

/// One entry of an object's `ownerReferences`. Anyone can write one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    pub fn all_of(object: &Json) -> Vec<Self> {
        let references = object.get("metadata").get("ownerReferences").items().iter();
        references
            .map(|reference| Self {
                api_version: reference.text("apiVersion").to_owned(),
                kind: reference.text("kind").to_owned(),
                name: reference.text("name").to_owned(),
                uid: reference.text("uid").to_owned(),
                controller: reference.get("controller").is_true(),
            })
            .collect()
    }

    pub fn controller_of(object: &Json) -> Option<Self> {
        Self::all_of(object).into_iter().find(|it| it.controller)
    }

    /// The reference that an owner chain follows: the controller, or else the first.
    pub fn managing(references: &[Self]) -> Option<&Self> {
        let controller = references.iter().find(|it| it.controller);
        controller.or(references.first())
    }

    /// Another project's `StatefulSet` or `Job` is not Kubernetes' own, so the group must agree too.
    pub fn workload(&self) -> Option<WorkloadKind> {
        WorkloadKind::named(&self.kind)
            .filter(|workload| Kind::Workload(*workload).is_in(&self.api_version))
    }
}

/// Empty if the object has no controller.
pub fn controller_uid(object: &Json) -> String {
    OwnerReference::controller_of(object)
        .map(|owner| owner.uid)
        .unwrap_or_default()
}
