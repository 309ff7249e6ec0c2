//! How many nodes a pool could do without, and what keeps an autoscaler from removing the emptiest.

use serde::Serialize;

use super::question::Scenario;
use super::sample::Care;
use super::simulation::Simulation;
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::scheduler::NodeId;

/// In a large pool, the search ends once it is within so many hundredths.
const PRECISION: usize = 3;
/// cluster-autoscaler removes only a node that is less full than this.
const UNDERUSED: f64 = 0.5;
const MAX_KEPT: usize = 3;

/// One pool.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolSpare {
    pub name: String,
    pub nodes: usize,
    pub spare: usize,
    pub kept_by: Vec<KeptBy>,
}

/// A node that is nearly empty, and a workload that keeps it there.
#[derive(Serialize)]
pub struct KeptBy {
    pub node: String,
    pub object: String,
    pub reason: String,
}

/// The larger of the shares of its CPU and memory that are requested.
pub fn load_of(cluster: &Cluster, node: NodeId) -> f64 {
    let amounts = cluster
        .node(node)
        .into_iter()
        .flat_map(|it| it.requested.into_iter().zip(it.size));
    amounts
        .filter(|(_, size)| *size > 0)
        .map(|(used, size)| used as f64 / size as f64)
        .fold(0.0, f64::max)
}

impl Simulation<'_, '_> {
    pub fn spare(&self, cluster: &mut Cluster, name: &str, nodes: &[NodeId]) -> PoolSpare {
        let index = &self.scheduler.index;
        let mut emptiest = nodes.to_vec();
        emptiest.sort_by(|a, b| load_of(cluster, *a).total_cmp(&load_of(cluster, *b)));
        let underused = emptiest
            .iter()
            .filter(|it| load_of(cluster, **it) < UNDERUSED);
        let kept_by = underused
            .filter_map(|it| self.kept_by(cluster, *it))
            .take(MAX_KEPT)
            .collect();
        emptiest.retain(|node| {
            cluster
                .residents(*node)
                .iter()
                .all(|(pod, _)| self.can_leave(cluster, *pod))
        });
        let (mut can_go, mut cannot) = (0, emptiest.len() + 1);
        while cannot - can_go > (nodes.len() * PRECISION / 100).max(1) {
            let count = (can_go + cannot) / 2;
            let scenario = Scenario {
                deleted: emptiest.iter().take(count).copied().collect(),
                closed_templates: (index.existing..index.first_copy).collect(),
                ..Scenario::default()
            };
            let fork = cluster.fork();
            let findings = self.try_once(cluster, &scenario, Care::Rough);
            cluster.revert(fork);
            if findings.not_made.is_empty()
                && findings
                    .sampled
                    .pods
                    .values()
                    .all(|it| it.short_runs == 0 && it.median.preempts == 0)
            {
                can_go = count;
            } else {
                cannot = count;
            }
        }
        PoolSpare {
            name: name.to_owned(),
            nodes: nodes.len(),
            spare: can_go,
            kept_by,
        }
    }

    fn can_leave(&self, cluster: &Cluster, pod: PodId) -> bool {
        let goes_with_its_node = self.old(pod).is_none_or(|it| {
            !it.is_running()
                || it.traits.is_mirror
                || it.traits.is_daemon
                || it.daemon_node.is_some()
        });
        goes_with_its_node
            || self
                .controllers
                .of(pod)
                .replacement
                .and_then(|it| cluster.info(it))
                .is_some_and(|it| it.nodes.len() > 1)
    }

    fn kept_by(&self, cluster: &Cluster, node: NodeId) -> Option<KeptBy> {
        cluster.residents(node).into_iter().find_map(|(pod, _)| {
            let (old, workload) = self.old(pod).zip(self.workload(pod)).filter(|(it, _)| {
                it.is_running() && !it.traits.is_daemon && !it.traits.is_mirror
            })?;
            let budgets = || {
                self.budgets_of(pod)
                    .iter()
                    .filter_map(|it| self.budgets.get(*it))
            };
            let reason = if let Some((key, value)) = old.traits.plea {
                format!("it has the annotation {key}={value}")
            } else if let Some(budget) = budgets().find(|it| it.status.allowed == 0) {
                format!("its budget {} allows no disruption", budget.name)
            } else if old.traits.is_bare {
                "it has no controller".to_owned()
            } else if !self.can_leave(cluster, pod) {
                "it would not run on another node".to_owned()
            } else if old.traits.is_safe_to_evict {
                return None;
            } else if old.traits.has_local_storage {
                "it has local storage, and no annotation that says it is safe to evict".to_owned()
            } else if *workload.name.namespace == *"kube-system" && budgets().next().is_none() {
                "it is in kube-system, and has no budget".to_owned()
            } else {
                return None;
            };
            Some(KeptBy {
                node: self.scheduler.index.node(node)?.name().to_owned(),
                object: workload.name.to_string(),
                reason,
            })
        })
    }
}
