//! What only an object that came out of a cluster has, and only the commands read.

use super::controller::{
    MADE_UP, PodIdentity, REVISION_HASH, ROLLOUT_HASH, TEMPLATE_HASH, ordinal_of,
};
use super::meta::metadata::Meta;
use super::meta::selector::Tags;
use super::pod::accessors::Pod;
use super::scheduling::affinity::REQUIRED_TERMS;
use crate::document::Json;

/// Each container list, with the list of its statuses.
pub const STATUS_LISTS: [(&str, &str); 2] = [
    ("containers", "containerStatuses"),
    ("initContainers", "initContainerStatuses"),
];

/// Whether the object came out of a cluster.
pub fn is_stored(object: &Json) -> bool {
    let mut stamps = ["uid", "resourceVersion", "creationTimestamp"].into_iter();
    !object.get("status").text("phase").is_empty()
        || stamps.any(|field| !object.get("metadata").text(field).is_empty())
}

impl<'m> PodIdentity<'m> {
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
        let node = match named {
            Some(field) if Pod(pod).is_daemon() => field.get("values").strings().next(),
            Some(_) | None => None,
        };
        Self {
            ordinal: ordinal_of(pod),
            node,
            hash: hash.unwrap_or(MADE_UP),
        }
    }
}

impl Meta {
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|(key, _)| &**key)
    }
}
