//! `podberth test`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::args::{Args, Command, Flag};
use super::terminal::{Report, Style};
use super::{Outcome, print, sources, world};
use crate::document::Json;
use crate::preview::case_update::update;
use crate::preview::cases::Case;
use crate::runtime::files;
use crate::runtime::origins::Origin;

pub const COMMAND: Command = Command {
    name: "test",
    summary: "Run test cases against a policy",
    operands: "PATH...",
    details: "A PATH is a file of cases, or a directory to search. A case has objects, a pod and what to expect:\n\n\
              \x20 policies: [spot.yaml]    # relative to the case; --policy and --preset take its place\n\
              \x20 objects: [{kind: Namespace, metadata: {name: batch, labels: {capacity: spot}}}]\n\
              \x20 pod: {metadata: {namespace: batch}, spec: {containers: [{name: a, image: a}]}}\n\
              \x20 expect:                  # any of fields, unchanged, denied, warnings and nodes\n\
              \x20   fields: {nodeSelector: {capacity: spot}}\n\n\
              Exits 1 if a case fails. It also lists the rules that no case covers.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        &[
            Flag(
                "--update",
                "Rewrite the \"expect\" of each failing case to what happens now.",
            ),
            world::OUTPUT,
        ],
    ],
    run,
};

/// Directories this deep are a loop of links.
const MAX_DEPTH: usize = 16;

struct Verdict {
    name: String,
    place: String,
    failures: Vec<String>,
    is_updated: bool,
}

/// Whether some case matched it, by the place and name of each rule.
type Coverage = BTreeMap<(String, usize, String), bool>;

fn run(args: &Args) -> Result<Outcome, String> {
    let wants_json = world::wants_json(args)?;
    let given = sources::origins(args)?;
    let (mut verdicts, mut coverage) = (Vec::new(), Coverage::new());
    for path in &args.operands {
        for file in search(path.as_ref(), 0)? {
            verdicts.extend(run_file(args, &file, &given, &mut coverage)?);
        }
    }
    if verdicts.is_empty() {
        return Err("no test case found; see podberth test --help".to_owned());
    }
    let uncovered: Vec<_> = coverage
        .into_iter()
        .filter(|(_, is_covered)| !is_covered)
        .map(|((file, line, id), _)| [id, format!("{file}:{line}")])
        .collect();
    let failed = verdicts
        .iter()
        .filter(|verdict| !verdict.failures.is_empty())
        .count();
    if wants_json {
        print(&to_json(&verdicts, failed, &uncovered).pretty())
    } else {
        print_text(&verdicts, failed, &uncovered)
    }?;
    Ok(Outcome::finding_if(failed > 0))
}

fn search(path: &Path, depth: usize) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok((depth == 0 || files::is_document(path))
            .then(|| path.to_owned())
            .into_iter()
            .collect());
    }
    let below = files::entries(path)?
        .into_iter()
        .filter(|_| depth < MAX_DEPTH)
        .map(|entry| search(&entry, depth + 1));
    below
        .collect::<Result<Vec<_>, _>>()
        .map(|found| found.concat())
}

fn run_file(
    args: &Args,
    file: &Path,
    given: &[Origin],
    coverage: &mut Coverage,
) -> Result<Vec<Verdict>, String> {
    let cases = Case::read_all(file)?;
    let (mut verdicts, mut updates) = (Vec::new(), Vec::new());
    for case in &cases {
        let place = format!("{}:{}", file.display(), case.node.at.line);
        let origins = if given.is_empty() {
            case.origins()?
        } else {
            given.to_vec()
        };
        if origins.is_empty() {
            return Err(format!(
                "{place}: no policy: name one under \"policies\" or \"presets\", or give --policy"
            ));
        }
        let policies = sources::policies(&origins)?.set;
        let run = case.run(&policies, &mut world::open_as_told(args)?)?;
        for rule in policies.rules().into_iter().filter(|rule| !rule.is_group()) {
            let matched = run
                .trial
                .steps
                .iter()
                .any(|(number, _, outcome, _)| *number == rule.number && outcome.is_match());
            *coverage
                .entry((
                    rule.place.file.to_string(),
                    rule.place.at.line,
                    rule.id.clone(),
                ))
                .or_default() |= matched;
        }
        let mut failures = case.failures(&run);
        let is_updated = args.has("--update") && !failures.is_empty();
        if is_updated {
            updates.push((case, case.recorded(&run)));
            failures.clear();
        }
        verdicts.push(Verdict {
            name: case.node.get("name").text().to_owned(),
            place,
            failures,
            is_updated,
        });
    }
    if updates.is_empty() {
        Ok(verdicts)
    } else {
        update(file, &updates).map(|()| verdicts)
    }
}

fn print_text(
    verdicts: &[Verdict],
    failed: usize,
    uncovered: &[[String; 2]],
) -> Result<(), String> {
    let mut report = Report::new();
    for Verdict {
        name,
        place,
        failures,
        is_updated,
    } in verdicts
    {
        let (style, word) = match (failures.is_empty(), is_updated) {
            (false, _) => (Style::Red, "FAIL"),
            (true, true) => (Style::Yellow, "updated"),
            (true, false) => (Style::Plain, "ok"),
        };
        report.line(style, &format!("{word:7} {place} {name}"));
        failures.iter().for_each(|line| report.change(8, line));
    }
    if !uncovered.is_empty() {
        report.heading("Rules that no case covers");
        report.table(
            &uncovered
                .iter()
                .map(|rule| (Style::Yellow, rule.to_vec()))
                .collect::<Vec<_>>(),
        );
    }
    report.heading(&format!(
        "{} passed, {failed} failed",
        verdicts.len() - failed
    ));
    report.finish()
}

fn to_json<'v>(verdicts: &'v [Verdict], failed: usize, uncovered: &'v [[String; 2]]) -> Json<'v> {
    let cases = verdicts.iter().map(|verdict| {
        Json::object([
            ("name", verdict.name.as_str().into()),
            ("place", verdict.place.as_str().into()),
            ("passed", verdict.failures.is_empty().into()),
            ("updated", verdict.is_updated.into()),
            (
                "failures",
                Json::array(verdict.failures.iter().map(String::as_str)),
            ),
        ])
    });
    Json::object([
        ("cases", Json::array(cases)),
        (
            "uncoveredRules",
            Json::array(uncovered.iter().map(|[id, _]| id.as_str())),
        ),
        ("passed", (verdicts.len() - failed).into()),
        ("failed", failed.into()),
    ])
}
