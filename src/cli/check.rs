//! `podberth check`

use std::collections::BTreeSet;

use super::args::{Args, Command, Flag};
use super::terminal::{Report, Style};
use super::{Outcome, diagnose, print, sources, world};
use crate::document::{Json, to_yaml};
use crate::policy::grammar::POLICY;
use crate::policy::load::Loaded;
use crate::preview::needs::Needs;
use crate::preview::world::NODES;
use crate::preview::{counted, lint, schema};
use crate::runtime::origins::Origin;

pub const COMMAND: Command = Command {
    name: "check",
    summary: "Load a policy, warn of likely mistakes, and list what it needs from the cluster",
    operands: "[PATH...]",
    details: "A PATH is the same as --policy PATH. Errors go to stderr as file:line:column, with exit status 2.\n\
              Given Nodes, it also warns of tolerations and selectors that fit none of them.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        &[
            world::OFFLINE,
            Flag("--strict", "Exit 1 if there are warnings."),
            Flag("--print", "Print every source as a native policy."),
            Flag(
                "--schema",
                "Print the policy language's JSON Schema, for editors.",
            ),
            world::OUTPUT,
        ],
    ],
    run,
};

fn run(args: &Args) -> Result<Outcome, String> {
    if args.has("--schema") {
        return print(&schema::policy().pretty()).map(|()| Outcome::Success);
    }
    let wants_json = world::wants_json(args)?;
    let mut origins = sources::origins(args)?;
    origins.extend(args.operands.iter().map(|path| Origin::Policy(path.into())));
    let Loaded {
        set,
        documents,
        mut warnings,
    } = sources::load(&sources::read(&origins)?)?;
    let mut world = world::open(args, false)?;
    world.list(NODES);
    world::print_notes(&mut world);
    warnings.extend(lint::warnings(&set, &world.nodes()));
    let needs = Needs::of([&set]);
    if args.has("--print") {
        warnings.iter().for_each(|warning| diagnose(warning));
        let documents = documents.iter().map(|document| POLICY.convert(document));
        match wants_json || !cfg!(feature = "yaml") {
            true => print(&documents.map(|json| json.pretty()).collect::<String>())?,
            false => print(
                &documents
                    .map(|json| to_yaml(&json))
                    .collect::<Vec<_>>()
                    .join("---\n"),
            )?,
        }
    } else if wants_json {
        print(&to_json(set.rules().len(), &warnings, &needs).pretty())?;
    } else {
        print_text(set.rules().len(), &warnings, &needs)?;
    }
    Ok(Outcome::finding_if(
        args.has("--strict") && !warnings.is_empty(),
    ))
}

fn print_text(rules: usize, warnings: &[String], needs: &Needs) -> Result<(), String> {
    let mut report = Report::new();
    warnings
        .iter()
        .for_each(|warning| report.line(Style::Yellow, warning));
    report.line(
        Style::Plain,
        &format!(
            "{} loaded, {}",
            counted(rules, "rule"),
            counted(warnings.len(), "warning")
        ),
    );
    let join = |words: &BTreeSet<&str>| words.iter().copied().collect::<Vec<_>>().join(", ");
    report.heading("RBAC");
    let rights = needs.rights.iter().map(|((group, resource), verbs)| {
        (
            Style::Plain,
            vec![
                format!("{resource}.{group}")
                    .trim_end_matches('.')
                    .to_owned(),
                join(verbs),
            ],
        )
    });
    report.table(&rights.collect::<Vec<_>>());
    report.heading("Registrations");
    let registrations = needs
        .registrations
        .iter()
        .map(|((path, resource), operations)| {
            (
                Style::Plain,
                vec![
                    (*path).to_owned(),
                    resource.clone(),
                    join(operations),
                    demands(path, needs).to_owned(),
                ],
            )
        });
    report.table(&registrations.collect::<Vec<_>>());
    if needs.registrations.is_empty() {
        report.line(Style::Plain, "  none");
    }
    report.finish()
}

fn demands(path: &str, needs: &Needs) -> &'static str {
    match path {
        "/mutate" if needs.has_side_effects => "sideEffects: NoneOnDryRun",
        "/validate" if needs.must_fail_closed => "failurePolicy: Fail, and no opt-in label",
        _ => "",
    }
}

fn to_json<'n>(rules: usize, warnings: &'n [String], needs: &'n Needs) -> Json<'n> {
    let rights = needs.rights.iter().map(|((group, resource), verbs)| {
        Json::object([
            ("apiGroups", Json::array([*group])),
            ("resources", Json::array([*resource])),
            ("verbs", Json::array(verbs.iter().copied())),
        ])
    });
    let registrations = needs
        .registrations
        .iter()
        .map(|((path, resource), operations)| {
            let operations = Json::array(operations.iter().copied());
            Json::object([
                ("path", (*path).into()),
                ("resource", resource.as_str().into()),
                ("operations", operations),
                ("note", demands(path, needs).into()),
            ])
        });
    Json::object([
        ("rules", rules.into()),
        ("warnings", Json::array(warnings.iter().map(String::as_str))),
        ("rbac", Json::array(rights)),
        ("registrations", Json::array(registrations)),
    ])
}
