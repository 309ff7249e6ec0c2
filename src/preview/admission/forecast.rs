//! All the pods that a workload would make, as admission would leave them.

use super::chain::AdmissionChain;
use super::dry_run::Admitted;
use crate::kube::controller::{self, PodIdentity};
use crate::preview::PreviewError;
use crate::preview::workload::spec::unreadable_count;
use crate::preview::workload::{MAX_ORDINALS, Workload};

/// One pod that could be told from the others, and how many it stands for.
pub struct Forecast<'m> {
    pub identity: PodIdentity<'m>,
    pub count: usize,
    pub admitted: Admitted,
}

/// How many pods each pool of a split gets, in the rule's order. Empty if no split owns them.
#[derive(Default, PartialEq)]
pub struct PoolCounts(pub Vec<(String, usize)>);

impl<'m> Forecast<'m> {
    pub fn of(
        chain: AdmissionChain,
        workload: &Workload,
        (identity, count): (PodIdentity<'m>, usize),
    ) -> Result<Self, PreviewError> {
        let admitted = chain.admit(workload, workload.pod_for(identity))?;
        Ok(Self {
            identity,
            count,
            admitted,
        })
    }

    /// What cannot be known of the workload of which this is the first pod, worded for `notJudged`.
    pub fn unknowns(
        &self,
        chain: AdmissionChain,
        workload: &Workload,
    ) -> Result<Vec<String>, PreviewError> {
        let mut unknown =
            Vec::from_iter(chain.unknowable_setting(workload, self.identity, &self.admitted)?);
        if let Some(kind) = workload.kind {
            if controller::ordinals(kind, &workload.object)
                .is_some_and(|all| all.len() > MAX_ORDINALS)
            {
                unknown.push(format!("its pods after the first {MAX_ORDINALS}"));
            }
            if let Some(field) = unreadable_count(kind, &workload.object) {
                unknown.push(format!(
                    "which pods it makes, as its {field} is not written as a count"
                ));
            }
        }
        Ok(unknown)
    }
}

impl PoolCounts {
    pub fn add(&mut self, forecast: &Forecast) {
        if self.0.is_empty()
            && let Some(split) = &forecast.admitted.split
        {
            self.0 = split
                .pools
                .iter()
                .map(|pool| (pool.name.clone(), 0))
                .collect();
        }
        for (pool, share) in forecast.admitted.shares(forecast.count) {
            if let Some((_, count)) = self.0.iter_mut().find(|(name, _)| Some(&**name) == pool) {
                *count += share;
            }
        }
    }

    /// `7 on spot, 3 on demand`.
    pub fn describe(&self) -> Option<String> {
        let mut parts = Vec::new();
        for (name, count) in &self.0 {
            parts.push(format!(
                "{count} on {}",
                name.strip_prefix("on-").unwrap_or(name)
            ));
        }
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
