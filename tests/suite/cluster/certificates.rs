use std::collections::HashSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::support::balancer::Balancer;
use crate::support::control_plane::ControlPlane;
use crate::support::webhook::Webhook;
use crate::support::wire::{Client, chain};
use crate::support::*;

const SECRET: &str = "/api/v1/namespaces/podberth/secrets/podberth-certs";
const REGISTRATION: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podberth";

/// The CAs that the API server trusts for the webhook, in PEM.
pub fn published_bundle(plane: &ControlPlane) -> String {
    String::from_utf8(
        STANDARD
            .decode(text(
                &plane.get(REGISTRATION)["webhooks"][0]["clientConfig"]["caBundle"],
            ))
            .unwrap(),
    )
    .unwrap()
}

#[test]
fn renewals_a_ca_roll_and_a_policy_swap_fail_no_request() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let kubeconfig = plane.service_account(&[]);
    plane
        .kubectl("apply -f manifests/certificates.yaml", "")
        .success();
    let addresses = [(); 2].map(|()| free_address());
    let balancer = Balancer::start(&addresses.each_ref().map(String::as_str));
    plane.register(&balancer.address, &read(&plane.ca_path));
    let swap = |pool: &str| {
        plane.scratch.project(
            "policy",
            &[(
                "p.yaml",
                policy(&format!("[{{then: {{nodeSelector: {{pool: {pool}}}}}}}]")).as_bytes(),
            )],
        )
    };
    let volume = swap("old");
    let _replicas = concurrently(2, |number| {
        let certificates = [
            "--cert-secret=podberth/podberth-certs",
            "--registration=podberth",
            "--dns-name=127.0.0.1",
            "--cert-lifetime=15s",
            "--ca-lifetime=30s",
        ];
        let flags = [
            &certificates[..],
            &[
                "--policy",
                &volume,
                "--kubeconfig",
                &kubeconfig,
                "--listen",
                &addresses[number],
            ],
        ]
        .concat();
        Webhook::spawn(command(), &flags, Some(&plane.ca_path))
    });
    until("both serve under the published CA", || {
        addresses
            .iter()
            .all(|address| Client::new(address, &published_bundle(&plane), None).is_ready())
    });
    let first = chain(&published_bundle(&plane));
    assert_eq!(
        first.len(),
        1,
        "two replicas that start together end with one CA"
    );
    until("the API server has the bundle", || {
        plane.dry_run("default", &pod("p", "")).is_ok()
    });

    swap("new");
    let (mut pools, mut certificates, mut versions) =
        (HashSet::new(), HashSet::new(), HashSet::new());
    until("the first CA is gone", || {
        pools.insert(
            plane.dry_run("default", &pod("p", "")).unwrap()["spec"]["nodeSelector"]["pool"].take(),
        );
        // The API server keeps its connections, so new handshakes are tried here.
        let bundle = published_bundle(&plane);
        addresses.iter().for_each(|address| {
            assert!(
                Client::new(address, &bundle, None).is_ready(),
                "a handshake would fail"
            )
        });
        certificates.insert(plane.get(SECRET)["data"]["tls.crt"].take());
        versions.insert(plane.get(REGISTRATION)["metadata"]["resourceVersion"].take());
        !chain(&bundle).contains(&first[0])
    });
    assert!(pools.contains(&"new".into()) && !pools.contains(&serde_json::Value::Null));
    assert!(
        certificates.len() >= 3 && versions.len() == 3,
        "{} certificates, {} bundles",
        certificates.len(),
        versions.len()
    );
}

#[test]
fn a_renewal_that_is_forbidden_leaves_the_stored_pair_in_service() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let kubeconfig = plane.service_account(&[]);
    plane
        .kubectl("apply -f manifests/certificates.yaml", "")
        .success();
    let start = |lifetime: &str| {
        let flags = [
            "--preset=lifespan",
            "--cert-secret=podberth/podberth-certs",
            "--dns-name=127.0.0.1",
            "--kubeconfig",
            &kubeconfig,
            "--cert-lifetime",
            lifetime,
        ];
        Webhook::spawn(command(), &flags, Some(&plane.ca_path))
    };
    start("1h").await_log("wrote a new CA");
    let stored =
        plane.must("PATCH", SECRET, &serde_json::json!({"immutable": true}))["data"].take();
    let bundle = String::from_utf8(STANDARD.decode(text(&stored["ca.crt"])).unwrap()).unwrap();

    let mut late = start("100h");
    late.client = Client::new(&late.client.address, &bundle, None);
    late.await_log("the certificates cannot be kept up to date");
    assert!(late.client.is_ready());
    until("the failure shows", || {
        late.get("/metrics")
            .body
            .contains("podberth_reload_ok{source=\"certificate\"} 0")
    });
}
