//! Which pool a node is in, for reports.

use std::collections::BTreeSet;

use crate::preview::snapshot::node::ClusterNode;

/// The labels by which providers name their node pools.
const POOL_LABELS: [&str; 5] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
];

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
