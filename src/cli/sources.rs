//! The flags that every deciding command shares.

use super::args::{Args, Flag};
use crate::cluster::client::Client;
use crate::cluster::objects::Objects;
use crate::cluster::{Cluster, Live, kubeconfig};
use crate::policy::load::{self, Loaded, Source};
use crate::runtime::files::{self, Origin};

pub const POLICY_FLAGS: &[Flag] = &[
    Flag("--policy PATH", "A policy file, or a directory of them in name order. Repeatable."),
    Flag(
        "--preset NAME[=FILE]",
        "statcan[=FILE], lifespan, slack, volcano[=FILE], keptn, keptn-v1alpha2 or in-tree. Repeatable.",
    ),
];

pub const CLUSTER_FLAGS: &[Flag] = &[
    Flag(
        "--objects PATH",
        "Namespaces, owners and nodes from a file or directory, in place of a cluster. Repeatable.",
    ),
    Flag("--kubeconfig FILE", "Read them from this live cluster."),
    Flag("--context NAME", "The kubeconfig's context to use."),
];

/// In the order given.
pub fn origins(args: &Args) -> Result<Vec<Origin>, String> {
    let origins = args.flags.iter().filter_map(|(flag, value)| match *flag {
        "--policy" => Some(Ok(Origin::Policy(value.into()))),
        "--preset" => Some(Origin::preset(value)),
        _ => None,
    });
    origins.collect()
}

pub fn read(origins: &[Origin]) -> Result<Vec<Source>, String> {
    if origins.is_empty() {
        return Err("no policy: give --policy PATH or --preset NAME".to_owned());
    }
    files::read_sources(origins)
}

pub fn load(sources: &[Source]) -> Result<Loaded, String> {
    load::load(sources).map_err(|errors| errors.join("\n"))
}

/// For a command that runs once: warnings go to stderr.
pub fn policies(origins: &[Origin]) -> Result<Loaded, String> {
    let loaded = load(&read(origins)?)?;
    loaded.warnings.iter().for_each(|warning| super::diagnose(&format!("warning: {warning}")));
    Ok(loaded)
}

/// Live if a flag says so, or if `is_live_by_default`. Then the kubeconfig is found as kubectl finds it.
pub fn cluster(args: &Args, is_live_by_default: bool) -> Result<Cluster, String> {
    let mut objects = Objects::default();
    args.all("--objects").try_for_each(|path| objects.read(path.as_ref()))?;
    if !(is_live_by_default || args.has("--kubeconfig") || args.has("--context")) {
        return Ok(Cluster { objects, live: None });
    }
    let paths = args.path("--kubeconfig").map_or_else(kubeconfig::default_paths, |path| vec![path]);
    if paths.is_empty() {
        return Err("no cluster: give --kubeconfig FILE, set KUBECONFIG, or work from files".to_owned());
    }
    let client = Client::new(kubeconfig::load(&paths, args.value("--context"))?)?;
    Ok(Cluster { objects, live: Some(Live::new(client)) })
}
