//! The flags that every deciding command shares: where the policies and the cluster come from.

use std::path::PathBuf;

use super::args::{Args, Flag};
use super::error::{CommandError, usage};
use super::output::diagnose;
use crate::cluster::{Client, Cluster, Live, kubeconfig};
use crate::config::origins::{self, Origin};
use crate::document::Invalid;
use crate::policy::PolicySet;
use crate::policy::load::{self, Source};

const POLICY: Flag = Flag(
    "--policy PATH",
    "A policy file, or a directory of them in name order. Repeatable.",
);
const PRESET: Flag = Flag(
    "--preset NAME[=FILE]",
    "statcan[=FILE], lifespan, slack, volcano[=FILE], keptn, keptn-v1alpha2 or in-tree. Repeatable.",
);
const OBJECTS: Flag = Flag(
    "--objects PATH",
    "Namespaces, owners, nodes, classes and volumes from a file or directory, in place of a cluster. Repeatable.",
);
pub const KUBECONFIG: Flag = Flag("--kubeconfig FILE", "Read them from this live cluster.");
pub const CONTEXT: Flag = Flag("--context NAME", "The kubeconfig's context to use.");

pub const FLAGS: &[Flag] = &[POLICY, PRESET, OBJECTS, KUBECONFIG, CONTEXT];

/// For the commands that answer reviews.
pub const RECEIPTS: Flag = Flag(
    "--receipts",
    "Record each pod's edits in its annotation podberth/receipt, and heed that on a later pass.",
);

pub const SPLIT: Flag = Flag(
    "--split",
    "Gate the pods of a split, to be released into their pools. Without it they go to the first pool.",
);

/// What those flags say.
pub struct Sources {
    pub policies: Vec<Origin>,
    pub objects: Vec<PathBuf>,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
}

impl Sources {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        Ok(Self {
            policies: origins(args, POLICY, PRESET)?,
            objects: args.all(OBJECTS).into_iter().map(PathBuf::from).collect(),
            kubeconfig: args.path(KUBECONFIG),
            context: args.value(CONTEXT),
        })
    }

    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// The objects, and the live cluster if a flag names one.
    pub fn cluster(&self) -> Result<Cluster, CommandError> {
        let mut cluster = Cluster::default();
        for path in &self.objects {
            cluster.objects.read(path)?;
        }
        if self.names_a_cluster() {
            cluster.live = Some(self.connect()?);
        }
        Ok(cluster)
    }

    /// The kubeconfig is found as kubectl finds it.
    pub fn connect(&self) -> Result<Live, CommandError> {
        let paths = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => kubeconfig::default_paths(),
        };
        if paths.is_empty() {
            return Err(usage(
                "no cluster: give --kubeconfig FILE, set KUBECONFIG, or work from files",
            ));
        }
        let credentials = kubeconfig::load(&paths, self.context.as_deref())?;
        Ok(Live::new(Client::new(credentials)?))
    }
}

/// What a flag for files and a flag for presets name, in the order given.
pub fn origins(args: &Args, policy: Flag, preset: Flag) -> Result<Vec<Origin>, Invalid> {
    let mut origins = Vec::new();
    for (flag, value) in &args.flags {
        if *flag == policy {
            origins.push(Origin::Policy(value.into()));
        } else if *flag == preset {
            origins.push(Origin::preset(value)?);
        }
    }
    Ok(origins)
}

pub fn read(origins: &[Origin]) -> Result<Vec<Source>, CommandError> {
    if origins.is_empty() {
        return Err(usage("no policy: give --policy PATH or --preset NAME"));
    }
    Ok(origins::read_sources(origins)?)
}

/// For a command that runs once: warnings go to stderr.
pub fn policies(origins: &[Origin]) -> Result<PolicySet, CommandError> {
    load_aloud(&read(origins)?)
}

pub fn load_aloud(sources: &[Source]) -> Result<PolicySet, CommandError> {
    let loaded = load::load(sources)?;
    for warning in loaded.warnings {
        diagnose(format_args!("warning: {warning}"));
    }
    Ok(loaded.set)
}
