//! The filters that go by the node alone, whatever pods are on it.

use std::collections::BTreeSet;

use super::filters::dynamic_resources::{self, PodDevices, SharedRequests};
use super::filters::taint_toleration::{self, Tolerations};
use super::filters::volume_binding::{self, PodVolumes};
use super::filters::{
    node_affinity, node_declared_features, node_name, node_resources_fit, node_unschedulable,
    volume_zone,
};
use super::launch;
use super::node_index::NodeInfo;
use super::status::{Cause, Reason, Status};
use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Requirement, Selector};
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::constraints::{HOSTNAME, NodeConstraints};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::storage::VolumeReach;

/// One filter, with all that it reads of a pod. So its answer for a node holds for every such pod.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum NodeFilter {
    NodeName(String),
    NodeUnschedulable,
    TaintToleration(Tolerations),
    NodeAffinity(NodeConstraints),
    NodeSize(Vec<(String, Quantity)>),
    /// Why a claim keeps the pod off every node.
    UnusableClaim(String, Cause),
    /// With the positions of the claims that have their devices already.
    Devices(SharedRequests, Vec<usize>),
    DeclaredFeature(&'static str),
    CsiDriver(String),
    Volume(VolumeReach),
    TopologyKey(String, Cause),
    /// A NodePool chooses its labels to suit the pod and its volumes together.
    Launch(NodeConstraints, Vec<VolumeReach>),
}

/// One pod's node filters, in the scheduler's order.
pub struct NodeFilters {
    /// A volume's has the name of its claim.
    pub(super) list: Vec<(NodeFilter, String)>,
    pub(super) volumes: PodVolumes,
    pub(super) devices: PodDevices,
    pub(super) requests: Vec<(String, Quantity)>,
    /// What its controller selects, for the default spread.
    pub siblings: Selector,
}

impl NodeFilters {
    /// `claim_templates` are those of the pod's StatefulSet.
    pub fn of(pod: &Json, claim_templates: &[Json], snapshot: &Snapshot) -> Self {
        let mut volumes = PodVolumes::of(pod, claim_templates, snapshot);
        let requests = node_resources_fit::requests(pod);
        let wanted = NodeConstraints::of(pod);
        let mut filters = Self {
            list: Vec::new(),
            volumes: PodVolumes::default(),
            devices: PodDevices::of(Pod(pod), &requests, snapshot),
            requests: requests.clone(),
            siblings: Selector::default(),
        };
        if let Some(name) = Pod(pod).node_name() {
            filters.push(NodeFilter::NodeName(name.to_owned()));
        }
        if node_unschedulable::applies_to(Pod(pod)) {
            filters.push(NodeFilter::NodeUnschedulable);
        }
        filters.push(NodeFilter::TaintToleration(Tolerations::of(Pod(pod))));
        filters.push(NodeFilter::NodeAffinity(wanted.clone()));
        filters.push(NodeFilter::NodeSize(requests));
        if let Some(why) = volumes.stuck.take() {
            filters.push(NodeFilter::UnusableClaim(why, Cause::Volume));
        }
        if let Some(why) = filters.devices.stuck.take() {
            filters.push(NodeFilter::UnusableClaim(why, Cause::Device));
        } else if let Some(requests) = filters.devices.requests.clone() {
            filters.push(NodeFilter::Devices(
                requests,
                filters.devices.allocated(snapshot),
            ));
        }
        if let Some(feature) = node_declared_features::needed_by(Pod(pod)) {
            filters.push(NodeFilter::DeclaredFeature(feature));
        }
        for driver in volumes
            .drivers()
            .filter(|it| snapshot.storage.required_drivers.contains(*it))
        {
            filters.push(NodeFilter::CsiDriver(driver.clone()));
        }
        let mut reaches = Vec::new();
        for (claim, reach) in std::mem::take(&mut volumes.reaches) {
            filters
                .list
                .push((NodeFilter::Volume(reach.clone()), claim));
            reaches.push(reach);
        }
        if Pod(pod).node_name().is_none() {
            let spreads = Pod(pod).hard_spreads().map(|it| (it, Cause::Spread));
            let affinity = Pod(pod)
                .required_terms("podAffinity")
                .iter()
                .map(|it| (it, Cause::Affinity));
            for (term, cause) in spreads.chain(affinity) {
                filters.push(NodeFilter::TopologyKey(
                    term.text("topologyKey").to_owned(),
                    cause,
                ));
            }
        }
        if !snapshot.node_groups.is_empty() {
            filters.push(NodeFilter::Launch(wanted, reaches));
        }
        filters.volumes = volumes;
        filters
    }

    /// The filters by which the DaemonSet controller picks its nodes.
    pub fn of_daemon_template(pod: &Json) -> Self {
        let list = [
            NodeFilter::TaintToleration(Tolerations::of(Pod(pod))),
            NodeFilter::NodeAffinity(NodeConstraints::of(pod)),
            NodeFilter::Launch(NodeConstraints::of(pod), Vec::new()),
        ];
        let name = Pod(pod)
            .node_name()
            .map(|name| NodeFilter::NodeName(name.to_owned()));
        Self {
            list: name
                .into_iter()
                .chain(list)
                .map(|filter| (filter, String::new()))
                .collect(),
            volumes: PodVolumes::default(),
            devices: PodDevices::default(),
            requests: Vec::new(),
            siblings: Selector::default(),
        }
    }

    /// The first refusal, or else the first unknown.
    pub fn status<'r>(&'r self, info: &NodeInfo<'r>) -> Status<'r> {
        let mut status = Status::Fits;
        for (filter, claim) in &self.list {
            match filter.run(info, claim) {
                Status::Fits => {}
                unknown @ Status::Unknown(_) => status = unknown,
                refusal @ Status::No(_) => return refusal,
            }
        }
        status
    }

    /// The order in which to look for a reason. The pod's selector goes first, so that the taints of nodes
    /// that it never asked for are not blamed.
    pub(super) fn choices_first(&self) -> Vec<&(NodeFilter, String)> {
        let mut ordered: Vec<_> = self.list.iter().collect();
        ordered.sort_by_key(|(filter, _)| !filter.is_a_choice());
        ordered
    }

    /// For sorting nodes, nearest miss first: whether the pod does not even ask for this node, and how
    /// many filters refuse it.
    pub fn distance(&self, info: &NodeInfo) -> (bool, usize) {
        let refusing = self
            .list
            .iter()
            .filter(|(filter, claim)| !filter.run(info, claim).may_fit());
        (!self.is_meant_for(info), refusing.count())
    }

    /// Whether the pod selects this node, its volumes can attach there, and the node has each extended
    /// resource and class of device that the pod asks for.
    pub(super) fn is_meant_for(&self, info: &NodeInfo) -> bool {
        let mut choices = self
            .list
            .iter()
            .filter(|(filter, _)| filter.is_a_choice() || matches!(filter, NodeFilter::Volume(_)));
        let mut extended = self.requests.iter().filter(|(name, _)| name.contains('/'));
        choices.all(|(filter, claim)| filter.run(info, claim).may_fit())
            && extended.all(|(name, _)| {
                info.node.allocatable.get(name) > Some(&Quantity::ZERO)
                    || info.served.contains_key(name)
            })
            && self
                .devices
                .requests
                .iter()
                .flat_map(|it| &it.0.list)
                .all(|request| {
                    let is_in_class =
                        |id: &_| request.alternatives.iter().any(|it| it.is_in_class(*id));
                    !dynamic_resources::needs_devices(request, info.node)
                        || info.devices.iter().any(is_in_class)
                })
    }

    /// The labels that its selector and node affinity go by, but for the hostname.
    pub fn selected_keys(&self) -> BTreeSet<&str> {
        let mut keys = BTreeSet::new();
        for (filter, _) in &self.list {
            if let NodeFilter::NodeAffinity(wanted) = filter {
                keys.extend(
                    wanted
                        .alternatives()
                        .into_iter()
                        .flatten()
                        .map(|need| &*need.key),
                );
            }
        }
        keys.remove(HOSTNAME);
        keys
    }

    fn push(&mut self, filter: NodeFilter) {
        self.list.push((filter, String::new()));
    }
}

impl NodeFilter {
    pub fn run<'r>(&'r self, info: &NodeInfo<'r>, claim: &'r str) -> Status<'r> {
        let node: &'r ClusterNode = info.node;
        let node_pool = info.group.and_then(|group| group.requirements.as_deref());
        match (self, node_pool) {
            (Self::NodeName(name), _) => node_name::filter(name, node),
            (Self::NodeUnschedulable, _) => node_unschedulable::filter(node),
            (Self::TaintToleration(tolerations), _) => taint_toleration::filter(tolerations, node),
            (Self::NodeAffinity(wanted), None) => node_affinity::filter(wanted, node),
            (Self::NodeSize(requests), None) => {
                node_resources_fit::filter_size(requests, node, |it| info.served.contains_key(it))
            }
            (Self::UnusableClaim(why, cause), _) => Status::No(Reason::Claim(why, *cause)),
            // What a node that an autoscaler launches will publish is not known.
            (Self::Devices(..) | Self::DeclaredFeature(_) | Self::CsiDriver(_), _)
                if info.group.is_some() =>
            {
                Status::Fits
            }
            (Self::Devices(requests, allocated), _) => {
                dynamic_resources::filter(&requests.0, allocated, node, info.devices)
            }
            (Self::DeclaredFeature(feature), _) => node_declared_features::filter(feature, node),
            (Self::CsiDriver(driver), _) if info.drivers.contains(driver) => Status::Fits,
            (Self::CsiDriver(driver), _) => Status::No(Reason::NoDriver(driver)),
            (Self::Volume(reach), None) => match volume_zone::filter(claim, reach, node) {
                Status::Fits => volume_binding::filter(claim, reach, node),
                other => other,
            },
            (Self::TopologyKey(key, cause), _) => {
                if node.label(key).is_some()
                    || node_pool.is_some_and(|allowed| launch::has_label(key, allowed))
                {
                    Status::Fits
                } else {
                    Status::No(Reason::TopologyKey(key, *cause))
                }
            }
            (Self::Launch(wanted, volumes), Some(allowed)) => {
                if launch::may_have_labels(allowed, node, wanted, volumes)
                    && info
                        .group
                        .is_none_or(|it| launch::keeps_min_values(it, wanted))
                {
                    Status::Fits
                } else {
                    Status::No(Reason::NoInstance)
                }
            }
            (Self::Launch(..), None)
            | (Self::NodeAffinity(_) | Self::NodeSize(_) | Self::Volume(_), Some(_)) => {
                Status::Fits
            }
        }
    }

    /// Whether it says which nodes the pod is meant for, and not what is wrong with them.
    pub fn is_a_choice(&self) -> bool {
        matches!(self, Self::NodeName(_) | Self::NodeAffinity(_))
    }
}

impl NodeConstraints {
    /// Each way to meet them, as the requirements on labels that must all hold.
    pub fn alternatives(&self) -> Vec<Vec<&Requirement>> {
        let Some(terms) = &self.terms else {
            return vec![self.selector.values().collect()];
        };
        let with_selector = |term| self.selector.values().chain(term).collect();
        terms
            .iter()
            .flatten()
            .map(|term| with_selector(&term.labels))
            .collect()
    }
}
