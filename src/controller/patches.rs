//! The patches that podberth sends: to place a pod, to lift its gate, to renumber it, and to let it fall back.
//!
//! Each names the version that was read. It only adds, which applies to any pod. So a pod that has
//! changed since gives a conflict, and not an error that looks like a refusal.

use crate::document::Json;
use crate::engine::receipt::{self, Entry, Receipt};
use crate::kube::admission::patch;
use crate::kube::meta::metadata::{self, RECEIPT};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting;
use crate::split::{self, DELETION_COST, GATE, LAST_SLOT, POOL_LABEL, ResolvedSplit};

const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];
/// The size of the deletion cost annotation, with the longest value that a slot gives.
const COST_BYTES: usize = DELETION_COST.len() + "1000000".len();
/// The fields that a release writes. Each is replaced whole.
const FIELDS: [PodField; 5] = [
    PodField::Gates,
    PodField::NodeSelector,
    PodField::Tolerations,
    PodField::Affinity,
    PodField::Tags(Tags::Labels),
];

/// A stored pod without its owner's annotations, which can be large.
pub struct SlimPod {
    pub json: Json<'static>,
    /// What those annotations leave for the receipt and the deletion cost.
    spare_bytes: usize,
}

impl SlimPod {
    pub fn of(stored: &Json) -> Self {
        let cost = Pod(stored).tag(Tags::Annotations, DELETION_COST);
        let cost_bytes = cost.map_or(0, |cost| DELETION_COST.len() + cost.len());
        let mut json = stored.clone();
        if let Some(Json::Object(annotations)) = json.at_mut(&ANNOTATIONS) {
            annotations.retain(|(key, _)| key == RECEIPT);
        }
        Self {
            json: json.owned(),
            spare_bytes: metadata::spare_annotation_bytes(stored) + cost_bytes,
        }
    }

    pub fn text(&self, field: &str) -> &str {
        self.json.get("metadata").text(field)
    }

    pub fn has_room_for_cost(&self) -> bool {
        let receipt = Pod(&self.json).tag(Tags::Annotations, RECEIPT);
        self.spare_bytes >= COST_BYTES + receipt.map_or(0, |text| RECEIPT.len() + text.len())
    }
}

pub fn place(pod: &SlimPod, split: &ResolvedSplit, pool: usize, slot: usize) -> Json<'static> {
    moved(pod, split.placed(&pod.json, pool), &split.rule, slot)
}

/// Lets a pod go with no pool.
pub fn lift(pod: &Json<'static>) -> Json<'static> {
    let mut lifted = pod.clone();
    split::lift_gate(&mut lifted);
    split::set_labels(&mut lifted, None, None);
    operations(pod, &lifted)
}

pub fn renumber(pod: &SlimPod, slot: usize) -> Json<'static> {
    let mut renumbered = pod.json.clone();
    set_cost(&mut renumbered, slot);
    operations(&pod.json, &renumbered)
}

/// Gives an unbound pod a later pool's tolerations and label. It is then the first to go in a scale-down.
pub fn tolerate(pod: &Json, split: &ResolvedSplit, pool: usize) -> Json<'static> {
    let pod = SlimPod::of(pod);
    moved(
        &pod,
        split.tolerating(&pod.json, pool),
        &split.rule,
        LAST_SLOT,
    )
}

/// A pod whose annotations have no room for a deletion cost goes without one.
fn moved(pod: &SlimPod, mut placed: Json<'static>, rule: &str, slot: usize) -> Json<'static> {
    if pod.has_room_for_cost() {
        if let Some(text) = amended_receipt(pod, &placed, rule) {
            placed.set_at(&["metadata", "annotations", RECEIPT], text.into());
        }
        set_cost(&mut placed, slot);
    }
    operations(&pod.json, &placed)
}

fn amended_receipt(pod: &SlimPod, placed: &Json, rule: &str) -> Option<String> {
    let tree = receipt::find(&pod.json)?;
    let mut receipt = Receipt::of(&tree);
    let had = setting::identities(&setting::all(&pod.json));
    let mut added = setting::all(placed);
    added.retain(|it| !had.contains(&it.identity()));
    match receipt.rules.iter_mut().find(|entry| entry.rule == rule) {
        Some(entry) => {
            entry
                .added
                .retain(|it| it.value.text("name") != GATE && it.key != POOL_LABEL);
            entry.added.extend(added);
        }
        None => receipt.rules.push(Entry {
            rule,
            added,
            ..Entry::default()
        }),
    }
    receipt.text_within(pod.spare_bytes.saturating_sub(COST_BYTES))
}

fn set_cost(pod: &mut Json<'static>, slot: usize) {
    let cost = split::cost_of(slot).into();
    pod.set_at(&["metadata", "annotations", DELETION_COST], cost);
}

fn operations(old: &Json<'static>, new: &Json<'static>) -> Json<'static> {
    let add = |path: &[&str]| {
        Json::object([
            ("op", "add".into()),
            ("path", patch::pointer(&patch::path(path)).into()),
            ("value", new.at(path).clone()),
        ])
    };
    let mut paths: Vec<&[&str]> = FIELDS.map(PodField::path).to_vec();
    if old.at(&ANNOTATIONS).is_null() {
        paths.push(&ANNOTATIONS);
    } else {
        paths.push(&["metadata", "annotations", RECEIPT]);
        paths.push(&["metadata", "annotations", DELETION_COST]);
    }
    paths.retain(|path| new.at(path) != old.at(path));
    paths.push(&["metadata", "resourceVersion"]);
    Json::array(paths.into_iter().map(add))
}
