//! What an operator, or bad luck, does to the nodes of busy pools.

use serde_json::{Value, json};

use super::busy::{Busy, Census, HOSTNAME, path_of};
use crate::support::*;

impl Busy {
    pub fn try_to_create(&self, object: &Value) -> bool {
        let path = path_of(object);
        self.plane
            .call("POST", path.rsplit_once('/').unwrap().0, object)
            .status()
            == 201
    }

    pub fn add_node_like(&self, like: &str, name: &str) {
        let old = self.plane.get(&format!("/api/v1/nodes/{like}"));
        let mut labels = old["metadata"]["labels"].clone();
        labels[HOSTNAME] = name.into();
        let mut limits = self
            .plane
            .get(&format!("/apis/storage.k8s.io/v1/csinodes/{like}"));
        limits["metadata"] = json!({"name": name});
        self.plane
            .must("POST", "/apis/storage.k8s.io/v1/csinodes", &limits);
        let node = json!({"metadata": {"name": name, "labels": labels}, "spec": old["spec"], "status": old["status"]});
        self.plane.must("POST", "/api/v1/nodes", &node);
    }

    /// As the node lifecycle controller marks a silent kubelet. That controller does the rest.
    pub fn lose(&self, node: &str) {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
        self.plane
            .must("PATCH", &format!("/api/v1/nodes/{node}/status"), &status);
    }

    pub fn delete_node(&self, node: &str) {
        self.plane
            .must("DELETE", &format!("/api/v1/nodes/{node}"), &Value::Null);
        for pod in self
            .plane
            .list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"))
        {
            self.end(&pod);
        }
    }

    /// Returns once the node controller has tainted them, which `nodeTaintsPolicy` goes by.
    pub fn cordon(&self, nodes: &[&str]) {
        for node in nodes {
            let path = format!("/api/v1/nodes/{node}");
            self.plane
                .must("PATCH", &path, &json!({"spec": {"unschedulable": true}}));
        }
        for node in nodes {
            until("the node is tainted", || {
                self.plane.get(&format!("/api/v1/nodes/{node}"))["spec"]["taints"]
                    .to_string()
                    .contains("unschedulable")
            });
        }
    }

    /// Evicts as kubectl does, until nothing changes and `is_due` holds. Returns the nodes that are not empty.
    pub fn drain(
        &self,
        nodes: &[&str],
        is_due: impl Fn(&[String], &Census) -> bool,
    ) -> Vec<String> {
        self.cordon(nodes);
        let to_evict = || {
            let mut pods = self.plane.list("/api/v1/pods");
            pods.retain(|pod| {
                nodes.contains(&pod["spec"]["nodeName"].as_str().unwrap_or_default())
                    && pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet"
            });
            pods
        };
        let not_empty = || {
            Vec::from_iter(
                to_evict()
                    .iter()
                    .map(|pod| text(&pod["spec"]["nodeName"]).to_owned()),
            )
        };
        let evict = || {
            for pod in to_evict() {
                let [namespace, name] =
                    ["namespace", "name"].map(|field| text(&pod["metadata"][field]));
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}}});
                self.plane.call(
                    "POST",
                    &format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction"),
                    &eviction,
                );
            }
        };
        self.settle_while(evict, |census| is_due(&not_empty(), census));
        not_empty()
    }
}
