//! `plan` and `pending` on files that describe a cluster in use.

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::*;

/// Two nodes of 4 CPUs, each with 1 CPU left.
fn cluster(more: &[&str]) -> String {
    let mut objects = vec!["{kind: Namespace, metadata: {name: default}}".to_owned()];
    for name in ["a", "b"] {
        objects.push(format!(
            "{{kind: Node, metadata: {{name: {name}, labels: {{pool: main, kubernetes.io/hostname: {name}}}}}, \
             status: {{allocatable: {{cpu: 4, memory: 8Gi, pods: 110, example.com/fpga: 1}}}}}}"
        ));
        objects.push(format!(
            "{{kind: Pod, metadata: {{name: on-{name}, namespace: other}}, status: {{phase: Running}}, \
             spec: {{nodeName: {name}, containers: [{{name: c, image: i, resources: {{requests: {{cpu: 3}}}}}}]}}}}"
        ));
    }
    objects.extend(more.iter().map(|object| (*object).to_owned()));
    objects.join("\n---\n")
}

fn deployment(name: &str, replicas: usize, cpu: &str) -> Value {
    let spec =
        format!("containers: [{{name: c, image: i, resources: {{requests: {{cpu: {cpu}}}}}}}]");
    workload("Deployment", name, Some(replicas), &spec)
}

fn plan(flags: &[&str], objects: &str, input: impl ToString) -> Output {
    let scratch = Scratch::new();
    let objects = scratch.write("objects.yaml", objects);
    let common = [
        "plan",
        "--policy=manifests/policy.yaml",
        "--objects",
        &objects,
    ];
    podberth(common.iter().chain(flags), input.to_string())
}

#[test]
fn pods_beyond_the_free_room_are_counted_unless_the_pool_can_grow() {
    let web = deployment("web", 5, "500m");
    let report = plan(&["-ojson"], &cluster(&[]), &web).exits(1).json();
    assert_eq!(
        [
            &report["workloads"][0]["noRoom"],
            &report["totals"]["noRoom"]
        ],
        [1, 1]
    );
    plan(&["--fail-on=noRoom"], &cluster(&[]), &web).exits(1);
    plan(
        &["--fail-on=noRoom,atRisk,notJudged"],
        &cluster(&[]),
        deployment("web", 4, "500m"),
    )
    .exits(0);
    let growing = plan(
        &["-ojson", "--fail-on=noRoom", "--autoscaled=pool=main"],
        &cluster(&[]),
        &web,
    );
    assert_eq!(
        items(&growing.exits(0).json()["workloads"][0]["launches"]).len(),
        1
    );
}

#[test]
fn a_mix_that_fits_only_in_some_orders_is_at_risk() {
    let mix = format!(
        "{}\n{}",
        deployment("large", 1, "1"),
        deployment("small", 2, "500m")
    );
    let totals = plan(&["-ojson"], &cluster(&[]), mix).json()["totals"].take();
    assert!(
        totals["noRoom"].as_u64().unwrap() + totals["atRisk"].as_u64().unwrap() >= 1,
        "{totals}"
    );
}

#[test]
fn quotas_and_limit_ranges_refuse_what_the_api_server_would() {
    let quota = "{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 2}}}";
    let report = plan(
        &["-ojson"],
        &cluster(&[quota]),
        deployment("web", 3, "100m"),
    )
    .json();
    assert_eq!(
        [&report["totals"]["denied"], &report["totals"]["unchanged"]],
        [1, 2]
    );
    let range = "{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}, min: {cpu: 200m}}]}}";
    let refused = plan(
        &["-ojson"],
        &cluster(&[range]),
        deployment("web", 1, "100m"),
    )
    .json();
    assert_eq!(refused["totals"]["denied"], 1);
    let defaulted = plan(
        &["-ojson"],
        &cluster(&[range]),
        workload("Deployment", "web", Some(3), ""),
    )
    .json();
    assert_eq!(defaulted["totals"]["noRoom"], 1);
}

#[test]
fn a_drain_names_what_stays_down_what_blocks_it_and_what_is_lost() {
    let drain = |node: &str| {
        podberth(
            [
                "plan",
                "-ojson",
                "--drain",
                node,
                "testdata/sample/busy.yaml",
            ],
            "",
        )
    };
    let report = drain("main-1").exits(1).json();
    assert_eq!(report["totals"]["noRoom"], 1);
    assert_eq!(
        [&report["totals"]["pods"], &report["totals"]["atRisk"]],
        [2, 0]
    );
    assert_has(report["drain"]["blocked"].to_string(), "web");
    assert_has(report["drain"]["lost"].to_string(), "debug");
    assert_eq!(
        drain("capacity=spot").exits(0).json()["drain"]["nodes"],
        json!(["spot-1"])
    );
    assert_has(drain("main-3").exits(2).stderr, "main-3");
}

#[test]
fn many_workloads_with_one_finding_share_an_entry_and_no_line_is_long() {
    let many: String = (0..40)
        .map(|number| format!("{}\n", deployment(&format!("a-long-name-{number}"), 1, "9")))
        .collect();
    let folded = plan(&[], &cluster(&[]), &many).stdout;
    let full = plan(&["--full"], &cluster(&[]), &many).stdout;
    assert!(folded.lines().count() < 20, "{folded}");
    assert_eq!(full.matches("a-long-name-").count(), 40);
    assert!(
        folded
            .lines()
            .chain(full.lines())
            .all(|line| line.chars().count() <= 120)
    );
}

#[test]
fn check_refuses_a_fallback_to_nowhere_and_one_that_circles() {
    for (first, second, cause) in [
        ("c", "a", "\"c\""),
        ("b", "a", "circle"),
        ("a", "a", "circle"),
    ] {
        let pools = format!(
            "{{name: a, percent: 50, nodeSelector: {{p: a}}, fallback: {{to: {first}}}}}, {{name: b, nodeSelector: {{p: b}}, fallback: {{to: {second}}}}}"
        );
        let refused = podberth(
            ["check", "-"],
            policy(&format!("[{{then: {{split: [{pools}]}}}}]")),
        );
        assert_has(refused.exits(2).stderr, cause);
    }
}

#[test]
fn a_plain_map_of_labels_is_a_selector() {
    let rules = policy("[{when: {pod: {labels: {app: web}}}, then: {nodeSelector: {pool: main}}}]");
    let scratch = Scratch::new();
    let both = format!(
        "{}\n{}",
        deployment("web", 2, "0"),
        deployment("api", 1, "0")
    );
    let report = podberth(
        [
            "plan",
            "-ojson",
            "--offline",
            "--policy",
            &scratch.write("p.yaml", rules),
        ],
        both,
    )
    .json();
    assert_eq!(
        [&report["totals"]["changed"], &report["totals"]["unchanged"]],
        [2, 1]
    );
}
