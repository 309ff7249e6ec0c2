//! NodeDeclaredFeatures: a pod that uses a new feature of the kubelet needs a node that says it has it.

use crate::kube::pod::accessors::Pod;
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;

pub fn needed_by(pod: Pod) -> Option<&'static str> {
    let mut rules = pod
        .containers()
        .flat_map(|it| it.get("restartPolicyRules").items());
    rules
        .any(|it| it.text("action") == "RestartAllContainers")
        .then_some("RestartAllContainersOnContainerExits")
}

pub fn filter(feature: &'static str, node: &ClusterNode) -> Status<'static> {
    if node.declared_features.iter().any(|it| it == feature) {
        Status::Fits
    } else {
        Status::No(Reason::Feature(feature))
    }
}
