//! NodeAffinity: a node must match the whole `nodeSelector`, and one of the required terms.

use crate::kube::meta::selector::Requirement;
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;

pub fn filter<'r>(wanted: &'r NodeConstraints, node: &ClusterNode) -> Status<'r> {
    let is_unmet = |need: &&Requirement| !need.accepts(node.label(&need.key));
    if let Some(need) = wanted.selector.values().find(is_unmet) {
        return Status::No(Reason::Selector(need));
    }
    let Some(terms) = &wanted.terms else {
        return Status::Fits;
    };
    let mut unmet = Vec::new();
    for term in terms {
        let Some(term) = term else {
            unmet.push(None);
            continue;
        };
        let by_name = term
            .fields
            .iter()
            .find(|need| !need.accepts(Some(node.name())));
        match term.labels.iter().find(is_unmet).or(by_name) {
            Some(need) => unmet.push(Some(need)),
            None => return Status::Fits,
        }
    }
    Status::No(Reason::NodeAffinity(unmet))
}
