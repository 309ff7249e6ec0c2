//! All that the scores read of a pod besides its requests and its pod affinity, worked out once.

use super::feasible::Scheduler;
use super::filters::pod_topology_spread::Spread;
use super::node_filter::NodeFilter;
use super::node_set::{NodeId, SharedNodes};
use super::scores::image_locality;
use super::spreads;
use crate::document::Json;
use crate::kube::meta::selector::Selector;
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::affinity::PREFERRED;
use crate::kube::scheduling::constraints::NodeConstraints;

/// Sets of nodes, each with what it adds to a node that is in it.
#[derive(Default)]
pub struct WeightedNodes(Vec<(i64, SharedNodes)>);

/// What makes one node better than another for a pod.
#[derive(Default)]
pub struct Preferences {
    pub untolerated_taints: WeightedNodes,
    pub node_affinity: WeightedNodes,
    pub images: WeightedNodes,
    pub containers: usize,
    pub spreads: Vec<Spread>,
    pub are_spreads_default: bool,
}

impl WeightedNodes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, node: NodeId) -> i64 {
        self.0
            .iter()
            .filter(|(_, nodes)| nodes.contains(node))
            .fold(0, |sum, (weight, _)| sum.saturating_add(*weight))
    }
}

impl Preferences {
    pub fn of(pod: Pod, siblings: &Selector, scheduler: &Scheduler) -> Self {
        let mut found = Self {
            containers: pod.containers().count(),
            ..Self::default()
        };
        for taint in scheduler
            .soft_taints
            .iter()
            .filter(|taint| !pod.tolerations().any(|it| it.tolerates(**taint)))
        {
            let nodes = scheduler.nodes_where(&format!("taint {taint}"), |node| {
                node.taints().any(|own| own == *taint)
            });
            found.untolerated_taints.0.push((1, nodes));
        }
        for preferred in pod
            .spec()
            .at(&["affinity", "nodeAffinity", PREFERRED])
            .items()
        {
            let term =
                NodeConstraints::of_terms(&Json::array([preferred.get("preference").clone()]));
            let weight = preferred.get("weight").as_i64().unwrap_or(0).clamp(0, 100);
            found.node_affinity.0.push((
                weight,
                scheduler.passing([NodeFilter::NodeAffinity(term)].iter()),
            ));
        }
        for image in pod
            .images()
            .filter(|_| !scheduler.snapshot.images.is_empty())
            .map(image_locality::full_name)
        {
            if let Some((bytes, nodes)) = scheduler.snapshot.images.get(&*image) {
                let weight = image_locality::weight(*bytes, nodes.len(), scheduler.index.existing);
                found
                    .images
                    .0
                    .push((weight, scheduler.nodes_with_image(&image, nodes)));
            }
        }
        found.are_spreads_default = pod
            .spec()
            .get("topologySpreadConstraints")
            .items()
            .is_empty();
        found.spreads = if found.are_spreads_default {
            spreads::default(pod, siblings, scheduler)
        } else {
            spreads::soft(pod, scheduler)
        };
        found
    }
}
