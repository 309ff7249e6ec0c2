//! Fallback by toleration, and pools that follow volumes and ordinals. The server has only the rights of components/split.

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::split::Splitter;
use crate::support::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const RULE: &str = "{name: batch, unless: {pod: {labels: app=stray}}, then: {split: [
    {name: spot, percent: 100, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}],
        fallback: {to: overflow, after: 5s, by: toleration}},
    {name: overflow, nodeSelector: {capacity: overflow}, tolerations: [{key: overflow, operator: Exists}]}]}}";

fn bare(name: &str, spec: &str) -> Value {
    let mut pod = pod(name, spec);
    pod["metadata"]["labels"] = json!({"app": name});
    pod
}

#[test]
fn any_pod_reaches_the_overflow_pool_as_the_same_pod() {
    let Some(split) = Splitter::with_rule(RULE) else {
        return;
    };
    let taints = json!({"taints": [{"key": "overflow", "effect": "NoSchedule"}]});
    split
        .plane
        .node("overflow-0", &json!({"capacity": "overflow"}), &taints);
    split.set_spot_slots(0);
    let mut job = workload("Job", "job", None, "restartPolicy: Never");
    job["apiVersion"] = "batch/v1".into();
    job["spec"] = json!({"backoffLimit": 0, "template": job["spec"]["template"]});
    let own_terms = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: DoesNotExist}]}]}}}";
    let objects = [
        job,
        workload("StatefulSet", "db", Some(1), ""),
        bare("runner", ""),
        workload("Deployment", "web", Some(1), own_terms),
    ];
    let manifests = split.plane.scratch.write(
        "all.json",
        json!({"kind": "List", "apiVersion": "v1", "items": objects}).to_string(),
    );
    let plan = split
        .ask(&format!("plan {manifests} --fail-on noNode,noRoom --full"))
        .success();
    assert_has(&plan, "fall back to overflow after 5s");
    assert_has(&plan, "1      0 -> 4");

    objects.iter().for_each(|object| split.create(object));
    let first = eventually("all wait for spot", || {
        let pods = split.plane.list(PODS);
        let waits = |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
        (pods.len() == 4 && pods.iter().all(waits)).then_some(pods)
    });
    let pending = split.ask("pending --full").stdout;
    assert_has(
        pending,
        "it falls back to pool overflow once it has waited 5s",
    );
    let last = eventually("all are bound", || {
        Some(split.plane.list(PODS))
            .filter(|pods| pods.iter().all(|it| it["spec"]["nodeName"].is_string()))
    });
    for (first, last) in first.iter().zip(&last) {
        assert_eq!(first["metadata"]["uid"], last["metadata"]["uid"]);
        assert_eq!(
            [
                &last["spec"]["nodeName"],
                &last["metadata"]["labels"]["podberth/pool"]
            ],
            ["overflow-0", "overflow"]
        );
    }
    assert!(
        split
            .plane
            .get("/apis/batch/v1/namespaces/default/jobs/job")["status"]["failed"]
            .is_null()
    );
    until("each has its Event", || {
        split
            .alarms()
            .iter()
            .filter(|it| it.contains("falls back to pool overflow"))
            .count()
            == 4
    });
    // They are as the policy leaves them, though one Deployment's split has drifted.
    let plan = split.ask("plan -A -ojson").json();
    assert_eq!(
        [
            &plan["totals"]["changed"],
            &plan["totals"]["unplaced"],
            &plan["totals"]["mustMove"]
        ],
        [0, 0, 0],
        "{plan}"
    );

    split.create(&bare("stray", "nodeSelector: {capacity: none}"));
    split.create(&bare(
        "huge",
        "containers: [{name: a, image: a, resources: {requests: {cpu: '900'}}}]",
    ));
    let add =
        r#"[{"op":"add","path":"/spec/tolerations/-","value":{"key":"x","operator":"Exists"}}]"#;
    let relabel = r#"[{"op":"add","path":"/metadata/labels/podberth~1pool","value":"x"}]"#;
    let reimage = add.replace(
        "}}]",
        r#"}},{"op":"add","path":"/spec/containers/0/image","value":"x"}]"#,
    );
    for (name, patch, refusal) in [
        ("runner", add, "podberth may change only"),
        ("stray", add, "only the pods of a split"),
        ("huge", relabel, "podberth may change only"),
        ("huge", &reimage, "podberth may change only"),
        ("huge", add, ""),
    ] {
        // The group lets kubectl read the pod first. Admission policies bind it all the same.
        let account = "--as=system:serviceaccount:podberth:podberth --as-group=system:masters";
        let output = split.plane.kubectl(
            &format!("{account} patch pod {name} --type json -p {patch}"),
            "",
        );
        assert_has(output.exits(i32::from(!refusal.is_empty())).stderr, refusal);
    }
}

#[test]
fn a_stateful_set_is_split_from_its_first_ordinal_and_no_pod_is_parted_from_its_volume() {
    let Some(split) = Splitter::start("") else {
        return;
    };
    split.plane.apply(
        "apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: disk}\nspec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /d},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: capacity, operator: In, values: [on-demand]}]}]}}}\n---
apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data-db-8}\nspec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    );
    let mut set = workload("StatefulSet", "db", Some(4), "");
    set["spec"]["podManagementPolicy"] = "Parallel".into();
    set["spec"]["ordinals"] = json!({"start": 5});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}]);
    split.create(&set);
    let pods = split.plane.scheduled("default", 4);
    let pools: Vec<&str> = pods
        .iter()
        .map(|it| text(&it["spec"]["nodeSelector"]["capacity"]))
        .collect();
    assert_eq!(pools, ["on-demand", "on-demand", "spot", "on-demand"]);
}
