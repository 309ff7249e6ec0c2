//! The filters that go by other pods. Each needs to know how many pods of some sort are in a domain.

use super::counter::Counter;
use super::filters::inter_pod_affinity::{self, PodSelector, PodTerm};
use super::filters::node_ports::{self, HostPort};
use super::filters::pod_topology_spread::{self, Spread};
use super::filters::volume_restrictions;
use super::node_set::NodeId;
use super::pod_info::PodInfo;
use super::status::Status;
use crate::kube::meta::selector::Operator;

/// Pods that have equal constraints share one counter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Constraint<'p> {
    HostPort(&'p HostPort),
    /// A ReadWriteOncePod claim, by its namespace and name.
    SinglePodClaim(&'p str, &'p str),
    /// It counts the pods that the term matches, and binds those that have it.
    AntiAffinity(&'p PodTerm),
    /// It counts the pods that have the term, and binds those that it matches.
    OthersAntiAffinity(&'p PodTerm),
    /// One topology key, and all of a pod's terms.
    Affinity(&'p str, &'p [PodTerm]),
    Spread(&'p Spread),
}

/// Something that a pod must have for a constraint to concern it. It spares trying each pair.
#[derive(PartialEq, Eq, Hash)]
pub enum IndexKey<'p> {
    Port(i64),
    Claim(&'p str, &'p str),
    /// A namespace and a label, each of which may be any.
    Pod(Option<&'p str>, Option<(&'p str, &'p str)>),
}

impl<'p> Constraint<'p> {
    /// The constraints that a pod brings with it.
    pub fn all_of(pod: &'p PodInfo) -> Vec<Self> {
        let mut all: Vec<Self> = pod.ports.iter().map(Self::HostPort).collect();
        if pod.names_its_node {
            return all;
        }
        all.extend(
            pod.single_pod_claims
                .iter()
                .map(|claim| Self::SinglePodClaim(&pod.namespace, claim)),
        );
        all.extend(pod.anti_affinity.iter().map(Self::AntiAffinity));
        all.extend(
            pod.affinity
                .iter()
                .map(|term| Self::Affinity(&term.key, &pod.affinity)),
        );
        all.extend(pod.spreads.iter().map(Self::Spread));
        all
    }

    /// Whether its port, claim or selector matches this pod.
    pub fn concerns(self, pod: &PodInfo) -> bool {
        match self {
            Self::HostPort(port) => pod.ports.iter().any(|own| own.clashes_with(port)),
            Self::SinglePodClaim(namespace, claim) => {
                *pod.namespace == *namespace && pod.single_pod_claims.iter().any(|own| own == claim)
            }
            Self::AntiAffinity(term) | Self::OthersAntiAffinity(term) => pod.matches(&term.pods),
            Self::Affinity(_, terms) => terms.iter().all(|term| pod.matches(&term.pods)),
            Self::Spread(spread) => !pod.is_terminating && pod.matches(&spread.pods),
        }
    }

    /// A pod that it concerns has one of these.
    pub fn index_keys(self) -> Vec<IndexKey<'p>> {
        match self {
            Self::HostPort(port) => vec![IndexKey::Port(port.port)],
            Self::SinglePodClaim(namespace, claim) => vec![IndexKey::Claim(namespace, claim)],
            Self::AntiAffinity(term) | Self::OthersAntiAffinity(term) => {
                IndexKey::of_selector(&term.pods)
            }
            Self::Affinity(_, terms) => terms
                .first()
                .map(|term| IndexKey::of_selector(&term.pods))
                .unwrap_or_default(),
            Self::Spread(spread) => IndexKey::of_selector(&spread.pods),
        }
    }

    /// Whether one counted pod closes a whole domain.
    pub fn is_exclusion(self) -> bool {
        match self {
            Self::HostPort(_)
            | Self::SinglePodClaim(..)
            | Self::AntiAffinity(_)
            | Self::OthersAntiAffinity(_) => true,
            Self::Affinity(..) | Self::Spread(_) => false,
        }
    }

    pub fn filter(self, counter: &Counter, node: NodeId, counts_itself: bool) -> Status<'p> {
        match self {
            Self::HostPort(port) => node_ports::filter(port, counter, node),
            Self::SinglePodClaim(_, claim) => volume_restrictions::filter(claim, counter, node),
            Self::AntiAffinity(term) => {
                inter_pod_affinity::filter_anti_affinity(&term.key, counter, node)
            }
            Self::OthersAntiAffinity(term) => {
                inter_pod_affinity::filter_others_anti_affinity(&term.key, counter, node)
            }
            Self::Affinity(key, _) => {
                inter_pod_affinity::filter_affinity(key, counter, node, counts_itself)
            }
            Self::Spread(spread) => {
                pod_topology_spread::filter(spread, counter, node, counts_itself)
            }
        }
    }
}

impl<'p> IndexKey<'p> {
    pub fn all_of(pod: &'p PodInfo) -> Vec<Self> {
        let mut index_keys: Vec<Self> = pod.ports.iter().map(|it| Self::Port(it.port)).collect();
        index_keys.extend(
            pod.single_pod_claims
                .iter()
                .map(|claim| Self::Claim(&pod.namespace, claim)),
        );
        for namespace in [Some(&*pod.namespace), None] {
            index_keys.push(Self::Pod(namespace, None));
            index_keys.extend(pod.labels().map(|label| Self::Pod(namespace, Some(label))));
        }
        index_keys
    }

    fn of_selector(selector: &'p PodSelector) -> Vec<Self> {
        let Some(needs) = &selector.labels else {
            return Vec::new();
        };
        let mut labels = vec![None];
        for need in &needs.0 {
            if let Operator::In(values) = &need.operator {
                labels = values
                    .iter()
                    .map(|value| Some((&*need.key, &**value)))
                    .collect();
                break;
            }
        }
        let namespace = match &selector.namespaces {
            Some(names) if names.len() == 1 => names.first().map(String::as_str),
            Some(_) | None => None,
        };
        labels
            .into_iter()
            .map(|label| Self::Pod(namespace, label))
            .collect()
    }
}
