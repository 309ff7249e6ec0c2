use serde_json::json;

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::mock_api::MockApi;
use crate::support::webhook::Webhook;
use crate::support::*;

#[test]
fn pods_are_placed_with_a_token_that_can_only_read_namespaces() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    let kubeconfig = plane.service_account(&[]);
    let by_owner = plane.scratch.write(
        "owner.yaml",
        policy("[{when: {pod: {labels: owned}, owner: {labels: a}}, then: {labels: {a: b}}}]"),
    );
    let start = |interval| {
        Webhook::start(&[
            "--preset=statcan",
            "--policy",
            &by_owner,
            "--kubeconfig",
            &kubeconfig,
            "--poll-interval",
            interval,
        ])
    };
    // This one never lists again, so only a direct read can find a new namespace.
    let (unpolled, polled) = (start("1h"), start("200ms"));
    plane.register(&unpolled.client.address, &unpolled.ca);
    let purpose = |purpose: &str| json!({"labels": {"namespace.statcan.gc.ca/purpose": purpose}});
    let placed =
        || plane.dry_run("team", &pod("p", "")).unwrap()["spec"]["tolerations"][2]["value"].take();
    plane.namespace("team", purpose("research"));
    assert_eq!(placed(), "research");

    plane.register(&polled.client.address, &polled.ca);
    until("the other replica is called", || {
        placed() == "research" && polled.metric("podberth_reviews_total") > 0.0
    });
    plane.must(
        "PATCH",
        "/api/v1/namespaces/team",
        &json!({"metadata": purpose("user")}),
    );
    let lists = polled.metric("podberth_api_requests_total");
    until("one whole poll has run since", || {
        polled.metric("podberth_api_requests_total") >= lists + 3.0
    });
    assert_eq!(placed(), "user");

    for (name, purpose, usage) in [
        ("a", "system", "general"),
        ("right", "user", "general"),
        ("z", "user", "gpu"),
    ] {
        let taints = [
            ("node.statcan.gc.ca/purpose", purpose),
            ("node.statcan.gc.ca/use", usage),
            ("data.statcan.gc.ca/classification", "unclassified"),
        ];
        plane.node(name, &json!({}), &json!({"taints": taints.map(|(key, value)| json!({"key": key, "value": value, "effect": "NoSchedule"}))}));
    }
    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/team/deployments",
        &workload("Deployment", "web", Some(6), ""),
    );
    until("every pod is on the right node", || {
        plane
            .scheduled("team", 6)
            .iter()
            .all(|pod| pod["spec"]["nodeName"] == "right")
    });

    let mut owned = pod("p", "");
    owned["metadata"]["labels"] = json!({"owned": ""});
    owned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1"}]);
    assert_has(
        plane.dry_run("team", &owned).unwrap_err(),
        "cannot get resource \"deployments\"",
    );
}

#[test]
fn an_api_server_that_dies_and_returns_needs_no_restart_of_ours() {
    let Some(mut plane) = ControlPlane::start() else {
        return;
    };
    plane.namespace("team", json!({"labels": {"pool": "a"}}));
    let (rules, kubeconfig) = (
        plane.scratch.write("p.yaml", pool_policy()),
        plane.service_account(&[]),
    );
    let flags = [
        "--policy",
        &rules,
        "--kubeconfig",
        &kubeconfig,
        "--poll-interval=200ms",
    ];
    let early = Webhook::start(&flags);

    plane.kill_api_server();
    let late = Webhook::spawn(command(), &flags, None);
    [&early, &late]
        .iter()
        .for_each(|webhook| drop(webhook.await_log("namespaces cannot be listed")));
    assert_eq!(early.pool("team"), "a");
    assert_eq!(
        early
            .post("/mutate", &review("unknown", &pod("p", "")))
            .status(),
        503
    );
    assert_eq!(
        [early.client.is_ready(), late.client.is_ready()],
        [true, false]
    );

    plane.start_api_server();
    plane.must(
        "PATCH",
        "/api/v1/namespaces/team",
        &json!({"metadata": {"labels": {"pool": "b"}}}),
    );
    for webhook in [early, late.ready()] {
        until("the new label is served", || webhook.pool("team") == "b");
    }
}

#[test]
fn the_api_server_retries_a_review_that_is_shed() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let reads = std::sync::atomic::AtomicUsize::new(0);
    // podberth's own API server is a mock that throttles the first two reads for longer than a review can wait.
    let api = MockApi::start(move |request| match request.target().rsplit('/').next() {
        Some("throttled") if reads.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2 => {
            mock_api::reply(429, &json!({}))
                .map(|reply| reply.replace("Retry-After: 1", "Retry-After: 60"))
        }
        Some("throttled") => mock_api::reply(200, &mock_api::namespace("throttled", "a")),
        _ => mock_api::healthy("a")(request),
    });
    plane.namespace("throttled", json!({}));
    let webhook = Webhook::start(&[
        "--policy",
        &api.scratch.write("p.yaml", pool_policy()),
        "--kubeconfig",
        &api.kubeconfig,
    ]);
    plane.register(&webhook.client.address, &webhook.ca);
    assert_eq!(
        plane.dry_run("throttled", &pod("p", "")).unwrap()["spec"]["nodeSelector"]["pool"],
        "a"
    );
    assert_eq!(
        webhook.metric("podberth_reviews_total{endpoint=\"mutate\",outcome=\"unavailable\"}"),
        2.0
    );
}

/// Every recipe's cases, and a rule with every action, through the API server and through `mutate`.
#[test]
fn the_api_server_accepts_every_recipe_and_mutate_predicts_the_result() {
    if !control_plane::runs_at_least(31) {
        return;
    }
    const FIELDS: [&str; 10] = [
        "/metadata/labels",
        "/metadata/annotations",
        "/spec/tolerations",
        "/spec/nodeSelector",
        "/spec/affinity",
        "/spec/topologySpreadConstraints",
        "/spec/schedulingGates",
        "/spec/schedulerName",
        "/spec/priorityClassName",
        "/spec/runtimeClassName",
    ];
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane
        .kubectl("apply -f testdata/cases/objects.yaml", "")
        .success();
    let (kubeconfig, address) = (plane.service_account(&["owners"]), free_address());
    let pki = plane.scratch.certificates("webhook");
    let serve = |policy: &str| {
        Webhook::start_with(
            &pki,
            &[
                "--policy",
                policy,
                "--kubeconfig",
                &kubeconfig,
                "--listen",
                &address,
            ],
        )
    };
    let first = serve("manifests/policy.yaml");
    plane.register(&address, &first.ca);
    drop(first);

    let mut compared = 0;
    for file in files_in("testdata/cases")
        .iter()
        .filter(|file| !file.ends_with("objects.yaml"))
    {
        let cases = yaml_documents(&read(file));
        let policy = format!("testdata/cases/{}", text(&cases[0]["policies"][0]));
        let _webhook = serve(&policy);
        for case in cases
            .iter()
            .filter(|case| case["pod"]["spec"]["containers"].is_array())
            // A pod gets its pool after admission.
            .filter(|case| case["expect"]["split"].is_null())
        {
            let mut pod = case["pod"].clone();
            (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
            let real = plane.dry_run(text(&pod["metadata"]["namespace"]), &pod);
            let predicted = podberth(
                [
                    "mutate",
                    "--with-defaults",
                    "-ojson",
                    "--policy",
                    &policy,
                    "--kubeconfig",
                    &plane.kubeconfig,
                ],
                pod.to_string(),
            );
            match (real, case["expect"]["denied"].as_str()) {
                (Err(why), Some(part)) => [why, predicted.exits(1).stderr]
                    .iter()
                    .for_each(|message| assert_has(message, part)),
                (Ok(real), None) => {
                    let predicted = predicted.exits(0).json();
                    let given = |pod: &serde_json::Value, field| {
                        pod.pointer(field)
                            .filter(|value| *value != "default-scheduler")
                            .cloned()
                    };
                    // A DaemonSet's controller, not the API server, adds the tolerations that `mutate` allows for.
                    let is_compared = |field: &&str| {
                        *field != "/spec/tolerations" || !pod.to_string().contains("DaemonSet")
                    };
                    FIELDS.into_iter().filter(is_compared).for_each(|field| {
                        assert_eq!(
                            given(&real, field),
                            given(&predicted, field),
                            "{file} {field}"
                        )
                    });
                }
                (real, _) => panic!("{file}: {}: {real:?}", case["name"]),
            }
            compared += 1;
        }
    }
    assert!(compared >= 38, "{compared}");
}
