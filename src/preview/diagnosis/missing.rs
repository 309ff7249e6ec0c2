//! Why a controller has not made all of its pods. No Pending pod shows that.

use super::stuck::{Context, REFUSED_BY_OTHERS, Stuck};
use super::waiting;
use crate::engine::Outcome;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::PreviewError;
use crate::preview::admission::dry_run::Refuser;
use crate::preview::admission::quota::Charges;
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::residents::Residents;
use crate::preview::scheduler::{Cause, Obstacle, PodInfo};
use crate::preview::workload::replicas::{missing_pods, replica_failure};

/// The pods that one workload lacks.
pub struct Missing {
    stuck: Stuck,
    /// The rule that denies them, and the pod as it would be without the policy.
    denied_by: Option<(String, PodInfo)>,
}

impl Missing {
    pub fn of<'s>(
        context: &Context<'_, 's>,
        residents: &Residents<'s>,
    ) -> Result<Option<Self>, PreviewError> {
        let Context {
            scheduler,
            chain,
            entry,
            ..
        } = *context;
        let Some((workload, kind)) = context.template.and_then(|it| Some((it, it.kind?))) else {
            return Ok(None);
        };
        let pods = missing_pods(kind, &workload.object, entry);
        if pods == 0 {
            return Ok(None);
        }
        let said = replica_failure(&workload.object).or(entry.failure.as_deref());
        let first = PodIdentity::first(kind, &workload.object);
        let next = PodIdentity {
            ordinal: first.ordinal.map(|start| start + entry.pods.len()),
            ..first
        };
        let admitted = chain.admit(workload, workload.pod_for(next))?;
        let pod = context.sidecars.inject(admitted.released(None));
        let over_quota = residents
            .quota_usage(&context.name.namespace)
            .refusal(&Charges::of(&pod, scheduler.snapshot));
        let obstacle = match (&admitted.denial, over_quota, said) {
            (Some((Refuser::Quota, why)), ..) => Obstacle::new(Cause::Quota, why),
            (Some((Refuser::ApiServer | Refuser::Webhook(_), why)), ..) => {
                Obstacle::new(Cause::Denied, why)
            }
            (None, Some(why), _) => Obstacle::new(Cause::Quota, why),
            (None, None, Some(said)) => {
                let cause = if said.contains(" quota") {
                    Cause::Quota
                } else {
                    Cause::Denied
                };
                Obstacle::new(cause, REFUSED_BY_OTHERS)
            }
            // A Job waits between failures, and a StatefulSet for its earlier pods to be ready.
            (None, None, None) if kind == WorkloadKind::Job => return Ok(None),
            (None, None, None)
                if kind == WorkloadKind::StatefulSet
                    && entry.pods.iter().any(|pod| !pod.is_ready) =>
            {
                return Ok(None);
            }
            (None, None, None) => Obstacle::new(
                Cause::Unknown,
                "its controller has not made it, and has not said why",
            ),
        };
        let mut denied_by = None;
        if let Some(step) = admitted
            .steps
            .iter()
            .find(|step| step.outcome == Outcome::Denied)
            && let Some(rule) = chain.policies.rules().get(step.rule)
        {
            let filters = workload.filters(&admitted.after, scheduler.snapshot);
            denied_by = Some((
                rule.id.clone(),
                PodInfo::incoming(&admitted.after, &filters, scheduler),
            ));
        }
        let stuck = Stuck {
            said: said.map(str::to_owned),
            ..context.blank(pods).because(obstacle)
        };
        Ok(Some(Self { stuck, denied_by }))
    }

    /// The pods that `diagnose` tries on the nodes.
    pub fn pods(&self) -> impl Iterator<Item = &PodInfo> {
        self.denied_by.iter().map(|(_, pod)| pod)
    }

    pub fn diagnose(&self, cluster: &mut Cluster, id: PodId) -> Stuck {
        let mut stuck = self.stuck.clone();
        if let Some((rule, _)) = &self.denied_by
            && waiting::runs(cluster, id)
        {
            stuck.rule = Some(rule.clone());
        }
        stuck
    }
}
