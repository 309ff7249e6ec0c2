//! The flags that say which cluster a command looks at, and with which policy.

use std::io::{BufRead, IsTerminal};

use super::args::{Args, Flag};
use super::installed::Install;
use super::sources::{self, Sources};
use crate::cli::error::CommandError;
use crate::cli::report::output::diagnose;
use crate::cluster::{ListError, Live, kubeconfig};
use crate::document::Invalid;
use crate::engine::needs::Needs;
use crate::kube::admission::user::User;
use crate::kube::meta::selector::{Selector, Tags};
use crate::policy::PolicySet;
use crate::preview::PreviewError;
use crate::preview::admission::plugins;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::{Snapshot, SnapshotReader, Unlisted};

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

impl ClusterOptions {
    pub fn parse(args: &Args) -> Result<Self, Invalid> {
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
        Ok(Self {
            sources: Sources::parse(args)?,
            offline: args.has(OFFLINE),
            namespace: args.value(NAMESPACE),
            user,
            plugins: args
                .has(ADMISSION_PLUGINS)
                .then(|| args.all(ADMISSION_PLUGINS).join(",")),
            autoscaled,
        })
    }

    /// The policies that the flags name, or else those that the cluster runs.
    pub fn install(&self) -> Result<Install, CommandError> {
        match self.installed()? {
            Some(install) => Ok(install),
            None => Install::among(sources::read(&self.sources.policies)?),
        }
    }

    pub fn policies(&self) -> Result<PolicySet, CommandError> {
        sources::load_with_warnings(&self.install()?.sources)
    }

    /// For questions that can be asked of any cluster. With no policy to be had, it is empty.
    pub fn policies_if_any(&self) -> Result<PolicySet, CommandError> {
        if !self.sources.policies.is_empty() {
            return self.policies();
        }
        match self.installed() {
            Ok(install) => {
                sources::load_with_warnings(&install.map(|it| it.sources).unwrap_or_default())
            }
            Err(CommandError::Api(what, error)) if error.status == Some(403) => {
                diagnose(format_args!("note: {what}, so none is used: {error}"));
                sources::load_with_warnings(&[])
            }
            Err(error) => Err(error),
        }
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
                    && (is_in_environment || self.uses_installed_policy())
            }
            Connect::Always => true,
        };
        let mut reader = SnapshotReader::new(sets);
        let snapshot = &mut reader.snapshot;
        if !self.offline && (is_implied || self.sources.names_a_cluster()) {
            snapshot.cluster.live = Some(Live::new(self.sources.connect()?));
        }
        let of_context = snapshot
            .cluster
            .live
            .as_ref()
            .and_then(|live| live.client.default_namespace());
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
            && let Some(client) = reader.snapshot.client()
            && let Ok(Some(install)) = Install::in_cluster(&client)
        {
            reader.snapshot.lacks_fallback = install.lacks("--split-fallback");
        }
        reader.list_classes();
        Ok(reader)
    }

    /// Reads the rest of the cluster. Call it once the pods and workloads have been read.
    pub fn finish(&self, mut reader: SnapshotReader) -> Snapshot {
        reader.list_surroundings();
        for selector in &self.autoscaled {
            reader.autoscale(selector);
        }
        let mut snapshot = reader.finish();
        snapshot
            .notes
            .extend(snapshot.note_on_pods().map(str::to_owned));
        print_notes(&snapshot);
        snapshot
    }

    /// Whether the pods come from the cluster. With a flag that says so, stdin is left alone.
    pub fn lists_pods(&self, args: &Args) -> bool {
        if !args.operands.is_empty() {
            return false;
        }
        if !args.has(ALL_NAMESPACES) && !self.sources.names_a_cluster() {
            return !has_piped_input();
        }
        if !std::io::stdin().is_terminal() {
            diagnose(
                "note: the cluster is being listed, and standard input is not read; `-` reads the pipe",
            );
        }
        true
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    fn installed(&self) -> Result<Option<Install>, CommandError> {
        if !self.uses_installed_policy() {
            return Ok(None);
        }
        let install = Install::in_cluster(&*self.sources.connect()?)?;
        if install.is_some() {
            diagnose("note: no policy is named, so the installed one is used");
        }
        Ok(install)
    }

    fn uses_installed_policy(&self) -> bool {
        self.sources.policies.is_empty()
            && !self.offline
            && (self.sources.names_a_cluster() || !kubeconfig::default_paths().is_empty())
    }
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

/// It waits for a pipe's first byte, or its end.
pub fn has_piped_input() -> bool {
    let stdin = std::io::stdin();
    !stdin.is_terminal() && stdin.lock().fill_buf().is_ok_and(|start| !start.is_empty())
}

pub fn print_notes(snapshot: &Snapshot) {
    for note in snapshot.all_notes() {
        diagnose(note);
    }
}

impl From<PreviewError> for CommandError {
    fn from(error: PreviewError) -> Self {
        Self::Preview(Box::new(error))
    }
}

impl From<Unlisted> for CommandError {
    fn from(Unlisted { kind, error }: Unlisted) -> Self {
        match error {
            ListError::Api(error) => {
                Self::Api(format!("{} cannot be listed", kind.api().plural), error)
            }
            ListError::Item(error) => error.into(),
        }
    }
}
