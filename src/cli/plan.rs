//! `podberth plan`

use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::args::{Args, Command, Flag};
use super::error::{CommandError, Status, usage};
use super::inputs::{self, Connect, ReportFormat, WorldOptions};
use super::{plan_report, sources};
use crate::cluster::{Detail, ListError, address};
use crate::config::origins::Origin;
use crate::document::{Invalid, View};
use crate::kube::kind::{Kind, Workload};
use crate::objects::{self, Manifest, Sink, SinkError};
use crate::policy::PolicySet;
use crate::preview::subject::Subject;
use crate::preview::survey::Survey;
use crate::preview::world::World;
use crate::system::files;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show what a policy would change across many pods",
    operands: "[FILE...]",
    details: "Reads manifests or the output of `kubectl get pods -A -o json`, from FILEs or standard input.\n\
              With neither, it lists the live cluster's pods: all of them, or those in -n. Exits 1 when anything would change.",
    flags: &[
        sources::FLAGS,
        inputs::FLAGS,
        &[AGAINST, AGAINST_PRESET, ALL_NAMESPACES, inputs::OUTPUT],
    ],
    run,
};

const AGAINST: Flag = Flag(
    "--against PATH",
    "Compare with this policy, the one in force today. Repeatable.",
);
const AGAINST_PRESET: Flag = Flag(
    "--against-preset NAME[=FILE]",
    "The same, for a preset. Repeatable.",
);
const ALL_NAMESPACES: Flag = Flag(
    "-A, --all-namespaces",
    "List the pods of every namespace, even with -n.",
);

/// Pods are held back until this many are read, since their namespaces and nodes may come later in
/// the input.
const LOOKAHEAD: usize = 2000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// What `plan` was told.
struct PlanOptions {
    world: WorldOptions,
    against: Vec<Origin>,
    all_namespaces: bool,
    format: ReportFormat,
    files: Vec<String>,
}

impl PlanOptions {
    fn parse(args: &Args) -> Result<Self, Invalid> {
        Ok(Self {
            format: ReportFormat::parse(args)?,
            world: WorldOptions::parse(args)?,
            against: sources::origins(args, AGAINST, AGAINST_PRESET)?,
            all_namespaces: args.has(ALL_NAMESPACES),
            files: args.operands.clone(),
        })
    }

    /// Whether the pods come from the cluster. With a flag that says so, stdin is left alone.
    fn lists_pods(&self) -> bool {
        if !self.files.is_empty() {
            return false;
        }
        if self.all_namespaces || self.world.sources.names_a_cluster() || io::stdin().is_terminal()
        {
            return true;
        }
        !io::stdin()
            .lock()
            .fill_buf()
            .is_ok_and(|start| !start.is_empty())
    }
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = PlanOptions::parse(args)?;
    let policies = sources::policies(&options.world.sources.policies)?;
    let against = if options.against.is_empty() {
        None
    } else {
        Some(sources::policies(&options.against)?)
    };
    let lists_pods = options.lists_pods();
    let mut world = options.world.open(if lists_pods {
        Connect::Always
    } else {
        Connect::IfInEnvironment
    })?;
    world.list(Kind::Node);
    let mut surveyor = Surveyor::new(world, &policies, against.as_ref());
    if !lists_pods {
        surveyor.read_files(&options.files)?;
    } else if options.all_namespaces {
        surveyor.read_cluster("")?;
    } else {
        surveyor.read_cluster(options.world.namespace.as_deref().unwrap_or_default())?;
    }
    let survey = surveyor.finish()?;
    plan_report::print(&survey, options.format)?;
    Ok(Status::finding_if(survey.has_effect))
}

/// Feeds the objects of the input to a survey.
struct Surveyor<'p> {
    world: World,
    survey: Survey<'p>,
    /// What is parsed of a pod that comes as text.
    pod_view: View,
    /// `None` once judging has begun.
    held: Option<Vec<Subject>>,
    has_stored_pods: bool,
    /// Whether a namespace or node came too late to count for every pod.
    is_late: bool,
    count: usize,
    /// When progress was last shown, if there is a terminal to show it on.
    shown: Option<Instant>,
}

impl<'p> Surveyor<'p> {
    fn new(world: World, policies: &'p PolicySet, against: Option<&'p PolicySet>) -> Self {
        let mut pod_view = policies.pod_view.clone();
        if let Some(against) = against {
            pod_view.widen(against.pod_view.clone());
        }
        pod_view.widen(View::Text.under(&["status", "phase"]));
        Self {
            world,
            survey: Survey::new(policies, against),
            pod_view,
            held: Some(Vec::new()),
            has_stored_pods: false,
            is_late: false,
            count: 0,
            shown: io::stderr().is_terminal().then(Instant::now),
        }
    }

    fn read_files(&mut self, operands: &[String]) -> Result<(), CommandError> {
        for operand in inputs::or_stdin(operands) {
            for path in files::expand(operand.as_ref())? {
                if objects::read_file(&path, self)? == 0 {
                    self.world.note_empty(&files::name(&path));
                }
            }
        }
        Ok(())
    }

    /// `namespace` is empty for all of them.
    fn read_cluster(&mut self, namespace: &str) -> Result<(), CommandError> {
        let Some(live) = &self.world.cluster.live else {
            return Err(usage("no pods: give a file, or a cluster"));
        };
        let unlisted = |what, error| CommandError::Api(format!("{what} cannot be listed"), error);
        if namespace.is_empty() {
            live.namespaces
                .sync()
                .map_err(|error| unlisted("namespaces", error))?;
        }
        let (client, path) = (
            Arc::clone(&live.client),
            address::of(Kind::Pod, namespace, ""),
        );
        let each = |text: &str| objects::read_listed(text, Kind::Pod, self);
        client
            .list(&path, Detail::Whole, each)
            .map_err(|error| match error {
                ListError::Api(error) => unlisted("pods", error),
                ListError::Item(error) => error,
            })
    }

    fn add(&mut self, subject: Subject) -> Result<(), CommandError> {
        self.has_stored_pods |= subject.is_stored_pod();
        if let Some(held) = &mut self.held
            && held.len() < LOOKAHEAD
        {
            held.push(subject);
            return Ok(());
        }
        self.release()?;
        self.judge(subject)
    }

    /// Judges the pods that were held back.
    fn release(&mut self) -> Result<(), CommandError> {
        let Some(held) = self.held.take() else {
            return Ok(());
        };
        self.survey.take_nodes_of(&self.world);
        for subject in held {
            self.judge(subject)?;
        }
        Ok(())
    }

    fn judge(&mut self, subject: Subject) -> Result<(), CommandError> {
        // Beside its pods, a stored workload is there as their owner.
        if self.has_stored_pods && subject.is_stored && !subject.is_stored_pod() {
            return Ok(());
        }
        self.count += 1;
        if let Some(shown) = &mut self.shown
            && shown.elapsed() > PROGRESS_INTERVAL
        {
            *shown = Instant::now();
            _ = write!(io::stderr(), "\r{} pods...", self.count);
        }
        Ok(self.survey.add(&mut self.world, subject)?)
    }

    fn finish(mut self) -> Result<Survey<'p>, CommandError> {
        self.release()?;
        if self.shown.is_some() {
            _ = write!(io::stderr(), "\r{:20}\r", "");
        }
        if self.is_late {
            self.world.notes.push(format!(
                "namespaces or nodes came after the first {LOOKAHEAD} pods; \
                 put them first, or in --objects"
            ));
        }
        inputs::print_notes(&mut self.world);
        Ok(self.survey)
    }
}

impl Sink for Surveyor<'_> {
    type Error = CommandError;

    fn take(&mut self, mut manifest: Manifest) -> Result<(), SinkError<CommandError>> {
        if manifest.is_unnamed_pod() {
            manifest = manifest.or_kind(Kind::Pod);
        }
        self.world.learn_if_useful(manifest)?;
        let kind = manifest.kind();
        self.is_late |= self.held.is_none() && matches!(kind, Some(Kind::Namespace | Kind::Node));
        let Some(subject) = Subject::of(manifest, &self.world.namespace)? else {
            return Ok(());
        };
        // A Deployment's ReplicaSets would count its pods again.
        let owners = manifest.node.get("metadata").get("ownerReferences").items();
        if matches!(subject.workload, Some(Workload::ReplicaSet | Workload::Job))
            && !owners.is_empty()
        {
            return Ok(());
        }
        self.add(subject).map_err(SinkError::Other)
    }

    /// Nearly all of a large input is pods, of which only a few fields are needed.
    fn take_text(&mut self, text: &str) -> Result<bool, SinkError<CommandError>> {
        let Ok((object, true)) = self.pod_view.read_typed(text) else {
            return Ok(false);
        };
        // The items of a PodList do not name their kind.
        let can_be_a_pod = Kind::Pod.is_in(object.text("apiVersion"))
            && ["", Kind::Pod.name()].contains(&object.text("kind"));
        if !can_be_a_pod || object.at(&["spec", "containers"]).is_null() {
            return Ok(false);
        }
        let subject = Subject::of_pod(self.pod_view.keep(&object), &self.world.namespace);
        self.add(subject).map_err(SinkError::Other)?;
        Ok(true)
    }
}
