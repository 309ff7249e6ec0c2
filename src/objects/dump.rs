//! How `kubectl cluster-info dump`, must-gather and support bundles lay a cluster out in a directory.

use std::path::Path;

use super::manifest::Manifest;
use crate::kube::meta::kind::Kind;

/// A support bundle's names, where they are not the API's.
const OTHER_NAMES: [(&str, Kind); 3] = [
    ("pvs", Kind::Volume),
    ("pvcs", Kind::Claim),
    ("resourcequota", Kind::ResourceQuota),
];

/// The kind that a file is named after, as in `shop/pods.json`, or its folder, as in `pods/shop.json`.
pub fn kind_named_by(path: &Path) -> Option<Kind> {
    let folder = path.parent().and_then(Path::file_name);
    [path.file_stem(), folder]
        .into_iter()
        .find_map(|name| kind_named(name?.to_str()?))
}

/// A support bundle records a list that has failed in a file such as `pods-errors.json`.
pub fn kind_that_failed(path: &Path) -> Option<Kind> {
    kind_named(path.file_stem()?.to_str()?.strip_suffix("-errors")?)
}

/// `None` for the other data that lies beside the objects. Some bundles leave each object's kind to the path.
pub fn object_in<'n>(manifest: Manifest<'n>, path: &Path) -> Option<Manifest<'n>> {
    let metadata = manifest.node.get("metadata");
    if manifest.kind_name.is_empty()
        && metadata.find("uid").is_some()
        && let Some(kind) = kind_named_by(path)
    {
        return Some(manifest.or_kind(kind));
    }
    let is_named = metadata
        .find("name")
        .or(metadata.find("generateName"))
        .is_some();
    // One that has an apiVersion and no kind is a slip, which the reader reports.
    let is_typed = !manifest.kind_name.is_empty() || !manifest.api_version.is_empty();
    ((is_named && is_typed) || manifest.is_unnamed_pod()).then_some(manifest)
}

fn kind_named(name: &str) -> Option<Kind> {
    let name = name.replace('-', "");
    let by_plural = Kind::all().map(|kind| (kind.api().plural, kind));
    let (_, kind) = by_plural.chain(OTHER_NAMES).find(|(it, _)| *it == name)?;
    Some(kind)
}
