//! The node that the real scheduler chooses is among those that podberth scores highest.

use serde_json::{Value, json};

use super::busy::HOSTNAME;
use super::scenery::ZONE;
use crate::support::control_plane::{ControlPlane, runs_at_least, workload};
use crate::support::dice::Dice;
use crate::support::*;

const POOLS: usize = 80;
const PODS_IN_A_POOL: usize = 25;
const APPS: [&str; 4] = ["a", "b", "c", "d"];
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[test]
fn two_thousand_bindings_are_to_the_best_scored_nodes() {
    // The scores are those of 1.34, and an older scheduler now and then prefers another node.
    let Some(plane) = runs_at_least(34).then(ControlPlane::start).flatten() else {
        return;
    };
    let dice = &mut Dice(1);
    let (mut objects, mut templates) = (Vec::new(), Vec::new());
    for pool in (0..POOLS).map(|it| format!("p{it}")) {
        plane.namespace(&pool, json!({}));
        objects.push(stored::namespace(&pool));
        for number in 0..3 + dice.below(3) {
            objects.push(plane.must("POST", "/api/v1/nodes", &node(dice, &pool, number)));
        }
        templates.push(APPS.map(|app| add_app(&plane, dice, &pool, app, &mut objects)));
    }
    let plane = plane.with_scheduler_at(200);
    let (mut ties, mut before_the_round) = (0, objects.clone());
    for round in 0..PODS_IN_A_POOL {
        // One pod of each pool, so that none bears on another.
        let mut pods: Vec<Value> = templates.iter().map(|it| dice.pick(it)).collect();
        for pod in &mut pods {
            pod["metadata"]["name"] = format!("pod-{round}").into();
            let namespace = text(&pod["metadata"]["namespace"]);
            plane.must("POST", &format!("/api/v1/namespaces/{namespace}/pods"), pod);
        }
        let cluster = plane
            .scratch
            .write("cluster.json", stored::list(&before_the_round));
        let arguments = ["explain", "-ojson", "--objects", &cluster, "-"];
        let report = podberth(arguments, stored::list(&pods)).json();
        let bound = eventually("the round's pods are bound", || {
            let all = plane.list(&format!(
                "/api/v1/pods?fieldSelector=metadata.name=pod-{round},spec.nodeName!="
            ));
            (all.len() == POOLS).then_some(all)
        });
        for mut pod in bound {
            let mut explained = items(&report["pods"]).iter();
            let namespace = format!(" {}/", text(&pod["metadata"]["namespace"]));
            let explained = explained.find(|it| text(&it["object"]).contains(&namespace));
            let best = items(&explained.unwrap()["bestNodes"]);
            assert!(best.contains(&pod["spec"]["nodeName"]), "{best:?}: {pod}");
            ties += usize::from(best.len() > 1);
            (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
            pod["metadata"]["managedFields"] = Value::Null;
            before_the_round.push(pod);
        }
    }
    // To call every node the best would pass the rest.
    assert!(ties < POOLS * PODS_IN_A_POOL / 5, "{ties}");
}

fn node(dice: &mut Dice, pool: &str, number: usize) -> Value {
    let name = format!("{pool}-{number}");
    let mut labels = json!({HOSTNAME: name, "pool": pool, "disk": dice.pick(&["ssd", "hdd"])});
    if !dice.one_in(8) {
        labels[ZONE] = dice.pick(&["a", "b", "c"]).into();
    }
    let soft = json!([{"key": dice.pick(&["old", "dear"]), "effect": "PreferNoSchedule"}]);
    let taints = if dice.one_in(6) { soft } else { json!([]) };
    let room = json!({"cpu": dice.pick(&["16", "24", "32"]), "memory": dice.pick(&["40Gi", "64Gi"]), "pods": "110"});
    let image = json!([{"names": ["large:latest"], "sizeBytes": 900_000_000}]);
    let status = json!({"capacity": room, "allocatable": room, "images": if dice.one_in(2) { image } else { json!([]) }});
    json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": status})
}

/// Returns one of its pods. A Service or a ReplicaSet, if it has one, gives it the default spread.
fn add_app(
    plane: &ControlPlane,
    dice: &mut Dice,
    pool: &str,
    app: &str,
    objects: &mut Vec<Value>,
) -> Value {
    let requests = dice.pick(&[
        json!({}),
        json!({"cpu": "0"}),
        json!({"cpu": "900m"}),
        json!({"cpu": "250m", "memory": "3Gi"}),
        json!({"cpu": "1500m", "memory": "512Mi"}),
    ]);
    let container = json!({"name": "a", "image": dice.pick(&["large", "small"]), "resources": {"requests": requests}});
    let mut spec = json!({"nodeSelector": {"pool": pool}, "containers": [container]});
    let term = |dice: &mut Dice| json!({"topologyKey": dice.pick(&[HOSTNAME, ZONE]), "labelSelector": {"matchLabels": {"app": dice.pick(&APPS)}}});
    for kind in ["podAffinity", "podAntiAffinity"] {
        if dice.one_in(4) {
            spec["affinity"][kind][PREFERRED] =
                json!([{"weight": 1 + dice.below(100), "podAffinityTerm": term(dice)}]);
        }
    }
    if dice.one_in(4) {
        let preference = |key: &str, value: &str| json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        spec["affinity"]["nodeAffinity"][PREFERRED] = json!([
            {"weight": 1 + dice.below(100), "preference": preference("disk", "ssd")},
            {"weight": 1 + dice.below(100), "preference": preference(ZONE, "a")},
        ]);
    }
    if dice.one_in(3) {
        let mut spread = term(dice);
        spread["maxSkew"] = (1 + dice.below(3)).into();
        spread["whenUnsatisfiable"] = "ScheduleAnyway".into();
        spec["topologySpreadConstraints"] = json!([spread]);
    }
    if dice.one_in(3) {
        spec["tolerations"] = json!([{"key": "old", "operator": "Exists"}]);
    }
    let mut metadata =
        json!({"namespace": pool, "labels": {"app": app, "tier": dice.pick(&["web", "store"])}});
    if dice.one_in(3) {
        let selector = dice.pick(&[json!({"app": app}), json!({"tier": "web"})]);
        let service =
            json!({"metadata": {"name": app}, "spec": {"clusterIP": "None", "selector": selector}});
        objects.push(plane.must(
            "POST",
            &format!("/api/v1/namespaces/{pool}/services"),
            &service,
        ));
    }
    if dice.one_in(2) {
        let mut set = workload("ReplicaSet", app, Some(0), "");
        set["spec"]["template"] = json!({"metadata": {"labels": metadata["labels"]}, "spec": spec});
        let set = plane.must(
            "POST",
            &format!("/apis/apps/v1/namespaces/{pool}/replicasets"),
            &set,
        );
        metadata["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": set["metadata"]["uid"], "controller": true}]);
        objects.push(set);
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}
