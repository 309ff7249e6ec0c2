//! What the user asks, first as flags say it and then by the ids of nodes.

use std::collections::{BTreeSet, HashMap};

use crate::document::{Invalid, quoted};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::selector::Selector;
use crate::preview::admission::server::AdmissionMode;
use crate::preview::scheduler::{NodeId, Scheduler};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::workloads::WorkloadName;
use crate::preview::snapshot::{NodeChoice, Snapshot};

/// The labels by which providers mark a spot node.
const SPOT_LABELS: [(&str, &str); 7] = [
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("node.kubernetes.io/lifecycle", "spot"),
    ("oci.oraclecloud.com/oke-is-preemptible", "true"),
];

/// All that a plan is asked, besides its manifests and policies.
#[derive(Clone, Default)]
pub struct Question {
    /// Any placement that a stored pod would lose counts as a change.
    pub exact: bool,
    pub admission: AdmissionMode,
    pub drain: Vec<NodeChoice>,
    pub lose: Vec<NodeChoice>,
    pub upgrade: Option<UpgradeChoice>,
    pub scale: Vec<Scale>,
    /// The spot nodes, in the place of the providers' labels.
    pub spot: Vec<Selector>,
}

/// `--upgrade`, with its pace.
#[derive(Clone)]
pub struct UpgradeChoice {
    pub nodes: Vec<NodeChoice>,
    pub surge: usize,
    pub unavailable: usize,
}

/// One `--scale`.
#[derive(Clone)]
pub enum Scale {
    Workload {
        kind: WorkloadKind,
        name: String,
        namespace: Option<String>,
        replicas: usize,
    },
    AutoscalersAtMost,
}

/// What is done to the nodes.
#[derive(Clone, Default)]
pub struct Scenario {
    pub drained: BTreeSet<NodeId>,
    /// They die, and their Node objects remain.
    pub unreachable: BTreeSet<NodeId>,
    /// They die, and their Node objects go too.
    pub deleted: BTreeSet<NodeId>,
    pub upgraded: BTreeSet<NodeId>,
    pub surge: usize,
    pub unavailable: usize,
    /// No node like these can be added, since they are of a zone or a pool that is going.
    pub closed_templates: BTreeSet<NodeId>,
}

impl Question {
    pub fn is_about_nodes(&self) -> bool {
        !self.drain.is_empty() || !self.lose.is_empty() || self.upgrade.is_some()
    }

    pub fn is_spot(&self, node: &ClusterNode) -> bool {
        if self.spot.is_empty() {
            return SPOT_LABELS
                .iter()
                .any(|(key, value)| node.label(key) == Some(value));
        }
        self.spot.iter().any(|it| it.matches(|key| node.label(key)))
    }

    pub(super) fn scenario(&self, scheduler: &Scheduler) -> Result<Scenario, Invalid> {
        let ids = |flag, choices: &[NodeChoice]| {
            let mut ids = BTreeSet::new();
            for choice in choices {
                ids.extend(
                    choice
                        .nodes(flag, scheduler.snapshot)?
                        .iter()
                        .filter_map(|it| scheduler.index.find(it.name())),
                );
            }
            Ok::<_, Invalid>(ids)
        };
        let mut scenario = Scenario::default();
        scenario.lose(ids("--lose", &self.lose)?, self, scheduler);
        scenario.drained = &ids("--drain", &self.drain)? - &scenario.lost();
        if let Some(upgrade) = &self.upgrade {
            scenario.upgraded = &ids("--upgrade", &upgrade.nodes)? - &scenario.closed();
            (scenario.surge, scenario.unavailable) = (upgrade.surge, upgrade.unavailable);
        }
        for choice in self.drain.iter().chain(&self.lose) {
            scenario.close_templates(choice, scheduler);
        }
        Ok(scenario)
    }

    /// The number of replicas that each scaled workload is to have.
    pub(super) fn replicas<'s>(
        &self,
        snapshot: &'s Snapshot,
    ) -> Result<HashMap<&'s WorkloadName, usize>, Invalid> {
        let mut all = HashMap::new();
        let known = || {
            snapshot
                .workloads
                .entries
                .iter()
                .filter(|(_, it)| it.stored.is_some() || !it.manifests.is_empty())
                .map(|(name, _)| name)
        };
        for scale in &self.scale {
            let Scale::Workload {
                kind,
                name,
                namespace,
                replicas,
            } = scale
            else {
                all.extend(
                    known().filter_map(|name| Some((name, snapshot.autoscalers.get(name)?.1))),
                );
                continue;
            };
            let is_named = |it: &&WorkloadName| {
                *it.kind == *kind.name()
                    && *it.name == **name
                    && namespace.as_ref().is_none_or(|own| **own == *it.namespace)
            };
            let found: Vec<&WorkloadName> = known().filter(is_named).collect();
            let in_default = found.iter().find(|it| *it.namespace == *snapshot.namespace);
            let chosen = match (&*found, in_default) {
                ([only], _) | (_, Some(only)) => only,
                ([], _) => {
                    return Err(Invalid(format!(
                        "--scale: there is no {} {}",
                        kind.name(),
                        quoted(name)
                    )));
                }
                _ => {
                    return Err(Invalid(format!(
                        "--scale: several namespaces have a {} {}; -n names one",
                        kind.name(),
                        quoted(name)
                    )));
                }
            };
            all.insert(*chosen, *replicas);
        }
        Ok(all)
    }
}

impl Scenario {
    pub fn lose(
        &mut self,
        nodes: impl IntoIterator<Item = NodeId>,
        question: &Question,
        scheduler: &Scheduler,
    ) {
        for id in nodes {
            let is_spot = scheduler
                .index
                .node(id)
                .is_some_and(|it| question.is_spot(it));
            if is_spot {
                &mut self.deleted
            } else {
                &mut self.unreachable
            }
            .insert(id);
        }
    }

    /// A template that has no zone could be in the one that is going.
    pub fn close_templates(&mut self, choice: &NodeChoice, scheduler: &Scheduler) {
        let NodeChoice::Labels(selector) = choice else {
            return;
        };
        let is_by_zone = selector.0.iter().any(|need| need.key.ends_with("/zone"));
        for (id, info) in scheduler
            .index
            .nodes
            .iter()
            .enumerate()
            .skip(scheduler.index.existing)
        {
            if choice.includes(info.node) || (is_by_zone && info.node.zone().is_none()) {
                self.closed_templates.insert(id);
            }
        }
    }

    pub fn lost(&self) -> BTreeSet<NodeId> {
        &self.unreachable | &self.deleted
    }

    /// The nodes that take no pod afterwards, and that nothing replaces.
    pub fn closed(&self) -> BTreeSet<NodeId> {
        &self.lost() | &self.drained
    }
}
