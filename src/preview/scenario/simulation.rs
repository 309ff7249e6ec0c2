//! All the workloads, numbered so that scenarios can be played on one model of the cluster.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::batch::Batch;
use super::budgets::{self, Budget};
use super::findings::Findings;
use super::order::Arrival;
use super::question::Scenario;
use super::run::{Behaviour, Controllers};
use super::webhooks::Webhook;
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::preview::admission::quota::QuotaUsage;
use crate::preview::cluster::{Cluster, Daemon, PodId};
use crate::preview::scheduler::preemption::Protection;
use crate::preview::scheduler::{PodInfo, Scheduler};

/// It does not change, so several threads can play scenarios at once, each on a cluster of its own.
pub struct Simulation<'a, 's> {
    pub scheduler: &'s Scheduler<'s>,
    pub workloads: &'a [WorkloadPlan<'s>],
    /// A workload's old pods have the ids from its first on, and its batches the next.
    pub first_ids: Vec<PodId>,
    pub controllers: Controllers,
    pub budgets: Vec<Budget<'s>>,
    pub webhooks: Vec<Webhook<'s>>,
    /// By namespace, once the manifests have been applied.
    pub quota_usages: &'a HashMap<&'s str, QuotaUsage<'s>>,
    /// By namespace: the workloads that wait for some of its quota.
    pub short_of_quota: HashMap<&'s str, Vec<&'a WorkloadPlan<'s>>>,
    daemons: Vec<Daemon>,
    unused: PodInfo,
    /// The pods that the manifests and policies make.
    created: Vec<Arrival>,
    /// The pods that wait today, and those of them that could take room from others.
    pub queued: Vec<Arrival>,
    pub queued_with_room: OnceLock<Vec<Arrival>>,
}

impl<'a, 's> Simulation<'a, 's> {
    pub fn new(
        scheduler: &'s Scheduler<'s>,
        workloads: &'a [WorkloadPlan<'s>],
        quota_usages: &'a HashMap<&'s str, QuotaUsage<'s>>,
    ) -> Self {
        let (mut first_ids, mut pods, mut created, mut queued) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (owner, workload) in workloads.iter().enumerate() {
            first_ids.push(pods.len());
            let first_batch = pods.len() + workload.old.len();
            let id_of = |position: Option<usize>| position.map(|it| first_batch + it);
            let mut queued_siblings = None;
            for old in &workload.old {
                let count = old.siblings.pods.len() - old.deleted;
                if old.siblings.are_queued && count > 0 {
                    queued.push((pods.len(), count));
                    queued_siblings = Some(pods.len()).filter(|_| !workload.awaits_pod_end);
                }
                let is_made = |position: &usize| {
                    old.not_replaced.is_none()
                        && workload.evictions_survived != Some(0)
                        && workload
                            .batches
                            .get(*position)
                            .is_some_and(|it| it.schedulable().is_some())
                };
                pods.push(Behaviour {
                    owner,
                    is_stored: true,
                    replacement: id_of(old.replacement.filter(is_made)),
                    ..Behaviour::default()
                });
            }
            for (position, batch) in workload.batches.iter().enumerate() {
                if batch.created > 0 && batch.schedulable().is_some() {
                    created.push((pods.len(), batch.created));
                }
                pods.push(Behaviour {
                    owner,
                    is_stored: false,
                    queued_siblings: queued_siblings.filter(|_| batch.is_replacement),
                    replacement: id_of(batch.falls_back_from.or(Some(position))),
                    begins_as: id_of(batch.begins_as),
                    fallback: id_of(batch.fallback),
                });
            }
        }
        let snapshot = scheduler.snapshot;
        let (budgets, budgets_of) = budgets::all(workloads, &first_ids, pods.len(), snapshot);
        let protection = Protection {
            budgets_of,
            allowed: budgets.iter().map(|it| it.status.allowed).collect(),
        };
        let mut short_of_quota: HashMap<_, Vec<_>> = HashMap::new();
        for workload in workloads.iter().filter(|it| it.missing.is_some()) {
            short_of_quota
                .entry(&*workload.name.namespace)
                .or_default()
                .push(workload);
        }
        Self {
            short_of_quota,
            scheduler,
            workloads,
            controllers: Controllers { pods, protection },
            budgets,
            webhooks: Webhook::all(workloads, &first_ids, snapshot),
            first_ids,
            quota_usages,
            daemons: Daemon::all(scheduler, |entry| entry.has_input()),
            unused: PodInfo::default(),
            created,
            queued,
            queued_with_room: OnceLock::new(),
        }
    }

    /// As it is today.
    pub fn cluster(&self) -> Cluster<'_> {
        let mut pods: Vec<&PodInfo> = Vec::new();
        let mut bound = Vec::new();
        for workload in self.workloads {
            for old in &workload.old {
                bound.extend(old.siblings.nodes.iter().map(|node| (pods.len(), *node)));
                pods.push(&old.siblings.footprint.info);
            }
            let may_arrive =
                workload.rollout.is_some() || workload.batches.iter().any(|it| it.created > 0);
            for batch in &workload.batches {
                pods.push(
                    batch
                        .schedulable()
                        .filter(|_| may_arrive || batch.is_replacement)
                        .unwrap_or(&self.unused),
                );
            }
        }
        Cluster::new(self.scheduler, &pods, bound.into_iter(), &self.daemons)
    }

    /// Takes off the pods that the manifests and policies replace. Call it once, before any scenario.
    pub fn delete_old_pods(&self, cluster: &mut Cluster) {
        for (workload, first_id) in self.workloads.iter().zip(&self.first_ids) {
            for (old, pod) in workload.old.iter().zip(*first_id..) {
                for node in old.siblings.nodes.iter().take(old.deleted) {
                    cluster.add(pod, *node, -1);
                }
            }
        }
    }

    /// All that reach the scheduler at once. An upgrade's own come later, step by step.
    pub fn arrivals(
        &self,
        cluster: &Cluster,
        scenario: &Scenario,
        findings: &Findings,
    ) -> Vec<Arrival> {
        let mut replacements = findings.replacements.clone();
        for evicted in findings
            .evicted
            .iter()
            .filter(|it| scenario.upgraded.contains(&it.node))
        {
            if let Some(count) = self
                .controllers
                .of(evicted.pod)
                .replacement
                .and_then(|it| replacements.get_mut(&it))
            {
                *count = count.saturating_sub(evicted.count);
            }
        }
        let mut arrivals = self.created.clone();
        arrivals.extend(replacements.into_iter().filter(|(pod, count)| {
            *count > 0
                && self
                    .batch(*pod)
                    .is_some_and(|it| it.schedulable().is_some())
        }));
        let has_new_nodes = !cluster.added_nodes().is_empty() || !scenario.upgraded.is_empty();
        if !arrivals.is_empty() || has_new_nodes {
            arrivals.extend(
                self.queued_with_room
                    .get()
                    .filter(|_| !has_new_nodes)
                    .unwrap_or(&self.queued),
            );
        }
        arrivals
    }

    /// The position of a pod's workload. A DaemonSet's pod on a new node has none.
    pub fn owner(&self, pod: PodId) -> Option<usize> {
        self.first_ids
            .partition_point(|first| *first <= pod)
            .checked_sub(1)
            .filter(|_| pod < self.controllers.pods.len())
    }

    pub fn workload(&self, pod: PodId) -> Option<&'a WorkloadPlan<'s>> {
        self.workloads.get(self.owner(pod)?)
    }

    pub fn old(&self, pod: PodId) -> Option<&'a OldPods<'s>> {
        self.workload(pod)?
            .old
            .get(pod - self.first_ids.get(self.owner(pod)?)?)
    }

    pub fn batch(&self, pod: PodId) -> Option<&'a Batch<'s>> {
        let workload = self.workload(pod)?;
        workload
            .batches
            .get((pod - self.first_ids.get(self.owner(pod)?)?).checked_sub(workload.old.len())?)
    }

    /// The id of the batch that would replace an old pod, even if that cannot run.
    pub fn replacement(&self, pod: PodId) -> Option<PodId> {
        Some(
            self.first_ids.get(self.owner(pod)?)?
                + self.workload(pod)?.old.len()
                + self.old(pod)?.replacement?,
        )
    }

    pub fn budgets_of(&self, pod: PodId) -> &[usize] {
        self.controllers
            .protection
            .budgets_of
            .get(pod)
            .map_or(&[], Vec::as_slice)
    }
}
