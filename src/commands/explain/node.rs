//! `explain node/NAME`: what is on a node, what is free, and why the pods that wait are not put there.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use crate::cli::output::{CommandError, usage};
use crate::commands::flags::inputs::{ClusterOptions, Connect, ReportFormat};
use crate::commands::plan::wording;
use crate::commands::report::json::print_json;
use crate::commands::report::terminal::{Report, Style};
use crate::commands::report::words::counted;
use crate::commands::status::Answer;
use crate::document::quoted;
use crate::kube::meta::kind::Kind;
use crate::preview::node_summary::NodeSummary;
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::Unjudged;
use crate::system::files;

/// As kubectl spells the kind.
const WORDS: [&str; 3] = ["node", "nodes", "no"];

/// The whole of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeReport {
    nodes: Vec<NodeSummary>,
    not_judged: BTreeSet<Unjudged>,
}

/// For `node/a node/b`, or `node a b`. A file of that name comes first.
pub fn names_in(operands: &[String]) -> Option<Vec<&str>> {
    let (first, rest) = operands.split_first()?;
    if Path::new(first).exists() || files::is_document(first.as_ref()) {
        return None;
    }
    if WORDS.contains(&&**first) && !rest.is_empty() {
        return Some(rest.iter().map(String::as_str).collect());
    }
    let mut names = Vec::new();
    for operand in operands {
        let (_, name) = operand
            .split_once('/')
            .filter(|(word, _)| WORDS.contains(word))?;
        names.push(name);
    }
    Some(names)
}

pub fn explain(
    cluster: &ClusterOptions,
    names: &[&str],
    format: ReportFormat,
) -> Result<Answer, CommandError> {
    let connect = if cluster.sources.objects.is_empty() {
        Connect::Always
    } else {
        Connect::IfInEnvironment
    };
    let mut reader = cluster.open(connect, &[])?;
    reader.list_all(Kind::Node)?;
    reader.list_other_pods("")?;
    if reader.snapshot.workloads.has_claims {
        reader.list_all(Kind::Claim)?;
    }
    let snapshot = cluster.finish(reader)?;
    let scheduler = Scheduler::new(&snapshot);
    let mut nodes = Vec::new();
    for name in names {
        let summary = NodeSummary::of(name, &scheduler);
        nodes.push(summary.ok_or_else(|| usage(format!("no node is named {}", quoted(name))))?);
    }
    let report = NodeReport {
        nodes,
        not_judged: snapshot.not_judged(|kind| kind == Kind::Pod || Kind::STORAGE.contains(&kind)),
    };
    match format {
        ReportFormat::Text => report.print()?,
        ReportFormat::Json => print_json(&report)?,
    }
    Ok(Answer {
        read: report.nodes.len(),
        findings: report.not_judged.len(),
    })
}

impl NodeReport {
    fn print(&self) -> Result<(), CommandError> {
        let mut report = Report::new();
        for node in &self.nodes {
            write_node(&mut report, node);
        }
        report.section("Not judged", &wording::unjudged(&self.not_judged));
        report.finish()
    }
}

fn write_node(report: &mut Report, node: &NodeSummary) {
    let pods = counted(node.workloads.iter().map(|it| it.pods).sum(), "pod");
    let cordon = if node.cordoned {
        ", and is cordoned"
    } else {
        ""
    };
    report.heading(&format!("Node {} has {pods}{cordon}", node.name));
    report.section("Taints", &node.taints);
    let mut rows = vec![(
        Style::Dim,
        ["RESOURCE", "REQUESTED", "ALLOCATABLE", "FREE"]
            .map(str::to_owned)
            .to_vec(),
    )];
    for it in &node.resources {
        let cells = [&it.name, &it.requested, &it.allocatable, &it.free];
        rows.push((Style::Plain, cells.map(String::clone).to_vec()));
    }
    report.heading("Room");
    report.table(&rows);
    for (heading, workloads) in [
        ("Its pods", &node.workloads),
        ("Pods that wait for a node", &node.waiting),
    ] {
        if !workloads.is_empty() {
            report.heading(heading);
        }
        for it in workloads {
            let why = it
                .reason
                .as_ref()
                .map(|why| format!(": {why}"))
                .unwrap_or_default();
            report.wrapped(
                Style::Plain,
                &format!("  {} ({}){why}", it.object, counted(it.pods, "pod")),
            );
        }
    }
}
