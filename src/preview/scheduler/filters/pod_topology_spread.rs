//! PodTopologySpread: no domain may get more than `maxSkew` pods ahead of the emptiest one.

use std::sync::Arc;

use super::inter_pod_affinity::PodSelector;
use super::taint_toleration::Tolerated;
use crate::preview::scheduler::node_set::SharedNodes;
use crate::preview::scheduler::status::{Reason, Status};

/// One topology spread constraint.
#[derive(PartialEq, Eq, Hash)]
pub struct Spread {
    pub key: String,
    pub pods: Arc<PodSelector>,
    pub max_skew: i64,
    pub min_domains: usize,
    /// The nodes whose pods it counts. By default tainted, cordoned and full nodes are among them.
    pub nodes: SharedNodes,
    /// Whether it still counts a node that a scenario has closed.
    pub tolerated: Tolerated,
    /// The domains of those of them that exist.
    pub domains: SharedNodes,
    /// Whether `nodeTaintsPolicy: Honor` would leave out any of those.
    pub counts_tainted_domains: bool,
}

impl Spread {
    /// The most pods that a domain may have once the new pod is in it. With counts of 1, 3 and 3 and a
    /// skew of 2, it is 3.
    pub fn most(&self, domains: usize, smallest: i64) -> i64 {
        if domains < self.min_domains {
            return self.max_skew;
        }
        smallest.saturating_add(self.max_skew)
    }
}

/// `matching` counts the pods in the node's domain.
pub fn filter(key: &str, matching: Option<i64>, matches_itself: bool, most: i64) -> Status<'_> {
    match matching {
        Some(count) if count + i64::from(matches_itself) > most => Status::No(Reason::Spread(key)),
        // A launched node that is in no domain stands for one in a new domain.
        Some(_) | None => Status::Fits,
    }
}
