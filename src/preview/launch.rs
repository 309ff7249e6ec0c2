//! Whether an autoscaler may make a node for a pod. Without the cloud's catalogue and stock, "may" is
//! all that can be said.

use super::fit::Constraints;
use crate::kube::constraints::{HOSTNAME, contradiction};
use crate::kube::node::{REGION, ZONE, stable_key};
use crate::kube::node_group::NodeGroup;
use crate::kube::selector::{Requirement, Tags};

/// Karpenter knows these of every node, though a pool does not name them.
const WELL_KNOWN: [&str; 9] = [
    ZONE,
    REGION,
    "node.kubernetes.io/instance-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "node.kubernetes.io/windows-build",
    "karpenter.sh/capacity-type",
    "topology.k8s.aws/zone-id",
    "nvidia.com/gpu.present",
];
const PROVIDER_PREFIXES: [&str; 5] = [
    "karpenter.k8s.aws/instance-",
    "karpenter.k8s.aws/capacity-reservation-",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/sku-",
    "karpenter.k8s.gcp/instance-",
];
/// Providers read their own storage driver's key as the zone.
const DRIVER_ZONES: [&str; 3] = [
    "topology.ebs.csi.aws.com/zone",
    "topology.disk.csi.azure.com/zone",
    "topology.gke.io/zone",
];
/// Each volume multiplies the ways to meet a pod's constraints.
const MAX_WAYS: usize = 1024;

pub fn may_make_node(group: &NodeGroup, pod: &Constraints) -> bool {
    match &group.requirements {
        None => pod.allow(&group.template),
        Some(allowed) => {
            let is_labelled = |key: &&str| *key == HOSTNAME || is_known(normal(key), allowed);
            pod.taint_obstacle(&group.template).is_none()
                && pod.storage.stuck.is_none()
                && pod.topology_keys.iter().all(is_labelled)
                && has_the_labels(group, pod)
        }
    }
}

/// Taints and size aside.
pub fn has_the_labels(group: &NodeGroup, pod: &Constraints) -> bool {
    let Some(allowed) = &group.requirements else {
        return pod.label_obstacle(&group.template).is_none();
    };
    let names_a_node = pod
        .wanted
        .terms
        .iter()
        .flatten()
        .flatten()
        .any(|term| !term.fields.is_empty());
    if names_a_node || pod.wanted.requirements().any(|need| need.key == HOSTNAME) {
        return false;
    }
    let mut ways = pod.wanted.alternatives();
    for (_, reach) in &pod.storage.volumes {
        let of_volume = reach.affinity.alternatives();
        let joined = ways.iter().flat_map(|way| {
            of_volume.iter().map(move |more| {
                way.iter()
                    .chain(more)
                    .copied()
                    .chain(&reach.zones)
                    .collect()
            })
        });
        ways = joined.take(MAX_WAYS).collect();
    }
    ways.iter().any(|way| {
        let all: Vec<Requirement> = way
            .iter()
            .copied()
            .chain(allowed)
            .map(|it| Requirement {
                key: normal(&it.key).to_owned(),
                ..it.clone()
            })
            .collect();
        way.iter()
            .all(|need| need.accepts(None) || is_known(normal(&need.key), allowed))
            && contradiction(&all, Tags::Labels).is_none()
    })
}

fn normal(key: &str) -> &str {
    if DRIVER_ZONES.contains(&key) {
        ZONE
    } else {
        stable_key(key)
    }
}

fn is_known(key: &str, allowed: &[Requirement]) -> bool {
    WELL_KNOWN.contains(&key)
        || PROVIDER_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
        || allowed.iter().any(|it| normal(&it.key) == key)
}
