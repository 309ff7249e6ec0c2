//! Which nodes a pod could use if they were empty.
//!
//! Thousands of pods have the same tolerations or the same selector, so each filter is run once over
//! the nodes, and a pod's nodes are the intersection of its filters' answers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use super::node_filter::{NodeFilter, NodeFilters};
use super::node_index::{NodeIndex, Topology};
use super::node_set::{NodeId, NodeSet, SharedNodes};
use super::status::Obstacle;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::selector::{Operator, Requirement};
use crate::kube::scheduling::constraints::{HOSTNAME, NodeConstraints};
use crate::kube::scheduling::toleration::Taint;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::system::threads::lock;

/// A snapshot's nodes, with all that has been worked out about them so far.
pub struct Scheduler<'s> {
    pub snapshot: &'s Snapshot,
    pub index: NodeIndex<'s>,
    passed: Mutex<HashMap<NodeFilter, SharedNodes>>,
    topologies: Mutex<HashMap<String, Arc<Topology>>>,
    domains: Mutex<HashMap<(SharedNodes, String), SharedNodes>>,
    trimmed: Mutex<HashMap<SharedNodes, SharedNodes>>,
    named: Mutex<HashMap<String, SharedNodes>>,
    sets: Mutex<HashSet<Arc<NodeSet>>>,
    /// Why pods with these filters have no node.
    pub(super) obstacles: Mutex<HashMap<Vec<(NodeFilter, String)>, Obstacle>>,
    /// Each PreferNoSchedule taint that some node has.
    pub(super) soft_taints: Vec<Taint<'s>>,
}

impl<'s> Scheduler<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        let mut soft_taints = Vec::new();
        for taint in snapshot.nodes.values().flat_map(ClusterNode::taints) {
            if taint.effect == "PreferNoSchedule" && !soft_taints.contains(&taint) {
                soft_taints.push(taint);
            }
        }
        Self {
            snapshot,
            soft_taints,
            trimmed: Mutex::default(),
            named: Mutex::default(),
            index: NodeIndex::new(snapshot),
            passed: Mutex::default(),
            topologies: Mutex::default(),
            domains: Mutex::default(),
            sets: Mutex::default(),
            obstacles: Mutex::default(),
        }
    }

    /// The nodes and templates that pass all of a pod's filters.
    pub fn feasible(&self, filters: &NodeFilters) -> SharedNodes {
        self.without_copies(&self.allowed(filters))
    }

    /// The same with the copies, which count only once a scenario adds one.
    pub fn allowed(&self, filters: &NodeFilters) -> SharedNodes {
        self.passing(filters.list.iter().map(|(filter, _)| filter))
    }

    pub(super) fn without_copies(&self, nodes: &SharedNodes) -> SharedNodes {
        remember(&self.trimmed, nodes, || {
            self.share(
                nodes
                    .iter()
                    .take_while(|id| *id < self.index.first_copy)
                    .collect(),
            )
        })
    }

    /// Any set of nodes that is asked for often, under a name of the caller's choice.
    pub(super) fn nodes_where(
        &self,
        name: &str,
        is_wanted: impl Fn(&ClusterNode) -> bool,
    ) -> SharedNodes {
        let nodes = self.index.nodes.iter().enumerate();
        remember(&self.named, &name.to_owned(), || {
            self.share(
                nodes
                    .filter(|(_, it)| is_wanted(it.node))
                    .map(|(id, _)| id)
                    .collect(),
            )
        })
    }

    pub(super) fn nodes_with_image(&self, image: &str, names: &[Arc<str>]) -> SharedNodes {
        remember(&self.named, &format!("image {image}"), || {
            self.share(names.iter().filter_map(|it| self.index.find(it)).collect())
        })
    }

    /// A field that is not judged, of one of these nodes.
    pub(super) fn unknown_field_among(&self, nodes: &NodeSet) -> Option<String> {
        let first = (Kind::Node, String::new(), String::new());
        let all = self.snapshot.unknown_fields.range(first..);
        let mut of_nodes = all.take_while(|((kind, ..), _)| *kind == Kind::Node);
        let is_among = |name: &str| self.index.find(name).is_some_and(|it| nodes.contains(it));
        of_nodes
            .find(|((.., name), _)| is_among(name))
            .map(|(_, it)| it.clone())
    }

    /// The titles of the groups that have a template among these nodes.
    pub fn groups_in(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<String> {
        let groups = nodes.filter_map(|id| self.index.nodes.get(id)?.group);
        let titles: BTreeSet<&str> = groups.map(|group| &*group.title).collect();
        titles.into_iter().map(str::to_owned).collect()
    }

    pub(super) fn passing<'f>(
        &self,
        filters: impl Iterator<Item = &'f NodeFilter> + Clone,
    ) -> SharedNodes {
        // A DaemonSet has a filter for each of its nodes, and running each over all of them would be slow.
        if let Some(named) = self.named_by(filters.clone()) {
            let passes = |id: &NodeId| filters.clone().all(|filter| self.may_fit(filter, *id));
            return self.share(named.iter().filter(passes).collect());
        }
        let mut nodes: Option<SharedNodes> = None;
        for filter in filters {
            let passed = remember(&self.passed, filter, || {
                self.share(
                    (0..self.index.nodes.len())
                        .filter(|id| self.may_fit(filter, *id))
                        .collect(),
                )
            });
            nodes = Some(match nodes {
                Some(nodes) if passed.len() == self.index.nodes.len() => nodes,
                Some(nodes) if nodes != passed && nodes.len() < self.index.nodes.len() => {
                    self.share(passed.intersection(&nodes))
                }
                Some(_) | None => passed,
            });
        }
        nodes.unwrap_or_default()
    }

    pub fn topology(&self, key: &str) -> Arc<Topology> {
        remember(&self.topologies, &key.to_owned(), || {
            Arc::new(self.index.topology(key))
        })
    }

    /// The domains of those of the nodes that exist.
    pub(super) fn domains(&self, nodes: &SharedNodes, key: &str) -> SharedNodes {
        remember(&self.domains, &(nodes.clone(), key.to_owned()), || {
            let topology = self.topology(key);
            let existing = nodes.iter().filter(|id| self.index.exists(*id));
            self.share(existing.filter_map(|id| topology.domain(id)).collect())
        })
    }

    pub(super) fn share(&self, nodes: NodeSet) -> SharedNodes {
        let mut sets = lock(&self.sets);
        if let Some(known) = sets.get(&nodes) {
            return SharedNodes(Arc::clone(known));
        }
        let nodes = Arc::new(nodes);
        sets.insert(Arc::clone(&nodes));
        SharedNodes(nodes)
    }

    fn may_fit(&self, filter: &NodeFilter, id: NodeId) -> bool {
        self.index
            .nodes
            .get(id)
            .is_some_and(|info| filter.run(info, "").may_fit())
    }

    /// `None` unless one of the filters lists the only nodes that can pass it.
    pub(super) fn named_by<'f>(
        &self,
        mut filters: impl Iterator<Item = &'f NodeFilter>,
    ) -> Option<NodeSet> {
        filters.find_map(|filter| match filter {
            NodeFilter::NodeName(name) => Some(self.index.find(name).into_iter().collect()),
            NodeFilter::NodeAffinity(wanted) => self.listed_in(wanted),
            NodeFilter::Volume(reach) => self.listed_in(&reach.affinity),
            NodeFilter::NodeUnschedulable
            | NodeFilter::TaintToleration(_)
            | NodeFilter::NodeSize(_)
            | NodeFilter::UnusableClaim(..)
            | NodeFilter::Devices(..)
            | NodeFilter::DeclaredFeature(_)
            | NodeFilter::CsiDriver(_)
            | NodeFilter::TopologyKey(..)
            | NodeFilter::Launch(..) => None,
        })
    }

    fn listed_in(&self, wanted: &NodeConstraints) -> Option<NodeSet> {
        let listed = |need: &Requirement| -> Option<Vec<NodeId>> {
            match (&need.operator, &*need.key) {
                (Operator::In(names), "metadata.name") => Some(
                    names
                        .iter()
                        .filter_map(|name| self.index.find(name))
                        .collect(),
                ),
                (Operator::In(names), HOSTNAME) => Some(
                    names
                        .iter()
                        .flat_map(|name| self.index.with_hostname(name))
                        .copied()
                        .collect(),
                ),
                _ => None,
            }
        };
        if let Some(nodes) = wanted.selector.get(HOSTNAME).and_then(listed) {
            return Some(nodes.into_iter().collect());
        }
        let mut nodes = Vec::new();
        for term in wanted.terms.as_ref()?.iter().flatten() {
            nodes.extend(term.fields.iter().chain(&term.labels).find_map(listed)?);
        }
        Some(nodes.into_iter().collect())
    }
}

/// The lock is not held while a value is worked out. If two threads do so at once, the first one's stays.
pub(super) fn remember<K: Clone + Eq + Hash, V: Clone>(
    known: &Mutex<HashMap<K, V>>,
    key: &K,
    work_out: impl FnOnce() -> V,
) -> V {
    if let Some(value) = lock(known).get(key) {
        return value.clone();
    }
    let value = work_out();
    lock(known).entry(key.clone()).or_insert(value).clone()
}
