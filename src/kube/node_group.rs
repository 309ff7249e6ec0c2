//! What an autoscaler could make a node from: Karpenter's NodePools, and Cluster API's groups.

use super::constraints::HOSTNAME;
use super::kind::Kind;
use super::meta::tag;
use super::node::ClusterNode;
use super::owner::OwnerReference;
use super::selector::{Requirement, Tags};
use crate::document::Json;

const SIZE_PREFIX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
const CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// Of a machine's labels, those under these domains reach its node.
const NODE_DOMAINS: [&str; 3] = [
    "node-role.kubernetes.io",
    "node-restriction.kubernetes.io",
    "node.cluster.x-k8s.io",
];
/// cluster-autoscaler leaves such taints out of its picture of a new node.
const PASSING_TAINTS: [&str; 3] = ["startup-taint", "status-taint", "ignore-taint"];

/// A source of new nodes.
#[derive(Clone)]
pub struct NodeGroup {
    /// With its kind.
    pub title: String,
    /// A new node. For a NodePool, only its taints.
    pub template: ClusterNode,
    /// For a NodePool: the values that each label may have.
    pub requirements: Option<Vec<Requirement>>,
}

impl NodeGroup {
    /// `None` if no autoscaler would make a node from it.
    pub fn of(kind: Kind, object: &Json) -> Option<Self> {
        if !object.at(&["metadata", "deletionTimestamp"]).is_null() {
            return None;
        }
        let title = format!("{}/{}", kind.name(), object.get("metadata").text("name"));
        if kind != Kind::NodePool {
            return Some(Self {
                title,
                template: machine_template(object)?,
                requirements: None,
            });
        }
        let mut conditions = object.at(&["status", "conditions"]).items().iter();
        let is_unready =
            conditions.any(|it| it.text("type") == "Ready" && it.text("status") != "True");
        if is_unready || !object.at(&["spec", "replicas"]).is_null() {
            return None;
        }
        Some(Self {
            title,
            template: ClusterNode::of(object.at(&["spec", "template"])),
            requirements: Some(pool_requirements(object)),
        })
    }
}

fn pool_requirements(pool: &Json) -> Vec<Requirement> {
    let template = pool.at(&["spec", "template"]);
    let class = template.at(&["spec", "nodeClassRef"]);
    let mut requirements = vec![
        Requirement::equals("karpenter.sh/nodepool", pool.get("metadata").text("name")),
        Requirement::equals("karpenter.sh/registered", "true"),
        Requirement::equals("karpenter.sh/initialized", "true"),
        Requirement::equals(
            &format!(
                "{}/{}",
                class.text("group"),
                class.text("kind").to_lowercase()
            ),
            class.text("name"),
        ),
    ];
    requirements.extend(
        template
            .at(&["metadata", "labels"])
            .pairs()
            .map(|(key, value)| Requirement::equals(key, value)),
    );
    for written in template.at(&["spec", "requirements"]).items() {
        // A pool has two operators that a pod has not. Its values may be numbers in a hand-written file.
        let values: Vec<&str> = written
            .get("values")
            .items()
            .iter()
            .filter_map(Json::as_scalar)
            .collect();
        let bound = |step: i64| {
            Json::array(
                values
                    .first()
                    .and_then(|it| it.parse::<i64>().ok())
                    .map(|it| it.saturating_add(step).to_string()),
            )
        };
        let (operator, values) = match written.text("operator") {
            "Gte" => ("Gt", bound(-1)),
            "Lte" => ("Lt", bound(1)),
            operator => (operator, Json::array(values.iter().copied())),
        };
        let spelt = Json::object([
            ("key", written.text("key").into()),
            ("operator", operator.into()),
            ("values", values),
        ]);
        requirements.extend(Requirement::from_json(&spelt));
    }
    requirements
}

fn machine_template(group: &Json) -> Option<ClusterNode> {
    let size = |bound| {
        tag(
            group,
            Tags::Annotations,
            &format!("{SIZE_PREFIX}{bound}-size"),
        )?
        .parse::<u64>()
        .ok()
    };
    let is_part_of_another = OwnerReference::all_of(group)
        .iter()
        .any(|owner| owner.kind == Kind::MachineDeployment.name());
    if size("min").is_none() || size("max")? == 0 || is_part_of_another {
        return None;
    }
    let capacity = |name| {
        tag(
            group,
            Tags::Annotations,
            &format!("{CAPACITY_PREFIX}{name}"),
        )
    };
    let mut labels = Json::object([
        ("kubernetes.io/os", "linux".into()),
        ("kubernetes.io/arch", "amd64".into()),
        (HOSTNAME, "\0".into()),
    ]);
    for (key, value) in group
        .at(&["spec", "template", "metadata", "labels"])
        .pairs()
    {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        if NODE_DOMAINS
            .iter()
            .any(|known| domain == *known || domain.ends_with(&format!(".{known}")))
        {
            labels.set(key, value.into());
        }
    }
    for (key, value) in capacity("labels")
        .unwrap_or_default()
        .split(',')
        .filter_map(|pair| pair.split_once('='))
    {
        labels.set(key, value.into());
    }
    let mut node = labels.under(&["metadata", "labels"]);
    node.set_at(
        &["spec", "taints"],
        machine_taints(group, capacity("taints").unwrap_or_default()),
    );
    if capacity("cpu").is_some() && capacity("memory").is_some() {
        let gpu = capacity("gpu-type").unwrap_or("nvidia.com/gpu");
        for (resource, name) in [
            ("cpu", "cpu"),
            ("memory", "memory"),
            ("ephemeral-storage", "ephemeral-disk"),
            (gpu, "gpu-count"),
        ] {
            node.set_at(
                &["status", "allocatable", resource],
                capacity(name).unwrap_or("0").into(),
            );
        }
    }
    Some(ClusterNode::of(&node))
}

/// `annotation` has `key=value:Effect` items, which take the place of the template's.
fn machine_taints<'g>(group: &'g Json, annotation: &'g str) -> Json<'g> {
    let mut taints = group
        .at(&["spec", "template", "spec", "taints"])
        .items()
        .to_vec();
    for (pair, effect) in annotation
        .split(',')
        .filter_map(|taint| taint.split_once(':'))
    {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        taints.retain(|taint| (taint.text("key"), taint.text("effect")) != (key, effect));
        taints.push(Json::object([
            ("key", key.into()),
            ("value", value.into()),
            ("effect", effect.into()),
        ]));
    }
    let is_passing = |key: &str| {
        key.split_once(".cluster-autoscaler.kubernetes.io/")
            .is_some_and(|(kind, _)| PASSING_TAINTS.contains(&kind))
    };
    taints.retain(|taint| !is_passing(taint.text("key")));
    Json::Array(taints)
}
