//! The nodes, numbered. After them come the templates of those that could be launched, and then the copies that could be added.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::filters::node_resources_fit::{self, PODS, UNLIMITED};
use super::filters::node_volume_limits;
use super::node_set::{NodeId, Place};
use crate::kube::meta::quantity::Quantity;
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::preview::devices::DeviceId;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::node_group::NodeGroup;

pub const OS: &str = "kubernetes.io/os";

/// Nodes of a known size come first, so that a pod is put on one of those if it can be.
pub struct NodeIndex<'s> {
    pub nodes: Vec<NodeInfo<'s>>,
    /// How many of them exist.
    pub existing: usize,
    pub first_copy: NodeId,
    /// What each group may still add: resources by column, and nodes.
    pub groups: Vec<(Vec<i128>, usize)>,
    /// Whether any node is unreachable or runs Windows, so that a pod could be bound there and not start.
    pub has_odd_nodes: bool,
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
    pub group_position: Option<usize>,
    /// By column.
    pub allocatable: Vec<i128>,
    /// Its CPU and memory, or zero if it has no known limit.
    pub size: [i64; 2],
    /// The devices that it reaches, the extended resources that classes serve, and its storage drivers.
    pub devices: &'s [DeviceId],
    pub served: &'s BTreeMap<String, String>,
    pub drivers: &'s [String],
}

/// The domains into which one label divides the nodes.
pub struct Topology {
    /// For each node, the first that has the same value.
    domain_of: Vec<Option<NodeId>>,
    /// Every node is a domain of its own, and so is each that is added.
    pub is_hostname: bool,
}

impl<'s> NodeIndex<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        let mut nodes: Vec<&ClusterNode> = snapshot.nodes.values().collect();
        // The scheduler takes the zones in turn, which matters once it stops short of looking at every node.
        let mut in_zone = HashMap::new();
        let takes_turns = nodes.len() > 100;
        nodes.sort_by_cached_key(|node| {
            let earlier = in_zone.entry(node.zone()).or_insert(0);
            *earlier += usize::from(takes_turns);
            (node.allocatable.is_empty(), *earlier)
        });
        let supplies = snapshot.storage.supply.by_node(&snapshot.nodes);
        let mut index = Self {
            nodes: Vec::new(),
            existing: nodes.len(),
            first_copy: 0,
            groups: Vec::new(),
            has_odd_nodes: nodes
                .iter()
                .any(|it| it.is_unreachable || it.label(OS) == Some("windows")),
            resources: resource_names(snapshot)
                .into_iter()
                .chain(supplies.keys().cloned())
                .collect(),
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
            index.push(node, node.name(), None, snapshot, &supplies);
        }
        for group in snapshot.node_groups.values() {
            for node in &group.templates {
                index.push(node, "", Some(group), snapshot, &supplies);
            }
            let limit = |name: &String| {
                group.spare.get(name).map_or(UNLIMITED, |it| {
                    node_resources_fit::in_steps(name, *it).into()
                })
            };
            index.groups.push((
                index.resources.iter().map(limit).collect(),
                group.more_nodes,
            ));
        }
        index.first_copy = index.nodes.len();
        for (node, like) in &snapshot.copies.nodes {
            index.push(node, like, None, snapshot, &supplies);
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
        for (id, info) in self.nodes.iter().enumerate() {
            let value = info
                .node
                .label(key)
                .filter(|_| self.exists(id) || key != HOSTNAME);
            domain_of.push(value.map(|value| *firsts.entry(value).or_insert(id)));
        }
        let is_hostname = key == HOSTNAME
            && domain_of
                .iter()
                .enumerate()
                .all(|(id, first)| first.is_none_or(|it| it == id));
        Topology {
            domain_of,
            is_hostname,
        }
    }

    /// Each node is a domain, whatever its labels.
    pub fn each_node(&self) -> Topology {
        Topology {
            domain_of: (0..self.existing).map(Some).collect(),
            is_hostname: true,
        }
    }

    pub fn whole_cluster(&self) -> Topology {
        Topology {
            domain_of: vec![Some(0); self.nodes.len()],
            is_hostname: false,
        }
    }

    /// A node that gives no size, or no number of pods or volumes, has no limit on it. It has the drivers and devices of the node that it is `like`.
    fn push(
        &mut self,
        node: &'s ClusterNode,
        like: &str,
        group: Option<&'s NodeGroup>,
        snapshot: &'s Snapshot,
        supplies: &BTreeMap<String, HashMap<&str, i64>>,
    ) {
        let like = snapshot.added_like.get(like).map_or(like, String::as_str);
        let served = &snapshot.devices.served;
        let attach_limits = snapshot.storage.attach_limits.get(like);
        let is_open_ended =
            node.allocatable.is_empty() || group.is_some_and(|it| it.requirements.is_some());
        let mut allocatable = Vec::new();
        for name in &self.resources {
            allocatable.push(if let Some(driver) = node_volume_limits::driver_of(name) {
                let limit = attach_limits
                    .into_iter()
                    .flatten()
                    .find(|(it, _)| it == driver);
                limit.map_or(UNLIMITED, |(_, count)| (*count).into())
            } else if let Some(by_node) = supplies.get(name) {
                by_node
                    .get(node.name())
                    .map_or(UNLIMITED, |it| (*it).into())
            } else if served.contains_key(name)
                && node.allocatable.get(name) <= Some(&Quantity::ZERO)
            {
                UNLIMITED
            } else if let Some(amount) = node.allocatable.get(name) {
                node_resources_fit::in_steps(name, *amount).into()
            } else if name == PODS || is_open_ended {
                UNLIMITED
            } else {
                0
            });
        }
        let size = ["cpu", "memory"].map(|name| {
            node.allocatable
                .get(name)
                .map_or(0, |it| node_resources_fit::in_steps(name, *it))
        });
        let group_position = group.map(|_| self.groups.len());
        self.nodes.push(NodeInfo {
            node,
            group,
            group_position,
            allocatable,
            size,
            devices: snapshot.devices.inventory.reached_from(like),
            served,
            drivers: snapshot
                .storage
                .drivers
                .get(like)
                .map_or(&[], Vec::as_slice),
        });
    }
}

impl Topology {
    pub fn domain(&self, node: NodeId) -> Option<NodeId> {
        *self.domain_of.get(node)?
    }

    pub fn domain_of(&self, Place { id, like }: Place) -> Option<NodeId> {
        if self.is_hostname && id != like {
            Some(id)
        } else {
            self.domain(like)
        }
    }
}

fn resource_names(snapshot: &Snapshot) -> BTreeSet<String> {
    let mut names = BTreeSet::from([PODS.to_owned()]);
    let templates = snapshot
        .node_groups
        .values()
        .flat_map(|group| &group.templates);
    for node in snapshot
        .nodes
        .values()
        .chain(templates)
        .chain(snapshot.copies.nodes.iter().map(|(node, _)| node))
    {
        names.extend(node.allocatable.keys().cloned());
    }
    for group in snapshot.node_groups.values() {
        names.extend(group.spare.keys().cloned());
    }
    for (driver, _) in snapshot.storage.attach_limits.values().flatten() {
        names.insert(node_volume_limits::resource_of(driver));
    }
    names
}
