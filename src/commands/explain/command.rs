//! The flags of `explain`, and the explanations that it gathers.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::node;
use super::nodes::ExplainedPod;
use super::report::{ExplainReport, Explanation};
use crate::cli::args::{Args, Command};
use crate::cli::output::{CommandError, usage};
use crate::commands::flags::inputs::{self, ClusterOptions, ReportFormat};
use crate::commands::flags::{operands, sources};
use crate::commands::report::json::print_json;
use crate::commands::status::{self, Answer};
use crate::document::Json;
use crate::kube::admission::patch;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::pod::accessors::Pod;
use crate::objects::Manifest;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::forecast::{Forecast, PoolCounts};
use crate::preview::diagnosis::{self, Scope, Stuck};
use crate::preview::headroom::{self, NextPod};
use crate::preview::scenario::{self, PolicySets, Row};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::{Selection, Unjudged, unknown_kind};
use crate::preview::workload::{Sidecars, Workload};
use crate::split;

pub const COMMAND: Command = Command {
    name: "explain",
    summary: "Say why a pod is stuck, what each rule does to it, and where it can run",
    operands: "[FILE... | KIND/NAME... | KIND [NAME...]]",
    details: "Takes manifests, or live objects as kubectl spells them: pod/web-1, deploy web, or -l app=web.\n\
              Given Nodes, it shows which can take the pod, and how many more would fit. node/NAME describes a node.\n\
              Exits 1 if a pod would not run, is stuck, or was not judged.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        &[inputs::SELECTOR, inputs::AUTOSCALED, inputs::OUTPUT],
    ],
    run: |args| status::of(run(args)?),
};

/// What every pod and workload of the input is explained with.
struct Explainer<'s> {
    scheduler: &'s Scheduler<'s>,
    chain: AdmissionChain<'s>,
    rows: Vec<Row<'s>>,
    stuck: Vec<Stuck>,
    explanations: Vec<Explanation<'s>>,
    /// The next pod of each workload, with the position of its explanation.
    next_pods: Vec<(usize, NextPod<'s>)>,
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let cluster = ClusterOptions::parse(args)?;
    let format = ReportFormat::parse(args)?;
    let selector = inputs::selector(args)?;
    if let Some(names) = node::names_in(&args.operands) {
        return node::explain(&cluster, &names, format);
    }
    let chosen = cluster.policies_if_any()?;
    let policies = &chosen.set;
    let (mut reader, inputs) = operands::read(args, &cluster, policies)?;
    reader.list_owners()?;
    reader.list_other_pods("")?;
    let namespace = reader.snapshot.namespace.clone();
    if diagnosis::has_starting_pods(&reader.snapshot) {
        reader.list_events(&namespace, Selection::POD_WARNINGS)?;
    }
    if diagnosis::may_be_stuck(&reader.snapshot) {
        reader.list_events(&namespace, Selection::FAILED_CREATES)?;
    }
    let snapshot = cluster.finish(reader)?;
    let scheduler = Scheduler::new(&snapshot);
    let chain = AdmissionChain::new(&snapshot, policies);
    let sets = PolicySets {
        policies,
        against: None,
        in_force: None,
    };
    let plan = scenario::plan(&scheduler, sets, &scenario::Question::default())?;
    let mut explainer = Explainer {
        scheduler: &scheduler,
        chain: AdmissionChain {
            explain: true,
            ..chain
        },
        rows: plan.rows,
        stuck: diagnosis::diagnose(&scheduler, chain, &Scope::default())?.stuck,
        explanations: Vec::new(),
        next_pods: Vec::new(),
    };
    // The rest of the plan's doubts are in each pod's explanation.
    let mut not_judged = &plan.unjudged & &snapshot.unjudged;
    not_judged.extend(chosen.unjudged.clone());
    for input in &inputs {
        for manifest in input
            .documents
            .iter()
            .flat_map(Manifest::all_in)
            .filter(|it| it.matches(&selector))
        {
            match Workload::of_manifest(manifest, &snapshot)
                .map_err(|problem| problem.in_file(&input.name))?
            {
                Some(pod) if pod.is_stored_pod() => explainer.add_stored(&pod)?,
                Some(workload) => explainer.add_written(&workload)?,
                None => {
                    not_judged.extend(unknown_kind::unjudged_pods(manifest, &snapshot.namespace))
                }
            }
        }
    }
    let report = explainer.finish(not_judged);
    if report.pods.is_empty() && report.not_judged.is_empty() {
        return Err(usage(
            "there is no pod, nor a workload with a pod template, in the input",
        ));
    }
    match format {
        ReportFormat::Text => report.print()?,
        ReportFormat::Json => print_json(&report)?,
    }
    let in_trouble = report.pods.iter().filter(|pod| pod.has_finding());
    Ok(Answer {
        read: snapshot.read,
        findings: in_trouble.count() + report.not_judged.len(),
    })
}

impl<'s> Explainer<'s> {
    fn add_stored(&mut self, stored: &Workload) -> Result<(), CommandError> {
        let (template, sidecars) = self.live_counterpart(stored);
        let (written, guessed) =
            AdmissionChain::as_written(stored, template.as_ref(), Some(self.chain))?;
        let workload = template.as_ref().unwrap_or(stored);
        let admitted = self.chain.admit(workload, written)?;
        let explained = ExplainedPod {
            workload,
            stored: Some(stored),
            sidecars: &sidecars,
            scheduler: self.scheduler,
            chain: self.chain,
        };
        let pool = split::pool_of(&stored.pod);
        let mut explanation = Explanation::of(explained, &admitted, pool);
        explanation.guessed = guessed;
        let name = Pod(&stored.pod).name();
        let is_its = |stuck: &&Stuck| {
            stuck.workload.as_ref() == Some(&stored.name)
                && stuck.pod_names.iter().any(|it| it == name)
        };
        explanation
            .stuck
            .extend(self.stuck.iter().find(is_its).map(|stuck| Stuck {
                pods: 1,
                ..stuck.clone()
            }));
        self.push(explanation, explained, &admitted.released_like(&stored.pod));
        Ok(())
    }

    /// One explanation for each way in which the workload's pods come out.
    fn add_written(&mut self, workload: &Workload) -> Result<(), CommandError> {
        let (_, sidecars) = self.live_counterpart(workload);
        let explained = ExplainedPod {
            workload,
            stored: None,
            sidecars: &sidecars,
            scheduler: self.scheduler,
            chain: self.chain,
        };
        let first = self.explanations.len();
        let mut counts = PoolCounts::default();
        let mut unknown = Vec::new();
        let mut ways = Vec::new();
        for identity in workload.identities(self.scheduler) {
            let forecast = Forecast::of(self.chain, workload, identity)?;
            let Forecast {
                identity, admitted, ..
            } = &forecast;
            counts.add(&forecast);
            if ways.is_empty() {
                unknown = forecast.unknowns(self.chain, workload)?;
            }
            for (pool, count) in admitted.shares(forecast.count) {
                let pod = admitted.released(pool);
                let filters = workload.filters(&pod, self.scheduler.snapshot);
                let nodes = self.scheduler.feasible(&filters);
                let why_not = nodes
                    .is_empty()
                    .then(|| self.scheduler.why_no_node(&filters).reason);
                // Each pod of a DaemonSet has a node of its own, and that alone is no difference.
                let nodes = identity.node.is_none().then_some(nodes);
                let denial = admitted.denial.as_ref().map(|(_, why)| why.clone());
                let way = (
                    patch::encode(&admitted.patch),
                    pool.map(str::to_owned),
                    denial,
                    nodes,
                    why_not,
                );
                let known = ways.iter().position(|known| *known == way);
                if let Some(explanation) =
                    known.and_then(|position| self.explanations.get_mut(first + position))
                {
                    explanation.pods += count;
                    continue;
                }
                let mut explanation = Explanation::of(explained, admitted, pool);
                explanation.pods = count;
                explanation.example = match identity.ordinal {
                    Some(ordinal) => Some(format!("ordinal {ordinal}")),
                    None => identity.node.map(|node| format!("the one for {node}")),
                };
                explanation.nodes.not_judged.extend_from_slice(&unknown);
                self.push(explanation, explained, &pod);
                ways.push(way);
            }
        }
        let rows: Vec<Row> = self
            .rows
            .iter()
            .filter(|row| *row.name == workload.name && row.has_trouble())
            .cloned()
            .collect();
        for explanation in self.explanations.iter_mut().skip(first) {
            explanation.split = counts.describe();
        }
        if let Some(explanation) = self.explanations.get_mut(first) {
            explanation.stuck.extend(
                self.stuck
                    .iter()
                    .filter(|it| it.workload.as_ref() == Some(&workload.name))
                    .cloned(),
            );
            explanation.plan = rows;
        }
        Ok(())
    }

    fn live_counterpart(&self, workload: &Workload) -> (Option<Workload>, Sidecars) {
        let snapshot = self.scheduler.snapshot;
        let Some(entry) = snapshot.workloads.entries.get(&workload.name) else {
            return (None, Sidecars::default());
        };
        let stored = Workload::stored_in(&workload.name, entry, snapshot);
        let sidecars = Sidecars::of(entry, stored.as_ref());
        (stored, sidecars)
    }

    fn push(
        &mut self,
        mut explanation: Explanation<'s>,
        explained: ExplainedPod,
        pod: &Json<'static>,
    ) {
        if !explanation.allowed {
            explanation.nodes.headroom = Some(0);
        } else if WorkloadKind::named(&explained.workload.name.kind)
            != Some(WorkloadKind::DaemonSet)
        {
            let pod = explained.sidecars.inject(Cow::Borrowed(pod));
            self.next_pods.push((
                self.explanations.len(),
                NextPod::of(explained.workload, &pod, self.scheduler),
            ));
        }
        self.explanations.push(explanation);
    }

    fn finish(mut self, not_judged: BTreeSet<Unjudged>) -> ExplainReport<'s> {
        let (positions, pods): (Vec<usize>, Vec<NextPod>) = self.next_pods.into_iter().unzip();
        for (position, (headroom, best_nodes)) in positions
            .into_iter()
            .zip(headroom::of(&pods, self.scheduler))
        {
            if let Some(explanation) = self.explanations.get_mut(position) {
                explanation.nodes.set_headroom(headroom);
                let nodes = best_nodes
                    .into_iter()
                    .filter_map(|it| self.scheduler.index.node(it));
                explanation.nodes.best_nodes = nodes.map(|it| it.name().to_owned()).collect();
            }
        }
        ExplainReport {
            pods: self.explanations,
            not_judged,
        }
    }
}
