//! The flags of `resilience`, and what it reads.

use super::{document, prometheus};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, print, usage};
use crate::commands::flags::inputs::{self, ClusterOptions, PodSource};
use crate::commands::flags::sources;
use crate::commands::plan::{self, question};
use crate::commands::report::json::print_json;
use crate::commands::report::{html, markdown, text};
use crate::commands::status::{self, Answer};
use crate::document::{Invalid, did_you_mean, quoted};
use crate::preview::scenario::verdict::{ScenarioKind, Verdict};
use crate::preview::scenario::{PolicySets, resilience};
use crate::preview::scheduler::Scheduler;
use crate::system::{files, os};

pub const COMMAND: Command = Command {
    name: "resilience",
    summary: "Show what the loss of each node and zone, each drain, and every autoscaler at its most would do",
    operands: "[FILE...]",
    details: "Reads the live cluster once, or else a snapshot or a dump. It only needs to read, and podberth need not be\n\
              installed. Exits 1 on any verdict but ok and launches, and if anything was not judged.",
    flags: &[
        sources::FLAGS,
        &[
            inputs::OFFLINE,
            inputs::ADMISSION_PLUGINS,
            sources::REQUEST_TIMEOUT,
            inputs::AUTOSCALED,
            inputs::FULL,
        ],
        &[
            question::SPOT,
            question::ADD,
            question::ADMISSION,
            ONLY,
            FAIL_ON,
            OUTPUT,
            METRICS_FILE,
        ],
    ],
    run: |args| status::of(run(args)?),
};

const ONLY: Flag = Flag(
    "--only LIST",
    "Only these kinds of scenario: node, zone, spot, drain, scale.",
);
const FAIL_ON: Flag = Flag(
    "--fail-on LIST",
    "Exit 1 only for these: down, blocked, degraded, atRisk, notJudged. With none, never.",
);
const OUTPUT: Flag = Flag(
    "-o, --output FORMAT",
    "text (default), json, markdown, html or prometheus.",
);
const METRICS_FILE: Flag = Flag(
    "--metrics-file PATH",
    "Also write what -o prometheus prints to this file.",
);

/// Who the report is for.
#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
    Prometheus,
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let formats = [
        ("text", Format::Text),
        ("json", Format::Json),
        ("markdown", Format::Markdown),
        ("html", Format::Html),
        ("prometheus", Format::Prometheus),
    ];
    let format = args.choice(OUTPUT, &formats)?;
    let kinds = listed(args, ONLY, "--only", &ScenarioKind::NAMED)?
        .unwrap_or(ScenarioKind::NAMED.map(|(_, it)| it).into());
    let mut fail_on = Some(Vec::new());
    if args.all(FAIL_ON) != ["none"] {
        fail_on = listed(args, FAIL_ON, "--fail-on", &Verdict::NAMED)?;
    }
    let (question, new_nodes) = question::parse(args)?;
    os::tune_allocator();
    let mut cluster = ClusterOptions::parse(args)?;
    let mut source = PodSource::Files(Vec::new());
    if !args.operands.is_empty()
        || cluster.sources.objects.is_empty()
        || cluster.sources.names_a_cluster()
    {
        source = cluster.pod_source(args)?;
    }
    let policies = cluster.policies_if_any()?;
    let mut in_force = None;
    if matches!(source, PodSource::Cluster) || cluster.is_from_snapshot() {
        in_force = plan::installed_policy(&cluster)?;
    }
    let mut reader = cluster.open(
        source.connect(),
        &Vec::from_iter(
            [Some(&policies.set), in_force.as_ref()]
                .into_iter()
                .flatten(),
        ),
    )?;
    match &source {
        PodSource::Cluster => plan::read_cluster(&mut reader, None)?,
        PodSource::Files(paths) if paths.is_empty() => {}
        PodSource::Files(paths) => {
            cluster.read_input(&mut reader, paths, None)?;
            status::require_input(reader.snapshot.read)?;
            reader.list_other_pods("")?;
        }
    }
    reader.list_nodes()?;
    reader.take_as_cluster()?;
    if let PodSource::Files(_) = source {
        reader.list_owners()?;
    }
    new_nodes.add_to(&mut reader)?;
    reader.list_for_plan()?;
    let snapshot = cluster.finish(reader)?;
    if snapshot.nodes.is_empty() {
        return Err(usage(
            "no node is known; give a snapshot, or a cluster whose nodes can be listed",
        ));
    }
    let scheduler = Scheduler::new(&snapshot);
    let sets = PolicySets {
        policies: &policies.set,
        against: None,
        in_force: in_force.as_ref(),
    };
    let mut found = resilience::judge(&scheduler, sets, &question, &kinds)?;
    if found.scenarios.is_empty() {
        return Err(usage("--only: this cluster has no scenario of those kinds"));
    }
    found.not_judged.extend(policies.unjudged.clone());
    if let Some(path) = args.path(METRICS_FILE) {
        std::fs::write(&path, prometheus::text(&found, snapshot.now()))
            .map_err(files::unwritable(&path))?;
    }
    let document = || document::of(&found, args.has(inputs::FULL));
    match format {
        Format::Text => text::print(&document())?,
        Format::Json => print_json(&found)?,
        Format::Markdown => markdown::print(&document())?,
        Format::Html => html::print(&document())?,
        Format::Prometheus => print(&prometheus::text(&found, snapshot.now()))?,
    }
    let counts = |verdict: Verdict| {
        fail_on
            .as_ref()
            .map_or(verdict.is_finding(), |named| named.contains(&verdict))
    };
    let failing = found
        .scenarios
        .iter()
        .filter(|it| it.verdicts.iter().any(|it| counts(*it)))
        .count();
    Ok(Answer {
        read: snapshot.read,
        findings: failing + usize::from(counts(Verdict::NotJudged) && !found.not_judged.is_empty()),
    })
}

/// `None` without the flag.
fn listed<T: Copy>(
    args: &Args,
    flag: Flag,
    flag_name: &str,
    known: &[(&str, T)],
) -> Result<Option<Vec<T>>, Invalid> {
    let mut named = Vec::new();
    for name in args
        .all(flag)
        .iter()
        .flat_map(|it| it.split(','))
        .map(str::trim)
    {
        let Some((_, value)) = known.iter().find(|(own, _)| *own == name) else {
            let hint = did_you_mean(name, known.iter().map(|(own, _)| *own));
            return Err(Invalid(format!(
                "{flag_name} does not take {}{hint}",
                quoted(name)
            )));
        };
        named.push(*value);
    }
    Ok(args.has(flag).then_some(named))
}
