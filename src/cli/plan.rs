//! `podberth plan`

use std::io::{self, IsTerminal};

use super::args::{Args, Command, Flag};
use super::error::{CommandError, Status};
use super::inputs::{self, Connect, WorldOptions};
use super::installed::Install;
use super::output::diagnose;
use super::plan_input::Surveyor;
use super::plan_report::PlanReport;
use super::{plan_text, sources};
use crate::config::origins::Origin;
use crate::document::{Invalid, did_you_mean, quoted};
use crate::policy::{PolicySet, load};
use crate::preview::stored::PolicySets;
use crate::preview::survey::Survey;
use crate::preview::tally::Fate;
use crate::preview::world::World;
use crate::system::os;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show what a policy would change across many pods, and whether they would run",
    operands: "[FILE...]",
    details: "Reads manifests or the output of `kubectl get -A -o json`, from FILEs or standard input.\n\
        With neither, it lists the live cluster: all of it, or what is in -n. With no policy, it uses the installed one.\n\
        Exits 1 when anything would change, or with --fail-on for those findings alone.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        &[
            AGAINST,
            AGAINST_PRESET,
            ALL_NAMESPACES,
            EXACT,
            FAIL_ON,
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
const ALL_NAMESPACES: Flag = Flag(
    "-A, --all-namespaces",
    "List the pods of every namespace, even with -n.",
);
const EXACT: Flag = Flag(
    "--exact",
    "Also report placement that a live pod has, and this policy would not give it.",
);
const FAIL_ON: Flag = Flag(
    "--fail-on LIST",
    "Any of denied, noNode, mustMove, changed, unplaced and notJudged, with commas.",
);
const OUTPUT: Flag = Flag(
    "-o, --output FORMAT",
    "text (default), json, markdown, or restart for kubectl's rollout commands.",
);

/// What `plan` was told.
struct PlanOptions {
    world: WorldOptions,
    against: Vec<Origin>,
    all_namespaces: bool,
    exact: bool,
    fail_on: Vec<Gate>,
    format: PlanFormat,
    files: Vec<String>,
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
enum Gate {
    Outcome(Fate),
    MustMove,
    Unplaced,
    NotJudged,
}

const GATES: [(&str, Gate); 6] = [
    ("denied", Gate::Outcome(Fate::Denied)),
    ("noNode", Gate::Outcome(Fate::NoNode)),
    ("mustMove", Gate::MustMove),
    ("changed", Gate::Outcome(Fate::Changed)),
    ("unplaced", Gate::Unplaced),
    ("notJudged", Gate::NotJudged),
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
            let Some((_, gate)) = GATES.iter().find(|(known, _)| *known == name) else {
                return Err(Invalid(format!(
                    "--fail-on does not take {}{}",
                    quoted(name),
                    did_you_mean(name, GATES.map(|(known, _)| known))
                )));
            };
            fail_on.push(*gate);
        }
        let formats = [
            ("text", PlanFormat::Text),
            ("json", PlanFormat::Json),
            ("markdown", PlanFormat::Markdown),
            ("restart", PlanFormat::Restart),
        ];
        Ok(Self {
            format: args.choice(OUTPUT, &formats)?,
            world: WorldOptions::parse(args)?,
            against: sources::origins(args, AGAINST, AGAINST_PRESET)?,
            all_namespaces: args.has(ALL_NAMESPACES),
            exact: args.has(EXACT),
            fail_on,
            files: args.operands.clone(),
        })
    }

    /// Whether the pods come from the cluster. With a flag that says so, stdin is left alone.
    fn lists_pods(&self) -> bool {
        if !self.files.is_empty() {
            return false;
        }
        if !self.all_namespaces && !self.world.sources.names_a_cluster() {
            return !inputs::has_piped_input();
        }
        if !io::stdin().is_terminal() {
            diagnose(
                "note: the cluster is being listed, and standard input is not read; `-` reads the pipe",
            );
        }
        true
    }
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = PlanOptions::parse(args)?;
    os::tune_allocator();
    let policies = options.world.policies()?;
    let mut against = None;
    if !options.against.is_empty() {
        against = Some(sources::load_aloud(
            &Install::among(sources::read(&options.against)?)?.sources,
        )?);
    }
    let lists_pods = options.lists_pods();
    let mut world = options.world.open(if lists_pods {
        Connect::Always
    } else {
        Connect::IfInEnvironment
    })?;
    world.list_nodes();
    world.heed_registrations();
    let installed = if lists_pods {
        installed_policy(&world)
    } else {
        None
    };
    let sets = PolicySets {
        policies: &policies,
        against: against.as_ref(),
        in_force: installed.as_ref(),
    };
    let mut surveyor = Surveyor::new(world, Survey::new(sets, options.exact));
    if !lists_pods {
        surveyor.read_files(&options.files)?;
    } else if options.all_namespaces {
        surveyor.read_cluster("")?;
    } else {
        surveyor.read_cluster(options.world.namespace.as_deref().unwrap_or_default())?;
    }
    let (survey, world) = surveyor.finish()?;
    let report = PlanReport::of(&survey, &world);
    match options.format {
        PlanFormat::Text => plan_text::print(&report)?,
        PlanFormat::Json => report.print_json()?,
        PlanFormat::Markdown => plan_text::print_markdown(&report)?,
        PlanFormat::Restart => report.print_restarts()?,
    }
    let fails = |gate: &Gate| match gate {
        Gate::Outcome(fate) => survey.tally.has(*fate),
        Gate::MustMove => survey.tally.total().must_move > 0,
        Gate::Unplaced => survey.tally.total().unplaced > 0,
        Gate::NotJudged => !world.unjudged.is_empty(),
    };
    Ok(Status::finding_if(if options.fail_on.is_empty() {
        survey.judge.has_effect
    } else {
        options.fail_on.iter().any(fails)
    }))
}

/// It only sharpens the comparison, so one that cannot be read is done without.
fn installed_policy(world: &World) -> Option<PolicySet> {
    let install = Install::in_cluster(&*world.client()?).ok()??;
    Some(load::load(&install.sources).ok()?.set)
}
