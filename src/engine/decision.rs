//! What the engine is asked, and what it answers.

use crate::document::Json;
use crate::keptn::Effect;
use crate::kube::admission::patch::PatchOp;
use crate::kube::admission::reply::{self, Denial, Verdict};
use crate::kube::admission::review::Review;
use crate::kube::meta::kind::Kind;
use crate::policy::{PolicySet, Rule};
use crate::split::ResolvedSplit;

named! {
    /// Which of the two webhooks is called.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Endpoint {
        Mutate = "mutate",
        Validate = "validate",
    }
}

/// One review, at one endpoint, under one set of policies.
#[derive(Clone, Copy)]
pub struct DecisionInput<'a> {
    pub policies: &'a PolicySet,
    pub review: &'a Review<'a>,
    pub endpoint: Endpoint,
    /// Whether the trace also lists the rules that did not apply, and says why for each.
    pub explain: bool,
    pub receipts: Receipts,
    pub splitting: Splitting<'a>,
}

/// Whether a pod that is changed gets a receipt, which a later pass heeds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receipts {
    Off,
    On,
}

/// What becomes of a pod that a split owns. One with an ordinal has its pool already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Splitting<'a> {
    /// The pod is gated, and waits for the controller to give it a pool.
    Gate,
    /// No controller is fit to release it.
    FirstPool,
    /// For a dry run: into this pool, whatever its ordinal.
    Into(&'a str),
    /// For a pod that is in a pool already. It is left as it is, and its own constraints do not count.
    Placed,
}

/// The answer to a [`DecisionInput`].
#[must_use]
#[derive(Default)]
pub struct Decision<'a> {
    pub verdict: Verdict<'a>,
    pub warnings: Vec<String>,
    /// Keptn's objects that must exist before the pod is allowed.
    pub effects: Vec<Effect>,
    /// The split that owns the pod.
    pub split: Option<ResolvedSplit>,
    pub trace: Vec<Step<'a>>,
}

/// What became of one rule.
#[cfg_attr(not(feature = "commands"), expect(dead_code))]
pub struct Step<'a> {
    pub rule: &'a Rule,
    pub outcome: Outcome,
    /// Why the rule did or did not match. Empty unless the input asked for an explanation.
    pub reason: String,
    /// What a rule in audit mode would have set.
    pub would_set: Vec<String>,
}

named! {
    /// What a rule did.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Outcome {
        Changed = "changed",
        /// It matched, and had nothing to change.
        Matched = "matched",
        Denied = "denied",
        /// In audit mode, it warned, or would have changed or denied.
        Audited = "audited",
        /// Its conditions hold, but it is a group, or has nothing to do for this request.
        Entered = "entered",
        NotMatched = "not-matched",
        /// Out of scope, of no use at this endpoint, or after the match in a `firstOf`.
        Skipped = "skipped",
    }
}

impl Endpoint {
    pub fn registration(self) -> Kind {
        match self {
            Self::Mutate => Kind::MutatingRegistration,
            Self::Validate => Kind::ValidatingRegistration,
        }
    }
}

impl Outcome {
    /// Whether the rule's actions ran.
    pub fn has_run(self) -> bool {
        match self {
            Self::Changed | Self::Matched | Self::Denied | Self::Audited => true,
            Self::Entered | Self::NotMatched | Self::Skipped => false,
        }
    }
}

impl<'a> Decision<'a> {
    /// Nothing that a rule did to a pod counts as a change once the pod is refused.
    pub fn deny(&mut self, denial: Denial) {
        self.verdict = Verdict::Deny(denial);
        self.mark_unchanged();
    }

    /// Counts no rule as having changed the pod, for one that ends up as it came.
    pub(super) fn mark_unchanged(&mut self) {
        for step in &mut self.trace {
            if step.outcome == Outcome::Changed {
                step.outcome = Outcome::Matched;
            }
        }
    }

    pub fn denial(&self) -> Option<&Denial> {
        match &self.verdict {
            Verdict::Deny(denial) => Some(denial),
            Verdict::Allow(_) => None,
        }
    }

    pub fn patch(&self) -> &[PatchOp<'a>] {
        match &self.verdict {
            Verdict::Allow(operations) => operations,
            Verdict::Deny(_) => &[],
        }
    }

    /// The names of the rules with one of these outcomes, joined by commas.
    pub fn rules(&self, outcomes: &[Outcome]) -> String {
        let steps = self
            .trace
            .iter()
            .filter(|it| outcomes.contains(&it.outcome));
        Vec::from_iter(steps.map(|step| &*step.rule.id)).join(",")
    }

    /// The AdmissionReview that goes back.
    pub fn reply(&self, review: &Review) -> String {
        let applied = self.rules(&[Outcome::Changed, Outcome::Matched, Outcome::Denied]);
        let audited = self.rules(&[Outcome::Audited]);
        let mut annotations = Json::Null;
        for (key, names) in [("rules", applied), ("audit", audited)] {
            if !names.is_empty() {
                annotations.set(key, names.into());
            }
        }
        reply::encode(review, &self.verdict, &self.warnings, annotations)
    }
}
