//! The flags of `plan`, and what it reads.

use super::fail_on::{self, FAIL_ON, FailOn};
use super::question::{self, NewNodes};
use super::report::PlanReport;
use super::{document, restart};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, diagnose, usage};
use crate::cli::rules;
use crate::commands::flags::inputs::{self, ClusterOptions, PodSource};
use crate::commands::flags::installed::Install;
use crate::commands::flags::policies::PolicyOrigin;
use crate::commands::flags::{scope, sources, stdin};
use crate::commands::report::words::counted;
use crate::commands::report::{html, markdown, text};
use crate::commands::status::{self, Answer};
use crate::config::origins::Origin;
use crate::kube::meta::kind::Kind;
use crate::policy::{PolicySet, load};
use crate::preview::admission::server::AdmissionMode;
use crate::preview::scenario::{self, Plan, PolicySets, Question};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Selection, Snapshot, SnapshotReader};
use crate::system::os;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show whether pods would run: after a change of manifest or policy, a drain, a loss, an upgrade or a scaling",
    operands: "[FILE...]",
    details: "Reads manifests, a snapshot or a dump, from FILEs, directories or standard input. With none, it lists the\n\
        live cluster: all of it, or what is in -n. With no policy, it uses the installed one, if there is one.\n\
        Exits 1 on any finding, and if anything was not judged. --fail-on narrows that. With --drain, --lose or --upgrade,\n\
        a pod that would not come back, or a drain that would not end, always exits 1.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        question::FLAGS,
        &[
            AGAINST,
            AGAINST_PRESET,
            inputs::ALL_NAMESPACES,
            inputs::AUTOSCALED,
            FAIL_ON,
            inputs::FULL,
            OUTPUT,
        ],
    ],
    run: |args| status::of(run(args)?),
};

const AGAINST: Flag = Flag(
    "--against PATH",
    "Compare with this policy, the one in force today. Repeatable.",
);
const AGAINST_PRESET: Flag = Flag(
    "--against-preset NAME[=FILE]",
    "The same, for a preset. Repeatable.",
);
const OUTPUT: Flag = Flag(
    "-o, --output FORMAT",
    "text (default), json, markdown, html, or restart for kubectl's rollout commands.",
);

/// The flags of `plan`.
struct PlanOptions {
    cluster: ClusterOptions,
    against: Vec<Origin>,
    question: Question,
    new_nodes: NewNodes,
    fail_on: Vec<FailOn>,
    format: PlanFormat,
}

/// Who the report is for.
#[derive(Clone, Copy)]
enum PlanFormat {
    Text,
    Json,
    Markdown,
    Html,
    Restart,
}

impl PlanOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        let (question, new_nodes) = question::parse(args)?;
        let formats = [
            ("text", PlanFormat::Text),
            ("json", PlanFormat::Json),
            ("markdown", PlanFormat::Markdown),
            ("html", PlanFormat::Html),
            ("restart", PlanFormat::Restart),
        ];
        Ok(Self {
            format: args.choice(OUTPUT, &formats)?,
            cluster: ClusterOptions::parse(args)?,
            against: rules::origins(args, AGAINST, AGAINST_PRESET)?,
            question,
            new_nodes,
            fail_on: fail_on::parse(args)?,
        })
    }

    /// Whether the question is about the cluster as it runs, so that its pods are no input.
    fn is_about_cluster(&self) -> bool {
        self.question.is_about_nodes() || !self.question.scale.is_empty()
    }

    fn pod_source(&mut self, args: &Args) -> Result<PodSource, CommandError> {
        let sources = &self.cluster.sources;
        let is_unsaid = args.operands.is_empty() && !sources.names_a_cluster();
        // Such a question needs no input but the cluster, for which --objects may stand.
        if is_unsaid
            && self.is_about_cluster()
            && !stdin::has_input()
            && !sources.objects.is_empty()
        {
            return Ok(PodSource::Files(Vec::new()));
        }
        if is_unsaid
            && !self.is_about_cluster()
            && self.new_nodes.is_empty()
            && !args.has(inputs::ALL_NAMESPACES)
            && !stdin::has_input()
        {
            stdin::refuse_empty_pipe("to plan the cluster's own pods, give -A or add </dev/null")?;
        }
        self.cluster.pod_source(args)
    }

    fn read(
        &self,
        args: &Args,
        source: &PodSource,
        sets: PolicySets,
    ) -> Result<Snapshot, CommandError> {
        let all_sets = [Some(sets.policies), sets.against, sets.in_force];
        let all_sets: Vec<&PolicySet> = all_sets.into_iter().flatten().collect();
        let mut reader = self.cluster.open(source.connect(), &all_sets)?;
        let mut namespace = self.cluster.namespace.as_deref();
        if self.is_about_cluster() || args.has(inputs::ALL_NAMESPACES) {
            namespace = None;
        }
        match source {
            PodSource::Cluster => read_cluster(&mut reader, namespace)?,
            PodSource::Files(paths) if paths.is_empty() => {}
            PodSource::Files(paths) => {
                self.cluster.read_input(&mut reader, paths, namespace)?;
                status::require_input(reader.snapshot.read)?;
                reader.list_other_pods("")?;
            }
        }
        if self.is_about_cluster() {
            reader.list_nodes()?;
            reader.take_as_cluster()?;
        }
        if let PodSource::Files(_) = source {
            reader.list_owners()?;
        }
        reader.list_nodes()?;
        self.new_nodes.add_to(&mut reader)?;
        reader.list_for_plan()?;
        self.cluster.finish(reader)
    }
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let mut options = PlanOptions::parse(args)?;
    os::tune_allocator();
    let source = options.pod_source(args)?;
    let cluster = &options.cluster;
    let policies = cluster.policies_if_any()?;
    let mut against = None;
    if !options.against.is_empty() {
        against = Some(sources::load_with_warnings(
            &Install::among(rules::read(&options.against)?)?.sources,
        )?);
    }
    let mut in_force = None;
    if matches!(source, PodSource::Cluster) || cluster.is_from_snapshot() {
        in_force = installed_policy(cluster)?;
    }
    let sets = PolicySets {
        policies: &policies.set,
        against: against.as_ref(),
        in_force: in_force.as_ref(),
    };
    let snapshot = options.read(args, &source, sets)?;
    if options.question.admission == AdmissionMode::Server && snapshot.client().is_none() {
        return Err(usage("--admission server needs a live cluster"));
    }
    let scheduler = Scheduler::new(&snapshot);
    let mut plan = scenario::plan(&scheduler, sets, &options.question)?;
    plan.unjudged.extend(policies.unjudged.clone());
    print_notes(&plan);
    let report = PlanReport::of(&plan, policies.origin);
    match options.format {
        PlanFormat::Text => text::print(&document::of(
            &report,
            args.has(inputs::FULL),
            document::MAX_NAMED,
        ))?,
        PlanFormat::Json => report.print_json()?,
        PlanFormat::Markdown => {
            markdown::print(&document::of(&report, args.has(inputs::FULL), usize::MAX))?
        }
        PlanFormat::Html => html::print(&document::of(
            &report,
            args.has(inputs::FULL),
            document::MAX_NAMED,
        ))?,
        PlanFormat::Restart => restart::print(&plan, &cluster.sources)?,
    }
    // A pipeline that has lost its policy must not pass, whatever it fails on.
    let lacks_policy = policies.origin == PolicyOrigin::Unreadable;
    Ok(Answer {
        read: snapshot.read,
        findings: fail_on::findings(&plan, &options.fail_on) + usize::from(lacks_policy),
    })
}

/// With a namespace, the pods of the others count only for the room that they take.
pub fn read_cluster(
    reader: &mut SnapshotReader,
    namespace: Option<&str>,
) -> Result<(), CommandError> {
    if reader.snapshot.client().is_none() {
        return Err(usage("no pods: give a file, or a cluster"));
    }
    let selection = Selection::within(namespace.unwrap_or_default());
    reader.list_workloads(selection, Role::Input)?;
    reader.list(Kind::Pod, selection, Role::Input)?;
    if let Some(namespace) = namespace {
        scope::require_namespace(&reader.snapshot, namespace)?;
        reader.list_other_pods(&format!("metadata.namespace!={namespace}"))?;
    }
    Ok(())
}

/// It only sharpens the comparison, so one that is forbidden or broken is done without.
pub fn installed_policy(cluster: &ClusterOptions) -> Result<Option<PolicySet>, CommandError> {
    let Some(install) = cluster.installed()?.found() else {
        return Ok(None);
    };
    Ok(load::load(&install.sources).ok().map(|loaded| loaded.set))
}

fn print_notes(plan: &Plan) {
    for (pods, what) in [
        (
            plan.left_out,
            "left out, as the registration does not show them to podberth",
        ),
        (
            plan.guessed,
            "judged by a guess at what was written, for want of a template or a receipt",
        ),
    ] {
        if pods > 0 {
            diagnose(format_args!("note: {} {what}", counted(pods, "pod")));
        }
    }
}
