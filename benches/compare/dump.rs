//! Dumps of the largest cluster that Kubernetes supports, and of smaller ones like it.

use std::io::{BufWriter, Write};

use serde_json::{Value, json};

use crate::support::*;

pub const PODS: usize = 150_000;
const PODS_ON_A_NODE: usize = 30;
pub const REPLICAS: usize = 5;
const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// What each workload has of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Own {
    /// One in ten has anti-affinity, and one in ten a hard spread.
    Mixed,
    AntiAffinity,
    Spread,
    Budget,
    Split,
}

pub fn sample_pod() -> Value {
    serde_json::from_str::<Value>(&read("benches/data/review.json")).unwrap()["request"]["object"]
        .take()
}

/// As `kubectl get nodes,deployments,pods -A -o json` prints it. Returns its path.
pub fn write_dump(scratch: &Scratch, pods: usize, own: Own, cpus: &str) -> String {
    let path = scratch.path(&format!("{pods}.json"));
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    let mut separator = "{\"items\": [";
    let mut write = |object: &Value| {
        let text = format!("{object:#}")
            .replace("  ", "    ")
            .replace('\n', "\n        ");
        write!(file, "{separator}{text}").unwrap();
        separator = ",\n";
    };
    let nodes = pods / PODS_ON_A_NODE;
    for number in 0..nodes {
        write(&node(&format!("n{number}"), number, "main", cpus, "110"));
    }
    // A tenth as many again, each filled by a pod of its own.
    for number in 0..nodes / 10 {
        let name = format!("full{number}");
        write(&node(&name, number, "full", cpus, "1"));
        let spec = json!({"nodeName": name, "containers": [{"name": "a", "image": "a"}]});
        write(
            &json!({"kind": "Pod", "metadata": {"name": name, "namespace": "other", "uid": name}, "spec": spec}),
        );
    }
    // Small pods, so that the time to read them hides nothing.
    let small = json!({"metadata": {"labels": {}}, "spec": {"containers": [{"name": "a"}]}});
    let sample = if own == Own::Mixed {
        sample_pod()
    } else {
        small
    };
    for number in 0..pods / REPLICAS {
        let (name, namespace) = (format!("w{number}"), format!("ns{}", number / 30));
        let template = template(&sample, &name, number, own);
        let metadata = json!({"name": name, "namespace": namespace, "uid": name});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": template});
        write(
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
        );
        if own == Own::Budget {
            let spec = json!({"maxUnavailable": 1, "selector": spec["selector"]});
            write(
                &json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}),
            );
        }
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"], "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        pod["metadata"]["labels"]["pod-template-hash"] = "7d9c8b6f5".into();
        pod["metadata"]["namespace"] = namespace.into();
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-7d9c8b6f5"), "controller": true}]);
        for position in number * REPLICAS..(number + 1) * REPLICAS {
            pod["metadata"]["name"] = format!("{name}-{position}").into();
            pod["spec"]["nodeName"] = format!("n{}", position % nodes).into();
            write(&pod);
        }
    }
    file.write_all(b"], \"kind\": \"List\"}")
        .and_then(|()| file.flush())
        .unwrap();
    path
}

pub fn node(name: &str, number: usize, capacity: &str, cpus: &str, slots: &str) -> Value {
    let labels = json!({HOSTNAME: name, ZONE: format!("z{}", number % 3), "agentpool": format!("{capacity}{}", number % 10), "capacity": capacity});
    let room =
        json!({"cpu": cpus, "memory": format!("{}Ki", 390_000_000 + number % 7), "pods": slots});
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}})
}

pub fn template(sample: &Value, name: &str, number: usize, own: Own) -> Value {
    let mut template =
        json!({"metadata": {"labels": sample["metadata"]["labels"]}, "spec": sample["spec"]});
    template["metadata"]["labels"]["app"] = name.into();
    template["spec"]["containers"][0]["image"] = format!("example.com/{name}:1").into();
    template["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": format!("{}m", 50 * (1 + number % 19)), "memory": format!("{}Mi", 128 * (1 + number % 13))}});
    let selector = json!({"matchLabels": {"app": name}});
    match (own, number % 10) {
        (Own::AntiAffinity, _) | (Own::Mixed, 0) => {
            let terms = json!([{"topologyKey": HOSTNAME, "labelSelector": selector}]);
            template["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        (Own::Spread, _) | (Own::Mixed, 1) => {
            let spread = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
            template["spec"]["topologySpreadConstraints"] = json!([spread]);
        }
        _ => {}
    }
    template
}
