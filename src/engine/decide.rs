//! From a question to a decision: how often the rules are walked, and over which state of the pod.

use super::as_written::AsWritten;
use super::credits;
use super::decision::{Decision, Question};
use super::edits::Edits;
use super::facts::Facts;
use super::halt::Pending;
use super::phase::Phase;
use super::walk::{self, Setup, Walked};
use super::yielding::{self, Yielded};
use crate::kube::receipt::{self, Receipt};
use crate::kube::reply::Verdict;

/// Decides a review, or says which fact it has to be given first.
pub fn decide<'a>(question: Question<'a>, facts: &Facts) -> Result<Decision<'a>, Pending> {
    let phase = Phase::of(question);
    let as_written = AsWritten::of(question, facts, &phase)?;
    let setup = Setup {
        facts,
        phase: &phase,
        as_written: as_written.states(),
    };
    let pod = question.review.judged_object();
    let keeps_receipts = question.receipts && phase.places();
    let found = if keeps_receipts {
        receipt::find(pod)
    } else {
        None
    };

    let earlier = found.as_ref().map(Receipt::of);
    let yielded = match &earlier {
        Some(receipt) => yielding::walk_again(question, setup, receipt)?,
        None => None,
    };
    let Yielded { walked, carried } = match yielded {
        Some(yielded) => yielded,
        None => Yielded {
            walked: walk::walk(question, setup, Edits::new(pod))?,
            carried: Receipt::default(),
        },
    };
    let Walked {
        mut edits,
        denial,
        warnings,
        trace,
    } = walked;
    let mut decision = Decision {
        verdict: Verdict::Allow(Vec::new()),
        warnings,
        effects: Vec::new(),
        offer: edits.split.take().map(|(_, offer)| offer),
        trace,
    };
    if let Some(denial) = denial {
        decision.deny(denial);
        return Ok(decision);
    }
    decision.effects = std::mem::take(&mut edits.effects);
    if !edits.change_anything() {
        decision.settle();
        return Ok(decision);
    }
    if keeps_receipts {
        credits::leave_receipt(&mut edits, &question.policies.digest, carried);
    }
    decision.verdict = Verdict::Allow(edits.finish());
    Ok(decision)
}
