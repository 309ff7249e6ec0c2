//! Runs the filters that go by other pods, on the cluster as it is.

use super::constraint::Constraint;
use super::counter::Counter;
use super::links::PodId;
use super::node::{Node, NodeCondition};
use super::state::Cluster;
use crate::preview::scheduler::filters::{
    inter_pod_affinity, node_ports, node_resources_fit, node_volume_limits, pod_topology_spread,
    volume_restrictions,
};
use crate::preview::scheduler::{NodeId, PodInfo, Reason, Status};

/// One pod's filters, with all that is the same for every node worked out.
pub struct PodFilter<'c, 'a> {
    cluster: &'c Cluster<'a>,
    pub info: &'a PodInfo,
    pub checks: Vec<Check<'c, 'a>>,
}

/// One constraint, as it bears on one pod.
#[derive(Clone, Copy)]
pub struct Check<'c, 'a> {
    pub id: usize,
    pub constraint: Constraint<'a>,
    pub counter: &'c Counter,
    pub counts_itself: bool,
    /// For a spread, the most pods that a domain may have.
    most: i64,
}

impl<'a> Cluster<'a> {
    pub fn filter(&self, pod: PodId) -> Option<PodFilter<'_, 'a>> {
        let links = self.pods.get(pod)?;
        let mut checks = Vec::new();
        for id in &links.checks {
            let (constraint, counter) = self.counters.get(*id)?;
            let mut most = 0;
            if let Constraint::Spread(spread) = constraint {
                let domains = self.domain_count(spread, counter);
                most = spread.most(domains, counter.smallest(domains));
            }
            let counts_itself = links.counted_by.binary_search(id).is_ok();
            checks.push(Check {
                id: *id,
                constraint: *constraint,
                counter,
                counts_itself,
                most,
            });
        }
        Some(PodFilter {
            cluster: self,
            info: links.info,
            checks,
        })
    }

    /// The node is taken to be one of those that the pod could use if they were empty.
    pub fn fits(&self, pod: PodId, node: NodeId) -> bool {
        self.filter(pod)
            .zip(self.node(node))
            .is_some_and(|(filter, node)| filter.fits(node))
    }

    pub fn cannot_start(&self, pod: PodId, node: &Node) -> bool {
        let mut refusing = self
            .info(pod)
            .into_iter()
            .flat_map(|it| &it.cannot_start_on);
        node.condition == NodeCondition::Unreachable
            || refusing.any(|nodes| nodes.contains(node.place.like))
    }

    pub fn scores(&self, pod: PodId) -> impl Iterator<Item = &(Constraint<'a>, Counter)> {
        self.pods
            .get(pod)
            .into_iter()
            .flat_map(|it| &it.scores)
            .filter_map(|id| self.counters.get(*id))
    }

    pub fn counted_by(&self, pod: PodId) -> &[usize] {
        self.pods.get(pod).map_or(&[], |it| &it.counted_by)
    }

    /// Whether the arrival of other pods could let it on a node.
    pub fn can_be_helped(&self, pod: PodId) -> bool {
        let checks = self.pods.get(pod).into_iter().flat_map(|it| &it.checks);
        checks
            .filter_map(|id| self.counters.get(*id))
            .any(|(constraint, _)| constraint.can_open())
    }
}

impl<'c, 'a> PodFilter<'c, 'a> {
    pub fn fits(&self, node: &Node) -> bool {
        self.has_room(node)
            && self.volume_status(node).may_fit()
            && self.checks.iter().all(|it| it.status(node).may_fit())
            && self.has_devices(node)
    }

    /// A spread that leaves it no node at all, where that is quick to tell.
    pub fn closed_spread(&self) -> Option<Check<'c, 'a>> {
        // A launched node that is in no domain stands for one in a new domain.
        let may_have_new_domains =
            !self.cluster.groups.is_empty() && !self.cluster.added_nodes().is_empty();
        self.checks.iter().copied().find(|check| {
            let most = check.most - i64::from(check.counts_itself);
            !may_have_new_domains
                && check.constraint.spread().is_some_and(|spread| {
                    !self
                        .cluster
                        .has_open_domain(self.info, spread, check.counter, most)
                })
        })
    }

    pub fn status(&self, node: &Node) -> Status<'a> {
        let of_room = [
            node_resources_fit::filter(&self.info.requests, &node.free),
            self.volume_status(node),
        ];
        let mut all = of_room
            .into_iter()
            .chain(self.checks.iter().map(|it| it.status(node)));
        let taken = || {
            Status::No(Reason::Devices(
                "the devices that it needs are taken".to_owned(),
            ))
        };
        all.find(|it| !it.may_fit())
            .or((!self.has_devices(node)).then(taken))
            .unwrap_or(Status::Fits)
    }

    /// A node that an autoscaler has launched must also stay within its group's limits.
    pub fn has_room(&self, node: &Node) -> bool {
        let fits_in = |free: &[i128]| node_resources_fit::fits(&self.info.requests, free);
        fits_in(&node.free)
            && node
                .group
                .and_then(|it| self.cluster.groups.get(it))
                .is_none_or(|(spare, _)| fits_in(spare))
    }

    pub fn has_devices(&self, node: &Node) -> bool {
        self.cluster.allocations.fit(self.info, node)
    }

    pub fn volume_status(&self, node: &Node) -> Status<'a> {
        node_volume_limits::filter(&self.info.disks, &node.free, |disk| {
            self.cluster.attached.contains_key(&(node.place.id, disk))
        })
    }

    /// Whether each such pod changes where the next can go, by more than the room that it takes.
    pub fn is_one_by_one(&self) -> bool {
        self.info.devices.is_some() || self.checks.iter().any(|it| it.counts_itself)
    }

    /// How many such pods can be put on a node that takes one, with no further look.
    pub fn copies(&self, node: &Node) -> usize {
        if self.is_one_by_one() {
            return 1;
        }
        let spare = node
            .group
            .and_then(|it| self.cluster.groups.get(it))
            .map(|(spare, _)| spare);
        spare
            .into_iter()
            .chain([&node.free])
            .map(|free| node_resources_fit::copies(&self.info.requests, free))
            .min()
            .unwrap_or(1)
    }
}

impl<'a> Check<'_, 'a> {
    pub fn status(&self, node: &Node) -> Status<'a> {
        let count = self.counter.at(node.place);
        match self.constraint {
            Constraint::HostPort(port) => node_ports::filter(port, count),
            Constraint::SinglePodClaim(_, claim) => volume_restrictions::filter(claim, count),
            Constraint::AntiAffinity(term) => {
                inter_pod_affinity::filter_anti_affinity(&term.key, count)
            }
            Constraint::OthersAntiAffinity(term) => {
                inter_pod_affinity::filter_others_anti_affinity(&term.key, count)
            }
            Constraint::Affinity(key, _) => inter_pod_affinity::filter_affinity(
                key,
                count,
                self.counter.occupied() > 0,
                self.counts_itself,
            ),
            Constraint::Spread(spread) => {
                pod_topology_spread::filter(&spread.key, count, self.counts_itself, self.most)
            }
            Constraint::SoftSpread(_)
            | Constraint::Preference(_)
            | Constraint::OthersPreference(_) => Status::Fits,
        }
    }

    /// Whether this is an affinity to the pod's own sort, of which there is none yet.
    pub fn awaits_first_pod(&self) -> bool {
        matches!(self.constraint, Constraint::Affinity(..))
            && self.counts_itself
            && self.counter.occupied() == 0
    }
}
