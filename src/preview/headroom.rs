//! How many more of a pod would run, beside all that runs today, and where the first would go.

use super::footprint::Footprint;
use super::residents::Residents;
use super::scheduler::placement::{MAX_ONE_BY_ONE, RoomSource, is_one_by_one, place_pods};
use super::scheduler::schedule_one::{self, Profile};
use super::scheduler::scores::node_resources::Strategy;
use super::scheduler::{NodeId, Scheduler};
use super::snapshot::workloads::WorkloadName;
use super::workload::Workload;
use crate::document::Json;
use crate::kube::pod::field::PodField;

/// No cluster has so many pods, so a pod of which this many fit is held back by nothing that is known.
const UNBOUNDED: usize = 1 << 32;

/// How many more pods would run.
pub enum Headroom {
    Exactly(usize),
    /// Pods that bear on each other are counted only so far.
    AtLeast(usize),
    /// Nothing that is known limits them.
    Unbounded,
}

/// One more pod of a workload.
pub struct NextPod<'s> {
    name: WorkloadName,
    footprint: Footprint<'s>,
}

impl<'s> NextPod<'s> {
    /// `pod` is as the scheduler would see it.
    pub fn of(workload: &Workload, pod: &Json<'static>, scheduler: &Scheduler<'s>) -> Self {
        // Each further pod of a StatefulSet gets new claims, as if its volumes were ephemeral.
        let mut pod = pod.clone();
        for volume in pod
            .at_mut(PodField::Volumes.path())
            .map(Json::items_mut)
            .unwrap_or_default()
        {
            let mut templates = workload.claim_templates().iter();
            if let Some(template) =
                templates.find(|it| it.get("metadata").text("name") == volume.text("name"))
            {
                volume.take("persistentVolumeClaim");
                volume.set_at(
                    &["ephemeral", "volumeClaimTemplate", "spec"],
                    template.get("spec").clone(),
                );
            }
        }
        Self {
            name: workload.name.clone(),
            footprint: Footprint::incoming(
                &pod,
                &workload.filters(&pod, scheduler.snapshot),
                scheduler,
            ),
        }
    }
}

/// For each pod by itself, with no preemption and no new node: its headroom, and the nodes with the best score.
pub fn of<'s>(pods: &[NextPod<'s>], scheduler: &'s Scheduler<'s>) -> Vec<(Headroom, Vec<NodeId>)> {
    let residents = Residents::of(scheduler);
    let mut cluster = residents.cluster(
        &pods
            .iter()
            .map(|pod| &pod.footprint.info)
            .collect::<Vec<_>>(),
    );
    let mut headrooms = Vec::new();
    for (id, pod) in pods.iter().enumerate() {
        let mut quota_usage = residents.quota_usage(&pod.name.namespace);
        // Its pods that wait do not run, but they have their quota already.
        for siblings in residents
            .of_workload(&pod.name)
            .iter()
            .filter(|it| it.first.node.is_none())
        {
            quota_usage.refund(&siblings.footprint.charges, siblings.pods.len());
        }
        let wanted = quota_usage.room_for(&pod.footprint.charges).min(UNBOUNDED);
        let mut profile = Profile {
            strategy: Strategy::LeastAllocated,
            nodes_to_find: usize::MAX,
            next_start: 0,
        };
        let best_nodes = schedule_one::best_nodes(&cluster, id, &mut profile);
        let fork = cluster.fork();
        let placed = place_pods(&mut cluster, id, wanted, RoomSource::FreeRoom);
        cluster.revert(fork);
        let headroom = if !scheduler.index.is_known() || placed >= UNBOUNDED {
            Headroom::Unbounded
        } else if placed == MAX_ONE_BY_ONE && placed < wanted && is_one_by_one(&cluster, id) {
            Headroom::AtLeast(placed)
        } else {
            Headroom::Exactly(placed)
        };
        headrooms.push((headroom, best_nodes));
    }
    headrooms
}
