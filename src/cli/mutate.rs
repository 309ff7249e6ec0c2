//! `podberth mutate`

use super::args::{Args, Command, Flag};
use super::terminal::{Report, Style};
use super::{Outcome, diagnose, print, sources, world};
use crate::cluster::objects::{flatten, list_items};
use crate::document::{Json, Node, to_yaml};
use crate::kube::meta::OBJECT;
use crate::kube::patch::{self, Draft, Operation, Path, Segment};
use crate::policy::PolicySet;
use crate::preview::diff;
use crate::preview::needs::Needs;
use crate::preview::subject::Subject;
use crate::preview::world::{Trial, World};

pub const COMMAND: Command = Command {
    name: "mutate",
    summary: "Place the pods and pod templates in manifests",
    operands: "[FILE...]",
    details: "Reads FILEs or standard input. Other documents pass through, and key order is kept; comments are not.\n\
              A pod that would be denied passes through unchanged, with the reason on stderr and exit status 1.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        world::FLAGS,
        &[
            Flag(
                "-o, --output FORMAT",
                "yaml (default), json, patch (one JSON Patch per document, a line each) or diff.",
            ),
            Flag(
                "--with-defaults",
                "Also write the tolerations and classes that Kubernetes itself would add.",
            ),
        ],
    ],
    run,
};

struct Placed {
    title: String,
    before: Json<'static>,
    after: Json<'static>,
    patch: Vec<Operation<'static>>,
}

struct Placer<'p> {
    policies: &'p PolicySet,
    needs: Needs,
    world: World,
    with_defaults: bool,
    any_denied: bool,
}

fn run(args: &Args) -> Result<Outcome, String> {
    let format = args.choice("--output", &["yaml", "json", "patch", "diff"])?;
    let policies = &sources::policies(&sources::origins(args)?)?.set;
    let (world, inputs) = world::open_with_inputs(args)?;
    let mut placer = Placer {
        policies,
        needs: Needs::of([policies]),
        world,
        with_defaults: args.has("--with-defaults"),
        any_denied: false,
    };
    let mut placed = Vec::new();
    for input in &inputs {
        for document in &input.documents {
            placed.push(placer.place(document, &input.name)?);
        }
    }
    world::print_notes(&mut placer.world);
    match (format, &*placed) {
        ("diff", _) => print_diff(&placed),
        ("patch", _) => print(
            &placed
                .iter()
                .map(|one| patch::encode(&one.patch) + "\n")
                .collect::<String>(),
        ),
        ("json", [one]) => print(&one.after.pretty()),
        ("json", _) => {
            let items = Json::array(placed.into_iter().map(|one| one.after));
            print(
                &Json::object([
                    ("apiVersion", "v1".into()),
                    ("kind", "List".into()),
                    ("items", items),
                ])
                .pretty(),
            )
        }
        _ => print(
            &placed
                .iter()
                .map(|one| to_yaml(&one.after))
                .collect::<Vec<_>>()
                .join("---\n"),
        ),
    }?;
    Ok(Outcome::finding_if(placer.any_denied))
}

impl Placer<'_> {
    fn place(&mut self, document: &Node, file: &str) -> Result<Placed, String> {
        let mut before = document.to_json();
        let mut trials = Vec::new();
        for ((node, kind), path) in flatten(document)
            .into_iter()
            .zip(paths(document, Vec::new()))
        {
            let subject = Subject::of(node, kind, &self.world.namespace)
                .map_err(|problem| problem.in_file(file))?;
            // A label written as 1.10 comes out as text, as it was meant.
            if let Ok(object) = OBJECT.convert(node) {
                put(&mut before, path.clone(), object);
            }
            let Some(subject) = subject else { continue };
            let root = [path, patch::path(subject.template_path)].concat();
            put(&mut before, root.clone(), subject.written.clone());
            trials.extend(
                self.try_subject(&subject)?
                    .map(|trial| (subject, trial, root)),
            );
        }
        let mut draft = Draft::new(&before);
        for (subject, trial, root) in &trials {
            trial.carry_edits(subject, &mut draft, root);
            for field in ["tolerations", "nodeSelector", "priorityClassName"]
                .into_iter()
                .filter(|_| self.with_defaults)
            {
                if let Some(value) =
                    Some(trial.after.at(&["spec", field])).filter(|value| !value.is_null())
                {
                    draft.set(
                        [root.clone(), patch::path(&["spec", field])].concat(),
                        value.clone(),
                    );
                }
            }
        }
        let (after, patch) = (
            draft.current().owned(),
            draft.finish().iter().map(Operation::owned).collect(),
        );
        let title = format!(
            "{file} {} {}",
            document.get("kind").text(),
            document.get("metadata").get("name").text()
        );
        Ok(Placed {
            title,
            before,
            after,
            patch,
        })
    }

    /// `None` if it would be denied.
    fn try_subject(&mut self, subject: &Subject) -> Result<Option<Trial>, String> {
        self.world.prepare(subject, &self.needs);
        let trial = self.world.try_pod(
            self.policies,
            subject,
            self.world.defaulted(subject.pod.clone()),
            false,
        )?;
        trial
            .warnings
            .iter()
            .for_each(|warning| diagnose(&format!("warning: {}: {warning}", subject.title())));
        if let Some((_, why)) = &trial.denial {
            diagnose(&format!("denied: {}: {why}", subject.title()));
            self.any_denied = true;
        }
        Ok(Some(trial).filter(|trial| trial.denial.is_none()))
    }
}

/// Where each of the objects that `flatten` gives stands in the document.
fn paths(document: &Node, root: Path<'static>) -> Vec<Path<'static>> {
    let Some(items) = list_items(document) else {
        return vec![root];
    };
    let list = if document.is_list() {
        root
    } else {
        [root, patch::path(&["items"])].concat()
    };
    items
        .iter()
        .enumerate()
        .flat_map(|(index, item)| paths(item, patch::child(list.clone(), Segment::Index(index))))
        .collect()
}

fn put(document: &mut Json<'static>, path: Path<'static>, value: Json<'static>) {
    if path.is_empty() {
        *document = value
    } else {
        Operation {
            path,
            change: patch::Change::Replace(value),
        }
        .apply(document)
    }
}

fn print_diff(placed: &[Placed]) -> Result<(), String> {
    let mut report = Report::new();
    for one in placed.iter().filter(|one| !one.patch.is_empty()) {
        report.line(
            Style::Bold,
            &format!("--- {0}\n+++ {0} (placed)", one.title.trim_end()),
        );
        diff::unified(&one.before, &one.after)
            .iter()
            .for_each(|line| report.change(0, line));
    }
    report.finish()
}
