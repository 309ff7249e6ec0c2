//! The cluster as a command knows it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::needs::Needs;
use super::subject::Subject;
use crate::cluster::{Cluster, Detail, ListError, address};
use crate::document::{Invalid, Json, Problem, quoted};
use crate::engine::fact::{Fact, Want};
use crate::kube::controller::User;
use crate::kube::defaults;
use crate::kube::kind::Kind;
use crate::kube::node::ClusterNode;
use crate::objects::{self, Manifest};
use crate::policy::PolicySet;
use crate::system::files::FileError;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);

/// Objects from files and from a live cluster, and what had to be assumed for lack of them.
#[derive(Default)]
pub struct World {
    pub cluster: Cluster,
    /// For objects that name none.
    pub namespace: String,
    /// In place of the pod's likely creator.
    pub user: Option<User>,
    /// For stderr.
    pub notes: Vec<String>,
    assumed_namespaces: BTreeSet<String>,
}

impl World {
    /// A file, or a directory of them.
    pub fn read_objects(&mut self, path: &Path) -> Result<(), FileError> {
        for file in self.cluster.objects.read(path)? {
            self.note_empty(&file);
        }
        Ok(())
    }

    /// An export that failed leaves an empty file.
    pub fn note_empty(&mut self, file: &str) {
        self.notes.push(format!("there is no object in {file}"));
    }

    /// Takes from a manifest what rules could read. Its other objects are none of our business.
    pub fn learn_if_useful(&mut self, manifest: Manifest) -> Result<(), Problem> {
        manifest.check_kind()?;
        let is_useful = match manifest.kind() {
            Some(
                Kind::Namespace
                | Kind::Node
                | Kind::PriorityClass
                | Kind::RuntimeClass
                | Kind::Workload(_),
            ) => true,
            Some(Kind::Pod | Kind::KeptnWorkload | Kind::KeptnAppCreationRequest) | None => false,
        };
        if is_useful && !manifest.node.get("metadata").get("name").is_null() {
            self.cluster.objects.learn(manifest)?;
        }
        Ok(())
    }

    /// From the live cluster, unless files gave some. A list that cannot be read is done without.
    pub fn list(&mut self, kind: Kind) {
        let Cluster {
            objects,
            live: Some(live),
        } = &mut self.cluster
        else {
            return;
        };
        if objects.has_any(kind) {
            return;
        }
        let each = |text: &str| objects::read_listed(text, kind, objects);
        let why = match live
            .client
            .list(&address::of(kind, "", ""), Detail::Whole, each)
        {
            Ok(()) => return,
            Err(ListError::Api(error)) => error.to_string(),
            Err(ListError::Item(error)) => error.to_string(),
        };
        self.notes
            .push(format!("{} are left out: {why}", kind.api().plural));
    }

    /// In name order.
    pub fn nodes(&self) -> Vec<&ClusterNode> {
        self.cluster.objects.nodes.values().collect()
    }

    /// Makes the subject's namespace and owners known. A namespace that is nowhere counts as
    /// unlabelled.
    pub fn prepare(&mut self, subject: &Subject, needs: &Needs) {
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
            let namespace = Json::from(name.clone()).under(&["metadata", "name"]);
            self.cluster.objects.add(Kind::Namespace, namespace);
        }
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        let assumed = std::mem::take(&mut self.assumed_namespaces);
        if let Some(name) = assumed.first().map(|name| quoted(name)) {
            let advice = "unlabelled; --objects or --kubeconfig gives the real";
            self.notes.push(match assumed.len() {
                1 => format!("namespace {name} is unknown and counts as {advice} one"),
                count => format!(
                    "{count} namespaces, such as {name}, are unknown and count as {advice} ones"
                ),
            });
        }
        std::mem::take(&mut self.notes)
    }

    /// What the API server's own admission does to a pod, or why it refuses it.
    pub fn apply_plugins(
        &self,
        pod: &mut Json<'static>,
        policies: &PolicySet,
    ) -> Result<(), Invalid> {
        let objects = &self.cluster.objects;
        defaults::apply(pod, policies.default_toleration_seconds);
        defaults::apply_priority_class(pod, &objects.priority_classes, false)?;
        defaults::apply_runtime_class(pod, &objects.runtime_classes, false)
    }
}
