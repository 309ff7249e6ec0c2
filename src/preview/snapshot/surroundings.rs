//! Puts into a snapshot all that is neither a pod, a workload nor a namespace.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::class::{PriorityClass, RuntimeClass};
use super::limits::{DisruptionBudget, LimitRangeItem, ResourceQuota};
use super::node::{ClusterNode, NEW_HOSTNAME};
use super::node_group::NodeGroup;
use super::storage::{self, ClaimState, StorageClass, Volume, VolumeClaim};
use super::store::Snapshot;
use super::workloads::WorkloadName;
use crate::document::Json;
use crate::kube::admission::registration::{DEFAULT_NAME, Hook};
use crate::kube::controller::number;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::meta::selector::{Requirement, Selector};
use crate::kube::pod::accessors::condition;
use crate::system::clock;

impl Snapshot {
    pub(super) fn add_surrounding(
        &mut self,
        kind: Kind,
        object: &Json,
        namespace: String,
        written_namespace: String,
    ) {
        let name = object.get("metadata").text("name").to_owned();
        let spec = object.get("spec");
        match kind {
            Kind::Node => {
                // A kubelet reports every few minutes, so the last heartbeat dates a dump.
                let heartbeat = condition(object.get("status"), "Ready").text("lastHeartbeatTime");
                self.taken_at = self.taken_at.max(clock::parse_timestamp(heartbeat));
                for image in object.at(&["status", "images"]).items() {
                    for image_name in image.get("names").strings() {
                        let (size, nodes) = self.images.entry(image_name.to_owned()).or_default();
                        *size = image.get("sizeBytes").as_i64().unwrap_or(0);
                        nodes.push(self.workloads.share(&name));
                    }
                }
                self.nodes.insert(name, ClusterNode::of(object));
            }
            Kind::NodePool | Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
                if let Some(owner) =
                    OwnerReference::controller_of(object).filter(|_| kind == Kind::MachineSet)
                {
                    self.machine_sets.insert(name, owner.name);
                }
                if let Some(group) = NodeGroup::of(kind, object) {
                    self.node_groups
                        .insert((group.title.clone(), namespace), group);
                }
            }
            Kind::PriorityClass => {
                _ = self
                    .priority_classes
                    .insert(name, PriorityClass::of(object))
            }
            Kind::RuntimeClass => _ = self.runtime_classes.insert(name, RuntimeClass::of(object)),
            Kind::Claim => {
                // Applying a claim's manifest again does not unbind it.
                let claim = VolumeClaim::of(object);
                if claim.state != ClaimState::Written
                    || self.storage.claim(&namespace, &name).is_none()
                {
                    self.storage.claims.insert((written_namespace, name), claim);
                }
            }
            Kind::Volume => {
                let volume = Volume::of(object);
                self.storage
                    .supply
                    .add_volume(object, &volume.reach.affinity);
                self.storage.volumes.insert(name, volume);
            }
            Kind::StorageCapacity => self.storage.supply.add_capacity(object),
            Kind::DeviceClass
            | Kind::ResourceSlice
            | Kind::ResourceClaim
            | Kind::ResourceClaimTemplate
            | Kind::DeviceTaintRule => self.devices.add(kind, namespace, object),
            Kind::CsiDriver => {
                if spec.get("preventPodSchedulingIfMissing").is_true() {
                    self.storage.required_drivers.insert(name.clone());
                }
                if spec.get("storageCapacity").is_true() {
                    self.storage.supply.publishers.insert(name);
                }
            }
            Kind::Service => {
                let labels = spec
                    .get("selector")
                    .pairs()
                    .map(|(key, value)| Requirement::equals(key, value));
                let selector = Selector(labels.collect());
                if !selector.0.is_empty()
                    && self.service_names.insert((namespace.clone(), name.clone()))
                {
                    self.services.add(&namespace, selector, name);
                }
            }
            Kind::ServiceAccount => {
                _ = self
                    .limits
                    .entry(namespace)
                    .or_default()
                    .service_accounts
                    .insert(name)
            }
            Kind::Autoscaler => {
                let target = spec.get("scaleTargetRef");
                let least = number(spec.get("minReplicas")).unwrap_or(1);
                let most = number(spec.get("maxReplicas")).unwrap_or(least).max(least);
                self.autoscalers.insert(
                    WorkloadName::new(&namespace, target.text("kind"), target.text("name")),
                    (least, most),
                );
            }
            Kind::ValidatingPolicy | Kind::ValidatingPolicyBinding | Kind::MutatingPolicy => {
                self.others.add(kind, object)
            }
            Kind::StorageClass => _ = self.storage.classes.insert(name, StorageClass::of(object)),
            Kind::CsiNode => {
                let drivers = spec
                    .get("drivers")
                    .items()
                    .iter()
                    .map(|it| it.text("name").to_owned());
                self.storage.drivers.insert(name.clone(), drivers.collect());
                _ = self
                    .storage
                    .attach_limits
                    .insert(name, storage::attach_limits(object))
            }
            Kind::VolumeAttachment => {
                let node = object.get("spec").text("nodeName").to_owned();
                let volume = object
                    .at(&["spec", "source"])
                    .text("persistentVolumeName")
                    .to_owned();
                self.storage.attachments.insert(name, (node, volume));
            }
            Kind::LimitRange => {
                let limits = self.limits.entry(namespace).or_default();
                limits.ranges.insert(name, LimitRangeItem::all_in(object));
            }
            Kind::ResourceQuota => {
                let limits = self.limits.entry(namespace).or_default();
                limits.quotas.insert(name, ResourceQuota::of(object));
            }
            Kind::DisruptionBudget => {
                let limits = self.limits.entry(namespace).or_default();
                limits.budgets.insert(name, DisruptionBudget::of(object));
            }
            Kind::Event => self.workloads.add_event(object),
            Kind::MutatingRegistration | Kind::ValidatingRegistration => {
                if name == DEFAULT_NAME {
                    self.hooks.insert(kind, Hook::all_in(object));
                } else {
                    self.others.add(kind, object);
                }
            }
            Kind::Pod
            | Kind::Workload(_)
            | Kind::Namespace
            | Kind::KeptnWorkload
            | Kind::KeptnAppCreationRequest => {}
        }
    }

    /// Once all nodes have been read: what they show of the nodes that could be added.
    pub(super) fn learn_from_nodes(&mut self) {
        self.devices.settle(&self.nodes);
        let taints = self.nodes.values().flat_map(ClusterNode::taints);
        self.taint_keys = taints.map(|taint| taint.key.to_owned()).collect();
        let joined: HashSet<&str> = self
            .nodes
            .values()
            .filter_map(ClusterNode::cluster_name)
            .collect();
        self.node_groups.retain(|_, group| {
            joined.is_empty()
                || group
                    .cluster_name
                    .as_deref()
                    .is_none_or(|name| joined.contains(name))
        });
        let mut members = HashMap::new();
        for node in self.nodes.values() {
            if let Some(owner) = node.machine_owner() {
                members
                    .entry(self.machine_sets.get(owner).map_or(owner, String::as_str))
                    .or_insert(node);
            }
            let position = self.copies.add(
                node.fresh_copy(NEW_HOSTNAME, node),
                node.name(),
                self.devices.inventory.reached_from(node.name()).len(),
            );
            self.copies.of_node.insert(node.name().to_owned(), position);
        }
        let zones: BTreeSet<&str> = self.nodes.values().filter_map(ClusterNode::zone).collect();
        for group in self.node_groups.values_mut() {
            let (_, name) = group.title.split_once('/').unwrap_or_default();
            let member = members
                .get(name)
                .copied()
                .filter(|_| group.requirements.is_none());
            group.learn_from_nodes(&zones, member);
        }
    }
}
