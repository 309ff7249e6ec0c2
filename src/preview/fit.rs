//! Whether a pod's placement constraints let it onto a node, as the scheduler judges them. Capacity, and
//! constraints that depend on other pods, are not judged.

use std::fmt;

use crate::document::Json;
use crate::kube::constraints::NodeConstraints;
use crate::kube::node::ClusterNode;
use crate::kube::pod::Pod;
use crate::kube::selector::Requirement;
use crate::kube::toleration::{Taint, Toleration};

const CORDON: Taint = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};

/// What a pod asks of a node.
pub struct Constraints<'p> {
    node_name: Option<&'p str>,
    tolerations: Vec<Toleration<'p>>,
    pub wanted: NodeConstraints,
}

/// The first thing that keeps a pod off a node.
pub enum Obstacle<'o> {
    NodeName(&'o str),
    Cordon,
    Taint(Taint<'o>),
    Selector(&'o Requirement),
    /// For each term, a requirement that the node does not meet.
    Affinity(Vec<Option<&'o Requirement>>),
}

impl<'p> Constraints<'p> {
    pub fn of(pod: &'p Json<'p>) -> Self {
        Self {
            node_name: Pod(pod).node_name(),
            tolerations: Pod(pod).tolerations().collect(),
            wanted: NodeConstraints::of(pod),
        }
    }

    pub fn allow(&self, node: &ClusterNode) -> bool {
        self.obstacle(node).is_none()
    }

    pub fn obstacle<'o>(&'o self, node: &'o ClusterNode) -> Option<Obstacle<'o>> {
        if let Some(wanted) = self.node_name.filter(|wanted| *wanted != node.name()) {
            return Some(Obstacle::NodeName(wanted));
        }
        // A pod that names its node skips the scheduler. The kubelet still heeds NoExecute.
        let bars = |taint: &Taint| {
            (taint.effect == "NoExecute"
                || (taint.effect == "NoSchedule" && self.node_name.is_none()))
                && !self
                    .tolerations
                    .iter()
                    .any(|toleration| toleration.tolerates(*taint))
        };
        if node.is_cordoned && bars(&CORDON) {
            return Some(Obstacle::Cordon);
        }
        node.taints()
            .find(bars)
            .map(Obstacle::Taint)
            .or_else(|| self.label_obstacle(node))
    }

    /// Taints aside.
    pub fn label_obstacle(&self, node: &ClusterNode) -> Option<Obstacle<'_>> {
        let lacks = |requirement: &&Requirement| !requirement.accepts(node.label(&requirement.key));
        if let Some(requirement) = self.wanted.selector.values().find(lacks) {
            return Some(Obstacle::Selector(requirement));
        }
        let mut unmet = Vec::new();
        for term in self.wanted.terms.as_ref()? {
            let Some(term) = term else {
                unmet.push(None);
                continue;
            };
            let by_name = || {
                term.fields
                    .iter()
                    .find(|field| !field.accepts(Some(node.name())))
            };
            // A term with nothing unmet lets the pod on.
            unmet.push(Some(term.labels.iter().find(lacks).or_else(by_name)?));
        }
        Some(Obstacle::Affinity(unmet))
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeName(name) => write!(f, "nodeName is {}", name.escape_debug()),
            Self::Cordon => f.write_str("the node is cordoned"),
            Self::Taint(taint) => write!(f, "taint {taint} is not tolerated"),
            Self::Selector(requirement) => write!(f, "nodeSelector needs {requirement}"),
            Self::Affinity(unmet) => {
                let needs = unmet
                    .iter()
                    .map(|need| need.map_or("an empty term".to_owned(), Requirement::to_string));
                write!(
                    f,
                    "affinity needs {}",
                    needs.collect::<Vec<_>>().join(", or ")
                )
            }
        }
    }
}
