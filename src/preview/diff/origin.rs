//! What a stored pod's owner wrote, and how the pod differs from what a policy gives now.

use std::collections::HashSet;

use super::placement::{self, Difference};
use crate::document::Json;
use crate::engine::receipt::{self, Entry, Receipt};
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting::{self, Identity, Setting};
use crate::preview::admission::dry_run::{Admitted, remove_receipt};
use crate::preview::snapshot::redact::LEFT_OUT;

/// `None` if it has no receipt, or one that has shrunk to the rules' names.
pub fn less_its_receipt(stored: &Json) -> Option<Json<'static>> {
    let tree = receipt::find(stored)?;
    // One that has shrunk to the rules' names cannot be undone.
    let receipt = Some(Receipt::of(&tree)).filter(|it| !it.rules.iter().all(Entry::is_bare))?;
    let mut written = receipt.undo(stored, |_| true);
    let mut variables = setting::all(stored);
    variables.retain(|it| is_our_variable(it, &receipt));
    setting::remove_all(&variables.iter().collect::<Vec<_>>(), &mut written);
    remove_receipt(&mut written);
    Some(written)
}

fn is_our_variable(setting: &Setting, receipt: &Receipt) -> bool {
    let mut variables = receipt.rules.iter().flat_map(|entry| &entry.variables);
    setting.field == PodField::Env && variables.any(|(_, name)| *name == setting.value.text("name"))
}

/// The differences between a stored pod and the one that would replace it, `after`, that are down to
/// podberth. The rest may be another webhook's, or come from a template that has changed. With
/// `exact`, any placement that would be lost counts.
pub fn differences<'p>(
    stored: &'p Json<'p>,
    admitted: &Admitted,
    after: &'p Json<'p>,
    exact: bool,
) -> Vec<Difference<'p>> {
    let mut found = placement::differences(stored, after);
    // A pod that lacks a gate has most likely been released from it.
    found.retain(|it| it.setting.field != PodField::Gates);
    // A snapshot does not say whether a variable has the right value.
    let variable = |it: &Difference| {
        let name = it.setting.value.text("name").to_owned();
        (it.setting.field == PodField::Env).then_some(name)
    };
    let left_out = found
        .iter()
        .filter(|it| it.setting.value.text("value") == LEFT_OUT);
    let left_out: HashSet<String> = left_out.filter_map(variable).collect();
    found.retain(|it| variable(it).is_none_or(|name| !left_out.contains(&name)));
    if found.is_empty() {
        return found;
    }
    let edits = placement::differences(&admitted.before, after);
    let mut ours: HashSet<(bool, Identity)> = edits
        .into_iter()
        .map(|it| (it.is_added, it.identity))
        .collect();
    let tree = receipt::find(stored).unwrap_or_default();
    let receipt = Receipt::of(&tree);
    for entry in &receipt.rules {
        ours.extend(entry.added.iter().map(|it| (false, it.identity())));
        ours.extend(entry.replaced.iter().map(|it| (true, it.identity())));
    }
    found.retain(|difference| {
        let Difference {
            is_added,
            setting,
            identity,
        } = difference;
        let is_placement = !matches!(setting.field, PodField::Tags(_) | PodField::Env);
        ours.contains(&(*is_added, identity.clone()))
            || (!is_added && (is_our_variable(setting, &receipt) || (exact && is_placement)))
    });
    found
}
