//! What `check` warns of, lists and prints.

use serde_json::Value;

use crate::commands::{SAMPLE, sample};
use crate::support::*;

#[test]
fn a_rule_that_can_never_run_is_warned_of() {
    let member = |outer, inner| {
        format!("[{{when: {outer}, rules: [{{when: {inner}, then: {{deny: x}}}}]}}]")
    };
    let alone = |when| member("{}", when);
    for (rules, warning) in [
        (alone("{request: {resources: deployments.apps}, pod: {images: a}}"), "holds only for a pod"),
        (member("{request: {resources: pods/exec}}", "{owner: {kinds: Job}}"), "holds only for a pod"),
        (alone("{request: {resources: Deployment}}"), "lower-case plural"),
        (alone("{request: {operations: DELETE, changesLabels: a}}"), "a creation or an update"),
        (alone("{pod: {images: {except: '*'}}}"), "is empty"),
        (member("{namespace: {names: a}}", "{namespace: {names: b}}"), "rules out"),
        (member("{resources: {cpu: {above: 4}}}", "{resources: {cpu: {atMost: 4}}}"), "rules out"),
        (alone("{namespace: {labels: a=1}}") + "\nscope: {namespaceSelector: a=2}", "the scope rules out"),
        (alone("{pod: {fields: {hostNetwrk: 'true'}}}"), "no pod is known to have \"hostNetwrk\""),
        ("[{when: {request: {operations: UPDATE}}, then: {labels: {a: b}}}]".to_owned(), "only when it is created"),
        ("[{then: {onConflict: deny}}]".to_owned(), "it has no action"),
        ("[{then: {tolerations: [{key: a, operator: Gt, value: '-5'}]}}]".to_owned(), "TaintTolerationComparisonOperators"),
        ("[{firstOf: [{when: {pod: {labels: '!a'}}, then: {labels: {a: b}}}, {then: {deny: x}}]}]".to_owned(), "can both meet one pod"),
    ] {
        assert_has(podberth(["check", "--strict", "-"], policy(&rules)).exits(1).stdout, warning);
    }
    assert_has(
        podberth(["check", "-"], "apiVersion: podberth/v1\nkind: Policy").success(),
        "cut short",
    );
    for rules in [
        "[]".to_owned(),
        member("{request: {resources: [pods, jobs]}}", "{pod: {images: a}}"),
    ] {
        podberth(["check", "--strict", "-"], policy(&rules)).success();
    }
}

#[test]
fn the_digest_follows_what_a_policy_says_and_not_its_layout() {
    let digest = |rules| podberth(["check", "-ojson", "-"], policy(rules)).json()["digest"].take();
    assert_eq!(
        digest("[{then: {warn: a}}]"),
        digest("\n  # why\n  - then:\n      warn: 'a'")
    );
    assert_ne!(digest("[{then: {warn: a}}]"), digest("[{then: {warn: b}}]"));
}

#[test]
fn check_warns_of_rules_that_cannot_do_what_they_say() {
    let scratch = Scratch::new();
    let never = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: DoesNotExist}]}]}}}";
    for (rules, warning) in [
        (
            "[{when: {pod: {labels: 'a=1,a=2'}}, then: {}}]",
            "can never match",
        ),
        (
            "[{when: {resources: {cpu: {above: 2, atMost: 2}}}, then: {}}]",
            "can never match",
        ),
        (
            "[{when: {pod: {labels: a=1}}, unless: {pod: {labels: a}}, then: {}}]",
            "can never match",
        ),
        (
            "[{firstOf: [{when: {resources: {cpu: {above: 0}}}, then: {}}, {when: {resources: {cpu: {atLeast: 4}}}, then: {}}]}]",
            "is shadowed",
        ),
        (
            "[{firstOf: [{when: {namespace: {names: [a*]}}, then: {}}, {when: {namespace: {names: [ab]}}, then: {}}]}]",
            "is shadowed",
        ),
        (
            "[{then: {nodeSelector: {capacity: spot}}}, {then: {nodeSelector: {capacity: fixed}}}]",
            "is contradictory",
        ),
        (
            &format!("[{{then: {{nodeSelector: {{a: b}}, {never}}}}}]"),
            "contradictory on a",
        ),
        (
            "[{then: {nodeSelector: {capacity: sopt}}}]",
            "fits none of the nodes",
        ),
        (
            "[{then: {tolerations: [{key: capacity, value: sopt}]}}]",
            "fits none of the nodes",
        ),
        (
            "[{then: {dedicate: {key: capacity, value: fixed}}}]",
            "lacks the taint capacity=fixed",
        ),
    ] {
        let report = podberth(
            [
                "check",
                "--strict",
                "-ojson",
                SAMPLE[1],
                &scratch.write("p.yaml", policy(rules)),
            ],
            "",
        )
        .exits(1)
        .json();
        assert_eq!(items(&report["warnings"]).len(), 1, "{report}");
        assert_has(text(&report["warnings"][0]), warning);
    }
    sample(&["check", "--strict"], "").success();
}

#[test]
fn the_rights_that_check_lists_are_those_of_the_shipped_components() {
    let rights = |rules: &Value| {
        let each = items(rules).iter().flat_map(|rule| {
            items(&rule["resources"]).iter().flat_map(move |resource| {
                items(&rule["verbs"])
                    .iter()
                    .map(move |verb| format!("{verb} {resource} {}", rule["apiGroups"]))
            })
        });
        each.filter(|right| !right.contains("namespaces"))
            .collect::<std::collections::BTreeSet<_>>()
    };
    for (source, component) in [
        ("--preset=keptn", "keptn"),
        ("manifests/recipes/split-zones.yaml", "split"),
        ("manifests/recipes/copy-metadata.yaml", "owners"),
    ] {
        let shipped = yaml(&read(&format!(
            "manifests/components/{component}/rbac.yaml"
        )));
        let mut needed = rights(&shipped["rules"]);
        if component == "split" {
            // A split works without reading controllers, as it must under the release's role.
            needed.retain(|right| !right.starts_with("\"get\" "));
            // This one is no policy's need. It lets the account give the role up.
            assert!(
                needed.remove(r#""delete" "clusterrolebindings" ["rbac.authorization.k8s.io"]"#)
            );
        }
        assert_eq!(
            rights(&podberth(["check", "-ojson", source], "").json()["rbac"]),
            needed
        );
    }
}

#[test]
fn what_check_prints_loads_decides_the_same_and_fits_the_schema() {
    let (scratch, schema) = (
        Scratch::new(),
        podberth(["check", "--schema"], "").success(),
    );
    assert_eq!(
        schema,
        read("manifests/policy.schema.json"),
        "run make schema"
    );
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler
        .add_resource("schema.json", serde_json::from_str(&schema).unwrap())
        .unwrap();
    let index = compiler.compile("schema.json", &mut schemas).unwrap();
    let volcano = scratch.write("volcano.conf", "resourceGroups:\n- object: {key: namespace, value: [batch]}\n  labels: {a: 1.10, b: yes}\n  schedulerName: $(x)\n  affinity: '{}'");
    let presets = [
        "statcan",
        "slack",
        "keptn",
        "in-tree",
        &format!("volcano={volcano}"),
    ]
    .map(|name| format!("--preset={name}"));
    for source in files_in("manifests/recipes")
        .into_iter()
        .chain(["testdata/every-action.yaml".into()])
        .map(|file| format!("--policy={file}"))
        .chain(presets)
    {
        let printed = podberth(["check", "--print", &source], "").success();
        assert!(schemas.validate(&yaml(&printed), index).is_ok(), "{source}");
        let decide = |source: &str| {
            podberth(
                [
                    "mutate",
                    SAMPLE[1],
                    source,
                    "testdata/sample/workloads.yaml",
                ],
                "",
            )
            .exits(i32::from(
                printed.contains("name: split-spot")
                    || printed.contains("name: autoscaler-fallback"),
            ))
            .stdout
        };
        assert_eq!(
            decide(&format!(
                "--policy={}",
                scratch.write("printed.yaml", &printed)
            )),
            decide(&source)
        );
    }
    for rules in [
        "[{thn: {}}]",
        "[{mode: dry, then: {}}]",
        "[{then: {tolerations: {}}}]",
        "[{rules: [{then: {dedicate: {key: a}}}]}]",
    ] {
        assert!(
            schemas.validate(&yaml(&policy(rules)), index).is_err(),
            "{rules}"
        );
        podberth(["check", &scratch.write("bad.yaml", policy(rules))], "").exits(2);
    }
}

#[test]
fn check_says_when_a_rules_pods_cannot_use_its_fallback() {
    let scratch = Scratch::new();
    let node = |name: &str, taints: &str| {
        scratch.write(name, format!("{{apiVersion: v1, kind: Node, metadata: {{name: {name}, labels: {{p: b}}}}, spec: {{taints: [{taints}]}}}}"))
    };
    let [bare, tainted] = [
        node("bare", ""),
        node("tainted", "{key: b, effect: NoSchedule}"),
    ];
    for (when, beside, by, nodes, warning) in [
        (
            "{owner: {kinds: Job}}",
            "",
            "replacement",
            &tainted,
            Some("the rule matches none"),
        ),
        (
            "{owner: {kinds: [ReplicaSet, StatefulSet]}}",
            "",
            "replacement",
            &tainted,
            Some("cannot act for a StatefulSet"),
        ),
        (
            "{}",
            "nodeSelector: {p: a},",
            "toleration",
            &tainted,
            Some("rules out pool \"b\""),
        ),
        (
            "{}",
            "",
            "toleration",
            &bare,
            Some("node bare is in pool \"b\", and has no taint"),
        ),
        ("{owner: {kinds: Job}}", "", "toleration", &tainted, None),
        ("{}", "", "replacement", &bare, None),
    ] {
        let rules = format!(
            "[{{when: {when}, then: {{{beside} split: [{{name: a, percent: 100, nodeSelector: {{p: a}}, fallback: {{to: b, by: {by}}}}},
                {{name: b, nodeSelector: {{p: b}}, tolerations: [{{key: b, operator: Exists}}]}}]}}}}]"
        );
        let output = podberth(["check", "-", "--objects", nodes], policy(&rules)).success();
        assert_eq!(
            output.contains("has a fallback from"),
            warning.is_some(),
            "{output}"
        );
        assert_has(output, warning.unwrap_or_default());
    }
}
