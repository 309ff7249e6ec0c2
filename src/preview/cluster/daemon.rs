//! The pods that every new node gets, before any other.

use std::collections::HashSet;

use crate::document::Json;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::scheduler::{NodeFilters, NodeId, PodInfo, Scheduler, SharedNodes};
use crate::preview::snapshot::workloads::WorkloadEntry;
use crate::preview::workload::Workload;

/// A DaemonSet.
pub struct Daemon {
    pub info: PodInfo,
    /// The nodes and templates that it selects.
    pub nodes: SharedNodes,
    /// The nodes that it has yet to make a pod for.
    pub missing: Vec<NodeId>,
}

impl Daemon {
    /// `is_planned` says whether the caller makes a DaemonSet's missing pods by itself.
    pub fn all(scheduler: &Scheduler, is_planned: impl Fn(&WorkloadEntry) -> bool) -> Vec<Self> {
        let snapshot = scheduler.snapshot;
        let mut daemons = Vec::new();
        for (name, entry) in snapshot
            .workloads
            .entries
            .iter()
            .filter(|(name, _)| *name.kind == *WorkloadKind::DaemonSet.name())
        {
            let written = entry
                .manifests
                .last()
                .and_then(|(kind, packed)| Workload::of(*kind, packed.unpack(), snapshot));
            // A pod that runs shows what admission adds to the template.
            let running = entry
                .pods
                .last()
                .filter(|_| written.is_none())
                .map(|it| it.shared.unpack());
            let template = written
                .or_else(|| Workload::stored_in(name, entry, snapshot))
                .map(|it| it.pod);
            let Some(pod) = running.as_ref().or(template.as_ref()) else {
                continue;
            };
            let mut unpinned = pod.clone();
            unpinned.set_at(&["spec", "affinity"], Json::Null);
            let nodes = scheduler.allowed(&NodeFilters::of_daemon_template(
                template.as_ref().unwrap_or(&unpinned),
            ));
            let mut missing = Vec::new();
            if template.is_some() && snapshot.knows_pods() && !is_planned(entry) {
                let mut served = HashSet::new();
                for pod in &entry.pods {
                    let own = |json: &Json| {
                        PodIdentity::of(json)
                            .node
                            .and_then(|name| scheduler.index.find(name))
                    };
                    served.extend(pod.node.as_deref().map_or_else(
                        || own(&pod.shared.unpack()),
                        |name| scheduler.index.find(name),
                    ));
                }
                missing.extend(
                    nodes
                        .iter()
                        .filter(|node| scheduler.index.exists(*node) && !served.contains(node)),
                );
            }
            daemons.push(Self {
                info: PodInfo::resident(pod, scheduler),
                nodes,
                missing,
            });
        }
        daemons
    }
}
