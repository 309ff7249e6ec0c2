//! The pods that a workload's template would give.
//!
//! If the input has the workload's pods, they have been judged, and only those that are missing are added.
//! Otherwise the template takes the place of the live pods, and those that it would not change stay.

use std::collections::HashMap;

use super::batch::Batch;
use super::context::{NewPods, Planner};
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::document::Json;
use crate::kube::controller::{MADE_UP, PodIdentity};
use crate::kube::meta::kind::Kind;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::preview::PreviewError;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::admission::forecast::{Forecast, PoolCounts};
use crate::preview::admission::server::AdmissionMode;
use crate::preview::diff::{Baseline, Comparison, Finding, Outcome, placement};
use crate::preview::scheduler::PodInfo;
use crate::preview::workload::{Sidecars, Workload, unfold_label_keys};

/// What tells a workload's pods apart: an ordinal, a DaemonSet's node, or else a pool.
#[derive(Clone, PartialEq, Eq, Hash)]
enum PodKey {
    Ordinal(usize),
    Node(Box<str>),
    Pool(Option<Box<str>>),
}

impl PodKey {
    fn of(ordinal: Option<usize>, node: Option<&str>, pool: Option<&str>) -> Self {
        match (ordinal, node) {
            (Some(ordinal), _) => Self::Ordinal(ordinal),
            (None, Some(node)) => Self::Node(node.into()),
            (None, None) => Self::Pool(pool.map(Box::from)),
        }
    }

    fn of_old(old: &OldPods, is_split: bool) -> Self {
        let pool = if is_split { old.pool.as_deref() } else { None };
        Self::of(old.ordinal, old.daemon_node.as_deref(), pool)
    }
}

impl<'s> Planner<'s> {
    pub fn plan_written(
        &self,
        plan: &mut WorkloadPlan<'s>,
        workload: &Workload,
        sidecars: &Sidecars,
    ) -> Result<(), PreviewError> {
        let chain = self.chain(self.sets.policies);
        let identities = workload.identities(self.scheduler);
        let Some(first) = identities.first() else {
            return Ok(());
        };
        let forecast = |identity| {
            let mut forecast = Forecast::of(chain, workload, identity)?;
            self.add_others_verdict(&mut forecast.admitted, workload, sidecars, true);
            Ok::<_, PreviewError>(forecast)
        };
        let first = forecast(*first)?;
        plan.unknown.extend(first.unknowns(chain, workload)?);
        let is_split = first.admitted.pending_split().is_some();
        let is_own_kind =
            workload.kind.map_or(Kind::Pod, Kind::Workload).name() == &*plan.name.kind;
        let is_scaled = workload.is_stored && self.replicas.contains_key(plan.name);
        let only_adds =
            is_scaled || (workload.is_stored && plan.old.iter().any(|old| old.are_judged));
        let present = if only_adds {
            present_pods(plan, is_split)
        } else {
            HashMap::new()
        };
        let mut replaceable: HashMap<PodKey, Vec<usize>> = HashMap::new();
        for (position, old) in plan.old.iter_mut().enumerate() {
            if is_own_kind && !only_adds && !old.are_judged && !old.siblings.first.is_terminating {
                old.are_judged = true;
                old.deleted = old.siblings.pods.len();
                old.are_outdated = true;
                replaceable
                    .entry(PodKey::of_old(old, is_split))
                    .or_default()
                    .push(position);
            }
        }
        let has_running = replaceable
            .values()
            .flatten()
            .any(|it| plan.old.get(*it).is_some_and(OldPods::is_running));
        let seen: usize = present.values().sum();
        let mut missing: usize = identities.iter().map(|(_, count)| count).sum();
        if !plan.is_daemon_set() {
            missing = missing.saturating_sub(seen);
        }
        let mut forecasts = vec![first];
        for (identity, count) in identities.into_iter().skip(1) {
            // A split's counts need every ordinal.
            let is_needed = forecasts
                .iter()
                .take(1)
                .any(|it| it.admitted.split.is_some());
            if is_needed
                || !present.contains_key(&PodKey::of(identity.ordinal, identity.node, None))
            {
                forecasts.push(forecast((identity, count))?);
            }
        }
        let mut wanted = PoolCounts::default();
        let mut surplus = Vec::new();
        for forecast in &forecasts {
            wanted.add(forecast);
        }
        for Forecast {
            identity,
            count,
            admitted,
        } in &forecasts
        {
            let mut old = None;
            for (pool, share) in admitted.shares(*count) {
                let key = PodKey::of(
                    identity.ordinal,
                    identity.node,
                    if is_split { pool } else { None },
                );
                let present = present.get(&key).copied().unwrap_or(0);
                if present > 0 && present >= share {
                    continue;
                }
                let count = (share - present).min(missing);
                missing -= count;
                if old.is_none() {
                    old = self.under_old_policy(workload, *identity)?;
                }
                let baseline = match &old {
                    Some(old) if self.sets.against.is_some() => Baseline::Against(old),
                    Some(old) => Baseline::InForce(old),
                    // Its stored pods have shown what changes for it.
                    None if only_adds => Baseline::InForce(admitted),
                    None => Baseline::NoPolicy,
                };
                let released = admitted.released(pool);
                let comparison = Comparison {
                    new: admitted,
                    released: &released,
                    pool,
                    stored: None,
                    baseline,
                    exact: self.exact,
                };
                let pods = NewPods {
                    workload,
                    identity: *identity,
                    count,
                    comparison,
                    sidecars,
                    split: wanted.describe(),
                    guessed: false,
                    is_replacement: false,
                };
                let mut batch = self.batch(plan, pods);
                for position in replaceable.get(&key).into_iter().flatten() {
                    if let Some(old) = plan.old.get_mut(*position)
                        && keep_if_same(&mut batch, old, &released)
                        && is_split
                        && old.deleted > 0
                    {
                        surplus.push((*position, plan.batches.len()));
                    }
                }
                if replaceable.is_empty()
                    && !comparison.was_denied()
                    && self.scheduler.index.is_known()
                    && !self.scheduler.snapshot.knows_pods()
                {
                    let before = comparison.before();
                    let info = PodInfo::incoming(
                        &before,
                        &workload.filters(&before, self.scheduler.snapshot),
                        self.scheduler,
                    );
                    batch.before = Some(Box::new((info.nodes, info.totals)));
                }
                let has_surplus = surplus
                    .last()
                    .is_some_and(|(_, own)| *own == plan.batches.len());
                if count > 0 || has_surplus || batch.finding.is_worth_telling() {
                    plan.batches.push(batch);
                }
            }
        }
        keep_surplus(plan, &surplus);
        // Pods are added and taken away with no rollout, as long as those that remain are the same.
        let replaces = has_running
            && plan
                .old
                .iter()
                .any(|old| old.is_running() && old.deleted > 0);
        for batch in &mut plan.batches {
            batch.replaces_running |= replaces && batch.created > 0;
        }
        let is_running = replaceable
            .values()
            .flatten()
            .filter_map(|it| plan.old.get(*it))
            .any(|it| it.is_running() && !it.are_outdated);
        if !workload.is_stored
            && !is_running
            && workload.replicas > 0
            && self.admission != AdmissionMode::Simulated
            && !self.tried.contains_key(plan.name)
        {
            plan.unknown.extend(
                forecasts
                    .first()
                    .and_then(|it| chain.unseen_by_others(&it.admitted.after)),
            );
        }
        if is_split && !is_scaled && forecasts.iter().map(|it| it.count).sum::<usize>() == seen {
            self.report_drift(plan, &wanted, &present);
        }
        Ok(())
    }

    fn under_old_policy(
        &self,
        workload: &Workload,
        identity: PodIdentity,
    ) -> Result<Option<Admitted>, PreviewError> {
        let in_force = if workload.is_stored {
            self.sets.in_force
        } else {
            None
        };
        let set = self.sets.against.or(in_force);
        set.map(|set| self.chain(set).admit(workload, workload.pod_for(identity)))
            .transpose()
    }

    /// For a workload that has all its pods, but not in the right pools.
    fn report_drift(
        &self,
        plan: &mut WorkloadPlan<'s>,
        wanted: &PoolCounts,
        present: &HashMap<PodKey, usize>,
    ) {
        let count = |pool: &str| {
            present
                .get(&PodKey::Pool(Some(pool.into())))
                .copied()
                .unwrap_or(0)
        };
        let actual = PoolCounts(
            wanted
                .0
                .iter()
                .map(|(pool, _)| (pool.clone(), count(pool)))
                .collect(),
        );
        if actual == *wanted {
            return;
        }
        let finding = Finding {
            outcome: Outcome::Changed,
            details: vec![format!(
                "its split has drifted: it has {}; podberth rebalance moves its pods",
                actual.describe().unwrap_or_default()
            )],
            split: wanted.describe(),
            ..Finding::default()
        };
        plan.batches.push(Batch {
            replaces_running: true,
            ..Batch::of_finding(self.share(finding))
        });
    }
}

/// Under a split, a pod counts for the pool that it has been judged in.
fn present_pods(plan: &WorkloadPlan, is_split: bool) -> HashMap<PodKey, usize> {
    let mut present = HashMap::new();
    for old in plan.old.iter().filter(|old| !(is_split && old.are_judged)) {
        *present.entry(PodKey::of_old(old, is_split)).or_default() += old.siblings.pods.len();
    }
    if is_split {
        for batch in &plan.batches {
            let pool = plan
                .split
                .as_ref()
                .zip(batch.pool)
                .map(|(split, pool)| split.name(pool));
            *present.entry(PodKey::of(None, None, pool)).or_default() += batch.count.pods;
        }
    }
    present
}

/// Live pods stay if the new pod is the same. They also stay if it is refused, since nothing replaces them.
/// Returns whether it is the same.
fn keep_if_same(batch: &mut Batch, old: &mut OldPods, new: &Json) -> bool {
    if batch.finding.outcome.is_failure() {
        old.deleted = 0;
        return false;
    }
    let Some(footprint) = &batch.footprint else {
        return false;
    };
    let mut stored = old.siblings.first.shared.unpack();
    unfold_label_keys(&mut stored);
    let is_news = |it: &placement::Difference| {
        it.is_added
            && it.setting.field != PodField::Gates
            && !it.setting.to_string().contains(MADE_UP)
    };
    let is_same = footprint
        .info
        .fits_in_place_of(&old.siblings.footprint.info)
        && Pod(new)
            .images()
            .all(|image| Pod(&stored).images().any(|own| own == image))
        && !placement::differences(&stored, new).iter().any(is_news);
    old.are_outdated = !is_same;
    if is_same && old.is_running() {
        let kept = old.deleted.min(batch.created);
        old.deleted -= kept;
        batch.created -= kept;
        let current_nodes = old.siblings.nodes.iter().rev().take(kept);
        batch
            .current_nodes
            .extend(current_nodes.filter(|node| footprint.info.nodes.contains(**node)));
    }
    is_same && old.is_running()
}

/// Pods beyond their pool's share stay too, in the place of another pool's. Each is given with its own pool's batch.
fn keep_surplus(plan: &mut WorkloadPlan, surplus: &[(usize, usize)]) {
    for (old, own) in surplus {
        for other in (0..plan.batches.len()).rev() {
            if let (Some(old), Ok([own, other])) = (
                plan.old.get_mut(*old),
                plan.batches.get_disjoint_mut([*own, other]),
            ) {
                let kept = old.deleted.min(other.created);
                own.current_nodes
                    .extend(old.siblings.nodes.iter().take(old.deleted).rev().take(kept));
                old.deleted -= kept;
                other.created -= kept;
                other.count.pods -= kept;
                own.count.pods += kept;
            }
        }
    }
}
