use super::*;

fn denying(when: &str, pod: &str) -> Case {
    Case::new(
        &format!("rules: [{{name: r, when: {when}, then: {{deny: refused}}}}]"),
        pod,
    )
}

fn holds(case: Case) -> bool {
    case.validate().denial() == Some("rule r: refused")
}

#[test]
fn each_pod_condition_holds_for_one_pod_and_not_for_another() {
    for (when, yes, no) in [
        (
            "names: [web-*]",
            "{metadata: {generateName: web-7-}}",
            "{metadata: {name: db, generateName: web-}}",
        ),
        (
            "labels: 'a in (1,2),!b'",
            "{metadata: {labels: {a: '1'}}}",
            "{metadata: {labels: {a: '1', b: ''}}}",
        ),
        (
            "annotations: {matchLabels: {a: 'x, y'}}",
            "{metadata: {annotations: {a: 'x, y'}}}",
            "{metadata: {labels: {a: 'x, y'}}}",
        ),
        (
            "images: '*/cuda:*'",
            "{spec: {initContainers: [{image: 'a/b/cuda:1'}]}}",
            "{spec: {containers: [{image: 'cuda:1'}]}}",
        ),
        (
            "serviceAccounts: [default]",
            "{}",
            "{spec: {serviceAccountName: a}}",
        ),
        (
            "schedulerNames: [default-scheduler]",
            "{}",
            "{spec: {schedulerName: a}}",
        ),
        (
            "priorityClassNames: ['*']",
            "{spec: {priorityClassName: a}}",
            "{}",
        ),
        (
            "runtimeClassNames: [a]",
            "{spec: {runtimeClassName: a}}",
            "{spec: {runtimeClassName: b}}",
        ),
        (
            "volumeTypes: [emptyDir]",
            "{spec: {volumes: [{name: a}]}}",
            "{spec: {volumes: [{name: emptyDir, hostPath: {}}]}}",
        ),
        (
            "hasNodeName: false",
            "{spec: {nodeName: ''}}",
            "{spec: {nodeName: a}}",
        ),
        (
            "hasAffinity: true",
            "{spec: {affinity: {}}}",
            "{spec: {affinity: null}}",
        ),
        (
            "tolerationKeys: [a]",
            "{spec: {tolerations: [{key: a}]}}",
            "{spec: {tolerations: [{operator: Exists}]}}",
        ),
        (
            "tolerates: [{key: a, value: b, effect: NoSchedule}]",
            "{spec: {tolerations: [{operator: Exists}]}}",
            "{spec: {tolerations: [{key: a, value: c}]}}",
        ),
        (
            "tolerates: [{key: a}]",
            "{spec: {tolerations: [{key: a, value: c, effect: NoExecute}]}}",
            "{spec: {tolerations: [{key: b}]}}",
        ),
        (
            "tolerates: [{key: a, value: '5'}]",
            "{spec: {tolerations: [{key: a, operator: Gt, value: '4'}]}}",
            "{spec: {tolerations: [{key: a, operator: Lt, value: '4'}]}}",
        ),
    ] {
        let when = format!("{{pod: {{{when}}}}}");
        assert!(
            holds(denying(&when, yes)) && !holds(denying(&when, no)),
            "{when}"
        );
    }
}

#[test]
fn resources_are_counted_as_the_scheduler_counts_them() {
    let cpu = |amount: &str| format!("resources: {{requests: {{cpu: {amount}}}}}");
    let (one, two, five) = (cpu("1"), cpu("2"), cpu("5"));
    for (spec, total, largest) in [
        (
            format!("containers: [{{{one}}}, {{{}}}]", cpu("0.5")),
            "1500m",
            "1",
        ),
        (
            format!("containers: [{{{one}}}], initContainers: [{{{five}}}]"),
            "5",
            "1",
        ),
        (
            format!(
                "containers: [{{{one}}}], initContainers: [{{{two}, restartPolicy: Always}}, {{{five}}}]"
            ),
            "7",
            "1",
        ),
        (
            format!(
                "containers: [{{{one}}}], initContainers: [{{{five}}}, {{{two}, restartPolicy: Always}}]"
            ),
            "5",
            "1",
        ),
        (
            format!("containers: [{{{one}}}], {five}, overhead: {{cpu: 100m}}"),
            "5100m",
            "1",
        ),
        (
            "containers: [{resources: {limits: {cpu: 3}}}]".to_owned(),
            "3",
            "3",
        ),
        (
            "containers: [{}], resources: {limits: {cpu: 3}}".to_owned(),
            "3",
            "0",
        ),
    ] {
        let when = |bounds: &str| {
            holds(denying(
                &format!("{{resources: {{cpu: {{{bounds}}}}}}}"),
                &format!("{{spec: {{{spec}}}}}"),
            ))
        };
        assert!(
            when(&format!("equals: {total}")) && !when(&format!("above: {total}")),
            "{spec}"
        );
        assert!(
            when(&format!("equals: {largest}, of: largestContainer")),
            "{spec}"
        );
    }
    let pod = format!("{{spec: {{containers: [{{{}}}]}}}}", cpu("lots"));
    denying("{resources: {cpu: {above: 1}}}", &pod)
        .validate()
        .assert_denied("rule r: the pod's cpu: \"lots\" is not a quantity");
}

fn owned(when: &str) -> Case {
    denying(when, "{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rs, uid: '1', controller: true}]}}")
        .with("{kind: ReplicaSet, metadata: {name: rs, uid: '1', labels: {at: rs}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, uid: '2'}]}}")
}

#[test]
fn owners_are_read_only_as_far_as_a_rule_needs() {
    let deployment = "{kind: Deployment, metadata: {name: d, uid: '2', labels: {at: top}}}";
    for (when, matches, reads) in [
        ("{owner: {kinds: [ReplicaSet]}}", true, 0),
        ("{owner: {kinds: [DaemonSet, Job]}}", false, 0),
        ("{owner: {kinds: [Deployment]}}", true, 1),
        ("{owner: {labels: at=top}}", true, 2),
        ("{owner: {labels: at=top}, pod: {names: [other]}}", false, 0),
    ] {
        let answer = owned(when).with(deployment).validate();
        assert_eq!(
            (answer.denial().is_some(), answer.fetched.len()),
            (matches, reads),
            "{when}"
        );
    }
    assert!(
        holds(owned("{owner: {labels: at=rs}}")),
        "an absent owner ends the chain"
    );
    assert!(
        holds(owned("{owner: {labels: at=rs}}").with(&deployment.replace("'2'", "'3'"))),
        "and so does another of its name"
    );
}

#[test]
fn a_fact_is_found_absent_or_unavailable() {
    let case = || denying("{namespace: {labels: a}}", "{}");
    case()
        .request("{namespace: gone}")
        .validate()
        .assert_denied("rule r: namespace \"gone\" does not exist");
    assert_eq!(
        case().api_down().ask(Endpoint::Validate).unwrap_err(),
        "down"
    );
    assert!(
        case().api_down().mutate().fetched.is_empty(),
        "/mutate has no use for a deny rule"
    );
    let scoped = Case::new(
        "scope: {namespaceSelector: a}\nrules: [{name: r, then: {deny: refused}}]",
        "{}",
    );
    scoped.validate().assert_untouched();
    assert!(
        holds(scoped.api_down()),
        "a scope that cannot be read lets the policy run"
    );
}

#[test]
fn an_update_is_judged_on_what_it_newly_brings() {
    let tolerating = |keys: &[&str]| {
        json!({"spec": {"tolerations": keys.iter().map(|key| json!({"key": key})).collect::<Vec<_>>()}})
            .to_string()
    };
    let update = |old: &[&str], new: &[&str]| {
        holds(
            denying("{pod: {tolerates: [{key: a}, {key: b}]}}", &tolerating(new))
                .updated_from(&tolerating(old)),
        )
    };
    assert!(update(&[], &["a"]) && update(&["a"], &["a", "b"]));
    assert!(!update(&["a"], &["a"]) && !update(&["a"], &["a", "c"]));

    let (plain, marked) = (
        "{metadata: {labels: {x: '1'}}}",
        "{metadata: {labels: {ok: '1'}}}",
    );
    let unless = |old, new| {
        holds(
            Case::new(
                "rules: [{name: r, unless: {pod: {labels: ok}}, then: {deny: refused}}]",
                new,
            )
            .updated_from(old),
        )
    };
    assert!(unless(marked, plain) && !unless("{}", plain) && !unless(plain, marked));
    let first_of = "rules: [{name: g, firstOf: [{when: {pod: {labels: ok}}, then: {}}, {name: r, then: {deny: refused}}]}]";
    Case::new(first_of, plain)
        .updated_from(marked)
        .validate()
        .assert_denied("g/r");
    Case::new(first_of, plain)
        .updated_from("{}")
        .validate()
        .assert_untouched();

    denying("{namespace: {labels: a}}", plain)
        .updated_from("{metadata: {finalizers: [f]}}")
        .api_down()
        .validate()
        .assert_untouched();
    assert!(holds(
        denying("{request: {operations: [UPDATE]}}", plain).updated_from(plain)
    ));
}

#[test]
fn other_resources_are_judged_only_by_rules_that_name_them() {
    let namespace = "{kind: {kind: Namespace}, resource: {resource: namespaces}, name: ns}";
    let (old, new) = (
        "{metadata: {labels: {a: '1', b: '1'}}}",
        "{metadata: {labels: {b: '1', c: '1'}}, spec: {containers: not a list}}",
    );
    let changes = |key: &str| {
        holds(
            denying(
                &format!("{{request: {{resources: [namespaces], changesLabels: [{key}]}}}}"),
                new,
            )
            .request(namespace)
            .updated_from(old),
        )
    };
    assert!(changes("a") && !changes("b") && changes("c"));
    assert!(!holds(denying("{}", new).request(namespace)));
    assert!(!holds(
        denying("{}", "{}").request("{subResource: eviction}")
    ));
    assert!(!holds(
        denying("{request: {resources: [pods]}}", "{}")
            .request("{resource: {group: metrics.k8s.io, resource: pods}}")
    ));
    assert!(holds(
        denying("{request: {resources: [deployments]}}", "{}")
            .request("{kind: {kind: Deployment}, resource: {group: apps, resource: deployments}}")
    ));
    let nested = "rules: [{name: g, rules: [{name: r, when: {request: {resources: [namespaces]}}, then: {deny: refused}}]}]";
    Case::new(nested, new)
        .request(namespace)
        .validate()
        .assert_denied("g/r");
}

#[test]
fn audit_mode_reports_and_changes_nothing() {
    let policy = "rules: [{name: g, firstOf: [{name: new, mode: audit, then: {labels: {a: new}, deny: refused}}, {name: old, then: {labels: {b: old}}}]}]";
    let case = Case::new(policy, "{metadata: {labels: {}}}");
    let answer = case.mutate();
    assert_eq!(answer.pod, yaml("{metadata: {labels: {b: old}}}"));
    assert_eq!(
        answer.response["warnings"],
        json!(["rule g/new (audit) would change metadata.labels.a"])
    );
    assert_eq!(
        answer.response["auditAnnotations"],
        json!({"rules": "g/old", "audit": "g/new"})
    );
    case.validate().assert_untouched();
    assert_eq!(
        case.validate().response["warnings"],
        json!(["rule g/new (audit) would deny: refused"])
    );
    Case::new(
        "rules: [{mode: audit, when: {namespace: {labels: a}}, then: {labels: {a: b}}}]",
        "{}",
    )
    .api_down()
    .mutate()
    .assert_untouched();
}

#[test]
fn warnings_keep_to_the_api_servers_limits() {
    let rules: Vec<_> = (0..40)
        .map(|_| json!({"then": {"warn": "$(pod.annotations['a'])"}}))
        .collect();
    let pod = json!({"metadata": {"annotations": {"a": format!("one\ntwo {}", "é".repeat(500))}}});
    let answer = Case::new(&format!("rules: {}", json!(rules)), &pod.to_string()).mutate();
    let warnings: Vec<&str> = answer.response["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|text| text.as_str().unwrap())
        .collect();
    assert_eq!(warnings.len(), 4096 / 256);
    assert!(
        warnings
            .iter()
            .all(|text| text.chars().count() == 256 && text.contains("one two"))
    );
}
