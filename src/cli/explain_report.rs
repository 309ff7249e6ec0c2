//! What `explain` prints.

use serde::Serialize;

use super::error::CommandError;
use super::output::counted;
use super::terminal::{Report, Style};
use crate::document::Json;
use crate::engine::Outcome;
use crate::kube::node::ClusterNode;
use crate::kube::patch::PatchOp;
use crate::policy::{PolicySet, Rule};
use crate::preview::subject::Subject;
use crate::preview::trial::{Trial, TrialStep};
use crate::preview::{diff, pools};

/// One explanation for each pod or workload of the input.
#[derive(Serialize)]
pub struct ExplainReport {
    pub pods: Vec<Explanation>,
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
    pools: Vec<PoolRow>,
    #[serde(skip)]
    bound_to: Option<String>,
    #[serde(skip)]
    diff: Vec<String>,
}

/// Who refused the pod, in which words.
#[derive(Serialize)]
struct DenialRow {
    endpoint: &'static str,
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

/// Whether some nodes can take the pod, before and after the policy.
#[derive(Serialize)]
struct PoolRow {
    name: String,
    nodes: Vec<String>,
    before: bool,
    after: bool,
    reason: Option<String>,
    #[serde(skip)]
    reason_before: Option<String>,
}

fn outcome_name<S: serde::Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.name())
}

impl ExplainReport {
    pub fn print(&self) -> Result<(), CommandError> {
        let mut report = Report::new();
        for (index, explanation) in self.pods.iter().enumerate() {
            let gap = if index > 0 { "\n" } else { "" };
            report.line(Style::Bold, &format!("{gap}{}", explanation.object));
            explanation.write(&mut report);
        }
        report.finish()
    }
}

impl Explanation {
    pub fn of(
        subject: &Subject,
        trial: Trial,
        policies: &PolicySet,
        nodes: &[&ClusterNode],
    ) -> Self {
        let mut pools = Vec::new();
        if trial.denial.is_none() {
            for pool in pools::of(nodes, &trial.before, &trial.after) {
                pools.push(PoolRow {
                    name: pool.name,
                    nodes: pool.nodes.into_iter().map(str::to_owned).collect(),
                    before: pool.before.is_none(),
                    after: pool.after.is_none(),
                    reason: pool.after,
                    reason_before: pool.before,
                });
            }
        }
        let patch_row = |operation: &PatchOp| PatchRow {
            op: operation.verb(),
            path: operation.pointer(),
            value: operation.value().map(Json::owned),
        };
        Self {
            object: subject.title(),
            allowed: trial.denial.is_none(),
            rules: policies
                .rules()
                .into_iter()
                .map(|rule| RuleRow::of(rule, &trial))
                .collect(),
            patch: trial.patch.iter().map(patch_row).collect(),
            pools,
            bound_to: subject.bound_to.clone(),
            diff: diff::unified(&subject.written, &trial.placed(subject)),
            denial: trial.denial.map(|(endpoint, message)| DenialRow {
                endpoint: endpoint.name(),
                message,
            }),
            warnings: trial.warnings,
        }
    }

    fn write(&self, report: &mut Report) {
        if let Some(node) = &self.bound_to {
            report.line(
                Style::Dim,
                &format!("It is on {node}, and is judged as if it were created again."),
            );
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
            Some(DenialRow { endpoint, message }) => {
                report.line(Style::Red, &format!("  denied by /{endpoint}: {message}"))
            }
            None => report.line(Style::Green, "  allowed by /mutate and /validate"),
        }
        if !self.pools.is_empty() {
            self.write_pools(report);
        }
    }

    fn write_pools(&self, report: &mut Report) {
        let header = ["POOL", "NODES", "BEFORE", "AFTER", "WHY NOT"];
        let mut rows = vec![(Style::Dim, header.map(str::to_owned).to_vec())];
        let (mut all, mut before, mut after) = (0, 0, 0);
        for pool in &self.pools {
            all += pool.nodes.len();
            if pool.before {
                before += pool.nodes.len();
            }
            if pool.after {
                after += pool.nodes.len();
            }
            rows.push(pool.cells());
        }
        report.heading(&format!(
            "Nodes: {after} of {all} can take it, {before} before the policy"
        ));
        report.table(&rows);
        let how = "by taints, selectors and node affinity, not by free capacity or other pods";
        report.line(
            Style::Dim,
            &format!("  Judged on {} {how}.", counted(all, "node")),
        );
    }
}

impl RuleRow {
    fn of(rule: &Rule, trial: &Trial) -> Self {
        let rank = |step: &&TrialStep| match step.outcome {
            Outcome::Denied | Outcome::Audited => 0,
            Outcome::Entered if !rule.is_group() => 2,
            Outcome::Changed | Outcome::Matched | Outcome::Entered | Outcome::NotMatched => 1,
            Outcome::Skipped => 3,
        };
        let steps = trial.steps.iter().filter(|step| step.rule == rule.number);
        let (outcome, reason) = match steps.min_by_key(rank) {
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

impl PoolRow {
    fn cells(&self) -> (Style, Vec<String>) {
        let nodes = match &*self.nodes {
            [first, _, _, ..] => format!("{first} and {} more", self.nodes.len() - 1),
            few => few.join(", "),
        };
        let why = match (&self.reason, &self.reason_before) {
            (Some(why), _) => why.clone(),
            (None, Some(why)) => format!("(before: {why})"),
            (None, None) => String::new(),
        };
        let [before, after] =
            [self.before, self.after].map(|fits| if fits { "yes" } else { "no" }.to_owned());
        let style = if self.after {
            Style::Green
        } else {
            Style::Plain
        };
        (style, vec![self.name.clone(), nodes, before, after, why])
    }
}
