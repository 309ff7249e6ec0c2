//! The cluster as a command knows it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::class::{PriorityClass, RuntimeClass};
use super::copies::Copies;
use super::limits::NamespaceLimits;
use super::node::ClusterNode;
use super::node_group::NodeGroup;
use super::others::OtherAdmission;
use super::selectors::SelectorIndex;
use super::storage::Storage;
use super::unjudged::Unjudged;
use super::workloads::{WorkloadIndex, WorkloadName};
use crate::cluster::{Client, Cluster};
use crate::document::{Json, quoted};
use crate::engine::fact::{Fact, FactKey};
use crate::kube::admission::registration::Hook;
use crate::kube::admission::request::User;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::{Meta, NAME_LABEL};
use crate::kube::meta::selector::{Selector, Tags};
use crate::policy::PolicySet;
use crate::preview::devices::Devices;
use crate::split::{CLOSED_KEY, ClosedPools};
use crate::system::clock;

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
    /// podberth is installed without `--split-fallback`, so no pod is replaced.
    pub lacks_fallback: bool,
    pub closed_pools: Option<ClosedPools>,
    /// Why their record could not be read.
    pub closed_pools_unread: Option<String>,
    pub workloads: WorkloadIndex,
    /// The question is about the whole cluster, and not only about the input's namespaces.
    pub(super) is_about_all: bool,
    /// The input's manifests with nothing left out, if there is a cluster to try them on.
    pub whole_manifests: HashMap<WorkloadName, (Kind, Json<'static>)>,
    /// The `minReplicas` and `maxReplicas` of each workload that has a HorizontalPodAutoscaler.
    pub autoscalers: BTreeMap<WorkloadName, (usize, usize)>,
    /// Those that have a selector, each with its name.
    pub services: SelectorIndex<String>,
    pub service_names: HashSet<(String, String)>,
    pub others: OtherAdmission,
    /// Each image's size, and the nodes that have it.
    pub images: HashMap<String, (i64, Vec<Arc<str>>)>,
    pub copies: Copies,
    /// The keys of all the nodes' taints.
    pub taint_keys: HashSet<String>,
    pub nodes: BTreeMap<String, ClusterNode>,
    /// The groups that can make a node, by title and namespace.
    pub node_groups: BTreeMap<(String, String), NodeGroup>,
    /// The MachineDeployment of each MachineSet.
    pub(super) machine_sets: HashMap<String, String>,
    pub priority_classes: BTreeMap<String, PriorityClass>,
    pub runtime_classes: BTreeMap<String, RuntimeClass>,
    pub storage: Storage,
    pub devices: Devices,
    /// For each node that `--add` has made, the one that it is like.
    pub added_like: HashMap<String, String>,
    /// By an object's kind, namespace and name: a field of its that is not judged, worded for `notJudged`.
    pub unknown_fields: BTreeMap<(Kind, String, String), String>,
    /// LimitRanges, quotas and budgets, by namespace.
    pub limits: HashMap<String, NamespaceLimits>,
    /// podberth's own, by the kind of their registration.
    pub hooks: HashMap<Kind, Vec<Hook>>,
    /// Notes to print on stderr.
    pub notes: Vec<String>,
    pub unjudged: BTreeSet<Unjudged>,
    /// Namespaces that are nowhere to be found, and so count as unlabelled.
    pub assumed_namespaces: BTreeSet<String>,
    /// Namespaces that the input would create pods in, and that the cluster is known not to have.
    pub missing_namespaces: BTreeSet<String>,
    /// Namespaces whose manifests are in the input, so that their labels may be about to change.
    pub written_namespaces: BTreeSet<String>,
    /// How many objects of the input, and lists of a cluster, were read.
    pub read: usize,
    /// When the files were made, if they show that.
    pub(super) taken_at: Option<Duration>,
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

    /// The same, or else whether files, which have no cluster beside them, have any.
    pub fn knows(&self, kind: Kind) -> bool {
        self.has_all(kind) || (self.cluster.live.is_none() && self.given.contains(&kind))
    }

    /// The namespace is empty for a kind that has none.
    pub fn unknown_field(&self, kind: Kind, namespace: &str, name: &str) -> Option<String> {
        if self.unknown_fields.is_empty() {
            return None;
        }
        self.unknown_fields
            .get(&(kind, namespace.to_owned(), name.to_owned()))
            .cloned()
    }

    pub fn selects_namespace(&self, selector: &Selector, name: &str) -> bool {
        let namespace = self.namespace_meta(name);
        selector.matches(|key| match key {
            NAME_LABEL => Some(name),
            key => namespace.as_ref()?.tag(Tags::Labels, key),
        })
    }

    /// Whether anything says what is on the nodes. If not, they are taken to be empty.
    pub fn knows_pods(&self) -> bool {
        self.given.contains(&Kind::Pod)
    }

    /// The time at which the cluster was as it is here.
    pub fn now(&self) -> Duration {
        match self.taken_at {
            Some(time) if self.cluster.live.is_none() => time,
            Some(_) | None => clock::since_epoch(),
        }
    }

    pub fn client(&self) -> Option<Arc<Client>> {
        let live = self.cluster.live.as_ref()?;
        Some(Arc::clone(&live.client))
    }

    pub fn namespace_meta(&self, name: &str) -> Option<Arc<Meta>> {
        match self.cluster.known(name, &FactKey::Namespace)? {
            Fact::Found(meta) => Some(meta),
            Fact::Terms(_) | Fact::Absent | Fact::Unavailable(_) => None,
        }
    }

    pub fn input_namespaces(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (name, entry) in &self.workloads.entries {
            if (self.is_about_all || entry.has_input()) && !names.contains(&*name.namespace) {
                names.insert(name.namespace.to_string());
            }
        }
        names
    }

    /// `data` is that of their ConfigMap, or else has the reason for its lack under `forbidden`.
    pub fn set_closed_pools(&mut self, data: &Json) {
        match ClosedPools::parse(data.text(CLOSED_KEY)) {
            Ok(record) => self.closed_pools = Some(record),
            Err(why) => self.closed_pools_unread = Some(why.to_string()),
        }
        if let Some(why) = data.get("forbidden").as_str() {
            self.closed_pools_unread = Some(why.to_owned());
        }
    }

    pub fn leave_out(&mut self, kind: Kind, why: &str) {
        let plural = kind.api().plural;
        let unjudged = Unjudged::new(plural, format!("they cannot be read: {why}"));
        self.unjudged.insert(unjudged.for_lack_of(kind));
    }

    /// What was skipped, less what comes only from the lack of a kind that does not bear on the answer.
    pub fn not_judged(&self, bears_on_answer: impl Fn(Kind) -> bool) -> BTreeSet<Unjudged> {
        let bears = |kind| {
            bears_on_answer(kind)
                && (self.workloads.has_claims || !Kind::STORAGE.contains(&kind))
                && (self.workloads.want_devices || !Kind::DEVICES.contains(&kind))
        };
        let mut not_judged = self.unjudged.clone();
        not_judged.retain(|it| it.unread.is_none_or(bears));
        not_judged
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
}
