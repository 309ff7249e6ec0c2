//! `podberth test`

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::flags::inputs::{ClusterOptions, Connect};
use super::flags::sources;
use super::report::json::print_json;
use super::report::junit::{self, JunitCase};
use super::report::terminal::{Report, Style};
use super::status::{self, Answer};
use crate::cases::case::{Case, CaseResult};
use crate::cases::{expect, update};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, print, usage};
use crate::policy::PolicySet;
use crate::system::input;

pub const COMMAND: Command = Command {
    name: "test",
    summary: "Run test cases against a policy",
    operands: "PATH...",
    details: "A PATH is a file of cases, or a directory to search. A case has objects, a pod and what to expect:\n\n\
              \x20 policies: [spot.yaml]    # relative to the case; --policy and --preset take its place\n\
              \x20 objects: [{kind: Namespace, metadata: {name: batch, labels: {capacity: spot}}}]\n\
              \x20 pod: {metadata: {namespace: batch}, spec: {containers: [{name: a, image: a}]}}\n\
              \x20 expect:                  # any of fields, unchanged, denied, warnings, nodes and split\n\
              \x20   fields: {nodeSelector: {capacity: spot}}\n\n\
              Exits 1 if a case fails. It also lists the rules that no case covers.",
    flags: &[sources::FLAGS, &[UPDATE, OUTPUT]],
    run: |args| status::of(run(args)?),
};

const UPDATE: Flag = Flag(
    "--update",
    "Rewrite the \"expect\" of each failing case to what happens now.",
);

const OUTPUT: Flag = Flag("-o, --output FORMAT", "text (default), json or junit.");

/// Who the results are for.
#[derive(Clone, Copy)]
enum TestFormat {
    Text,
    Json,
    Junit,
}

/// The flags of `test`.
struct TestOptions {
    cluster: ClusterOptions,
    format: TestFormat,
    update: bool,
}

/// What `test` finds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TestReport {
    cases: Vec<CaseRow>,
    uncovered_rules: Vec<CoveredRule>,
    passed: usize,
    failed: usize,
}

/// How one case went.
#[derive(Serialize)]
struct CaseRow {
    name: String,
    place: String,
    passed: bool,
    updated: bool,
    failures: Vec<String>,
}

/// A rule, in a form that is the same however often its policy is loaded.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
struct CoveredRule {
    #[serde(skip)]
    file: String,
    #[serde(skip)]
    line: usize,
    id: String,
}

/// Whether some case matched each rule.
type Coverage = BTreeMap<CoveredRule, bool>;

fn run(args: &Args) -> Result<Answer, CommandError> {
    let options = TestOptions {
        format: args.choice(
            OUTPUT,
            &[
                ("text", TestFormat::Text),
                ("json", TestFormat::Json),
                ("junit", TestFormat::Junit),
            ],
        )?,
        cluster: ClusterOptions::parse(args)?,
        update: args.has(UPDATE),
    };
    let mut cases = Vec::new();
    let mut coverage = Coverage::new();
    for path in &args.operands {
        for file in input::search(path.as_ref())? {
            cases.extend(run_file(&file, &options, &mut coverage)?);
        }
    }
    if cases.is_empty() {
        return Err(usage("no test case found; see podberth test --help"));
    }
    coverage.retain(|_, is_covered| !*is_covered);
    let passed = cases.iter().filter(|case| case.passed).count();
    let report = TestReport {
        failed: cases.len() - passed,
        passed,
        cases,
        uncovered_rules: coverage.into_keys().collect(),
    };
    match options.format {
        TestFormat::Text => report.print()?,
        TestFormat::Json => print_json(&report)?,
        TestFormat::Junit => {
            let cases = report.cases.iter().map(|case| JunitCase {
                name: &case.name,
                place: &case.place,
                failures: &case.failures,
            });
            print(&junit::document(&cases.collect::<Vec<_>>()))?;
        }
    }
    Ok(Answer {
        read: report.cases.len(),
        findings: report.failed,
    })
}

fn run_file(
    file: &Path,
    options: &TestOptions,
    coverage: &mut Coverage,
) -> Result<Vec<CaseRow>, CommandError> {
    let cases = Case::read_all(file)?;
    let mut rows = Vec::new();
    let mut updates = Vec::new();
    for case in &cases {
        let policies = policies_for(case, options)?;
        let result = case.run(
            &policies,
            options.cluster.open(Connect::Never, &[&policies])?,
        )?;
        cover(coverage, &policies, &result);
        let mut failures = expect::failures(case.node.get("expect"), &result);
        let updated = options.update && !failures.is_empty();
        if updated {
            updates.push((case, expect::recorded(case.node.get("expect"), &result)));
            failures.clear();
        }
        rows.push(CaseRow {
            name: case.node.get("name").text().to_owned(),
            place: case.location(),
            passed: failures.is_empty(),
            updated,
            failures,
        });
    }
    if !updates.is_empty() {
        update::update(file, &updates)?;
    }
    Ok(rows)
}

/// Those on the command line, or else the case's own.
fn policies_for(case: &Case, options: &TestOptions) -> Result<PolicySet, CommandError> {
    let mut origins = options.cluster.sources.policies.clone();
    if origins.is_empty() {
        origins = case.origins()?;
    }
    if origins.is_empty() {
        let advice = "name one under \"policies\" or \"presets\", or give --policy";
        return Err(usage(format!("{}: no policy: {advice}", case.location())));
    }
    sources::policies(&origins)
}

fn cover(coverage: &mut Coverage, policies: &PolicySet, result: &CaseResult) {
    let matched: HashSet<usize> = result.admitted.matched_rules().collect();
    for rule in policies.rules() {
        if rule.is_group() {
            continue;
        }
        let key = CoveredRule {
            file: rule.location.file.to_string(),
            line: rule.location.at.line,
            id: rule.id.clone(),
        };
        *coverage.entry(key).or_default() |= matched.contains(&rule.number);
    }
}

impl TestReport {
    fn print(&self) -> Result<(), CommandError> {
        let mut report = Report::new();
        for case in &self.cases {
            let (style, word) = if !case.passed {
                (Style::Red, "FAIL")
            } else if case.updated {
                (Style::Yellow, "updated")
            } else {
                (Style::Plain, "ok")
            };
            report.line(style, &format!("{word:7} {} {}", case.place, case.name));
            for line in &case.failures {
                report.change(8, line);
            }
        }
        let mut rows = Vec::new();
        for CoveredRule { file, line, id } in &self.uncovered_rules {
            rows.push((Style::Yellow, vec![id.clone(), format!("{file}:{line}")]));
        }
        if !rows.is_empty() {
            report.heading("Rules that no case covers");
            report.table(&rows);
        }
        report.heading(&format!("{} passed, {} failed", self.passed, self.failed));
        report.finish()
    }
}
