//! The recorded answers of the systems that podberth replaces, through `podberth review`.

use serde_json::{Value, json};

use crate::support::*;

fn flags(system: &str, case: &Value, scratch: &Scratch) -> Vec<String> {
    let config = &case["config"];
    let objects = scratch.write(
        "objects.json",
        json!({"kind": "List", "items": case["objects"]}).to_string(),
    );
    let mut flags = vec![
        "review".into(),
        format!("--objects={objects}"),
        format!("--writes={}", scratch.path("writes.json")),
    ];
    flags.extend(
        (system == "runlevel" || config["path"] == "/validate-pods").then(|| "--validate".into()),
    );
    let preset = match system {
        "runlevel" => {
            let scope = if config["level"].is_null() {
                json!({"namespaceSelector": config["selector"]})
            } else {
                json!({"skipRunLevel": config["level"]})
            };
            let probe = policy(
                "[{when: {request: {resources: ['*'], operations: ['*']}}, then: {deny: ran}}]",
            );
            return [
                flags,
                vec![format!(
                    "--policy={}",
                    scratch.write("policy.yaml", format!("{probe}scope: {scope}"))
                )],
            ]
            .concat();
        }
        "lifespan-full" => "slack",
        "keptn" => "keptn-v1alpha2",
        "keptn-v1" => "keptn",
        other => other,
    };
    let file = config
        .as_str()
        .map(|text| format!("={}", scratch.write("config.yaml", text)))
        .unwrap_or_default();
    [flags, vec![format!("--preset={preset}{file}")]].concat()
}

fn check(system: &str, case: &Value) {
    let (scratch, name, request, expect) = (
        Scratch::new(),
        &case["name"],
        &case["request"],
        &case["expect"],
    );
    let flags = flags(system, case, &scratch);
    let output = podberth(&flags, envelope(request));
    if expect["config_error"] == true {
        return assert_has(output.exits(2).stderr, "config.yaml:");
    }
    let reply = output.exits(0).json();
    let response = &reply["response"];
    assert_eq!(
        [&reply["apiVersion"], &reply["kind"], &response["uid"]],
        [
            &json!("admission.k8s.io/v1"),
            &json!("AdmissionReview"),
            &request["uid"]
        ]
    );
    if system == "runlevel" {
        return assert_ne!(response["allowed"], expect["runs"], "{name}");
    }
    let pod = patched(&request["object"], response);
    assert_eq!(
        (&response["allowed"], &pod),
        (&expect["allowed"], &expect["pod"]),
        "{name}"
    );
    let mut writes: Value = serde_json::from_str(&read(&scratch.path("writes.json"))).unwrap();
    for metadata in writes
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .map(|write| write["metadata"].as_object_mut().unwrap())
    {
        metadata
            .get_mut("annotations")
            .and_then(|annotations| annotations.as_object_mut()?.remove("traceparent"));
        metadata.retain(|key, value| key != "annotations" || *value != json!({}));
    }
    assert_eq!(writes, expect["writes"], "{name}");
    if response["allowed"] == true {
        let mut request = request.clone();
        request["object"] = pod;
        let again = podberth(&flags, envelope(&request)).json()["response"].take();
        assert_eq!(
            (&again["allowed"], &again["patch"]),
            (&json!(true), &Value::Null),
            "the second pass of {name}"
        );
    }
}

macro_rules! vectors {
    ($($test:ident: $file:literal, $count:literal;)+) => {$(
        #[test]
        fn $test() {
            let cases: Vec<Value> = read(concat!("testdata/vectors/", $file, ".jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            assert_eq!(cases.len(), $count);
            cases.iter().for_each(|case| check(case["system"].as_str().unwrap_or($file), case));
        }
    )+};
}

vectors! {
    statcan: "statcan", 65;
    lifespan: "lifespan", 50;
    slack: "lifespan-full", 14;
    volcano: "volcano", 52;
    run_levels: "runlevel", 58;
    keptn_v1alpha2: "keptn", 59;
    keptn_v1: "keptn-v1", 80;
    corrections: "corrections", 49;
}
