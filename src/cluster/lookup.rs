//! Routes each kind of fact to where it is kept.

use std::sync::Arc;
use std::time::Instant;

use super::live::Live;
use super::namespaces::Namespaces;
use crate::engine::fact::{Fact, OwnerKey, Want};
use crate::kube::kind::Kind;
use crate::kube::registration::DEFAULT_NAME;
use crate::objects::Objects;

/// Objects from files come first. With no API server, they are all there is.
#[derive(Default)]
pub struct Cluster {
    pub objects: Objects,
    pub live: Option<Live>,
}

impl Cluster {
    /// The fact, if it takes no call to the API server.
    pub fn known(&self, namespace: &str, want: &Want) -> Option<Fact> {
        if let Some(fact) = among(&self.objects, namespace, want) {
            return Some(fact);
        }
        let Some(live) = &self.live else {
            return Some(Fact::Absent);
        };
        match want {
            Want::Namespace => live.namespaces.known(namespace),
            Want::Owner(key) if self.objects.has_all(Kind::Workload(key.workload.kind)) => {
                Some(Fact::Absent)
            }
            Want::Owner(key) => live.owners.known(namespace, key),
            Want::Current(workload) => super::owners::if_impossible(namespace, workload),
        }
    }

    /// Asks the API server.
    pub fn fetch(&self, namespace: &str, want: &Want, deadline: Instant) -> Fact {
        let Some(live) = &self.live else {
            return Fact::Absent;
        };
        match want {
            Want::Namespace => live.namespaces.fetch(namespace, deadline),
            Want::Owner(key) => live.owners.fetch(namespace, key, deadline),
            Want::Current(workload) => live.owners.read(namespace, workload, deadline),
        }
    }

    /// The one that podberth runs in.
    pub fn own_namespace(&self) -> &str {
        self.live
            .as_ref()
            .and_then(|live| live.client.pod_namespace())
            .unwrap_or(DEFAULT_NAME)
    }

    /// What stands in for a fact that cannot be asked for.
    pub fn last_copy(&self, namespace: &str, want: &Want) -> Option<Fact> {
        match want {
            Want::Namespace => self.live.as_ref()?.namespaces.last_copy(namespace),
            Want::Owner(_) | Want::Current(_) => None,
        }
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
pub fn among(objects: &Objects, namespace: &str, want: &Want) -> Option<Fact> {
    let meta = match want {
        Want::Namespace => objects.namespace(namespace),
        Want::Owner(OwnerKey { workload, .. }) | Want::Current(workload) => {
            objects.workload(workload.kind, namespace, &workload.name)
        }
    };
    meta.map(|meta| Fact::Found(Arc::clone(meta)))
}
