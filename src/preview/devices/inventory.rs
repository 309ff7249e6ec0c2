//! Every device that the slices publish, which nodes reach it, and who has it today.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OwnerReference;
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::preview::snapshot::fields;
use crate::preview::snapshot::node::ClusterNode;

/// A device's position in the inventory.
pub type DeviceId = usize;
/// Slices, classes, claims, templates and taint rules, each by its kind, namespace and name.
pub type DeviceObjects = BTreeMap<(Kind, String, String), Json<'static>>;

/// One device of a slice.
pub struct Device {
    pub driver: Arc<str>,
    /// With the taints that rules give it.
    pub object: Json<'static>,
    /// Set if it is attached to one node.
    pub node: Option<String>,
    /// The pod or the claim that has it.
    pub holder: Option<String>,
    /// Why it is not known whether a claim could get it, worded for `notJudged`.
    pub unknown: Option<String>,
}

/// All devices, in the order of their slices.
#[derive(Default)]
pub struct Inventory {
    pub devices: Vec<Device>,
    /// Whether several nodes reach any of them.
    pub has_shared: bool,
    of_node: HashMap<String, Vec<DeviceId>>,
    /// By `namespace/name`: what each claim that is allocated has, and what each pod has by claims of its own.
    pub of_claim: HashMap<String, Vec<DeviceId>>,
    pub of_pod: HashMap<String, Vec<DeviceId>>,
}

impl Device {
    /// A name with no domain is in its driver's.
    pub fn field(&self, map: &str, domain: &str, name: &str) -> &Json<'static> {
        let is_wanted =
            |key: &str| key.split_once('/').unwrap_or((&self.driver, key)) == (domain, name);
        let mut fields = self.object.get(map).entries().iter();
        fields
            .find(|(key, _)| is_wanted(key))
            .map_or(&Json::Null, |(_, value)| value)
    }
}

impl Inventory {
    pub fn of(objects: &DeviceObjects, nodes: &BTreeMap<String, ClusterNode>) -> Self {
        let all_of = |kind| {
            objects
                .iter()
                .filter(move |(key, _)| key.0 == kind)
                .map(|(_, it)| it)
        };
        let rules: Vec<&Json> = all_of(Kind::DeviceTaintRule).collect();
        let mut pools: BTreeMap<(&str, &str), Vec<&Json>> = BTreeMap::new();
        for slice in all_of(Kind::ResourceSlice) {
            let spec = slice.get("spec");
            pools
                .entry((spec.text("driver"), spec.get("pool").text("name")))
                .or_default()
                .push(slice);
        }
        let mut inventory = Self::default();
        let mut ids = HashMap::new();
        for ((driver, pool), mut slices) in pools {
            let number = |slice: &Json, field| slice.at(&["spec", "pool", field]).as_i64();
            let newest = slices
                .iter()
                .filter_map(|it| number(it, "generation"))
                .max();
            slices.retain(|it| number(it, "generation") == newest);
            for slice in &slices {
                let mut unknown = fields::unknown(Kind::ResourceSlice, slice);
                if number(slice, "resourceSliceCount") > Some(slices.len() as i64) {
                    unknown = Some(format!(
                        "the devices of pool {}, which lacks a slice",
                        pool.escape_debug()
                    ));
                }
                for object in slice.at(&["spec", "devices"]).items() {
                    ids.insert([driver, pool, object.text("name")], inventory.devices.len());
                    inventory.add(object, slice.get("spec"), unknown.clone(), &rules, nodes);
                }
            }
        }
        for claim in all_of(Kind::ResourceClaim) {
            inventory.add_allocation(claim, &ids);
        }
        inventory
    }

    pub fn reached_from(&self, node: &str) -> &[DeviceId] {
        self.of_node.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn is_local(&self, device: DeviceId) -> bool {
        self.devices.get(device).is_some_and(|it| it.node.is_some())
    }

    fn add(
        &mut self,
        object: &Json,
        slice: &Json,
        unknown: Option<String>,
        rules: &[&Json],
        nodes: &BTreeMap<String, ClusterNode>,
    ) {
        let place = if slice.get("perDeviceNodeSelection").is_true() {
            object
        } else {
            slice
        };
        let node = place.entry_text("nodeName").filter(|it| !it.is_empty());
        let mut names = Vec::from_iter(node);
        if node.is_none() {
            self.has_shared = true;
            let terms =
                NodeConstraints::of_terms(place.at(&["nodeSelector", "nodeSelectorTerms"])).terms;
            let is_selected = |node: &&ClusterNode| {
                place.get("allNodes").is_true()
                    || terms.iter().flatten().flatten().any(|term| {
                        term.labels.iter().all(|it| it.accepts(node.label(&it.key)))
                            && term.fields.iter().all(|it| it.accepts(Some(node.name())))
                    })
            };
            names.extend(nodes.values().filter(is_selected).map(ClusterNode::name));
        }
        for name in names {
            self.of_node
                .entry(name.to_owned())
                .or_default()
                .push(self.devices.len());
        }
        let mut device = Device {
            driver: slice.text("driver").into(),
            object: object.owned(),
            node: node.map(str::to_owned),
            holder: None,
            unknown,
        };
        for rule in rules {
            let selector = rule.at(&["spec", "deviceSelector"]);
            let own = [
                ("driver", slice.text("driver")),
                ("pool", slice.get("pool").text("name")),
                ("device", object.text("name")),
            ];
            if !selector.is_null()
                && own
                    .iter()
                    .all(|(key, own)| selector.entry_text(key).is_none_or(|it| it == *own))
            {
                match fields::unknown(Kind::DeviceTaintRule, rule) {
                    Some(unknown) => device.unknown = Some(unknown),
                    None => device
                        .object
                        .push_at(&["taints"], rule.at(&["spec", "taint"]).owned()),
                }
            }
        }
        self.devices.push(device);
    }

    fn add_allocation(&mut self, claim: &Json, ids: &HashMap<[&str; 3], DeviceId>) {
        let allocation = claim.at(&["status", "allocation"]);
        if allocation.is_null() {
            return;
        }
        let mut held: Vec<DeviceId> = Vec::new();
        for result in allocation.at(&["devices", "results"]).items() {
            if !result.get("adminAccess").is_true() {
                held.extend(ids.get(&["driver", "pool", "device"].map(|it| result.text(it))));
            }
        }
        let [namespace, name] = ["namespace", "name"].map(|it| claim.get("metadata").text(it));
        let holder = match claim.at(&["status", "reservedFor"]).items() {
            [only] => format!("pod {namespace}/{}", only.text("name")),
            _ => format!("claim {namespace}/{name}"),
        };
        for id in &held {
            if let Some(device) = self.devices.get_mut(*id) {
                device.holder = Some(holder.clone());
            }
        }
        if let Some(owner) =
            OwnerReference::controller_of(claim).filter(|it| it.kind == Kind::Pod.name())
        {
            self.of_pod
                .entry(format!("{namespace}/{}", owner.name))
                .or_default()
                .extend(&held);
        }
        self.of_claim.insert(format!("{namespace}/{name}"), held);
    }
}
