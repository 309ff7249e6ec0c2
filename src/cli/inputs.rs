//! The flags and inputs that `mutate`, `explain`, `plan`, `check` and `test` share.

use std::io::{BufRead, IsTerminal};
use std::path::Path;
use std::time::Instant;

use super::args::{Args, Flag};
use super::error::{CommandError, usage};
use super::installed::Install;
use super::output::diagnose;
use super::sources;
use super::sources::Sources;
use crate::cluster::{address, kubeconfig};
use crate::document::{Invalid, Node, Position, quoted};
use crate::kube::controller::User;
use crate::kube::kind::{Kind, Workload};
use crate::objects;
use crate::objects::Manifest;
use crate::policy::PolicySet;
use crate::preview::PreviewError;
use crate::preview::world::{CALL_TIMEOUT, World};
use crate::system::files;

pub const OFFLINE: Flag = Flag(
    "--offline",
    "Ask no cluster. Otherwise KUBECONFIG is used, if it is set and there is no --objects.",
);
const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "For objects that name none. Default: the context's, or default.",
);
const AS: Flag = Flag(
    "--as USER",
    "Who creates the pods. Default: their controller.",
);
const AS_GROUP: Flag = Flag("--as-group GROUP", "A group of that user. Repeatable.");

pub const FLAGS: &[Flag] = &[OFFLINE, NAMESPACE, AS, AS_GROUP];
pub const OUTPUT: Flag = Flag("-o, --output FORMAT", "text (default) or json.");

const SHORT_NAMES: [(&str, Kind); 7] = [
    ("po", Kind::Pod),
    ("deploy", Kind::Workload(Workload::Deployment)),
    ("rs", Kind::Workload(Workload::ReplicaSet)),
    ("sts", Kind::Workload(Workload::StatefulSet)),
    ("ds", Kind::Workload(Workload::DaemonSet)),
    ("cj", Kind::Workload(Workload::CronJob)),
    ("rc", Kind::Workload(Workload::ReplicationController)),
];

/// Who a report is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReportFormat {
    Text,
    Json,
}

/// What a preview's world is made from.
pub struct WorldOptions {
    pub sources: Sources,
    offline: bool,
    pub namespace: Option<String>,
    user: Option<User>,
}

/// When a live cluster is asked, besides when a flag names one.
#[derive(Clone, Copy)]
pub enum Connect {
    /// A test must not depend on the environment.
    Never,
    IfInEnvironment,
    Always,
}

/// A file's documents, or an object from the cluster.
pub struct Input {
    pub name: String,
    pub documents: Vec<Node>,
}

impl ReportFormat {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        args.choice(OUTPUT, &[("text", Self::Text), ("json", Self::Json)])
    }
}

impl WorldOptions {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        let mut user = None;
        if args.has(AS) || args.has(AS_GROUP) {
            user = Some(User {
                name: args.value(AS).unwrap_or("someone".to_owned()),
                groups: args.all(AS_GROUP),
            });
        }
        Ok(Self {
            sources: Sources::parse(args)?,
            offline: args.has(OFFLINE),
            namespace: args.value(NAMESPACE),
            user,
        })
    }

    /// The policies that the flags name, or else those that the cluster runs.
    pub fn install(&self) -> Result<Install, CommandError> {
        if self.uses_installed_policy()
            && let Some(install) = Install::in_cluster(&self.sources.connect()?.client)?
        {
            diagnose("note: no policy is named, so the installed one is used");
            return Ok(install);
        }
        Install::among(sources::read(&self.sources.policies)?)
    }

    pub fn policies(&self) -> Result<PolicySet, CommandError> {
        sources::load_aloud(&self.install()?.sources)
    }

    fn uses_installed_policy(&self) -> bool {
        self.sources.policies.is_empty()
            && !self.offline
            && (self.sources.names_a_cluster() || !kubeconfig::default_paths().is_empty())
    }

    pub fn open(&self, connect: Connect) -> Result<World, CommandError> {
        let is_implied = match connect {
            Connect::Never => false,
            Connect::IfInEnvironment => {
                self.sources.objects.is_empty()
                    && std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
            }
            Connect::Always => true,
        };
        let mut world = World::default();
        let is_implied = is_implied
            || (!matches!(connect, Connect::Never)
                && self.sources.objects.is_empty()
                && self.uses_installed_policy());
        if !self.offline && (is_implied || self.sources.names_a_cluster()) {
            world.cluster.live = Some(self.sources.connect()?);
        }
        for path in &self.sources.objects {
            world.read_objects(path)?;
        }
        // A test case's objects are only those that it needs.
        if !matches!(connect, Connect::Never) {
            world.take_as_whole();
        }
        let of_context = world
            .cluster
            .live
            .as_ref()
            .and_then(|live| live.client.default_namespace());
        world.namespace = self
            .namespace
            .as_deref()
            .or(of_context)
            .unwrap_or("default")
            .to_owned();
        world.user = self.user.clone();
        world.list(Kind::PriorityClass);
        world.list(Kind::RuntimeClass);
        Ok(world)
    }

    /// The operands, or standard input, with the namespaces, nodes and owners in them made known.
    pub fn open_with_inputs(
        &self,
        operands: &[String],
    ) -> Result<(World, Vec<Input>), CommandError> {
        if operands.is_empty() && std::io::stdin().is_terminal() {
            return Err(usage("give a file, or pipe manifests in"));
        }
        let is_live = operands
            .iter()
            .any(|operand| live_object(operand).is_some());
        let mut world = self.open(if is_live {
            Connect::Always
        } else {
            Connect::IfInEnvironment
        })?;
        if operands
            .iter()
            .all(|operand| live_object(operand).is_some())
            && is_live
        {
            world.scope = world.namespace.clone();
        }
        let mut inputs = Vec::new();
        for operand in or_stdin(operands) {
            if let Some((kind, name)) = live_object(operand) {
                inputs.push(Input {
                    name: operand.to_owned(),
                    documents: vec![fetch(&world, kind, &world.namespace, name)?],
                });
                continue;
            }
            for path in files::expand(operand.as_ref())? {
                let (documents, notes) = objects::read_whole(&path)?;
                world.notes.extend(notes);
                inputs.push(Input {
                    name: files::name(&path),
                    documents,
                });
            }
        }
        for Input { name, documents } in &inputs {
            for manifest in documents.iter().flat_map(Manifest::all_in) {
                world
                    .learn_if_useful(manifest)
                    .map_err(|problem| problem.in_file(name))?;
            }
        }
        Ok((world, inputs))
    }
}

/// With no operand, `-`.
pub fn or_stdin(operands: &[String]) -> Vec<&str> {
    if operands.is_empty() {
        vec!["-"]
    } else {
        operands.iter().map(String::as_str).collect()
    }
}

/// It waits for a pipe's first byte, or its end.
pub fn has_piped_input() -> bool {
    let stdin = std::io::stdin();
    !stdin.is_terminal() && stdin.lock().fill_buf().is_ok_and(|start| !start.is_empty())
}

pub fn print_notes(world: &mut World) {
    for note in world.take_notes() {
        diagnose(note);
    }
}

/// For `pod/NAME` and the like. A file of that name comes first.
fn live_object(operand: &str) -> Option<(Kind, &str)> {
    let (word, name) = operand.split_once('/')?;
    if name.is_empty() || Path::new(operand).exists() || files::is_document(operand.as_ref()) {
        return None;
    }
    let word = word.split('.').next()?;
    if let Some((_, kind)) = SHORT_NAMES.into_iter().find(|(short, _)| *short == word) {
        return Some((kind, name));
    }
    let mut kinds = Workload::ALL
        .map(Kind::Workload)
        .into_iter()
        .chain([Kind::Pod]);
    let kind =
        kinds.find(|kind| kind.name().eq_ignore_ascii_case(word) || kind.api().plural == word)?;
    Some((kind, name))
}

pub fn fetch(world: &World, kind: Kind, namespace: &str, name: &str) -> Result<Node, CommandError> {
    let what = format!("{}/{name}", kind.api().plural);
    let Some(live) = &world.cluster.live else {
        return Err(usage(format!("{what} needs a cluster")));
    };
    let path = address::of(kind, namespace, name);
    match live.client.get(&path, Instant::now() + CALL_TIMEOUT) {
        Ok(Some(object)) => Ok(Node::from_json(Position::START, &object)),
        Ok(None) => Err(usage(format!(
            "{what} is not in namespace {}; -n names another",
            quoted(namespace)
        ))),
        Err(error) => Err(CommandError::Api(what, error)),
    }
}

impl From<PreviewError> for CommandError {
    fn from(error: PreviewError) -> Self {
        Self::Preview(Box::new(error))
    }
}
