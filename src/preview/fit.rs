//! Whether a pod can go on a node, as the scheduler judges it. Free room, and the other pods, are not
//! judged.

use std::collections::BTreeSet;
use std::fmt;

use super::storage::Storage;
use crate::document::{Json, View, quoted};
use crate::kube::affinity::REQUIRED;
use crate::kube::constraints::NodeConstraints;
use crate::kube::field::PodField;
use crate::kube::node::{ClusterNode, REGION, ZONE};
use crate::kube::pod::Pod;
use crate::kube::quantity::Quantity;
use crate::kube::resources::{self, Measure};
use crate::kube::selector::{Requirement, Selector, Tags};
use crate::kube::toleration::{Taint, Toleration};

const CORDON: Taint = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};

/// What a pod asks of a node.
pub struct Constraints<'p> {
    node_name: Option<&'p str>,
    tolerations: Vec<Toleration<'p>>,
    pub wanted: NodeConstraints,
    pub requests: Vec<(&'p str, Quantity)>,
    /// The labels that a node needs for a hard spread, or for a required pod affinity.
    pub topology_keys: Vec<&'p str>,
    pub storage: Storage,
}

/// The first thing that keeps a pod off a node.
#[derive(PartialEq)]
pub enum Obstacle<'o> {
    NodeName(&'o str),
    Cordon,
    Taint(Taint<'o>),
    Selector(&'o Requirement),
    /// For each term, a requirement that the node does not meet.
    Affinity(Vec<Option<&'o Requirement>>),
    /// A resource that the node has none of, and what the pod asks for.
    NoResource(&'o str, Quantity),
    TooSmall(&'o str, Quantity),
    /// Why a claim would keep it waiting on any node.
    Claim(&'o str),
    /// A claim, and what the node lacks for its volume.
    Volume(&'o str, Vec<&'o Requirement>),
    TopologyKey(&'o str),
}

/// What is read of a pod here, besides what rules read.
pub fn view() -> View {
    let volume = View::only([
        ("persistentVolumeClaim", View::Whole),
        ("ephemeral", View::Whole),
    ]);
    let flags = ["hostNetwork", "automountServiceAccountToken"].map(|name| (name, View::Whole));
    View::only(
        [
            ("volumes", View::list(volume)),
            ("resourceClaims", View::Whole),
        ]
        .into_iter()
        .chain(flags),
    )
    .under(&["spec"])
}

/// Whether a spread constraint or a pod affinity term counts pods like this one.
pub fn selects_itself(term: &Json, pod: &Json) -> bool {
    let (selector, namespaces) = (term.get("labelSelector"), term.get("namespaces"));
    let is_at_home = match term.get("namespaceSelector") {
        Json::Null => {
            namespaces.items().is_empty()
                || namespaces
                    .strings()
                    .any(|name| name == pod.get("metadata").text("namespace"))
        }
        any => any.entries().is_empty(),
    };
    is_at_home
        && !selector.is_null()
        && term.get("mismatchLabelKeys").items().is_empty()
        && Selector::from_json(selector)
            .is_ok_and(|it| it.matches(|key| Pod(pod).tag(Tags::Labels, key)))
}

pub fn hard_spreads<'p>(pod: &'p Json<'p>) -> impl Iterator<Item = &'p Json<'p>> {
    pod.at(PodField::Spread.path())
        .items()
        .iter()
        .filter(|it| it.text("whenUnsatisfiable") == "DoNotSchedule")
}

/// `kind` is `podAffinity` or `podAntiAffinity`.
pub fn required_pod_terms<'p>(pod: &'p Json<'p>, kind: &str) -> &'p [Json<'p>] {
    pod.at(&["spec", "affinity", kind, REQUIRED]).items()
}

impl<'p> Constraints<'p> {
    /// As if its volumes could be used anywhere.
    pub fn of(pod: &'p Json<'p>) -> Self {
        let mut requests = resources::amounts(Pod(pod), Measure::Pod, |_| true).unwrap_or_default();
        requests.retain(|(_, amount)| *amount > Quantity::ZERO);
        let terms = hard_spreads(pod).chain(required_pod_terms(pod, "podAffinity"));
        Self {
            node_name: Pod(pod).node_name(),
            tolerations: Pod(pod).tolerations().collect(),
            wanted: NodeConstraints::of(pod),
            requests,
            topology_keys: terms
                .map(|term| term.text("topologyKey"))
                .filter(|_| Pod(pod).node_name().is_none())
                .collect(),
            storage: Storage::default(),
        }
    }

    /// The labels whose values decide whether a node will do.
    pub fn keys(&self) -> BTreeSet<&str> {
        let mut keys: BTreeSet<&str> = self.wanted.requirements().map(|need| &*need.key).collect();
        for (_, reach) in &self.storage.volumes {
            keys.extend(reach.affinity.requirements().map(|need| &*need.key));
            if !reach.zones.is_empty() {
                keys.extend([
                    ZONE,
                    REGION,
                    "failure-domain.beta.kubernetes.io/zone",
                    "failure-domain.beta.kubernetes.io/region",
                ]);
            }
        }
        keys
    }

    pub fn node_name(&self) -> Option<&'p str> {
        self.node_name
    }

    pub fn allow(&self, node: &ClusterNode) -> bool {
        self.obstacle(node).is_none()
    }

    pub fn obstacle<'o>(&'o self, node: &'o ClusterNode) -> Option<Obstacle<'o>> {
        if let Some(obstacle) = self
            .taint_obstacle(node)
            .or_else(|| self.label_obstacle(node))
        {
            return Some(obstacle);
        }
        for (resource, amount) in &self.requests {
            match node.room_for(resource) {
                Some(Quantity::ZERO) => return Some(Obstacle::NoResource(resource, *amount)),
                Some(room) if room < *amount => return Some(Obstacle::TooSmall(resource, *amount)),
                Some(_) | None => {}
            }
        }
        if let Some(why) = &self.storage.stuck {
            return Some(Obstacle::Claim(why));
        }
        for (claim, reach) in &self.storage.volumes {
            if let Some(unmet) = reach.unmet(node) {
                return Some(Obstacle::Volume(claim, unmet));
            }
        }
        let missing = self
            .topology_keys
            .iter()
            .find(|key| node.label(key).is_none())?;
        Some(Obstacle::TopologyKey(missing))
    }

    /// Labels aside.
    pub fn taint_obstacle<'o>(&'o self, node: &'o ClusterNode) -> Option<Obstacle<'o>> {
        if let Some(wanted) = self.node_name.filter(|wanted| *wanted != node.name()) {
            return Some(Obstacle::NodeName(wanted));
        }
        // A pod that names its node skips the scheduler. The kubelet still heeds NoExecute.
        let bars = |taint: &Taint| {
            (taint.effect == "NoExecute"
                || (taint.effect == "NoSchedule" && self.node_name.is_none()))
                && !self
                    .tolerations
                    .iter()
                    .any(|toleration| toleration.tolerates(*taint))
        };
        if node.is_cordoned && bars(&CORDON) {
            return Some(Obstacle::Cordon);
        }
        node.taints().find(bars).map(Obstacle::Taint)
    }

    /// Taints aside.
    pub fn label_obstacle(&self, node: &ClusterNode) -> Option<Obstacle<'_>> {
        let lacks = |requirement: &&Requirement| !requirement.accepts(node.label(&requirement.key));
        if let Some(requirement) = self.wanted.selector.values().find(lacks) {
            return Some(Obstacle::Selector(requirement));
        }
        let mut unmet = Vec::new();
        for term in self.wanted.terms.as_ref()? {
            let Some(term) = term else {
                unmet.push(None);
                continue;
            };
            let by_name = || {
                term.fields
                    .iter()
                    .find(|field| !field.accepts(Some(node.name())))
            };
            // A term with nothing unmet lets the pod on.
            unmet.push(Some(term.labels.iter().find(lacks).or_else(by_name)?));
        }
        Some(Obstacle::Affinity(unmet))
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeName(name) => write!(f, "nodeName is {}", name.escape_debug()),
            Self::NoResource(resource, amount) => write!(
                f,
                "it asks for {amount} of {}, and the node has none",
                resource.escape_debug()
            ),
            Self::TooSmall(resource, amount) => write!(
                f,
                "it asks for {amount} of {}, which is more than the node has",
                resource.escape_debug()
            ),
            Self::Claim(why) => f.write_str(why),
            Self::Volume(claim, unmet) => {
                let needs: Vec<String> = unmet.iter().map(ToString::to_string).collect();
                write!(
                    f,
                    "the volume of claim {} needs {}",
                    quoted(claim),
                    needs.join(", or ")
                )
            }
            Self::TopologyKey(key) => write!(
                f,
                "its spread or pod affinity needs the label {}",
                key.escape_debug()
            ),
            Self::Cordon => f.write_str("the node is cordoned"),
            Self::Taint(taint) => write!(f, "taint {taint} is not tolerated"),
            Self::Selector(requirement) => write!(f, "nodeSelector needs {requirement}"),
            Self::Affinity(unmet) => {
                let needs = unmet
                    .iter()
                    .map(|need| need.map_or("an empty term".to_owned(), Requirement::to_string));
                write!(
                    f,
                    "affinity needs {}",
                    needs.collect::<Vec<_>>().join(", or ")
                )
            }
        }
    }
}
