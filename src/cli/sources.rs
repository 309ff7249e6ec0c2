//! The flags that every deciding command shares.

use super::args::{Args, Flag};
use crate::cluster::client::Client;
use crate::cluster::objects::Objects;
use crate::cluster::{Cluster, Live, kubeconfig};
use crate::policy::load::{self, Loaded, Source};
use crate::runtime::origins::{self, Origin};

pub const POLICY_FLAGS: &[Flag] = &[
    Flag(
        "--policy PATH",
        "A policy file, or a directory of them in name order. Repeatable.",
    ),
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

pub fn origins(args: &Args) -> Result<Vec<Origin>, String> {
    origins_under(args, ["--policy", "--preset"])
}

/// The sources that these two flags name, in the order given.
pub fn origins_under(args: &Args, flags @ [policy, _]: [&str; 2]) -> Result<Vec<Origin>, String> {
    let given = args.flags.iter().filter(|(flag, _)| flags.contains(flag));
    given
        .map(|(flag, value)| {
            if *flag == policy {
                Ok(Origin::Policy(value.into()))
            } else {
                Origin::preset(value)
            }
        })
        .collect()
}

pub fn read(origins: &[Origin]) -> Result<Vec<Source>, String> {
    if origins.is_empty() {
        return Err("no policy: give --policy PATH or --preset NAME".to_owned());
    }
    origins::read_sources(origins)
}

pub fn load(sources: &[Source]) -> Result<Loaded, String> {
    load::load(sources).map_err(|errors| errors.join("\n"))
}

/// For a command that runs once: warnings go to stderr.
pub fn policies(origins: &[Origin]) -> Result<Loaded, String> {
    let loaded = load(&read(origins)?)?;
    loaded
        .warnings
        .iter()
        .for_each(|warning| super::diagnose(&format!("warning: {warning}")));
    Ok(loaded)
}

pub fn cluster(args: &Args) -> Result<Cluster, String> {
    let mut objects = Objects::default();
    args.all("--objects")
        .try_for_each(|path| objects.read(path.as_ref()))?;
    Ok(Cluster {
        objects,
        live: live(args, false)?,
    })
}

/// A cluster if a flag names one, or if `is_live_by_default`. The kubeconfig is found as kubectl finds it.
pub fn live(args: &Args, is_live_by_default: bool) -> Result<Option<Live>, String> {
    if !(is_live_by_default || args.has("--kubeconfig") || args.has("--context")) {
        return Ok(None);
    }
    let paths = args
        .path("--kubeconfig")
        .map_or_else(kubeconfig::default_paths, |path| vec![path]);
    if paths.is_empty() {
        return Err(
            "no cluster: give --kubeconfig FILE, set KUBECONFIG, or work from files".to_owned(),
        );
    }
    let client = Client::new(kubeconfig::load(&paths, args.value("--context"))?)?;
    Ok(Some(Live::new(client)))
}
