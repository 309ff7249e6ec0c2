//! What a policy does to one pod, beside what was done to it until now.

use std::borrow::Cow;

use serde::Serialize;

use super::origin;
use super::placement::{self, Difference};
use crate::document::Json;
use crate::policy::Rule;
use crate::preview::admission::dry_run::Admitted;
use crate::{engine, split};

/// What would become of a pod. It has the first of these that applies.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Denied,
    NoNode,
    Changed,
    #[default]
    Unchanged,
    Finished,
}

/// All that is said of some pods. Thousands of workloads share a few.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Finding {
    pub outcome: Outcome,
    pub details: Vec<String>,
    /// Why they have no node, or no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// The workloads whose pods they would preempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub victims: Vec<String>,
    /// They are made because pods of a higher priority have preempted those that ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub preempted: bool,
    /// No node takes them now, and these may make one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<String>,
    /// Why the workload's rolling update would never end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalls: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audited: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// How the whole workload is shared between pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
    /// With neither a template nor a receipt, the pod stood in for what its owner wrote.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
}

/// What a new pod is compared with, when there is no stored pod or when the user asks.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    NoPolicy,
    /// The policy that the cluster runs. A pod that it denies too is still reported.
    InForce(&'a Admitted),
    Against(&'a Admitted),
}

/// One pod, and all that it is compared with.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub new: &'a Admitted,
    /// That pod as the scheduler will see it.
    pub released: &'a Json<'static>,
    /// The pod's pool, if a split owns it.
    pub pool: Option<&'a str>,
    /// The pod that it would replace.
    pub stored: Option<&'a Json<'static>>,
    pub baseline: Baseline<'a>,
    /// Whether any placement that the stored pod would lose counts, whoever gave it.
    pub exact: bool,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        match self {
            Self::Denied | Self::NoNode => true,
            Self::Changed | Self::Unchanged | Self::Finished => false,
        }
    }
}

impl Finding {
    pub fn is_worth_telling(&self) -> bool {
        self.outcome != Outcome::Unchanged
            || self.stalls.is_some()
            || self.preempted
            || [&self.launches, &self.audited, &self.warnings]
                .iter()
                .any(|lines| !lines.is_empty())
    }

    /// The warnings, with those of audit rules apart. `rules` are by number.
    fn of_warnings(admitted: &Admitted, rules: &[&Rule]) -> Self {
        let mut finding = Self {
            warnings: admitted.warnings.clone(),
            ..Self::default()
        };
        for step in admitted
            .steps
            .iter()
            .filter(|step| step.outcome == engine::Outcome::Audited)
        {
            let Some(rule) = rules.get(step.rule) else {
                continue;
            };
            let prefix = format!("rule {}", rule.id);
            let is_its = |warning: &mut String| {
                warning
                    .strip_prefix(&prefix)
                    .is_some_and(|rest| rest.starts_with([' ', ':']))
            };
            finding
                .audited
                .extend(finding.warnings.extract_if(.., is_its));
            finding.audited.extend(
                step.would_set
                    .iter()
                    .map(|setting| format!("{prefix} (audit) + {setting}")),
            );
        }
        finding
    }
}

impl<'a> Comparison<'a> {
    /// The pod as the baseline leaves it.
    pub fn before(self) -> Cow<'a, Json<'static>> {
        match self.baseline {
            Baseline::NoPolicy => Cow::Borrowed(&self.new.before),
            Baseline::InForce(old) | Baseline::Against(old) => match self.stored {
                Some(stored) if split::pool_of(stored) == self.pool => old.released_like(stored),
                Some(_) | None => old.released(self.pool),
            },
        }
    }

    pub fn was_denied(self) -> bool {
        match self.baseline {
            Baseline::NoPolicy => false,
            Baseline::InForce(old) | Baseline::Against(old) => old.denial.is_some(),
        }
    }

    /// Also returns whether the stored pod lacks placement that the policy in force gives.
    pub fn finding(self, rules: &[&Rule]) -> (Finding, bool) {
        let mut finding = Finding::of_warnings(self.new, rules);
        let before = self.before();
        let (in_force, wanted, is_against) = match self.baseline {
            Baseline::Against(old) => (old, &*before, true),
            Baseline::NoPolicy | Baseline::InForce(_) => (self.new, self.released, false),
        };
        let mut differences = Vec::new();
        if let Some(stored) = self.stored
            && in_force.denial.is_none()
        {
            differences = origin::differences(stored, in_force, wanted, self.exact);
        }
        let is_unplaced = differences.iter().any(|it| it.is_added);
        if let Some((_, why)) = &self.new.denial {
            if is_against && self.was_denied() {
                finding
                    .warnings
                    .push(format!("it is denied under both policies: {why}"));
            } else {
                finding.outcome = Outcome::Denied;
                finding.details.push(why.clone());
            }
            return (finding, is_unplaced);
        }
        if self.stored.is_none() || is_against {
            differences = placement::differences(&before, self.released);
        }
        finding.details = differences.iter().map(Difference::to_string).collect();
        if self.was_denied() {
            finding.details.push("no longer denied".to_owned());
        }
        if !finding.details.is_empty() {
            finding.outcome = Outcome::Changed;
        }
        (finding, is_unplaced)
    }
}
