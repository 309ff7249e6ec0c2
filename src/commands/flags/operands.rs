//! What `explain` and `mutate` are given: files, or live objects as kubectl spells them.

use std::io::IsTerminal;
use std::path::Path;

use super::inputs::{self, ClusterOptions, Connect};
use super::stored::Store;
use crate::cli::args::Args;
use crate::cli::output::{CommandError, usage};
use crate::commands::status;
use crate::document::quoted;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::selector::Selector;
use crate::objects::{self, FileDocuments, Manifest};
use crate::policy::PolicySet;
use crate::preview::snapshot::SnapshotReader;
use crate::preview::snapshot::stored_pod::Role;
use crate::system::files;

const SHORT_NAMES: [(&str, Kind); 7] = [
    ("po", Kind::Pod),
    ("deploy", Kind::Workload(WorkloadKind::Deployment)),
    ("rs", Kind::Workload(WorkloadKind::ReplicaSet)),
    ("sts", Kind::Workload(WorkloadKind::StatefulSet)),
    ("ds", Kind::Workload(WorkloadKind::DaemonSet)),
    ("cj", Kind::Workload(WorkloadKind::CronJob)),
    ("rc", Kind::Workload(WorkloadKind::ReplicationController)),
];

/// Where some of the input comes from.
enum Operand<'a> {
    File(&'a str),
    Named(Kind, &'a str),
    /// Those that `-l` selects, or else all in the namespace.
    Every(Kind),
}

/// The operands, or standard input. Their objects are in the reader too.
pub fn read(
    args: &Args,
    options: &ClusterOptions,
    policies: &PolicySet,
) -> Result<(SnapshotReader, Vec<FileDocuments>), CommandError> {
    let operands = parse(args)?;
    let is_live = operands
        .iter()
        .any(|operand| !matches!(operand, Operand::File(_)));
    let mut reader = options.open(
        if is_live {
            Connect::Always
        } else {
            Connect::IfInEnvironment
        },
        &[policies],
    )?;
    let namespace = reader.snapshot.namespace.clone();
    let client = reader.snapshot.client();
    let selector = inputs::selector(args)?;
    let store = |what: &str| match &client {
        Some(client) => Ok(Store::Cluster(client)),
        None if options.is_from_snapshot() => Ok(Store::Snapshot(&options.sources.objects)),
        None => Err(usage(format!("{what} needs a cluster"))),
    };
    let mut inputs = Vec::new();
    for operand in operands {
        match operand {
            Operand::Named(kind, name) => {
                let what = format!("{}/{name}", kind.api().plural);
                let documents =
                    store(&what)?.find(kind, &namespace, Some(name), &Selector::default())?;
                if documents.is_empty() {
                    return Err(usage(format!(
                        "{what} is not in namespace {}; -n names another",
                        quoted(&namespace)
                    )));
                }
                reader.snapshot.read += documents.len();
                inputs.push(FileDocuments {
                    name: what,
                    documents,
                });
            }
            Operand::Every(kind) => {
                let name = kind.api().plural.to_owned();
                let documents = store(&name)?.find(kind, &namespace, None, &selector)?;
                if documents.is_empty() {
                    return Err(usage(format!(
                        "no {name} are found in namespace {}; -n names another",
                        quoted(&namespace)
                    )));
                }
                reader.snapshot.read += documents.len();
                inputs.push(FileDocuments { name, documents });
            }
            Operand::File(path) => {
                let (files, reading) = objects::read_whole(path.as_ref())?;
                reader.record(reading, Role::Input);
                inputs.extend(files);
            }
        }
    }
    status::require_input(reader.snapshot.read)?;
    for FileDocuments { name, documents } in &inputs {
        for manifest in documents.iter().flat_map(Manifest::all_in) {
            let role = if manifest.matches(&selector) {
                Role::Input
            } else {
                Role::Background
            };
            reader
                .add(manifest, role)
                .map_err(|problem| problem.in_file(name))?;
        }
    }
    Ok((reader, inputs))
}

/// For `pod/NAME` and the like. A file of that name comes first.
pub fn live_object(operand: &str) -> Option<(Kind, &str)> {
    let (word, name) = operand.split_once('/')?;
    if name.is_empty() || is_a_file(operand) {
        return None;
    }
    Some((kind_named(word)?, name))
}

fn parse(args: &Args) -> Result<Vec<Operand<'_>>, CommandError> {
    if let Some((word, names)) = args.operands.split_first()
        && !word.contains('/')
        && !is_a_file(word)
        && let Some(kind) = kind_named(word)
    {
        if names.is_empty() {
            return Ok(vec![Operand::Every(kind)]);
        }
        return Ok(names
            .iter()
            .map(|name| Operand::Named(kind, name))
            .collect());
    }
    if args.operands.is_empty() && args.has(inputs::SELECTOR) {
        return Ok(vec![Operand::Every(Kind::Pod)]);
    }
    if args.operands.is_empty() && std::io::stdin().is_terminal() {
        return Err(usage("give a file, or pipe manifests in"));
    }
    let operand = |word| {
        live_object(word).map_or(Operand::File(word), |(kind, name)| {
            Operand::Named(kind, name)
        })
    };
    Ok(inputs::or_stdin(&args.operands)
        .into_iter()
        .map(operand)
        .collect())
}

fn is_a_file(operand: &str) -> bool {
    Path::new(operand).exists() || files::is_document(operand.as_ref())
}

/// The kind that kubectl would take this word for, such as `deploy` or `deployments.apps`.
fn kind_named(word: &str) -> Option<Kind> {
    let word = word.split('.').next()?;
    if let Some((_, kind)) = SHORT_NAMES.into_iter().find(|(short, _)| *short == word) {
        return Some(kind);
    }
    let mut kinds = WorkloadKind::ALL
        .map(Kind::Workload)
        .into_iter()
        .chain([Kind::Pod]);
    kinds.find(|kind| kind.name().eq_ignore_ascii_case(word) || kind.api().plural == word)
}
