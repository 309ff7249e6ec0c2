//! Whether a pod's placement constraints let it onto a node, as the scheduler judges them. Capacity, and
//! constraints that depend on other pods, are not judged.

use std::collections::BTreeMap;
use std::fmt;

use crate::document::Json;
use crate::kube::affinity::{self, REQUIRED_TERMS};
use crate::kube::meta;
use crate::kube::pod::Pod;
use crate::kube::selector::{Requirement, Tags};
use crate::kube::toleration::{Taint, Toleration};

const CORDON: Taint = Taint {
    key: "node.kubernetes.io/unschedulable",
    value: "",
    effect: "NoSchedule",
};

/// The labels by which providers name their node pools.
const POOL_LABELS: [&str; 5] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
];

pub struct Constraints<'p> {
    node_name: Option<&'p str>,
    tolerations: Vec<Toleration<'p>>,
    selector: Vec<Requirement>,
    /// `None` with no required affinity. A term that is empty or invalid is `None` too, and matches no node.
    terms: Option<Vec<Option<Term>>>,
}

struct Term {
    labels: Vec<Requirement>,
    fields: Vec<Requirement>,
}

pub enum Obstacle<'o> {
    NodeName(&'o str),
    Cordon,
    Taint(Taint<'o>),
    Selector(&'o Requirement),
    /// For each term, a requirement that the node does not meet.
    Affinity(Vec<Option<&'o Requirement>>),
}

impl<'p> Constraints<'p> {
    pub fn of(pod: &'p Json<'p>) -> Self {
        let term = |json: &Json| {
            let part = |name| {
                json.get(name)
                    .items()
                    .iter()
                    .map(Requirement::from_json)
                    .collect::<Result<_, _>>()
                    .ok()
            };
            Some(Term {
                labels: part("matchExpressions")?,
                fields: part("matchFields")?,
            })
            .filter(|_| !affinity::is_empty(json))
        };
        let terms = pod.at(&REQUIRED_TERMS);
        Self {
            node_name: Pod(pod).node_name(),
            tolerations: Pod(pod).tolerations().collect(),
            selector: pod
                .at(&["spec", "nodeSelector"])
                .pairs()
                .map(|(key, value)| Requirement::equals(key, value))
                .collect(),
            terms: (!terms.is_null()).then(|| terms.items().iter().map(term).collect()),
        }
    }

    pub fn allow(&self, node: &Json) -> bool {
        self.obstacle(node).is_none()
    }

    pub fn obstacle<'o>(&'o self, node: &'o Json) -> Option<Obstacle<'o>> {
        if let Some(wanted) = self.node_name.filter(|wanted| *wanted != name(node)) {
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
        if node.at(&["spec", "unschedulable"]).is_true() && bars(&CORDON) {
            return Some(Obstacle::Cordon);
        }
        taints(node)
            .find(bars)
            .map(Obstacle::Taint)
            .or_else(|| self.label_obstacle(node))
    }

    /// Taints aside.
    pub fn label_obstacle(&self, node: &Json) -> Option<Obstacle<'_>> {
        let lacks = |requirement: &&Requirement| {
            !requirement.accepts(meta::tag(node, Tags::Labels, &requirement.key))
        };
        if let Some(requirement) = self.selector.iter().find(lacks) {
            return Some(Obstacle::Selector(requirement));
        }
        let unmet = self.terms.as_ref()?.iter().map(|term| match term {
            None => Some(None),
            Some(term) => term
                .labels
                .iter()
                .find(lacks)
                .or(term
                    .fields
                    .iter()
                    .find(|field| !field.accepts(Some(name(node)))))
                .map(Some),
        });
        unmet.collect::<Option<_>>().map(Obstacle::Affinity)
    }

    /// Each way to meet the constraints, as the requirements on labels that must all hold.
    pub fn alternatives(&self) -> Vec<Vec<&Requirement>> {
        match &self.terms {
            None => vec![self.selector.iter().collect()],
            Some(terms) => terms
                .iter()
                .flatten()
                .map(|term| self.selector.iter().chain(&term.labels).collect())
                .collect(),
        }
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeName(name) => write!(f, "nodeName is {}", name.escape_debug()),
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

pub fn name<'n>(node: &'n Json) -> &'n str {
    node.get("metadata").text("name")
}

pub fn taints<'n>(node: &'n Json) -> impl Iterator<Item = Taint<'n>> {
    node.at(&["spec", "taints"]).items().iter().map(Taint::of)
}

/// Nodes that look the same to this pod, before and after the policy.
pub struct Pool<'n> {
    pub name: String,
    pub nodes: Vec<&'n str>,
    /// What keeps the pod off them, if anything.
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn pools<'n>(nodes: &[&'n Json], before: &Json, after: &Json) -> Vec<Pool<'n>> {
    let constraints = [Constraints::of(before), Constraints::of(after)];
    let mut keys: Vec<&str> = constraints
        .iter()
        .flat_map(Constraints::alternatives)
        .flatten()
        .map(|need| &*need.key)
        .collect();
    keys.retain(|key| *key != "kubernetes.io/hostname");
    keys.sort_unstable();
    keys.dedup();
    let mut pools: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        let label = |key| meta::tag(node, Tags::Labels, key);
        let mut traits: Vec<String> = keys
            .iter()
            .filter_map(|key| Some(format!("{key}={}", label(key)?)))
            .collect();
        let taints: Vec<String> = taints(node).map(|taint| taint.to_string()).collect();
        traits.retain(|label| {
            !taints
                .iter()
                .any(|taint| taint.starts_with(&format!("{label}:")))
        });
        traits.extend(taints);
        let described = if traits.is_empty() {
            "untainted".to_owned()
        } else {
            traits.join(",")
        };
        let pool = POOL_LABELS
            .into_iter()
            .find_map(label)
            .map_or(described, str::to_owned);
        let [before, after] = constraints
            .each_ref()
            .map(|pod| pod.obstacle(node).map(|obstacle| obstacle.to_string()));
        pools
            .entry((after, pool, before))
            .or_default()
            .push(name(node));
    }
    pools
        .into_iter()
        .map(|((after, name, before), nodes)| Pool {
            name,
            nodes,
            before,
            after,
        })
        .collect()
}
