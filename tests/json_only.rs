//! The build without the `yaml` feature: it decides as the full one did, and says why it reads no YAML.
#![cfg(all(feature = "commands", not(feature = "yaml")))]

use std::fs;
use std::process::{Command, Output};

use base64::Engine as _;
use serde_json::{Value, json};

fn podberth(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_podberth"))
        .args(arguments)
        .env_clear()
        .output()
        .unwrap()
}

fn write(name: &str, content: impl AsRef<[u8]>) -> String {
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, content).unwrap();
    path
}

#[test]
fn a_preset_gives_its_recorded_answers_and_so_does_what_check_prints_of_it() {
    let printed = podberth(&["check", "--print", "--preset=lifespan"]).stdout;
    let printed = format!("--policy={}", write("printed.json", printed));
    let vectors = fs::read_to_string("testdata/vectors/lifespan.jsonl").unwrap();
    assert!(vectors.lines().count() > 40);
    for line in vectors.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": case["request"]});
        let review = write("review.json", review.to_string());
        for source in ["--preset=lifespan", &printed] {
            let reply: Value =
                serde_json::from_slice(&podberth(&["review", source, &review]).stdout).unwrap();
            let mut pod = case["request"]["object"].clone();
            if let Some(patch) = reply["response"]["patch"].as_str() {
                let patch = base64::engine::general_purpose::STANDARD
                    .decode(patch)
                    .unwrap();
                let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
                json_patch::patch(&mut pod, &patch).unwrap();
            }
            assert_eq!(reply["response"]["allowed"], case["expect"]["allowed"]);
            assert_eq!(pod, case["expect"]["pod"], "{}", case["name"]);
        }
    }
}

#[test]
fn every_preset_loads() {
    for name in [
        "statcan",
        "lifespan",
        "slack",
        "volcano",
        "keptn",
        "keptn-v1alpha2",
        "in-tree",
    ] {
        assert!(
            podberth(&["check", "--preset", name]).status.success(),
            "{name}"
        );
    }
}

#[test]
fn yaml_is_refused_with_the_reason() {
    let output = podberth(&["check", "testdata/sample/policy.yaml"]);
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "testdata/sample/policy.yaml:1:1: not a JSON object, and this build of podberth reads no YAML\n"
    );
}
