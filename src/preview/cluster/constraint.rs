//! The filters and scores that go by other pods. Each needs to know how many pods of some sort are in a domain.

use crate::kube::meta::selector::Operator;
use crate::preview::scheduler::PodInfo;
use crate::preview::scheduler::filters::inter_pod_affinity::{PodSelector, PodTerm};
use crate::preview::scheduler::filters::node_ports::HostPort;
use crate::preview::scheduler::filters::pod_topology_spread::Spread;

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
    /// The rest only give scores. A weight is negative for an anti-affinity.
    SoftSpread(&'p Spread),
    Preference(&'p (i64, PodTerm)),
    OthersPreference(&'p (i64, PodTerm)),
}

/// Something that a pod must have for a constraint to concern it. It spares trying each pair.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

    pub fn preferences_of(pod: &'p PodInfo) -> impl Iterator<Item = Self> {
        let spreads = pod
            .preferences
            .iter()
            .flat_map(|it| &it.spreads)
            .map(Self::SoftSpread);
        spreads.chain(
            pod.weighted_terms
                .iter()
                .take(pod.preferred_terms)
                .map(Self::Preference),
        )
    }

    /// Whether its port, claim or selector matches this pod.
    pub fn concerns(self, pod: &PodInfo) -> bool {
        match self {
            Self::HostPort(port) => pod.ports.iter().any(|own| own.clashes_with(port)),
            Self::SinglePodClaim(namespace, claim) => {
                *pod.namespace == *namespace && pod.single_pod_claims.iter().any(|own| own == claim)
            }
            Self::AntiAffinity(term)
            | Self::OthersAntiAffinity(term)
            | Self::Preference((_, term))
            | Self::OthersPreference((_, term)) => pod.matches(&term.pods),
            Self::Affinity(_, terms) => terms.iter().all(|term| pod.matches(&term.pods)),
            Self::Spread(spread) | Self::SoftSpread(spread) => {
                !pod.is_terminating && pod.matches(&spread.pods)
            }
        }
    }

    /// A pod that it concerns has one of these. `crowd` says how many pods have a key.
    pub fn index_keys(self, crowd: impl Fn(&IndexKey<'p>) -> usize) -> Vec<IndexKey<'p>> {
        let selector = match self {
            Self::HostPort(port) => return vec![IndexKey::Port(port.port)],
            Self::SinglePodClaim(namespace, claim) => {
                return vec![IndexKey::Claim(namespace, claim)];
            }
            Self::AntiAffinity(term)
            | Self::OthersAntiAffinity(term)
            | Self::Preference((_, term))
            | Self::OthersPreference((_, term)) => Some(&term.pods),
            Self::Affinity(_, terms) => terms.first().map(|term| &term.pods),
            Self::Spread(spread) | Self::SoftSpread(spread) => Some(&*spread.pods),
        };
        let choices = selector.into_iter().flat_map(IndexKey::choices);
        choices
            .min_by_key(|keys| keys.iter().map(&crowd).sum::<usize>())
            .unwrap_or_default()
    }

    pub fn spread(self) -> Option<&'p Spread> {
        match self {
            Self::Spread(spread) | Self::SoftSpread(spread) => Some(spread),
            _ => None,
        }
    }

    /// Whether a pod that it refuses can be let in by the arrival of others.
    pub fn can_open(self) -> bool {
        matches!(self, Self::Affinity(..) | Self::Spread(_))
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

    /// Each is a list, of which any pod that the selector matches has one.
    fn choices(selector: &'p PodSelector) -> Vec<Vec<Self>> {
        let Some(needs) = &selector.labels else {
            return Vec::new();
        };
        let namespace = match &selector.namespaces {
            Some(names) if names.len() == 1 => names.first().map(String::as_str),
            Some(_) | None => None,
        };
        let mut choices = Vec::new();
        for need in &needs.0 {
            if let Operator::In(values) = &need.operator {
                choices.push(
                    values
                        .iter()
                        .map(|value| Self::Pod(namespace, Some((&need.key, value))))
                        .collect(),
                );
            }
        }
        choices.push(vec![Self::Pod(namespace, None)]);
        choices
    }
}
