use super::*;

#[track_caller]
fn assert_refused(policy: &str, part: &str) {
    let errors = try_load(policy).err().unwrap_or_default();
    assert!(
        errors.contains(part),
        "{policy}\nexpected {part:?}, got {errors:?}"
    );
}

#[test]
fn every_error_is_reported_once_with_its_place() {
    let errors = try_load("rules:\n- name: a\n  wen: {}\n  then:\n    tolerations: [{key: a, effect: NoShedule}]\n    labels: {a: $(b)}\n").err().unwrap();
    let expected = [
        "p.yaml:5:3: unknown field \"wen\" in a rule; did you mean \"when\"?",
        "p.yaml:7:36: \"NoShedule\" is not allowed here; did you mean \"NoSchedule\"?",
        "p.yaml:8:17: \"b\" is not in values (a literal \"$(\" is written \"$$(\")",
    ];
    assert_eq!(errors.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_slip_in_every_rule_of_a_long_policy_is_reported_once_for_each() {
    let errors = try_load(&format!("rules:\n{}", "- {thn: {}}\n".repeat(5000)))
        .err()
        .unwrap();
    assert_eq!(
        errors
            .lines()
            .filter(|error| error.ends_with("did you mean \"then\"?"))
            .count(),
        errors.lines().count()
    );
    assert_eq!(errors.lines().count(), 5000);
}

#[test]
fn what_the_api_server_would_refuse_does_not_load() {
    let term = |term: &str| {
        format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
        )
    };
    let spread = "maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway";
    for (actions, part) in [
        ("nodeSelector: {'a b': c}", "not a valid key"),
        ("labels: {a: 'b c'}", "not a valid label value"),
        (
            "labels: {a: '$(namespace.name) x'}",
            "not a valid label value",
        ),
        ("labels: {a: }", "expected text, found nothing"),
        (
            "tolerations: [{key: a, operator: Exists, value: b}]",
            "takes no value",
        ),
        ("tolerations: [{value: b}]", "needs operator: Exists"),
        (
            "tolerations: [{key: a, tolerationSeconds: 1}]",
            "needs effect: NoExecute",
        ),
        ("schedulingGates: [{name: a}, {name: a}]", "duplicate gate"),
        ("env: {A=: b}", "not a valid variable name"),
        ("priorityClassName: High", "not a valid name"),
        (
            "annotations: {kubernetes.io/config.mirror: a}",
            "cannot set it",
        ),
        (
            "annotations: {controller.kubernetes.io/pod-deletion-cost: high}",
            "must be an integer",
        ),
        (
            "tolerationRange: {key: a, from: 5000, downTo: $(namespace.name)}",
            "at most 1000",
        ),
        (&term(""), "needs 1 to 256 terms"),
        (
            &term("{matchExpressions: [{key: a, operator: In}]}"),
            "at least one value",
        ),
        (
            &term("{matchExpressions: [{key: a, operator: Gt, values: [x]}]}"),
            "needs one integer",
        ),
        (
            &term("{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}"),
            "exactly one value",
        ),
        (
            &format!("topologySpreadConstraints: [{{{spread}}}, {{{spread}}}]"),
            "duplicate spread constraint",
        ),
        (
            &format!("topologySpreadConstraints: [{{{spread}, minDomains: 2}}]"),
            "minDomains needs",
        ),
        (
            &format!("topologySpreadConstraints: [{{{spread}, matchLabelKeys: [a]}}]"),
            "needs a labelSelector",
        ),
    ] {
        assert_refused(&format!("rules: [{{then: {{{actions}}}}}]"), part);
    }
}

#[test]
fn a_rule_that_makes_no_sense_does_not_load() {
    assert_refused(
        "rules: [{name: a}]",
        "exactly one of then, rules and firstOf",
    );
    assert_refused(
        "rules: [{name: a, then: {}}, {name: a, then: {}}]",
        "duplicate rule name",
    );
    assert_refused("rules: [{when: , then: {}}]", "found nothing");
    assert_refused(
        "rules: [{when: {pod: {labels: 'a in b'}}, then: {}}]",
        "not a selector",
    );
    assert_refused(
        "rules: [{when: {resources: {cpu: {}}}, then: {}}]",
        "needs equals",
    );
    assert_refused(
        "rules: [{when: {namespace: {names: [$(a)]}}, then: {}}]",
        "not a list in values",
    );
    assert_refused(
        "rules: [{when: {request: {resources: [nodes]}}, then: {labels: {a: b}}}]",
        "only pods can be edited",
    );
}

#[test]
fn an_order_that_a_second_pass_would_undo_is_refused() {
    let sets = "{name: sets, then: {labels: {a: b}}}";
    for reads in [
        "{name: reads, when: {pod: {labels: a}}, then: {schedulerName: s}}",
        "{name: reads, then: {schedulerName: \"s$(pod.labels['a'])\"}}",
    ] {
        assert_refused(
            &format!("rules: [{reads}, {sets}]"),
            "which rule \"sets\" (p.yaml:3) sets afterwards",
        );
        assert!(try_load(&format!("rules: [{sets}, {reads}]")).is_ok());
    }
    let defaulting = "{when: {pod: {labels: '!a'}}, then: {labels: {a: b}}}";
    assert!(try_load(&format!("rules: [{defaulting}]")).is_ok());
    assert_refused(
        &format!("rules: [{{firstOf: [{defaulting}, {{then: {{schedulerName: s}}}}]}}]"),
        "a rule of its own",
    );
    assert!(
        try_load(&format!(
            "rules: [{{when: {{pod: {{labels: a}}}}, then: {{deny: x}}}}, {sets}]"
        ))
        .is_ok()
    );
    assert!(try_load("values: {v: {from: \"pod.labels['a']\", default: b}}\nrules: [{then: {labels: {a: $(v)}, nodeSelector: {a: $(v)}}}]").is_ok());
}
