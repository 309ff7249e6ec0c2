//! `plan`, `explain` and `mutate` on files: what cannot be tried on a control plane, and the reports.

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::mock_api::{MockApi, reply};
use crate::support::*;

const NODE: &str = "{kind: PodList, items: []}\n---\n{kind: Node, metadata: {name: n, labels: {pool: main}}, status: {allocatable: {cpu: 4, memory: 8Gi}}}";

/// With one rule that has these actions.
fn with_rule(arguments: &[&str], rule: &str, objects: &str, input: impl ToString) -> Output {
    let scratch = Scratch::new();
    let flags = [
        "--policy",
        &scratch.write("p.yaml", policy(&format!("[{{name: r, {rule}}}]"))),
        "--objects",
        &scratch.write("o.yaml", objects),
    ];
    podberth(arguments.iter().chain(&flags), input.to_string())
}

#[test]
fn a_pool_at_zero_may_launch_a_node_by_its_autoscalers_own_rules() {
    let groups = format!("{NODE}
---
{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: k}}, spec: {{template: {{metadata: {{labels: {{pool: k}}}}, spec: {{
  taints: [{{key: t, effect: NoSchedule}}], startupTaints: [{{key: s, effect: NoSchedule}}],
  requirements: [{{key: kubernetes.io/arch, operator: In, values: [arm64]}}, {{key: team, operator: Exists}}, {{key: size, operator: Gte, values: ['4']}}]}}}}}}}}
---
{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: static}}, spec: {{replicas: 0, template: {{metadata: {{labels: {{pool: static}}}}}}}}}}
---
{{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {{name: m, annotations: {{
  cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: '0', cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: '3',
  capacity.cluster-autoscaler.kubernetes.io/cpu: '8', capacity.cluster-autoscaler.kubernetes.io/memory: 8Gi,
  capacity.cluster-autoscaler.kubernetes.io/labels: pool=m, capacity.cluster-autoscaler.kubernetes.io/taints: 't=1:NoSchedule'}}}}}}");
    for (selector, tolerated, cpu, launches) in [
        ("pool: k", "t", 64, json!(["NodePool/k"])),
        ("pool: k", "other", 1, json!(null)),
        (
            "pool: k, team: any, size: '4', topology.kubernetes.io/zone: z",
            "t",
            1,
            json!(["NodePool/k"]),
        ),
        ("pool: k, size: '3'", "t", 1, json!(null)),
        (
            "pool: k, beta.kubernetes.io/arch: amd64",
            "t",
            1,
            json!(null),
        ),
        ("pool: k, custom: a", "t", 1, json!(null)),
        ("pool: k, kubernetes.io/hostname: h", "t", 1, json!(null)),
        ("pool: static", "t", 1, json!(null)),
        ("pool: m", "t", 8, json!(["MachineDeployment/m"])),
        ("pool: m", "t", 9, json!(null)),
        (
            "pool: m, topology.kubernetes.io/zone: z",
            "t",
            1,
            json!(null),
        ),
    ] {
        let rule = format!(
            "then: {{nodeSelector: {{{selector}}}, tolerations: [{{key: {tolerated}, operator: Exists}}]}}"
        );
        let pod = pod(
            "p",
            &format!("containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]"),
        );
        let row = with_rule(&["plan", "-ojson"], &rule, &groups, pod).json()["workloads"][0].take();
        assert_eq!(
            (&row["launches"], row["outcome"] == "noNode"),
            (&launches, launches.is_null()),
            "{selector}"
        );
    }
    with_rule(
        &["check", "--strict"],
        "then: {nodeSelector: {pool: k}, tolerations: [{key: t}]}",
        &groups,
        "",
    )
    .exits(0);
    with_rule(
        &["check", "--strict"],
        "then: {nodeSelector: {pool: typo}}",
        &groups,
        "",
    )
    .exits(1);
}

#[test]
fn nothing_passes_in_silence() {
    let ray = "{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: r}, spec: {groups: [{template: {spec: {containers: [{}]}}}]}}";
    let hashed = "then: {annotations: {a: \"$(pod.labels['pod-template-hash'])\"}}";
    let web = workload("Deployment", "web", Some(1), "").to_string();
    for (rule, input, reason) in [
        ("then: {}", ray.to_owned(), "its own controller"),
        // An unknown kind may hold its pods anywhere, as OpenShift's Template does.
        (
            "then: {}",
            format!("{{apiVersion: v1, kind: Ｌist, items: [{web}]}}"),
            "its own controller",
        ),
        (
            "then: {}",
            format!("{{apiVersion: template.openshift.io/v1, kind: Template, objects: [{web}]}}"),
            "its own controller",
        ),
        (hashed, web.clone(), "only its controller will know"),
        (
            "then: {priorityClassName: p}",
            web.clone(),
            "PriorityClass \"p\"",
        ),
        (
            "then: {}",
            web.replace("\"replicas\":1", "\"replicas\":\"6\""),
            "its replicas is not written as a count",
        ),
        ("then: {schedulerName: s}", web.clone(), "scheduler \"s\""),
        (
            "then: {}",
            pod(
                "p",
                "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]",
            )
            .to_string(),
            "its volumes",
        ),
    ] {
        let report = with_rule(
            &["plan", "-ojson", "--fail-on=notJudged"],
            rule,
            NODE,
            input,
        )
        .exits(1)
        .json();
        assert_has(text(&report["notJudged"][0]["reason"]), reason);
    }
    with_rule(
        &["plan", "--fail-on=notJudged,denied,noNode"],
        "then: {labels: {a: b}}",
        NODE,
        &web,
    )
    .exits(0);
    assert_has(
        with_rule(&["plan", "--fail-on=nonode"], "then: {}", NODE, &web)
            .exits(2)
            .stderr,
        "did you mean \"noNode\"",
    );
    let audited = with_rule(
        &["plan", "-ojson"],
        "mode: audit, then: {nodeSelector: {pool: spot}}",
        NODE,
        &web,
    )
    .exits(0)
    .json();
    assert_eq!(
        audited["workloads"][0]["audited"][1],
        "rule r (audit) + nodeSelector pool=spot"
    );
}

#[test]
fn mutate_leaves_a_template_that_cannot_say_what_the_policy_does() {
    for (kind, rule, why) in [
        (
            "Deployment",
            "then: {labels: {a: \"$(pod.labels['pod-template-hash'])\"}}",
            "its label a=... takes a value",
        ),
        (
            "StatefulSet",
            "when: {pod: {labels: apps.kubernetes.io/pod-index=0}}, then: {nodeSelector: {a: b}}",
            "pod 1 differs from the first in nodeSelector a=b",
        ),
        (
            "Deployment",
            "then: {split: [{name: a}, {name: b}]}",
            "a template cannot do",
        ),
    ] {
        let object = workload(kind, "w", Some(1), "");
        let output = with_rule(&["mutate", "-ojson"], rule, NODE, &object).exits(1);
        assert_eq!(output.json(), object);
        assert_has(output.stderr, why);
    }
    with_rule(
        &["mutate"],
        "then: {labels: {bytes: '10000000000'}}",
        NODE,
        workload("Deployment", "w", None, ""),
    )
    .exits(0);
}

#[test]
fn reports_show_the_load_and_keep_text_as_text() {
    let hungry = workload(
        "Deployment",
        "web",
        Some(3),
        "containers: [{resources: {requests: {cpu: 2}}}]",
    );
    let report = with_rule(
        &["plan"],
        "then: {nodeSelector: {pool: main}}",
        NODE,
        &hungry,
    )
    .stdout;
    assert_has(&report, "0 -> 6 / 4  0 -> 0 / 8Gi  [##########] 150% CPU");
    assert_has(
        &report,
        "the pods that fit only in the pool pool=main ask for 150% of the CPU there",
    );
    let small = NODE.replace("cpu: 4", "cpu: 2");
    let other = small.replace("name: n", "name: o").replace("main", "other");
    assert_has(
        with_rule(
            &["plan"],
            "when: {pod: {labels: a}}, then: {nodeSelector: {pool: main}}",
            &format!("{small}\n---\n{other}"),
            &hungry,
        )
        .stdout,
        "the pods ask for 150% of the CPU of all pools together",
    );
    assert_has(
        with_rule(
            &["plan", "-omarkdown"],
            "then: {deny: 'a | `b` @all'}",
            NODE,
            &hungry,
        )
        .stdout,
        "| **3 pods would be denied** | `rule r: a \\| 'b' @all` |",
    );
    let odd = workload("Deployment", "a; rm", None, "");
    assert!(
        with_rule(&["plan", "-orestart"], "then: {labels: {a: b}}", NODE, odd)
            .stdout
            .starts_with('#')
    );
    let case = "{name: 'a < \"b\"', pod: {spec: {}}, expect: {denied: true}}";
    assert_has(
        with_rule(&["test", "-ojunit", "-"], "then: {}", NODE, case)
            .exits(1)
            .stdout,
        "<testcase name=\"a &lt; &quot;b&quot;\"",
    );
    let pools: String = (0..3)
        .map(|n| format!("---\n{{kind: Node, metadata: {{name: n{n}, labels: {{pool: p{n}}}}}}}\n"))
        .collect();
    assert_has(
        with_rule(
            &["explain"],
            "then: {nodeSelector: {pool: x}}",
            &pools,
            pod("p", ""),
        )
        .stdout,
        "pool=p0 and 2 more  n0 and 2 more",
    );
}

#[test]
fn a_key_that_is_given_twice_means_what_it_does_to_kubectl_with_a_warning() {
    let thing = |spec: &str| {
        podberth(
            ["mutate", "-ojson", "--preset=lifespan"],
            format!("kind: Thing\nbase: &b {{a: merged}}\nspec:\n{spec}\n"),
        )
    };
    for (spec, value) in [
        ("  a: first\n  a: last", "last"),
        ("  a: own\n  <<: *b", "merged"),
    ] {
        let output = thing(spec).exits(0);
        assert_eq!(output.json()["spec"]["a"], value);
        assert_has(output.stderr, "kubectl");
    }
}

#[test]
fn a_list_outlasts_throttling_and_an_expired_token_and_counts_each_pod_once() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let api = MockApi::start(move |request| {
        let page = |names: &[&str], next: &str| {
            let pods: Value = names.iter().map(|name| pod(name, "")).collect();
            reply(
                200,
                &json!({"kind": "PodList", "metadata": {"continue": next}, "items": pods}),
            )
        };
        if !request.target().starts_with("/api/v1/pods") {
            return if request.target().contains("limit=") {
                page(&[], "")
            } else {
                reply(404, &json!({}))
            };
        }
        match calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            0..=4 => reply(429, &json!({})),
            5 => page(&["a", "b"], "more"),
            6 => reply(410, &json!({})),
            _ => page(&["a", "b", "c"], ""),
        }
    });
    let output = podberth(
        [
            "plan",
            "-ojson",
            "--preset=lifespan",
            "--kubeconfig",
            &api.kubeconfig,
        ],
        pod("piped", "").to_string(),
    );
    assert_eq!(output.json()["totals"]["pods"], 3);
    assert_has(output.stderr, "`-` reads the pipe");
}
