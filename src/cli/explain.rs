//! `podberth explain`

use std::collections::BTreeSet;

use super::args::{Args, Command};
use super::error::{CommandError, Status, usage};
use super::explain_nodes::Scene;
use super::explain_report::{ExplainReport, Explanation};
use super::inputs::{self, ReportFormat, WorldOptions};
use super::output::print_json;
use super::sources;
use crate::engine::needs::Needs;
use crate::kube::kind::{Kind, Workload};
use crate::kube::patch;
use crate::objects::Manifest;
use crate::policy::PolicySet;
use crate::preview::fleet::Fleet;
use crate::preview::subject::Subject;
use crate::preview::trial::Trier;
use crate::preview::unjudged::Unjudged;
use crate::preview::world::World;
use crate::preview::{forecast, stored};
use crate::split;

pub const COMMAND: Command = Command {
    name: "explain",
    summary: "Say why each rule did or did not apply to a pod, and where it can run",
    operands: "[FILE | KIND/NAME]...",
    details: "Takes manifests, or a live object such as pod/web-1 or deployment/web. Given Nodes, it shows which can\n\
              take the pod. It judges as the scheduler does, short of free room. Exits 1 on a denial.",
    flags: &[sources::FLAGS, inputs::FLAGS, &[inputs::OUTPUT]],
    run,
};

/// What `explain` was told.
struct ExplainOptions {
    world: WorldOptions,
    format: ReportFormat,
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = ExplainOptions {
        world: WorldOptions::parse(args)?,
        format: ReportFormat::parse(args)?,
    };
    let policies = &options.world.policies()?;
    let (mut world, inputs) = options.world.open_with_inputs(&args.operands)?;
    world.list_nodes();
    world.heed_registrations();
    let fleet = Fleet::new(&world.cluster.objects, policies);
    let needs = Needs::of([policies]);
    let mut report = ExplainReport {
        pods: Vec::new(),
        not_judged: Vec::new(),
    };
    for input in &inputs {
        for manifest in input.documents.iter().flat_map(Manifest::all_in) {
            let subject = Subject::of(manifest, &world.namespace);
            let Some(subject) = subject.map_err(|problem| problem.in_file(&input.name))? else {
                world
                    .unjudged
                    .extend(Unjudged::of_manifest(manifest, &world.namespace));
                continue;
            };
            world.prepare(&subject, &needs);
            if subject.is_stored_pod() {
                let workload = workload_of(&subject, &mut world, &needs);
                report.pods.push(explain_stored(
                    &subject,
                    workload.as_ref(),
                    &world,
                    policies,
                    &fleet,
                )?);
            } else {
                report
                    .pods
                    .extend(explain_written(&subject, &world, policies, &fleet)?);
            }
        }
    }
    inputs::print_notes(&mut world);
    report.not_judged.extend(world.unjudged);
    if report.pods.is_empty() && report.not_judged.is_empty() {
        return Err(usage(
            "there is no pod, nor a workload with a pod template, in the input",
        ));
    }
    match options.format {
        ReportFormat::Text => report.print()?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(Status::finding_if(
        report.pods.iter().any(|pod| !pod.allowed),
    ))
}

/// From the live cluster, if it can be read there.
fn workload_of(pod: &Subject, world: &mut World, needs: &Needs) -> Option<Subject> {
    let kind = Kind::Workload(Workload::named(&pod.kind)?);
    let node = inputs::fetch(world, kind, &pod.namespace, &pod.name).ok()?;
    let workload = Subject::of(Manifest::of(&node), &pod.namespace).ok()??;
    world.prepare(&workload, needs);
    Some(workload)
}

fn explain_stored(
    stored: &Subject,
    workload: Option<&Subject>,
    world: &World,
    policies: &PolicySet,
    fleet: &Fleet,
) -> Result<Explanation, CommandError> {
    let trier = Trier {
        world,
        policies,
        explain: true,
    };
    let (written, guessed) = stored::as_written(stored, workload, Some(trier))?;
    let trial = trier.pod(workload.unwrap_or(stored), written)?;
    let scene = Scene {
        subject: workload.unwrap_or(stored),
        stored: Some(stored),
        world,
        fleet,
        policies,
    };
    let mut explanation = Explanation::of(scene, &trial, split::pool_of(&stored.pod));
    explanation.guessed = guessed;
    Ok(explanation)
}

/// One explanation for each way in which the subject's pods come out.
fn explain_written(
    subject: &Subject,
    world: &World,
    policies: &PolicySet,
    fleet: &Fleet,
) -> Result<Vec<Explanation>, CommandError> {
    let (forecasts, unjudged) = forecast::of(
        Trier {
            world,
            policies,
            explain: true,
        },
        subject,
        fleet,
        |_| true,
    )?;
    let scene = Scene {
        subject,
        stored: None,
        world,
        fleet,
        policies,
    };
    let mut ways: Vec<(String, Explanation)> = Vec::new();
    for it in &forecasts {
        for (pool, count) in it.trial.shares(it.count) {
            let pod = it.trial.released(pool);
            let outlook = fleet.outlook(&world.constraints(subject, &pod));
            let pools = if it.member.node.is_some() {
                BTreeSet::new()
            } else {
                outlook.pools
            };
            let way = format!(
                "{:?}",
                (
                    patch::encode(&it.trial.patch),
                    pool,
                    it.trial.denial.as_ref().map(|(_, why)| why),
                    pools,
                    outlook.why_not
                )
            );
            match ways.iter_mut().find(|(known, _)| *known == way) {
                Some((_, explanation)) => explanation.pods += count,
                None => {
                    let mut explanation = Explanation::of(scene, &it.trial, pool);
                    explanation.pods = count;
                    explanation.example = it
                        .member
                        .ordinal
                        .map(|ordinal| format!("ordinal {ordinal}"))
                        .or(it.member.node.map(|node| format!("the one for {node}")));
                    explanation.split =
                        forecast::describe_split(&forecast::pool_counts(&forecasts));
                    explanation.nodes.not_judged.extend_from_slice(&unjudged);
                    ways.push((way, explanation));
                }
            }
        }
    }
    Ok(ways
        .into_iter()
        .map(|(_, explanation)| explanation)
        .collect())
}
