//! Claims, volumes and storage classes, as far as they tie a pod to nodes.

use super::constraints::{NodeConstraints, Term};
use super::meta::{self, tag};
use super::node::{ClusterNode, REGION, ZONE, stable_key};
use super::selector::{Operator, Requirement, Tags};
use crate::document::Json;

/// A PersistentVolumeClaim, or a template for one.
#[derive(Clone)]
pub struct VolumeClaim {
    /// Empty until one is chosen.
    pub volume: String,
    /// `None` is the cluster's default.
    pub class: Option<String>,
    pub state: ClaimState,
}

/// How far a claim has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClaimState {
    /// It is not in a cluster yet.
    Written,
    Pending,
    Bound,
    /// Lost, or being deleted.
    Unusable,
}

/// The nodes from which a volume can be used.
#[derive(Default)]
pub struct VolumeReach {
    pub affinity: NodeConstraints,
    /// From the volume's labels, by stable keys. They hold only for nodes that have such labels.
    pub zones: Vec<Requirement>,
}

/// A StorageClass.
pub struct StorageClass {
    pub is_default: bool,
    /// Whether a volume is made only once the pod has a node.
    pub waits_for_pod: bool,
    pub makes_volumes: bool,
    pub reach: VolumeReach,
}

impl VolumeClaim {
    pub fn of(object: &Json) -> Self {
        let volume = object.get("spec").text("volumeName").to_owned();
        let state = if object.get("status").text("phase") == "Lost"
            || !object.at(&["metadata", "deletionTimestamp"]).is_null()
        {
            ClaimState::Unusable
        } else if !volume.is_empty()
            && tag(object, Tags::Annotations, "pv.kubernetes.io/bind-completed").is_some()
        {
            ClaimState::Bound
        } else if meta::is_stored(object) {
            ClaimState::Pending
        } else {
            ClaimState::Written
        };
        Self {
            volume,
            class: object
                .at(&["spec", "storageClassName"])
                .as_str()
                .map(str::to_owned),
            state,
        }
    }
}

impl VolumeReach {
    pub fn of(volume: &Json) -> Self {
        let mut affinity = NodeConstraints::of_terms(volume.at(&[
            "spec",
            "nodeAffinity",
            "required",
            "nodeSelectorTerms",
        ]));
        // The scheduler compares a volume's terms with labels only.
        for term in affinity.terms.iter_mut().flatten().flatten() {
            term.fields.clear();
        }
        let mut zones = Vec::new();
        for (key, values) in volume.at(&["metadata", "labels"]).pairs() {
            if [ZONE, REGION].contains(&stable_key(key)) {
                zones.push(Requirement {
                    key: stable_key(key).to_owned(),
                    operator: Operator::In(values.split("__").map(str::to_owned).collect()),
                });
            }
        }
        Self { affinity, zones }
    }

    /// For each way to reach the volume, something that the node lacks. `None` if it can be used from there.
    pub fn unmet(&self, node: &ClusterNode) -> Option<Vec<&Requirement>> {
        let label =
            |stable: &str| node.label(node.label_keys().find(|key| stable_key(key) == stable)?);
        if let Some(zone) = self
            .zones
            .iter()
            .find(|zone| !zone.accepts(label(&zone.key)))
            && label(ZONE).or(label(REGION)).is_some()
        {
            return Some(vec![zone]);
        }
        let mut unmet = Vec::new();
        for term in self.affinity.terms.as_ref()?.iter().flatten() {
            unmet.push(
                term.labels
                    .iter()
                    .find(|need| !need.accepts(node.label(&need.key)))?,
            );
        }
        Some(unmet)
    }
}

impl StorageClass {
    pub fn of(object: &Json) -> Self {
        let mut reach = VolumeReach::default();
        for topology in object.get("allowedTopologies").items() {
            let labels = topology
                .get("matchLabelExpressions")
                .items()
                .iter()
                .map(|it| Requirement {
                    key: it.text("key").to_owned(),
                    operator: Operator::In(it.get("values").strings().map(str::to_owned).collect()),
                });
            reach
                .affinity
                .terms
                .get_or_insert_default()
                .push(Some(Term {
                    labels: labels.collect(),
                    fields: Vec::new(),
                }));
        }
        Self {
            is_default: tag(
                object,
                Tags::Annotations,
                "storageclass.kubernetes.io/is-default-class",
            ) == Some("true"),
            waits_for_pod: object.text("volumeBindingMode") == "WaitForFirstConsumer",
            makes_volumes: object.text("provisioner") != "kubernetes.io/no-provisioner",
            reach,
        }
    }
}
