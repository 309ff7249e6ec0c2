//! Whether an autoscaler may make a node for a pod. Without the cloud's catalogue and stock, "may" is
//! all that can be said.

use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::kube::scheduling::constraints::{HOSTNAME, NodeConstraints, contradiction};
use crate::kube::scheduling::volume::{REGION, ZONE, stable_key};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::node_group::NodeGroup;
use crate::preview::snapshot::storage::VolumeReach;

/// Karpenter knows these of every node, though a pool does not name them.
const WELL_KNOWN: [&str; 17] = [
    ZONE,
    REGION,
    "node.kubernetes.io/instance-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "node.kubernetes.io/windows-build",
    "karpenter.sh/capacity-type",
    "topology.k8s.aws/zone-id",
    "nvidia.com/gpu.present",
    "karpenter.k8s.aws/nitro-sandbox",
    "karpenter.azure.com/placement-scope",
    "kubernetes.azure.com/cluster",
    "kubernetes.azure.com/fips_enabled",
    "kubernetes.azure.com/mode",
    "kubernetes.azure.com/os-sku",
    "kubernetes.azure.com/priority",
    "kubernetes.azure.com/scalesetpriority",
];
const PROVIDER_PREFIXES: [&str; 7] = [
    "karpenter.k8s.aws/instance-",
    "karpenter.k8s.aws/capacity-reservation-",
    "eks.amazonaws.com/instance-",
    "karpenter.k8s.aws/placement-group-",
    "karpenter.azure.com/sku-",
    "kubernetes.azure.com/sku-",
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

/// Whether every node of a NodePool with these requirements has this label.
pub fn has_label(key: &str, allowed: &[Requirement]) -> bool {
    key == HOSTNAME || is_known(normal(key), allowed)
}

/// Whether a NodePool could make a node, in this template's zone, whose labels suit the pod and its
/// volumes.
pub fn may_have_labels(
    allowed: &[Requirement],
    template: &ClusterNode,
    wanted: &NodeConstraints,
    volumes: &[VolumeReach],
) -> bool {
    let names_a_node = wanted
        .terms
        .iter()
        .flatten()
        .flatten()
        .any(|term| !term.fields.is_empty());
    if names_a_node || wanted.requirements().any(|need| need.key == HOSTNAME) {
        return false;
    }
    let zone = template
        .label(ZONE)
        .map(|zone| Requirement::equals(ZONE, zone));
    let mut ways = wanted.alternatives();
    for reach in volumes {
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
            .chain(&zone)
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

/// Whether the pod leaves a NodePool as many values of each label to choose from as its `minValues` demand.
pub fn keeps_min_values(group: &NodeGroup, wanted: &NodeConstraints) -> bool {
    let keeps = |way: &Vec<&Requirement>, (allowed, least): &(Requirement, usize)| {
        let on_key = || {
            way.iter()
                .filter(|need| normal(&need.key) == normal(&allowed.key))
        };
        let Operator::In(values) = &allowed.operator else {
            return on_key().all(
                |need| !matches!(&need.operator, Operator::In(values) if values.len() < *least),
            );
        };
        values
            .iter()
            .filter(|value| on_key().all(|need| need.accepts(Some(value))))
            .count()
            >= *least
    };
    wanted
        .alternatives()
        .iter()
        .any(|way| group.min_values.iter().all(|it| keeps(way, it)))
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
