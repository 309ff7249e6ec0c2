//! The pure decision: from policies, a review and the facts known so far, to a decision or a fact it needs.
//!
//! There is no I/O, clock or logging here. The caller fetches what is needed and asks again.

mod condition;
pub mod facts;
mod in_tree;
mod isolation;
mod keptn;
mod merge;
mod placement;
mod reach;
mod reason;
mod tolerations;
mod walk;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

use crate::document::Json;
use crate::keptn::effect::Effect;
use crate::kube::reply::{self, Denial, Verdict};
use crate::kube::review::Review;
use crate::policy::{PolicySet, Rule};
use facts::{Facts, Outage, Want};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Mutate,
    Validate,
}

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub policies: &'a PolicySet,
    pub review: &'a Review<'a>,
    pub endpoint: Endpoint,
    /// Whether the trace also lists the rules that did not apply, and says why for each.
    pub explain: bool,
}

#[must_use]
pub struct Decision<'a> {
    pub verdict: Verdict<'a>,
    pub warnings: Vec<String>,
    /// To be made true before the pod is allowed.
    pub effects: Vec<Effect>,
    pub trace: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub rule: &'a Rule,
    pub outcome: Outcome,
    /// Empty unless the question asked for an explanation.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Changed,
    /// It matched, and had nothing to change.
    Matched,
    Denied,
    /// In audit mode, it would have changed or denied.
    Audited,
    /// A group whose conditions hold.
    Entered,
    NotMatched,
    /// Out of scope, of no use at this endpoint, or after the match in a `firstOf`.
    Skipped,
}

pub enum Pending {
    Need(Want),
    /// A fact that a rule needs could not be read.
    Unavailable(Outage),
}

/// Why a rule cannot go on.
#[derive(Clone, Debug)]
enum Halt {
    Need(Want),
    Unavailable(Outage),
    Deny(Denial),
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        Self::Deny(Denial { code: 403, message })
    }
}

pub fn decide<'a>(question: Question<'a>, facts: &Facts) -> Result<Decision<'a>, Pending> {
    walk::Run::new(question, facts).decide()
}

impl Endpoint {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Matched => "matched",
            Self::Denied => "denied",
            Self::Audited => "audited",
            Self::Entered => "entered",
            Self::NotMatched => "not-matched",
            Self::Skipped => "skipped",
        }
    }

    pub fn is_match(self) -> bool {
        !matches!(self, Self::NotMatched | Self::Skipped)
    }
}

impl<'a> Decision<'a> {
    pub fn denial(&self) -> Option<&Denial> {
        match &self.verdict {
            Verdict::Deny(denial) => Some(denial),
            Verdict::Allow(_) => None,
        }
    }

    pub fn patch(&self) -> &[crate::kube::patch::Operation<'a>] {
        match &self.verdict {
            Verdict::Allow(operations) => operations,
            Verdict::Deny(_) => &[],
        }
    }

    /// The names of the rules with one of these outcomes, joined by commas.
    pub fn rules(&self, outcomes: &[Outcome]) -> String {
        let mut names = String::new();
        for step in self
            .trace
            .iter()
            .filter(|step| outcomes.contains(&step.outcome))
        {
            names.extend([if names.is_empty() { "" } else { "," }, &step.rule.id]);
        }
        names
    }

    pub fn reply(&self, review: &Review) -> String {
        let applied = self.rules(&[Outcome::Changed, Outcome::Matched, Outcome::Denied]);
        let annotations = [
            ("rules", applied),
            ("audit", self.rules(&[Outcome::Audited])),
        ];
        let annotations = annotations
            .into_iter()
            .filter(|(_, names)| !names.is_empty());
        reply::encode(
            review,
            &self.verdict,
            &self.warnings,
            Json::object(annotations.map(|(k, v)| (k, v.into()))),
        )
    }
}
