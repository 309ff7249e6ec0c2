//! The commands that work from files.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

pub const SAMPLE: [&str; 2] = [
    "--policy=testdata/sample/policy.yaml",
    "--objects=testdata/sample/cluster.yaml",
];

pub fn sample(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
    podberth([arguments, &SAMPLE].concat(), stdin)
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn every_command_has_help_and_refuses_bad_usage() {
    for name in [
        "serve", "review", "ungate", "mutate", "explain", "plan", "check", "test", "certs",
    ] {
        assert_has(podberth(["--help"], "").success(), &format!("\n  {name} "));
        assert_has(
            podberth([name, "--help"], "").success(),
            &format!("Usage: podberth {name}"),
        );
        assert_has(
            podberth([name, "--nonsense"], "").exits(2).stderr,
            "unknown flag",
        );
    }
    assert_has(
        podberth(["explian"], "").exits(2).stderr,
        "did you mean \"explain\"?",
    );
    assert_has(
        podberth(["check", "--preset=statcn"], "").exits(2).stderr,
        "did you mean \"statcan\"?",
    );
    assert_has(
        podberth(["check", "--policy=absent.yaml"], "")
            .exits(2)
            .stderr,
        "absent.yaml: cannot be read",
    );
}

#[test]
fn every_recipe_passes_its_cases_and_has_no_untested_rule() {
    let report = podberth(["test", "-ojson", "testdata/cases"], "")
        .exits(0)
        .json();
    assert_eq!(report["uncoveredRules"], json!([]));
    for recipe in files_in("manifests/recipes") {
        let name = recipe.rsplit('/').next().unwrap();
        assert_has(read(&format!("testdata/cases/{name}")), &recipe);
        assert_has(read("docs/recipes.md"), &recipe);
        podberth(["check", "--strict", &recipe], "").success();
    }
}

#[test]
fn mutate_places_every_kind_of_workload_and_passes_the_rest_through() {
    let template = "{metadata: {labels: {v: 1.10}}, spec: {containers: [{name: a}]}}";
    let workload =
        |kind: &str, spec: &str| format!("kind: {kind}\nmetadata: {{name: a}}\nspec: {spec}\n");
    let mut documents = [
        "Deployment",
        "ReplicaSet",
        "Job",
        "DaemonSet",
        "StatefulSet",
    ]
    .map(|kind| workload(kind, &format!("{{template: {template}}}")))
    .to_vec();
    documents.push(workload(
        "CronJob",
        &format!("{{jobTemplate: {{spec: {{template: {template}}}}}}}"),
    ));
    documents
        .push("kind: List\nitems: [{kind: Secret}, {kind: Pod, spec: {containers: []}}]\n".into());
    documents.push(
        "# nothing\n---\nkind: ConfigMap\nzebra: 1\ndata:\n  script: |\n    one\n    two\n".into(),
    );
    let input = documents.join("---\n");
    let placed = sample(&["mutate", "-nbatch"], &input).success();
    assert_eq!(
        [
            placed.matches("capacity: spot").count(),
            placed.matches("key: capacity").count(),
            placed.matches("v: \"1.10\"").count()
        ],
        [5, 6, 6]
    );
    assert!(
        placed.ends_with("---\nkind: ConfigMap\nzebra: 1\ndata:\n  script: |\n    one\n    two\n")
            && !placed.contains("node.kubernetes.io")
    );
    assert_eq!(sample(&["mutate", "-nbatch"], &placed).success(), placed);

    let patches = sample(&["mutate", "-nbatch", "-opatch"], &input).success();
    let mut originals = yaml_documents(&input.replace("1.10", "'1.10'"));
    originals.retain(|document| !document.is_null());
    originals
        .iter_mut()
        .zip(patches.lines())
        .for_each(|(document, patch)| {
            json_patch::patch(
                document,
                &serde_json::from_str::<json_patch::Patch>(patch).unwrap(),
            )
            .unwrap()
        });
    assert_eq!(originals, yaml_documents(&placed));
    assert_eq!(
        sample(&["mutate", "-nbatch", "-ojson"], &input).json()["items"],
        json!(originals)
    );
    assert_has(
        sample(&["mutate", "-nnowhere"], &input).stderr,
        "namespace \"nowhere\" is unknown and counts as unlabelled",
    );
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let scratch = Scratch::new();
    let [policy, objects, manifest] = ["policy", "cluster", "workloads"]
        .map(|name| read(&format!("testdata/sample/{name}.yaml")));
    let plan = |[policy, objects, manifest]: [Vec<u8>; 3]| {
        podberth(
            [
                "plan",
                "--policy",
                &scratch.write("p", policy),
                "--objects",
                &scratch.write("o", objects),
                &scratch.write("m", manifest),
            ],
            "",
        )
        .exits(1)
        .stdout
    };
    let expected = plan([&policy, &objects, &manifest].map(|text| text.clone().into()));
    let spellings: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| utf16(&text.replace('\n', "\r\n")),
        |text| format!("# a comment\n---\n---\n{text}\n---\n").into(),
        |text| text.replace("\"true\"", "true").into(),
        |text| {
            yaml_documents(text)
                .iter()
                .map(|document| format!("{document:#}\n").replace("  ", "\t"))
                .collect::<String>()
                .into()
        },
    ];
    for spell in spellings {
        assert_eq!(
            plan([&policy, &objects, &manifest].map(|text| spell(text))),
            expected
        );
    }
    let wrap = |policy: &str| {
        format!(
            "kind: ConfigMap\ndata:\n  policy.yaml: |\n    {}",
            policy.replace('\n', "\n    ")
        )
    };
    assert_eq!(
        plan([wrap(&policy), objects, manifest].map(String::into_bytes)),
        expected
    );
    assert_has(
        podberth(
            [
                "check",
                &scratch.write("p", wrap(&policy.replace("unless", "unles"))),
            ],
            "",
        )
        .exits(2)
        .stderr,
        "p:9:9: unknown field \"unles\"",
    );
}

#[test]
fn a_slip_in_a_manifest_is_not_passed_over_in_silence() {
    for name in ["mutate", "explain", "plan"] {
        let slipped = read("testdata/sample/report.yaml").replace("Deployment", "deployment");
        assert_has(
            sample(&[name, "-"], slipped).exits(2).stderr,
            "<stdin>:2:7: unknown kind \"deployment\"; did you mean \"Deployment\"?",
        );
        assert_has(
            sample(&[name, "-"], "").stderr,
            "there is no object in <stdin>",
        );
    }
}

#[test]
fn plan_streams_a_large_list_in_any_form() {
    let pods: Vec<Value> = (0..3000).map(|n| {
        let metadata = json!({"name": format!("p{n}"), "namespace": (["batch", "shop", "shop"][n % 3]), "uid": "1", "annotations": {"a": "\"}]\\ 😀".repeat(120)}});
        json!({"kind": "Pod", "metadata": metadata, "spec": {"nodeName": "main-1", "containers": []}, "status": {"phase": (["Running", "Running", "Failed"][n % 3])}})
    }).collect();
    let json = format!(
        "{:#}",
        json!({"apiVersion": "v1", "items": pods, "kind": "List"})
    );
    let yaml = format!(
        "apiVersion: v1\nitems:\n{}kind: List\n",
        pods.iter()
            .map(|pod| format!("- {pod}\n"))
            .collect::<String>()
    );
    let lines = |separator| {
        pods.iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(separator)
            .into_bytes()
    };
    for input in [
        json.clone().into_bytes(),
        utf16(&json),
        yaml.into_bytes(),
        lines("\n"),
        [&b"---\n"[..], &lines("\n---\n")].concat(),
    ] {
        let totals = sample(&["plan", "-ojson"], input).exits(1).json()["totals"].take();
        assert_eq!(
            totals,
            json!({"pods": 3000, "changed": 1000, "denied": 0, "noNode": 0, "unchanged": 1000, "finished": 1000, "unplaced": 1000, "mustMove": 1000, "noRoom": 0, "atRisk": 0, "preempts": 0})
        );
    }
    assert_has(
        sample(&["plan"], &json[..json.len() - 30]).exits(2).stderr,
        "cut short",
    );
    let (before, _) = json.split_once("\"p2999\"").unwrap();
    assert_has(
        sample(&["plan"], json.replace("\"p2999\"", "[]"))
            .exits(2)
            .stderr,
        &format!("<stdin>:{}:", before.lines().count()),
    );
}

#[test]
fn plan_against_takes_the_old_policys_edits_back_out() {
    let scratch = Scratch::new();
    let mut stored = podberth(
        [
            "mutate",
            "-ojson",
            "--preset=statcan",
            "--policy=manifests/recipes/zone.yaml",
        ],
        pod(
            "p",
            "containers: [{resources: {limits: {nvidia.com/gpu: 1}}}], tolerations: [{key: own}]",
        )
        .to_string(),
    )
    .json();
    (stored["metadata"]["uid"], stored["spec"]["nodeName"]) = ("1".into(), "one".into());
    let empty = scratch.write("empty.yaml", policy("[]"));
    let plan = podberth(
        [
            "plan",
            "-ojson",
            "--policy",
            &empty,
            "--against-preset=statcan",
            "--against=manifests/recipes/zone.yaml",
        ],
        stored.to_string(),
    )
    .exits(1)
    .json();
    let expected = [
        "- toleration node.statcan.gc.ca/purpose=user:NoSchedule",
        "- toleration node.statcan.gc.ca/use=gpu:NoSchedule",
        "- toleration data.statcan.gc.ca/classification=unclassified:NoSchedule",
        "- required node affinity example.com/gpu-health notin (failed,testing)",
    ];
    assert_eq!(plan["workloads"][0]["details"], json!(expected));
}

#[test]
fn a_failing_case_shows_a_diff_and_update_mends_it() {
    let scratch = Scratch::new();
    let case = |expect: &str| {
        format!("# A comment.\n{expect}pod: {}\n", pod("p", ""))
            .replace("\"name\":\"p\"", "\"namespace\":\"batch\"")
    };
    let file = scratch.write(
        "case.yaml",
        [
            case("expect:\n  fields: {nodeSelector: {capacity: fixed}}\n\n"),
            case(""),
            case("expect: {denied: true}\n"),
        ]
        .join("---\n"),
    );
    let report = sample(&["test", &file], "").exits(1).stdout;
    for part in [
        "-  capacity: fixed",
        "+  capacity: spot",
        "it expects nothing",
        "expected a denial",
        "Rules that no case covers\n  gpu",
        "0 passed, 3 failed",
    ] {
        assert_has(&report, part);
    }
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    sample(&["test", "--update", &file], "").success();
    assert_eq!(
        std::fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_has(sample(&["test", &file], "").success(), "3 passed, 0 failed");
    assert_eq!(
        [
            read(&file).matches("# A comment.").count(),
            read(&file).matches("- spot-1").count()
        ],
        [3, 3]
    );
}

#[test]
fn a_misspelt_case_or_an_empty_config_is_not_passed_over_in_silence() {
    let scratch = Scratch::new();
    let case = format!("pod: {}\nexpect: {{unchanged: true}}\n", pod("p", ""));
    scratch.write("good.yaml", format!("kind: Test\n{case}"));
    scratch.write("slip.yaml", format!("kind: test\n{case}"));
    assert_has(
        sample(&["test", &scratch.path("")], "").exits(2).stderr,
        "slip.yaml:1:7: ",
    );

    let preset = format!("--preset=volcano={}", scratch.write("empty.conf", ""));
    assert_has(
        podberth(["check", "--strict", &preset], "").exits(1).stdout,
        "no resourceGroups",
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command()
        .args(["check", "--schema"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn no_text_from_a_manifest_starts_a_line_or_spells_a_runners_command() {
    const BAD: &str = "a\n::error::made up\r##[error]x";
    let scratch = Scratch::new();
    let rules = policy("[{then: {warn: \"$(pod.annotations['a'])\", nodeSelector: {a: b}}}]");
    let policy = scratch.write("policy.yaml", rules);
    let mut named = pod(BAD, "");
    named["metadata"]["annotations"] = json!({"a": BAD, "::error::key": BAD});
    let mut owned = named.clone();
    owned["metadata"]["ownerReferences"] = json!([{"kind": "::error::kind", "name": BAD}]);
    let broken = json!({"kind": BAD, "metadata": {"labels": {BAD: [1]}, "name": BAD}, "spec": {"containers": []}});
    for object in [named, owned, broken] {
        for command in [
            "plan",
            "plan -o markdown",
            "plan -o restart",
            "explain",
            "mutate -o diff",
        ] {
            let arguments = command
                .split(' ')
                .chain(["--offline", "--policy", &policy, "-"]);
            let output = podberth(arguments, object.to_string());
            for line in (output.stdout + &output.stderr).split(['\n', '\r']) {
                assert!(
                    !line.trim_start().starts_with("::") && !line.contains("##["),
                    "{command}: {line}"
                );
            }
        }
    }
}

#[test]
fn only_a_rolling_update_gets_a_restart_and_that_names_the_cluster() {
    let scratch = Scratch::new();
    let policy = scratch.write("policy.yaml", policy("[{then: {nodeSelector: {a: b}}}]"));
    let mut input = String::new();
    for (kind, name, field, value) in [
        ("Deployment", "rolling", "replicas", json!(1000.0)),
        (
            "Deployment",
            "recreate",
            "strategy",
            json!({"type": "Recreate"}),
        ),
        ("Deployment", "paused", "paused", json!(true)),
        (
            "StatefulSet",
            "on-delete",
            "updateStrategy",
            json!({"type": "OnDelete"}),
        ),
        (
            "DaemonSet",
            "daemon",
            "updateStrategy",
            json!({"type": "OnDelete"}),
        ),
    ] {
        let mut object = crate::support::control_plane::workload(kind, name, None, "");
        object["spec"][field] = value;
        input += &format!("---\n{object}\n");
    }
    let plan = |format| {
        podberth(
            [
                "plan",
                "--offline",
                "--context",
                "it's",
                "--policy",
                &policy,
                "-o",
                format,
                "-",
            ],
            &input,
        )
    };
    let restarts = plan("restart").stdout;
    let commands: Vec<&str> = restarts
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect();
    assert_eq!(
        commands,
        [r"kubectl --context 'it'\''s' -n default rollout restart deployment/rolling"]
    );
    assert_eq!(plan("json").json()["totals"]["pods"], 1004);
}

#[test]
fn a_percentage_may_have_its_sign_and_keptn_has_side_effects_beside_a_split() {
    let scratch = Scratch::new();
    let rules = "[{then: {keptn: {}, split: [{name: a}, {name: b, percent: 40%}]}}]";
    let policy = scratch.write("policy.yaml", policy(rules));
    assert_has(
        podberth(["check", "--offline", &policy], "").success(),
        "NoneOnDryRun",
    );
    let million = crate::support::control_plane::workload("Deployment", "web", Some(1_000_000), "");
    let plan = podberth(
        ["plan", "--offline", "--policy", &policy, "-"],
        million.to_string(),
    );
    assert_has(plan.stdout, "600000 on a, 400000 on b");
}
