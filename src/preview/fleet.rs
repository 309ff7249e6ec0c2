//! The nodes, and what could make more, arranged so that a pod is not tried on each of thousands.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::fit::Constraints;
use super::{launch, pools};
use crate::kube::constraints::{HOSTNAME, NodeConstraints};
use crate::kube::field::PodField;
use crate::kube::node::ClusterNode;
use crate::kube::node_group::NodeGroup;
use crate::kube::selector::{Operator, Requirement};
use crate::objects::Objects;
use crate::policy::PolicySet;

const MAX_REASONS: usize = 4;
/// Those that the reasons are chosen from.
const MAX_OBSTACLES: usize = 32;
const MAX_REMEMBERED: usize = 256;

/// The nodes at one moment.
#[derive(Default)]
pub struct Fleet {
    pub nodes: Vec<FleetNode>,
    pub pool_names: Vec<String>,
    pub groups: Vec<NodeGroup>,
    by_name: HashMap<String, usize>,
    by_hostname: HashMap<String, Vec<usize>>,
    /// By the labels whose values they agree in.
    samples: RefCell<HashMap<Vec<String>, Rc<[Sample]>>>,
}

/// A node, and its pool's index.
pub struct FleetNode {
    pub node: ClusterNode,
    pub pool: usize,
}

/// A node's index, and how many nodes are like it.
pub type Sample = (usize, usize);

/// Where a pod could run.
#[derive(Default)]
pub struct Outlook {
    /// Those with a node that fits.
    pub pools: BTreeSet<usize>,
    /// The groups that may make a node for it.
    pub launches: Vec<String>,
    /// With no node that fits, what keeps it off them.
    pub why_not: String,
}

impl Outlook {
    pub fn is_nowhere(&self) -> bool {
        self.pools.is_empty() && self.launches.is_empty()
    }
}

impl Fleet {
    /// Pools that no provider has named go by the labels that the policy selects on.
    pub fn new(objects: &Objects, policies: &PolicySet) -> Self {
        let written = [PodField::NodeSelector, PodField::Affinity]
            .map(|field| policies.written_keys.get(&field));
        let is_selected_on = |key: &&str| {
            *key != HOSTNAME
                && written
                    .iter()
                    .flatten()
                    .any(|keys| keys.patterns().any(|it| it == *key))
        };
        let mut fleet = Self {
            groups: objects.node_groups.values().cloned().collect(),
            ..Self::default()
        };
        let mut pools = HashMap::new();
        for (index, node) in objects.nodes.values().enumerate() {
            let name = pools::name_of(node, &node.label_keys().filter(is_selected_on).collect());
            let pool = *pools.entry(name.clone()).or_insert(fleet.pool_names.len());
            if pool == fleet.pool_names.len() {
                fleet.pool_names.push(name);
            }
            fleet.by_name.insert(node.name().to_owned(), index);
            fleet
                .by_hostname
                .entry(node.label(HOSTNAME).unwrap_or_default().to_owned())
                .or_default()
                .push(index);
            fleet.nodes.push(FleetNode {
                node: node.clone(),
                pool,
            });
        }
        fleet
    }

    /// Whether there is anything to judge a pod by.
    pub fn is_known(&self) -> bool {
        !self.nodes.is_empty() || !self.groups.is_empty()
    }

    pub fn find(&self, name: &str) -> Option<&FleetNode> {
        self.nodes.get(*self.by_name.get(name)?)
    }

    pub fn outlook(&self, pod: &Constraints) -> Outlook {
        let (mut outlook, mut obstacles) = (Outlook::default(), Vec::new());
        for (index, _) in self.candidates(pod).iter() {
            let Some(FleetNode { node, pool }) = self
                .nodes
                .get(*index)
                .filter(|it| !outlook.pools.contains(&it.pool))
            else {
                continue;
            };
            match pod.obstacle(node) {
                None => _ = outlook.pools.insert(*pool),
                Some(obstacle) => {
                    if obstacles.len() < MAX_OBSTACLES && !obstacles.contains(&obstacle) {
                        obstacles.push(obstacle);
                    }
                }
            }
        }
        let groups = self
            .groups
            .iter()
            .filter(|group| launch::may_make_node(group, pod));
        outlook.launches = groups.map(|group| group.title.clone()).collect();
        if outlook.is_nowhere() {
            let reasons: BTreeSet<String> = obstacles.iter().map(ToString::to_string).collect();
            let mut shown: Vec<&str> = reasons
                .iter()
                .map(String::as_str)
                .take(MAX_REASONS)
                .collect();
            shown.extend((reasons.len() > MAX_REASONS).then_some("and more"));
            outlook.why_not = if shown.is_empty() {
                "no known node or pool meets its constraints".to_owned()
            } else {
                shown.join("; ")
            };
        }
        outlook
    }

    /// The nodes that the pod or a volume names, or else one of each sort.
    fn candidates(&self, pod: &Constraints) -> Rc<[Sample]> {
        let of_volumes = pod.storage.volumes.iter().map(|(_, reach)| &reach.affinity);
        let by_name = pod
            .node_name()
            .map(|name| Vec::from_iter(self.by_name.get(name).copied()));
        if let Some(named) = by_name.or_else(|| {
            [&pod.wanted]
                .into_iter()
                .chain(of_volumes)
                .find_map(|it| self.named_by(it))
        }) {
            return named.into_iter().map(|index| (index, 1)).collect();
        }
        self.samples(pod, &[])
    }

    /// `None` unless every way to meet them lists its nodes.
    fn named_by(&self, constraints: &NodeConstraints) -> Option<Vec<usize>> {
        let listed = |need: &Requirement| match (&need.operator, &*need.key) {
            (Operator::In(names), "metadata.name") => Some(
                names
                    .iter()
                    .filter_map(|name| self.by_name.get(name))
                    .copied()
                    .collect::<Vec<_>>(),
            ),
            (Operator::In(names), HOSTNAME) => Some(
                names
                    .iter()
                    .filter_map(|name| self.by_hostname.get(name))
                    .flatten()
                    .copied()
                    .collect(),
            ),
            _ => None,
        };
        if let Some(named) = constraints.selector.get(HOSTNAME).and_then(listed) {
            return Some(named);
        }
        let mut named = Vec::new();
        for term in constraints
            .terms
            .as_ref()
            .filter(|terms| terms.iter().any(Option::is_some))?
            .iter()
            .flatten()
        {
            named.extend(term.fields.iter().chain(&term.labels).find_map(listed)?);
        }
        Some(named)
    }

    /// One of each sort of node that this pod, or one of these labels, can tell apart.
    pub fn samples(&self, pod: &Constraints, more_keys: &[&str]) -> Rc<[Sample]> {
        if pod
            .wanted
            .terms
            .iter()
            .flatten()
            .flatten()
            .any(|term| !term.fields.is_empty())
        {
            return (0..self.nodes.len()).map(|index| (index, 1)).collect();
        }
        let mut keys = pod.keys();
        keys.extend(
            pod.topology_keys
                .iter()
                .chain(more_keys)
                .filter(|key| **key != HOSTNAME),
        );
        let mut remembered = self.samples.borrow_mut();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        let samples = remembered
            .entry(keys.iter().map(|key| (*key).to_owned()).collect())
            .or_insert_with(|| {
                let mut sorts: HashMap<String, Sample> = HashMap::new();
                for (index, FleetNode { node, pool }) in self.nodes.iter().enumerate() {
                    let (labels, taints): (Vec<_>, Vec<_>) = (
                        keys.iter().map(|key| node.label(key)).collect(),
                        node.taints().collect(),
                    );
                    let sort = format!(
                        "{:?}",
                        (
                            pool,
                            labels,
                            taints,
                            node.is_cordoned,
                            &node.allocatable,
                            node.label(HOSTNAME).is_some()
                        )
                    );
                    sorts.entry(sort).or_insert((index, 0)).1 += 1;
                }
                let mut samples: Vec<Sample> = sorts.into_values().collect();
                samples.sort_unstable();
                samples.into()
            });
        Rc::clone(samples)
    }
}
