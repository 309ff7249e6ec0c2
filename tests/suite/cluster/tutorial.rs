//! The tutorial's commands, run in order on a real control plane.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::control_plane::{ControlPlane, find_program};
use crate::support::webhook::Webhook;
use crate::support::*;

/// Does the kubelet's part: runs a replica with the stored policy at the Service's address, and marks its pods ready.
fn run_the_install(plane: &ControlPlane) -> Webhook {
    until("the install is applied", || {
        let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/podberth";
        plane.call("GET", path, &json!(null)).status() == 200
    });
    let stored = plane.get("/api/v1/namespaces/podberth/configmaps/podberth-policy");
    let policy = plane
        .scratch
        .write("mounted.yaml", text(&stored["data"]["policy.yaml"]));
    let service = plane.get("/api/v1/namespaces/podberth/services/podberth");
    let address = format!("{}:8443", text(&service["spec"]["clusterIP"]));
    let flags = [
        "--cert-secret=podberth/podberth-certs",
        "--registration=podberth",
        "--receipts",
        "--policy",
        &policy,
        "--listen",
        &address,
        "--kubeconfig",
        &plane.service_account(&[]),
    ];
    let replica = Webhook::spawn(command(), &flags, Some(&plane.ca_path));
    plane.namespace("probe", json!({"labels": {"tier": "batch"}}));
    until("it places pods", || {
        plane
            .dry_run("probe", &pod("p", ""))
            .is_ok_and(|pod| pod["spec"]["nodeSelector"].is_object())
    });
    for pod in plane.scheduled("podberth", 2) {
        plane.play_kubelet(&pod);
    }
    replica
}

#[test]
fn each_step_works_and_prints_what_the_page_shows() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    plane.node("main", &json!({"kubernetes.io/os": "linux"}), &json!({}));
    plane.copy("manifests", "manifests");
    plane.scratch.write(
        "testdata/sample/cluster.yaml",
        read("testdata/sample/cluster.yaml"),
    );
    let kubectl = find_program("kubectl").unwrap();
    let folders = [Path::new(env!("CARGO_BIN_EXE_podberth")), &kubectl]
        .map(|program| program.parent().unwrap().display().to_string());
    let path = format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap());
    let page = read("docs/tutorial.md");
    std::thread::scope(|scope| {
        let mut replica = None;
        let mut printed = String::new();
        for block in page.split("```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            if language == "text" {
                assert_has(&printed, body.trim_end());
                continue;
            }
            if body.contains("kubectl apply -k") {
                replica = Some(scope.spawn(|| run_the_install(&plane)));
            }
            let mut shell = Command::new("timeout");
            shell
                .args(["90", "sh", "-ec", body])
                .current_dir(plane.scratch.path(""))
                .env_clear();
            shell
                .env("PATH", &path)
                .env("KUBECONFIG", &plane.kubeconfig)
                .env("HOME", plane.scratch.path(""));
            printed = run(&mut shell, "").exits(0).stdout;
        }
        replica.unwrap().join().unwrap();
    });
}
