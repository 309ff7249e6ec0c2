//! The cluster as a command knows it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::fit::Constraints;
use super::storage::{self, Storage};
use super::subject::Subject;
use super::unjudged::Unjudged;
use crate::cluster::{
    self, ApiError, Client, Cluster, Detail, ListError, ListQuery, ListTemper, address,
};
use crate::document::{Invalid, Json, Problem, quoted};
use crate::engine::Endpoint;
use crate::engine::fact::{Fact, Want};
use crate::engine::needs::Needs;
use crate::kube::controller::User;
use crate::kube::defaults;
use crate::kube::kind::{Kind, Workload};
use crate::kube::meta::NAME_LABEL;
use crate::kube::node::ClusterNode;
use crate::kube::pod::Pod;
use crate::kube::registration::DEFAULT_NAME;
use crate::kube::request::Operation;
use crate::kube::selector::Tags;
use crate::objects::{self, Manifest, Sink};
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
    pub unjudged: BTreeSet<Unjudged>,
    /// The one namespace that lists are held to. Empty for all.
    pub scope: String,
    /// Whether pods that the registrations leave out pass podberth by.
    heeds_registrations: bool,
    assumed_namespaces: BTreeSet<String>,
    listed: HashSet<Kind>,
}

impl World {
    /// A file, or a directory of them.
    pub fn read_objects(&mut self, path: &Path) -> Result<(), FileError> {
        self.notes.extend(self.cluster.objects.read(path)?);
        Ok(())
    }

    /// Files that stand in for a cluster have all of each kind that they have any of.
    pub fn take_as_whole(&mut self) {
        for kind in [
            Kind::PriorityClass,
            Kind::RuntimeClass,
            Kind::Claim,
            Kind::Volume,
            Kind::StorageClass,
        ] {
            if self.cluster.objects.has_any(kind) {
                self.cluster.objects.mark_whole(kind);
            }
        }
    }

    /// Takes from a manifest what rules could read. Its other objects are none of our business.
    pub fn learn_if_useful(&mut self, manifest: Manifest) -> Result<(), Problem> {
        manifest.check_kind()?;
        let is_useful = match manifest.kind() {
            Some(Kind::Pod | Kind::KeptnWorkload | Kind::KeptnAppCreationRequest) | None => false,
            // A Deployment keeps ten of those, and no pod is theirs.
            Some(Kind::Workload(Workload::ReplicaSet)) => {
                manifest.node.get("spec").get("replicas").integer() != Some(0)
            }
            Some(_) => true,
        };
        if is_useful && !manifest.node.get("metadata").get("name").is_null() {
            self.cluster.objects.learn(manifest)?;
        }
        Ok(())
    }

    /// From the live cluster, unless files gave some. A list that cannot be read is done without.
    pub fn client(&self) -> Option<Arc<Client>> {
        self.cluster
            .live
            .as_ref()
            .map(|live| Arc::clone(&live.client))
    }

    /// From the live cluster, once, unless files gave them. A list that cannot be read is not judged.
    pub fn list(&mut self, kind: Kind) {
        let is_given = self.cluster.objects.has_all(kind)
            || (kind == Kind::Node && self.cluster.objects.has_any(kind));
        let Some(client) = self
            .client()
            .filter(|_| !is_given && self.listed.insert(kind))
        else {
            return;
        };
        let namespace = if kind == Kind::Claim {
            &*self.scope
        } else {
            ""
        };
        let why = match list_into(&client, kind, namespace, &mut self.cluster.objects) {
            Ok(()) => return self.cluster.objects.mark_whole(kind),
            Err(ListError::Api(error)) => error.to_string(),
            Err(ListError::Item(error)) => error.to_string(),
        };
        self.leave_out(kind, &why);
    }

    pub fn leave_out(&mut self, kind: Kind, why: &str) {
        self.notes
            .push(format!("note: {} are left out: {why}", kind.api().plural));
        self.unjudged.insert(Unjudged::new(
            kind.api().plural,
            format!("they cannot be read: {why}"),
        ));
    }

    /// The nodes, and all that could make more.
    pub fn list_nodes(&mut self) {
        for kind in [Kind::Node].into_iter().chain(Kind::NODE_GROUPS) {
            self.list(kind);
        }
    }

    pub fn heed_registrations(&mut self) {
        self.heeds_registrations = true;
        for kind in Kind::REGISTRATIONS {
            let Some(client) = self
                .client()
                .filter(|_| !self.cluster.objects.hooks.contains_key(&kind))
            else {
                continue;
            };
            match client.get(
                &address::of(kind, "", DEFAULT_NAME),
                Instant::now() + CALL_TIMEOUT,
            ) {
                Ok(Some(registration)) => self.cluster.objects.add(kind, registration),
                Ok(None) => {}
                Err(error) => self.leave_out(kind, &error.to_string()),
            }
        }
    }

    /// Whether the API server would show this new pod to the endpoint. With no registration, it is taken to.
    pub fn calls(&self, endpoint: Endpoint, pod: &Json) -> bool {
        let hooks = &self.cluster.objects.hooks;
        if !self.heeds_registrations || hooks.is_empty() {
            return true;
        }
        let name = pod.get("metadata").text("namespace");
        let namespace = self.cluster.known(name, &Want::Namespace);
        let label = |key: &str| match &namespace {
            _ if key == NAME_LABEL => Some(name),
            Some(Fact::Found(meta)) => meta.tag(Tags::Labels, key),
            Some(Fact::Absent | Fact::Unavailable(_)) | None => None,
        };
        // An endpoint that is not registered is a gap which `serve` reports. The policy is judged whole.
        let own = hooks.get(&endpoint.registration()).into_iter().flatten();
        let mut for_pods: Vec<_> = own
            .filter(|hook| hook.covers("pods", Operation::Create))
            .collect();
        if for_pods.is_empty() {
            for_pods.extend(
                hooks
                    .values()
                    .flatten()
                    .filter(|hook| hook.covers("pods", Operation::Create)),
            );
        }
        for_pods.is_empty()
            || for_pods.iter().any(|hook| {
                hook.namespaces.matches(label)
                    && hook.objects.matches(|key| Pod(pod).tag(Tags::Labels, key))
            })
    }

    /// All that a pod of the subject's asks of a node.
    pub fn constraints<'p>(&self, subject: &Subject, pod: &'p Json<'p>) -> Constraints<'p> {
        let mut constraints = Constraints::of(pod);
        constraints.storage = Storage::of(pod, subject.claim_templates(), &self.cluster.objects);
        constraints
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
        if storage::has_claims(&subject.pod) {
            for kind in [Kind::Claim, Kind::Volume, Kind::StorageClass] {
                self.list(kind);
            }
        }
        let mut selected_keys = self
            .cluster
            .objects
            .hooks
            .values()
            .flatten()
            .flat_map(|hook| &hook.namespaces.0);
        if !needs.namespaces && selected_keys.all(|it| it.key == NAME_LABEL) {
            return;
        }
        let (cluster, name) = (&self.cluster, &subject.namespace);
        let fetch = || cluster.fetch(name, &Want::Namespace, Instant::now() + CALL_TIMEOUT);
        if let Fact::Absent = cluster.known(name, &Want::Namespace).unwrap_or_else(fetch) {
            self.assumed_namespaces.insert(name.clone());
            self.unjudged.insert(Unjudged::new(
                format!("Namespace {name}"),
                "its labels and annotations, as it is not known",
            ));
            let namespace = Json::from(name.clone()).under(&["metadata", "name"]);
            self.cluster.objects.add(Kind::Namespace, namespace);
        }
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        let assumed = std::mem::take(&mut self.assumed_namespaces);
        if let Some(name) = assumed.first().map(|name| quoted(name)) {
            let advice = "unlabelled; --objects or --kubeconfig gives the real";
            self.notes.push(match assumed.len() {
                1 => format!("note: namespace {name} is unknown and counts as {advice} one"),
                count => format!(
                    "note: {count} namespaces, such as {name}, are unknown and count as {advice} ones"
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
        defaults::apply_priority_class(
            pod,
            &objects.priority_classes,
            objects.has_all(Kind::PriorityClass),
        )?;
        defaults::apply_runtime_class(
            pod,
            &objects.runtime_classes,
            objects.has_all(Kind::RuntimeClass),
        )
    }
}

/// A custom resource that the cluster does not have is an empty list. `namespace` is empty for all.
pub fn list_into<S: Sink>(
    client: &Client,
    kind: Kind,
    namespace: &str,
    sink: &mut S,
) -> Result<(), ListError<S::Error>> {
    let mut version = kind.api().api_version.to_owned();
    let is_custom = Kind::NODE_GROUPS.contains(&kind) || kind == Kind::Workload(Workload::Rollout);
    if is_custom {
        let Some(served) = client.preferred_version(kind.group(), Instant::now() + CALL_TIMEOUT)?
        else {
            return Ok(());
        };
        version = served;
    }
    let path = address::path(&version, namespace, kind.api().plural, "");
    let query = ListQuery {
        path: &path,
        labels: "",
        detail: Detail::Whole,
        temper: ListTemper::Persistent,
    };
    match cluster::list(client, query, |text| objects::read_listed(text, kind, sink)) {
        Err(ListError::Api(ApiError {
            status: Some(404), ..
        })) if is_custom => Ok(()),
        listed => listed,
    }
}
