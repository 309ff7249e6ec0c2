//! Users' test cases: their format, and running one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::error::PreviewError;
use super::fleet::Fleet;
use super::forecast;
use super::subject::Subject;
use super::trial::{Trial, Trier};
use super::world::World;
use crate::config::origins::Origin;
use crate::document::shape::Shape::{self, Any, Either, Flag, List, Map, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::document::{Content, FileProblem, Json, Node, Problem};
use crate::engine::Endpoint;
use crate::engine::needs::Needs;
use crate::kube::controller::User;
use crate::kube::kind::Kind;
use crate::kube::review::{Review, VERSIONS};
use crate::objects::{MAX_FILE_BYTES, Manifest};
use crate::policy::PolicySet;
use crate::policy::grammar::API_VERSION;
use crate::system::files;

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
        optional("nodes", &List(&TEXT)), optional("split", &Map { key: &TEXT, value: &Shape::Integer { min: 0, max: i64::MAX } }),
    )),
);

/// One document of a file of cases, which fits the format.
pub struct Case {
    pub file: PathBuf,
    pub node: Node,
}

/// What came of a case.
pub struct CaseResult {
    pub trial: Trial,
    /// The pod or template as written, with the policy's edits.
    pub placed: Json<'static>,
    /// Those that can take the pod. `None` when there are no nodes at all.
    pub nodes: Option<Vec<String>>,
    /// How many pods each pool of its split gets.
    pub split: Json<'static>,
}

impl Case {
    /// Documents of another `kind`, such as policies and manifests beside the cases, are passed over.
    pub fn read_all(file: &Path) -> Result<Vec<Self>, PreviewError> {
        let mut cases = Vec::new();
        for mut node in files::read_documents(file, MAX_FILE_BYTES)? {
            if !is_meant_as_a_case(&node) {
                continue;
            }
            allow_bare_expect(&mut node);
            let mut problems = Vec::new();
            CASE.check(&node, &mut problems);
            if problems.is_empty() && node.find("pod").is_some() == node.find("request").is_some() {
                problems.push(node.problem("a test case needs either \"pod\" or \"request\""));
            }
            if !problems.is_empty() {
                let problems = problems
                    .into_iter()
                    .map(|problem| problem.in_file(file.display()));
                return Err(PreviewError::BadCase(problems.collect()));
            }
            cases.push(Self {
                file: file.to_owned(),
                node,
            });
        }
        Ok(cases)
    }

    /// The policies that it names itself.
    pub fn origins(&self) -> Result<Vec<Origin>, PreviewError> {
        let mut origins = Vec::new();
        for preset in self.node.get("presets").items() {
            let mut origin =
                Origin::preset(preset.text()).map_err(|why| self.locate(preset.problem(why)))?;
            if let Origin::Preset(_, Some(file)) = &mut origin {
                *file = self.beside(&file);
            }
            origins.push(origin);
        }
        for path in self.node.get("policies").items() {
            origins.push(Origin::Policy(self.beside(path.text())));
        }
        Ok(origins)
    }

    pub fn run(&self, policies: &PolicySet, world: &mut World) -> Result<CaseResult, PreviewError> {
        self.furnish(world)?;
        if let Some(request) = self.node.find("request") {
            return self.run_request(
                request,
                Trier {
                    world,
                    policies,
                    explain: false,
                },
            );
        }
        let subject = self.subject(&world.namespace)?;
        world.prepare(&subject, &Needs::of([policies]));
        let trier = Trier {
            world,
            policies,
            explain: false,
        };
        let trial = trier.subject(&subject)?;
        let (mut names, all) = (BTreeSet::new(), world.nodes());
        for (pool, _) in trial.shares(subject.replicas) {
            let pod = trial.released(pool);
            let constraints = world.constraints(&subject, &pod);
            names.extend(
                all.iter()
                    .filter(|node| constraints.allow(node))
                    .map(|node| node.name().to_owned()),
            );
        }
        let no_nodes = Fleet::default();
        let (forecasts, _) = forecast::of(trier, &subject, &no_nodes, |_| trial.offer.is_some())?;
        let counts = forecast::pool_counts(&forecasts).into_iter();
        Ok(CaseResult {
            split: Json::object(counts.map(|(pool, count)| (pool.to_owned(), count.into()))),
            placed: trial.placed(&subject),
            nodes: if all.is_empty() {
                None
            } else {
                Some(names.into_iter().collect())
            },
            trial,
        })
    }

    /// Gives the world the case's objects and its user.
    fn furnish(&self, world: &mut World) -> Result<(), PreviewError> {
        for object in self.node.get("objects").items() {
            if object.is_scalar() {
                world.read_objects(&self.beside(object.text()))?;
                continue;
            }
            for manifest in Manifest::all_in(object) {
                world
                    .cluster
                    .objects
                    .learn(manifest)
                    .map_err(|problem| self.locate(problem))?;
            }
        }
        if let Some(user) = self.node.find("as") {
            let groups = user.get("groups").items().iter();
            world.user = Some(User {
                name: user.get("user").text().to_owned(),
                groups: groups.map(|group| group.text().to_owned()).collect(),
            });
        }
        Ok(())
    }

    fn run_request(&self, node: &Node, trier: Trier) -> Result<CaseResult, PreviewError> {
        let mut request = node.to_json();
        request.set("uid", "test".into());
        let text = Json::object([
            ("apiVersion", VERSIONS[0].into()),
            ("kind", "AdmissionReview".into()),
            ("request", request),
        ])
        .to_string();
        let review = Review::parse(text.as_bytes(), &trier.policies.review_view)
            .map_err(|why| self.locate(node.problem(why)))?;
        let mut trial = Trial::default();
        trier
            .review(&review, Endpoint::Validate, false, &mut trial)
            .map_err(|failure| PreviewError::Undecided(self.location(), failure))?;
        Ok(CaseResult {
            trial,
            placed: review.object.owned(),
            nodes: None,
            split: Json::Null,
        })
    }

    fn subject(&self, namespace: &str) -> Result<Subject, PreviewError> {
        let pod = self.node.get("pod");
        let (file, documents) = if pod.is_scalar() {
            let file = self.beside(pod.text());
            let documents = files::read_documents(&file, MAX_FILE_BYTES)?;
            (file, documents)
        } else {
            (self.file.clone(), vec![pod.clone()])
        };
        let mut subjects = Vec::new();
        for manifest in documents.iter().flat_map(Manifest::all_in) {
            let subject = Subject::of(manifest.or_kind(Kind::Pod), namespace);
            subjects.extend(subject.map_err(|problem| problem.in_file(file.display()))?);
        }
        match <[Subject; 1]>::try_from(subjects) {
            Ok([subject]) => Ok(subject),
            Err(_) => Err(self
                .locate(pod.problem("\"pod\" must hold exactly one pod or workload"))
                .into()),
        }
    }

    /// `file:line`.
    pub fn location(&self) -> String {
        format!("{}:{}", self.file.display(), self.node.at.line)
    }

    /// A path of the case's, in its shortest spelling, so that two cases that name one policy share
    /// its coverage.
    fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.file.parent().unwrap_or(Path::new("")).join(path);
        match (path.canonicalize(), std::env::current_dir()) {
            (Ok(path), Ok(here)) => path.strip_prefix(here).unwrap_or(&path).to_owned(),
            _ => path,
        }
    }

    fn locate(&self, problem: Problem) -> FileProblem {
        problem.in_file(self.file.display())
    }
}

/// A bare `expect:` expects nothing, which is a failure and no error.
fn allow_bare_expect(case: &mut Node) {
    let Content::Map(entries) = &mut case.content else {
        return;
    };
    for (key, value) in entries {
        if key.text() == "expect" && value.is_null() {
            value.content = Content::Map(Vec::new());
        }
    }
}

/// A misspelt `kind` must be an error, not a case that never runs.
fn is_meant_as_a_case(node: &Node) -> bool {
    matches!(node.get("kind").text(), "Test" | "")
        || ["pod", "expect"].iter().any(|key| node.find(key).is_some())
}
