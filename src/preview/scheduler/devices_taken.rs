//! Says who has the devices that a pod needs.

use std::collections::BTreeSet;

use super::pod_info::PodInfo;
use super::status::{Cause, Obstacle};
use crate::preview::cluster::{Cluster, Node};

const MAX_NAMED: usize = 3;

/// For nodes of which none has the devices free.
pub fn why<'a>(cluster: &Cluster<'a>, info: &'a PodInfo, nodes: &[&Node]) -> Obstacle {
    let allocations = &cluster.allocations;
    let pins = nodes.iter().map(|it| allocations.out_of_reach(info, it));
    if let Some([claim, ..]) = pins.collect::<Option<Vec<_>>>().as_deref() {
        let why = format!(
            "its claim {} has devices that no node open to it reaches, or has all the pods that it may",
            claim.escape_debug()
        );
        return Obstacle::new(Cause::Device, why);
    }
    let requests = info
        .devices
        .iter()
        .flat_map(|it| &it.requests)
        .flat_map(|it| &it.0.list);
    let alternatives = Vec::from_iter(requests.filter_map(|it| it.alternatives.last()));
    let (mut matching, mut taken, mut holders) = (BTreeSet::new(), 0, BTreeSet::new());
    let scheduler = cluster.scheduler;
    for node in nodes {
        let reached = scheduler
            .index
            .nodes
            .get(node.place.like)
            .map_or(&[][..], |it| it.devices);
        for id in reached
            .iter()
            .filter(|id| alternatives.iter().any(|it| it.can_use(**id)))
        {
            if matching.insert(*id) && allocations.is_taken(node.place.id, *id) {
                let device = scheduler.snapshot.devices.inventory.devices.get(*id);
                holders.insert(
                    device
                        .and_then(|it| it.holder.as_deref())
                        .unwrap_or("other new pods"),
                );
                taken += 1;
            }
        }
    }
    let mut named = Vec::from_iter(
        holders
            .iter()
            .take(MAX_NAMED)
            .map(|it| it.escape_debug().to_string()),
    );
    if holders.len() > MAX_NAMED {
        named.push(format!("and {} more", holders.len() - MAX_NAMED));
    }
    let needs = Vec::from_iter(alternatives.iter().map(|it| it.text())).join(" and ");
    let verb = if taken == 1 { "is" } else { "are" };
    let why = format!(
        "it needs {needs}; of the {} on its nodes that match, {taken} {verb} taken, by {}",
        matching.len(),
        named.join(", ")
    );
    Obstacle::new(Cause::Device, why)
}
