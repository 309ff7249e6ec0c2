//! The flags that every deciding command shares: where the policies and the cluster come from.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::cli::args::{Args, Flag};
use crate::cli::output::{CommandError, diagnose, usage};
use crate::cli::rules::{POLICY, PRESET, origins, read};
use crate::cluster::{Client, Cluster, Live, kubeconfig};
use crate::config::origins::Origin;
use crate::document::Invalid;
use crate::policy::PolicySet;
use crate::policy::load::{self, Source};

pub const OBJECTS: Flag = Flag(
    "--objects PATH",
    "Namespaces, owners, nodes, classes and volumes from a file or directory, in place of a cluster. Repeatable.",
);
pub const KUBECONFIG: Flag = Flag("--kubeconfig FILE", "Read them from this live cluster.");
pub const CONTEXT: Flag = Flag("--context NAME", "The kubeconfig's context to use.");
pub const REQUEST_TIMEOUT: Flag = Flag(
    "--request-timeout TIME",
    "How long the API server may send nothing, before a read is tried again. Default 20s.",
);

pub const FLAGS: &[Flag] = &[POLICY, PRESET, OBJECTS, KUBECONFIG, CONTEXT];

/// The values of [`FLAGS`].
pub struct Sources {
    pub policies: Vec<Origin>,
    pub objects: Vec<PathBuf>,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    request_timeout: Option<Duration>,
    /// One for the whole command, so that a credential plugin does not ask its user twice.
    client: OnceLock<Arc<Client>>,
}

impl Sources {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        Ok(Self {
            policies: origins(args, POLICY, PRESET)?,
            objects: args.all(OBJECTS).into_iter().map(PathBuf::from).collect(),
            kubeconfig: args.path(KUBECONFIG),
            context: args.value(CONTEXT),
            request_timeout: args.duration(REQUEST_TIMEOUT, Duration::from_millis(100))?,
            client: OnceLock::new(),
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
            cluster.live = Some(Live::new(self.connect()?));
        }
        Ok(cluster)
    }

    pub fn connect(&self) -> Result<Arc<Client>, CommandError> {
        if let Some(client) = self.client.get() {
            return Ok(Arc::clone(client));
        }
        let mut client = self.new_client()?;
        if let Some(timeout) = self.request_timeout {
            client.max_silence = Some(timeout);
        }
        Ok(Arc::clone(self.client.get_or_init(|| Arc::new(client))))
    }

    /// As with kubectl, a pod's own service account is used if there is no kubeconfig.
    fn new_client(&self) -> Result<Client, CommandError> {
        let paths = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => kubeconfig::default_paths(),
        };
        if paths.is_empty() {
            let advice = "no cluster: give --kubeconfig FILE, set KUBECONFIG, or work from files";
            return Client::in_cluster()?.ok_or_else(|| usage(advice));
        }
        Ok(kubeconfig::load(&paths, self.context.as_deref())?.connect()?)
    }
}

/// For a command that runs once: warnings go to stderr.
pub fn policies(origins: &[Origin]) -> Result<PolicySet, CommandError> {
    load_with_warnings(&read(origins)?)
}

pub fn load_with_warnings(sources: &[Source]) -> Result<PolicySet, CommandError> {
    let loaded = load::load(sources)?;
    for warning in loaded.warnings {
        diagnose(format_args!("warning: {warning}"));
    }
    Ok(loaded.set)
}
