//! The file that `podberth snapshot` prints. It is a List of the cluster's objects, with two kinds of our own.
//!
//! The first item is a `Snapshot`, which has the time, the install and the closed pools. After the objects of each kind comes a
//! `Listing`, which says how many there were or why they could not be read. So no loss can pass for an absence.

use std::collections::HashMap;
use std::path::Path;

use super::store::Snapshot;
use crate::document::{Json, Problem};
use crate::kube::meta::kind::Kind;
use crate::objects::{self, Manifest, Sink};
use crate::system::files::FileError;
use crate::system::{clock, input};

const API_VERSION: &str = "podberth/v1";
const HEADER: &str = "Snapshot";
const LISTING: &str = "Listing";
/// The header has ConfigMaps of at most 1 MiB each.
const MAX_HEADER_BYTES: usize = 8 << 20;

/// What a snapshot says that it holds, and what was found in it.
#[derive(Default)]
pub(super) struct Contents {
    pub has_header: bool,
    listings: HashMap<Kind, Json<'static>>,
    counts: HashMap<Kind, usize>,
}

/// Keeps the first object, if it is a header.
struct FirstHeader(Option<Json<'static>>);

/// Every kind that some command reads.
pub fn kinds() -> impl Iterator<Item = Kind> {
    Kind::all().filter(|kind| !matches!(kind, Kind::KeptnWorkload | Kind::KeptnAppCreationRequest))
}

pub fn header(install: Json<'static>, closed_pools: Json<'static>) -> Json<'static> {
    let time = clock::timestamp(clock::since_epoch());
    let spec = Json::object([
        ("takenAt", time.into()),
        ("install", install),
        ("closedPools", closed_pools),
    ]);
    own_object(HEADER, "cluster", spec)
}

/// `listed` is the number of objects, or the API server's refusal.
pub fn listing(kind: Kind, listed: Result<usize, String>) -> Json<'static> {
    let spec = match listed {
        Ok(count) => Json::object([("count", Json::Number(count.to_string().into()))]),
        Err(why) => Json::object([("forbidden", why.into())]),
    };
    own_object(LISTING, kind.api().plural, spec)
}

/// The install that a snapshot records. `None` for any other file. It leaves the file to be read.
pub fn install_in(path: &Path) -> Result<Option<Json<'static>>, FileError> {
    if path.is_dir() || !objects::mentions(&input::peek(path, 1024)?, HEADER) {
        return Ok(None);
    }
    let mut first = FirstHeader(None);
    objects::read_start(&input::peek(path, MAX_HEADER_BYTES)?, &mut first);
    Ok(first
        .0
        .map(|header| header.at(&["spec", "install"]).clone()))
}

fn own_object(kind: &'static str, name: &'static str, spec: Json<'static>) -> Json<'static> {
    Json::object([
        ("apiVersion", API_VERSION.into()),
        ("kind", kind.into()),
        ("metadata", Json::from(name).under(&["name"])),
        ("spec", spec),
    ])
}

impl Contents {
    /// Returns whether the object was one of the snapshot's own.
    pub fn take(&mut self, manifest: Manifest, snapshot: &mut Snapshot) -> bool {
        let spec = manifest.node.get("spec");
        match (manifest.api_version, manifest.kind_name) {
            (API_VERSION, HEADER) => {
                self.has_header = true;
                snapshot.taken_at = clock::parse_timestamp(spec.get("takenAt").text());
                snapshot.set_closed_pools(&spec.get("closedPools").to_json());
            }
            (API_VERSION, LISTING) => {
                let kind = kinds().find(|kind| kind.api().plural == manifest.name());
                self.listings
                    .extend(kind.map(|kind| (kind, spec.to_json())));
            }
            _ => return false,
        }
        true
    }

    pub fn count(&mut self, kind: Kind) {
        *self.counts.entry(kind).or_default() += 1;
    }

    /// Once the file has been read: each kind is whole, or is not judged.
    pub fn settle(&self, snapshot: &mut Snapshot) {
        if !self.has_header && self.listings.is_empty() {
            return;
        }
        for kind in kinds() {
            let listing = self.listings.get(&kind).unwrap_or(&Json::Null);
            let found = self.counts.get(&kind).copied().unwrap_or(0);
            let listed = listing
                .get("count")
                .as_i64()
                .and_then(|it| usize::try_from(it).ok());
            match (listed, listing.get("forbidden").as_str()) {
                (Some(listed), _) if found >= listed && self.has_header => {
                    snapshot.given.insert(kind);
                    snapshot.cluster.objects.mark_whole(kind);
                }
                (None, Some(why)) => snapshot.leave_out(kind, why),
                (Some(_) | None, _) => {
                    snapshot.leave_out(kind, "a part of the snapshot is missing")
                }
            }
        }
    }
}

impl Sink for FirstHeader {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem> {
        if (manifest.api_version, manifest.kind_name) == (API_VERSION, HEADER) {
            self.0 = Some(manifest.node.to_json());
        }
        Err(manifest.node.problem("only the first object is wanted"))
    }
}
