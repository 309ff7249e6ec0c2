//! What an autoscaler could make a node from: Karpenter's NodePools, Cluster API's groups, and nodes
//! that the user says are autoscaled.

use std::collections::BTreeSet;

use super::amounts::{Amounts, amounts_in};
use super::node::{ClusterNode, NEW_HOSTNAME};
use crate::document::Json;
use crate::kube::controller::number;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::{OwnerReference, tag};
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::kube::scheduling::volume::{ZONE, stable_key};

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
    /// Its kind and name, as reports give them.
    pub title: String,
    /// A new node of each sort. A NodePool has one for each zone that it lists, with only the labels
    /// that are certain.
    pub templates: Vec<ClusterNode>,
    /// For a NodePool: the values that each label may have.
    pub requirements: Option<Vec<Requirement>>,
    /// What its new nodes may have together. A resource that is not here has no limit.
    pub spare: Amounts,
    pub more_nodes: usize,
    /// For a NodePool: the values of a label, of which a pod must leave so many open.
    pub min_values: Vec<(Requirement, usize)>,
    /// The Cluster API cluster that its nodes would join.
    pub cluster_name: Option<String>,
}

impl NodeGroup {
    /// `None` if no autoscaler would make a node from it.
    pub fn of(kind: Kind, object: &Json) -> Option<Self> {
        if !object.at(&["metadata", "deletionTimestamp"]).is_null() {
            return None;
        }
        let title = format!("{}/{}", kind.name(), object.get("metadata").text("name"));
        if kind == Kind::NodePool {
            Self::of_node_pool(title, object)
        } else {
            Self::of_machines(title, object)
        }
    }

    /// A NodePool that lists no zones can use those that the cluster has. cluster-autoscaler copies a running `member`
    /// of a group, and goes by the annotations only if there is none.
    pub fn learn_from_nodes(&mut self, zones: &BTreeSet<&str>, member: Option<&ClusterNode>) {
        if let Some(node) = member {
            self.templates = vec![node.fresh_copy(NEW_HOSTNAME, node)];
        }
        let (Some(allowed), [anywhere]) = (&self.requirements, &*self.templates.clone()) else {
            return;
        };
        for zone in zones.iter().filter(|_| anywhere.zone().is_none()) {
            if allowed
                .iter()
                .all(|it| stable_key(&it.key) != ZONE || it.accepts(Some(zone)))
            {
                let there =
                    ClusterNode::of(&Json::from(*zone).under(&["metadata", "labels", ZONE]));
                self.templates
                    .insert(0, anywhere.fresh_copy(NEW_HOSTNAME, &there));
            }
        }
    }

    /// A group that can add any number of nodes like these.
    pub fn like<'n>(title: String, nodes: impl Iterator<Item = &'n ClusterNode>) -> Self {
        let mut sorts = BTreeSet::new();
        let mut templates = Vec::new();
        for node in nodes {
            let template = node.fresh_copy(NEW_HOSTNAME, node);
            if sorts.insert(template.sort()) {
                templates.push(template);
            }
        }
        Self {
            title,
            templates,
            requirements: None,
            spare: Amounts::new(),
            more_nodes: usize::MAX,
            min_values: Vec::new(),
            cluster_name: None,
        }
    }

    fn of_node_pool(title: String, pool: &Json) -> Option<Self> {
        let mut conditions = pool.at(&["status", "conditions"]).items().iter();
        let is_unready =
            conditions.any(|it| it.text("type") == "Ready" && it.text("status") != "True");
        if is_unready || !pool.at(&["spec", "replicas"]).is_null() {
            return None;
        }
        let used = amounts_in(pool.at(&["status", "resources"]));
        let mut spare = amounts_in(pool.at(&["spec", "limits"]));
        for (resource, left) in &mut spare {
            *left = left.minus(used.get(resource).copied().unwrap_or_default());
            // Every instance has some of these. A limit of no GPUs only rules out some instances.
            if *left < Quantity::ZERO
                || (*left == Quantity::ZERO && ["cpu", "memory", "nodes"].contains(&&**resource))
            {
                return None;
            }
        }
        let requirements = pool_requirements(pool);
        let mut min_values = Vec::new();
        for written in pool
            .at(&["spec", "template", "spec", "requirements"])
            .items()
        {
            min_values.extend(
                Requirement::from_json(written)
                    .ok()
                    .zip(number(written.get("minValues"))),
            );
        }
        Some(Self {
            more_nodes: spare
                .remove("nodes")
                .map_or(usize::MAX, |left| left.units() as usize),
            min_values,
            title,
            templates: pool_templates(pool, &requirements),
            requirements: Some(requirements),
            spare,
            cluster_name: None,
        })
    }

    fn of_machines(title: String, group: &Json) -> Option<Self> {
        let annotation = |key: &str| tag(group, Tags::Annotations, key);
        let size = |bound| annotation(&format!("{SIZE_PREFIX}{bound}-size"));
        let least: usize = size("min").unwrap_or("0").parse().ok()?;
        let most: usize = size("max")?.parse().ok()?;
        let replicas = group.at(&["spec", "replicas"]).as_i64().unwrap_or(0);
        let more_nodes = most.saturating_sub(usize::try_from(replicas).ok()?);
        let is_part_of_another = OwnerReference::all_of(group)
            .iter()
            .any(|owner| owner.kind == Kind::MachineDeployment.name());
        let is_paused = annotation("cluster.x-k8s.io/paused").is_some()
            || group.at(&["spec", "paused"]).is_true();
        if least > most || more_nodes == 0 || is_part_of_another || is_paused {
            return None;
        }
        Some(Self {
            title,
            templates: vec![machine_template(group)],
            requirements: None,
            spare: Amounts::new(),
            more_nodes,
            min_values: Vec::new(),
            cluster_name: group
                .at(&["spec", "clusterName"])
                .as_str()
                .map(str::to_owned),
        })
    }
}

/// The most that a pod could get of any instance that a NodePool's requirements allow. The kubelet keeps a part for itself.
fn largest_instance(requirements: &[Requirement]) -> Json<'static> {
    let most = |suffixes: [&str; 2]| {
        let on_size = requirements
            .iter()
            .filter(|it| suffixes.iter().any(|suffix| it.key.ends_with(suffix)));
        let bounds = on_size.filter_map(|it| match &it.operator {
            Operator::In(values) => values
                .iter()
                .filter_map(|value| value.parse::<i64>().ok())
                .max(),
            Operator::Below(bound) => Some(bound.saturating_sub(1)),
            _ => None,
        });
        bounds.min()
    };
    let millicores = most(["/instance-cpu", "/sku-cpu"])
        .map(|it| format!("{}m", it.saturating_mul(1000).saturating_sub(70)));
    let memory =
        most(["/instance-memory", "/sku-memory"]).map(|it| format!("{}Mi", it / 1000 * 925));
    Json::object([("cpu", millicores.into()), ("memory", memory.into())])
}

fn pool_templates(pool: &Json, requirements: &[Requirement]) -> Vec<ClusterNode> {
    let mut template = pool.at(&["spec", "template"]).clone();
    template.set_at(&["status", "allocatable"], largest_instance(requirements));
    let mut zones = None;
    for Requirement { key, operator } in requirements {
        let Operator::In(values) = operator else {
            continue;
        };
        if stable_key(key) == ZONE {
            zones = Some(values);
        } else if values.len() == 1 {
            template.set_at(
                &["metadata", "labels", key],
                values.iter().next().cloned().into(),
            );
        }
    }
    let Some(zones) = zones else {
        return vec![ClusterNode::of(&template)];
    };
    let mut templates = Vec::new();
    for zone in zones {
        template.set_at(&["metadata", "labels", ZONE], zone.clone().into());
        templates.push(ClusterNode::of(&template));
    }
    templates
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
    if class.text("group") == "eks.amazonaws.com" {
        requirements.push(Requirement::equals(
            "eks.amazonaws.com/compute-type",
            "auto",
        ));
    }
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

fn machine_template(group: &Json) -> ClusterNode {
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
        (HOSTNAME, NEW_HOSTNAME.into()),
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
    ClusterNode::of(&node)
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
