use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, runs_at_least, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

const NODES: [&str; 9] = [
    "{labels: {}, spec: {}}",
    "{labels: {a: '1'}, spec: {}}",
    "{labels: {a: '5', b: x}, spec: {}}",
    "{labels: {a: '1'}, spec: {taints: [{key: t, value: '1', effect: NoSchedule}]}}",
    "{labels: {b: x}, spec: {taints: [{key: t, value: '2', effect: NoExecute}]}}",
    "{labels: {a: x}, spec: {taints: [{key: t, effect: PreferNoSchedule}]}}",
    "{labels: {a: '5'}, spec: {taints: [{key: t, value: '1', effect: NoSchedule}, {key: u, effect: NoSchedule}]}}",
    "{labels: {a: '1'}, spec: {unschedulable: true}}",
    "{labels: {a: ''}, spec: {}}",
];
const TOLERATIONS: [&str; 5] = [
    "",
    "{operator: Exists}",
    "{key: t, value: '1'}",
    "{key: t, operator: Exists, effect: NoSchedule}",
    "{key: t, value: '2', effect: NoExecute}",
];
const TERMS: [&str; 6] = [
    "{matchExpressions: [{key: a, operator: In, values: ['1', '']}]}",
    "{matchExpressions: [{key: a, operator: NotIn, values: ['1']}]}",
    "{matchExpressions: [{key: a, operator: Gt, values: ['2']}]}, {matchExpressions: [{key: a, operator: DoesNotExist}]}",
    "{matchExpressions: [{key: a, operator: Lt, values: ['9']}, {key: b, operator: Exists}]}, {}",
    "{matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]}",
    "{}",
];

#[test]
fn explain_agrees_with_the_scheduler() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    for (index, mut node) in NODES.map(yaml).into_iter().enumerate() {
        node["labels"]["name"] = format!("n{index}").into();
        plane.node(&format!("n{index}"), &node["labels"], &node["spec"]);
    }
    let required = |terms| {
        format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}}}}}"
        )
    };
    let specs = TOLERATIONS.iter().flat_map(|toleration| {
        TERMS.map(|terms| format!("tolerations: [{toleration}], {}", required(terms)))
    });
    let pods: Vec<Value> = specs.map(|spec| pod("p", &spec)).collect();
    let rules = plane.scratch.write("policy.yaml", policy(&format!("[{{when: {{pod: {{tolerationKeys: [t]}}}}, then: {{{}}}}}]", required("{matchExpressions: [{key: b, operator: DoesNotExist}]}, {matchExpressions: [{key: a, operator: In, values: ['5']}]}"))));
    let webhook = Webhook::start(&["--policy", &rules]);
    plane.register(&webhook.client.address, &webhook.ca);
    let explained = podberth(
        [
            "explain",
            "-ojson",
            "--policy",
            &rules,
            "--kubeconfig",
            &plane.kubeconfig,
        ],
        json!(pods).to_string(),
    )
    .exits(1)
    .json();

    // One pod for each pair, held to its node by a selector.
    for (index, node) in
        (0..pods.len()).flat_map(|index| (0..NODES.len()).map(move |node| (index, node)))
    {
        let mut pod = pods[index].clone();
        (pod["metadata"]["name"], pod["spec"]["nodeSelector"]) = (
            format!("{index}-n{node}").into(),
            json!({"name": format!("n{node}")}),
        );
        plane.must("POST", "/api/v1/namespaces/default/pods", &pod);
    }
    let scheduled = plane.scheduled("default", 270);
    for pod in &scheduled {
        let (index, node) = text(&pod["metadata"]["name"]).split_once('-').unwrap();
        let pools = items(&explained["pods"][index.parse::<usize>().unwrap()]["pools"]);
        let pool = pools
            .iter()
            .find(|pool| items(&pool["nodes"]).contains(&node.into()))
            .unwrap();
        assert_eq!(
            pool["after"],
            pod["spec"]["nodeName"] == node,
            "{pool}\n{}",
            pod["spec"]
        );
    }
    assert!(
        (50..220).contains(
            &scheduled
                .iter()
                .filter(|pod| pod["spec"]["nodeName"].is_string())
                .count()
        )
    );
}

#[test]
fn plan_and_explain_read_a_live_cluster() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    plane.node("one", &json!({"pool": "a"}), &json!({}));
    plane.node("two", &json!({"pool": "b"}), &json!({}));
    let deploy = |name, replicas, spec| {
        plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &workload("Deployment", name, Some(replicas), spec),
        )
    };
    deploy("early", 2, "");
    plane.scheduled("default", 2);
    let selecting = |pool: &str| {
        plane.scratch.write(&format!("{pool}.yaml"), policy(&format!("[{{name: pool, when: {{owner: {{kinds: [Deployment]}}}}, then: {{nodeSelector: {{pool: {pool}}}}}}}]")))
    };
    let [old, new, nowhere] = ["a", "b", "c"].map(selecting);
    let webhook = Webhook::start(&[
        "--policy",
        &old,
        "--kubeconfig",
        &plane.service_account(&["owners"]),
    ]);
    plane.register(&webhook.client.address, &webhook.ca);
    deploy("placed", 3, "");
    deploy("wishing", 1, "nodeSelector: {pool: b}");
    plane.scheduled("default", 6);

    // Through an exec plugin, found by KUBECONFIG.
    let credential = json!({"kind": "ExecCredential", "status": {"token": yaml(&read(&plane.kubeconfig))["users"][0]["user"]["token"]}});
    let cluster = json!({"server": format!("https://{}", plane.client.address), "certificate-authority": plane.ca_path});
    let config = plane.scratch.write(
        "exec.kubeconfig",
        kubeconfig(
            &cluster,
            &json!({"exec": {"command": "echo", "args": [credential.to_string()]}}),
        ),
    );
    let live = |arguments: &[&str]| run(command().env("KUBECONFIG", &config).args(arguments), "");
    let totals = |changed, no_node, unchanged, must_move| json!({"pods": 6, "changed": changed, "denied": 0, "noNode": no_node, "unchanged": unchanged, "finished": 0, "noRoom": 0, "atRisk": 0, "preempts": 0, "unplaced": 2, "mustMove": must_move});
    // The scheduler chose for the pods that are older than the rule.
    let astray = plane
        .scheduled("default", 6)
        .iter()
        .filter(|pod| {
            pod["metadata"]["labels"]["app"] == "early" && pod["spec"]["nodeName"] == "two"
        })
        .count();
    assert_eq!(
        live(&["plan", "-A", "-ojson", "--policy", &old])
            .exits(1)
            .json()["totals"],
        totals(2, 0, 4, astray)
    );
    assert_eq!(
        live(&[
            "plan",
            "-A",
            "-ojson",
            "--fail-on=changed",
            "--policy",
            &old,
            "--against",
            &old
        ])
        .exits(0)
        .json()["totals"],
        totals(0, 0, 6, astray)
    );
    assert_eq!(
        live(&[
            "plan",
            "-A",
            "-ojson",
            "--policy",
            &nowhere,
            "--against",
            &old
        ])
        .exits(1)
        .json()["totals"],
        totals(0, 5, 1, 5)
    );
    let moved = live(&["plan", "-A", "--policy", &new, "--against", &old])
        .exits(1)
        .stdout;
    assert_has(
        &moved,
        "Deployment default/placed: 3 pods would change (3 must move)\n  - nodeSelector pool=a\n  + nodeSelector pool=b\n",
    );
    let dump = plane
        .kubectl("get pods,nodes,deployments,replicasets -A -o json", "")
        .success();
    assert_eq!(
        podberth(["plan", "--policy", &new, "--against", &old], dump).stdout,
        moved
    );
    assert_has(
        live(&[
            "explain",
            "--policy",
            &new,
            "deploy/placed",
            "-n",
            "default",
        ])
        .success(),
        "1 of 2 can take it",
    );
}

/// The API server rewrites such terms after admission.
#[test]
fn label_keys_on_a_stored_pod_are_no_drift() {
    if !runs_at_least(31) {
        return;
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let rules = policy(
        "
- then:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: a, labelSelector: {}, mismatchLabelKeys: [app]}
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          podAffinityTerm:
            topologyKey: b
            labelSelector: {matchExpressions: [{key: tier, operator: Exists}]}
            matchLabelKeys: [app]",
    );
    let rules = plane.scratch.write("policy.yaml", rules);
    let mut pod = pod("p", "");
    pod["metadata"]["labels"] = json!({"app": "web"});
    plane.apply(&podberth(["mutate", "--policy", &rules], pod.to_string()).success());
    assert_has(
        plane.get("/api/v1/namespaces/default/pods/p")["spec"].to_string(),
        "NotIn",
    );
    let planned = podberth(
        [
            "plan",
            "-ojson",
            "--fail-on=changed,unplaced",
            "--policy",
            &rules,
            "--kubeconfig",
            &plane.kubeconfig,
        ],
        "",
    );
    assert_eq!(planned.exits(0).json()["totals"]["unchanged"], 1);
}
