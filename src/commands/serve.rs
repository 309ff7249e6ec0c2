//! `podberth serve`, with the flags that name another cluster than its own.

use super::flags::sources::{CONTEXT, KUBECONFIG, OBJECTS, Sources};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::CommandError;
use crate::cli::serve;
use crate::cluster::Cluster;

const CLUSTER_FLAGS: &[Flag] = &[OBJECTS, KUBECONFIG, CONTEXT];

pub const COMMAND: Command = Command {
    flags: &serve::flags(CLUSTER_FLAGS),
    run: |args| serve::run(args, open_cluster),
    ..serve::COMMAND
};

fn open_cluster(args: &Args) -> Result<Cluster, CommandError> {
    if CLUSTER_FLAGS.iter().any(|flag| args.has(*flag)) {
        return Sources::parse(args)?.cluster();
    }
    let cluster = serve::own_cluster(args)?;
    if cluster.live.is_none() {
        log::info!("--kubeconfig or --objects gives it namespaces and owners");
    }
    Ok(cluster)
}
