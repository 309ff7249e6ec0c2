//! The flags and inputs that `mutate`, `explain`, `plan`, `check` and `test` share.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::args::{Args, Flag};
use super::{diagnose, sources};
use crate::cluster::client;
use crate::cluster::objects::flatten;
use crate::document::{Node, Position, quoted};
use crate::kube::owner::WORKLOADS;
use crate::preview::stream;
use crate::preview::world::World;
use crate::runtime::files;

pub const OFFLINE: Flag = Flag(
    "--offline",
    "Ask no cluster. Otherwise KUBECONFIG is used, if it is set and there is no --objects.",
);

pub const FLAGS: &[Flag] = &[
    OFFLINE,
    Flag(
        "-n, --namespace NAME",
        "For objects that name none. Default: the context's, or default.",
    ),
    Flag(
        "--as USER",
        "Who creates the pods. Default: their controller.",
    ),
    Flag("--as-group GROUP", "A group of that user. Repeatable."),
];

pub const OUTPUT: Flag = Flag("-o, --output FORMAT", "text (default) or json.");

const SHORT_NAMES: [(&str, &str); 7] = [
    ("po", "Pod"),
    ("deploy", "Deployment"),
    ("rs", "ReplicaSet"),
    ("sts", "StatefulSet"),
    ("ds", "DaemonSet"),
    ("cj", "CronJob"),
    ("rc", "ReplicationController"),
];

/// A file's documents, or an object from the cluster.
pub struct Input {
    pub name: String,
    pub documents: Vec<Node>,
}

pub fn wants_json(args: &Args) -> Result<bool, String> {
    Ok(args.choice("--output", &["text", "json"])? == "json")
}

pub fn open(args: &Args, needs_cluster: bool) -> Result<World, String> {
    let is_implied = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
        && !args.has("--objects");
    open_with(args, needs_cluster || is_implied)
}

/// With no cluster but one that a flag names: a test must not depend on the environment.
pub fn open_as_told(args: &Args) -> Result<World, String> {
    open_with(args, false)
}

fn open_with(args: &Args, is_live_by_default: bool) -> Result<World, String> {
    let mut world = World::default();
    if !args.has("--offline") {
        world.cluster.live = sources::live(args, is_live_by_default)?;
    }
    args.all("--objects")
        .try_for_each(|path| world.read_objects(path.as_ref()))?;
    let of_context = world
        .cluster
        .live
        .as_ref()
        .and_then(|live| live.client.default_namespace());
    world.namespace = args
        .value("--namespace")
        .or(of_context)
        .unwrap_or("default")
        .to_owned();
    if args.has("--as") || args.has("--as-group") {
        let groups = args.all("--as-group").map(str::to_owned).collect();
        world.user = Some((args.value("--as").unwrap_or("someone").to_owned(), groups));
    }
    world.list_classes();
    Ok(world)
}

pub fn print_notes(world: &mut World) {
    world
        .take_notes()
        .iter()
        .for_each(|note| diagnose(&format!("note: {note}")));
}

/// The operands, or standard input, with the namespaces, nodes and owners in them made known.
pub fn open_with_inputs(args: &Args) -> Result<(World, Vec<Input>), String> {
    if args.operands.is_empty() && std::io::stdin().is_terminal() {
        return Err("give a file, or pipe manifests in".to_owned());
    }
    let mut world = open(
        args,
        args.operands
            .iter()
            .any(|operand| live_object(operand).is_some()),
    )?;
    let mut inputs = Vec::new();
    for operand in args
        .operands
        .iter()
        .map(String::as_str)
        .chain(args.operands.is_empty().then_some("-"))
    {
        match live_object(operand) {
            Some(object) => inputs.push(Input {
                name: operand.to_owned(),
                documents: vec![fetch(&world, object)?],
            }),
            None => {
                let read = |path: PathBuf| {
                    Ok::<_, String>(Input {
                        documents: stream::documents(&path)?,
                        name: files::name(&path),
                    })
                };
                inputs.extend(
                    files::expand(operand.as_ref())?
                        .into_iter()
                        .map(read)
                        .collect::<Result<Vec<_>, _>>()?,
                );
            }
        }
    }
    for input in &inputs {
        let learnt = input
            .documents
            .iter()
            .flat_map(flatten)
            .try_for_each(|(node, kind)| world.learn_if_useful(node, kind));
        world.note_if_empty(&input.name, input.documents.len());
        learnt.map_err(|problem| problem.in_file(&input.name))?;
    }
    Ok((world, inputs))
}

/// API version, plural and name, for `pod/NAME` and the like. A file of that name comes first.
fn live_object(operand: &str) -> Option<[&str; 3]> {
    let is_a_path = Path::new(operand).exists() || files::is_document(operand.as_ref());
    let (word, name) = operand
        .split_once('/')
        .filter(|(_, name)| !is_a_path && !name.is_empty())?;
    let word = word.split('.').next()?;
    let kind = SHORT_NAMES
        .iter()
        .find(|(short, _)| *short == word)
        .map_or(word, |(_, kind)| kind);
    let kinds = WORKLOADS
        .iter()
        .map(|workload| [workload.kind, workload.api_version, workload.plural])
        .chain([["Pod", "v1", "pods"]]);
    let [_, api_version, plural] = kinds
        .into_iter()
        .find(|[known, _, plural]| known.eq_ignore_ascii_case(kind) || *plural == kind)?;
    Some([api_version, plural, name])
}

fn fetch(world: &World, [api_version, plural, name]: [&str; 3]) -> Result<Node, String> {
    let live = world
        .cluster
        .live
        .as_ref()
        .ok_or_else(|| format!("{plural}/{name} needs a cluster"))?;
    let path = client::path(api_version, &world.namespace, plural, name);
    let found = live
        .client
        .get(&path, Instant::now() + Duration::from_secs(15))
        .map_err(|error| format!("{plural}/{name}: {error}"))?;
    let object = found.ok_or_else(|| {
        format!(
            "{plural}/{name} is not in namespace {}; -n names another",
            quoted(&world.namespace)
        )
    })?;
    Ok(Node::from_json(Position::START, &object))
}
