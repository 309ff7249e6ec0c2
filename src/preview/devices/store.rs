//! The objects that tell of devices, and what has been worked out from them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::allocator::Task;
use super::inventory::{DeviceObjects, Inventory};
use super::requests::Requests;
use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::preview::snapshot::node::ClusterNode;
use crate::system::threads::lock;

/// Each class serves the extended resource that has this and its name.
const IMPLICIT_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// All that a snapshot has of devices.
#[derive(Default)]
pub struct Devices {
    objects: DeviceObjects,
    pub inventory: Inventory,
    /// By an extended resource: the class that serves it.
    pub served: BTreeMap<String, String>,
    /// By the text of their claims. Thousands of pods have the same.
    requests: Mutex<HashMap<String, Arc<OnceLock<Arc<Requests>>>>>,
}

impl Devices {
    /// Applying a claim's manifest again does not take its devices away.
    pub fn add(&mut self, kind: Kind, namespace: String, object: &Json) {
        let name = object.get("metadata").text("name").to_owned();
        let namespace = if Kind::DEVICE_CLAIMS.contains(&kind) {
            namespace
        } else {
            String::new()
        };
        let known = self.objects.entry((kind, namespace, name)).or_default();
        if known.at(&["status", "allocation"]).is_null() {
            *known = object.owned();
        }
    }

    /// Null if there is none.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> &Json<'static> {
        self.objects
            .get(&(kind, namespace.to_owned(), name.to_owned()))
            .unwrap_or(&Json::Null)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Once all has been read. Of two classes for one resource, the newer serves it.
    pub fn settle(&mut self, nodes: &BTreeMap<String, ClusterNode>) {
        self.inventory = Inventory::of(&self.objects, nodes);
        self.objects
            .retain(|(kind, ..), _| *kind != Kind::ResourceSlice);
        let mut classes = Vec::from_iter(
            self.objects
                .iter()
                .filter(|(key, _)| key.0 == Kind::DeviceClass)
                .rev(),
        );
        classes.sort_by_key(|(_, class)| class.get("metadata").text("creationTimestamp"));
        for ((.., name), class) in classes {
            let own = class
                .get("spec")
                .entry_text("extendedResourceName")
                .map(str::to_owned);
            for resource in own.into_iter().chain([format!("{IMPLICIT_PREFIX}{name}")]) {
                self.served.insert(resource, name.clone());
            }
        }
    }

    /// Each claim is its spec.
    pub fn requests(
        &self,
        claims: &[Json],
        nodes: &BTreeMap<String, ClusterNode>,
    ) -> Arc<Requests> {
        let key = Json::array(claims.iter().cloned()).to_string();
        let known = Arc::clone(lock(&self.requests).entry(key).or_default());
        Arc::clone(known.get_or_init(|| {
            let mut requests = Requests::of(
                claims,
                |name| self.get(Kind::DeviceClass, "", name),
                &self.inventory,
            );
            let is_too_large = |node: &String| {
                let devices = self.inventory.reached_from(node);
                Task {
                    requests: &requests,
                    devices,
                    is_due: &|_| true,
                    is_taken: &|_| false,
                }
                .is_too_large()
            };
            if nodes.keys().any(is_too_large) {
                requests.unknown =
                    Some("its device claims, which can be met in too many ways to try".to_owned());
            }
            Arc::new(requests)
        }))
    }
}
