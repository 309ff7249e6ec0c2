//! What each exit status promises.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::mock_api::{MockApi, list, reply};
use crate::support::stored::{self, asking, deployment, node};
use crate::support::*;

fn cluster() -> Vec<Value> {
    let mut objects = vec![stored::namespace("shop"), node("a", 4), node("b", 4)];
    objects.extend(deployment("web", &asking(1), &["a", "b"]));
    objects
}

fn with_objects(arguments: &[&str], objects: &[Value], input: impl ToString) -> Output {
    let scratch = Scratch::new();
    let objects = format!(
        "--objects={}",
        scratch.write("objects.json", stored::list(objects))
    );
    podberth(arguments.iter().chain(&[&*objects]), input.to_string())
}

#[test]
fn no_command_passes_input_with_no_object_in_it() {
    for name in ["plan", "pending", "explain", "mutate", "review", "test"] {
        for input in [
            "",
            "\u{feff}\n",
            "# nothing\n---\n",
            "{kind: List, items: []}",
        ] {
            let output = with_objects(&[name, "--preset=lifespan", "-"], &cluster(), input);
            assert_eq!(
                (output.code, &*output.stdout),
                (Some(2), ""),
                "{name} {input:?}"
            );
        }
    }
}

#[test]
fn pending_refuses_a_namespace_that_the_files_do_not_have() {
    for (namespace, status) in [("-nshop", 0), ("-nshpo", 2)] {
        podberth(["pending", namespace], stored::list(&cluster())).exits(status);
    }
}

#[test]
fn an_empty_pipe_is_not_taken_to_mean_the_cluster() {
    let api = MockApi::start(|request| {
        if request.target().contains('?') {
            list(&[], "")
        } else {
            reply(404, &json!({}))
        }
    });
    let ask = |arguments: &[&str]| {
        run(
            command().env("KUBECONFIG", &api.kubeconfig).args(arguments),
            "",
        )
    };
    assert_has(
        ask(&["plan", "--fail-on=denied"]).exits(2).stderr,
        "an empty pipe",
    );
    assert_has(ask(&["check", "--strict"]).exits(2).stderr, "an empty pipe");
    ask(&["plan", "-A"]).exits(0);
    let mut unpiped = command();
    unpiped
        .env("KUBECONFIG", &api.kubeconfig)
        .arg("plan")
        .stdin(Stdio::null());
    assert!(unpiped.output().unwrap().status.success());
    for name in ["plan", "pending"] {
        let output = podberth([name, "-nshpo", "--kubeconfig", &api.kubeconfig], "");
        assert_has(output.exits(2).stderr, "there is no namespace \"shpo\"");
    }
}

#[test]
fn a_plan_opens_with_its_verdict_and_every_finding_counts_unless_others_are_named() {
    let new = |replicas, spec: &str| workload("Deployment", "new", Some(replicas), spec);
    for (namespace, manifest, verdict, finding) in [
        (
            "shop",
            new(2, &asking(3)),
            "All is well. 2 pods: 2 would run",
            None,
        ),
        (
            "shop",
            new(3, &asking(3)),
            "Not safe. 3 pods: 1 would have no room, 2 would run",
            Some("noRoom"),
        ),
        (
            "shop",
            new(1, &asking(5)),
            "Not safe. 1 pod: 1 would have no node",
            Some("noNode"),
        ),
        (
            "shop",
            new(1, "schedulerName: s"),
            "Not all was judged. 1 pod: 1 unchanged; 1 not judged",
            Some("notJudged"),
        ),
        (
            "shpo",
            new(1, ""),
            "Not all was judged. 1 pod: 1 unchanged; 1 not judged",
            Some("notJudged"),
        ),
    ] {
        let plan = |more: &[&str]| {
            with_objects(
                &[&["plan", "-n", namespace], more].concat(),
                &cluster(),
                &manifest,
            )
        };
        let report = plan(&[]).exits(finding.is_some().into()).stdout;
        assert_eq!(report.lines().next(), Some(verdict));
        assert_has(report, "No policy is named or installed");
        plan(&["--fail-on=stalls"]).exits(0);
        if let Some(finding) = finding {
            plan(&["--fail-on", finding]).exits(1);
        }
    }
}

#[test]
fn a_pod_that_only_moves_is_no_finding_and_one_that_preempts_is() {
    let report = with_objects(&["plan", "--drain=a"], &cluster(), "").success();
    assert!(
        report.starts_with(
            "All is well. Draining 1 node evicts 1 pod, of which 0 would not come back"
        )
    );
    assert!(!report.contains("shop/web"), "{report}");
    let mut objects = vec![node("a", 4), node("b", 4)];
    objects.extend(deployment("low", &asking(3), &["b"]));
    objects.extend(deployment(
        "high",
        &format!("priorityClassName: system-node-critical, {}", asking(3)),
        &["a"],
    ));
    assert_has(
        with_objects(&["plan", "--drain=a"], &objects, "")
            .exits(1)
            .stdout,
        "1 would preempt others",
    );
}

#[test]
fn an_unknown_kind_is_not_judged_unless_it_is_known_to_make_no_pods() {
    for (api_version, kind, could_make_pods) in [
        ("monitoring.coreos.com/v1", "Prometheus", true),
        ("rabbitmq.com/v1beta1", "RabbitmqCluster", true),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", true),
        ("apps.openshift.io/v1", "DeploymentConfig", true),
        ("serving.knative.dev/v1", "Service", true),
        ("jobset.x-k8s.io/v1alpha2", "JobSet", true),
        ("v1", "Service", false),
        ("autoscaling/v2", "HorizontalPodAutoscaler", false),
        ("networking.k8s.io/v1", "Ingress", false),
        ("monitoring.coreos.com/v1", "ServiceMonitor", false),
        ("cert-manager.io/v1", "Certificate", false),
        ("networking.istio.io/v1", "VirtualService", false),
        ("bitnami.com/v1alpha1", "SealedSecret", false),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        let report =
            with_objects(&["plan", "-ojson"], &cluster(), object).exits(could_make_pods.into());
        assert_eq!(
            items(&report.json()["notJudged"]).len(),
            usize::from(could_make_pods),
            "{kind}"
        );
    }
}

#[test]
fn mutate_does_not_vouch_for_a_namespace_that_it_does_not_know() {
    let scratch = Scratch::new();
    let rule = "[{when: {namespace: {labels: pool=spot}}, then: {nodeSelector: {pool: spot}}}]";
    let policy = scratch.write("policy.yaml", policy(rule));
    for (namespace, status) in [("shop", 0), ("shpo", 1)] {
        with_objects(
            &["mutate", "--policy", &policy, "-n", namespace],
            &cluster(),
            pod("p", ""),
        )
        .exits(status);
    }
}

#[test]
fn a_plan_works_through_a_proxy_that_passes_only_reads() {
    for status in [403, 404, 405, 501] {
        let api = MockApi::start(move |request| match request.target() {
            _ if !request.head.starts_with("GET ") => reply(status, &json!({})),
            target if target.starts_with("/api/v1/nodes?") => list(&[node("a", 4)], ""),
            target if target.starts_with("/api/v1/namespaces?") => {
                list(&[stored::namespace("shop")], "")
            }
            "/api/v1/namespaces/shop" => reply(200, &stored::namespace("shop")),
            target if target.contains('?') => list(&[], ""),
            _ => reply(404, &json!({})),
        });
        let manifest = workload("Deployment", "new", Some(2), &asking(1)).to_string();
        let arguments = ["plan", "-nshop", "--kubeconfig", &api.kubeconfig, "-"];
        assert_has(podberth(arguments, manifest).success(), "2 would run");
        assert_eq!(api.count("POST "), 1, "{status}");
    }
}
