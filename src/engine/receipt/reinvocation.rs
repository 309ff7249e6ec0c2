//! A later pass over a pod that has a receipt: podberth's own values yield to what the policy gives now.
//!
//! 1. Claims that podberth cannot have made are dropped.
//! 2. The pod is placed again without the claimed values. Any that has no successor goes back on.
//! 3. The result counts only if the policy would leave that very pod alone with no receipt. So a
//!    receipt can lead to no pod that its writer could not have sent.

use std::collections::HashSet;

use super::format::Receipt;
use super::successor::Comparison;
use super::{claims, write};
use crate::document::{Json, quoted};
use crate::engine::decision::Outcome;
use crate::engine::editor::Setup;
use crate::engine::edits::Edits;
use crate::engine::fact::Pending;
use crate::engine::refusal::Refusal;
use crate::engine::walk::{self, WalkResult};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting::{self, Identity, Setting};

/// Each round but the last leaves more on the pod. An honest receipt takes one or two.
const MAX_ROUNDS: usize = 5;

/// A walk, and what still holds of the pod's receipt.
type Placed<'a, 'r> = (WalkResult<'a>, Receipt<'r>);

/// A receipt that leads to no result, or to a denial, is ignored.
pub fn place_again<'a, 'r>(
    setup: Setup<'_, 'a>,
    mut receipt: Receipt<'r>,
) -> Result<Placed<'a, 'r>, Pending> {
    let pod = &setup.input.review.object;
    let mut applied = Vec::new();
    let mut heeded = None;
    // Nothing says what another policy could have given, so its receipt could claim anything.
    if receipt.policy == setup.input.policies.digest {
        let result = claims::drop_impossible(&mut receipt, setup).and_then(|()| {
            applied = applied_classes(&receipt, Pod(pod));
            heed(setup, &receipt, &applied)
        });
        heeded = match result {
            Err(Pending::Unavailable(_)) => None,
            heeded => heeded?,
        };
    }
    let (mut walked, carried) = match heeded {
        Some(placed) => placed,
        None => (walk::walk(setup, Edits::new(pod))?, Receipt::default()),
    };
    for class in applied {
        refuse_a_change_of(class, &mut walked);
    }
    Ok((walked, carried))
}

/// The claimed classes whose priority or overhead the API server has worked out. After a
/// reinvocation it does not do so again, and so these cannot change.
fn applied_classes(receipt: &Receipt, pod: Pod) -> Vec<PodField> {
    let is_set = |field: &&str| !pod.spec().get(field).is_null();
    let mut classes = Vec::new();
    for setting in receipt.added() {
        if let PodField::Scalar(class) = setting.field
            && pod.field(setting.field) == setting.value
            && class.derived().iter().any(is_set)
        {
            classes.push(setting.field);
        }
    }
    classes
}

/// Steps 2 and 3. `None` if the receipt has to be ignored.
fn heed<'a, 'r>(
    setup: Setup<'_, 'a>,
    receipt: &Receipt<'r>,
    applied: &[PodField],
) -> Result<Option<Placed<'a, 'r>>, Pending> {
    let pod = &setup.input.review.object;
    // Claims that are not undone, and those of them that the policy no longer gives.
    let mut kept = HashSet::new();
    let mut outdated = HashSet::new();
    for _ in 0..MAX_ROUNDS {
        let mut walked = walk::walk(setup, undone(pod, receipt, &kept))?;
        if walked.denial.is_some() {
            break;
        }
        let entries = write::entries(&walked.edits).into_iter();
        let given = entries.flat_map(|entry| entry.added).collect();
        let result = walked.edits.draft.current();
        let comparison = Comparison::new(setup.input.policies, receipt, pod, result, given);
        let more = comparison.must_stay(&kept, applied);
        if !more.is_empty() {
            let lost = more.iter().filter(|it| !comparison.after.contains(it));
            outdated.extend(lost.cloned());
            kept.extend(more);
            continue;
        }
        let check = walk::walk(setup, Edits::new(result))?;
        if check.denial.is_some() || check.edits.change_anything() {
            break;
        }
        let carried = still_holding(receipt, &kept, &comparison.after);
        for setting in carried.added() {
            if outdated.contains(&setting.identity()) {
                walked.warnings.push(why_kept(setting, applied));
            }
        }
        return Ok(Some((walked, carried)));
    }
    Ok(None)
}

/// The edits that take the receipt's values off the pod, but for those that are `kept`.
fn undone<'a>(pod: &'a Json<'a>, receipt: &Receipt, kept: &HashSet<Identity>) -> Edits<'a> {
    let mut edits = Edits::new(pod);
    let written = receipt.undo(pod, |it| !kept.contains(&it.identity()));
    setting::adopt(&mut edits.draft, &written);
    for &(container, name) in receipt.rules.iter().flat_map(|entry| &entry.variables) {
        let variable = (container.to_owned(), name.to_owned());
        edits.claimed_variables.insert(variable);
    }
    edits
}

fn still_holding<'r>(
    receipt: &Receipt<'r>,
    kept: &HashSet<Identity>,
    present: &HashSet<Identity>,
) -> Receipt<'r> {
    let mut rules = Vec::new();
    for earlier in &receipt.rules {
        let mut entry = earlier.clone();
        entry
            .added
            .retain(|it| kept.contains(&it.identity()) && present.contains(&it.identity()));
        entry.replaced.retain(|it| {
            entry.added.iter().any(|added| added.field == it.field)
                && !present.contains(&it.identity())
        });
        if !entry.is_bare() || earlier.is_bare() {
            rules.push(entry);
        }
    }
    Receipt { rules, ..*receipt }
}

fn why_kept(setting: &Setting, applied: &[PodField]) -> String {
    if applied.contains(&setting.field) {
        let (field, class) = (setting.field.name(), setting.text());
        return format!("{field} stays {class}, as the API server has applied that class");
    }
    let setting = quoted(&setting.to_string());
    format!("{setting} stays from an earlier pass, as the policy gives nothing in its place")
}

/// A rule that overrides such a class would leave the pod with no priority, or the wrong overhead.
fn refuse_a_change_of(field: PodField, walked: &mut WalkResult) {
    let own = Pod(walked.edits.original).text(field);
    let wanted = Pod(walked.edits.draft.current()).text(field);
    if own == wanted || walked.denial.is_some() {
        return;
    }
    let mut entries = write::entries(&walked.edits).into_iter();
    let author = entries.rfind(|entry| entry.added.iter().any(|it| it.field == field));
    let rule = author.map_or("", |entry| entry.rule);
    let refusal = Refusal::ClassApplied {
        field: field.name(),
        wanted: wanted.to_owned(),
        own: own.to_owned(),
    };
    walked.denial = Some(refusal.by(rule));
    for step in walked.trace.iter_mut().filter(|step| step.rule.id == rule) {
        step.outcome = Outcome::Denied;
    }
}
