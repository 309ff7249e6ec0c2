//! Storage that a new claim could get: volumes that are free, and the capacity that drivers publish.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::amounts::amounts_in;
use super::node::ClusterNode;
use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Operator, Requirement, Selector};
use crate::kube::scheduling::constraints::{NodeConstraints, Term};

/// What a claim asks for, or a volume has.
#[derive(Clone, Default)]
pub struct VolumeSpec {
    pub size: Quantity,
    modes: Vec<String>,
    is_block: bool,
    selector: Selector,
}

/// A PersistentVolume that no claim is bound to, or a CSIStorageCapacity.
pub struct Offer {
    pub affinity: NodeConstraints,
    has: VolumeSpec,
    /// For a capacity, the bytes of all volumes together.
    total: i64,
    labels: Json<'static>,
    /// The namespace and name of the claim that it is kept for.
    kept_for: Option<(String, String)>,
}

/// Each by the name of its class, and then by its own.
#[derive(Default)]
pub struct Supply {
    pub volumes: BTreeMap<String, BTreeMap<String, Offer>>,
    pub capacities: BTreeMap<String, BTreeMap<String, Offer>>,
    /// The drivers whose capacity the scheduler heeds.
    pub publishers: BTreeSet<String>,
}

impl VolumeSpec {
    pub fn of(spec: &Json) -> Self {
        let sizes = [spec.at(&["resources", "requests"]), spec.get("capacity")];
        Self {
            size: sizes
                .into_iter()
                .find_map(|it| amounts_in(it).remove("storage"))
                .unwrap_or_default(),
            modes: spec
                .get("accessModes")
                .strings()
                .map(str::to_owned)
                .collect(),
            is_block: spec.text("volumeMode") == "Block",
            selector: Selector::from_json(spec.get("selector")).unwrap_or_default(),
        }
    }
}

impl Offer {
    pub fn is_large_enough(&self, wanted: &VolumeSpec) -> bool {
        self.has.size >= wanted.size
    }

    pub fn is_kept_for(&self, namespace: &str, claim: &str) -> bool {
        self.kept_for
            .as_ref()
            .is_some_and(|it| (&*it.0, &*it.1) == (namespace, claim))
    }

    pub fn is_open_to_all(&self) -> bool {
        self.kept_for.is_none()
    }

    pub fn suits(&self, wanted: &VolumeSpec) -> bool {
        self.is_large_enough(wanted)
            && self.has.is_block == wanted.is_block
            && wanted
                .modes
                .iter()
                .all(|mode| self.has.modes.contains(mode))
            && wanted.selector.matches(|key| self.labels.entry_text(key))
    }

    /// The one label by which it names its nodes, if it is so simple.
    fn only_label(&self) -> Option<(&str, &str)> {
        let [Some(term)] = &**self.affinity.terms.as_ref()? else {
            return None;
        };
        match &*term.labels {
            [
                Requirement {
                    key,
                    operator: Operator::In(values),
                },
            ] if values.len() == 1 => Some((key, values.iter().next()?)),
            _ => None,
        }
    }
}

impl Supply {
    pub fn add_volume(&mut self, volume: &Json, affinity: &NodeConstraints) {
        let spec = volume.get("spec");
        let claim = spec.get("claimRef");
        let is_taken = !matches!(
            volume.get("status").text("phase"),
            "" | "Available" | "Pending"
        ) || !claim.text("uid").is_empty();
        if is_taken || !volume.at(&["metadata", "deletionTimestamp"]).is_null() {
            return;
        }
        let offer = Offer {
            affinity: affinity.clone(),
            has: VolumeSpec::of(spec),
            total: 1,
            labels: volume.at(&["metadata", "labels"]).owned(),
            kept_for: (!claim.is_null()).then(|| {
                (
                    claim.text("namespace").to_owned(),
                    claim.text("name").to_owned(),
                )
            }),
        };
        let of_class = self
            .volumes
            .entry(spec.text("storageClassName").to_owned())
            .or_default();
        of_class.insert(volume.get("metadata").text("name").to_owned(), offer);
    }

    pub fn add_capacity(&mut self, object: &Json) {
        let topology = object.get("nodeTopology");
        let Some(nodes) = Selector::from_json(topology)
            .ok()
            .filter(|_| !topology.is_null())
        else {
            return;
        };
        let sizes = amounts_in(object);
        let size = sizes
            .get("maximumVolumeSize")
            .or(sizes.get("capacity"))
            .copied()
            .unwrap_or_default();
        let mut affinity = NodeConstraints::default();
        if !nodes.0.is_empty() {
            affinity.terms = Some(vec![Some(Term {
                labels: nodes.0,
                fields: Vec::new(),
            })]);
        }
        let offer = Offer {
            affinity,
            has: VolumeSpec {
                size,
                ..VolumeSpec::default()
            },
            total: sizes.get("capacity").map_or(i64::MAX, |it| it.in_steps(1)),
            labels: Json::Null,
            kept_for: None,
        };
        let of_class = self
            .capacities
            .entry(object.text("storageClassName").to_owned())
            .or_default();
        of_class.insert(object.get("metadata").text("name").to_owned(), offer);
    }

    /// Where each offer of a class is on one node, claims use it up as pods do CPU. This gives the amounts, by the name of that
    /// resource and then of the node.
    pub fn by_node<'n>(
        &self,
        nodes: &'n BTreeMap<String, ClusterNode>,
    ) -> BTreeMap<String, HashMap<&'n str, i64>> {
        let mut amounts = BTreeMap::new();
        let mut with_label: HashMap<&str, HashMap<&str, Vec<&str>>> = HashMap::new();
        let volumes = self
            .volumes
            .iter()
            .map(|(class, offers)| (volumes_of(class), offers));
        for (resource, offers) in volumes.chain(
            self.capacities
                .iter()
                .map(|(class, offers)| (capacity_of(class), offers)),
        ) {
            let mut by_node: HashMap<&str, i64> = HashMap::new();
            let are_on_nodes = offers
                .values()
                .filter(|it| it.is_open_to_all())
                .all(|offer| {
                    let Some((key, value)) = offer.only_label() else {
                        return false;
                    };
                    let by_value = with_label.entry(key).or_insert_with(|| {
                        let mut by_value: HashMap<&str, Vec<&str>> = HashMap::new();
                        for node in nodes.values() {
                            by_value
                                .entry(node.label(key).unwrap_or_default())
                                .or_default()
                                .push(node.name());
                        }
                        by_value
                    });
                    let there = by_value.get(value).map_or(&[][..], Vec::as_slice);
                    for node in there {
                        let sum = by_node.entry(node).or_default();
                        *sum = sum.saturating_add(offer.total);
                    }
                    there.len() <= 1
                });
            if are_on_nodes {
                amounts.insert(resource, by_node);
            }
        }
        amounts
    }
}

/// Both have a space, which no real resource's name has.
pub fn volumes_of(class: &str) -> String {
    format!("the free volumes of class {class}")
}

pub fn capacity_of(class: &str) -> String {
    format!("the storage of class {class}")
}
