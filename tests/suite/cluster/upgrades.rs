//! From the last release to this one, and from Kustomize to Helm, with nothing lost.

use serde_json::{Value, json};

use super::certificates::published_bundle;
use crate::support::control_plane::{ControlPlane, runs_at_least};
use crate::support::webhook::Webhook;
use crate::support::*;

const RELEASE: &str = "testdata/released/0.3.0";
const SECRET: &str = "/api/v1/namespaces/podberth/secrets/podberth-certs";
const POLICY: &str = "/api/v1/namespaces/podberth/configmaps/podberth-policy";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn plane_with_split_pods() -> Option<ControlPlane> {
    runs_at_least(30).then_some(())?;
    let plane = ControlPlane::start()?;
    for line in read(&format!("{RELEASE}/split-pods.jsonl")).lines() {
        plane.must("POST", PODS, &serde_json::from_str(line).unwrap());
    }
    Some(plane)
}

/// Runs a replica under the installed account until it has published its CA and counted the pods.
fn run_a_replica(plane: &ControlPlane) {
    let cluster = json!({"server": format!("https://{}", plane.client.address), "certificate-authority": plane.ca_path});
    let account = plane.scratch.write(
        "account",
        kubeconfig(&cluster, &json!({"token": plane.token().trim()})),
    );
    let policy = plane.scratch.write(
        "mounted.yaml",
        text(&plane.get(POLICY)["data"]["policy.yaml"]),
    );
    let flags = [
        "--cert-secret=podberth/podberth-certs",
        "--registration=podberth",
        "--split",
        "--receipts",
        "--policy",
        &policy,
        "--kubeconfig",
        &account,
    ];
    let replica = Webhook::spawn(command(), &flags, Some(&plane.ca_path));
    replica.await_log("listening on");
    until("both registrations have its CA", || {
        let report = podberth(["check", "--kubeconfig", &plane.kubeconfig], "").exits(0);
        !report.stdout.contains("caBundle")
    });
}

/// All that a user would miss.
fn kept(plane: &ControlPlane) -> Value {
    json!([
        plane.get(POLICY)["data"],
        plane.get(SECRET)["data"],
        published_bundle(plane),
        plane.list(PODS)
    ])
}

fn installed_image(plane: &ControlPlane) -> Value {
    let deployment = plane.get("/apis/apps/v1/namespaces/podberth/deployments/podberth");
    deployment["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

fn helm_upgrade(chart: &str, more: &str) -> String {
    format!(
        "upgrade --install podberth {chart} -n podberth --create-namespace --set components.split=true {more}"
    )
}

fn with_policy() -> String {
    format!("--set-file policies.policy\\.yaml={RELEASE}/more/split.yaml")
}

#[test]
fn by_kustomize_and_then_to_helm() {
    let Some(plane) = plane_with_split_pods() else {
        return;
    };
    plane.copy(&format!("{RELEASE}/install"), "manifests");
    let apply = format!(
        "apply -k {}",
        plane.copy(&format!("{RELEASE}/site"), "site")
    );
    let kustomization = read(&format!("{RELEASE}/site/kustomization.yaml"));
    plane.scratch.write(
        "site/kustomization.yaml",
        kustomization.replace(
            "#  - ../manifests/components/split",
            "  - ../manifests/components/split",
        ),
    );
    plane.scratch.write(
        "site/policy.yaml",
        read(&format!("{RELEASE}/more/split.yaml")),
    );
    plane.kubectl(&apply, "").success();
    run_a_replica(&plane);
    let before = kept(&plane);

    plane.copy("manifests", "manifests");
    plane.kubectl(&apply, "").success();
    assert_eq!(
        installed_image(&plane),
        concat!("localhost/podberth:", env!("CARGO_PKG_VERSION"))
    );
    run_a_replica(&plane);
    assert_eq!(kept(&plane), before);

    let adopt = helm_upgrade("manifests/chart", "--take-ownership --force-conflicts");
    let Some(refused) = plane.helm(&adopt) else {
        return;
    };
    assert_has(
        refused.exits(1).stderr,
        "its policy policy.yaml would be lost",
    );
    plane
        .helm(&format!("{adopt} {}", with_policy()))
        .unwrap()
        .success();
    assert_eq!(kept(&plane), before);
    plane
        .helm(&helm_upgrade("manifests/chart", &with_policy()))
        .unwrap()
        .success();
    run_a_replica(&plane);
    assert_eq!(kept(&plane), before);
}

#[test]
fn by_helm_and_then_to_another_issuer() {
    let Some(plane) = plane_with_split_pods() else {
        return;
    };
    let Some(installed) = plane.helm(&helm_upgrade(&format!("{RELEASE}/chart"), &with_policy()))
    else {
        return;
    };
    installed.success();
    run_a_replica(&plane);
    let before = kept(&plane);

    plane
        .helm(&helm_upgrade("manifests/chart", "--reuse-values"))
        .unwrap()
        .success();
    assert_eq!(
        installed_image(&plane),
        concat!("localhost/podberth:", env!("CARGO_PKG_VERSION"))
    );
    run_a_replica(&plane);
    assert_eq!(kept(&plane), before);

    let both = published_bundle(&plane) + &read(&plane.ca_path);
    let own = format!(
        "--reuse-values --force-conflicts --set certificates.issuer=own --set-file certificates.caBundle={}",
        plane.scratch.write("both.crt", &both)
    );
    plane
        .helm(&helm_upgrade("manifests/chart", &own))
        .unwrap()
        .success();
    assert_eq!(published_bundle(&plane), both);
}
