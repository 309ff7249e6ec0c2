//! A later pass over a pod that has a receipt: podberth's own values yield to what the policy gives now.
//!
//! The receipt is undone, and the rules are walked over what is left. Anyone can write a receipt, so
//! that result is not taken on trust. Whatever the pod would lose with nothing of the policy's in its
//! place, and whatever it would gain from the receipt alone, is left as it is, and the rules are
//! walked again.

use std::collections::HashSet;

use super::credits;
use super::decision::Question;
use super::edits::{Edits, Ours};
use super::halt::Pending;
use super::succession::Succession;
use super::walk::{self, Setup, Walked};
use crate::kube::field::{PodField, ScalarField};
use crate::kube::pod::Pod;
use crate::kube::receipt::{Credit, Receipt};
use crate::kube::setting::{self, Identity, Setting};

/// Each round but the last leaves more alone. An honest receipt takes one or two.
const MAX_ROUNDS: usize = 5;

/// A walk, and what still holds of the receipt.
pub struct Yielded<'a, 'r> {
    pub walked: Walked<'a>,
    pub carried: Receipt<'r>,
}

/// `None` if the receipt has to be ignored, since it leads to no result or to a denial.
pub fn walk_again<'a, 'r>(
    question: Question<'a>,
    setup: Setup,
    receipt: &Receipt<'r>,
) -> Result<Option<Yielded<'a, 'r>>, Pending> {
    let pod = &question.review.object;
    let (mut ours, mut untouched) = (Ours::default(), HashSet::new());
    for credit in &receipt.rules {
        let variables = credit.variables.iter();
        ours.variables.extend(
            variables.map(|(container, name)| ((*container).to_owned(), (*name).to_owned())),
        );
        for setting in &credit.added {
            if let Some(class) = settled_class(setting, question, receipt) {
                ours.classes.push(class);
                untouched.insert(setting.identity());
            }
        }
    }
    for _ in 0..MAX_ROUNDS {
        let mut edits = Edits::new(pod);
        edits.ours = ours.clone();
        setting::adopt(
            &mut edits.draft,
            &receipt.undo(pod, |it| !untouched.contains(&it.identity())),
        );
        let walked = match walk::walk(question, setup, edits) {
            Ok(walked) if walked.denial.is_none() => walked,
            Err(need @ Pending::Need(_)) => return Err(need),
            Ok(_) | Err(Pending::Unavailable(_)) => return Ok(None),
        };
        let given = credits::of(&walked.edits)
            .into_iter()
            .flat_map(|credit| credit.added)
            .collect();
        let result = walked.edits.draft.current();
        let succession = Succession::new(question.policies, receipt, pod, result, given);
        let more = succession.must_stay(&untouched);
        if more.is_empty() {
            let carried = still_holding(receipt, &untouched, &succession.after);
            return Ok(Some(Yielded { walked, carried }));
        }
        untouched.extend(more);
    }
    Ok(None)
}

/// On a reinvocation the API server has worked out a class's priority or overhead, and will not do
/// so again. So under the same policy the class has to stay.
fn settled_class(setting: &Setting, question: Question, receipt: &Receipt) -> Option<ScalarField> {
    let PodField::Scalar(class) = setting.field else {
        return None;
    };
    let pod = Pod(&question.review.object);
    let has_derived = class
        .derived()
        .iter()
        .any(|field| !pod.spec().get(field).is_null());
    let is_settled = has_derived
        && receipt.policy == question.policies.digest
        && pod.field(setting.field) == setting.value;
    is_settled.then_some(class)
}

fn still_holding<'r>(
    receipt: &Receipt<'r>,
    untouched: &HashSet<Identity>,
    present: &HashSet<Identity>,
) -> Receipt<'r> {
    let mut rules = Vec::new();
    for earlier in &receipt.rules {
        let mut credit: Credit = earlier.clone();
        credit
            .added
            .retain(|it| untouched.contains(&it.identity()) && present.contains(&it.identity()));
        credit.replaced.retain(|it| {
            credit.added.iter().any(|added| added.field == it.field)
                && !present.contains(&it.identity())
        });
        if !credit.is_bare() || earlier.is_bare() {
            rules.push(credit);
        }
    }
    Receipt { rules, ..*receipt }
}
