//! A stored pod is judged as the pod that would replace it. It is replaced only if it would change, or has
//! no node yet.

use std::collections::BTreeMap;

use super::batch::Batch;
use super::context::{NewPods, Planner};
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::kube::controller::PodIdentity;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::diff::{Baseline, Comparison, Outcome};
use crate::preview::scheduler::NodeId;
use crate::preview::snapshot::stored_pod::StoredPod;
use crate::preview::workload::{Sidecars, Workload};
use crate::split;

impl<'s> Planner<'s> {
    /// `stored` is the first of the `old` pods, and `template` their workload.
    pub fn plan_stored(
        &self,
        plan: &mut WorkloadPlan<'s>,
        old: &mut OldPods<'s>,
        stored: Workload,
        template: Option<&Workload>,
        sidecars: &Sidecars,
    ) -> Result<(), PreviewError> {
        let chain = self.chain(self.sets.policies);
        let count = old.siblings.pods.len();
        if chain.leaves_out(&stored.pod) {
            plan.left_out += count;
            return Ok(());
        }
        let placed_by = self
            .sets
            .against
            .or(self.sets.in_force)
            .map(|set| self.chain(set));
        let (written, guessed) = AdmissionChain::as_written(&stored, template, placed_by)?;
        let workload = template.unwrap_or(&stored);
        let mut against = None;
        if let Some(set) = self.sets.against {
            against = Some(self.chain(set).admit(workload, written.clone())?);
        }
        let new = self.admit(workload, written, sidecars, true)?;
        if self.exact && template.is_none() {
            plan.unknown.insert(
                "what another webhook gave it, as no template shows what its owner wrote"
                    .to_owned(),
            );
        }
        let earlier = plan.batches.iter().map(|batch| batch.count.pods);
        for (pool, pods) in by_pool(&new, &stored, &old.siblings.pods, earlier) {
            let released = new.released_for(&stored.pod, pool);
            let comparison = Comparison {
                new: &new,
                released: &released,
                pool,
                stored: Some(&stored.pod),
                baseline: against
                    .as_ref()
                    .map_or(Baseline::NoPolicy, Baseline::Against),
                exact: self.exact,
            };
            let identity = PodIdentity::of(&stored.pod);
            let new_pods = NewPods {
                workload,
                identity,
                count: pods.len(),
                comparison,
                sidecars,
                split: None,
                guessed,
                is_replacement: false,
            };
            let mut batch = self.batch(plan, new_pods);
            self.check_current_nodes(&mut batch, &pods, workload, &stored);
            let is_replaced = match batch.finding.outcome {
                _ if old.siblings.first.is_terminating => false,
                Outcome::Changed => true,
                Outcome::Unchanged => old.siblings.first.node.is_none() && new.denial.is_none(),
                Outcome::Denied | Outcome::NoNode | Outcome::Finished => false,
            };
            if is_replaced {
                old.deleted += pods.len();
            } else {
                batch.created = 0;
                if batch.finding.outcome == Outcome::NoNode {
                    old.stranded += pods.len();
                }
            }
            old.are_outdated |= batch.finding.outcome == Outcome::Changed;
            if old.siblings.first.node.is_none() {
                batch.count.unplaced = 0;
            }
            batch.replaces_running =
                old.is_running() && (is_replaced || batch.count.is_worth_telling());
            if old.siblings.first.is_terminating {
                batch.footprint = None;
            }
            plan.batches.push(batch);
        }
        old.are_judged = true;
        Ok(())
    }

    /// Sorts the pods' nodes into those that will still do, and those that the pods must leave.
    fn check_current_nodes(
        &self,
        batch: &mut Batch,
        pods: &[&StoredPod],
        workload: &Workload,
        stored: &Workload,
    ) {
        let Some(footprint) = &batch.footprint else {
            return;
        };
        let nodes = pods
            .iter()
            .filter_map(|pod| self.scheduler.index.find(pod.node.as_deref()?));
        let (current_nodes, mut lost): (Vec<NodeId>, Vec<NodeId>) =
            nodes.partition(|node| footprint.info.nodes.contains(*node));
        let is_changed = batch.finding.outcome == Outcome::Changed;
        if !lost.is_empty() && !is_changed {
            // A cordon, say, is not the policy's doing.
            let allowed = self
                .scheduler
                .feasible(&workload.filters(&stored.pod, self.scheduler.snapshot));
            lost.retain(|node| allowed.contains(*node));
        }
        batch.count.must_move = lost.len();
        batch.current_nodes = current_nodes;
    }
}

/// A pod keeps its pool. One that has none gets the next, after the `earlier` pods of its workload.
fn by_pool<'a, 'p>(
    new: &'a Admitted,
    stored: &Workload,
    pods: &[&'p StoredPod],
    earlier: impl Iterator<Item = usize>,
) -> Vec<(Option<&'a str>, Vec<&'p StoredPod>)> {
    let Some(split) = new.pending_split() else {
        return vec![(None, pods.to_vec())];
    };
    if let Some(own) = split::pool_of(&stored.pod).and_then(|name| split.find(name)) {
        return vec![(Some(split.name(own)), pods.to_vec())];
    }
    let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (pod, position) in pods.iter().zip(earlier.sum::<usize>()..) {
        let pool = split
            .pool_at(&new.after, position)
            .map(|pool| split.name(pool));
        pools.entry(pool).or_default().push(*pod);
    }
    pools.into_iter().collect()
}
