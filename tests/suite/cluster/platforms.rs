//! Installs on clusters that are old, shared or locked down.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, runs_at_least};
use crate::support::webhook::Webhook;
use crate::support::*;

const BREAK_THE_GLASS: &str =
    "delete mutatingwebhookconfiguration,validatingwebhookconfiguration podberth";

/// A copy of the shipped site, with these replacements made in its kustomization.
fn site(plane: &ControlPlane, edits: &[(&str, &str)]) -> String {
    plane.copy("manifests", "manifests");
    let site = plane.copy("manifests/site", "site");
    let mut kustomization = read("manifests/site/kustomization.yaml");
    for (old, new) in edits {
        assert_has(&kustomization, old);
        kustomization = kustomization.replace(old, new);
    }
    plane
        .scratch
        .write("site/kustomization.yaml", kustomization);
    site
}

fn check(plane: &ControlPlane) -> Vec<Value> {
    let report = podberth(["check", "-ojson", "--kubeconfig", &plane.kubeconfig], "").exits(0);
    items(&report.json()["warnings"]).to_vec()
}

#[test]
fn a_namespace_that_was_there_is_neither_relabelled_nor_deleted() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane.namespace(
        "tools",
        json!({"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}),
    );
    let before = plane.get("/api/v1/namespaces/tools");
    let site = site(
        &plane,
        &[
            ("# namespace: podberth", "namespace: tools"),
            (
                "#  - ../manifests/components/owners",
                "  - ../manifests/components/owners",
            ),
        ],
    );
    plane.kubectl(&format!("apply -k {site}"), "").success();
    let registration =
        plane.get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podberth");
    assert_eq!(
        registration["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["tools", "kube-system"])
    );
    plane.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/podberth-owners");
    plane
        .kubectl(&format!("delete -k {site} --wait=false"), "")
        .success();
    assert_eq!(plane.get("/api/v1/namespaces/tools"), before);
}

#[test]
fn a_missing_ca_is_reported_and_a_sites_own_outlasts_breaking_the_glass() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let components = (
        "components:\n",
        "components:\n  - ../manifests/components/own-certificate\n  - ../manifests/components/isolation\n",
    );
    let apply = format!("apply -k {}", site(&plane, &[components]));
    plane.kubectl(&apply, "").success();
    assert!(
        check(&plane).contains(
            &"warning: namespaces.podberth.svc has no caBundle, so the API server cannot call it"
                .into()
        )
    );
    let webhook = Webhook::start(&[
        "--policy=manifests/policy.yaml",
        "--kubeconfig",
        &plane.kubeconfig,
    ]);
    webhook.await_log("place.podberth.svc has no caBundle");
    until("each is a gap", || {
        webhook.metric("podberth_registration_gaps") == 4.0
    });

    let own_ca = [
        ("# secretGenerator:\n#", "secretGenerator:\n"),
        ("#  - path: own-ca", "  - path: own-ca"),
    ];
    site(&plane, &[components, own_ca[0], own_ca[1]]);
    plane.scratch.write("site/ca.crt", read(&plane.ca_path));
    plane.kubectl(BREAK_THE_GLASS, "").success();
    plane.kubectl(&apply, "").success();
    assert_eq!(check(&plane), Vec::<Value>::new());
    assert_eq!(
        super::certificates::published_bundle(&plane),
        read(&plane.ca_path)
    );
}

#[test]
fn an_old_cluster_is_told_what_it_drops_and_keeps_no_right_unconfined() {
    let Some(plane) = ControlPlane::start_version(Some("1.29.4".to_owned()), &[]) else {
        return;
    };
    let install = "install podberth manifests/chart -n podberth --create-namespace --set components.split=true";
    let Some(refused) = plane.helm(install) else {
        return;
    };
    assert_has(refused.exits(1).stderr, "needs Kubernetes 1.30");
    assert!(
        !plane
            .kubectl("get clusterroles", "")
            .success()
            .contains("podberth")
    );

    let affinity = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app]}]}}";
    let stored = plane.dry_run("default", &pod("p", affinity)).unwrap();
    assert!(!stored["spec"].to_string().contains("matchLabelKeys"));
    let site = site(
        &plane,
        &[(
            "#  - ../manifests/components/split\n",
            "  - ../manifests/components/split\n",
        )],
    );
    let rules = plane.scratch.write(
        "site/policy.yaml",
        policy(&format!("[{{name: apart, then: {{{affinity}}}}}]")),
    );
    plane.kubectl(&format!("apply -k {site}"), "").exits(1);
    plane
        .kubectl("apply -f manifests/components/split-fallback/rbac.yaml", "")
        .exits(1);
    let may = |verb: &str| {
        let question =
            format!("auth can-i {verb} pods -A --as system:serviceaccount:podberth:podberth");
        plane.kubectl(&question, "").code == Some(0)
    };
    until("kubectl has granted both", || may("patch") && may("delete"));
    // A replica from before that apply has no --split, and has the account all the same.
    let _replica = Webhook::start(&[
        "--policy",
        &rules,
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    until("both are given up", || !may("patch") && !may("delete"));
    let webhook = Webhook::start(&[
        "--split",
        "--policy",
        &rules,
        "--kubeconfig",
        &plane.kubeconfig,
    ]);
    for warning in [
        "a split needs Kubernetes 1.30, and this cluster is 1.29",
        "needs Kubernetes 1.31",
    ] {
        assert_has(json!(check(&plane)).to_string(), warning);
        webhook.await_log(warning);
    }
}

#[test]
fn its_pods_are_admitted_with_the_hosts_network_and_with_no_user_of_their_own() {
    if !runs_at_least(30) {
        return;
    }
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    for (components, field, expected) in [
        (
            ["openshift", "network-policy"],
            "securityContext",
            json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}),
        ),
        (["host-network", "split"], "hostNetwork", json!(true)),
    ] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": plane.render(&components)});
        plane.kubectl("apply -f -", &list.to_string()).exits(0);
        let mut pod =
            plane.get("/apis/apps/v1/namespaces/podberth/deployments/podberth")["spec"]["template"]
                .take();
        pod["metadata"]["name"] = "p".into();
        // No controller counts the quota here, and a pod that it covers would be refused for that.
        pod["spec"]["priorityClassName"] = Value::Null;
        let stored = eventually("Pod Security admits it", || {
            plane.dry_run("podberth", &pod).ok()
        });
        assert_eq!(stored["spec"][field], expected);
    }
}
