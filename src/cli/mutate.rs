//! `podberth mutate`

use super::args::{Args, Command, Flag};
use super::error::{CommandError, Status};
use super::inputs::{self, WorldOptions};
use super::output::{diagnose, print};
use super::sources;
use super::terminal::{Report, Style};
use crate::document::{Invalid, Json, Node, to_yaml};
use crate::engine::needs::Needs;
use crate::kube::controller::Member;
use crate::kube::field::{PodField, ScalarField};
use crate::kube::meta::OBJECT;
use crate::kube::patch::{self, Change, Draft, PatchOp, Path};
use crate::objects::Manifest;
use crate::policy::PolicySet;
use crate::preview::subject::Subject;
use crate::preview::trial::{Trial, Trier};
use crate::preview::unjudged::Unjudged;
use crate::preview::world::World;
use crate::preview::{diff, placement};

pub const COMMAND: Command = Command {
    name: "mutate",
    summary: "Place the pods and pod templates in manifests",
    operands: "[FILE...]",
    details: "Reads FILEs or standard input. Other documents pass through, and key order is kept; comments are not.\n\
              A pod that would be denied, or a template that cannot say what the policy does, passes through unchanged, with the reason on stderr and exit status 1.",
    flags: &[sources::FLAGS, inputs::FLAGS, &[OUTPUT, WITH_DEFAULTS]],
    run,
};

const OUTPUT: Flag = Flag(
    "-o, --output FORMAT",
    "yaml (default), json, patch (one JSON Patch per document, a line each) or diff.",
);
const WITH_DEFAULTS: Flag = Flag(
    "--with-defaults",
    "Also write the tolerations and classes that Kubernetes itself would add.",
);

/// What `--with-defaults` writes.
const DEFAULTED: [PodField; 3] = [
    PodField::Tolerations,
    PodField::NodeSelector,
    PodField::Scalar(ScalarField::PriorityClass),
];

/// What `mutate` was told.
struct MutateOptions {
    world: WorldOptions,
    format: ManifestFormat,
    with_defaults: bool,
}

/// How the placed manifests are printed.
#[derive(Clone, Copy)]
enum ManifestFormat {
    Yaml,
    Json,
    Patch,
    Diff,
}

/// One document of the input, before and after.
struct Placed {
    title: String,
    before: Json<'static>,
    after: Json<'static>,
    patch: Vec<PatchOp<'static>>,
}

/// Places one document after another.
struct Placer<'p> {
    policies: &'p PolicySet,
    needs: Needs,
    world: World,
    with_defaults: bool,
    any_left: bool,
}

impl MutateOptions {
    fn parse(args: &Args) -> Result<Self, Invalid> {
        let formats = [
            ("yaml", ManifestFormat::Yaml),
            ("json", ManifestFormat::Json),
            ("patch", ManifestFormat::Patch),
            ("diff", ManifestFormat::Diff),
        ];
        Ok(Self {
            format: args.choice(OUTPUT, &formats)?,
            world: WorldOptions::parse(args)?,
            with_defaults: args.has(WITH_DEFAULTS),
        })
    }
}

fn run(args: &Args) -> Result<Status, CommandError> {
    let options = MutateOptions::parse(args)?;
    let policies = &options.world.policies()?;
    let (world, inputs) = options.world.open_with_inputs(&args.operands)?;
    let mut placer = Placer {
        policies,
        needs: Needs::of([policies]),
        world,
        with_defaults: options.with_defaults,
        any_left: false,
    };
    let mut placed = Vec::new();
    for input in &inputs {
        for document in &input.documents {
            placed.push(placer.place(document, &input.name)?);
        }
    }
    inputs::print_notes(&mut placer.world);
    print_all(placed, options.format)?;
    Ok(Status::finding_if(placer.any_left))
}

impl Placer<'_> {
    fn place(&mut self, document: &Node, file: &str) -> Result<Placed, CommandError> {
        let mut before = document.to_json();
        let mut trials = Vec::new();
        for (manifest, path) in Manifest::located(document) {
            let subject = Subject::of(manifest, &self.world.namespace)
                .map_err(|problem| problem.in_file(file))?;
            // A label written as 1.10 comes out as text, as it was meant.
            if let Ok(object) = OBJECT.convert(manifest.node) {
                put(&mut before, path.clone(), object);
            }
            let Some(subject) = subject else {
                if let Some(Unjudged { object, reason }) =
                    Unjudged::of_manifest(manifest, &self.world.namespace)
                {
                    self.world.notes.push(format!(
                        "note: {object} is left as it is: podberth cannot judge {reason}"
                    ));
                }
                continue;
            };
            let root = [path, patch::path(subject.template_path())].concat();
            put(&mut before, root.clone(), subject.written.clone());
            if let Some(trial) = self.try_subject(&subject)? {
                trials.push((subject, trial, root));
            }
        }
        let mut draft = Draft::new(&before);
        for (subject, trial, root) in &trials {
            trial.carry_edits(subject, &mut draft, root);
            for field in DEFAULTED {
                let value = trial.after.at(field.path());
                if self.with_defaults && !value.is_null() {
                    draft.set(
                        [root.clone(), patch::path(field.path())].concat(),
                        value.clone(),
                    );
                }
            }
        }
        let whole = Manifest::of(document);
        Ok(Placed {
            title: format!("{file} {} {}", whole.kind_name, whole.name()),
            after: draft.current().owned(),
            patch: draft.finish().iter().map(PatchOp::owned).collect(),
            before,
        })
    }

    /// `None` if it has to be left as it is.
    fn try_subject(&mut self, subject: &Subject) -> Result<Option<Trial>, CommandError> {
        self.world.prepare(subject, &self.needs);
        let trier = Trier {
            world: &self.world,
            policies: self.policies,
            explain: false,
        };
        let trial = trier.subject(subject)?;
        for warning in &trial.warnings {
            diagnose(format_args!("warning: {}: {warning}", subject.title()));
        }
        if let Some((_, why)) = &trial.denial {
            diagnose(format_args!("denied: {}: {why}", subject.title()));
        } else if let Some(why) = why_not_a_template(trier, subject, &trial)? {
            diagnose(format_args!("left as it is: {}: {why}", subject.title()));
        } else {
            return Ok(Some(trial));
        }
        self.any_left = true;
        Ok(None)
    }
}

/// A template is the same for all of its pods, now and after it is scaled.
fn why_not_a_template(
    trier: Trier,
    subject: &Subject,
    first: &Trial,
) -> Result<Option<String>, CommandError> {
    if let Some(offer) = &first.offer {
        return Ok(Some(format!(
            "rule {} splits its pods, which a template cannot do",
            offer.rule
        )));
    }
    let mut members: Vec<Member> = subject
        .members(std::iter::empty())
        .into_iter()
        .map(|(member, _)| member)
        .collect();
    let Some(&last) = members.last() else {
        return Ok(None);
    };
    if let Some(why) = trier.invented(
        subject,
        Member {
            ordinal: members.first().and_then(|it| it.ordinal),
            ..last
        },
        first,
    )? {
        return Ok(Some(why));
    }
    members.extend(last.ordinal.map(|ordinal| Member {
        ordinal: Some(ordinal + 1),
        ..last
    }));
    let placed = first.placed(subject);
    for member in members.into_iter().skip(1) {
        let (ordinal, other) = (
            member.ordinal.unwrap_or(0),
            trier.pod(subject, subject.pod_for(member))?,
        );
        if let Some((_, why)) = other.denial {
            return Ok(Some(format!("its pod {ordinal} would be denied: {why}")));
        }
        if let Some(difference) = placement::differences(&placed, &other.placed(subject)).first() {
            return Ok(Some(format!(
                "its pod {ordinal} differs from the first in {}",
                difference.setting
            )));
        }
    }
    Ok(None)
}

fn put(document: &mut Json<'static>, path: Path<'static>, value: Json<'static>) {
    if path.is_empty() {
        *document = value;
    } else {
        PatchOp {
            path,
            change: Change::Replace(value),
        }
        .apply(document);
    }
}

fn print_all(placed: Vec<Placed>, format: ManifestFormat) -> Result<(), CommandError> {
    match format {
        ManifestFormat::Yaml => {
            let documents: Vec<String> = placed.iter().map(|one| to_yaml(&one.after)).collect();
            print(&documents.join("---\n"))
        }
        ManifestFormat::Json => {
            if let [one] = &*placed {
                return print(&one.after.pretty());
            }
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
        ManifestFormat::Patch => {
            let lines = placed.iter().map(|one| patch::encode(&one.patch) + "\n");
            print(&lines.collect::<String>())
        }
        ManifestFormat::Diff => {
            let mut report = Report::new();
            for one in placed.iter().filter(|one| !one.patch.is_empty()) {
                report.line(
                    Style::Bold,
                    &format!("--- {0}\n+++ {0} (placed)", one.title.trim_end()),
                );
                for line in diff::unified(&one.before, &one.after) {
                    report.change(0, &line);
                }
            }
            report.finish()
        }
    }
}
