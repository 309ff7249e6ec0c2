//! Users' test cases: their format, running one, and comparing what came of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::fit::{self, Constraints};
use super::needs::Needs;
use super::subject::Subject;
use super::world::{Trial, World};
use super::{diff, stream};
use crate::cluster::objects::flatten;
use crate::document::shape::Shape::{self, Any, Either, Flag, List, Map, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::document::{Json, Kind, Node, Problem};
use crate::engine::Endpoint;
use crate::kube::patch::Segment;
use crate::kube::review::{Review, VERSIONS};
use crate::policy::PolicySet;
use crate::policy::grammar::API_VERSION;
use crate::runtime::origins::Origin;

static TEXTS: Shape = Either(&[&List(&TEXT), &TEXT]);
/// Written out, or the path of a file.
static OBJECT: Shape = Either(&[
    &Map {
        key: &TEXT,
        value: &Any,
    },
    &TEXT,
]);

static CASE: Shape = record!("a test case":
    optional("apiVersion", &Word(&[API_VERSION])),
    optional("kind", &Word(&["Test"])),
    optional("name", &TEXT),
    optional("policies", &TEXTS),
    optional("presets", &TEXTS),
    optional("objects", &Either(&[&List(&OBJECT), &TEXT])),
    optional("as", &record!("a user": required("user", &TEXT), optional("groups", &TEXTS))),
    optional("pod", &OBJECT),
    optional("request", &Map { key: &TEXT, value: &Any }),
    optional("expect", &record!("expect":
        optional("fields", &Map { key: &TEXT, value: &Any }),
        optional("unchanged", &Flag),
        optional("denied", &Either(&[&Flag, &TEXT])),
        optional("warnings", &List(&TEXT)),
        optional("nodes", &List(&TEXT)),
    )),
);

pub struct Case {
    pub file: PathBuf,
    pub node: Node,
}

/// What came of a case.
pub struct Run {
    pub trial: Trial,
    placed: Json<'static>,
    /// Those that can take the pod. `None` when there are no nodes at all.
    nodes: Option<Vec<String>>,
}

impl Case {
    /// Documents of another `kind`, such as policies and manifests beside the cases, are passed over.
    pub fn read_all(file: &Path) -> Result<Vec<Self>, String> {
        let mut cases = Vec::new();
        for mut node in stream::documents(file)?
            .into_iter()
            .filter(is_meant_as_a_case)
        {
            // A bare `expect:` expects nothing, which is a failure and no error.
            if let Kind::Map(entries) = &mut node.kind {
                entries
                    .iter_mut()
                    .filter(|(key, value)| key.text() == "expect" && value.is_null())
                    .for_each(|(_, value)| value.kind = Kind::Map(Vec::new()));
            }
            let mut problems = Vec::new();
            CASE.check(&node, &mut problems);
            if problems.is_empty() && node.find("pod").is_some() == node.find("request").is_some() {
                problems.push(node.problem("a test case needs either \"pod\" or \"request\""));
            }
            if !problems.is_empty() {
                return Err(problems
                    .iter()
                    .map(|problem| problem.in_file(file.display()))
                    .collect::<Vec<_>>()
                    .join("\n"));
            }
            cases.push(Self {
                file: file.to_owned(),
                node,
            });
        }
        Ok(cases)
    }

    /// The policies that it names itself.
    pub fn origins(&self) -> Result<Vec<Origin>, String> {
        let presets = self.node.get("presets").items().iter().map(|preset| {
            match Origin::preset(preset.text()) {
                Ok(Origin::Preset(preset, file)) => {
                    Ok(Origin::Preset(preset, file.map(|file| self.beside(file))))
                }
                other => other.map_err(|why| self.at(&preset.problem(why))),
            }
        });
        presets
            .chain(
                self.node
                    .get("policies")
                    .items()
                    .iter()
                    .map(|path| Ok(Origin::Policy(self.beside(path.text())))),
            )
            .collect()
    }

    pub fn run(&self, policies: &PolicySet, world: &mut World) -> Result<Run, String> {
        for object in self.node.get("objects").items() {
            match object.is_scalar() {
                true => world.read_objects(&self.beside(object.text()))?,
                false => flatten(object)
                    .into_iter()
                    .try_for_each(|(node, kind)| world.learn(node, kind))
                    .map_err(|p| self.at(&p))?,
            }
        }
        if let Some(user) = self.node.find("as") {
            let groups = user
                .get("groups")
                .items()
                .iter()
                .map(|group| group.text().to_owned());
            world.user = Some((user.get("user").text().to_owned(), groups.collect()));
        }
        if let Some(request) = self.node.find("request") {
            return self.run_request(request, policies, world);
        }
        let subject = self.subject(&world.namespace)?;
        world.prepare(&subject, &Needs::of([policies]));
        let trial = world.try_pod(
            policies,
            &subject,
            world.defaulted(subject.pod.clone()),
            false,
        )?;
        let (all, constraints) = (world.nodes(), Constraints::of(&trial.after));
        let fitting = all
            .iter()
            .filter(|node| constraints.allow(node))
            .map(|node| fit::name(node).to_owned());
        let nodes = (!all.is_empty()).then(|| fitting.collect());
        Ok(Run {
            placed: trial.placed(&subject),
            trial,
            nodes,
        })
    }

    fn run_request(&self, node: &Node, policies: &PolicySet, world: &World) -> Result<Run, String> {
        let mut request = node.to_json();
        request.set("uid", "test".into());
        let text = Json::object([
            ("apiVersion", VERSIONS[0].into()),
            ("kind", "AdmissionReview".into()),
            ("request", request),
        ])
        .to_string();
        let review = Review::parse(text.as_bytes()).map_err(|why| self.at(&node.problem(why)))?;
        let mut trial = Trial::default();
        world.try_review(policies, &review, Endpoint::Validate, false, &mut trial)?;
        Ok(Run {
            trial,
            placed: review.object.owned(),
            nodes: None,
        })
    }

    fn subject(&self, namespace: &str) -> Result<Subject, String> {
        let pod = self.node.get("pod");
        let (file, documents) = match pod.is_scalar() {
            true => (
                self.beside(pod.text()),
                stream::documents(&self.beside(pod.text()))?,
            ),
            false => (self.file.clone(), vec![pod.clone()]),
        };
        let mut subjects = Vec::new();
        for (node, kind) in documents.iter().flat_map(flatten) {
            let subject = Subject::of(node, if kind.is_empty() { "Pod" } else { kind }, namespace);
            subjects.extend(subject.map_err(|problem| problem.in_file(file.display()))?);
        }
        subjects
            .pop()
            .filter(|_| subjects.is_empty())
            .ok_or_else(|| self.at(&pod.problem("\"pod\" must hold exactly one pod or workload")))
    }

    /// Why it fails, a line each. Empty if it passes.
    pub fn failures(&self, run: &Run) -> Vec<String> {
        let expect = self.node.get("expect");
        if expect
            .entries()
            .iter()
            .all(|(key, value)| key.text() == "fields" && value.entries().is_empty())
        {
            return vec![
                "it expects nothing; write an \"expect\", or record one with --update".to_owned(),
            ];
        }
        let (denied, denial) = (
            expect.get("denied"),
            run.trial.denial.as_ref().map(|(_, why)| why),
        );
        let expects_denial = denied.flag().unwrap_or(denied.is_scalar());
        match denial {
            Some(why) if !expects_denial => {
                return vec![format!("expected it to be allowed, but: {why}")];
            }
            Some(why) if denied.flag().is_none() && !why.contains(denied.text()) => {
                return vec![format!(
                    "expected a denial with {}, but got: {why}",
                    denied.describe()
                )];
            }
            None if expects_denial => {
                return vec!["expected a denial, but it was allowed".to_owned()];
            }
            _ => {}
        }
        let (mut expected, mut actual) = (Json::Null, Json::Null);
        let mut compare = |name: &str, wanted: Json<'static>, found: Json<'static>| {
            if wanted != found {
                expected.set(name.to_owned(), wanted);
                actual.set(name.to_owned(), found);
            }
        };
        for (name, wanted) in expect.get("fields").entries() {
            let found = field(&run.placed, name.text());
            compare(name.text(), typed_like(wanted, found), found.clone());
        }
        if let Some(unchanged) = expect.get("unchanged").flag() {
            compare(
                "unchanged",
                unchanged.into(),
                run.trial.patch.is_empty().into(),
            );
        }
        if let Some(nodes) = expect.find("nodes") {
            let names: BTreeSet<String> = nodes
                .items()
                .iter()
                .map(|name| name.text().to_owned())
                .collect();
            compare(
                "nodes",
                Json::array(names),
                run.nodes
                    .clone()
                    .map_or("(no Node is in objects)".into(), Json::array),
            );
        }
        if let Some(parts) = expect.find("warnings") {
            let whole = |part: &Node| {
                run.trial
                    .warnings
                    .iter()
                    .find(|warning| warning.contains(part.text()))
                    .map_or(part.text(), |warning| warning)
                    .to_owned()
            };
            let [wanted, found] = [
                parts.items().iter().map(whole).collect::<BTreeSet<_>>(),
                run.trial.warnings.iter().cloned().collect(),
            ];
            compare("warnings", Json::array(wanted), Json::array(found));
        }
        let lines = diff::unified(&expected, &actual)
            .into_iter()
            .filter(|line| !line.starts_with("@@"));
        let mut lines: Vec<String> = lines.collect();
        lines.splice(
            ..0,
            (!lines.is_empty()).then(|| "(- expected, + actual)".to_owned()),
        );
        lines
    }

    /// An `expect` that this run meets: the fields that it names today, and those that the policy changes.
    pub fn recorded(&self, run: &Run) -> Json<'static> {
        if let Some((_, why)) = &run.trial.denial {
            return Json::object([("denied", why.clone().into())]);
        }
        let mut names: Vec<String> = self
            .node
            .get("expect")
            .get("fields")
            .entries()
            .iter()
            .map(|(name, _)| name.text().to_owned())
            .collect();
        for operation in &run.trial.patch {
            let name = match &*operation.path {
                [_, Segment::Key(list), Segment::Index(index), ..]
                    if list.ends_with("ontainers") =>
                {
                    format!("{list}.{index}.env")
                }
                [_, Segment::Key(name), ..] => name.to_string(),
                _ => continue,
            };
            if !names.contains(&name) && !field(&run.placed, &name).is_null() {
                names.push(name);
            }
        }
        let fields = Json::object(
            names
                .into_iter()
                .map(|name| (name.clone(), field(&run.placed, &name).clone())),
        );
        let entries = [
            (!fields.entries().is_empty()).then_some(("fields", fields)),
            run.trial
                .patch
                .is_empty()
                .then(|| ("unchanged", true.into())),
            (!run.trial.warnings.is_empty())
                .then(|| ("warnings", Json::array(run.trial.warnings.clone()))),
            run.nodes.clone().map(|nodes| ("nodes", Json::array(nodes))),
        ];
        Json::object(entries.into_iter().flatten())
    }

    fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.file.parent().unwrap_or(Path::new("")).join(path);
        // The shortest spelling, so that two cases that name one policy share its coverage.
        let relative = |path: PathBuf| {
            Some(
                path.strip_prefix(std::env::current_dir().ok()?)
                    .unwrap_or(&path)
                    .to_owned(),
            )
        };
        path.canonicalize().ok().and_then(relative).unwrap_or(path)
    }

    fn at(&self, problem: &Problem) -> String {
        problem.in_file(self.file.display())
    }
}

/// `name` is a path with dots, from the pod's spec unless it starts with `spec`, `metadata`, `labels` or `annotations`.
fn field<'p>(pod: &'p Json<'static>, name: &str) -> &'p Json<'static> {
    let root = match name.split('.').next() {
        Some("spec" | "metadata") => pod,
        Some("labels" | "annotations") => pod.get("metadata"),
        _ => pod.get("spec"),
    };
    descend(root, name)
}

/// A key may have dots of its own, as in `labels.example.com/pool`.
fn descend<'p>(parent: &'p Json<'static>, path: &str) -> &'p Json<'static> {
    let step = |key: &str| {
        key.parse()
            .ok()
            .and_then(|index: usize| parent.items().get(index))
            .unwrap_or(parent.get(key))
    };
    match path.split_once('.') {
        Some((key, rest)) if step(path).is_null() => descend(step(key), rest),
        _ => step(path),
    }
}

/// `wanted`, with an unquoted `1` or `true` taken as text where the pod has text.
fn typed_like(wanted: &Node, found: &Json) -> Json<'static> {
    match &wanted.kind {
        Kind::Scalar(text, _) if found.as_str().is_some() => text.clone().into(),
        Kind::List(items) => Json::array(
            items
                .iter()
                .enumerate()
                .map(|(i, item)| typed_like(item, found.items().get(i).unwrap_or(&Json::Null))),
        ),
        Kind::Map(entries) => Json::object(entries.iter().map(|(key, value)| {
            (
                key.text().to_owned(),
                typed_like(value, found.get(key.text())),
            )
        })),
        _ => wanted.to_json(),
    }
}

/// A misspelt `kind` must be an error, not a case that never runs.
fn is_meant_as_a_case(node: &Node) -> bool {
    matches!(node.get("kind").text(), "Test" | "")
        || ["pod", "expect"].iter().any(|key| node.find(key).is_some())
}
