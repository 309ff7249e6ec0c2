//! What `explain` prints.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::nodes::{ExplainedPod, NodeVerdict};
use crate::cli::output::CommandError;
use crate::commands::pending;
use crate::commands::plan::{self, wording};
use crate::commands::report::terminal::{Report, Style};
use crate::commands::report::words::counted;
use crate::document::Json;
use crate::engine::Outcome;
use crate::kube::admission::patch::{self, Draft, PatchOp};
use crate::kube::pod::setting;
use crate::policy::{PolicySet, Rule};
use crate::preview::admission::dry_run::{Admitted, Refuser, RuleOutcome};
use crate::preview::diagnosis::Stuck;
use crate::preview::diff;
use crate::preview::scenario::Row;
use crate::preview::snapshot::Unjudged;

/// One explanation for each pod or workload of the input.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExplainReport<'s> {
    pub pods: Vec<Explanation<'s>>,
    pub not_judged: BTreeSet<Unjudged>,
}

/// What became of one pod, and why.
#[derive(Serialize)]
pub struct Explanation<'s> {
    object: String,
    pub allowed: bool,
    denial: Option<DenialRow>,
    warnings: Vec<String>,
    rules: Vec<RuleRow>,
    patch: Vec<PatchRow>,
    #[serde(flatten)]
    pub nodes: NodeVerdict,
    /// How many of the workload's come out this way.
    pub pods: usize,
    /// Which of them is shown, where they differ.
    pub example: Option<String>,
    pub split: Option<String>,
    pool: Option<String>,
    /// With neither a template nor a receipt, what the owner wrote is a guess.
    pub guessed: bool,
    /// The registration does not show it to podberth.
    #[serde(rename = "leftOut")]
    is_left_out: bool,
    /// What `pending` says of it.
    pub stuck: Vec<Stuck>,
    /// The rows of `plan` in which some of its pods would not run, or might not.
    #[serde(serialize_with = "plan::report::rows")]
    pub plan: Vec<Row<'s>>,
    #[serde(skip)]
    bound_to: Option<String>,
    #[serde(skip)]
    diff: Vec<String>,
}

/// Who refused the pod, in which words.
#[derive(Serialize)]
struct DenialRow {
    #[serde(rename = "endpoint", serialize_with = "refuser_name")]
    refuser: Refuser,
    message: String,
}

/// A rule, with the more telling of what the two endpoints made of it.
#[derive(Serialize)]
struct RuleRow {
    name: String,
    file: String,
    line: usize,
    applied: bool,
    #[serde(serialize_with = "outcome_name")]
    outcome: Outcome,
    reason: String,
    #[serde(skip)]
    depth: usize,
}

/// One operation of the patch, as JSON Patch spells it.
#[derive(Serialize)]
struct PatchRow {
    op: &'static str,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json<'static>>,
}

fn refuser_name<S: serde::Serializer>(refuser: &Refuser, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(refuser.name())
}

fn outcome_name<S: serde::Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.name())
}

impl ExplainReport<'_> {
    pub fn print(&self) -> Result<(), CommandError> {
        let mut report = Report::new();
        for explanation in &self.pods {
            report.heading(&explanation.object);
            if self
                .pods
                .iter()
                .filter(|other| other.object == explanation.object)
                .count()
                > 1
            {
                let which = explanation
                    .example
                    .as_ref()
                    .map(|example| format!(", such as {example}"))
                    .or(explanation
                        .pool
                        .as_ref()
                        .map(|pool| format!(", in pool {pool}")));
                report.wrapped(
                    Style::Plain,
                    &format!(
                        "For {}{}:",
                        counted(explanation.pods, "pod"),
                        which.unwrap_or_default()
                    ),
                );
            }
            explanation.write(&mut report);
        }
        for Unjudged { object, reason, .. } in &self.not_judged {
            report.heading(&format!("Not judged: {object}: {reason}"));
        }
        report.finish()
    }
}

impl Explanation<'_> {
    pub fn has_finding(&self) -> bool {
        !self.allowed || !self.stuck.is_empty() || !self.plan.is_empty() || self.nodes.has_finding()
    }

    /// `pool` is the one of its split to show it in.
    pub fn of(explained: ExplainedPod, admitted: &Admitted, pool: Option<&str>) -> Self {
        let shown = explained.stored.unwrap_or(explained.workload);
        let released = match explained.stored {
            Some(stored) => admitted.released_like(&stored.pod),
            None => admitted.released(pool),
        };
        let patch_row = |operation: &PatchOp| PatchRow {
            op: operation.verb(),
            path: patch::pointer(&operation.path),
            value: operation.value().map(Json::owned),
        };
        let diff = if shown.is_stored_pod() || admitted.pending_split().is_some() {
            let mut draft = Draft::new(&admitted.before);
            setting::adopt(&mut draft, &released);
            diff::unified(&admitted.before, draft.current())
        } else {
            diff::unified(&shown.written, &admitted.placed(shown))
        };
        Self {
            object: shown.title(),
            allowed: admitted.denial.is_none(),
            rules: RuleRow::all(explained.chain.policies, admitted),
            patch: admitted.patch.iter().map(patch_row).collect(),
            nodes: if admitted.denial.is_none() {
                NodeVerdict::of(explained, &admitted.before, &released)
            } else {
                NodeVerdict::default()
            },
            pods: 1,
            example: None,
            split: None,
            pool: pool.map(str::to_owned),
            guessed: false,
            is_left_out: explained.chain.leaves_out(&admitted.before),
            stuck: Vec::new(),
            plan: Vec::new(),
            bound_to: shown.bound_to.clone(),
            diff,
            denial: admitted
                .denial
                .clone()
                .map(|(refuser, message)| DenialRow { refuser, message }),
            warnings: admitted.warnings.clone(),
        }
    }

    fn write(&self, report: &mut Report) {
        if let Some(node) = &self.bound_to {
            report.wrapped(
                Style::Dim,
                &format!("It is on {node}, and is judged as if it were created again."),
            );
        }
        if self.guessed {
            report.wrapped(
                Style::Dim,
                "With no template or receipt to go by, what its owner wrote is a guess.",
            );
        }
        if self.is_left_out {
            report.wrapped(
                Style::Yellow,
                "The registration does not show it to podberth, so no rule applies.",
            );
        }
        if let Some(split) = &self.split {
            report.wrapped(Style::Plain, &format!("Split: {split}"));
        }
        for stuck in &self.stuck {
            report.heading(&format!(
                "Stuck: {} ({})",
                stuck.cause.name(),
                counted(stuck.pods, "pod")
            ));
            pending::text::write_why(report, stuck, 2);
        }
        if !self.rules.is_empty() {
            report.heading("Rules");
            report.table(&self.rules.iter().map(RuleRow::cells).collect::<Vec<_>>());
        }

        report.heading("Changes");
        for line in self.diff.iter().skip(1) {
            let line = if line.starts_with('@') { " ..." } else { line };
            report.wrapped(Style::of_change(line), &format!("  {line}"));
        }
        if self.diff.is_empty() {
            report.wrapped(Style::Plain, "  none");
        }

        report.heading("Verdict");
        for warning in &self.warnings {
            report.wrapped(Style::Yellow, &format!("  warning: {warning}"));
        }
        match &self.denial {
            Some(DenialRow {
                refuser: Refuser::Webhook(endpoint),
                message,
            }) => report.wrapped(
                Style::Red,
                &format!("  denied by /{}: {message}", endpoint.name()),
            ),
            Some(DenialRow {
                refuser: Refuser::ApiServer | Refuser::Quota,
                message,
            }) => report.wrapped(
                Style::Red,
                &format!("  denied by the API server: {message}"),
            ),
            None => report.wrapped(Style::Green, "  allowed by /mutate and /validate"),
        }
        self.nodes.write(report);
        for Row { finding, count, .. } in &self.plan {
            report.heading(&format!(
                "If it were applied now: {}",
                wording::verdict(finding, *count, false)
            ));
            let mut lines = wording::trouble_lines(finding);
            if lines.is_empty() && finding.outcome.is_failure() {
                lines.clone_from(&finding.details);
            }
            for line in lines {
                report.wrapped(Style::Red, &format!("  {line}"));
            }
        }
    }
}

impl RuleRow {
    fn all(policies: &PolicySet, admitted: &Admitted) -> Vec<Self> {
        let mut steps: HashMap<usize, Vec<&RuleOutcome>> = HashMap::new();
        for step in &admitted.steps {
            steps.entry(step.rule).or_default().push(step);
        }
        policies
            .rules()
            .into_iter()
            .map(|rule| {
                Self::of(
                    rule,
                    steps.remove(&rule.number).unwrap_or_default(),
                    admitted,
                )
            })
            .collect()
    }

    fn of(rule: &Rule, steps: Vec<&RuleOutcome>, admitted: &Admitted) -> Self {
        let rank = |step: &&RuleOutcome| match step.outcome {
            Outcome::Denied | Outcome::Audited => 0,
            Outcome::Entered if !rule.is_group() => 2,
            Outcome::Changed | Outcome::Matched | Outcome::Entered | Outcome::NotMatched => 1,
            Outcome::Skipped => 3,
        };

        let (outcome, reason) = match steps.into_iter().min_by_key(rank) {
            Some(step) => (step.outcome, &*step.reason),
            None if admitted.denial.is_some() || rule.depth == 0 => {
                (Outcome::Skipped, "not reached")
            }
            None => (Outcome::Skipped, "its group did not apply"),
        };
        Self {
            name: rule.id.clone(),
            file: rule.location.file.to_string(),
            line: rule.location.at.line,
            applied: outcome.is_match(),
            outcome,
            reason: reason.to_owned(),
            depth: rule.depth,
        }
    }

    fn cells(&self) -> (Style, Vec<String>) {
        let (style, word) = match self.outcome {
            Outcome::Changed => (Style::Green, "applied"),
            Outcome::Matched | Outcome::Entered => (Style::Plain, "matched"),
            Outcome::Denied => (Style::Red, "denied"),
            Outcome::Audited => (Style::Yellow, "audited"),
            Outcome::NotMatched => (Style::Dim, "no match"),
            Outcome::Skipped => (Style::Dim, "skipped"),
        };
        let name = match self.name.rsplit_once('/') {
            Some((_, last)) if self.depth > 0 => format!("{}{last}", "  ".repeat(self.depth)),
            _ => self.name.clone(),
        };
        let location = format!("{}:{}", self.file, self.line);
        (
            style,
            vec![word.to_owned(), name, location, self.reason.clone()],
        )
    }
}
