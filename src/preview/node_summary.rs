//! One node as the scheduler sees it.

use serde::Serialize;

use super::cluster::{Cluster, PodId};
use super::residents::{Residents, Siblings};
use super::scheduler::filters::node_resources_fit::amount_text;
use super::scheduler::{NodeFilters, NodeId, Scheduler, Status};

/// What is on a node, and what it keeps off.
#[derive(Serialize)]
pub struct NodeSummary {
    pub name: String,
    pub cordoned: bool,
    pub taints: Vec<String>,
    pub resources: Vec<ResourceUse>,
    pub workloads: Vec<PodGroup>,
    /// The pods of the whole cluster that have no node.
    pub waiting: Vec<PodGroup>,
}

/// How much of one resource a node's pods request.
#[derive(Serialize)]
pub struct ResourceUse {
    pub name: String,
    pub requested: String,
    pub allocatable: String,
    pub free: String,
}

/// Some of a workload's pods.
#[derive(Serialize)]
pub struct PodGroup {
    pub object: String,
    pub pods: usize,
    /// For pods that wait: why they are not put on this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl NodeSummary {
    /// `None` if there is no such node.
    pub fn of<'s>(name: &str, scheduler: &'s Scheduler<'s>) -> Option<Self> {
        let id = scheduler.index.find(name)?;
        let info = scheduler.index.nodes.get(id)?;
        let residents = Residents::of(scheduler);
        let mut workloads = Vec::new();
        let mut queued = Vec::new();
        for workload in scheduler.snapshot.workloads.entries.keys() {
            let mut pods = 0;
            for siblings in residents.of_workload(workload) {
                pods += siblings.nodes.iter().filter(|node| **node == id).count();
                if siblings.are_queued {
                    queued.push((workload, siblings));
                }
            }
            if pods > 0 {
                workloads.push(PodGroup {
                    object: workload.to_string(),
                    pods,
                    reason: None,
                });
            }
        }
        let incoming: Vec<_> = queued.iter().map(|(_, it)| &it.footprint.info).collect();
        let cluster = residents.cluster(&incoming);
        let mut waiting = Vec::new();
        for (pod, (workload, siblings)) in queued.iter().enumerate() {
            waiting.push(PodGroup {
                object: workload.to_string(),
                pods: siblings.pods.len(),
                reason: Some(why_not_here(siblings, pod, id, &cluster)),
            });
        }
        let mut resources = Vec::new();
        let amounts = info.allocatable.iter().zip(cluster.free(id));
        for (resource, (allocatable, free)) in scheduler.index.resources.iter().zip(amounts) {
            if *allocatable > 0 && info.node.allocatable.contains_key(resource) {
                resources.push(ResourceUse {
                    name: resource.clone(),
                    requested: amount_text(resource, allocatable - free),
                    allocatable: amount_text(resource, *allocatable),
                    free: amount_text(resource, *free),
                });
            }
        }
        Some(Self {
            name: name.to_owned(),
            cordoned: info.node.is_cordoned,
            taints: info.node.taints().map(|taint| taint.to_string()).collect(),
            resources,
            workloads,
            waiting,
        })
    }
}

fn why_not_here(siblings: &Siblings, pod: PodId, node: NodeId, cluster: &Cluster) -> String {
    let json = siblings.first.unpack();
    let filters = NodeFilters::of(&json, &[], cluster.scheduler.snapshot);
    let info = cluster.scheduler.index.nodes.get(node);
    for status in info.map(|it| filters.status(it)).into_iter().chain(
        cluster
            .filter(pod)
            .zip(cluster.node(node))
            .map(|(filter, node)| filter.status(node)),
    ) {
        if let Status::No(reason) = status {
            return reason.to_string();
        }
    }
    "podberth finds nothing that keeps it off this node".to_owned()
}
