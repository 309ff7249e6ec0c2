//! The pods that are in the cluster today, in groups of those that are alike.

use std::collections::HashMap;

use super::admission::quota::QuotaUsage;
use super::cluster::{Cluster, Daemon};
use super::footprint::Footprint;
use super::scheduler::{NodeFilters, NodeId, PodInfo, Scheduler};
use super::snapshot::stored_pod::StoredPod;
use super::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::document::Json;
use crate::kube::pod::field::PodField;
use crate::system::parallel;

/// Pods of one workload that differ only in their names and nodes.
pub struct Siblings<'s> {
    pub first: &'s StoredPod,
    pub pods: Vec<&'s StoredPod>,
    /// One for each pod that is on a known node, or is nominated for one.
    pub nodes: Vec<NodeId>,
    pub footprint: Footprint<'s>,
    /// They have no node, and nothing holds them back from the scheduler.
    pub are_queued: bool,
}

/// Every pod in the cluster, by workload.
pub struct Residents<'s> {
    scheduler: &'s Scheduler<'s>,
    workloads: Vec<(&'s WorkloadName, Vec<Siblings<'s>>)>,
    daemons: Vec<Daemon>,
}

impl<'s> Siblings<'s> {
    /// Groups a workload's pods. Each group comes with its first pod, unpacked.
    pub fn all_in(
        entry: &'s WorkloadEntry,
        scheduler: &Scheduler<'s>,
    ) -> impl Iterator<Item = (Self, Json<'static>)> {
        let mut positions = HashMap::new();
        let mut groups: Vec<(&StoredPod, Vec<&StoredPod>)> = Vec::new();
        for pod in &entry.pods {
            let sort = (
                &pod.shared,
                pod.role,
                [
                    pod.node.is_some(),
                    pod.nominated.is_some(),
                    pod.is_ready,
                    pod.is_pending,
                ],
                pod.is_terminating,
            );
            let position = *positions.entry(sort).or_insert(groups.len());
            match groups.get_mut(position) {
                Some((_, pods)) => pods.push(pod),
                None => groups.push((pod, vec![pod])),
            }
        }
        groups
            .into_iter()
            .map(|(first, pods)| Self::of(first, pods, scheduler))
    }

    fn of(
        first: &'s StoredPod,
        pods: Vec<&'s StoredPod>,
        scheduler: &Scheduler<'s>,
    ) -> (Self, Json<'static>) {
        let json = first.unpack();
        let is_gated = !json.at(PodField::Gates.path()).items().is_empty();
        let needs_node = first.node.is_none() && !first.is_terminating && !is_gated;
        let are_queued = needs_node && first.nominated.is_none();
        let mut footprint = if needs_node {
            Footprint::incoming(
                &json,
                &NodeFilters::of(&json, &[], scheduler.snapshot),
                scheduler,
            )
        } else {
            Footprint::resident(&json, scheduler)
        };
        footprint.info.is_terminating = first.is_terminating;
        let of_pod = &scheduler.snapshot.devices.inventory.of_pod;
        for pod in pods.iter().filter(|_| !of_pod.is_empty()) {
            let node = pod.node.as_deref().and_then(|it| scheduler.index.find(it));
            let held = of_pod.get(&format!("{}/{}", footprint.info.namespace, pod.name));
            if let Some((node, held)) = node.zip(held) {
                let [.., devices] = &mut footprint.info.totals;
                *devices += held.len() as f64 / pods.len() as f64;
                footprint.info.held_devices.push((node, held.clone()));
            }
        }
        let nodes = pods
            .iter()
            .filter_map(|pod| {
                scheduler
                    .index
                    .find(pod.node.as_deref().or(pod.nominated.as_deref())?)
            })
            .collect();
        (
            Self {
                first,
                pods,
                nodes,
                footprint,
                are_queued,
            },
            json,
        )
    }
}

impl<'s> Residents<'s> {
    pub fn of(scheduler: &'s Scheduler<'s>) -> Self {
        let entries: Vec<_> = scheduler.snapshot.workloads.entries.iter().collect();
        let workloads = parallel::map(&entries, |(name, entry)| {
            (
                *name,
                Siblings::all_in(entry, scheduler)
                    .map(|(siblings, _)| siblings)
                    .collect(),
            )
        });
        Self {
            scheduler,
            workloads,
            daemons: Daemon::all(scheduler, |_| false),
        }
    }

    /// With every pod on its node. The `incoming` pods have the first ids, in their order.
    pub fn cluster<'a>(&'a self, incoming: &[&'a PodInfo]) -> Cluster<'a> {
        let mut pods = incoming.to_vec();
        pods.extend(self.groups().map(|siblings| &siblings.footprint.info));
        let bound = self
            .groups()
            .zip(incoming.len()..)
            .flat_map(|(siblings, pod)| siblings.nodes.iter().map(move |node| (pod, *node)));
        Cluster::new(self.scheduler, &pods, bound, &self.daemons)
    }

    /// In the order of their ids.
    pub fn groups(&self) -> impl Iterator<Item = &Siblings<'s>> {
        self.workloads.iter().flat_map(|(_, groups)| groups)
    }

    pub fn of_workload(&self, name: &WorkloadName) -> &[Siblings<'s>] {
        let position = self
            .workloads
            .binary_search_by(|(other, _)| (*other).cmp(name))
            .ok();
        position
            .and_then(|it| self.workloads.get(it))
            .map_or(&[], |(_, groups)| groups)
    }

    /// Its id in a state, less the number of incoming pods.
    pub fn id_of(&self, name: &WorkloadName, pod: &StoredPod) -> Option<usize> {
        let earlier = self
            .workloads
            .iter()
            .take_while(|(other, _)| *other < name)
            .map(|(_, groups)| groups.len());
        let has_it = |siblings: &Siblings| siblings.pods.iter().any(|it| it.name == pod.name);
        Some(earlier.sum::<usize>() + self.of_workload(name).iter().position(has_it)?)
    }

    pub fn quota_usage(&self, namespace: &str) -> QuotaUsage<'s> {
        let start = self
            .workloads
            .partition_point(|(name, _)| *name.namespace < *namespace);
        let within = self
            .workloads
            .iter()
            .skip(start)
            .take_while(|(name, _)| *name.namespace == *namespace);
        let pods = within
            .flat_map(|(_, groups)| groups)
            .map(|it| (&it.footprint.charges, it.pods.len()));
        QuotaUsage::of(namespace, self.scheduler.snapshot, pods)
    }
}
