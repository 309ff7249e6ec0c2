//! The flags that say which cluster a command looks at.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::installed::Installed;
use super::sources::{self, Sources};
use super::{scope, stdin};
use crate::cli::args::{Args, Flag};
use crate::cli::output::{CommandError, diagnose, usage};
use crate::cluster::retry::ListError;
use crate::cluster::{Live, kubeconfig};
use crate::document::{Invalid, Json};
use crate::engine::needs::Needs;
use crate::kube::admission::request::User;
use crate::kube::meta::selector::{Selector, Tags};
use crate::objects;
use crate::policy::PolicySet;
use crate::preview::admission::plugins;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Snapshot, SnapshotReader, Unlisted, export};
use crate::system::files;

pub const OFFLINE: Flag = Flag(
    "--offline",
    "Ask no cluster. Otherwise KUBECONFIG is used, if it is set and there is no --objects.",
);
pub const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "For objects that name none. Default: the context's, or default.",
);
const AS: Flag = Flag(
    "--as USER",
    "Who creates the pods. Default: their controller.",
);
const AS_GROUP: Flag = Flag("--as-group GROUP", "A group of that user. Repeatable.");
pub const ADMISSION_PLUGINS: Flag = Flag(
    "--admission-plugins LIST",
    "Which of ExtendedResourceToleration, PodNodeSelector and PodTolerationRestriction run, or none.",
);
pub const FLAGS: &[Flag] = &[
    OFFLINE,
    NAMESPACE,
    AS,
    AS_GROUP,
    ADMISSION_PLUGINS,
    sources::REQUEST_TIMEOUT,
];

pub const AUTOSCALED: Flag = Flag(
    "--autoscaled SELECTOR",
    "The nodes with these labels are in groups that can grow. Repeatable.",
);
pub const ALL_NAMESPACES: Flag = Flag(
    "-A, --all-namespaces",
    "List the pods of every namespace, even with -n.",
);
pub const SELECTOR: Flag = Flag("-l, --selector SELECTOR", "Only what has these labels.");
pub const FULL: Flag = Flag(
    "--full",
    "Name every workload, where the report would fold many into one entry.",
);
pub const OUTPUT: Flag = Flag("-o, --output FORMAT", "text (default) or json.");

/// Who a report is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReportFormat {
    Text,
    Json,
}

/// What a snapshot is made from.
pub struct ClusterOptions {
    pub sources: Sources,
    offline: bool,
    pub namespace: Option<String>,
    user: Option<User>,
    plugins: Option<String>,
    autoscaled: Vec<Selector>,
    /// Set if one of the files stands for a whole cluster. No other cluster may then be mixed into it.
    export: Option<Export>,
}

/// A whole cluster, in files.
enum Export {
    /// With the install that it records.
    Snapshot(Json<'static>),
    Dump,
}

/// Where the pods come from that a command is asked about.
pub enum PodSource {
    Cluster,
    Files(Vec<PathBuf>),
}

/// When a live cluster is asked, besides when a flag names one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connect {
    /// A test must not depend on the environment.
    Never,
    IfInEnvironment,
    Always,
}

impl ReportFormat {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
        args.choice(OUTPUT, &[("text", Self::Text), ("json", Self::Json)])
    }
}

impl PodSource {
    pub fn connect(&self) -> Connect {
        match self {
            Self::Cluster => Connect::Always,
            Self::Files(_) => Connect::IfInEnvironment,
        }
    }
}

impl ClusterOptions {
    pub fn parse(args: &Args) -> Result<Self, CommandError> {
        let mut user = None;
        if args.has(AS) || args.has(AS_GROUP) {
            user = Some(User {
                name: args.value(AS).unwrap_or("someone".to_owned()),
                groups: args.all(AS_GROUP),
            });
        }
        let mut autoscaled = Vec::new();
        for text in args.all(AUTOSCALED) {
            autoscaled
                .push(Selector::parse(&text, Tags::Labels).map_err(|why| why.of("--autoscaled"))?);
        }
        let mut options = Self {
            sources: Sources::parse(args)?,
            offline: args.has(OFFLINE),
            namespace: args.value(NAMESPACE),
            user,
            plugins: args
                .has(ADMISSION_PLUGINS)
                .then(|| args.all(ADMISSION_PLUGINS).join(",")),
            autoscaled,
            export: None,
        };
        for path in options.sources.objects.clone() {
            options.look_into(&path)?;
        }
        Ok(options)
    }

    /// The operands, or a pipe, or else the cluster. With a flag that names the cluster, stdin is left alone.
    pub fn pod_source(&mut self, args: &Args) -> Result<PodSource, CommandError> {
        let mut paths: Vec<PathBuf> = args.operands.iter().map(PathBuf::from).collect();
        if paths.is_empty()
            && !args.has(ALL_NAMESPACES)
            && !self.sources.names_a_cluster()
            && stdin::has_input()
        {
            paths.push("-".into());
        }
        if paths.is_empty() && self.export.is_some() && !self.sources.names_a_cluster() {
            return Ok(PodSource::Files(std::mem::take(&mut self.sources.objects)));
        }
        if paths.is_empty() {
            if (args.has(ALL_NAMESPACES) || self.sources.names_a_cluster())
                && !std::io::stdin().is_terminal()
            {
                diagnose(
                    "note: the cluster is being listed, and standard input is not read; `-` reads the pipe",
                );
            }
            return Ok(PodSource::Cluster);
        }
        for path in &paths {
            self.look_into(path)?;
        }
        Ok(PodSource::Files(paths))
    }

    /// What the snapshot or the cluster runs, whether or not a policy is named.
    pub fn installed(&self) -> Result<Installed, CommandError> {
        match &self.export {
            Some(Export::Snapshot(record)) if !self.sources.names_a_cluster() => {
                Installed::in_snapshot(record)
            }
            Some(_) | None if self.has_cluster() => {
                Installed::in_cluster(&*self.sources.connect()?)
            }
            Some(_) | None => Ok(Installed::Absent),
        }
    }

    pub fn is_from_snapshot(&self) -> bool {
        matches!(self.export, Some(Export::Snapshot(_)))
    }

    /// With the objects of `--objects` read, and the classes of the live cluster.
    pub fn open(
        &self,
        connect: Connect,
        sets: &[&PolicySet],
    ) -> Result<SnapshotReader, CommandError> {
        let is_in_environment =
            std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        let is_implied = match connect {
            Connect::Never => false,
            Connect::IfInEnvironment => {
                self.sources.objects.is_empty()
                    && (is_in_environment
                        || (self.sources.policies.is_empty() && self.has_cluster()))
            }
            Connect::Always => true,
        };
        let mut reader = SnapshotReader::new(sets);
        let snapshot = &mut reader.snapshot;
        if !self.offline
            && ((is_implied && self.export.is_none()) || self.sources.names_a_cluster())
        {
            snapshot.cluster.live = Some(Live::new(self.sources.connect()?));
        }
        let of_context = snapshot
            .cluster
            .live
            .as_ref()
            .and_then(|live| live.client.namespace.as_deref());
        snapshot.namespace = self
            .namespace
            .as_deref()
            .or(of_context)
            .unwrap_or("default")
            .to_owned();
        snapshot.user = self.user.clone();
        if let Some(list) = &self.plugins {
            let names: Vec<&str> = list.split(',').map(str::trim).collect();
            snapshot.plugins =
                Some(plugins::as_policy(&names).map_err(|why| why.of("--admission-plugins"))?);
        }
        for path in &self.sources.objects {
            reader.read(path, Role::Background)?;
        }
        // A test case's objects are only those that it needs.
        if connect != Connect::Never && reader.snapshot.cluster.live.is_none() {
            reader.take_as_whole();
        }
        if Needs::of(sets.iter().copied()).fallback.is_some()
            && (reader.snapshot.cluster.live.is_some() || self.is_from_snapshot())
        {
            let snapshot = &mut reader.snapshot;
            let installed = self.installed()?;
            if let Some(client) = snapshot
                .client()
                .filter(|_| snapshot.closed_pools.is_none())
            {
                snapshot.set_closed_pools(&installed.closed_pools(&client)?);
            }
            snapshot.lacks_fallback = installed
                .found()
                .is_some_and(|it| it.lacks("--split-fallback"));
        }
        Ok(reader)
    }

    /// Reads files as the input. A whole cluster is narrowed by `-n`, as a live one is.
    pub fn read_input(
        &self,
        reader: &mut SnapshotReader,
        paths: &[PathBuf],
        namespace: Option<&str>,
    ) -> Result<(), CommandError> {
        for path in paths {
            let is_whole = export_in(path)?.is_some();
            reader.only_namespace = namespace.filter(|_| is_whole).map(str::to_owned);
            reader.read(path, Role::Input)?;
            if is_whole && reader.snapshot.cluster.live.is_none() {
                reader.take_as_whole();
            }
            if let Some(namespace) = reader.only_namespace.take() {
                scope::require_namespace(&reader.snapshot, &namespace)?;
            }
        }
        Ok(())
    }

    /// Reads the rest of the cluster. Call it once the pods and workloads have been read.
    pub fn finish(&self, mut reader: SnapshotReader) -> Result<Snapshot, CommandError> {
        if reader.has_read_export() && !self.is_from_snapshot() {
            return Err(usage(
                "a snapshot is among the files, so its policy was not read; give the snapshot's own path, with --objects",
            ));
        }
        reader.list_classes()?;
        reader.list_surroundings()?;
        for selector in &self.autoscaled {
            reader.autoscale(selector);
        }
        let snapshot = reader.finish();
        print_notes(&snapshot);
        Ok(snapshot)
    }

    fn look_into(&mut self, path: &Path) -> Result<(), CommandError> {
        if !self.is_from_snapshot()
            && let Some(export) = export_in(path)?
        {
            self.export = Some(export);
        }
        Ok(())
    }

    /// Whether there is a live cluster that may be asked.
    fn has_cluster(&self) -> bool {
        let is_implied = self.export.is_none() && !kubeconfig::default_paths().is_empty();
        !self.offline && (is_implied || self.sources.names_a_cluster())
    }
}

fn export_in(path: &Path) -> Result<Option<Export>, files::FileError> {
    if let Some(install) = export::install_in(path)? {
        return Ok(Some(Export::Snapshot(install)));
    }
    Ok(objects::is_dump(path)?.then_some(Export::Dump))
}

pub fn selector(args: &Args) -> Result<Selector, Invalid> {
    Selector::parse(&args.all(SELECTOR).join(","), Tags::Labels).map_err(|why| why.of("--selector"))
}

/// The operands, or `-` for standard input if there are none.
pub fn or_stdin(operands: &[String]) -> Vec<&str> {
    if operands.is_empty() {
        vec!["-"]
    } else {
        operands.iter().map(String::as_str).collect()
    }
}

pub fn print_notes(snapshot: &Snapshot) {
    for note in snapshot.all_notes() {
        diagnose(note);
    }
}

impl From<Unlisted> for CommandError {
    fn from(Unlisted { kind, error }: Unlisted) -> Self {
        match error {
            ListError::Api(error) => {
                Self(format!("{} cannot be listed: {error}", kind.api().plural))
            }
            ListError::Item(error) => error.into(),
        }
    }
}
