//! Feeds the objects of files, or of a cluster, to a survey.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use super::error::{CommandError, usage};
use super::inputs;
use super::output::counted;
use crate::cluster::{ApiError, ListError, ListTemper};
use crate::kube::kind::{Kind, Workload};
use crate::objects::{self, Manifest, Sink, SinkError};
use crate::preview::subject::Subject;
use crate::preview::survey::Survey;
use crate::preview::unjudged::Unjudged;
use crate::preview::world::{self, World};
use crate::system::files;

/// Pods are held back until this many are read, since what they depend on may come later in the input.
const LOOKAHEAD: usize = 2000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// The survey, and how far the input has got.
pub struct Surveyor<'p> {
    world: World,
    survey: Survey<'p>,
    /// `None` once judging has begun.
    held: Option<Vec<Subject>>,
    /// Whether an object came too late to count for every pod.
    is_late: bool,
    count: usize,
    /// When progress was last shown, if there is a terminal to show it on.
    shown: Option<Instant>,
}

impl<'p> Surveyor<'p> {
    pub fn new(world: World, survey: Survey<'p>) -> Self {
        Self {
            world,
            survey,
            held: Some(Vec::new()),
            is_late: false,
            count: 0,
            shown: io::stderr().is_terminal().then(Instant::now),
        }
    }

    pub fn read_files(&mut self, operands: &[String]) -> Result<(), CommandError> {
        for operand in inputs::or_stdin(operands) {
            for path in files::expand(operand.as_ref())? {
                let notes = objects::read_file(&path, self)?;
                self.world.notes.extend(notes);
            }
        }
        Ok(())
    }

    /// `namespace` is empty for all of them.
    pub fn read_cluster(&mut self, namespace: &str) -> Result<(), CommandError> {
        let (Some(live), Some(client)) = (&self.world.cluster.live, self.world.client()) else {
            return Err(usage("no pods: give a file, or a cluster"));
        };
        let unlisted = |what, error| CommandError::Api(format!("{what} cannot be listed"), error);
        if namespace.is_empty() {
            live.namespaces
                .sync(ListTemper::Persistent)
                .map_err(|error| unlisted("namespaces", error))?;
        }
        self.world.scope = namespace.to_owned();
        for kind in Workload::ALL.map(Kind::Workload) {
            match world::list_into(&client, kind, namespace, self) {
                Ok(()) => {}
                Err(ListError::Api(
                    error @ ApiError {
                        status: Some(403), ..
                    },
                )) => self.world.leave_out(kind, &error.to_string()),
                Err(ListError::Api(error)) => return Err(unlisted(kind.api().plural, error)),
                Err(ListError::Item(error)) => return Err(error),
            }
            // Even after a refusal, so that no owner is asked for by itself.
            self.world.cluster.objects.mark_whole(kind);
        }
        self.release()?;
        world::list_into(&client, Kind::Pod, namespace, self).map_err(|error| match error {
            ListError::Api(error) => unlisted("pods", error),
            ListError::Item(error) => error,
        })
    }

    pub fn finish(mut self) -> Result<(Survey<'p>, World), CommandError> {
        self.release()?;
        self.survey.finish(&mut self.world)?;
        if self.shown.is_some() {
            _ = write!(io::stderr(), "\r{:20}\r", "");
        }
        if self.is_late {
            let why = format!(
                "namespaces, nodes or other objects came after the first {LOOKAHEAD} pods; put them first, or in --objects"
            );
            self.world.notes.push(format!("note: {why}"));
            self.world.unjudged.insert(Unjudged::new("the input", why));
        }
        for (pods, what) in [
            (
                self.survey.left_out,
                "left out, as the registration does not show them to podberth",
            ),
            (
                self.survey.guessed,
                "judged by a guess at what was written, for want of a template or a receipt",
            ),
        ] {
            self.world
                .notes
                .extend((pods > 0).then(|| format!("note: {} {what}", counted(pods, "pod"))));
        }
        inputs::print_notes(&mut self.world);
        Ok((self.survey, self.world))
    }

    fn add(&mut self, subject: Subject) -> Result<(), CommandError> {
        if let Some(held) = &mut self.held
            && held.len() < LOOKAHEAD
        {
            held.push(subject);
            return Ok(());
        }
        self.release()?;
        self.judge(&subject)
    }

    /// Judges the pods that were held back.
    fn release(&mut self) -> Result<(), CommandError> {
        let Some(held) = self.held.take() else {
            return Ok(());
        };
        self.survey.take_nodes_of(&self.world);
        for subject in held {
            self.judge(&subject)?;
        }
        Ok(())
    }

    fn judge(&mut self, subject: &Subject) -> Result<(), CommandError> {
        self.count += 1;
        if let Some(shown) = &mut self.shown
            && shown.elapsed() > PROGRESS_INTERVAL
        {
            *shown = Instant::now();
            _ = write!(io::stderr(), "\r{} pods...", self.count);
        }
        Ok(self.survey.add(&mut self.world, subject)?)
    }
}

impl Sink for Surveyor<'_> {
    type Error = CommandError;

    fn take(&mut self, mut manifest: Manifest) -> Result<(), SinkError<CommandError>> {
        if manifest.is_unnamed_pod() {
            manifest = manifest.or_kind(Kind::Pod);
        }
        self.world.learn_if_useful(manifest)?;
        let Some(subject) = Subject::of(manifest, &self.world.namespace)? else {
            self.is_late |= self.held.is_none() && manifest.kind().is_some();
            self.world
                .unjudged
                .extend(Unjudged::of_manifest(manifest, &self.world.namespace));
            return Ok(());
        };
        if subject.is_stored && subject.workload.is_some() {
            self.survey.enrol(&subject);
            return Ok(());
        }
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
        let view = &self.survey.pod_view;
        let Ok((object, true)) = view.read_typed(text) else {
            return Ok(false);
        };
        // The items of a PodList do not name their kind.
        let can_be_a_pod = Kind::Pod.is_in(object.text("apiVersion"))
            && ["", Kind::Pod.name()].contains(&object.text("kind"));
        if !can_be_a_pod || object.at(&["spec", "containers"]).is_null() {
            return Ok(false);
        }
        let subject = Subject::of_pod(view.keep(&object), &self.world.namespace);
        self.add(subject).map_err(SinkError::Other)?;
        Ok(true)
    }
}
