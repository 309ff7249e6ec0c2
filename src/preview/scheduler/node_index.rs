//! The nodes, numbered, with the templates of those that could be launched after them.

use std::collections::{BTreeSet, HashMap};

use super::filters::node_resources_fit::{self, PODS, UNLIMITED};
use super::filters::node_volume_limits;
use super::node_set::NodeId;
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::node_group::NodeGroup;

/// Nodes of a known size come first, so that a pod is put on one of those if it can be.
pub struct NodeIndex<'s> {
    pub nodes: Vec<NodeInfo<'s>>,
    /// How many of them exist.
    pub existing: usize,
    /// The names of the resources. Amounts are kept in lists in this order, and a position is called a column.
    pub resources: Vec<String>,
    by_name: HashMap<&'s str, NodeId>,
    by_hostname: HashMap<&'s str, Vec<NodeId>>,
}

/// A node, or a template: the node that an autoscaler would make for a group.
pub struct NodeInfo<'s> {
    pub node: &'s ClusterNode,
    /// The group that this is a template of. `None` for a node that exists.
    pub group: Option<&'s NodeGroup>,
    /// Whose room it uses. All of a group's templates use the first one's.
    pub room_of: NodeId,
    /// By column. For a template, what its whole group can still add.
    pub allocatable: Vec<i128>,
}

/// The domains into which one label divides the nodes.
pub struct Topology {
    /// For each node, the first that has the same value.
    domain_of: Vec<Option<NodeId>>,
    /// No two nodes are in one domain.
    pub is_per_node: bool,
}

impl<'s> NodeIndex<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        let mut nodes: Vec<&ClusterNode> = snapshot.nodes.values().collect();
        nodes.sort_by_key(|node| node.allocatable.is_empty());
        let mut index = Self {
            nodes: Vec::new(),
            existing: nodes.len(),
            resources: resource_names(snapshot),
            by_name: HashMap::new(),
            by_hostname: HashMap::new(),
        };
        for (id, node) in nodes.into_iter().enumerate() {
            index.by_name.insert(node.name(), id);
            index
                .by_hostname
                .entry(node.label(HOSTNAME).unwrap_or_default())
                .or_default()
                .push(id);
            let allocatable = index.allocatable(node, snapshot);
            index.nodes.push(NodeInfo {
                node,
                group: None,
                room_of: id,
                allocatable,
            });
        }
        for group in snapshot.node_groups.values() {
            let room_of = index.nodes.len();
            let mut spare = Vec::new();
            for name in &index.resources {
                let limit = group.spare.get(name);
                spare.push(limit.map_or(UNLIMITED, |it| {
                    node_resources_fit::in_steps(name, *it).into()
                }));
            }
            for node in &group.templates {
                index.nodes.push(NodeInfo {
                    node,
                    group: Some(group),
                    room_of,
                    allocatable: spare.clone(),
                });
            }
        }
        index
    }

    /// Whether there is anything to judge a pod by.
    pub fn is_known(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn with_hostname(&self, hostname: &str) -> &[NodeId] {
        self.by_hostname.get(hostname).map_or(&[], Vec::as_slice)
    }

    pub fn node(&self, id: NodeId) -> Option<&'s ClusterNode> {
        self.nodes.get(id).map(|info| info.node)
    }

    pub fn exists(&self, id: NodeId) -> bool {
        id < self.existing
    }

    pub fn column(&self, resource: &str) -> Option<usize> {
        self.resources.iter().position(|name| name == resource)
    }

    /// A template is in no domain if a new node could be in one of its own.
    pub fn topology(&self, key: &str) -> Topology {
        let mut firsts = HashMap::new();
        let mut domain_of = Vec::new();
        let mut is_per_node = true;
        for (id, info) in self.nodes.iter().enumerate() {
            let mut domain = None;
            if let Some(value) = info.node.label(key)
                && (self.exists(id) || key != HOSTNAME)
            {
                let first = *firsts.entry(value).or_insert(id);
                is_per_node &= first == id;
                domain = Some(first);
            }
            domain_of.push(domain);
        }
        Topology {
            domain_of,
            is_per_node,
        }
    }

    /// Each node that exists is a domain, whatever its labels.
    pub fn each_node(&self) -> Topology {
        Topology {
            domain_of: (0..self.existing).map(Some).collect(),
            is_per_node: true,
        }
    }

    pub fn whole_cluster(&self) -> Topology {
        Topology {
            domain_of: vec![Some(0); self.nodes.len()],
            is_per_node: false,
        }
    }

    /// A node that gives no size, or no number of pods or volumes, has no limit on it.
    fn allocatable(&self, node: &ClusterNode, snapshot: &Snapshot) -> Vec<i128> {
        let attach_limits = snapshot.storage.attach_limits.get(node.name());
        let mut amounts = Vec::new();
        for name in &self.resources {
            amounts.push(if let Some(driver) = node_volume_limits::driver_of(name) {
                let limit = attach_limits
                    .into_iter()
                    .flatten()
                    .find(|(it, _)| it == driver);
                limit.map_or(UNLIMITED, |(_, count)| (*count).into())
            } else if let Some(amount) = node.allocatable.get(name) {
                node_resources_fit::in_steps(name, *amount).into()
            } else if name == PODS || node.allocatable.is_empty() {
                UNLIMITED
            } else {
                0
            });
        }
        amounts
    }
}

impl Topology {
    pub fn domain(&self, node: NodeId) -> Option<NodeId> {
        *self.domain_of.get(node)?
    }
}

fn resource_names(snapshot: &Snapshot) -> Vec<String> {
    let mut names = BTreeSet::from([PODS.to_owned()]);
    for node in snapshot.nodes.values() {
        names.extend(node.allocatable.keys().cloned());
    }
    for group in snapshot.node_groups.values() {
        names.extend(group.spare.keys().cloned());
    }
    for (driver, _) in snapshot.storage.attach_limits.values().flatten() {
        names.insert(node_volume_limits::resource_of(driver));
    }
    names.into_iter().collect()
}
