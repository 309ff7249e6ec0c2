//! The flags of `plan`, and what it reads.

use super::report::PlanReport;
use super::{markdown, restart, text};
use crate::cli::error::{CommandError, Status, usage};
use crate::cli::flags::args::{Args, Command, Flag};
use crate::cli::flags::inputs::{self, ClusterOptions, Connect};
use crate::cli::flags::installed::Install;
use crate::cli::flags::sources;
use crate::cli::report::output::{counted, diagnose};
use crate::config::origins::Origin;
use crate::document::{Invalid, did_you_mean, quoted};
use crate::kube::meta::kind::Kind;
use crate::policy::{PolicySet, load};
use crate::preview::diff::Outcome;
use crate::preview::planner::{self, Plan, PolicySets};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{NodeChoice, Selection, SnapshotReader};
use crate::system::os;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show what a policy would change across many pods, and whether they would run",
    operands: "[FILE...]",
    details: "Reads manifests or the output of `kubectl get -A -o json`, from FILEs or standard input.\n\
        With neither, it lists the live cluster: all of it, or what is in -n. With no policy, it uses the installed one.\n\
        Exits 1 when anything would change, with --drain when a pod would not come back, or with --fail-on for those\n\
        findings alone.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        &[
            AGAINST,
            AGAINST_PRESET,
            inputs::ALL_NAMESPACES,
            inputs::AUTOSCALED,
            DRAIN,
            EXACT,
            FAIL_ON,
            inputs::FULL,
            OUTPUT,
        ],
    ],
    run,
};

const AGAINST: Flag = Flag(
    "--against PATH",
    "Compare with this policy, the one in force today. Repeatable.",
);
const AGAINST_PRESET: Flag = Flag(
    "--against-preset NAME[=FILE]",
    "The same, for a preset. Repeatable.",
);
const DRAIN: Flag = Flag(
    "--drain NODE|SELECTOR",
    "Cordon these nodes, and replace only their pods. Repeatable.",
);
const EXACT: Flag = Flag(
    "--exact",
    "Also report placement that a live pod has, and this policy would not give it.",
);
const FAIL_ON: Flag = Flag(
    "--fail-on LIST",
    "Any of denied, noNode, noRoom, atRisk, stalls, mustMove, changed, unplaced and notJudged, with commas.",
);
const OUTPUT: Flag = Flag(
    "-o, --output FORMAT",
    "text (default), json, markdown, or restart for kubectl's rollout commands.",
);

/// The flags of `plan`.
struct PlanOptions {
    cluster: ClusterOptions,
    against: Vec<Origin>,
    drain: Vec<NodeChoice>,
    fail_on: Vec<FailOn>,
    format: PlanFormat,
}

/// Who the report is for.
#[derive(Clone, Copy)]
enum PlanFormat {
    Text,
    Json,
    Markdown,
    Restart,
}

/// A finding that a pipeline can be stopped by.
#[derive(Clone, Copy)]
enum FailOn {
    Outcome(Outcome),
    NoRoom,
    AtRisk,
    Stalls,
    MustMove,
    Unplaced,
    NotJudged,
}

const FAIL_ON_NAMES: [(&str, FailOn); 9] = [
    ("denied", FailOn::Outcome(Outcome::Denied)),
    ("noNode", FailOn::Outcome(Outcome::NoNode)),
    ("noRoom", FailOn::NoRoom),
    ("atRisk", FailOn::AtRisk),
    ("stalls", FailOn::Stalls),
    ("mustMove", FailOn::MustMove),
    ("changed", FailOn::Outcome(Outcome::Changed)),
    ("unplaced", FailOn::Unplaced),
    ("notJudged", FailOn::NotJudged),
];
/// The ways in which a drained pod does not come back.
const STRANDED: [FailOn; 3] = [
    FailOn::Outcome(Outcome::Denied),
    FailOn::Outcome(Outcome::NoNode),
    FailOn::NoRoom,
];

impl PlanOptions {
    fn parse(args: &Args) -> Result<Self, Invalid> {
        let mut fail_on = Vec::new();
        for name in args
            .all(FAIL_ON)
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
        {
            let Some((_, finding)) = FAIL_ON_NAMES.iter().find(|(known, _)| *known == name) else {
                let hint = did_you_mean(name, FAIL_ON_NAMES.map(|(known, _)| known));
                return Err(Invalid(format!(
                    "--fail-on does not take {}{hint}",
                    quoted(name)
                )));
            };
            fail_on.push(*finding);
        }
        let mut drain = Vec::new();
        for text in args.all(DRAIN) {
            drain.push(NodeChoice::parse(&text).map_err(|why| why.of("--drain"))?);
        }
        if fail_on.is_empty() && !drain.is_empty() {
            fail_on.extend(STRANDED);
        }
        let formats = [
            ("text", PlanFormat::Text),
            ("json", PlanFormat::Json),
            ("markdown", PlanFormat::Markdown),
            ("restart", PlanFormat::Restart),
        ];
        Ok(Self {
            format: args.choice(OUTPUT, &formats)?,
            cluster: ClusterOptions::parse(args)?,
            against: sources::origins(args, AGAINST, AGAINST_PRESET)?,
            drain,
            fail_on,
        })
    }
}

impl FailOn {
    fn is_in(self, plan: &Plan) -> bool {
        match self {
            Self::Outcome(outcome) => plan.totals.contains_key(&outcome),
            Self::NoRoom => plan.total().no_room > 0,
            Self::AtRisk => plan.total().at_risk > 0,
            Self::Stalls => plan.rows.iter().any(|row| row.finding.stalls.is_some()),
            Self::MustMove => plan.total().must_move > 0,
            Self::Unplaced => plan.total().unplaced > 0,
            Self::NotJudged => !plan.unjudged.is_empty(),
        }
    }
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = PlanOptions::parse(args)?;
    let cluster = &options.cluster;
    os::tune_allocator();
    let is_drain = !options.drain.is_empty();
    // A pipeline that has lost its policy must not pass.
    let policies = if is_drain {
        cluster.policies_if_any()?
    } else {
        cluster.policies()?
    };
    let mut against = None;
    if !options.against.is_empty() {
        against = Some(sources::load_with_warnings(
            &Install::among(sources::read(&options.against)?)?.sources,
        )?);
    }
    // A drain needs no input but the cluster, for which --objects may stand.
    let has_all_input = is_drain
        && args.operands.is_empty()
        && !cluster.sources.objects.is_empty()
        && !cluster.sources.names_a_cluster();
    let lists_pods = !has_all_input && cluster.lists_pods(args);
    let installed = if lists_pods {
        installed_policy(cluster)
    } else {
        None
    };
    let sets = PolicySets {
        policies: &policies,
        against: against.as_ref(),
        in_force: installed.as_ref(),
    };
    let all_sets: Vec<&PolicySet> = [Some(sets.policies), sets.against, sets.in_force]
        .into_iter()
        .flatten()
        .collect();
    let mut reader = cluster.open(
        if lists_pods {
            Connect::Always
        } else {
            Connect::IfInEnvironment
        },
        &all_sets,
    )?;
    if lists_pods {
        let is_everywhere = is_drain || args.has(inputs::ALL_NAMESPACES);
        let namespace = if is_everywhere {
            None
        } else {
            cluster.namespace.as_deref()
        };
        read_cluster(&mut reader, namespace)?;
    } else if !has_all_input {
        for operand in inputs::or_stdin(&args.operands) {
            reader.read(operand.as_ref(), Role::Input)?;
        }
        reader.list_other_pods("");
    }
    if is_drain {
        reader.list_nodes();
        reader.drain(&options.drain)?;
        reader.list_around_input(&[Kind::DisruptionBudget]);
    }
    if !lists_pods {
        reader.list_owners();
    }
    let snapshot = cluster.finish(reader);
    let scheduler = Scheduler::new(&snapshot);
    let plan = planner::plan(&scheduler, sets, args.has(EXACT))?;
    print_notes(&plan);
    let report = PlanReport::of(&plan, scheduler.index.is_known());
    match options.format {
        PlanFormat::Text => text::print(&report, args.has(inputs::FULL))?,
        PlanFormat::Json => report.print_json()?,
        PlanFormat::Markdown => markdown::print(&report)?,
        PlanFormat::Restart => restart::print(&plan, &cluster.sources)?,
    }
    if options.fail_on.is_empty() {
        return Ok(Status::finding_if(plan.has_effect));
    }
    Ok(Status::finding_if(
        options.fail_on.iter().any(|finding| finding.is_in(&plan)),
    ))
}

/// With a namespace, the pods of the others count only for the room that they take.
fn read_cluster(reader: &mut SnapshotReader, namespace: Option<&str>) -> Result<(), CommandError> {
    if reader.snapshot.client().is_none() {
        return Err(usage("no pods: give a file, or a cluster"));
    }
    if namespace.is_none() {
        reader.list_all(Kind::Namespace)?;
    }
    let selection = Selection::within(namespace.unwrap_or_default());
    reader.list_workloads(selection, Role::Input)?;
    reader.list(Kind::Pod, selection, Role::Input)?;
    if let Some(namespace) = namespace {
        reader.list_other_pods(&format!("metadata.namespace!={namespace}"));
    }
    Ok(())
}

/// It only sharpens the comparison, so one that cannot be read is done without.
fn installed_policy(cluster: &ClusterOptions) -> Option<PolicySet> {
    if cluster.is_offline() {
        return None;
    }
    let install = Install::in_cluster(&*cluster.sources.connect().ok()?).ok()??;
    Some(load::load(&install.sources).ok()?.set)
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
