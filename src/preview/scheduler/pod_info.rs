//! All that the filters read of a pod, worked out once.

use super::feasible::Scheduler;
use super::filters::dynamic_resources::PodDevices;
use super::filters::inter_pod_affinity::{PodSelector, PodTerm};
use super::filters::node_ports::HostPort;
use super::filters::node_resources_fit::{self, PODS, Requests};
use super::filters::node_volume_limits;
use super::filters::pod_topology_spread::Spread;
use super::filters::taint_toleration::Tolerated;
use super::filters::volume_binding::PodVolumes;
use super::node_filter::NodeFilters;
use super::node_set::{NodeId, SharedNodes};
use super::preferences::Preferences;
use super::scores::node_resources;
use super::status::Status;
use super::{kubelet, spreads};
use crate::document::{Json, quoted};
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::NAME_LABEL;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::accessors::{DEFAULT_SCHEDULER, Pod};
use crate::kube::pod::field::ScalarField;
use crate::kube::scheduling::affinity::PREFERRED;
use crate::preview::devices::DeviceId;
use crate::preview::snapshot::storage::Disk;
use crate::preview::snapshot::{class, fields};

/// The labels and annotations that put a pod in a gang or a queue.
const GANG_KEYS: [&str; 4] = [
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name",
    "kueue.x-k8s.io/queue-name",
];

/// What the filters read of one pod, or of many that are alike.
#[derive(Default)]
pub struct PodInfo {
    pub namespace: Box<str>,
    /// Keys and values in turn, each ended by a zero byte. There may be one of these for every pod.
    labels: Box<str>,
    pub priority: i64,
    pub may_preempt: bool,
    pub is_terminating: bool,
    pub requests: Requests,
    /// CPUs, bytes of memory, GPUs and devices by claim, for reports.
    pub totals: [f64; 4],
    pub devices: Option<Box<PodDevices>>,
    /// For each of these pods that has devices today by claims of its own: its node, and those.
    pub held_devices: Vec<(NodeId, Vec<DeviceId>)>,
    pub ports: Vec<HostPort>,
    /// The disks that it attaches, each with its driver's column.
    pub disks: Vec<(usize, Disk)>,
    pub single_pod_claims: Vec<String>,
    pub anti_affinity: Vec<PodTerm>,
    /// CPU and memory for the scores: as requested, and with a default for each container that requests none.
    pub requested: [i64; 2],
    pub non_zero: [i64; 2],
    /// Its pod affinity, as far as that gives scores. The first few are preferred, and the rest are required.
    pub weighted_terms: Vec<(i64, PodTerm)>,
    pub preferred_terms: usize,
    /// The rest is set only for a pod that needs a node. These are the nodes and templates that pass its node filters.
    pub nodes: SharedNodes,
    /// The same with the copies.
    pub allowed: SharedNodes,
    pub tolerated: Tolerated,
    pub has_bound_volume: bool,
    pub preferences: Option<Box<Preferences>>,
    /// Nodes on which the kubelet would not start it.
    pub cannot_start_on: Option<SharedNodes>,
    pub affinity: Vec<PodTerm>,
    pub spreads: Vec<Spread>,
    /// Then only the kubelet judges it, and that knows nothing of other pods' affinity.
    pub names_its_node: bool,
    /// What cannot be known of it, worded for `notJudged`.
    pub unknown: Vec<String>,
}

impl PodInfo {
    /// Reads a pod that has its node.
    pub fn resident(pod: &Json, scheduler: &Scheduler) -> Self {
        let volumes = PodVolumes::of(pod, &[], scheduler.snapshot);
        let mut info = Self::of(
            Pod(pod),
            &node_resources_fit::requests(pod),
            &volumes,
            scheduler,
        );
        let named = PodDevices::named_by(Pod(pod));
        if !named.is_empty() {
            info.devices = Some(Box::new(PodDevices {
                named,
                ..PodDevices::default()
            }));
        }
        info
    }

    /// Reads a pod that needs a node.
    pub fn incoming(json: &Json, filters: &NodeFilters, scheduler: &Scheduler) -> Self {
        let pod = Pod(json);
        let mut info = Self::of(pod, &filters.requests, &filters.volumes, scheduler);
        info.allowed = scheduler.allowed(filters);
        info.nodes = scheduler.without_copies(&info.allowed);
        info.tolerated = Tolerated::by(pod);
        info.has_bound_volume = filters.volumes.is_any_bound;
        info.cannot_start_on = kubelet::refusing(pod, &info.nodes, scheduler);
        for (resource, amount) in &filters.volumes.supplies {
            if scheduler.index.column(resource).is_none() && *amount == 1 {
                info.unknown.push(format!(
                    "whether there are enough of {resource}, as each is not on one node"
                ));
            }
            info.request(resource, *amount, scheduler);
        }
        info.names_its_node = pod.node_name().is_some();
        info.unknown.extend_from_slice(&filters.volumes.unknown);
        info.unknown.extend(beyond_the_filters(pod));
        info.unknown.extend_from_slice(&filters.devices.unknown);
        info.unknown
            .extend(scheduler.unknown_field_among(&info.nodes));
        if filters.devices.requests.is_some() {
            let [.., devices] = &mut info.totals;
            *devices = filters.devices.count() as f64;
            info.devices = Some(Box::new(filters.devices.clone()));
        }
        // Nodes of a known size come first, so if the first is in doubt then all are.
        if let Some(first) = info
            .nodes
            .iter()
            .next()
            .and_then(|id| scheduler.index.nodes.get(id))
            && first.group.is_none()
            && let Status::Unknown(what) = filters.status(first)
        {
            info.unknown.push(what.to_owned());
        }
        if info.names_its_node {
            info.may_preempt = false;
            return info;
        }
        info.affinity = info.terms(pod.required_terms("podAffinity").iter(), pod, scheduler);
        info.spreads = spreads::hard(pod, scheduler);
        info.preferences = Some(Box::new(Preferences::of(pod, &filters.siblings, scheduler)));
        if !scheduler.snapshot.knows_pods() && info.depends_on_others() {
            info.unknown
                .push("the other pods that its affinity or spread depends on".to_owned());
            if !info.affinity.iter().all(|term| info.matches(&term.pods)) {
                info.affinity.clear();
            }
        }
        info
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut texts = self.labels.split_terminator('\0');
        std::iter::from_fn(move || Some((texts.next()?, texts.next()?)))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    /// Whether it needs no room and no port that `other` does not hold.
    pub fn fits_in_place_of(&self, other: &Self) -> bool {
        let wanted = |it: &Self| it.devices.as_ref().and_then(|it| it.requests.clone());
        self.totals.first_chunk::<3>() == other.totals.first_chunk()
            && (wanted(self).is_none() || wanted(other).is_none() || wanted(self) == wanted(other))
            && self.requests == other.requests
            && self.ports == other.ports
            && self.disks == other.disks
    }

    pub fn matches(&self, selector: &PodSelector) -> bool {
        selector.matches(&self.namespace, |key| self.label(key))
    }

    fn of(
        pod: Pod,
        requests: &[(String, Quantity)],
        volumes: &PodVolumes,
        scheduler: &Scheduler,
    ) -> Self {
        let metadata = pod.0.get("metadata");
        let mut labels = String::new();
        for (key, value) in metadata.get("labels").pairs() {
            labels.extend([key, "\0", value, "\0"]);
        }
        let class_name = pod.scalar(ScalarField::PriorityClass);
        let class = scheduler.snapshot.priority_classes.get(class_name);
        let of_class = class
            .and_then(|it| it.value)
            .or(class::system_priority(class_name));
        let mut info = Self {
            namespace: metadata.text("namespace").into(),
            labels: labels.into(),
            priority: pod
                .spec()
                .get("priority")
                .as_i64()
                .or(of_class)
                .unwrap_or(0),
            may_preempt: pod.spec().text("preemptionPolicy") != "Never"
                && !class.is_some_and(|it| it.never_preempts),
            ports: HostPort::all_of(pod),
            single_pod_claims: volumes.single_pod_claims.clone(),
            ..Self::default()
        };
        info.request(PODS, 1, scheduler);
        for (resource, amount) in requests {
            info.request(
                resource,
                node_resources_fit::in_steps(resource, *amount),
                scheduler,
            );
            let [cpus, bytes, gpus, _] = &mut info.totals;
            match &**resource {
                "cpu" => *cpus += amount.units(),
                "memory" => *bytes += amount.units(),
                name if name.ends_with("/gpu") => *gpus += amount.units(),
                _ => {}
            }
        }
        for driver in &volumes.ephemeral_drivers {
            info.request(&node_volume_limits::resource_of(driver), 1, scheduler);
        }
        for disk in &volumes.disks {
            if let Some(column) = scheduler
                .index
                .column(&node_volume_limits::resource_of(&disk.driver))
            {
                info.disks.push((column, disk.clone()));
            }
        }
        info.anti_affinity =
            info.terms(pod.required_terms("podAntiAffinity").iter(), pod, scheduler);
        [info.requested, info.non_zero] = node_resources::requests(pod, requests);
        let mut weights = Vec::new();
        let mut written = Vec::new();
        for (kind, sign) in [("podAffinity", 1), ("podAntiAffinity", -1)] {
            for preferred in pod.spec().at(&["affinity", kind, PREFERRED]).items() {
                weights.push(sign * preferred.get("weight").as_i64().unwrap_or(0).clamp(0, 100));
                written.push(preferred.get("podAffinityTerm"));
            }
        }
        info.preferred_terms = written.len();
        let doubts = info.unknown.len();
        let terms = info.terms(
            written.into_iter().chain(pod.required_terms("podAffinity")),
            pod,
            scheduler,
        );
        info.weighted_terms = weights
            .into_iter()
            .chain(std::iter::repeat(1))
            .zip(terms)
            .collect();
        info.unknown.truncate(doubts);
        info
    }

    /// A resource that no node lists has no column, and has been dealt with by the node's size.
    fn request(&mut self, resource: &str, amount: i64, scheduler: &Scheduler) {
        let Some(column) = scheduler.index.column(resource) else {
            return;
        };
        match self.requests.iter_mut().find(|(known, _)| *known == column) {
            Some((_, sum)) => *sum = sum.saturating_add(amount),
            None => self.requests.push((column, amount)),
        }
    }

    fn terms<'t>(
        &mut self,
        written: impl Iterator<Item = &'t Json<'t>>,
        pod: Pod,
        scheduler: &Scheduler,
    ) -> Vec<PodTerm> {
        let snapshot = scheduler.snapshot;
        let mut is_in_doubt = false;
        let mut selected = |selector: &Selector| {
            let reads_labels = selector.0.iter().any(|need| need.key != NAME_LABEL);
            let mut names = Vec::new();
            for name in &snapshot.namespaces_in_use {
                let meta = snapshot.namespace_meta(name);
                is_in_doubt |=
                    reads_labels && (meta.is_none() || snapshot.assumed_namespaces.contains(name));
                let label = |key: &str| match key {
                    NAME_LABEL => Some(&**name),
                    key => meta.as_ref()?.tag(Tags::Labels, key),
                };
                if selector.matches(label) {
                    names.push(name.clone());
                }
            }
            names
        };
        let terms = written
            .map(|term| PodTerm::of(term, pod, &mut selected))
            .collect();
        if is_in_doubt && snapshot.knows_pods() {
            self.unknown.push(
                "the namespaces that its pod affinity selects, as not all are known".to_owned(),
            );
        }
        terms
    }

    fn depends_on_others(&self) -> bool {
        let terms = self
            .affinity
            .iter()
            .chain(&self.anti_affinity)
            .map(|term| &term.pods);
        let mut selectors = terms.chain(self.spreads.iter().map(|spread| &*spread.pods));
        selectors.any(|selector| selector.labels.is_some() && !self.matches(selector))
    }
}

/// What decides a pod's node besides the filters.
fn beyond_the_filters(pod: Pod) -> Vec<String> {
    let mut unknown = Vec::new();
    if pod.scheduler_name() != DEFAULT_SCHEDULER {
        unknown.push(format!(
            "whether the scheduler {} runs, and what it decides",
            quoted(pod.scheduler_name())
        ));
    } else if GANG_KEYS.iter().any(|key| {
        pod.tag(Tags::Labels, key)
            .or(pod.tag(Tags::Annotations, key))
            .is_some()
    }) {
        unknown.push("whether its gang or queue lets it start".to_owned());
    }
    if pod.spec().get("hostNetwork").is_true() && *pod.spec().get("hostUsers") == Json::Bool(false)
    {
        unknown.push("whether its node supports user namespaces on the host's network".to_owned());
    }
    unknown.extend(fields::unknown(Kind::Pod, pod.0));
    unknown
}
