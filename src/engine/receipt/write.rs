//! Writes the receipt, from the operations that each rule made.

use std::ops::Range;

use super::format::{Entry, Receipt};
use crate::document::Json;
use crate::engine::decision::DecisionInput;
use crate::engine::edits::Edits;
use crate::kube::admission::patch::{Change, Draft, PatchOp, Segment, path};
use crate::kube::meta::metadata::{self, RECEIPT};
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting::{self, Setting};

/// What each rule of a walk did, in order.
pub fn entries<'e>(edits: &'e Edits) -> Vec<Entry<'e>> {
    let authors = edits.authors.iter();
    authors
        .map(|(rule, range)| entry(&rule.id, &edits.draft, range.clone()))
        .collect()
}

/// `carried` is what still holds of the pod's earlier receipt.
pub fn write(edits: &mut Edits, input: DecisionInput, carried: Receipt) {
    let own = Pod(edits.original).field(PodField::Affinity);
    let came_empty =
        !own.is_null() && setting::at(&path(PodField::Affinity.path()), own).is_empty();
    let mut receipt = Receipt {
        policy: &input.policies.digest,
        had_empty_affinity: carried.had_empty_affinity || came_empty,
        rules: carried.rules,
    };
    let earlier = receipt.rules.len();
    for entry in entries(edits) {
        let mut known = receipt.rules.iter_mut().take(earlier);
        match known.find(|it| it.rule == entry.rule) {
            Some(known) => {
                known.added.extend(entry.added);
                known.replaced.extend(entry.replaced);
                known.variables.retain(|it| !entry.variables.contains(it));
                known.variables.extend(entry.variables);
            }
            None => receipt.rules.push(entry),
        }
    }
    let place = path(&["metadata", "annotations", RECEIPT]);
    let had_one = input.review.receipt().is_some();
    match receipt.text_within(metadata::spare_annotation_bytes(edits.draft.current())) {
        Some(text) if had_one => edits.draft.record(place, Change::Replace(text.into())),
        Some(text) => edits.draft.set(place, text.into()),
        None if had_one => edits.draft.record(place, Change::Remove),
        None => {}
    }
}

fn entry<'e>(rule: &'e str, draft: &'e Draft, operations: Range<usize>) -> Entry<'e> {
    let mut entry = Entry {
        rule,
        ..Entry::default()
    };
    for (operation, displaced) in draft.history(operations) {
        if let Some(variable) = variable_set_by(operation, draft.current()) {
            entry.variables.push(variable);
            continue;
        }
        let mut added = setting::added_by(operation);
        if !displaced.is_null() {
            // Required affinity is written whole, with the pod's own requirements in it.
            let replaced = setting::at(&operation.path, displaced);
            let gone = without(&replaced, &added);
            // What the rule gave and took back again leaves no trace.
            entry.replaced.extend(without(&gone, &entry.added));
            entry.added = without(&entry.added, &gone);
            added = without(&added, &replaced);
        }
        entry.added.extend(added);
    }
    entry
}

/// The settings that are not among `others`, with no repeats.
fn without<'s>(settings: &[Setting<'s>], others: &[Setting]) -> Vec<Setting<'s>> {
    let mut seen = setting::identities(others);
    let new = settings.iter().filter(|it| seen.insert(it.identity()));
    new.cloned().collect()
}

/// The container's name, and the variable's.
fn variable_set_by<'e>(operation: &'e PatchOp, pod: &'e Json) -> Option<(&'e str, &'e str)> {
    let [_, Segment::Key(list), Segment::Index(index), ..] = &*operation.path else {
        return None;
    };
    if !CONTAINER_LISTS.contains(&&**list) {
        return None;
    }
    let container = pod.get("spec").get(list).items().get(*index)?;
    // A container's first variable comes in a new list.
    let value = operation.value()?;
    let variable = value.items().first().unwrap_or(value);
    Some((container.text("name"), variable.text("name")))
}
