//! A pod's topology spread constraints, with the nodes that each counts.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::feasible::Scheduler;
use super::filters::inter_pod_affinity::{self, PodSelector};
use super::filters::pod_topology_spread::Spread;
use super::filters::taint_toleration::{Tolerated, Tolerations};
use super::node_filter::NodeFilter;
use super::status::Cause;
use crate::document::Json;
use crate::kube::meta::selector::Selector;
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::constraints::{HOSTNAME, NodeConstraints};
use crate::kube::scheduling::volume::ZONE;

/// The key and `maxSkew` of each constraint that a pod gets if it has none.
const DEFAULTS: [(&str, i64); 2] = [(HOSTNAME, 3), (ZONE, 5)];

pub fn hard(pod: Pod, scheduler: &Scheduler) -> Vec<Spread> {
    written(pod.hard_spreads().collect(), pod, scheduler)
}

pub fn soft(pod: Pod, scheduler: &Scheduler) -> Vec<Spread> {
    let all = pod.spec().get("topologySpreadConstraints").items().iter();
    written(
        all.filter(|it| it.text("whenUnsatisfiable") == "ScheduleAnyway")
            .collect(),
        pod,
        scheduler,
    )
}

/// They spread the pods that its controller, by `siblings`, and all of its Services select.
pub fn default(pod: Pod, siblings: &Selector, scheduler: &Scheduler) -> Vec<Spread> {
    let metadata = pod.0.get("metadata");
    let labels: Vec<(&str, &str)> = metadata.get("labels").pairs().collect();
    let mut selector = siblings.clone();
    for (of_service, _) in scheduler
        .snapshot
        .services
        .matching(metadata.text("namespace"), &labels)
    {
        selector.0.extend_from_slice(&of_service.0);
    }
    if selector.0.is_empty() {
        return Vec::new();
    }
    let pods = in_own_namespace(pod, Some(selector));
    let nodes = scheduler.passing([NodeFilter::NodeAffinity(NodeConstraints::of(pod.0))].iter());
    let spread = |(key, max_skew): (&str, i64)| Spread {
        key: key.to_owned(),
        pods: Arc::clone(&pods),
        max_skew,
        min_domains: 1,
        nodes: nodes.clone(),
        tolerated: Tolerated::ALL,
        domains: nodes.clone(),
        counts_tainted_domains: false,
    };
    DEFAULTS.map(spread).into()
}

fn written(all: Vec<&Json>, pod: Pod, scheduler: &Scheduler) -> Vec<Spread> {
    let mut spreads = Vec::new();
    for written in &all {
        let key = written.text("topologyKey");
        // Only a node with every one of the keys is in any domain.
        let mut filters =
            Vec::from_iter(all.iter().map(|it| {
                NodeFilter::TopologyKey(it.text("topologyKey").to_owned(), Cause::Spread)
            }));
        if written.text("nodeAffinityPolicy") != "Ignore" {
            filters.push(NodeFilter::NodeAffinity(NodeConstraints::of(pod.0)));
        }
        let mut nodes = scheduler.passing(filters.iter());
        filters.push(NodeFilter::TaintToleration(Tolerations::of(pod)));
        let tolerated = scheduler.passing(filters.iter());
        let honors_taints = written.text("nodeTaintsPolicy") == "Honor";
        if honors_taints {
            nodes = tolerated.clone();
        }
        let domains = scheduler.domains(&nodes, key);
        let number = |field| written.get(field).as_i64().unwrap_or(1);
        spreads.push(Spread {
            key: key.to_owned(),
            pods: in_own_namespace(pod, inter_pod_affinity::label_selector(written, pod)),
            max_skew: number("maxSkew").max(1),
            min_domains: usize::try_from(number("minDomains")).unwrap_or(1),
            tolerated: if honors_taints {
                Tolerated::by(pod)
            } else {
                Tolerated::ALL
            },
            counts_tainted_domains: scheduler.domains(&tolerated, key) != domains,
            nodes,
            domains,
        });
    }
    spreads
}

/// Unlike an affinity's, a spread's empty selector counts no pod.
fn in_own_namespace(pod: Pod, labels: Option<Selector>) -> Arc<PodSelector> {
    Arc::new(PodSelector {
        namespaces: Some(BTreeSet::from([pod
            .0
            .get("metadata")
            .text("namespace")
            .to_owned()])),
        labels: labels.filter(|it| !it.0.is_empty()),
    })
}
