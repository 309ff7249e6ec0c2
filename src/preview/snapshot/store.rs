//! The cluster as a command knows it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::class::{PriorityClass, RuntimeClass};
use super::limits::NamespaceLimits;
use super::node::ClusterNode;
use super::node_group::NodeGroup;
use super::storage::Storage;
use super::unjudged::Unjudged;
use super::workloads::WorkloadIndex;
use crate::cluster::{Client, Cluster};
use crate::document::quoted;
use crate::engine::fact::{Fact, FactKey};
use crate::kube::admission::registration::Hook;
use crate::kube::admission::user::User;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::Meta;
use crate::policy::PolicySet;

/// Objects from files and from a live cluster, and what had to be assumed for lack of them.
#[derive(Default)]
pub struct Snapshot {
    /// What rules read: namespaces and owners.
    pub cluster: Cluster,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// Who creates the pods, if not their controllers.
    pub user: Option<User>,
    /// The API server's placement plugins, as a policy. `None` if the user has not said which it runs.
    pub plugins: Option<PolicySet>,
    /// podberth is installed without `--split-fallback`, so no pod falls back.
    pub lacks_fallback: bool,
    pub workloads: WorkloadIndex,
    /// The nodes that are being drained.
    pub drained: BTreeSet<String>,
    /// The keys of all the nodes' taints.
    pub taint_keys: HashSet<String>,
    pub nodes: BTreeMap<String, ClusterNode>,
    /// The groups that can make a node, by title and namespace.
    pub node_groups: BTreeMap<(String, String), NodeGroup>,
    pub priority_classes: BTreeMap<String, PriorityClass>,
    pub runtime_classes: BTreeMap<String, RuntimeClass>,
    pub storage: Storage,
    /// LimitRanges, quotas and budgets, by namespace.
    pub limits: HashMap<String, NamespaceLimits>,
    /// podberth's own, by the kind of their registration.
    pub hooks: HashMap<Kind, Vec<Hook>>,
    /// Notes to print on stderr.
    pub notes: Vec<String>,
    pub unjudged: BTreeSet<Unjudged>,
    /// Namespaces that are nowhere to be found, and so count as unlabelled.
    pub assumed_namespaces: BTreeSet<String>,
    /// The namespaces with any pod or workload in them.
    pub namespaces_in_use: BTreeSet<String>,
    /// The kinds of which any object has been read, or which have been listed.
    pub(super) given: HashSet<Kind>,
}

impl Snapshot {
    /// Whether an object of this kind that is not here does not exist.
    pub fn has_all(&self, kind: Kind) -> bool {
        self.cluster.objects.has_all(kind)
    }

    /// Whether anything says what is on the nodes. If not, they are taken to be empty.
    pub fn knows_pods(&self) -> bool {
        self.given.contains(&Kind::Pod)
    }

    pub fn client(&self) -> Option<Arc<Client>> {
        let live = self.cluster.live.as_ref()?;
        Some(Arc::clone(&live.client))
    }

    pub fn namespace_meta(&self, name: &str) -> Option<Arc<Meta>> {
        match self.cluster.known(name, &FactKey::Namespace)? {
            Fact::Found(meta) => Some(meta),
            Fact::Absent | Fact::Unavailable(_) => None,
        }
    }

    pub fn input_namespaces(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (name, entry) in &self.workloads.entries {
            if entry.has_input() && !names.contains(&*name.namespace) {
                names.insert(name.namespace.to_string());
            }
        }
        names
    }

    pub fn leave_out(&mut self, kind: Kind, why: &str) {
        let plural = kind.api().plural;
        self.notes
            .push(format!("note: {plural} are left out: {why}"));
        self.unjudged
            .insert(Unjudged::new(plural, format!("they cannot be read: {why}")));
    }

    /// All that the user should be told of what was read.
    pub fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if let Some(name) = self.assumed_namespaces.first().map(|name| quoted(name)) {
            let advice = "unlabelled; --objects or --kubeconfig gives the real";
            notes.push(match self.assumed_namespaces.len() {
                1 => format!("note: namespace {name} is unknown and counts as {advice} one"),
                count => format!(
                    "note: {count} namespaces, such as {name}, are unknown and count as {advice} ones"
                ),
            });
        }
        notes
    }

    /// A note for a command that judges room, if no pod on the nodes is known.
    pub fn note_on_pods(&self) -> Option<&'static str> {
        let note = "note: no pod on the nodes is known, so they count as empty; --objects or --kubeconfig gives the pods";
        (!self.nodes.is_empty() && !self.knows_pods()).then_some(note)
    }
}
