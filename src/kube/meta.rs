//! What rules may know of a namespace or an owner: its metadata, stored compactly.

use super::owner::OwnerReference;
use super::selector::Tags;
use crate::document::Json;
use crate::document::view::View;

/// kubectl's copy of the whole object would be most of the cache, and places nothing.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The API server's limit on all of an object's annotations together.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub const STRING_MAP: View = View::Map(&View::Text);

pub const METADATA: View = View::Only(&[
    ("name", View::Text),
    ("generateName", View::Text),
    ("namespace", View::Text),
    ("uid", View::Text),
    ("resourceVersion", View::Text),
    ("creationTimestamp", View::Text),
    ("labels", STRING_MAP),
    ("annotations", STRING_MAP),
    (
        "ownerReferences",
        View::List(&View::Only(&[
            ("apiVersion", View::Text),
            ("kind", View::Text),
            ("name", View::Text),
            ("uid", View::Text),
            ("controller", View::Flag),
        ])),
    ),
]);

/// Any object, for its metadata.
pub static OBJECT: View = View::Only(&[
    ("apiVersion", View::Text),
    ("kind", View::Text),
    ("metadata", METADATA),
]);

type Pairs = Box<[(Box<str>, Box<str>)]>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub name: Box<str>,
    pub uid: Box<str>,
    labels: Pairs,
    annotations: Pairs,
    pub owners: Box<[OwnerReference]>,
}

impl Meta {
    pub fn of(object: &Json) -> Self {
        let metadata = object.get("metadata");
        let pairs = |field| {
            let kept = metadata
                .get(field)
                .pairs()
                .filter(|(key, _)| *key != LAST_APPLIED);
            kept.map(|(key, value)| (key.into(), value.into()))
                .collect()
        };
        Self {
            name: metadata.text("name").into(),
            uid: metadata.text("uid").into(),
            labels: pairs("labels"),
            annotations: pairs("annotations"),
            owners: OwnerReference::all_of(object).into(),
        }
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        let tags = self
            .labels
            .iter()
            .chain(&self.annotations)
            .map(|(key, value)| 32 + key.len() + value.len());
        tags.chain(self.owners.iter().map(|owner| 192 + owner.name.len()))
            .sum()
    }

    pub fn tag(&self, tags: Tags, key: &str) -> Option<&str> {
        let pairs = if tags == Tags::Labels {
            &self.labels
        } else {
            &self.annotations
        };
        pairs
            .iter()
            .find(|(name, _)| **name == *key)
            .map(|(_, value)| &**value)
    }
}

/// A label or annotation of any object. A null value is the empty string, as in Go.
pub fn tag<'j>(object: &'j Json, tags: Tags, key: &str) -> Option<&'j str> {
    let entries = object.get("metadata").get(tags.field()).entries();
    entries
        .iter()
        .rfind(|(name, _)| name == key)
        .map(|(_, value)| value.as_str().unwrap_or_default())
}
