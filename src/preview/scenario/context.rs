//! What all workloads are judged by, and the step from an admitted pod to a batch.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::batch::{Batch, Count};
use super::fallback::{self, Later};
use super::question::Question;
use super::workload_plan::{self, WorkloadPlan};
use crate::document::Json;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::pod::accessors::Pod;
use crate::policy::{PolicySet, Rule};
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::{Admitted, Refuser};
use crate::preview::admission::server::{self, AdmissionMode, Tried};
use crate::preview::diff::{Baseline, Comparison, Finding, Outcome, origin};
use crate::preview::footprint::Footprint;
use crate::preview::scheduler::{Cause, Scheduler};
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::workload::spec::renew_hash;
use crate::preview::workload::{Sidecars, Workload};
use crate::preview::{PreviewError, advice};
use crate::split;
use crate::system::threads::lock;

/// The policies that a plan is of.
#[derive(Clone, Copy)]
pub struct PolicySets<'p> {
    pub policies: &'p PolicySet,
    pub against: Option<&'p PolicySet>,
    /// The policies that the cluster runs, if that is known.
    pub in_force: Option<&'p PolicySet>,
}

/// What all workloads are judged by.
pub struct Planner<'s> {
    pub scheduler: &'s Scheduler<'s>,
    pub sets: PolicySets<'s>,
    pub exact: bool,
    pub admission: AdmissionMode,
    /// What the API server has made of the templates that it was asked about.
    pub tried: HashMap<&'s WorkloadName, Tried>,
    /// For the workloads that are scaled.
    pub replicas: HashMap<&'s WorkloadName, usize>,
    /// All the rules, by number.
    pub rules: Vec<&'s Rule>,
    findings: Mutex<HashSet<Arc<Finding>>>,
}

/// What a batch is made from.
pub struct NewPods<'a> {
    pub workload: &'a Workload,
    pub identity: PodIdentity<'a>,
    pub count: usize,
    pub comparison: Comparison<'a>,
    pub sidecars: &'a Sidecars,
    pub split: Option<String>,
    pub guessed: bool,
    pub is_replacement: bool,
}

impl<'s> Planner<'s> {
    pub fn new(scheduler: &'s Scheduler<'s>, sets: PolicySets<'s>, question: &Question) -> Self {
        Self {
            scheduler,
            sets,
            exact: question.exact,
            admission: question.admission,
            tried: HashMap::new(),
            replicas: HashMap::new(),
            rules: sets.policies.rules(),
            findings: Mutex::default(),
        }
    }

    pub fn chain(&self, policies: &'s PolicySet) -> AdmissionChain<'s> {
        AdmissionChain::new(self.scheduler.snapshot, policies)
    }

    /// What others add to a workload's pods, by a dry run or else by a pod that runs.
    pub fn sidecars(
        &self,
        name: &WorkloadName,
        entry: &WorkloadEntry,
        stored: Option<&Workload>,
    ) -> Result<Sidecars, PreviewError> {
        let Some(Tried::Admitted { sent, stored }) = self.tried.get(name) else {
            return Ok(Sidecars::of(entry, stored));
        };
        let snapshot = self.scheduler.snapshot;
        let expected = self
            .chain(self.sets.policies)
            .admit(&Workload::of_pod(sent.clone(), snapshot), sent.clone())?
            .before;
        Ok(match origin::less_its_receipt(stored) {
            Some(unplaced) => {
                // What a RuntimeClass adds is in no receipt, even if a rule has set the class.
                let [now, then] =
                    [stored, &unplaced].map(|it| it.at(&["spec", "runtimeClassName"]));
                Sidecars::of_dry_run(sent, &unplaced, &expected, now == then)
            }
            None => Sidecars::of_dry_run(sent, stored, &expected, snapshot.hooks.is_empty()),
        })
    }

    /// Under the policy of the plan. `is_tried` says whether a dry run of the workload was of this pod's template.
    pub fn admit(
        &self,
        workload: &Workload,
        pod: Json<'static>,
        sidecars: &Sidecars,
        is_tried: bool,
    ) -> Result<Admitted, PreviewError> {
        let mut admitted = self.chain(self.sets.policies).admit(workload, pod)?;
        self.add_others_verdict(&mut admitted, workload, sidecars, is_tried);
        Ok(admitted)
    }

    pub fn add_others_verdict(
        &self,
        admitted: &mut Admitted,
        workload: &Workload,
        sidecars: &Sidecars,
        is_tried: bool,
    ) {
        match self.tried.get(&workload.name).filter(|_| is_tried) {
            Some(Tried::Refused(why)) => {
                _ = admitted
                    .denial
                    .get_or_insert((Refuser::ApiServer, why.clone()))
            }
            Some(Tried::Admitted { .. })
                if !self
                    .scheduler
                    .snapshot
                    .written_namespaces
                    .contains(&*workload.name.namespace) =>
            {
                admitted
                    .denial
                    .take_if(|(_, why)| server::is_overruled_by_admission(why));
            }
            Some(Tried::Admitted { .. }) => {}
            None if admitted.denial.is_none() && !sidecars.is_empty() => {
                admitted.denial = self
                    .chain(self.sets.policies)
                    .refusal(workload, &sidecars.inject(Cow::Borrowed(&admitted.after)));
            }
            None => {}
        }
    }

    /// Thousands of workloads have equal findings, and keep one between them.
    pub fn share(&self, finding: Finding) -> Arc<Finding> {
        let mut findings = lock(&self.findings);
        if let Some(known) = findings.get(&finding) {
            return Arc::clone(known);
        }
        let finding = Arc::new(finding);
        findings.insert(Arc::clone(&finding));
        finding
    }

    /// All of its pods are to be created, until the caller finds that some can stay.
    pub fn batch(&self, plan: &mut WorkloadPlan<'s>, pods: NewPods) -> Batch<'s> {
        let NewPods {
            workload,
            identity,
            count,
            comparison,
            ..
        } = pods;
        let snapshot = self.scheduler.snapshot;
        let (mut finding, is_unplaced) = comparison.finding(&self.rules);
        finding.split = pods.split;
        finding.guessed = pods.guessed;
        plan.matched.extend(comparison.new.matched_rules());
        plan.matched.sort_unstable();
        plan.matched.dedup();
        let split = comparison.new.pending_split();
        if plan.split.is_none() {
            plan.split = split.cloned().map(Box::new);
        }
        let mut batch = Batch {
            count: Count {
                pods: count,
                unplaced: if is_unplaced { count } else { 0 },
                ..Count::default()
            },
            created: count,
            pool: split
                .zip(comparison.pool)
                .and_then(|(split, pool)| split.find(pool)),
            rank: workload_plan::rank(identity, self.scheduler),
            is_replacement: pods.is_replacement,
            ..Batch::of_finding(Arc::default())
        };
        if let Some((refuser, _)) = comparison.new.denial {
            batch.cause = if matches!(refuser, Refuser::Quota) {
                Cause::Quota
            } else {
                Cause::Denied
            };
            batch.finding = self.share(finding);
            return batch;
        }
        let is_restarted = comparison.stored.is_some()
            && finding.outcome == Outcome::Changed
            && !pods.is_replacement;
        let footprint_of = |released: Cow<Json<'static>>| {
            let mut pod = pods.sidecars.inject(released);
            if is_restarted {
                renew_hash(pod.to_mut());
            }
            let filters = workload.filters(&pod, snapshot);
            let mut footprint = Footprint::incoming(&pod, &filters, self.scheduler);
            footprint
                .info
                .unknown
                .extend(self.chain(self.sets.policies).unknowns(&pod));
            if let Some(kind) = WorkloadKind::named(&workload.name.kind) {
                let name = &workload.name;
                footprint.info.unknown.extend(snapshot.unknown_field(
                    Kind::Workload(kind),
                    &name.namespace,
                    &name.name,
                ));
            }
            for claim in workload.new_claims(&pod, snapshot) {
                footprint
                    .charges
                    .add_claim(&claim, &workload.name.namespace, snapshot);
            }
            (Box::new(footprint), filters)
        };
        let (mut footprint, filters) = footprint_of(Cow::Borrowed(comparison.released));
        let mut fallbacks = Vec::new();
        let pool_of = |pod: &Json| split::pool_of(pod).map(Box::from);
        batch.placed_in = pool_of(comparison.released);
        for Later { pod, warning } in fallback::steps(comparison.new, comparison.released, snapshot)
        {
            let (next, _) = footprint_of(Cow::Borrowed(&pod));
            if !next.info.nodes.is_empty() {
                fallbacks.push((next, pool_of(&pod), warning));
            }
        }
        if footprint.info.nodes.is_empty() && !fallbacks.is_empty() {
            let (next, pool, warning) = fallbacks.remove(0);
            batch.placed_in = pool;
            finding.warnings.push(format!(
                "{warning}: {}",
                self.scheduler.why_no_node(&filters).reason
            ));
            footprint = next;
        }
        // A DaemonSet that selects no node makes no pod, and so strands none.
        let is_idle_daemon =
            count == 0 && identity.node.is_none() && Pod(comparison.released).is_daemon();
        if self.scheduler.index.is_known() && !is_idle_daemon {
            match footprint.info.nodes.iter().next() {
                None => {
                    let obstacle = self.scheduler.why_no_node(&filters);
                    batch.cause = obstacle.cause;
                    finding.advice = Some(advice::for_obstacle(&obstacle, &workload.name.kind));
                    self.explain_no_node(
                        &mut finding,
                        obstacle.reason,
                        workload,
                        identity,
                        comparison,
                    );
                }
                Some(first) if self.scheduler.index.exists(first) => {}
                Some(_) => finding.launches = self.scheduler.groups_in(footprint.info.nodes.iter()),
            }
        }
        let own_position = plan.batches.len() + fallbacks.len();
        for (mut footprint, placed_in, warning) in fallbacks.into_iter().rev() {
            let mut finding = finding.clone();
            finding.warnings.push(warning);
            plan.batches.push(Batch {
                unknown: std::mem::take(&mut footprint.info.unknown),
                footprint: Some(footprint),
                falls_back_from: Some(own_position),
                is_replacement: pods.is_replacement,
                placed_in,
                fallback: batch.fallback,
                is_emptied: true,
                ..Batch::of_finding(self.share(finding))
            });
            batch.fallback = Some(plan.batches.len() - 1);
        }
        batch.finding = self.share(finding);
        batch.unknown = std::mem::take(&mut footprint.info.unknown);
        batch.footprint = Some(footprint);
        batch
    }

    fn explain_no_node(
        &self,
        finding: &mut Finding,
        mut why: String,
        workload: &Workload,
        identity: PodIdentity,
        comparison: Comparison,
    ) {
        let without_policy = match comparison.baseline {
            Baseline::Against(_) => comparison.before(),
            Baseline::NoPolicy | Baseline::InForce(_) => Cow::Borrowed(&comparison.new.before),
        };
        if self
            .scheduler
            .feasible(&workload.filters(&without_policy, self.scheduler.snapshot))
            .is_empty()
        {
            if !comparison.new.patch.is_empty() && comparison.stored.is_none() {
                finding
                    .details
                    .push("it has no node without this policy either".to_owned());
            }
        } else if identity.node.is_some() {
            why += "; its controller picks nodes by the unedited template";
        }
        finding.outcome = Outcome::NoNode;
        finding.reason = Some(why);
    }
}
