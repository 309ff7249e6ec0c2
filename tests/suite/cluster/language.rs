//! What the policy language assumes of the API server.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

#[test]
fn a_piece_of_a_pod_loads_exactly_when_the_api_server_accepts_it() {
    if !control_plane::runs_at_least(31) {
        return;
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let anti = |term| {
        format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: z, {term}}}]}}}}"
        )
    };
    let nodes = |part| format!("affinity: {{nodeAffinity: {{{part}}}}}");
    let spread = |rest| {
        format!(
            "topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, {rest}}}]"
        )
    };
    let crew = "labelSelector: {matchExpressions: [{key: crew, operator: Exists}]}";
    let odd = "matchExpressions: [{key: a, operator: In, values: ['a b']}]";
    for piece in [
        anti(format!("mismatchLabelKeys: [crew], {crew}")),
        anti(format!("mismatchLabelKeys: [crew, crew], {crew}")),
        anti(format!("matchLabelKeys: [crew], {crew}")),
        anti("matchLabelKeys: [crew], mismatchLabelKeys: [crew], labelSelector: {}".to_owned()),
        anti("mismatchLabelKeys: [crew]".to_owned()),
        anti("labelSelector: null, namespaces: null, matchLabelKeys: []".to_owned()),
        nodes(format!(
            "preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 1, preference: {{{odd}}}}}, {{weight: 2}}]"
        )),
        nodes(format!(
            "requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{{{odd}}}]}}"
        )),
        nodes("requiredDuringSchedulingIgnoredDuringExecution: null".to_owned()),
        spread("topologyKey: 'not a key'"),
        spread("topologyKey: ''"),
        spread("topologyKey: z, minDomains: 2"),
        spread("topologyKey: z, minDomains: null, nodeTaintsPolicy: null"),
        "tolerations: [{key: a, value: null, effect: null, tolerationSeconds: null}]".to_owned(),
        "tolerations: [{key: a, value: '-1'}]".to_owned(),
        "env: [{name: '1st name:x', value: null}, {name: A}, {name: A, value: b}]".to_owned(),
        "env: [{name: 'a=b'}]".to_owned(),
    ] {
        let spec = if piece.starts_with("env") {
            format!("containers: [{{name: a, image: a, {piece}}}]")
        } else {
            piece.clone()
        };
        let mut pod = pod("p", &spec);
        pod["metadata"]["labels"] = json!({"crew": "a"});
        let (real, loaded) = (
            plane.dry_run("default", &pod),
            podberth(["check", "-"], policy(&format!("[{{then: {{{piece}}}}}]"))),
        );
        assert_eq!(
            real.is_ok(),
            loaded.code == Some(0),
            "{piece}\n{:?}\n{}",
            real.err(),
            loaded.stderr
        );
    }

    let schemas = plane.get("/openapi/v3/api/v1")["components"]["schemas"].take();
    let mut paths = BTreeSet::new();
    leaves(
        &schemas,
        &schemas["io.k8s.api.core.v1.PodSpec"],
        "spec",
        &mut paths,
    );
    let rules: Value = paths
        .iter()
        .map(|path| json!({"when": {"pod": {"fields": {path: "*"}}}, "then": {"warn": "x"}}))
        .collect();
    assert!(paths.len() > 500);
    podberth(["check", "--strict", "-"], policy(&rules.to_string())).success();
}

fn leaves(schemas: &Value, schema: &Value, path: &str, paths: &mut BTreeSet<String>) {
    if let Some(name) = schema["allOf"][0]["$ref"]
        .as_str()
        .or(schema["$ref"].as_str())
    {
        leaves(
            schemas,
            &schemas[name.rsplit('/').next().unwrap()],
            path,
            paths,
        );
    } else if schema["items"].is_object() {
        leaves(schemas, &schema["items"], &format!("{path}.*"), paths);
    } else if let Some(fields) = schema["properties"].as_object() {
        for (name, field) in fields {
            leaves(schemas, field, &format!("{path}.{name}"), paths);
        }
    } else {
        paths.insert(path.to_owned());
    }
}

#[test]
fn the_shipped_registrations_judge_subresources_and_warn_of_workloads() {
    if !control_plane::runs_at_least(33) {
        return;
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let rules = policy(
        "
  - {name: images, when: {pod: {images: bad}}, then: {deny: no}}
  - {name: size, when: {resources: {cpu: {above: 4}}}, then: {deny: no}}
  - {name: by-owner, when: {owner: {labels: own}}, then: {dedicate: {key: t, value: a}}}",
    );
    let rules = plane.scratch.write("policy.yaml", rules);
    let webhook = Webhook::start(&["--policy", &rules, "--kubeconfig", &plane.kubeconfig]);
    let needed = podberth(["check", &rules], "").success();
    assert_has(&needed, "pods/ephemeralcontainers  UPDATE");
    assert_has(&needed, "pods/resize");

    let mut shipped = plane
        .render(&["workloads"])
        .into_iter()
        .find(|it| it["kind"] == "ValidatingWebhookConfiguration")
        .unwrap();
    for hook in shipped["webhooks"].as_array_mut().unwrap() {
        hook["clientConfig"] = json!({"url": format!("https://{}/validate", webhook.client.address), "caBundle": STANDARD.encode(&webhook.ca)});
    }
    plane.apply(&shipped.to_string());
    let containers = |image, cpu| {
        format!(
            "containers: [{{name: a, image: {image}, resources: {{requests: {{cpu: {cpu}}}}}}}]"
        )
    };
    until("it is called", || {
        plane
            .dry_run("default", &pod("p", &containers("bad", 1)))
            .is_err()
    });
    plane.apply(&pod("p", &containers("good", 1)).to_string());
    assert_has(
        plane
            .kubectl("debug p --image bad --profile general", "")
            .exits(1)
            .stderr,
        "rule images",
    );
    plane
        .kubectl("debug p --image good --profile general", "")
        .success();
    let resize = |cpu| {
        plane.kubectl(&format!(r#"patch pod p --subresource resize -p {{"spec":{{"containers":[{{"name":"a","resources":{{"requests":{{"cpu":{cpu}}}}}}}]}}}}"#), "")
    };
    assert_has(resize(8).exits(1).stderr, "rule size");
    resize(2).success();

    let warnings = |object: &Value| {
        plane
            .kubectl("apply -f -", &object.to_string())
            .exits(0)
            .stderr
    };
    let mut bad = workload("Deployment", "web", Some(1), &containers("bad", 1));
    assert_has(
        warnings(&bad),
        "Warning: its pods would be denied: rule images",
    );
    bad["spec"]["replicas"] = 2.into();
    assert_eq!(warnings(&bad), "");
    assert_eq!(warnings(&workload("StatefulSet", "fine", Some(1), "")), "");
    assert_has(
        plane
            .kubectl("create cronjob c --image bad --schedule @daily", "")
            .exits(0)
            .stderr,
        "would be denied",
    );
    let mut daemon = workload("DaemonSet", "agent", None, "");
    daemon["spec"].as_object_mut().unwrap().remove("replicas");
    daemon["metadata"]["labels"] = json!({"own": ""});
    assert_has(
        warnings(&daemon),
        "its template, which lacks toleration t=a and nodeSelector t=a",
    );

    // As kubectl prints it, among the namespace's other ConfigMaps.
    plane
        .kubectl(&format!("create configmap rules --from-file {rules}"), "")
        .success();
    plane
        .kubectl("create configmap other --from-literal a=b", "")
        .success();
    for what in [
        "get configmaps -o yaml",
        "get configmap rules -o json",
        "get --raw /api/v1/namespaces/default/configmaps",
    ] {
        assert_eq!(
            podberth(["check", "-"], plane.kubectl(what, "").success()).success(),
            needed
        );
    }
}
