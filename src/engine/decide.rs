//! From a review, a policy and facts to a decision.

use super::as_written::AsWritten;
use super::context::WrittenStates;
use super::decision::{Decision, DecisionInput, Receipts};
use super::editor::Setup;
use super::edits::Edits;
use super::fact::{Facts, Pending};
use super::phase::Phase;
use super::receipt::{self, Receipt};
use super::walk;
use crate::kube::admission::reply::Verdict;

/// Decides a review, or says which fact it has to be given first.
pub fn decide<'a>(input: DecisionInput<'a>, facts: &Facts) -> Result<Decision<'a>, Pending> {
    let review = input.review;
    let phase = Phase::of(input);
    let written_now = AsWritten::new(review.judged_object(), input, facts);
    let written_before = AsWritten::new(&review.old_object, input, facts);
    let setup = Setup {
        input,
        facts,
        phase: &phase,
        as_written: WrittenStates {
            now: Some(&written_now),
            before: Some(&written_before),
        },
    };
    let keeps_receipts = input.receipts != Receipts::Off && phase.places();
    let receipt = review.receipt().filter(|_| keeps_receipts);
    let earlier = receipt.and_then(receipt::parse);
    let (walked, carried) = match &earlier {
        Some(tree) => receipt::place_again(setup, Receipt::of(tree))?,
        None => (
            walk::walk(setup, Edits::new(review.judged_object()))?,
            Receipt::default(),
        ),
    };
    let mut edits = walked.edits;
    let mut decision = Decision {
        warnings: walked.warnings,
        split: edits.split.take().map(|(_, split)| split),
        trace: walked.trace,
        ..Decision::default()
    };
    if let Some(denial) = walked.denial {
        decision.deny(denial);
        return Ok(decision);
    }
    decision.effects = std::mem::take(&mut edits.effects);
    if !edits.change_anything() {
        decision.mark_unchanged();
        return Ok(decision);
    }
    if keeps_receipts {
        receipt::write(&mut edits, input, carried);
    }
    decision.verdict = Verdict::Allow(edits.finish());
    Ok(decision)
}
