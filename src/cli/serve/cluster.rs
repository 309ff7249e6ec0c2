//! The cluster that `serve` reads.

use crate::cli::error::CommandError;
use crate::cli::flags::args::{Args, Flag};
#[cfg(feature = "commands")]
use crate::cli::flags::sources::{CONTEXT, KUBECONFIG, OBJECTS, Sources};
use crate::cluster::{Client, Cluster, Credentials, Live};

#[cfg(feature = "commands")]
pub const FLAGS: &[Flag] = &[OBJECTS, KUBECONFIG, CONTEXT];
#[cfg(not(feature = "commands"))]
pub const FLAGS: &[Flag] = &[];

/// The cluster that this pod is in, unless a flag names another.
pub fn open(args: &Args) -> Result<Cluster, CommandError> {
    if FLAGS.iter().any(|flag| args.has(*flag)) {
        #[cfg(feature = "commands")]
        return Sources::parse(args)?.cluster();
    }
    let mut cluster = Cluster::default();
    match Credentials::in_cluster() {
        Some(credentials) => cluster.live = Some(Live::new(Client::new(credentials)?.into())),
        None => log::warn!(
            "not in a pod, and no --kubeconfig or --objects: no namespace or owner exists"
        ),
    }
    Ok(cluster)
}
