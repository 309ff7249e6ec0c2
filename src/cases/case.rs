//! Users' test cases: their format, and running one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::origins::Origin;
use crate::document::shape::Shape::{self, Any, Either, Flag, List, Map, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::document::{Content, FileProblem, Json, Node, Problem};
use crate::kube::admission::request::User;
use crate::kube::admission::review::{Review, VERSIONS};
use crate::kube::meta::kind::Kind;
use crate::objects::{MAX_FILE_BYTES, Manifest};
use crate::policy::PolicySet;
use crate::policy::language::grammar::API_VERSION;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::{Admitted, DryRun};
use crate::preview::admission::forecast::{Forecast, PoolCounts};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::SnapshotReader;
use crate::preview::snapshot::manifest::{pod_or_workload, settle_namespace};
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::workload::Workload;
use crate::system::input;

static TEXTS: Shape = Either(&[&List(&TEXT), &TEXT]);
/// Written out, or the path of a file.
static OBJECT: Shape = Either(&[&Map(&TEXT, &Any), &TEXT]);

static CASE: Shape = record!("a test case":
    optional("apiVersion", &Word(&[API_VERSION])),
    optional("kind", &Word(&["Test"])),
    optional("name", &TEXT),
    optional("policies", &TEXTS),
    optional("presets", &TEXTS),
    optional("objects", &Either(&[&List(&OBJECT), &TEXT])),
    optional("as", &record!("a user": required("user", &TEXT), optional("groups", &TEXTS))),
    optional("pod", &OBJECT),
    optional("request", &Map(&TEXT, &Any)),
    optional("expect", &record!("expect":
        optional("fields", &Map(&TEXT, &Any)),
        optional("unchanged", &Flag),
        optional("denied", &Either(&[&Flag, &TEXT])),
        optional("warnings", &List(&TEXT)),
        optional("nodes", &List(&TEXT)), optional("split", &Map(&TEXT, &Shape::Integer(0, i64::MAX))),
    )),
);

/// One document of a file of cases, which fits the format.
pub struct Case {
    pub file: PathBuf,
    pub node: Node,
}

/// What came of a case.
pub struct CaseResult {
    pub admitted: Admitted,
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
        for mut node in input::read_documents(file, MAX_FILE_BYTES)? {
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

    pub fn run(
        &self,
        policies: &PolicySet,
        mut reader: SnapshotReader,
    ) -> Result<CaseResult, PreviewError> {
        self.add_objects(&mut reader)?;
        // A case is about the policy, whatever a registration among its objects selects.
        reader.snapshot.hooks.clear();
        if let Some(request) = self.node.find("request") {
            return self.run_request(request, AdmissionChain::new(&reader.finish(), policies));
        }
        let (kind, mut object) = self.pod_or_workload()?;
        settle_namespace(&mut object, &reader.snapshot.namespace);
        reader.snapshot.workloads.add_manifest(kind, &object);
        let snapshot = reader.finish();
        let workload = Workload::of(kind, object, &snapshot).ok_or_else(|| self.not_one_pod())?;
        let chain = AdmissionChain::new(&snapshot, policies);
        let scheduler = Scheduler::new(&snapshot);
        let admitted = chain.admit(&workload, workload.pod.clone())?;
        let mut names = BTreeSet::new();
        for (pool, _) in admitted.shares(workload.replicas) {
            let nodes = scheduler.feasible(&workload.filters(&admitted.released(pool), &snapshot));
            let existing = nodes.iter().filter(|id| scheduler.index.exists(*id));
            names.extend(
                existing.filter_map(|id| Some(scheduler.index.node(id)?.name().to_owned())),
            );
        }
        let mut counts = PoolCounts::default();
        if admitted.split.is_some() {
            for identity in workload.identities(&scheduler) {
                counts.add(&Forecast::of(chain, &workload, identity)?);
            }
        }
        Ok(CaseResult {
            split: Json::object(
                counts
                    .0
                    .into_iter()
                    .map(|(pool, count)| (pool, count.into())),
            ),
            placed: admitted.placed(&workload),
            nodes: (!snapshot.nodes.is_empty()).then(|| names.into_iter().collect()),
            admitted,
        })
    }

    /// The case's objects, and its user.
    fn add_objects(&self, reader: &mut SnapshotReader) -> Result<(), PreviewError> {
        for object in self.node.get("objects").items() {
            if object.is_scalar() {
                reader.read(&self.beside(object.text()), Role::Background)?;
                continue;
            }
            for manifest in Manifest::all_in(object) {
                reader
                    .add(manifest, Role::Background)
                    .map_err(|problem| self.locate(problem))?;
            }
        }
        if let Some(user) = self.node.find("as") {
            let groups = user.get("groups").items().iter();
            reader.snapshot.user = Some(User {
                name: user.get("user").text().to_owned(),
                groups: groups.map(|group| group.text().to_owned()).collect(),
            });
        }
        Ok(())
    }

    fn run_request(&self, node: &Node, chain: AdmissionChain) -> Result<CaseResult, PreviewError> {
        let mut request = node.to_json();
        request.set("uid", "test".into());
        let text = Json::object([
            ("apiVersion", VERSIONS[0].into()),
            ("kind", "AdmissionReview".into()),
            ("request", request),
        ])
        .to_string();
        let review = Review::parse(text.as_bytes(), &chain.policies.review_view)
            .map_err(|why| self.locate(node.problem(why)))?;
        let admitted = DryRun::new(chain.admission())
            .validate(&review)
            .map_err(|failure| PreviewError::Undecided(self.location(), failure))?;
        Ok(CaseResult {
            admitted,
            placed: review.object.owned(),
            nodes: None,
            split: Json::Null,
        })
    }

    fn pod_or_workload(&self) -> Result<(Kind, Json<'static>), PreviewError> {
        let pod = self.node.get("pod");
        let (file, documents) = if pod.is_scalar() {
            let file = self.beside(pod.text());
            let documents = input::read_documents(&file, MAX_FILE_BYTES)?;
            (file, documents)
        } else {
            (self.file.clone(), vec![pod.clone()])
        };
        let mut found = Vec::new();
        for manifest in documents.iter().flat_map(Manifest::all_in) {
            let object = pod_or_workload(manifest.or_kind(Kind::Pod));
            found.extend(object.map_err(|problem| problem.in_file(file.display()))?);
        }
        let [only] = <[_; 1]>::try_from(found).map_err(|_| self.not_one_pod())?;
        Ok(only)
    }

    fn not_one_pod(&self) -> FileProblem {
        self.locate(
            self.node
                .get("pod")
                .problem("\"pod\" must hold exactly one pod or workload"),
        )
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
