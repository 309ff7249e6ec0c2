//! The cluster as a command knows it, and a pod's way through both endpoints.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::defaults;
use super::stream::{self, Item, Stop};
use super::subject::Subject;
use crate::admit::{Admission, Patience};
use crate::cluster::client::{self, Detail};
use crate::cluster::{Cluster, Writes, objects};
use crate::document::{self, Json, Node};
use crate::engine::facts::{Fact, Want};
use crate::engine::{Decision, Endpoint, Outcome};
use crate::kube::owner::Workload;
use crate::kube::patch::{self, Change, Draft, Operation, Segment, child};
use crate::kube::pod::Pod;
use crate::kube::review::Review;
use crate::policy::PolicySet;
use crate::runtime::files;

const CALL_TIMEOUT: Duration = Duration::from_secs(15);

/// Kind, API version and plural of what a live cluster is asked for, besides namespaces and owners.
pub const NODES: [&str; 3] = ["Node", "v1", "nodes"];
const CLASSES: [[&str; 3]; 2] = [
    ["PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"],
    ["RuntimeClass", "node.k8s.io/v1", "runtimeclasses"],
];

#[derive(Default)]
pub struct World {
    pub cluster: Cluster,
    /// For objects that name none.
    pub namespace: String,
    /// A name and groups, in place of the pod's likely creator.
    pub user: Option<(String, Vec<String>)>,
    /// What had to be assumed, for stderr.
    pub notes: Vec<String>,
    assumed_namespaces: BTreeSet<String>,
    /// PriorityClasses and RuntimeClasses.
    classes: [Vec<Json<'static>>; 2],
}

/// What became of a pod.
#[derive(Default)]
pub struct Trial {
    /// As `/mutate` saw it, and as it would be stored.
    pub before: Json<'static>,
    pub after: Json<'static>,
    pub patch: Vec<Operation<'static>>,
    pub denial: Option<(Endpoint, String)>,
    pub warnings: Vec<String>,
    /// Each with its rule's number.
    pub steps: Vec<(usize, Endpoint, Outcome, String)>,
}

impl World {
    /// A file, or a directory of them.
    pub fn read_objects(&mut self, path: &Path) -> Result<(), String> {
        for path in files::expand(path)? {
            let count = stream::each_object(&path, &mut |item| self.learn_item(item))?;
            self.note_if_empty(&files::name(&path), count);
        }
        Ok(())
    }

    /// An export that failed leaves an empty file.
    pub fn note_if_empty(&mut self, file: &str, objects: usize) {
        self.notes
            .extend((objects == 0).then(|| format!("there is no object in {file}")));
    }

    fn learn_item(&mut self, item: Item) -> Result<(), Stop> {
        match item {
            Item::Parsed(node, kind) => Ok(self.learn(node, kind)?),
            Item::Text(text, at) => stream::parse_part(text, at, &mut |item| self.learn_item(item)),
        }
    }

    pub fn learn(&mut self, node: &Node, kind: &str) -> Result<(), document::Problem> {
        self.cluster.objects.add_node(node, kind)?;
        if CLASSES.iter().any(|[class, ..]| *class == kind) {
            self.classes = CLASSES.map(|[kind, ..]| {
                self.cluster
                    .objects
                    .all(kind)
                    .into_iter()
                    .cloned()
                    .collect()
            });
        }
        Ok(())
    }

    /// Takes from a manifest what rules could read. Its other objects are none of our business.
    pub fn learn_if_useful(&mut self, node: &Node, kind: &str) -> Result<(), document::Problem> {
        objects::check_kind(node, kind)?;
        let is_useful = matches!(
            kind,
            "Namespace" | "Node" | "PriorityClass" | "RuntimeClass"
        ) || Workload::named(kind).is_some();
        if is_useful && !node.get("metadata").get("name").is_null() {
            self.learn(node, kind)
        } else {
            Ok(())
        }
    }

    pub fn list_classes(&mut self) {
        CLASSES.into_iter().for_each(|class| self.list(class));
    }

    /// Unless files gave some. A list that cannot be read is done without.
    pub fn list(&mut self, [kind, api_version, plural]: [&str; 3]) {
        let Some(live) = self
            .cluster
            .live
            .as_ref()
            .filter(|_| self.cluster.objects.all(kind).is_empty())
        else {
            return;
        };
        let listed = std::sync::Arc::clone(&live.client).list(
            &client::path(api_version, "", plural, ""),
            Detail::Whole,
            |text| {
                document::parse_one(text)
                    .and_then(|node| self.learn(&node, kind))
                    .map_err(|problem| problem.message)
            },
        );
        self.notes.extend(
            listed
                .err()
                .map(|error| format!("{plural} are left out: {error}")),
        );
    }

    pub fn nodes(&self) -> Vec<&Json<'static>> {
        self.cluster.objects.all("Node")
    }

    /// Makes the subject's namespace and owners known. A namespace that is nowhere counts as unlabelled.
    pub fn prepare(&mut self, subject: &Subject, needs: &super::needs::Needs) {
        if needs.owners {
            subject.add_owners(&mut self.cluster.objects, self.cluster.live.is_some());
        }
        if !needs.namespaces {
            return;
        }
        let (cluster, name) = (&self.cluster, &subject.namespace);
        let fetch = || cluster.fetch(name, &Want::Namespace, Instant::now() + CALL_TIMEOUT);
        if let Fact::Absent = cluster.known(name, &Want::Namespace).unwrap_or_else(fetch) {
            self.assumed_namespaces.insert(name.clone());
            let namespace =
                Json::object([("metadata", Json::object([("name", name.clone().into())]))]);
            self.cluster.objects.add("Namespace", namespace);
        }
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        let names: Vec<String> = std::mem::take(&mut self.assumed_namespaces)
            .iter()
            .map(|name| document::quoted(name))
            .collect();
        let advice = "unlabelled; --objects or --kubeconfig gives the real";
        self.notes.extend(match &*names {
            [] => None,
            [name] => Some(format!(
                "namespace {name} is unknown and counts as {advice} one"
            )),
            [name, ..] => Some(format!(
                "{} namespaces, such as {name}, are unknown and count as {advice} ones",
                names.len()
            )),
        });
        std::mem::take(&mut self.notes)
    }

    /// `pod` with the API server's defaults.
    pub fn defaulted(&self, mut pod: Json<'static>) -> Json<'static> {
        let [priority, runtime] = self
            .classes
            .each_ref()
            .map(|classes| classes.iter().collect::<Vec<_>>());
        defaults::apply(&mut pod, &priority, &runtime);
        pod
    }

    /// Sends a defaulted pod of `subject` through `/mutate`, and the result through `/validate`.
    pub fn try_pod(
        &self,
        policies: &PolicySet,
        subject: &Subject,
        before: Json<'static>,
        explain: bool,
    ) -> Result<Trial, String> {
        let (creator, groups) = subject.creator(Pod(&before));
        let (name, groups) = match &self.user {
            Some((name, groups)) => (name, groups.iter().map(String::as_str).collect()),
            None => (&creator, groups.to_vec()),
        };
        let user = Json::object([
            ("username", name.as_str().into()),
            (
                "groups",
                Json::array(groups.into_iter().chain(["system:authenticated"])),
            ),
        ]);
        let mut trial = Trial {
            after: before.clone(),
            before,
            ..Trial::default()
        };
        for endpoint in [Endpoint::Mutate, Endpoint::Validate] {
            let review = Review::of_new_pod(std::mem::take(&mut trial.after), user.owned());
            self.try_review(policies, &review, endpoint, explain, &mut trial)
                .map_err(|why| {
                    format!(
                        "{} {}/{}: {why}",
                        subject.kind, subject.namespace, subject.name
                    )
                })?;
            trial.after = review.object;
            if trial.denial.is_some() {
                break;
            }
            if endpoint == Endpoint::Mutate {
                trial
                    .patch
                    .iter()
                    .for_each(|operation| operation.apply(&mut trial.after));
                defaults::apply_runtime_class(
                    &mut trial.after,
                    &self.classes[1].iter().collect::<Vec<_>>(),
                );
            }
        }
        Ok(trial)
    }

    pub fn try_review(
        &self,
        policies: &PolicySet,
        review: &Review,
        endpoint: Endpoint,
        explain: bool,
        trial: &mut Trial,
    ) -> Result<(), String> {
        let deadline = Instant::now() + CALL_TIMEOUT;
        let admission = Admission {
            policies,
            cluster: &self.cluster,
            endpoint,
            deadline,
            patience: Patience::Wait,
            writes: Writes::Skip,
            trace: None,
        };
        let decision = admission
            .decide(review, explain)
            .map_err(|failure| failure.to_string())?;
        trial
            .patch
            .extend(decision.patch().iter().map(Operation::owned));
        trial.denial = decision
            .denial()
            .map(|denial| (endpoint, denial.message.clone()));
        let Decision {
            warnings, trace, ..
        } = decision;
        let new_warnings: Vec<String> = warnings
            .into_iter()
            .filter(|warning| !trial.warnings.contains(warning))
            .collect();
        trial.warnings.extend(new_warnings);
        trial.steps.extend(
            trace
                .into_iter()
                .map(|step| (step.rule.number, endpoint, step.outcome, step.reason)),
        );
        Ok(())
    }
}

impl Trial {
    /// Makes the policy's edits, and none of the API server's defaults, to the pod or template at `root`.
    pub fn carry_edits(&self, subject: &Subject, draft: &mut Draft, root: &[Segment<'static>]) {
        let below = |path: &[Segment<'static>]| [root, path].concat();
        let list = patch::path(&["spec", "tolerations"]);
        let mut placed = self.before.clone();
        for operation in &self.patch {
            operation.apply(&mut placed);
            match &operation.change {
                _ if operation.path.starts_with(&list) => {}
                Change::Add(value) | Change::Replace(value) => {
                    draft.set(below(&operation.path), value.clone())
                }
                Change::Remove => draft.remove(below(&operation.path)),
            }
        }
        // The defaults sit between the pod's own tolerations and the new ones, so indexes do not carry over.
        let [own, defaulted, placed] = [&subject.written, &self.before, &placed]
            .map(|pod| pod.at(&["spec", "tolerations"]).items());
        for (index, toleration) in placed
            .iter()
            .enumerate()
            .filter(|(index, new)| defaulted.get(*index) != Some(new))
        {
            let place = if index < own.len() {
                Segment::Index(index)
            } else {
                Segment::End
            };
            draft.set(child(below(&list), place), toleration.clone());
        }
    }

    /// The subject's pod or template as written, with the policy's edits.
    pub fn placed(&self, subject: &Subject) -> Json<'static> {
        let mut draft = Draft::new(&subject.written);
        self.carry_edits(subject, &mut draft, &[]);
        draft.current().owned()
    }
}
