//! The flags of `pending`, and what it reads.

use super::text;
use crate::cli::args::{Args, Command};
use crate::cli::output::{CommandError, usage};
use crate::commands::flags::inputs::{self, ClusterOptions, PodSource, ReportFormat};
use crate::commands::flags::{scope, sources};
use crate::commands::report::json::print_json;
use crate::commands::status::{self, Answer};
use crate::kube::meta::kind::Kind;
use crate::preview::admission::AdmissionChain;
use crate::preview::diagnosis::{self, Diagnosis, Scope};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Selection, SnapshotReader, WITHOUT_REVISIONS};
use crate::system::os;

pub const COMMAND: Command = Command {
    name: "pending",
    summary: "List the pods that were never made, wait for a node or do not start, with the cause and what to do",
    operands: "[FILE...]",
    details: "Reads the live cluster: the context's namespace, that of -n, or with -A all. It only needs to read, and\n\
              podberth need not be installed. A snapshot, a dump or other FILEs take the cluster's place.\n\
              Exits 1 if anything is stuck, or was not judged.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        &[
            inputs::ALL_NAMESPACES,
            inputs::SELECTOR,
            inputs::AUTOSCALED,
            inputs::FULL,
            inputs::OUTPUT,
        ],
    ],
    run: |args| status::of(run(args)?),
};

fn run(args: &Args) -> Result<Answer, CommandError> {
    let mut cluster = ClusterOptions::parse(args)?;
    let format = ReportFormat::parse(args)?;
    let mut scope = Scope {
        namespace: cluster.namespace.clone(),
        labels: inputs::selector(args)?,
    };
    os::tune_allocator();
    let source = cluster.pod_source(args)?;
    let policies = cluster.policies_if_any()?;
    let mut reader = cluster.open(source.connect(), &[&policies.set])?;
    if args.has(inputs::ALL_NAMESPACES) {
        scope.namespace = None;
    } else if let PodSource::Cluster = source {
        scope.namespace = Some(reader.snapshot.namespace.clone());
    }
    let namespace = scope.namespace.as_deref().unwrap_or_default();
    match &source {
        PodSource::Cluster => list_suspects(&mut reader, namespace)?,
        PodSource::Files(paths) => {
            cluster.read_input(&mut reader, paths, scope.namespace.as_deref())?
        }
    }
    let read = reader.snapshot.read;
    status::require_input(read)?;
    if !namespace.is_empty() {
        scope::require_namespace(&reader.snapshot, namespace)?;
    }
    if let PodSource::Files(_) = source {
        reader.list_owners()?;
    }
    if diagnosis::has_starting_pods(&reader.snapshot) {
        reader.list_events(namespace, Selection::POD_WARNINGS)?;
    }
    let mut diagnosis;
    if diagnosis::may_be_stuck(&reader.snapshot) {
        reader.list_other_pods("spec.nodeName!=")?;
        reader.list_events(namespace, Selection::FAILED_CREATES)?;
        let snapshot = cluster.finish(reader)?;
        let chain = AdmissionChain::new(&snapshot, &policies.set);
        diagnosis = diagnosis::diagnose(&Scheduler::new(&snapshot), chain, &scope)?;
        if !diagnosis.stuck.is_empty() {
            diagnosis.not_judged.extend(policies.unjudged);
        }
    } else {
        inputs::print_notes(&reader.snapshot);
        diagnosis = Diagnosis::with_nothing_stuck(&reader.snapshot, &scope);
    }
    match format {
        ReportFormat::Text => text::print(
            &diagnosis,
            scope.namespace.as_deref(),
            args.has(inputs::FULL),
        )?,
        ReportFormat::Json => print_json(&diagnosis)?,
    }
    Ok(Answer {
        read,
        findings: diagnosis.stuck.len() + diagnosis.not_judged.len(),
    })
}

/// On a healthy cluster these two lists are all that is read.
fn list_suspects(reader: &mut SnapshotReader, namespace: &str) -> Result<(), CommandError> {
    if reader.snapshot.client().is_none() {
        return Err(usage("no pods: give a file, or a cluster"));
    }
    let within = Selection::within(namespace);
    reader.list(
        Kind::Pod,
        Selection {
            fields: "status.phase=Pending",
            ..within
        },
        Role::Input,
    )?;
    reader.list_workloads(
        Selection {
            labels: WITHOUT_REVISIONS,
            ..within
        },
        Role::Input,
    )?;
    Ok(())
}
