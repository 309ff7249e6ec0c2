//! The Helm chart.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, tool};
use crate::support::*;

fn helm(arguments: &str) -> Option<Output> {
    Some(run(
        Command::new(tool("helm", "kubernetes-helm")?).args(arguments.split_whitespace()),
        "",
    ))
}

fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let mut named = BTreeMap::new();
    for mut object in objects.into_iter().filter(Value::is_object) {
        if let Some(metadata) = object.pointer_mut("/spec/template/metadata") {
            metadata.as_object_mut().unwrap().remove("annotations");
        }
        // Kustomize does not know that these have none, and the API server ignores it.
        if text(&object["kind"]).starts_with("ValidatingAdmissionPolicy") {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("namespace");
        }
        named.insert(
            format!("{} {}", object["kind"], object["metadata"]["name"]),
            object,
        );
    }
    named
}

#[test]
fn it_renders_what_kustomize_does_in_any_namespace() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let all = [
        "isolation",
        "owners",
        "split",
        "keptn",
        "workloads",
        "reader",
        "dashboard",
        "prometheus",
    ];
    let switches = all.map(|name| format!("components.{name}=true")).join(",");
    let site = read("manifests/site/follow-namespace.yaml");
    for (components, values, namespace) in [
        (vec![], "replicas=2".to_owned(), "podberth"),
        (
            vec!["fail-closed", "mutate-only", "dry-run"],
            "components.dryRun=true,components.failClosed=true,components.mutateOnly=true".to_owned(),
            "other",
        ),
        (
            vec!["split", "split-fallback", "openshift", "host-network", "network-policy"],
            "components.split=true,components.splitFallback=true,openshift=true,hostNetwork=true,networkPolicy.enabled=true".to_owned(),
            "other",
        ),
        (
            [&all[..], &["cert-manager"]].concat(),
            format!("{switches},certificates.issuer=cert-manager"),
            "other",
        ),
        (
            [&["cert-manager"], &all[..]].concat(),
            format!("{switches},certificates.issuer=cert-manager"),
            "podberth",
        ),
    ] {
        let Some(rendered) = helm(&format!(
            "template podberth manifests/chart -n {namespace} --set createNamespace=true,{values}"
        )) else {
            return;
        };
        let chart = by_name(yaml_documents(&rendered.success()));
        let base = by_name(plane.render_overlay(
            &components,
            json!({"namespace": namespace, "replacements": [yaml(&site)]}),
        ));
        assert_eq!(Vec::from_iter(chart.keys()), Vec::from_iter(base.keys()));
        for (name, object) in &base {
            assert_eq!(
                &chart[name], object,
                "{name}: `make chart` renews the chart's copies"
            );
        }
        let monitored = base
            .get("\"ServiceMonitor\" \"podberth\"")
            .map(|it| &it["spec"]["endpoints"][0]["tlsConfig"]["ca"]["secret"]["name"]);
        assert!(monitored.is_none_or(|secret| secret == "podberth-tls"));
    }
    assert_has(
        read("manifests/chart/Chart.yaml"),
        concat!("appVersion: ", env!("CARGO_PKG_VERSION")),
    );
}

#[test]
fn check_finds_its_policies_and_presets_and_a_slip_in_the_values_is_refused() {
    let scratch = Scratch::new();
    let volcano = "resourceGroups: [{resourceGroup: g, object: {key: namespace, value: [a]}, schedulerName: v}]";
    let values = json!({"policies": {"a.yaml": pool_policy()}, "presets": [{"name": "volcano", "config": volcano}]});
    let render = |flags: &str| {
        helm(&format!(
            "template podberth manifests/chart -f {} {flags}",
            scratch.write("values.yaml", values.to_string())
        ))
    };
    let Some(rendered) = render("").map(Output::success) else {
        return;
    };
    assert_eq!(rendered, render("").unwrap().success());
    let direct = podberth(
        [
            "check",
            "-ojson",
            "--policy",
            &scratch.write("a.yaml", yaml(&pool_policy()).to_string()),
            "--preset",
            &format!("volcano={}", scratch.write("v.conf", volcano)),
        ],
        "",
    );
    let found = podberth(["check", "-ojson", "--strict"], &rendered)
        .exits(0)
        .json();
    assert_eq!(
        (&found["rules"], &found["mutateOnly"]),
        (&direct.json()["rules"], &json!(true))
    );
    assert_has(
        render("--set components.splitt=true")
            .unwrap()
            .exits(1)
            .stderr,
        "splitt",
    );
    let tainted = scratch.write("nodes.yaml", "{kind: Node, metadata: {name: n, labels: {kubernetes.io/os: linux}}, spec: {taints: [{key: t, effect: NoSchedule}]}}");
    assert_has(
        podberth(["check", "--strict", "--objects", &tainted], rendered)
            .exits(1)
            .stdout,
        "podberth itself fits none of the nodes: taint t:NoSchedule",
    );
}

#[test]
fn it_holds_to_the_oldest_kubernetes_whatever_the_providers_suffix() {
    for (version, values, refusal) in [
        ("1.25.3", "replicas=2", Some("kubeVersion")),
        ("v1.28.0-gke.1", "replicas=2", None),
        (
            "v1.29.4-eks-036c24b",
            "components.split=true",
            Some("needs Kubernetes 1.30"),
        ),
        ("v1.30.0-eks-036c24b", "components.split=true", None),
        ("v1.30.2+k3s1", "components.split=true", None),
    ] {
        let Some(output) = helm(&format!(
            "template manifests/chart --kube-version {version} --set {values}"
        )) else {
            return;
        };
        match refusal {
            Some(part) => assert_has(output.exits(1).stderr, part),
            None => drop(output.success()),
        }
    }
}

#[test]
fn a_policy_keeps_its_spelling_as_text_and_is_refused_as_a_map() {
    let scratch = Scratch::new();
    let render = |style: &str| {
        let policy = "{apiVersion: podberth/v1, kind: Policy, rules: [{then: {nodeSelector: {a: 1.0, b: yes}}}]}";
        let values = scratch.write(
            "values.yaml",
            format!("policies:\n  a.yaml: {style}\n    {policy}\n"),
        );
        helm(&format!("template manifests/chart -f {values}"))
    };
    let Some(refused) = render("") else {
        return;
    };
    assert_has(refused.exits(1).stderr, "policies.a.yaml must be text");
    let printed = podberth(["check", "--print"], render("|").unwrap().success()).success();
    assert_has(&printed, "a: \"1.0\"");
    assert_has(&printed, "b: \"yes\"");
}

#[test]
fn labels_annotations_and_peers_go_where_they_belong() {
    let values = "podLabels.a=b,podLabels.app\\.kubernetes\\.io/name=other,podAnnotations.c=d,components.prometheus=true,\
        prometheus.labels.release=monitoring,networkPolicy.enabled=true,networkPolicy.from[0].ipBlock.cidr=10.0.0.0/8";
    let Some(rendered) = helm(&format!("template manifests/chart --set {values}")) else {
        return;
    };
    let objects = yaml_documents(&rendered.success());
    let of_kind = |kind: &str| objects.iter().find(|it| it["kind"] == kind).unwrap();
    let metadata = &of_kind("Deployment")["spec"]["template"]["metadata"];
    assert_eq!(
        metadata["labels"],
        json!({"a": "b", "app.kubernetes.io/name": "podberth"})
    );
    assert_eq!(metadata["annotations"]["c"], "d");
    assert!(metadata["annotations"]["podberth/policy-checksum"].is_string());
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        assert_eq!(
            of_kind(kind)["metadata"]["labels"],
            json!({"release": "monitoring"})
        );
    }
    assert_eq!(
        of_kind("NetworkPolicy")["spec"]["ingress"][0]["from"],
        json!([{"ipBlock": {"cidr": "10.0.0.0/8"}}])
    );
}
