//! The flags of `pending`, and what it reads.

use super::text;
use crate::cli::error::{CommandError, Status, usage};
use crate::cli::flags::args::{Args, Command};
use crate::cli::flags::inputs::{self, ClusterOptions, Connect, ReportFormat};
use crate::cli::flags::sources;
use crate::cli::report::output::print_json;
use crate::controller::UNBOUND;
use crate::kube::meta::kind::Kind;
use crate::preview::admission::AdmissionChain;
use crate::preview::diagnosis::{self, Diagnosis, Scope};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Selection, SnapshotReader, WITHOUT_REVISIONS};
use crate::system::os;

pub const COMMAND: Command = Command {
    name: "pending",
    summary: "List the pods that wait for a node or were never made, with the cause and what to do",
    operands: "[FILE...]",
    details: "Reads the live cluster: the context's namespace, that of -n, or with -A all. It only needs to read, and\n\
              podberth need not be installed. FILEs, or standard input, take the cluster's place.\n\
              Exits 1 if anything is stuck.",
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
    run,
};

fn run(args: &Args) -> Result<Status, CommandError> {
    let cluster = ClusterOptions::parse(args)?;
    let format = ReportFormat::parse(args)?;
    let mut scope = Scope {
        namespace: cluster.namespace.clone(),
        labels: inputs::selector(args)?,
    };
    os::tune_allocator();
    let policies = cluster.policies_if_any()?;
    let lists_pods = cluster.lists_pods(args);
    let mut reader = cluster.open(
        if lists_pods {
            Connect::Always
        } else {
            Connect::IfInEnvironment
        },
        &[&policies],
    )?;
    if args.has(inputs::ALL_NAMESPACES) {
        scope.namespace = None;
    } else if lists_pods {
        scope.namespace = Some(reader.snapshot.namespace.clone());
    }
    let namespace = scope.namespace.as_deref().unwrap_or_default();
    if lists_pods {
        list_suspects(&mut reader, namespace)?;
    } else {
        for operand in inputs::or_stdin(&args.operands) {
            reader.read(operand.as_ref(), Role::Input)?;
        }
    }
    let mut diagnosis = Diagnosis {
        not_judged: reader.snapshot.unjudged.clone(),
        ..Diagnosis::default()
    };
    if diagnosis::may_be_stuck(&reader.snapshot) {
        reader.list_other_pods("spec.nodeName!=");
        reader.list_failures(namespace);
        let snapshot = cluster.finish(reader);
        let scheduler = Scheduler::new(&snapshot);
        diagnosis = diagnosis::diagnose(
            &scheduler,
            AdmissionChain::new(&snapshot, &policies),
            &scope,
        )?;
    } else {
        inputs::print_notes(&reader.snapshot);
    }
    match format {
        ReportFormat::Text => text::print(
            &diagnosis,
            scope.namespace.as_deref(),
            args.has(inputs::FULL),
        )?,
        ReportFormat::Json => print_json(&diagnosis)?,
    }
    Ok(Status::finding_if(!diagnosis.stuck.is_empty()))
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
            fields: UNBOUND,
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
