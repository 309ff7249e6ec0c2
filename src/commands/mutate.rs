//! `podberth mutate`

use super::flags::inputs::{self, ClusterOptions};
use super::flags::{operands, sources};
use super::report::terminal::{Report, Style};
use super::status::{self, Answer};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, diagnose, print};
use crate::document::write_yaml::to_yaml;
use crate::document::{Json, Node};
use crate::kube::admission::patch::{self, Change, Draft, PatchOp, Path};
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OBJECT;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::objects::Manifest;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::diff::{self, placement};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::{Unjudged, unknown_kind};
use crate::preview::workload::Workload;

pub const COMMAND: Command = Command {
    name: "mutate",
    summary: "Place the pods and pod templates in manifests",
    operands: "[FILE...]",
    details: "Reads FILEs or standard input. Other documents pass through, and key order is kept; comments are not.\n\
              A pod that would be denied, or a template that cannot say what the policy does, passes through unchanged, with the reason on stderr and exit status 1.",
    flags: &[sources::FLAGS, inputs::FLAGS, &[OUTPUT, WITH_DEFAULTS]],
    run: |args| status::of(run(args)?),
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

/// The flags of `mutate`.
struct MutateOptions {
    cluster: ClusterOptions,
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
    chain: AdmissionChain<'p>,
    scheduler: Scheduler<'p>,
    with_defaults: bool,
    /// How many workloads have had to be left as they are.
    left: usize,
}

impl MutateOptions {
    fn parse(args: &Args) -> Result<Self, CommandError> {
        let formats = [
            ("yaml", ManifestFormat::Yaml),
            ("json", ManifestFormat::Json),
            ("patch", ManifestFormat::Patch),
            ("diff", ManifestFormat::Diff),
        ];
        Ok(Self {
            format: args.choice(OUTPUT, &formats)?,
            cluster: ClusterOptions::parse(args)?,
            with_defaults: args.has(WITH_DEFAULTS),
        })
    }
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let options = MutateOptions::parse(args)?;
    let policies = &options.cluster.policies()?;
    let (mut reader, inputs) = operands::read(args, &options.cluster, policies)?;
    reader.list_classes()?;
    reader.list_around_input(Kind::LimitRange)?;
    // A template is placed whatever the registration selects, for any node, and before its namespace is made.
    reader.snapshot.hooks.clear();
    reader.snapshot.nodes.clear();
    let mut snapshot = reader.finish();
    snapshot.missing_namespaces.clear();
    inputs::print_notes(&snapshot);
    let mut placer = Placer {
        chain: AdmissionChain::new(&snapshot, policies),
        scheduler: Scheduler::new(&snapshot),
        with_defaults: options.with_defaults,
        left: 0,
    };
    let mut placed = Vec::new();
    for input in &inputs {
        for document in &input.documents {
            placed.push(placer.place(document, &input.name)?);
        }
    }
    print_all(placed, options.format)?;
    // The edits for a namespace whose labels are not known may be wrong.
    Ok(Answer {
        read: snapshot.read,
        findings: placer.left + snapshot.assumed_namespaces.len(),
    })
}

impl Placer<'_> {
    fn place(&mut self, document: &Node, file: &str) -> Result<Placed, CommandError> {
        let mut before = document.to_json();
        let mut admissions = Vec::new();
        for (manifest, path) in Manifest::located(document) {
            let snapshot = self.chain.snapshot;
            let workload = Workload::of_manifest(manifest, snapshot)
                .map_err(|problem| problem.in_file(file))?;
            // A Rollout that borrows its template has none to edit.
            let workload = workload
                .filter(|it| it.kind.is_none() || !it.object.at(it.template_path()).is_null());
            // A label written as 1.10 comes out as text, as it was meant.
            if let Ok(object) = OBJECT.convert(manifest.node) {
                put(&mut before, path.clone(), object);
            }
            let Some(workload) = workload else {
                if unknown_kind::has_template(manifest)
                    && let Some(Unjudged { object, reason, .. }) =
                        unknown_kind::unjudged_pods(manifest, &snapshot.namespace)
                {
                    diagnose(format_args!(
                        "note: {object} is left as it is: podberth cannot judge {reason}"
                    ));
                }
                continue;
            };
            let root = [path, patch::path(workload.template_path())].concat();
            put(&mut before, root.clone(), workload.written.clone());
            if let Some(admitted) = self.try_workload(&workload)? {
                admissions.push((workload, admitted, root));
            }
        }
        let mut draft = Draft::new(&before);
        for (workload, admitted, root) in &admissions {
            admitted.carry_edits(workload, &mut draft, root);
            for field in DEFAULTED {
                let value = admitted.after.at(field.path());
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
    fn try_workload(&mut self, workload: &Workload) -> Result<Option<Admitted>, CommandError> {
        let admitted = self.chain.admit(workload, workload.pod.clone())?;
        for warning in &admitted.warnings {
            diagnose(format_args!("warning: {}: {warning}", workload.title()));
        }
        if let Some((_, why)) = &admitted.denial {
            diagnose(format_args!("denied: {}: {why}", workload.title()));
        } else if let Some(why) =
            why_not_a_template(self.chain, &self.scheduler, workload, &admitted)?
        {
            diagnose(format_args!("left as it is: {}: {why}", workload.title()));
        } else {
            return Ok(Some(admitted));
        }
        self.left += 1;
        Ok(None)
    }
}

/// A template is the same for all of its pods, now and after it is scaled.
fn why_not_a_template(
    chain: AdmissionChain,
    scheduler: &Scheduler,
    workload: &Workload,
    first: &Admitted,
) -> Result<Option<String>, CommandError> {
    if let Some(resolved) = &first.split {
        return Ok(Some(format!(
            "rule {} splits its pods, which a template cannot do",
            resolved.rule
        )));
    }
    let mut identities: Vec<PodIdentity> = workload
        .identities(scheduler)
        .into_iter()
        .map(|(identity, _)| identity)
        .collect();
    let Some(&last) = identities.last() else {
        return Ok(None);
    };
    if let Some(why) = chain.unknowable_setting(
        workload,
        PodIdentity {
            ordinal: identities.first().and_then(|it| it.ordinal),
            ..last
        },
        first,
    )? {
        return Ok(Some(why));
    }
    identities.extend(last.ordinal.map(|ordinal| PodIdentity {
        ordinal: Some(ordinal + 1),
        ..last
    }));
    let placed = first.placed(workload);
    for identity in identities.into_iter().skip(1) {
        let ordinal = identity.ordinal.unwrap_or(0);
        let other = chain.admit(workload, workload.pod_for(identity))?;
        if let Some((_, why)) = other.denial {
            return Ok(Some(format!("its pod {ordinal} would be denied: {why}")));
        }
        if let Some(difference) = placement::differences(&placed, &other.placed(workload)).first() {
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
                let title = one.title.trim_end();
                report.line(Style::Bold, &format!("--- {title}"));
                report.line(Style::Bold, &format!("+++ {title} (placed)"));
                for line in diff::unified(&one.before, &one.after) {
                    report.change(0, &line);
                }
            }
            report.finish()
        }
    }
}
