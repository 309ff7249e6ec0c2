//! Seeded nodes, classes, volumes, workloads and rules, with the mistakes that people make. No node
//! ever runs out of room, which is for the busy pools to show.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::dice::Dice;
use crate::support::*;

pub const ZONE: &str = "topology.kubernetes.io/zone";
const POOLS: [&str; 4] = ["main", "spot", "gpu", "tiny"];

/// One workload, in a namespace of its own.
pub struct Play {
    pub namespace: String,
    pub object: Value,
}

pub fn build_cluster(plane: &ControlPlane, dice: &mut Dice) {
    let mut objects = Vec::new();
    for number in 0..8 {
        let (name, pool) = (format!("n{number}"), POOLS[number % 4]);
        let mut labels = json!({"kubernetes.io/hostname": name, "pool": pool, ZONE: dice.pick(&["a", "b", "c"])});
        if dice.one_in(3) {
            labels["rack"] = dice.pick(&["1", "2"]).into();
        }
        let taints = if ["spot", "gpu"].contains(&pool) {
            json!([{"key": "pool", "value": pool, "effect": "NoSchedule"}])
        } else {
            json!([])
        };
        let room = json!({"cpu": if pool == "tiny" { "10" } else { "100k" }, "memory": "1Pi", "pods": "9000", "nvidia.com/gpu": if pool == "gpu" { "9000" } else { "0" }});
        let spec = json!({"taints": taints, "unschedulable": number > 3 && dice.one_in(6)});
        objects.push(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": spec, "status": {"capacity": room, "allocatable": room}}));
    }
    objects.extend(yaml_documents(&format!("
{{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: high}}, value: 10, preemptionPolicy: Never}}
---
{{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {{name: boxed}}, handler: h, scheduling: {{nodeSelector: {{pool: tiny}}}}}}
---
{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: zonal}}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer,
  allowedTopologies: [{{matchLabelExpressions: [{{key: {ZONE}, values: [a]}}]}}]}}")));
    plane
        .kubectl(
            "create -f -",
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        )
        .success();
}

/// Makes its namespace and its volumes, and not yet the workload.
pub fn stage(plane: &ControlPlane, dice: &mut Dice, number: usize) -> Play {
    let namespace = format!("w{number}");
    plane.namespace(&namespace, json!({}));
    let kind = dice.pick(&[
        "Deployment",
        "Deployment",
        "Deployment",
        "StatefulSet",
        "StatefulSet",
        "DaemonSet",
        "Job",
        "Pod",
    ]);
    let replicas = 1 + dice.below(4);
    let mut object = workload(kind, "w", Some(replicas), "");
    let mut spec = if dice.one_in(3) {
        placement(dice)
    } else {
        json!({})
    };
    let resources = dice.pick(&[
        json!({}),
        json!({}),
        json!({"requests": {"cpu": "1m"}}),
        json!({"requests": {"cpu": "20"}}),
        json!({"limits": {"nvidia.com/gpu": "1"}}),
    ]);
    spec["containers"] = json!([{"name": "a", "image": "a", "resources": resources}]);
    if kind == "StatefulSet" {
        let start = dice.pick(&[0, 0, 1]);
        (
            object["spec"]["podManagementPolicy"],
            object["spec"]["ordinals"],
        ) = ("Parallel".into(), json!({"start": start}));
        if dice.one_in(2)
            && spec["affinity"]["podAntiAffinity"].is_null()
            && spec["topologySpreadConstraints"].is_null()
        {
            object["spec"]["volumeClaimTemplates"] =
                json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
            for ordinal in start..start + replicas {
                bind_volume(plane, dice, &namespace, &format!("data-w-{ordinal}"));
            }
        }
    } else if dice.one_in(4) {
        spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": dice.pick(&["data", "data", "data", "typo"])}}]);
        if kind == "Pod" {
            let mut claim = json!({"metadata": {"name": "data"}, "spec": claim_spec()});
            claim["spec"]["storageClassName"] = "zonal".into();
            plane.must(
                "POST",
                &format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims"),
                &claim,
            );
        } else {
            bind_volume(plane, dice, &namespace, "data");
        }
    }
    let mut template = json!({"metadata": {"labels": {"app": "w"}}, "spec": spec});
    match kind {
        "Pod" => {
            template["metadata"]["name"] = "w".into();
            object = json!({"apiVersion": "v1", "kind": kind, "metadata": template["metadata"], "spec": template["spec"]});
        }
        "Job" => {
            template["spec"]["restartPolicy"] = "Never".into();
            let mode = dice.pick(&["Indexed", "NonIndexed"]);
            object["apiVersion"] = "batch/v1".into();
            object["spec"] = json!({"parallelism": 4, "completions": replicas, "completionMode": mode, "template": template});
        }
        _ => object["spec"]["template"] = template,
    }
    if kind == "DaemonSet" {
        object["spec"].as_object_mut().unwrap().remove("replicas");
    }
    object["metadata"]["namespace"] = namespace.clone().into();
    Play { namespace, object }
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn bind_volume(plane: &ControlPlane, dice: &mut Dice, namespace: &str, claim: &str) {
    let (name, zone) = (format!("{namespace}-{claim}"), dice.pick(&["a", "b", "c"]));
    let mut volume = json!({"metadata": {"name": name}, "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "nfs": {"server": "s", "path": "/"}}});
    let terms = |key, value: &str| json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}});
    match dice.below(3) {
        0 => volume["metadata"]["labels"] = json!({ZONE: format!("{zone}__x")}),
        1 => volume["spec"]["nodeAffinity"] = terms(ZONE, zone),
        _ => {
            volume["spec"]["nodeAffinity"] =
                terms("kubernetes.io/hostname", dice.pick(&["n0", "n1", "n3"]))
        }
    }
    plane.must("POST", "/api/v1/persistentvolumes", &volume);
    let mut claim = json!({"metadata": {"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": claim_spec()});
    claim["spec"]["volumeName"] = name.into();
    plane.must(
        "POST",
        &format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims"),
        &claim,
    );
}

/// Spelt alike in a pod and in a rule.
fn placement(dice: &mut Dice) -> Value {
    let pool = dice.pick(&["main", "main", "spot", "spot", "gpu", "tiny", "sopt"]);
    let key = dice.pick(&[ZONE, ZONE, "kubernetes.io/hostname", "rack", "zone"]);
    let (own, zone) = (
        json!({"matchLabels": {"app": "w"}}),
        dice.pick(&["a", "b", "c"]),
    );
    let expression =
        json!({"key": ZONE, "operator": dice.pick(&["In", "NotIn"]), "values": [zone]});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    match dice.below(12) {
        0..=3 => {
            json!({"nodeSelector": {"pool": pool}, "tolerations": [{"key": "pool", "value": pool}]})
        }
        4 => json!({"nodeSelector": {"pool": pool}}),
        5 => json!({"tolerations": [{"key": "pool", "operator": "Exists"}]}),
        6 => json!({"nodeSelector": {ZONE: zone}}),
        7 => {
            json!({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}}})
        }
        8 => {
            json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}]})
        }
        9 => {
            json!({"affinity": {dice.pick(&["podAffinity", "podAntiAffinity"]): {required: [{"topologyKey": key, "labelSelector": own}]}}})
        }
        10 => json!({"priorityClassName": dice.pick(&["high", "high", "hihg"])}),
        _ => json!({"runtimeClassName": dice.pick(&["boxed", "boxed", "gvisor"])}),
    }
}

/// One rule for each play. Pods labelled `probe` are left alone.
pub fn rules(dice: &mut Dice, plays: &[Play]) -> String {
    let mut rules = Vec::new();
    for Play { namespace, .. } in plays {
        let mut then = if dice.one_in(25) {
            json!({"deny": "no"})
        } else {
            placement(dice)
        };
        (then["onConflict"], then["narrowPinned"]) = (
            dice.pick(&["keep", "keep", "override", "deny"]).into(),
            dice.one_in(2).into(),
        );
        let labels = dice.pick(&[
            "!probe",
            "!probe",
            "!probe",
            "!probe,apps.kubernetes.io/pod-index!=1,batch.kubernetes.io/job-completion-index!=0",
        ]);
        rules.push(json!({"name": namespace, "when": {"namespace": {"names": [namespace]}, "pod": {"labels": labels}}, "then": then}));
    }
    policy(&json!(rules).to_string())
}
