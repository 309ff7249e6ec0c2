//! A snapshot of a real control plane, and what the `reader` role makes of a healthy one.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::stored::asking;
use crate::support::*;

const PODS: &str = "/api/v1/pods";

/// podberth with a policy, three nodes, and workloads of several kinds that all run. Each `hush-` is a secret.
fn healthy_cluster() -> Option<(ControlPlane, String)> {
    let plane = ControlPlane::start()?.with_controllers();
    for name in ["a", "b", "spare"] {
        let labels =
            json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": "main"});
        plane.node(name, &labels, &json!({}));
    }
    plane.namespace("shop", json!({"labels": {"pool": "main"}}));
    let mut install = plane.render(&["reader"]);
    for object in &mut install {
        if object["metadata"]["name"] == "podberth-policy" {
            let rule = "[{name: pool, when: {namespace: {labels: pool}}, then: {nodeSelector: {pool: main}, env: {POOL: main}}}]";
            object["data"]["policy.yaml"] = policy(rule).into();
        } else if object["kind"] == "Deployment" {
            let arguments = &mut object["spec"]["template"]["spec"]["containers"][0]["args"];
            arguments
                .as_array_mut()
                .unwrap()
                .push("--dns-name=hush-own".into());
        }
    }
    plane.apply(&stored::list(&install));
    let secretive = "nodeSelector: {pool: main}, initContainers: [{name: i, image: i, command: [hush-command], env: [{name: POOL, value: main}]}], \
        containers: [{name: c, image: i, args: [hush-argument], env: [{name: KEY, value: hush-value}, {name: POOL, value: main}], \
        livenessProbe: {exec: {command: [hush-probe]}}, readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: hush-header}]}}}]";
    let mut daemon = workload("DaemonSet", "agent", None, secretive);
    daemon["spec"].as_object_mut().unwrap().remove("replicas");
    let mut job = pod("", secretive);
    job["spec"]["restartPolicy"] = "Never".into();
    let cron = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
        "spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": job["spec"]}}}}});
    let mut web = workload("Deployment", "web", Some(6), secretive);
    web["metadata"]["annotations"] =
        json!({"kubernetes.io/change-cause": "kubectl set env KEY=hush-cause"});
    web["metadata"]["labels"] = json!({"command": "kept", "env": "kept"});
    let mut db = workload("StatefulSet", "db", Some(2), secretive);
    db["spec"]["serviceName"] = "db".into();
    let objects = [web, db, daemon, cron];
    plane
        .kubectl("apply -n shop -f -", &stored::list(&objects))
        .success();
    until("all run, and are counted", || {
        let pods = plane.list(PODS);
        pods.iter().for_each(|pod| plane.play_kubelet(pod));
        pods.iter()
            .filter(|pod| pod["status"]["phase"] == "Running")
            .count()
            == 13
    });
    let bind = "create clusterrolebinding reads --clusterrole podberth-reader --serviceaccount default:reader";
    for arguments in ["create serviceaccount reader", bind] {
        plane.kubectl(arguments, "").success();
    }
    let token = plane.kubectl("create token reader", "").success();
    let cluster = json!({"server": format!("https://{}", plane.client.address), "certificate-authority": plane.ca_path});
    let reader = plane.scratch.write(
        "reader",
        kubeconfig(&cluster, &json!({"token": token.trim()})),
    );
    Some((plane, reader))
}

#[test]
fn a_healthy_cluster_passes_for_a_reader_and_a_snapshot_gives_the_same_reports_with_no_secret() {
    let Some((mut plane, reader)) = healthy_cluster() else {
        return;
    };
    let live =
        |arguments: &[&str]| podberth(arguments.iter().chain(&["--kubeconfig", &reader]), "");
    // The workloads' statuses follow their pods by a moment.
    until("nothing is stuck", || {
        live(&["pending", "-A"]).code == Some(0)
    });
    for question in [
        &["pending", "-A"][..],
        &["plan", "-A"],
        &["plan", "--drain=spare"],
        &["explain", "-nshop", "deploy/web"],
    ] {
        let report = live(&[question, &["-ojson"]].concat()).exits(0).json();
        assert_eq!(report["notJudged"], json!([]), "{question:?}");
    }

    let large = workload("Deployment", "large", Some(4), &asking(60));
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: large}}}}";
    plane
        .kubectl("apply -n shop -f -", &stored::list(&[large, yaml(budget)]))
        .success();
    let pods = plane.scheduled("shop", 15);
    let bound = pods
        .iter()
        .find(|it| it["status"]["phase"] == "Pending" && it["spec"]["nodeName"].is_string());
    let bound = &bound.unwrap()["metadata"];
    let event = json!({"metadata": {"name": "mount"}, "type": "Warning", "reason": "FailedMount", "message": "secret \"tls\" not found",
        "involvedObject": {"kind": "Pod", "namespace": "shop", "name": bound["name"], "uid": bound["uid"]}});
    plane.must("POST", "/api/v1/namespaces/shop/events", &event);
    plane.stop_controllers();
    let causes = live(&["pending", "-A", "-ojson"]).exits(1).json();
    let causes: Vec<&Value> = items(&causes["stuck"])
        .iter()
        .map(|it| &it["cause"])
        .collect();
    assert_eq!(causes, ["room", "starting"]);

    let snapshot = live(&["snapshot"]).exits(0);
    assert_has(
        plane.kubectl("get -A -o json deploy", "").success(),
        "hush-value",
    );
    assert!(!snapshot.stdout.contains("hush-"), "{}", snapshot.stdout);
    assert_has(&snapshot.stdout, r#""command":"kept""#);
    let manifest = plane.scratch.write(
        "new.json",
        workload("Deployment", "new", Some(2), &asking(30)).to_string(),
    );
    let path = plane.scratch.write("snapshot.json", &snapshot.stdout);
    let sorted = plane
        .scratch
        .write("sorted.json", format!("\u{feff}{:#}", snapshot.json()));
    for question in [
        &["pending", "-A"][..],
        &["pending", "-nshop"],
        &["plan", "-A"],
        &["plan", "-nshop"],
        &["plan", "--drain=a"],
        &["plan", "-nshop", &manifest],
        &["plan", "-nshpo", &manifest],
        &["explain", "-nshop", "deploy/large"],
        &["explain", "node/a"],
    ] {
        for format in ["-otext", "-ojson"] {
            let expected = live(&[question, &[format]].concat());
            assert_ne!(expected.code, Some(2), "{expected:?}");
            let mut sources = vec![(format!("--objects={path}"), "")];
            // `explain` shows a pod's keys in their order.
            if question[0] != "explain" {
                sources.push((format!("--objects={sorted}"), ""));
            }
            if question.len() == 2 && question[0] != "explain" {
                sources.extend([(path.clone(), ""), ("-".to_owned(), &*snapshot.stdout)]);
            }
            for (source, stdin) in sources {
                // With no flag to say so, an empty pipe is not taken to mean the cluster.
                if question == ["plan", "-nshop"] && source.starts_with("--") {
                    continue;
                }
                let output = podberth(question.iter().chain(&[format, &source]), stdin);
                assert_eq!(
                    (output.code, &output.stdout),
                    (expected.code, &expected.stdout),
                    "{question:?} {source} {}",
                    output.stderr
                );
            }
        }
    }
    assert_has(
        live(&["plan", "-nshpo", &manifest]).exits(1).stdout,
        "there is no namespace \"shpo\"",
    );

    let mut role = plane.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/podberth-reader");
    role["rules"]
        .as_array_mut()
        .unwrap()
        .retain(|rule| rule["apiGroups"][0] != "apps");
    plane.must(
        "PUT",
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/podberth-reader",
        &role,
    );
    let partial = eventually("the right is gone", || {
        Some(live(&["snapshot"])).filter(|it| it.code == Some(1))
    });
    let partial = plane.scratch.write("partial.json", partial.stdout);
    for output in [
        live(&["pending", "-npodberth"]),
        podberth(["pending", "-npodberth", &partial], ""),
        live(&[
            "rebalance",
            "-A",
            "--policy=manifests/recipes/split-spot.yaml",
        ]),
    ] {
        assert_has(output.exits(1).stdout.to_lowercase(), "not all was judged");
    }
}
