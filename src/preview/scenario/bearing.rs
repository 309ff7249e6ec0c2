//! Which lists an answer rests on. The lack of any other is not worth telling.

use crate::kube::meta::kind::Kind;
use crate::preview::snapshot::Snapshot;

/// What a scenario involves.
pub struct Bearing {
    pub makes_pods: bool,
    pub lacks_nodes: bool,
    pub evicts: bool,
    pub reads_autoscalers: bool,
    /// It has templates that others' admission has not yet been seen to pass.
    pub heeds_others: bool,
}

impl Bearing {
    pub fn includes(&self, kind: Kind, snapshot: &Snapshot) -> bool {
        match kind {
            Kind::Event => false,
            Kind::DisruptionBudget => self.evicts,
            Kind::Service => self.evicts && snapshot.others.failing_closed().next().is_some(),
            Kind::Autoscaler => self.reads_autoscalers,
            Kind::Pod | Kind::Workload(_) => true,
            kind if Kind::NODE_GROUPS.contains(&kind) => self.lacks_nodes,
            kind if Kind::ADMISSION_POLICIES.contains(&kind) => self.heeds_others,
            _ => self.makes_pods,
        }
    }
}
