//! PodTopologySpread: no domain may get more than `maxSkew` pods ahead of the emptiest one.

use super::inter_pod_affinity::PodSelector;
use crate::preview::scheduler::counter::Counter;
use crate::preview::scheduler::node_set::{NodeId, SharedNodes};
use crate::preview::scheduler::status::{Reason, Status};

/// One constraint with `DoNotSchedule`.
#[derive(PartialEq, Eq, Hash)]
pub struct Spread {
    pub key: String,
    pub pods: PodSelector,
    pub max_skew: i64,
    pub min_domains: usize,
    /// The nodes whose pods it counts. By default tainted, cordoned and full nodes are among them.
    pub nodes: SharedNodes,
    /// The domains of those of them that exist.
    pub domains: SharedNodes,
    /// Whether `nodeTaintsPolicy: Honor` would leave out any of those.
    pub counts_tainted_domains: bool,
}

impl Spread {
    /// The most pods that a domain may have once the new pod is in it. With counts of 1, 3 and 3 and a
    /// skew of 2, it is 3.
    pub fn most(&self, matching: &Counter) -> i64 {
        if matching.occupied() < self.min_domains {
            return self.max_skew;
        }
        matching.smallest().saturating_add(self.max_skew)
    }
}

pub fn filter<'r>(
    spread: &'r Spread,
    matching: &Counter,
    node: NodeId,
    matches_itself: bool,
) -> Status<'r> {
    match matching.at(node) {
        Some(count) if count + i64::from(matches_itself) > spread.most(matching) => {
            Status::No(Reason::Spread(&spread.key))
        }
        // A template that is in no domain stands for a node in a new one.
        Some(_) | None => Status::Fits,
    }
}
