//! What one controller's pods call for: a list in, and patches out.
//!
//! Replicas need no leader. A new or edited pod has the highest version, so all of them agree on which
//! gated pod is first, and each patch names the version that it read. Whoever patches that pod knows
//! that nobody has released another since the list. So patches go in order, and stop at a conflict.

use std::cmp::Reverse;

use super::marks::{self, RULE_LABEL};
use super::offer::Offer;
use super::slots::{LAST_SLOT, Slots};
use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::meta::RECEIPT;
use crate::kube::pod::Pod;
use crate::kube::receipt::{self, Credit, Receipt};
use crate::kube::selector::Tags;
use crate::kube::setting;

/// A ReplicaSet deletes its cheapest pods first, which are those of the last slots.
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// All that a patch may change.
const FIELDS: [PodField; 6] = [
    PodField::Gates,
    PodField::NodeSelector,
    PodField::Tolerations,
    PodField::Affinity,
    PodField::Tags(Tags::Labels),
    PodField::Tags(Tags::Annotations),
];

/// A stored pod, and the split that the policy gives it now, if any.
pub struct GroupPod {
    pub pod: Json<'static>,
    pub offer: Option<Offer>,
}

/// One patch.
pub struct PodPatch {
    /// The pod's place in the list.
    pub index: usize,
    pub purpose: Purpose,
    pub operations: Json<'static>,
}

/// What a patch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Place,
    /// No split owns the pod any more, or none of its pools can take it.
    Lift,
    /// Only the cost changes, to close a hole.
    Renumber,
}

/// At most `limit` patches, in the order in which they must be sent.
pub fn plan(group: &[GroupPod], limit: usize) -> Vec<PodPatch> {
    let (mut waiting, released): (Vec<_>, Vec<_>) = group
        .iter()
        .enumerate()
        .partition(|(_, it)| marks::is_gated(&it.pod));
    waiting.sort_by_key(|(_, it)| {
        it.pod
            .get("metadata")
            .text("resourceVersion")
            .parse::<u128>()
            .unwrap_or(0)
    });
    let mut taken: Vec<(String, String)> = released
        .iter()
        .filter_map(|(_, it)| marks_of(&it.pod))
        .collect();
    let mut patches = Vec::new();
    for (index, GroupPod { pod, offer }) in waiting.iter().take(limit) {
        let placed = offer.as_ref().and_then(|offer| place(pod, offer, &taken));
        taken.extend(placed.as_ref().and_then(marks_of));
        patches.push(match placed {
            Some(placed) => PodPatch {
                index: *index,
                purpose: Purpose::Place,
                operations: operations(pod, &placed),
            },
            None => PodPatch {
                index: *index,
                purpose: Purpose::Lift,
                operations: lift(pod),
            },
        });
    }
    if waiting.is_empty()
        && let Some(offer) = group.iter().find_map(|it| it.offer.as_ref())
    {
        patches = renumber(released, offer);
        patches.truncate(limit);
    }
    patches
}

/// The patch that lets a pod go with no pool.
pub fn lift(pod: &Json<'static>) -> Json<'static> {
    let mut lifted = pod.clone();
    marks::lift_gate(&mut lifted);
    marks::set_labels(&mut lifted, None, None);
    operations(pod, &lifted)
}

/// The slot that a pod's cost stands for.
pub fn slot_of(pod: &Json) -> Option<usize> {
    LAST_SLOT.checked_sub(
        Pod(pod)
            .tag(Tags::Annotations, DELETION_COST)?
            .parse()
            .ok()?,
    )
}

/// Its rule's label and its pool's.
fn marks_of(pod: &Json) -> Option<(String, String)> {
    Some((
        Pod(pod).tag(Tags::Labels, RULE_LABEL)?.to_owned(),
        marks::pool_of(pod)?.to_owned(),
    ))
}

fn place(pod: &Json<'static>, offer: &Offer, taken: &[(String, String)]) -> Option<Json<'static>> {
    let count = |name: &String| {
        taken
            .iter()
            .filter(|(label, pool)| *label == offer.label && pool == name)
            .count()
    };
    let mut counts: Vec<usize> = offer.pools.iter().map(|pool| count(&pool.name)).collect();
    let (pool, slot) = offer.slots().take(&mut counts, &offer.open_to(pod))?;
    let mut placed = offer.placed(pod, pool);
    if let Some(text) = amended_receipt(pod, &placed, &offer.rule) {
        placed.set_at(&["metadata", "annotations", RECEIPT], text.into());
    }
    set_cost(&mut placed, slot);
    Some(placed)
}

fn amended_receipt(pod: &Json, placed: &Json, rule: &str) -> Option<String> {
    let tree = receipt::find(pod)?;
    let (mut receipt, had) = (Receipt::of(&tree), setting::identities(&setting::all(pod)));
    let mut added = setting::all(placed);
    added.retain(|it| !had.contains(&it.identity()));
    match receipt.rules.iter_mut().find(|credit| credit.rule == rule) {
        Some(credit) => {
            credit
                .added
                .retain(|it| it.value.text("name") != marks::GATE);
            credit.added.extend(added);
        }
        None => receipt.rules.push(Credit {
            rule,
            added,
            ..Credit::default()
        }),
    }
    receipt.text_for(placed)
}

/// Within each pool the pods keep their order, and get its first slots. A cost never decides a pool,
/// so a race here heals at the next look.
fn renumber(mut released: Vec<(usize, &GroupPod)>, offer: &Offer) -> Vec<PodPatch> {
    released.sort_by_key(|(_, it)| {
        (
            Reverse(slot_of(&it.pod).is_some()),
            slot_of(&it.pod),
            Pod(&it.pod).name(),
        )
    });
    let (mut slots, mut counts): (Slots, _) = (offer.slots(), vec![0; offer.pools.len()]);
    let mut patches = Vec::new();
    for (index, GroupPod { pod, .. }) in released {
        let pool = marks_of(pod)
            .filter(|(label, _)| *label == offer.label)
            .and_then(|(_, name)| offer.find(&name));
        if let Some((_, slot)) = slots.take(&mut counts, pool.as_slice())
            && slot_of(pod) != Some(slot)
        {
            let mut renumbered = pod.clone();
            set_cost(&mut renumbered, slot);
            patches.push(PodPatch {
                index,
                purpose: Purpose::Renumber,
                operations: operations(pod, &renumbered),
            });
        }
    }
    patches
}

fn set_cost(pod: &mut Json<'static>, slot: usize) {
    pod.set_at(
        &["metadata", "annotations", DELETION_COST],
        (LAST_SLOT - slot).to_string().into(),
    );
}

/// Whole fields are added, which applies to any pod. So one that has changed since the list gives a
/// conflict, and never an error that looks like a refusal.
fn operations(old: &Json<'static>, new: &Json<'static>) -> Json<'static> {
    let mut operations = Vec::new();
    for path in FIELDS
        .map(PodField::path)
        .into_iter()
        .chain([&["metadata", "resourceVersion"][..]])
    {
        if new.at(path) != old.at(path) || path.contains(&"resourceVersion") {
            let pointer = format!("/{}", path.join("/"));
            operations.push(Json::object([
                ("op", "add".into()),
                ("path", pointer.into()),
                ("value", new.at(path).clone()),
            ]));
        }
    }
    Json::Array(operations)
}
