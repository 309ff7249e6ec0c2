//! How a controller replaces its pods.

use super::spec::why_no_rolling_restart;
use crate::document::Json;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::snapshot::amounts::scaled;

/// How far a rolling update may go above the number of replicas, and below it.
#[derive(Clone, Copy)]
pub struct RollingUpdate {
    pub kind: WorkloadKind,
    pub surge: usize,
    pub unavailable: usize,
    /// No old pod goes until all the new ones run.
    pub is_doubled: bool,
}

impl RollingUpdate {
    /// `None` if it does not replace its pods a few at a time. A null `workload` has the defaults.
    pub fn of(kind: WorkloadKind, workload: &Json, replicas: usize) -> Option<Self> {
        let is_argos = kind == WorkloadKind::Rollout && !workload.at(&["spec", "paused"]).is_true();
        if why_no_rolling_restart(kind, workload).is_some() && !is_argos {
            return None;
        }
        let strategy = workload.at(&["spec", "strategy"]);
        let canary = strategy.get("canary");
        // Such a Rollout runs the whole new revision beside the whole old one.
        let is_doubled = !strategy.get("blueGreen").is_null()
            || (!canary.get("trafficRouting").is_null()
                && !canary.get("dynamicStableScale").is_true());
        let (surge, unavailable) = if is_doubled {
            (replicas, 0)
        } else if kind == WorkloadKind::Deployment || is_argos {
            let bound = |field, rounds_up| {
                let written = if is_argos {
                    canary
                } else {
                    strategy.get("rollingUpdate")
                }
                .get(field);
                scaled(written, replicas, rounds_up).or(scaled(&"25%".into(), replicas, rounds_up))
            };
            (bound("maxSurge", true)?, bound("maxUnavailable", false)?)
        } else {
            // These replace each pod in its own place, so one at a time shows all that can go wrong.
            let surge = workload.at(&["spec", "updateStrategy", "rollingUpdate", "maxSurge"]);
            (scaled(surge, replicas, true).unwrap_or(0).min(1), 0)
        };
        Some(Self {
            kind,
            surge,
            is_doubled,
            unavailable: unavailable.max(usize::from(surge == 0)),
        })
    }
}
