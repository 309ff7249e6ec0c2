//! `podberth check`

use serde::Serialize;

use super::flags::inputs::{self, ClusterOptions, Connect, ReportFormat};
use super::flags::installed::Install;
use super::flags::{sources, stdin};
use super::report::json::print_json;
use super::report::terminal::{Report, Style};
use super::report::words::counted;
use super::status::{self, Answer};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, diagnose, print};
use crate::config::origins::Origin;
use crate::document::write_yaml::to_yaml;
use crate::document::{FileProblem, Json, Node};
use crate::engine::Endpoint;
use crate::engine::needs::Needs;
use crate::engine::reads::Reads;
use crate::kube::admission::registration::Hook;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::lint::{self, schema};
use crate::policy::PolicySet;
use crate::policy::language::grammar::POLICY;
use crate::policy::load::{self, Loaded};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::{Snapshot, Unjudged};
use crate::preview::workload::Workload;

pub const COMMAND: Command = Command {
    name: "check",
    summary: "Load a policy, warn of likely mistakes, and list what it needs from the cluster",
    operands: "[PATH...]",
    details: "A PATH is the same as --policy PATH. With none, it checks what is piped in, or else the installed policy.\n\
              Errors go to stderr as file:line:column, with exit status 2.\n\
              Given Nodes, it also warns of tolerations and selectors that fit none of them.",
    flags: &[
        sources::FLAGS,
        &[inputs::OFFLINE, STRICT, PRINT, SCHEMA, inputs::OUTPUT],
    ],
    run: |args| status::of(run(args)?),
};

const STRICT: Flag = Flag("--strict", "Exit 1 if there are warnings.");
const PRINT: Flag = Flag("--print", "Print every source as a native policy.");
const SCHEMA: Flag = Flag(
    "--schema",
    "Print the policy language's JSON Schema, for editors.",
);

/// The flags of `check`.
struct CheckOptions {
    cluster: ClusterOptions,
    format: ReportFormat,
    strict: bool,
    prints_policies: bool,
    prints_schema: bool,
}

/// What `check` finds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CheckReport {
    rules: usize,
    warnings: Vec<String>,
    rbac: Vec<RbacRule>,
    registrations: Vec<Registration>,
    digest: String,
    /// What `serve` has to be run with.
    flags: Vec<NeededFlag>,
    /// Whether `/validate` would have nothing to do.
    mutate_only: bool,
}

/// A flag of `serve`, and why the policy needs it.
#[derive(Serialize)]
struct NeededFlag {
    flag: &'static str,
    reason: String,
}

/// As a ClusterRole spells it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RbacRule {
    api_groups: [&'static str; 1],
    resources: [&'static str; 1],
    verbs: Vec<&'static str>,
}

/// Requests that an endpoint has to be sent.
#[derive(Serialize)]
struct Registration {
    path: String,
    resource: String,
    operations: Vec<&'static str>,
    note: &'static str,
}

impl CheckOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        let mut cluster = ClusterOptions::parse(args)?;
        cluster
            .sources
            .policies
            .extend(args.operands.iter().map(|path| Origin::Policy(path.into())));
        if cluster.sources.policies.is_empty()
            && !args.has(SCHEMA)
            && !cluster.sources.names_a_cluster()
        {
            if stdin::has_input() {
                cluster.sources.policies.push(Origin::Policy("-".into()));
            } else {
                stdin::refuse_empty_pipe("to check the installed policy, add </dev/null")?;
            }
        }
        Ok(Self {
            cluster,
            format: ReportFormat::parse(args)?,
            strict: args.has(STRICT),
            prints_policies: args.has(PRINT),
            prints_schema: args.has(SCHEMA),
        })
    }
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let options = CheckOptions::parse(args)?;
    if options.prints_schema {
        print(&schema::policy().pretty())?;
        // The grammar is its input.
        return Ok(Answer {
            read: 1,
            findings: 0,
        });
    }
    let install = options.cluster.install()?;
    let Loaded {
        set,
        documents,
        mut warnings,
    } = load::load(&install.sources)?;
    let mut reader = options.cluster.open(Connect::IfInEnvironment, &[&set])?;
    reader.list_classes()?;
    reader.list_nodes()?;
    if options.cluster.sources.policies.is_empty() {
        reader.get_registrations()?;
    }
    let snapshot = reader.finish();
    inputs::print_notes(&snapshot);
    warnings.extend(lint::warnings(&set, &snapshot));
    let mut warnings: Vec<String> = warnings.iter().map(FileProblem::to_string).collect();
    let needs = Needs::of([&set]);
    if install.lacks("--split-fallback")
        && let Some(rule) = &needs.fallback
    {
        warnings.push(format!("warning: the fallback of rule \"{rule}\" cannot act, as the install lacks components/split-fallback"));
    }
    warnings.extend(cluster_warnings(&needs, &install, &snapshot)?);
    for Unjudged { object, reason, .. } in snapshot
        .unjudged
        .iter()
        .filter(|it| it.unread == Some(Kind::Node))
    {
        warnings.push(format!("warning: {object} are not checked: {reason}"));
    }
    warnings.extend(
        install
            .deployment
            .and_then(|deployment| why_unschedulable(deployment, &snapshot)),
    );
    if options.prints_policies {
        for warning in &warnings {
            diagnose(warning);
        }
        print_policies(&documents, options.format)?;
    } else {
        let report = CheckReport::of(&set, &needs, warnings.clone());
        match options.format {
            ReportFormat::Text => report.print()?,
            ReportFormat::Json => print_json(&report)?,
        }
    }
    Ok(Answer {
        read: install.sources.len(),
        findings: if options.strict { warnings.len() } else { 0 },
    })
}

/// What the cluster's version lacks, and webhooks that the API server cannot call.
fn cluster_warnings(
    needs: &Needs,
    install: &Install,
    snapshot: &Snapshot,
) -> Result<Vec<String>, CommandError> {
    let Some(client) = snapshot.client() else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    match client.server_version() {
        Ok(version) => {
            found = needs.lacking_in(version, install.flag("--split").is_some());
        }
        Err(error) if error.is_forbidden() => {
            found.push(format!("the cluster's version is not checked: {error}"))
        }
        Err(error) => {
            return Err(CommandError(format!(
                "the cluster's version cannot be read: {error}"
            )));
        }
    }
    for kind in Kind::REGISTRATIONS {
        let hooks = snapshot.hooks.get(&kind).into_iter().flatten();
        found.extend(hooks.filter_map(Hook::missing_ca));
    }
    Ok(found.iter().map(|it| format!("warning: {it}")).collect())
}

/// A warning, if podberth's own pods fit no node.
fn why_unschedulable(deployment: Json<'static>, snapshot: &Snapshot) -> Option<String> {
    let own = Workload::of(
        Kind::Workload(WorkloadKind::Deployment),
        deployment,
        snapshot,
    )?;
    let scheduler = Scheduler::new(snapshot);
    let filters = own.filters(&own.pod, snapshot);
    if !scheduler.index.is_known() || !scheduler.feasible(&filters).is_empty() {
        return None;
    }
    let why = scheduler.why_no_node(&filters).reason;
    Some(format!(
        "{}: warning: podberth itself fits none of the nodes: {why}",
        own.title()
    ))
}

/// Prints each source as a native policy, in a form that this build can read back.
fn print_policies(documents: &[Node], format: ReportFormat) -> Result<(), CommandError> {
    let policies = documents.iter().map(|document| POLICY.convert(document));
    if format == ReportFormat::Json || !cfg!(feature = "yaml") {
        print(&policies.map(|json| json.pretty()).collect::<String>())
    } else {
        print(
            &policies
                .map(|json| to_yaml(&json))
                .collect::<Vec<_>>()
                .join("---\n"),
        )
    }
}

impl CheckReport {
    fn of(set: &PolicySet, needs: &Needs, warnings: Vec<String>) -> Self {
        let reads = Reads::of([set]);
        let mut rbac = Vec::new();
        for ((group, resource), verbs) in &reads.rights {
            rbac.push(RbacRule {
                api_groups: [group],
                resources: [resource],
                verbs: verbs.iter().copied().collect(),
            });
        }
        let mut registrations = Vec::new();
        for ((endpoint, resource), operations) in &needs.registrations {
            registrations.push(Registration {
                path: format!("/{}", endpoint.name()),
                resource: resource.clone(),
                operations: operations
                    .iter()
                    .map(|operation| operation.name())
                    .collect(),
                note: match endpoint {
                    Endpoint::Mutate if needs.has_side_effects => "sideEffects: NoneOnDryRun",
                    Endpoint::Validate if needs.must_fail_closed => {
                        "failurePolicy: Fail, and no opt-in label"
                    }
                    Endpoint::Mutate | Endpoint::Validate => "",
                },
            });
        }
        let mut flags = Vec::new();
        if let Some(rule) = &reads.receipts {
            let reason = format!(
                "without it, a pod that changes after rule \"{rule}\" has placed it can get two placements"
            );
            flags.push(NeededFlag {
                flag: "--receipts",
                reason,
            });
        }
        if needs.splits {
            flags.push(NeededFlag {
                flag: "--split",
                reason: "without it, a split's pods go to its first pool; components/split sets it"
                    .to_owned(),
            });
        }
        if needs.fallback.is_some() {
            flags.push(NeededFlag {
                flag: "--split-fallback",
                reason: "without it, a fallback only warns; components/split-fallback sets it"
                    .to_owned(),
            });
        }
        Self {
            digest: set.digest.clone(),
            flags,
            rules: set.rules().len(),
            warnings,
            mutate_only: needs
                .registrations
                .keys()
                .all(|(endpoint, _)| *endpoint == Endpoint::Mutate),
            rbac,
            registrations,
        }
    }

    fn print(&self) -> Result<(), CommandError> {
        let mut report = Report::new();
        for warning in &self.warnings {
            report.line(Style::Yellow, warning);
        }
        let rules = counted(self.rules, "rule");
        let warnings = counted(self.warnings.len(), "warning");
        report.line(Style::Plain, &format!("{rules} loaded, {warnings}"));

        report.heading("RBAC");
        let mut rows = Vec::new();
        for RbacRule {
            api_groups: [group],
            resources: [resource],
            verbs,
        } in &self.rbac
        {
            let dot = if group.is_empty() { "" } else { "." };
            rows.push((
                Style::Plain,
                vec![format!("{resource}{dot}{group}"), verbs.join(", ")],
            ));
        }
        report.table(&rows);

        report.heading("Registrations");
        let mut rows = Vec::new();
        for Registration {
            path,
            resource,
            operations,
            note,
        } in &self.registrations
        {
            rows.push((
                Style::Plain,
                vec![
                    path.clone(),
                    resource.clone(),
                    operations.join(", "),
                    (*note).to_owned(),
                ],
            ));
        }
        report.table(&rows);
        if rows.is_empty() {
            report.line(Style::Plain, "  none");
        } else if self.mutate_only {
            report.line(
                Style::Dim,
                "  Nothing needs /validate, so components/mutate-only will do.",
            );
        }
        if !self.flags.is_empty() {
            report.heading("Flags of serve");
            let cells =
                |it: &NeededFlag| (Style::Plain, vec![it.flag.to_owned(), it.reason.clone()]);
            report.table(&self.flags.iter().map(cells).collect::<Vec<_>>());
        }
        report.heading(&format!("Digest {}", self.digest));
        report.finish()
    }
}
