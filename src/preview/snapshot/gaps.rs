//! Finds what is missing from the objects that were read, by what the others say of it.

use std::collections::BTreeSet;
use std::time::Instant;

use super::store::Snapshot;
use super::unjudged::Unjudged;
use super::workloads::{WorkloadEntry, WorkloadName, pods_in_status};
use crate::cluster::CALL_TIMEOUT;
use crate::document::Json;
use crate::engine::fact::{Fact, FactKey};
use crate::kube::meta::kind::Kind;

/// Every cluster has these.
const BUILT_IN_NAMESPACES: [&str; 2] = ["default", "kube-system"];

impl Snapshot {
    /// Whether the files have a workload that says it has pods, and none of those pods.
    pub fn lacks_pods_of(&self, name: &WorkloadName, entry: &WorkloadEntry) -> Option<Unjudged> {
        if !entry.pods.is_empty() || self.has_all(Kind::Pod) || self.cluster.live.is_some() {
            return None;
        }
        let (_, workload) = entry.stored.as_ref()?;
        pods_in_status(&workload.unpack()).filter(|pods| *pods > 0)?;
        let why = "its pods, which its status counts and the files do not have";
        Some(Unjudged::new(name.to_string(), why).for_lack_of(Kind::Pod))
    }

    /// A node that is taken to be emptier than it is would have room for anything.
    pub(super) fn note_missing_pods(&mut self) {
        if self.nodes.is_empty() || self.unjudged.iter().any(|it| it.unread == Some(Kind::Pod)) {
            return;
        }
        if !self.knows_pods() {
            let why =
                "the room that they take, as none is known; --objects or --kubeconfig gives them";
            self.unjudged
                .insert(Unjudged::new("pods", why).for_lack_of(Kind::Pod));
            return;
        }
        let entries = self.workloads.entries.iter();
        let lacking: Vec<Unjudged> = entries
            .filter_map(|(name, entry)| self.lacks_pods_of(name, entry))
            .collect();
        self.unjudged.extend(lacking);
    }

    /// `knows_others` says that some namespaces of the cluster are known. `are_read` says that labels matter.
    pub(super) fn note_missing_namespaces(&mut self, knows_others: bool, are_read: bool) {
        // Whatever is stored in a namespace shows that it exists.
        let mut in_use = BTreeSet::from(BUILT_IN_NAMESPACES.map(str::to_owned));
        for (name, entry) in &self.workloads.entries {
            if (entry.stored.is_some() || !entry.pods.is_empty())
                && !in_use.contains(&*name.namespace)
            {
                in_use.insert(name.namespace.to_string());
            }
        }
        for name in self.input_namespaces() {
            let is_in_doubt = knows_others && !in_use.contains(&name);
            if !is_in_doubt && !are_read {
                continue;
            }
            let is_missing = is_in_doubt
                && self.has_all(Kind::Namespace)
                && self.cluster.objects.namespace(&name).is_none();
            if is_missing {
                self.missing_namespaces.insert(name.clone());
            }
            let cluster = &self.cluster;
            let fetch = || cluster.fetch(&name, &FactKey::Namespace, Instant::now() + CALL_TIMEOUT);
            let why = match cluster
                .known(&name, &FactKey::Namespace)
                .unwrap_or_else(fetch)
            {
                Fact::Found(_) | Fact::Terms(_) => continue,
                Fact::Unavailable(outage) => outage.cause,
                Fact::Absent if is_missing && !are_read => continue,
                Fact::Absent if are_read => {
                    let namespace = Json::from(name.clone()).under(&["metadata", "name"]);
                    self.cluster.objects.add(Kind::Namespace, namespace);
                    self.assumed_namespaces.insert(name.clone());
                    "its labels and annotations, as it is not known".to_owned()
                }
                Fact::Absent => {
                    "whether it exists, as the files have only other namespaces".to_owned()
                }
            };
            let mut unjudged = Unjudged::new(format!("Namespace {name}"), why);
            unjudged.namespace = Some(name);
            self.unjudged.insert(unjudged.for_lack_of(Kind::Namespace));
        }
    }
}
