//! TaintToleration: a pod must tolerate each of a node's NoSchedule and NoExecute taints.

use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::toleration::{Taint, Toleration};
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::{ClusterNode, UNREACHABLE, UNSCHEDULABLE};

/// A pod's tolerations.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tolerations {
    /// Key, operator, value and effect.
    list: Vec<[String; 4]>,
    /// Such a pod skips the scheduler. The kubelet still heeds NoExecute.
    names_its_node: bool,
}

/// Whether a pod tolerates the taints that a scenario can give a node.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tolerated {
    pub cordon: bool,
    pub unreachable: bool,
}

impl Tolerated {
    pub const ALL: Self = Self {
        cordon: true,
        unreachable: true,
    };

    pub fn by(pod: Pod) -> Self {
        let tolerates =
            |taint| pod.node_name().is_some() || pod.tolerations().any(|it| it.tolerates(taint));
        Self {
            cordon: tolerates(UNSCHEDULABLE),
            unreachable: tolerates(UNREACHABLE),
        }
    }
}

impl Tolerations {
    pub fn of(pod: Pod) -> Self {
        let list = pod
            .tolerations()
            .map(|it| [it.key, it.operator, it.value, it.effect].map(str::to_owned));
        Self {
            list: list.collect(),
            names_its_node: pod.node_name().is_some(),
        }
    }

    fn tolerate(&self, taint: Taint) -> bool {
        self.list.iter().any(|[key, operator, value, effect]| {
            Toleration {
                key,
                operator,
                value,
                effect,
                seconds: None,
            }
            .tolerates(taint)
        })
    }
}

pub fn filter<'r>(tolerations: &Tolerations, node: &'r ClusterNode) -> Status<'r> {
    for taint in node.taints() {
        let is_hard = taint.effect == "NoExecute"
            || (taint.effect == "NoSchedule" && !tolerations.names_its_node);
        if is_hard && !tolerations.tolerate(taint) {
            return Status::No(Reason::Taint(taint));
        }
    }
    Status::Fits
}
