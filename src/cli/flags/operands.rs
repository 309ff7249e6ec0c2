//! What `explain` and `mutate` are given: files, or live objects as kubectl spells them.

use std::io::IsTerminal;
use std::path::Path;

use super::args::Args;
use super::inputs::{self, ClusterOptions, Connect};
use crate::cli::error::{CommandError, usage};
use crate::cluster::{self, Client, Detail, ListError, ListQuery, ListRetry, address};
use crate::document::{Node, Position, View, quoted};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::objects::{self, Manifest};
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

/// A file's documents, or objects from the cluster.
pub struct Input {
    pub name: String,
    pub documents: Vec<Node>,
}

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
) -> Result<(SnapshotReader, Vec<Input>), CommandError> {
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
    let client = |what: &str| {
        client
            .as_deref()
            .ok_or_else(|| usage(format!("{what} needs a cluster")))
    };
    let mut inputs = Vec::new();
    for operand in operands {
        match operand {
            Operand::Named(kind, name) => {
                let what = format!("{}/{name}", kind.api().plural);
                let documents = vec![get(client(&what)?, kind, &namespace, name, &what)?];
                inputs.push(Input {
                    name: what,
                    documents,
                });
            }
            Operand::Every(kind) => {
                let name = kind.api().plural.to_owned();
                let documents = list(
                    client(&name)?,
                    kind,
                    &namespace,
                    &inputs::selector(args)?.to_string(),
                )?;
                inputs.push(Input { name, documents });
            }
            Operand::File(path) => {
                for path in files::expand(path.as_ref())? {
                    let (documents, notes) = objects::read_whole(&path)?;
                    reader.snapshot.notes.extend(notes);
                    inputs.push(Input {
                        name: files::name(&path),
                        documents,
                    });
                }
            }
        }
    }
    let selector = inputs::selector(args)?;
    for Input { name, documents } in &inputs {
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

fn get(
    client: &Client,
    kind: Kind,
    namespace: &str,
    name: &str,
    what: &str,
) -> Result<Node, CommandError> {
    match client.read_object(&address::of(kind, namespace, name)) {
        Ok(Some(object)) => Ok(Node::from_json(Position::START, &object)),
        Ok(None) => Err(usage(format!(
            "{what} is not in namespace {}; -n names another",
            quoted(namespace)
        ))),
        Err(error) => Err(CommandError::Api(what.to_owned(), error)),
    }
}

fn list(
    client: &Client,
    kind: Kind,
    namespace: &str,
    labels: &str,
) -> Result<Vec<Node>, CommandError> {
    let query = ListQuery {
        path: &address::of(kind, namespace, ""),
        labels,
        fields: "",
        detail: Detail::Whole,
        retry: ListRetry::Persistent,
    };
    let mut objects = Vec::new();
    let listed = cluster::list(client, query, |text| {
        let mut object = View::Whole.read(text).map_err(usage)?;
        object.set("apiVersion", kind.api().api_version.into());
        object.set("kind", kind.name().into());
        objects.push(Node::from_json(Position::START, &object));
        Ok(())
    });
    let plural = kind.api().plural;
    match listed {
        Ok(()) if objects.is_empty() => Err(usage(format!(
            "no {plural} are found in namespace {}; -n names another",
            quoted(namespace)
        ))),
        Ok(()) => Ok(objects),
        Err(ListError::Api(error)) => Err(CommandError::Api(
            format!("{plural} cannot be listed"),
            error,
        )),
        Err(ListError::Item(error)) => Err(error),
    }
}
