//! Claims, volumes and storage classes, as far as they tie a pod to nodes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::supply::{Supply, VolumeSpec};
use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::{OwnerReference, tag};
use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::kube::scheduling::constraints::{NodeConstraints, Term};
use crate::kube::scheduling::volume::{REGION, ZONE, stable_key};
use crate::kube::stored;

/// The volume sources that a CSI driver has taken over, with the field that names the disk.
const MIGRATED: [(&str, &str, &str); 4] = [
    ("awsElasticBlockStore", "volumeID", "ebs.csi.aws.com"),
    ("gcePersistentDisk", "pdName", "pd.csi.storage.gke.io"),
    ("azureDisk", "diskURI", "disk.csi.azure.com"),
    ("cinder", "volumeID", "cinder.csi.openstack.org"),
];

/// The same, as a StorageClass names them.
const IN_TREE_PROVISIONERS: [&str; 4] = ["aws-ebs", "gce-pd", "azure-disk", "cinder"];

/// A cluster's claims, volumes and storage classes.
#[derive(Default)]
pub struct Storage {
    /// By namespace and name.
    pub claims: HashMap<(String, String), VolumeClaim>,
    pub volumes: HashMap<String, Volume>,
    pub classes: BTreeMap<String, StorageClass>,
    /// For each node, how many volumes each driver can attach to it.
    /// The drivers on each node, and those without which a node takes no pod that has their volumes.
    pub drivers: HashMap<String, Vec<String>>,
    pub required_drivers: BTreeSet<String>,
    pub attach_limits: HashMap<String, Vec<(String, i64)>>,
    /// The node and the volume of each VolumeAttachment, by its name.
    pub attachments: BTreeMap<String, (String, String)>,
    pub supply: Supply,
}

/// A PersistentVolume.
pub struct Volume {
    pub reach: VolumeReach,
    pub disk: Option<Disk>,
}

/// What a CSI driver attaches. Two volumes can name one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Disk {
    pub driver: String,
    pub handle: String,
}

/// A PersistentVolumeClaim, or a template for one.
#[derive(Clone)]
pub struct VolumeClaim {
    /// The name of its PersistentVolume. Empty until one is chosen.
    pub volume: String,
    /// `None` is the cluster's default.
    pub class: Option<String>,
    pub state: ClaimState,
    /// Its access mode is ReadWriteOncePod.
    pub is_for_one_pod: bool,
    /// It was made for one pod's ephemeral volume.
    pub is_ephemeral: bool,
    pub wanted: VolumeSpec,
    /// The node that the scheduler has chosen to make its volume for.
    pub selected_node: Option<String>,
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
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct VolumeReach {
    pub affinity: NodeConstraints,
    /// From the volume's labels, by stable keys. They hold only for nodes that have such labels.
    pub zones: Vec<Requirement>,
}

/// A StorageClass.
pub struct StorageClass {
    pub name: String,
    pub is_default: bool,
    /// Whether a volume is made only once the pod has a node.
    pub waits_for_pod: bool,
    /// `None` if its volumes are made by hand.
    pub provisioner: Option<String>,
    created: String,
    pub reach: VolumeReach,
}

impl Storage {
    pub fn claim(&self, namespace: &str, name: &str) -> Option<&VolumeClaim> {
        // One that was written with no namespace is in whichever it is applied to.
        let within = |namespace: &str| self.claims.get(&(namespace.to_owned(), name.to_owned()));
        within(namespace).or_else(|| within(""))
    }

    /// Each disk that a VolumeAttachment has on a node. An ephemeral one is counted with its pod.
    pub fn attached_disks(&self) -> Vec<(&str, &Disk)> {
        let ephemeral = self.claims.values().filter(|claim| claim.is_ephemeral);
        let ephemeral: HashSet<&String> = ephemeral.map(|claim| &claim.volume).collect();
        let mut disks = Vec::new();
        for (node, volume) in self.attachments.values() {
            if !ephemeral.contains(volume)
                && let Some(Volume {
                    disk: Some(disk), ..
                }) = self.volumes.get(volume)
            {
                disks.push((&**node, disk));
            }
        }
        disks
    }

    /// The class that a claim names, or else the newest of the defaults.
    pub fn class_of(&self, claim: &VolumeClaim) -> Option<&StorageClass> {
        if let Some(name) = &claim.class {
            return self.classes.get(name);
        }
        // Of two that are as new, the first by name counts.
        let defaults = self.classes.values().rev().filter(|class| class.is_default);
        defaults.max_by_key(|class| &class.created)
    }
}

/// The limits in a CSINode.
pub fn attach_limits(object: &Json) -> Vec<(String, i64)> {
    let mut limits = Vec::new();
    for driver in object.at(&["spec", "drivers"]).items() {
        if let Some(count) = driver.at(&["allocatable", "count"]).as_i64() {
            limits.push((driver.text("name").to_owned(), count));
        }
    }
    limits
}

impl Volume {
    pub fn of(object: &Json) -> Self {
        let spec = object.get("spec");
        let csi = ("csi", "volumeHandle", spec.get("csi").text("driver"));
        let mut disk = None;
        for (source, field, driver) in MIGRATED.into_iter().chain([csi]) {
            if !spec.get(source).is_null() {
                disk = Some(Disk {
                    driver: driver.to_owned(),
                    handle: spec.get(source).text(field).to_owned(),
                });
            }
        }
        Self {
            reach: VolumeReach::of(object),
            disk,
        }
    }

    /// The fields of a volume's spec that are read.
    pub fn fields() -> impl Iterator<Item = &'static str> {
        MIGRATED.into_iter().map(|(source, ..)| source).chain([
            "csi",
            "nodeAffinity",
            "capacity",
            "claimRef",
            "volumeMode",
        ])
    }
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
        } else if stored::is_stored(object) {
            ClaimState::Pending
        } else {
            ClaimState::Written
        };
        Self {
            volume,
            class: tag(
                object,
                Tags::Annotations,
                "volume.beta.kubernetes.io/storage-class",
            )
            .or(object.at(&["spec", "storageClassName"]).as_str())
            .map(str::to_owned),
            state,
            wanted: VolumeSpec::of(object.get("spec")),
            selected_node: tag(
                object,
                Tags::Annotations,
                "volume.kubernetes.io/selected-node",
            )
            .map(str::to_owned),
            is_ephemeral: OwnerReference::controller_of(object)
                .is_some_and(|it| it.kind == Kind::Pod.name()),
            is_for_one_pod: object
                .at(&["spec", "accessModes"])
                .strings()
                .any(|mode| mode == "ReadWriteOncePod"),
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
        let is_default = ["storageclass", "storageclass.beta"].iter().any(|prefix| {
            let key = format!("{prefix}.kubernetes.io/is-default-class");
            tag(object, Tags::Annotations, &key) == Some("true")
        });
        let written = object.text("provisioner");
        let migrated = IN_TREE_PROVISIONERS
            .into_iter()
            .zip(MIGRATED)
            .find(|(name, _)| written.strip_prefix("kubernetes.io/") == Some(name));
        let provisioner = migrated.map_or(written, |(_, (.., driver))| driver);
        Self {
            name: object.get("metadata").text("name").to_owned(),
            is_default,
            waits_for_pod: object.text("volumeBindingMode") == "WaitForFirstConsumer",
            provisioner: (provisioner != "kubernetes.io/no-provisioner")
                .then(|| provisioner.to_owned()),
            // One that is not stored yet will be the newest.
            created: object
                .get("metadata")
                .entry_text("creationTimestamp")
                .unwrap_or("9999")
                .to_owned(),
            reach,
        }
    }
}
