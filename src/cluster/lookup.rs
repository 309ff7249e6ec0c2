//! Routes each kind of fact to where it is kept.

use std::sync::Arc;
use std::time::Instant;

use super::client::Detail;
use super::live::Live;
use super::namespaces::Namespaces;
use super::volumes;
use crate::engine::fact::{Fact, FactKey, OwnerKey};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::kube::meta::kind::Kind;
use crate::objects::Objects;

/// Objects from files come first. With no API server, they are all there is.
#[derive(Default)]
pub struct Cluster {
    pub objects: Objects,
    pub live: Option<Live>,
}

impl Cluster {
    /// The fact, if it takes no call to the API server.
    pub fn known(&self, namespace: &str, fact_key: &FactKey) -> Option<Fact> {
        if let Some(fact) = among(&self.objects, namespace, fact_key) {
            return Some(fact);
        }
        let Some(live) = &self.live else {
            return Some(Fact::Absent);
        };
        match fact_key {
            FactKey::Namespace => live.namespaces.known(namespace),
            FactKey::Owner(key) | FactKey::Selector(key)
                if self.objects.has_all(Kind::Workload(key.workload.kind)) =>
            {
                Some(Fact::Absent)
            }
            FactKey::Owner(key) => live.owners.known(namespace, key, Detail::Metadata),
            FactKey::Selector(key) => live.owners.known(namespace, key, Detail::Whole),
            FactKey::Volume(_) => self.objects.has_all(Kind::Claim).then_some(Fact::Absent),
            FactKey::Current(key) => super::owners::if_impossible(namespace, &key.workload),
        }
    }

    /// Asks the API server.
    pub fn fetch(&self, namespace: &str, fact_key: &FactKey, deadline: Instant) -> Fact {
        let Some(live) = &self.live else {
            return Fact::Absent;
        };
        match fact_key {
            FactKey::Volume(claim) => volumes::fetch(&live.client, namespace, claim, deadline),
            FactKey::Namespace => live.namespaces.fetch(namespace, deadline),
            FactKey::Owner(key) => live
                .owners
                .fetch(namespace, key, Detail::Metadata, deadline),
            FactKey::Selector(key) => live.owners.fetch(namespace, key, Detail::Whole, deadline),
            FactKey::Current(key) => live.owners.read(namespace, key, Detail::Metadata, deadline),
        }
    }

    /// The one that podberth runs in.
    pub fn own_namespace(&self) -> &str {
        self.live
            .as_ref()
            .and_then(|live| live.client.pod_namespace())
            .unwrap_or(DEFAULT_NAME)
    }

    /// The cache that this namespace is served from, if a fresh read could differ from it.
    pub fn cache_of(&self, namespace: &str) -> Option<&Namespaces> {
        let live = self.live.as_ref()?;
        if self.objects.namespace(namespace).is_some() {
            None
        } else {
            Some(&live.namespaces)
        }
    }
}

/// The fact, if these objects have it.
pub fn among(objects: &Objects, namespace: &str, fact_key: &FactKey) -> Option<Fact> {
    let meta = match fact_key {
        FactKey::Volume(claim) => {
            return objects
                .volume_terms(namespace, claim)
                .cloned()
                .map(Fact::Terms);
        }
        FactKey::Namespace => objects.namespace(namespace),
        FactKey::Owner(OwnerKey { workload, .. })
        | FactKey::Selector(OwnerKey { workload, .. })
        | FactKey::Current(OwnerKey { workload, .. }) => {
            objects.workload(workload.kind, namespace, &workload.name)
        }
    };
    meta.map(|meta| Fact::Found(Arc::clone(meta)))
}
