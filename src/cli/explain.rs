//! `podberth explain`

use super::args::{Args, Command};
use super::terminal::{Report, Style};
use super::{Outcome, print, sources, world};
use crate::cluster::objects::flatten;
use crate::document::Json;
use crate::document::view::View;
use crate::engine::{self, Endpoint};
use crate::kube::patch;
use crate::policy::{PolicySet, Rule};
use crate::preview::fit::{self, Pool};
use crate::preview::needs::Needs;
use crate::preview::subject::Subject;
use crate::preview::world::{NODES, Trial};
use crate::preview::{counted, diff};

pub const COMMAND: Command = Command {
    name: "explain",
    summary: "Say why each rule did or did not apply to a pod, and where it can run",
    operands: "[FILE | KIND/NAME]...",
    details: "Takes manifests, or a live object such as pod/web-1 or deployment/web. Given Nodes, it shows which can\n\
              take the pod. It judges taints, selectors and node affinity, not free capacity. Exits 1 on a denial.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        world::FLAGS,
        &[world::OUTPUT],
    ],
    run,
};

struct Explanation<'e> {
    subject: Subject,
    trial: Trial,
    rules: Vec<(&'e Rule, engine::Outcome, String)>,
    pools: Vec<Pool<'e>>,
}

fn run(args: &Args) -> Result<Outcome, String> {
    let wants_json = world::wants_json(args)?;
    let policies = &sources::policies(&sources::origins(args)?)?.set;
    let (mut world, inputs) = world::open_with_inputs(args)?;
    world.list(NODES);
    let (needs, mut trials) = (Needs::of([policies]), Vec::new());
    for input in &inputs {
        for (node, kind) in input.documents.iter().flat_map(flatten) {
            let Some(subject) = Subject::of(node, kind, &world.namespace)
                .map_err(|problem| problem.in_file(&input.name))?
            else {
                continue;
            };
            world.prepare(&subject, &needs);
            trials.push((
                world.try_pod(
                    policies,
                    &subject,
                    world.defaulted(subject.pod.clone()),
                    true,
                )?,
                subject,
            ));
        }
    }
    world::print_notes(&mut world);
    if trials.is_empty() {
        return Err("there is no pod, nor a workload with a pod template, in the input".to_owned());
    }
    let nodes = world.nodes();
    let explain = |(trial, subject): (Trial, Subject)| {
        let pools = if trial.denial.is_none() {
            fit::pools(&nodes, &trial.before, &trial.after)
        } else {
            Vec::new()
        };
        Explanation {
            rules: rules(policies, &trial),
            pools,
            subject,
            trial,
        }
    };
    let explanations: Vec<Explanation> = trials.into_iter().map(explain).collect();
    if wants_json {
        print(
            &Json::object([(
                "pods",
                Json::array(explanations.iter().map(Explanation::to_json)),
            )])
            .pretty(),
        )?;
    } else {
        let mut report = Report::new();
        for (index, explanation) in explanations.iter().enumerate() {
            report.line(
                Style::Bold,
                &format!(
                    "{}{}",
                    if index > 0 { "\n" } else { "" },
                    explanation.subject.title()
                ),
            );
            explanation.write(&mut report);
        }
        report.finish()?;
    }
    Ok(Outcome::finding_if(
        explanations
            .iter()
            .any(|explanation| explanation.trial.denial.is_some()),
    ))
}

/// Every rule, with the more telling of what the two endpoints made of it.
fn rules<'p>(policies: &'p PolicySet, trial: &Trial) -> Vec<(&'p Rule, engine::Outcome, String)> {
    use engine::Outcome::{Audited, Denied, Entered, Skipped};
    let explain = |rule: &'p Rule| {
        let steps = trial
            .steps
            .iter()
            .filter(|(number, ..)| *number == rule.number);
        let rank = |outcome| match outcome {
            Denied | Audited => 0,
            Entered if !rule.is_group() => 2,
            Skipped => 3,
            _ => 1,
        };
        match steps.min_by_key(|(_, _, outcome, _)| rank(*outcome)) {
            Some((_, _, outcome, reason)) => (rule, *outcome, reason.clone()),
            None if trial.denial.is_some() || rule.depth == 0 => {
                (rule, Skipped, "not reached".to_owned())
            }
            None => (rule, Skipped, "its group did not apply".to_owned()),
        }
    };
    policies.rules().into_iter().map(explain).collect()
}

impl Explanation<'_> {
    fn write(&self, report: &mut Report) {
        if let Some(node) = &self.subject.bound_to {
            report.line(
                Style::Dim,
                &format!("It is on {node}, and is judged as if it were created again."),
            );
        }
        report.heading("Rules");
        report.table(&self.rules.iter().map(rule_row).collect::<Vec<_>>());
        report.heading("Changes");
        let changes = diff::unified(&self.subject.written, &self.trial.placed(&self.subject));
        changes
            .iter()
            .skip(1)
            .for_each(|line| report.change(2, if line.starts_with('@') { " ..." } else { line }));
        if changes.is_empty() {
            report.line(Style::Plain, "  none");
        }
        report.heading("Verdict");
        self.trial
            .warnings
            .iter()
            .for_each(|warning| report.line(Style::Yellow, &format!("  warning: {warning}")));
        match &self.trial.denial {
            Some((endpoint, why)) => report.line(
                Style::Red,
                &format!("  denied by /{}: {why}", endpoint.name()),
            ),
            None => report.line(Style::Green, "  allowed by /mutate and /validate"),
        }
        if !self.pools.is_empty() {
            self.write_pools(report);
        }
    }

    fn write_pools(&self, report: &mut Report) {
        let count = |counts: fn(&Pool) -> bool| {
            self.pools
                .iter()
                .filter(|pool| counts(pool))
                .map(|pool| pool.nodes.len())
                .sum::<usize>()
        };
        let (all, before, after) = (
            count(|_| true),
            count(|pool| pool.before.is_none()),
            count(|pool| pool.after.is_none()),
        );
        report.heading(&format!(
            "Nodes: {after} of {all} can take it, {before} before the policy"
        ));
        let answer =
            |obstacle: &Option<String>| if obstacle.is_none() { "yes" } else { "no" }.to_owned();
        let row = |pool: &Pool| {
            let nodes = match &*pool.nodes {
                [first, _, _, ..] => format!("{first} and {} more", pool.nodes.len() - 1),
                few => few.join(", "),
            };
            let why = pool
                .after
                .clone()
                .or(pool.before.as_ref().map(|why| format!("(before: {why})")))
                .unwrap_or_default();
            (
                if pool.after.is_none() {
                    Style::Green
                } else {
                    Style::Plain
                },
                vec![
                    pool.name.clone(),
                    nodes,
                    answer(&pool.before),
                    answer(&pool.after),
                    why,
                ],
            )
        };
        let header = (
            Style::Dim,
            ["POOL", "NODES", "BEFORE", "AFTER", "WHY NOT"]
                .map(str::to_owned)
                .to_vec(),
        );
        report.table(
            &[header]
                .into_iter()
                .chain(self.pools.iter().map(row))
                .collect::<Vec<_>>(),
        );
        let judged = format!(
            "  Judged on {} by taints, selectors and node affinity, not by free capacity or other pods.",
            counted(all, "node")
        );
        report.line(Style::Dim, &judged);
    }

    fn to_json(&self) -> Json<'_> {
        let Self { subject, trial, .. } = self;
        let rules = self.rules.iter().map(|(rule, outcome, reason)| {
            let place = [
                ("file", (*rule.place.file).into()),
                ("line", rule.place.at.line.into()),
            ];
            let verdict = [
                ("applied", outcome.is_match().into()),
                ("outcome", outcome.name().into()),
                ("reason", reason.as_str().into()),
            ];
            Json::object(
                [("name", rule.id.as_str().into())]
                    .into_iter()
                    .chain(place)
                    .chain(verdict),
            )
        });
        let pools = self.pools.iter().map(|pool| {
            Json::object([
                ("name", pool.name.as_str().into()),
                ("nodes", Json::array(pool.nodes.iter().copied())),
                ("before", pool.before.is_none().into()),
                ("after", pool.after.is_none().into()),
                ("reason", pool.after.as_deref().into()),
            ])
        });
        let patch = View::Whole
            .read(&patch::encode(&trial.patch))
            .unwrap_or_default()
            .owned();
        let denial = trial.denial.as_ref().map(|(endpoint, why)| {
            Json::object([
                ("endpoint", Endpoint::name(*endpoint).into()),
                ("message", why.as_str().into()),
            ])
        });
        Json::object([
            ("object", subject.title().into()),
            ("allowed", denial.is_none().into()),
            ("denial", denial.into()),
            (
                "warnings",
                Json::array(trial.warnings.iter().map(String::as_str)),
            ),
            ("rules", Json::array(rules)),
            ("patch", patch),
            ("pools", Json::array(pools)),
        ])
    }
}

fn rule_row((rule, outcome, reason): &(&Rule, engine::Outcome, String)) -> (Style, Vec<String>) {
    let (style, word) = match outcome {
        engine::Outcome::Changed => (Style::Green, "applied"),
        engine::Outcome::Matched | engine::Outcome::Entered => (Style::Plain, "matched"),
        engine::Outcome::Denied => (Style::Red, "denied"),
        engine::Outcome::Audited => (Style::Yellow, "audited"),
        engine::Outcome::NotMatched => (Style::Dim, "no match"),
        engine::Outcome::Skipped => (Style::Dim, "skipped"),
    };
    let name = if rule.depth == 0 {
        &rule.id
    } else {
        rule.id.rsplit('/').next().unwrap_or_default()
    };
    (
        style,
        vec![
            word.to_owned(),
            format!("{}{name}", "  ".repeat(rule.depth)),
            rule.place.to_string(),
            reason.clone(),
        ],
    )
}
