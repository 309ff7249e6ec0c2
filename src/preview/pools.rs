//! Groups nodes that look the same to one pod, for `explain`.

use std::collections::{BTreeMap, BTreeSet};

use super::fit::Constraints;
use crate::kube::node::ClusterNode;

/// The labels by which providers name their node pools.
const POOL_LABELS: [&str; 5] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
];

/// Nodes that look the same to this pod, before and after the policy.
pub struct Pool<'n> {
    pub name: String,
    pub nodes: Vec<&'n str>,
    /// What keeps the pod off them, if anything.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Those that can take the pod come first.
pub fn of<'n>(
    nodes: &[&'n ClusterNode],
    before: &Constraints,
    after: &Constraints,
) -> Vec<Pool<'n>> {
    let constraints = [before, after];
    let mut keys = BTreeSet::new();
    for needs in constraints.iter().flat_map(|it| it.wanted.alternatives()) {
        keys.extend(needs.into_iter().map(|need| &*need.key));
    }
    keys.remove("kubernetes.io/hostname");
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        let [before, after] = constraints.map(|pod| pod.obstacle(node).map(|why| why.to_string()));
        groups
            .entry((after, name_of(node, &keys), before))
            .or_default()
            .push(node.name());
    }
    let pools = groups.into_iter();
    pools
        .map(|((after, name, before), nodes)| Pool {
            name,
            nodes,
            before,
            after,
        })
        .collect()
}

/// The provider's name for it, or else its taints and its values for the labels in `keys`.
pub fn name_of(node: &ClusterNode, keys: &BTreeSet<&str>) -> String {
    if let Some(name) = POOL_LABELS.into_iter().find_map(|key| node.label(key)) {
        return name.to_owned();
    }
    let mut traits = Vec::new();
    for key in keys {
        let Some(value) = node.label(key) else {
            continue;
        };
        let is_also_a_taint = node
            .taints()
            .any(|taint| (taint.key, taint.value) == (key, value));
        if value.is_empty() || !is_also_a_taint {
            traits.push(format!("{key}={value}"));
        }
    }
    traits.extend(node.taints().map(|taint| taint.to_string()));
    if traits.is_empty() {
        "untainted".to_owned()
    } else {
        traits.join(",")
    }
}
