//! `podberth explain`

use super::args::{Args, Command};
use super::error::{CommandError, Status, usage};
use super::explain_report::{ExplainReport, Explanation};
use super::inputs::{self, ReportFormat, WorldOptions};
use super::output::print_json;
use super::sources;
use crate::kube::kind::Kind;
use crate::objects::Manifest;
use crate::preview::needs::Needs;
use crate::preview::subject::Subject;
use crate::preview::trial::Trier;

pub const COMMAND: Command = Command {
    name: "explain",
    summary: "Say why each rule did or did not apply to a pod, and where it can run",
    operands: "[FILE | KIND/NAME]...",
    details: "Takes manifests, or a live object such as pod/web-1 or deployment/web. Given Nodes, it shows which can\n\
              take the pod. It judges taints, selectors and node affinity, not free capacity. Exits 1 on a denial.",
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
    let policies = &sources::policies(&options.world.sources.policies)?;
    let (mut world, inputs) = options.world.open_with_inputs(&args.operands)?;
    world.list(Kind::Node);
    let needs = Needs::of([policies]);
    let mut report = ExplainReport { pods: Vec::new() };
    for input in &inputs {
        for manifest in input.documents.iter().flat_map(Manifest::all_in) {
            let subject = Subject::of(manifest, &world.namespace);
            let Some(subject) = subject.map_err(|problem| problem.in_file(&input.name))? else {
                continue;
            };
            world.prepare(&subject, &needs);
            let trial = Trier {
                world: &world,
                policies,
                explain: true,
            }
            .subject(&subject)?;
            report
                .pods
                .push(Explanation::of(&subject, trial, policies, &world.nodes()));
        }
    }
    inputs::print_notes(&mut world);
    if report.pods.is_empty() {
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
