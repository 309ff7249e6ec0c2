//! Objects as a cluster stores them, for tests that need no cluster.

use serde_json::{Value, json};

use super::control_plane::workload;
use super::pod;

fn stored(mut object: Value) -> Value {
    let metadata = &mut object["metadata"];
    metadata["uid"] = format!("uid-{}", metadata["name"].as_str().unwrap()).into();
    metadata["resourceVersion"] = "1".into();
    object
}

pub fn namespace(name: &str) -> Value {
    stored(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
}

pub fn node(name: &str, cpus: usize) -> Value {
    let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
    let status = json!({"allocatable": {"cpu": cpus.to_string(), "memory": "64Gi", "pods": "110"}});
    stored(
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {}, "status": status}),
    )
}

pub fn asking(cpus: usize) -> String {
    format!("containers: [{{name: c, image: i, resources: {{requests: {{cpu: '{cpus}'}}}}}}]")
}

/// A Deployment in `shop`, and then a pod for each of `nodes`. An empty name is a pod that waits.
pub fn deployment(name: &str, spec: &str, nodes: &[&str]) -> Vec<Value> {
    let mut deployment = stored(workload("Deployment", name, Some(nodes.len()), spec));
    deployment["metadata"]["namespace"] = "shop".into();
    deployment["status"] = json!({"replicas": nodes.len()});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-h"), "uid": "r", "controller": true});
    let mut objects = vec![deployment];
    for (number, node) in nodes.iter().enumerate() {
        let mut pod = stored(pod(&format!("{name}-h-{number}"), spec));
        pod["metadata"]["namespace"] = "shop".into();
        pod["metadata"]["labels"] = json!({"app": name, "pod-template-hash": "h"});
        pod["metadata"]["ownerReferences"] = json!([owner]);
        if node.is_empty() {
            let condition = json!({"type": "PodScheduled", "status": "False", "message": "0/2 nodes are available"});
            pod["status"] = json!({"phase": "Pending", "conditions": [condition]});
        } else {
            pod["spec"]["nodeName"] = json!(node);
            pod["status"] =
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        }
        objects.push(pod);
    }
    objects
}

pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// The objects of one kind as the API server lists them: only the list says what they are.
pub fn typed_list(kind: &str, objects: &[Value]) -> Value {
    let mut items: Vec<Value> = objects
        .iter()
        .filter(|it| it["kind"] == kind)
        .cloned()
        .collect();
    let api_version = items
        .first()
        .map_or(json!("v1"), |it| it["apiVersion"].clone());
    for item in &mut items {
        item.as_object_mut()
            .unwrap()
            .retain(|key, _| key != "kind" && key != "apiVersion");
    }
    json!({"kind": format!("{kind}List"), "apiVersion": api_version, "metadata": {}, "items": items})
}
