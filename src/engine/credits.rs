//! Writes the receipt, from the operations that each rule made.

use std::ops::Range;

use super::edits::Edits;
use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::meta::RECEIPT;
use crate::kube::patch::{Draft, PatchOp, Segment, path};
use crate::kube::pod::{CONTAINER_LISTS, Pod};
use crate::kube::receipt::{Credit, Receipt};
use crate::kube::setting::{self, Setting};

/// What each rule of a walk did, in order.
pub fn of<'e>(edits: &'e Edits) -> Vec<Credit<'e>> {
    let authors = edits.authors.iter();
    authors
        .map(|(rule, range)| credit(&rule.id, &edits.draft, range.clone()))
        .collect()
}

/// `carried` is what still holds of the pod's earlier receipt.
pub fn leave_receipt(edits: &mut Edits, digest: &str, carried: Receipt) {
    let own = Pod(edits.original).field(PodField::Affinity);
    let came_empty =
        !own.is_null() && setting::at(&path(PodField::Affinity.path()), own).is_empty();
    let mut receipt = Receipt {
        policy: digest,
        had_empty_affinity: carried.had_empty_affinity || came_empty,
        rules: carried.rules,
    };
    let earlier = receipt.rules.len();
    for credit in of(edits) {
        match receipt
            .rules
            .iter_mut()
            .take(earlier)
            .find(|it| it.rule == credit.rule)
        {
            Some(known) => {
                known.added.extend(credit.added);
                known.replaced.extend(credit.replaced);
                known.variables.retain(|it| !credit.variables.contains(it));
                known.variables.extend(credit.variables);
            }
            None => receipt.rules.push(credit),
        }
    }
    let place = path(&["metadata", "annotations", RECEIPT]);
    match receipt.text_for(edits.draft.current()) {
        Some(text) => edits.draft.set(place, text.into()),
        None => edits.draft.remove(place),
    }
}

fn credit<'e>(rule: &'e str, draft: &'e Draft, operations: Range<usize>) -> Credit<'e> {
    let mut credit = Credit {
        rule,
        ..Credit::default()
    };
    for (operation, displaced) in draft.history(operations) {
        if let Some(variable) = variable_set_by(operation, draft.current()) {
            credit.variables.push(variable);
            continue;
        }
        let mut added = operation
            .value()
            .map(|value| setting::at(&operation.path, value))
            .unwrap_or_default();
        if !displaced.is_null() {
            // Required affinity is written whole, with the pod's own requirements in it.
            let replaced = setting::at(&operation.path, displaced);
            credit.replaced.extend(without(&replaced, &added));
            added = without(&added, &replaced);
        }
        credit.added.extend(added);
    }
    credit
}

/// Each once.
fn without<'s>(settings: &[Setting<'s>], others: &[Setting]) -> Vec<Setting<'s>> {
    let mut seen = setting::identities(others);
    settings
        .iter()
        .filter(|it| seen.insert(it.identity()))
        .cloned()
        .collect()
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
    Some((
        container.text("name"),
        value.items().first().unwrap_or(value).text("name"),
    ))
}
