//! What `explain` prints.

use std::collections::HashMap;

use serde::Serialize;

use super::error::CommandError;
use super::explain_nodes::{NodeVerdict, Scene};
use super::output::counted;
use super::terminal::{Report, Style};
use crate::document::Json;
use crate::engine::{Endpoint, Outcome};
use crate::kube::patch::{Draft, PatchOp};
use crate::kube::setting;
use crate::policy::{PolicySet, Rule};
use crate::preview::diff;
use crate::preview::trial::{Refuser, Trial, TrialStep};
use crate::preview::unjudged::Unjudged;

/// One explanation for each pod or workload of the input.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExplainReport {
    pub pods: Vec<Explanation>,
    pub not_judged: Vec<Unjudged>,
}

/// What became of one pod, and why.
#[derive(Serialize)]
pub struct Explanation {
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

/// As JSON Patch spells it.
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

impl ExplainReport {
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
                report.line(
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
        for Unjudged { object, reason } in &self.not_judged {
            report.heading(&format!("Not judged: {object}: {reason}"));
        }
        report.finish()
    }
}

impl Explanation {
    /// `pool` is the one of its split to show it in.
    pub fn of(scene: Scene, trial: &Trial, pool: Option<&str>) -> Self {
        let (subject, released) = (scene.stored.unwrap_or(scene.subject), trial.released(pool));
        let patch_row = |operation: &PatchOp| PatchRow {
            op: operation.verb(),
            path: operation.pointer(),
            value: operation.value().map(Json::owned),
        };
        let diff = if subject.is_stored_pod() || trial.pending_split().is_some() {
            let mut draft = Draft::new(&trial.before);
            setting::adopt(&mut draft, &released);
            diff::unified(&trial.before, draft.current())
        } else {
            diff::unified(&subject.written, &trial.placed(subject))
        };
        Self {
            object: subject.title(),
            allowed: trial.denial.is_none(),
            rules: RuleRow::all(scene.policies, trial),
            patch: trial.patch.iter().map(patch_row).collect(),
            nodes: if trial.denial.is_none() {
                NodeVerdict::of(scene, &trial.before, &released)
            } else {
                NodeVerdict::default()
            },
            pods: 1,
            example: None,
            split: None,
            pool: pool.map(str::to_owned),
            guessed: false,
            is_left_out: Endpoint::ALL
                .iter()
                .all(|endpoint| !scene.world.calls(*endpoint, &trial.before)),
            bound_to: subject.bound_to.clone(),
            diff,
            denial: trial
                .denial
                .clone()
                .map(|(refuser, message)| DenialRow { refuser, message }),
            warnings: trial.warnings.clone(),
        }
    }

    fn write(&self, report: &mut Report) {
        if let Some(node) = &self.bound_to {
            report.line(
                Style::Dim,
                &format!("It is on {node}, and is judged as if it were created again."),
            );
        }
        if self.guessed {
            report.line(
                Style::Dim,
                "With no template or receipt to go by, what its owner wrote is a guess.",
            );
        }
        if self.is_left_out {
            report.line(
                Style::Yellow,
                "The registration does not show it to podberth, so no rule applies.",
            );
        }
        if let Some(split) = &self.split {
            report.line(Style::Plain, &format!("Split: {split}"));
        }
        report.heading("Rules");
        report.table(&self.rules.iter().map(RuleRow::cells).collect::<Vec<_>>());

        report.heading("Changes");
        for line in self.diff.iter().skip(1) {
            report.change(2, if line.starts_with('@') { " ..." } else { line });
        }
        if self.diff.is_empty() {
            report.line(Style::Plain, "  none");
        }

        report.heading("Verdict");
        for warning in &self.warnings {
            report.line(Style::Yellow, &format!("  warning: {warning}"));
        }
        match &self.denial {
            Some(DenialRow {
                refuser: Refuser::Webhook(endpoint),
                message,
            }) => report.line(
                Style::Red,
                &format!("  denied by /{}: {message}", endpoint.name()),
            ),
            Some(DenialRow {
                refuser: Refuser::ApiServer,
                message,
            }) => report.line(
                Style::Red,
                &format!("  denied by the API server: {message}"),
            ),
            None => report.line(Style::Green, "  allowed by /mutate and /validate"),
        }
        self.nodes.write(report);
    }
}

impl RuleRow {
    fn all(policies: &PolicySet, trial: &Trial) -> Vec<Self> {
        let mut steps: HashMap<usize, Vec<&TrialStep>> = HashMap::new();
        for step in &trial.steps {
            steps.entry(step.rule).or_default().push(step);
        }
        policies
            .rules()
            .into_iter()
            .map(|rule| Self::of(rule, steps.remove(&rule.number).unwrap_or_default(), trial))
            .collect()
    }

    fn of(rule: &Rule, steps: Vec<&TrialStep>, trial: &Trial) -> Self {
        let rank = |step: &&TrialStep| match step.outcome {
            Outcome::Denied | Outcome::Audited => 0,
            Outcome::Entered if !rule.is_group() => 2,
            Outcome::Changed | Outcome::Matched | Outcome::Entered | Outcome::NotMatched => 1,
            Outcome::Skipped => 3,
        };

        let (outcome, reason) = match steps.into_iter().min_by_key(rank) {
            Some(step) => (step.outcome, &*step.reason),
            None if trial.denial.is_some() || rule.depth == 0 => (Outcome::Skipped, "not reached"),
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
