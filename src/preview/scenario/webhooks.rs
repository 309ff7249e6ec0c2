//! A webhook that fails closed and has no pod left refuses every pod that it sees, and that may include its own.

use std::collections::BTreeSet;

use super::workload_plan::WorkloadPlan;
use crate::kube::admission::registration::Hook;
use crate::kube::admission::request::Operation;
use crate::preview::cluster::PodId;
use crate::preview::scheduler::PodInfo;
use crate::preview::snapshot::Snapshot;

/// Such a webhook, and the ready pods behind its Service.
pub struct Webhook<'s> {
    pub hook: &'s Hook,
    pub pods: BTreeSet<PodId>,
    pub ready: usize,
}

impl<'s> Webhook<'s> {
    /// One whose Service has no selector, or is not known, is left out.
    pub fn all(
        workloads: &[WorkloadPlan],
        first_ids: &[PodId],
        snapshot: &'s Snapshot,
    ) -> Vec<Self> {
        let own = snapshot
            .hooks
            .values()
            .flatten()
            .filter(|it| it.fails_closed && it.covers("pods", Operation::Create));
        let mut all = Vec::new();
        for hook in snapshot.others.failing_closed().chain(own) {
            let mut webhook = Self {
                hook,
                pods: BTreeSet::new(),
                ready: 0,
            };
            for (workload, first_id) in workloads
                .iter()
                .zip(first_ids)
                .filter(|(it, _)| *it.name.namespace == hook.namespace)
            {
                for (old, id) in workload
                    .old
                    .iter()
                    .zip(*first_id..)
                    .filter(|(it, _)| it.is_ready())
                {
                    let labels = Vec::from_iter(old.siblings.footprint.info.labels());
                    if snapshot
                        .services
                        .matching(&hook.namespace, &labels)
                        .iter()
                        .any(|(_, name)| *name == hook.service)
                    {
                        webhook.pods.insert(id);
                        webhook.ready += old.siblings.pods.len();
                    }
                }
            }
            if snapshot
                .service_names
                .contains(&(hook.namespace.clone(), hook.service.clone()))
            {
                all.push(webhook);
            }
        }
        all.sort_by_key(|it| &it.hook.name);
        all
    }

    pub fn sees(&self, pod: &PodInfo, snapshot: &Snapshot) -> bool {
        self.hook.objects.matches(|key| pod.label(key))
            && snapshot.selects_namespace(&self.hook.namespaces, &pod.namespace)
    }

    pub fn refusal(&self) -> String {
        let Hook {
            name,
            namespace,
            service,
            ..
        } = self.hook;
        format!("the webhook {name} fails closed, and its Service {namespace}/{service} would have no pod").escape_debug().to_string()
    }
}
