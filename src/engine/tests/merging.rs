//! Each of these is a way in which some webhook has broken pods.

use super::*;

const ZONE: &str = "{key: zone, operator: In, values: [a]}";

fn required(terms: &str) -> String {
    format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}}}"
    )
}

fn narrowing(own: &str, wanted: &str) -> Case {
    Case::then(
        &format!("{{{}}}", required(wanted)),
        &format!("{{spec: {{{}}}}}", required(own)),
    )
}

#[track_caller]
fn assert_placed(actions: &str, pod: &str, expected: &str) {
    assert_eq!(Case::then(actions, pod).placed(), yaml(expected));
}

#[test]
fn an_absent_or_null_list_is_created_and_a_present_one_is_appended_to() {
    let actions = "{tolerations: [{key: a, value: ''}], schedulingGates: [{name: g}]}";
    assert_placed(
        actions,
        "{spec: {tolerations: null}}",
        "{spec: {tolerations: [{key: a}], schedulingGates: [{name: g}]}}",
    );
    assert_placed(
        actions,
        "{spec: {tolerations: [{key: b}], schedulingGates: [{name: g}]}}",
        "{spec: {tolerations: [{key: b}, {key: a}], schedulingGates: [{name: g}]}}",
    );
}

#[test]
fn a_slash_in_a_key_is_escaped() {
    let answer = Case::then(
        "{annotations: {a.io/b: c}}",
        "{metadata: {annotations: {}}}",
    )
    .mutate();
    assert_eq!(
        answer.patch,
        json!([{"op": "add", "path": "/metadata/annotations/a.io~1b", "value": "c"}])
    );
}

#[test]
fn only_the_creation_of_a_pod_is_edited() {
    let case = || Case::then("{nodeSelector: {a: b}}", "{}");
    case()
        .updated_from("{metadata: {labels: {a: b}}}")
        .mutate()
        .assert_untouched();
    case()
        .request("{subResource: ephemeralcontainers}")
        .mutate()
        .assert_untouched();
    Case::then(
        "{labels: {a: b}}",
        "{metadata: {annotations: {kubernetes.io/config.mirror: x}}}",
    )
    .mutate()
    .assert_untouched();
}

#[test]
fn unknown_fields_survive() {
    let pod =
        "{spec: {initContainers: [{name: i, restartPolicy: Always, novel: [1]}], novel: {a: 1.5}}}";
    assert_placed(
        "{env: {A: b}}",
        pod,
        &pod.replace("novel: [1]", "novel: [1], env: [{name: A, value: b}]"),
    );
    let narrowed = narrowing(
        "[{novel: 1, matchExpressions: [{key: k, operator: Exists, novel: 2}]}]",
        &format!("[{{matchExpressions: [{ZONE}]}}]"),
    )
    .placed();
    assert_eq!(
        narrowed["spec"],
        yaml(&required(&format!(
            "[{{novel: 1, matchExpressions: [{{key: k, operator: Exists, novel: 2}}, {ZONE}]}}]"
        )))
    );
}

#[test]
fn the_namespace_is_the_requests_and_a_name_is_not_needed() {
    assert_placed(
        "{labels: {a: $(namespace.name)}}",
        "{metadata: {generateName: p-}}",
        "{metadata: {generateName: p-, labels: {a: ns}}}",
    );
}

#[test]
fn required_affinity_is_the_cross_product() {
    let [a, b, c] = ["a", "b", "c"].map(|key| format!("{{key: {key}, operator: Exists}}"));
    let name = "matchFields: [{key: metadata.name, operator: In, values: [one]}]";
    let own = format!(
        "[{{matchExpressions: [{a}]}}, {{{name}}}, {{}}, {{matchExpressions: [{a}, {c}]}}]"
    );
    let result = narrowing(
        &own,
        &format!("[{{matchExpressions: [{b}]}}, {{matchExpressions: [{c}]}}]"),
    )
    .placed();
    let expected = format!(
        "[{{matchExpressions: [{a}, {b}]}}, {{matchExpressions: [{a}, {c}]}}, {{{name}, matchExpressions: [{b}]}}, \
         {{{name}, matchExpressions: [{c}]}}, {{}}, {{matchExpressions: [{a}, {c}]}}]"
    );
    assert_eq!(result["spec"], yaml(&required(&expected)));
}

#[test]
fn the_product_of_terms_is_capped() {
    let terms = |prefix: &str, count| {
        json!(
            (0..count)
                .map(|n| json!({"matchExpressions": [{"key": format!("{prefix}{n}"), "operator": "Exists"}]}))
                .collect::<Vec<_>>()
        )
        .to_string()
    };
    assert!(
        narrowing(&terms("a", 16), &terms("b", 16))
            .mutate()
            .denial()
            .is_none()
    );
    narrowing(&terms("a", 17), &terms("b", 16))
        .mutate()
        .assert_denied("rule r: required node affinity would have 272 terms, and the limit is 256");
}

#[test]
fn a_pinned_pod_is_not_narrowed_or_gated() {
    let actions = format!(
        "nodeSelector: {{a: b}}, {}",
        required(&format!("[{{matchExpressions: [{ZONE}]}}]"))
    );
    for pod in [
        "{spec: {nodeName: one}}",
        "{metadata: {ownerReferences: [{kind: DaemonSet}]}}",
    ] {
        Case::then(&format!("{{{actions}}}"), pod)
            .mutate()
            .assert_untouched();
        assert_eq!(
            Case::then(&format!("{{{actions}, narrowPinned: true}}"), pod).placed()["spec"]["nodeSelector"]
                ["a"],
            "b"
        );
    }
    let answer = Case::then(
        "{schedulingGates: [{name: g}], narrowPinned: true}",
        "{spec: {nodeName: one}}",
    )
    .mutate();
    answer.assert_untouched();
    assert_eq!(
        answer.response["warnings"],
        json!(["rule r: the gate g was left out, as the pod has a nodeName"])
    );
}

#[test]
fn a_new_class_takes_the_old_ones_results_with_it() {
    let pod = "{spec: {priorityClassName: low, priority: 1, preemptionPolicy: Never}}";
    assert_placed("{priorityClassName: high}", pod, pod);
    assert_placed(
        "{priorityClassName: high, treatAsUnset: [low]}",
        pod,
        "{spec: {priorityClassName: high}}",
    );
    assert_placed(
        "{runtimeClassName: b, onConflict: override}",
        "{spec: {runtimeClassName: a, overhead: {cpu: 1}}}",
        "{spec: {runtimeClassName: b}}",
    );
    let there_and_back = "rules: [{then: {priorityClassName: high, onConflict: override}}, {then: {priorityClassName: low, onConflict: override}}]";
    Case::new(there_and_back, pod).mutate().assert_untouched();
}

#[test]
fn the_default_scheduler_counts_as_unset() {
    assert_placed(
        "{schedulerName: a, onConflict: deny}",
        "{spec: {schedulerName: default-scheduler}}",
        "{spec: {schedulerName: a}}",
    );
}

#[test]
fn a_topology_key_is_spread_once() {
    let pod = "{spec: {topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}}";
    assert_placed(
        "{topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]}",
        pod,
        pod,
    );
}

#[test]
fn a_toleration_takes_the_place_of_the_default_that_would_hide_it() {
    let lasting = |seconds: &str| {
        format!(
            "{{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute{seconds}}}"
        )
    };
    let list = |items: &[&str]| format!("{{tolerations: [{}]}}", items.join(", "));
    let (default, own) = (
        lasting(", tolerationSeconds: 300"),
        lasting(", tolerationSeconds: 10"),
    );
    for wanted in [lasting(", tolerationSeconds: 3600"), lasting("")] {
        let placed = |first: &str| {
            Case::then(
                &list(&[&wanted]),
                &format!("spec: {}", list(&[first, "{key: b}"])),
            )
            .placed()["spec"]
                .take()
        };
        assert_eq!(placed(&default), yaml(&list(&[&wanted, "{key: b}"])));
        assert_eq!(placed(&own), yaml(&list(&[&own, "{key: b}", &wanted])));
    }
}

#[test]
fn conflicts_keep_override_or_deny() {
    let pod = "{spec: {nodeSelector: {a: own}, containers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}]}]}}";
    assert_placed(
        "{nodeSelector: {a: b}, env: [{name: A, value: b}]}",
        pod,
        pod,
    );
    assert_placed(
        "{nodeSelector: {a: b}, env: [{name: A, value: b}], onConflict: override}",
        pod,
        "{spec: {nodeSelector: {a: b}, containers: [{env: [{name: A, value: b}]}]}}",
    );
    Case::then("{nodeSelector: {a: b}, onConflict: deny}", pod)
        .mutate()
        .assert_denied("rule r: spec.nodeSelector.a must be \"b\", but the pod has \"own\"");
    let contested = "rules: [{name: first, then: {labels: {a: b}, onConflict: deny}}, {name: second, then: {labels: {a: c}, onConflict: override}}]";
    Case::new(contested, "{}").mutate().assert_denied(
        "rule second: metadata.labels.a must be \"c\", but rule first requires \"b\"",
    );
}

#[test]
fn a_substituted_value_is_data_and_is_checked_where_it_lands() {
    let with = |text: &str| json!({"metadata": {"annotations": {"in": text}}}).to_string();
    let tricky = "$(namespace.name) \"\\\n";
    assert_eq!(
        Case::then(
            "{annotations: {out: \"$$(x) $(pod.annotations['in'])\"}}",
            &with(tricky)
        )
        .placed()["metadata"]["annotations"]["out"],
        format!("$(x) {tricky}")
    );
    let selector = "{nodeSelector: {a: \"$(pod.annotations['in'])\"}}";
    Case::then(selector, &with("a b"))
        .mutate()
        .assert_denied("rule r: $(pod.annotations['in']): \"a b\" is not a valid label value");
    Case::then(selector, "{}")
        .mutate()
        .assert_denied("rule r: pod.annotations['in'] is not set");
    assert_eq!(
        Case::then(selector, &with("")).placed()["spec"]["nodeSelector"]["a"],
        ""
    );
    Case::then(
        "{tolerations: [{key: \"$(pod.annotations['in'])\"}]}",
        &with(""),
    )
    .mutate()
    .assert_denied("needs operator: Exists");
    Case::then(
        "{schedulingGates: [{name: g}, {name: \"$(pod.annotations['in'])\"}]}",
        &with("g"),
    )
    .mutate()
    .assert_denied("duplicate gate");
    Case::then(
        "{annotations: {out: \"$(pod.annotations['in'])\"}}",
        &with(&"x".repeat(200 << 10)),
    )
    .mutate()
    .assert_denied("exceed 256 KiB");
}

#[test]
fn a_missing_optional_value_drops_only_the_entries_that_use_it() {
    let terms = required("[{matchExpressions: [{key: a, operator: In, values: [b, $(v)]}]}]");
    let policy = format!(
        "values: {{v: {{from: \"pod.labels['v']\", optional: true}}}}\n\
         rules: [{{then: {{tolerations: [{{key: a, value: $(v)}}, {{key: b}}], nodeSelector: {{a: $(v), b: c}}, schedulerName: $(v), {terms}}}}}]"
    );
    assert_eq!(
        Case::new(&policy, "{}").placed(),
        yaml("{spec: {tolerations: [{key: b}], nodeSelector: {b: c}}}")
    );
}

/// With any step that compares every entry with every other, this would not end.
#[test]
fn a_pod_cannot_make_a_decision_quadratic() {
    let limits: Value = (0..40_000)
        .map(|n| (format!("example.com/r{n}"), 1))
        .collect();
    let tolerations: Value = (0..40_000)
        .map(|n| json!({"key": format!("t{n}")}))
        .collect();
    let pod = json!({"spec": {"containers": [{"resources": {"limits": limits}}], "tolerations": tolerations}});
    let policy = "rules: [{when: {resources: {'*': {above: 0}}}, then: {tolerationRange: {key: r, from: 999, downTo: 0}}}]";
    assert_eq!(
        Case::of(try_load(policy).unwrap(), pod.clone())
            .mutate()
            .patch
            .as_array()
            .unwrap()
            .len(),
        1000
    );
    Case::of(try_load("rules: [{then: {inTree: {}}}]").unwrap(), pod)
        .mutate()
        .assert_denied("extended resources: it has 40000 entries");
}

#[test]
fn a_pod_cannot_multiply_an_edit_without_bound() {
    let decide = |containers: usize, length: usize| {
        let policy = "rules: [{then: {env: {A: \"$(pod.annotations['a'])\"}}}]";
        let pod = json!({"metadata": {"annotations": {"a": "x".repeat(length)}}, "spec": {"containers": vec![json!({}); containers]}});
        Case::of(try_load(policy).unwrap(), pod).mutate()
    };
    assert_eq!(decide(10_000, 10).patch.as_array().unwrap().len(), 10_000);
    decide(100_000, 10).assert_denied("the patch would be over the limit of 2 MiB");
    decide(100, 100_000).assert_denied("the patch would be over the limit of 2 MiB");
    decide(1, 300_000).assert_denied("pod.annotations['a'] is longer than 256 KiB");
}

#[test]
fn an_audit_rule_takes_back_its_own_edits_and_no_others() {
    let rules = "rules: [{then: {nodeSelector: {a: '1', b: '1'}}},
        {mode: audit, rules: [{then: {nodeSelector: {a: '2'}, onConflict: override}}, {then: {nodeSelector: {b: '1', c: '2'}, onConflict: deny}}]},
        {then: {nodeSelector: {b: '3'}, onConflict: override}}]";
    assert_eq!(
        Case::new(rules, "{}").placed()["spec"]["nodeSelector"],
        json!({"a": "1", "b": "3"})
    );
}

#[test]
fn an_allow_list_can_spare_the_tolerations_that_kubernetes_adds() {
    let namespace = r#"{kind: Namespace, metadata: {name: ns, annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"a","operator":"Exists"}]'}}}"#;
    let pod = |seconds| {
        format!(
            "{{spec: {{tolerations: [{{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]}}}}"
        )
    };
    Case::then("{inTree: {}}", &pod(300))
        .with(namespace)
        .validate()
        .assert_denied("tolerationsWhitelist");
    let lenient = "{inTree: {allowBuiltInTolerations: true}}";
    Case::then(lenient, &pod(300))
        .with(namespace)
        .validate()
        .assert_untouched();
    Case::then(lenient, &pod(301))
        .with(namespace)
        .validate()
        .assert_denied("tolerationsWhitelist");
    Case::then(lenient, "{spec: {tolerations: [{key: b}]}}")
        .with(namespace)
        .updated_from("{}")
        .validate()
        .assert_denied("b=");
}

#[test]
fn where_the_api_server_merges_tolerations_none_is_left_that_another_covers() {
    const MARK: &str =
        "{key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}";
    const NARROW: &str = "{key: spot, operator: Equal, value: 'yes', effect: NoSchedule}";
    const WIDE: &str = "{key: spot, operator: Exists}";
    let placed = |given: &str, own: &str, resources: &str| {
        let pod =
            format!("{{spec: {{tolerations: [{own}], containers: [{{resources: {resources}}}]}}}}");
        Case::then(&format!("{{tolerations: [{given}]}}"), &pod)
            .with_receipts()
            .placed()["spec"]["tolerations"]
            .take()
    };
    let cpu = "{requests: {cpu: 1}}";
    let merged = yaml(&format!("[{MARK}, {WIDE}]"));
    assert_eq!(placed(NARROW, &format!("{MARK}, {WIDE}"), cpu), merged);
    assert_eq!(placed(WIDE, &format!("{MARK}, {NARROW}"), cpu), merged);
    assert_eq!(placed(&format!("{NARROW}, {WIDE}"), MARK, cpu), merged);
    // The plugin has not been at the first, and leaves a BestEffort pod alone.
    assert_eq!(
        placed(NARROW, WIDE, cpu),
        yaml(&format!("[{WIDE}, {NARROW}]"))
    );
    assert_eq!(
        placed(NARROW, &format!("{MARK}, {WIDE}"), "{}")
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
