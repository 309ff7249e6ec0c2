//! Pods that claim their GPUs, beside the same pods with plain requests.

use serde_json::{Value, json};

use crate::dump::node;
use crate::report::*;
use crate::support::control_plane::workload;
use crate::support::*;

pub fn beside_plain_requests() {
    let scratch = Scratch::new();
    let clusters =
        [true, false].map(|by_claim| scratch.write(&format!("{by_claim}.json"), cluster(by_claim)));
    let plan = |cluster: &str, input: &str, status| {
        microseconds(|| podberth(["plan", "--objects", cluster, "-"], input).exits(status)) / 1e6
    };
    let selector = json!([{"cel": {"expression": "device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('16Gi'))"}}]);
    let claims = |count| json!({"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu", "count": count, "selectors": selector}}]});
    let inputs =
        [true, false].map(|by_claim| workloads(400, |count| by_claim.then(|| claims(count))));
    let [ours, plain] = interleaved(5, |which| plan(&clusters[which], &inputs[which], 0));
    let ratio = ours.show("4,000 pods with claims, s") / plain.show("with plain requests, s");
    verdict("time, claims / plain requests", ratio, Target::AtMost(2.0));
    // No two devices are alike to it, and each request could take any.
    let request = |it| json!({"name": format!("r{it}"), "exactly": {"deviceClassName": "gpu"}});
    let vast = json!({"requests": Vec::from_iter((0..9).map(request)), "constraints": [{"requests": ["r0"], "matchAttribute": "gpu.example.com/index"}]});
    let seconds = plan(&clusters[0], &workloads(1, |_| Some(vast.clone())), 1);
    verdict(
        "seconds to give up a search that is too large",
        seconds,
        Target::AtMost(1.0),
    );
}

/// 1,000 nodes with 8 GPUs each.
fn cluster(by_claim: bool) -> String {
    let mut objects = Vec::new();
    for number in 0..1000 {
        let name = format!("n{number}");
        let mut node = node(&name, number, "main", "96", "110");
        if by_claim {
            let device = |it| json!({"name": format!("d{it}"), "attributes": {"index": {"int": it}}, "capacity": {"memory": {"value": "80Gi"}}});
            let pool = json!({"name": name, "generation": 1, "resourceSliceCount": 1});
            let spec = json!({"driver": "gpu.example.com", "nodeName": name, "pool": pool, "devices": Vec::from_iter((0..8).map(device))});
            objects.push(json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": name}, "spec": spec}));
        } else {
            node["status"]["allocatable"]["nvidia.com/gpu"] = "8".into();
        }
        objects.push(node);
    }
    objects.push(json!({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}}));
    stored::list(&objects) + r#"{"kind": "PodList", "items": []}"#
}

/// Of ten pods each, which ask for one GPU or two.
fn workloads(count: usize, claim: impl Fn(usize) -> Option<Value>) -> String {
    let mut objects = Vec::new();
    for number in 0..count {
        let (name, gpus) = (format!("w{number}"), 1 + number % 2);
        let mut object = workload("Deployment", &name, Some(10), &stored::asking(1));
        let spec = &mut object["spec"]["template"]["spec"];
        if let Some(devices) = claim(gpus) {
            spec["resourceClaims"] = json!([{"name": "c", "resourceClaimTemplateName": name}]);
            objects.push(json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": name}, "spec": {"spec": {"devices": devices}}}));
        } else {
            spec["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": gpus});
        }
        objects.push(object);
    }
    stored::list(&objects)
}
