//! Receipts, and the later passes that go by them.

use super::*;

const POOLS: &str = "
rules:
  - firstOf:
      - {name: large, when: {resources: {cpu: {above: 4}}}, then: {LARGE, onConflict: deny}}
      - {name: small, then: {SMALL, onConflict: deny}}";
const BY_SELECTOR: &str =
    "nodeSelector: {pool: NAME}, tolerations: [{key: pool, value: NAME}], env: {POOL: NAME}";
const BY_AFFINITY: &str = "tolerations: [{key: NAME, operator: Exists}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
    {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [NAME]}]}]}}}";
const POD: &str = "{spec: {nodeSelector: {os: linux}, tolerations: [{key: own}], containers: [{name: c, resources: {requests: {cpu: 4}}}]}}";

fn pools(then: &str, pod: Value) -> Case {
    let policy = POOLS
        .replace("LARGE", &then.replace("NAME", "large"))
        .replace("SMALL", &then.replace("NAME", "small"));
    Case::of(
        try_load(&policy.replace("\n    {node", " {node")).unwrap(),
        pod,
    )
    .with_receipts()
}

fn receipt(pod: &Value) -> Value {
    serde_json::from_str(
        pod["metadata"]["annotations"]["podberth/receipt"]
            .as_str()
            .unwrap(),
    )
    .unwrap()
}

fn grown(mut pod: Value) -> Value {
    pod["spec"]["overhead"] = json!({"cpu": "250m"});
    pod
}

#[test]
fn a_receipt_names_what_was_added_and_replaced_and_no_value_of_a_variable() {
    let case = Case::then(
        "{nodeSelector: {a: new, b: '1'}, env: {KEY: secret}, schedulerName: s, onConflict: override}",
        "{spec: {nodeSelector: {a: old}, containers: [{name: c}]}}",
    );
    let digest = case.policies.digest.clone();
    let rule = json!({"name": "r", "added": {"nodeSelector": {"a": "new", "b": "1"}, "schedulerName": "s"}, "replaced": {"nodeSelector": {"a": "old"}}, "env": {"c": ["KEY"]}});
    assert_eq!(
        receipt(&case.with_receipts().placed()),
        json!({"v": 1, "policy": digest, "rules": [rule]})
    );
}

#[test]
fn a_pod_that_has_grown_ends_as_if_it_had_come_so() {
    for then in [
        BY_SELECTOR,
        BY_AFFINITY,
        "tolerations: [{key: pool, value: NAME}]",
    ] {
        let small = pools(then, yaml(POD)).placed();
        let (moved, fresh) = (
            pools(then, grown(small)).placed(),
            pools(then, grown(yaml(POD))).placed(),
        );
        assert_eq!(moved["spec"], fresh["spec"]);
        assert_eq!(
            receipt(&moved)["rules"].as_array().unwrap().last(),
            receipt(&fresh)["rules"].get(0)
        );
        assert!(!moved["spec"].to_string().contains("small"));
    }
}

#[test]
fn a_new_digest_alone_is_no_change() {
    let placed = pools(BY_SELECTOR, yaml(POD)).placed();
    pools(&format!("{BY_SELECTOR}, narrowPinned: true"), placed)
        .mutate()
        .assert_untouched();
}

#[test]
fn what_has_no_successor_stays_with_its_toleration_and_stays_on_the_receipt() {
    let policy = POOLS
        .replace(
            "LARGE",
            "nodeSelector: {disk: ssd}, tolerations: [{key: pool, value: large}]",
        )
        .replace("SMALL", &BY_SELECTOR.replace("NAME", "small"));
    let case = |pod| Case::of(try_load(&policy).unwrap(), pod).with_receipts();
    let case = case(grown(case(yaml(POD)).placed()));
    assert!(
        case.mutate()
            .warnings()
            .contains("pool=small\\\" stays from an earlier pass")
    );
    let again = case.placed();
    assert_eq!(
        again["spec"]["nodeSelector"],
        yaml("{os: linux, pool: small, disk: ssd}")
    );
    assert_eq!(again["spec"]["tolerations"][1]["value"], "small");
    assert_eq!(
        receipt(&again)["rules"][0]["added"]["nodeSelector"]["pool"],
        "small"
    );
}

#[test]
fn a_receipt_displaces_only_what_this_policy_gives_in_this_namespace() {
    let elsewhere = "{when: {namespace: {labels: class=gvisor}}, then: {runtimeClassName: gvisor}}";
    let by_size = "{when: {resources: {cpu: {above: 4}}}, then: {runtimeClassName: gvisor}}";
    let (fixed, own) = (
        "{then: {runtimeClassName: runc}}",
        "{then: {runtimeClassName: \"$(namespace.labels['class'])\"}}",
    );
    let joined = "{then: {runtimeClassName: \"$(namespace.labels['class'])$(none)\"}}";
    for (rules, is_own_digest, expected) in [
        (format!("{by_size}, {fixed}"), true, "runc"),
        (format!("{by_size}, {fixed}"), false, "gvisor"),
        (format!("{elsewhere}, {fixed}"), true, "gvisor"),
        (own.to_owned(), true, "gvisor"),
        (joined.to_owned(), true, "gvisor"),
    ] {
        let values = "values: {none: {from: \"namespace.labels['none']\", default: ''}}";
        let policy = format!(
            "{}\nrules: [{{firstOf: [{rules}]}}]",
            if rules == joined { values } else { "" }
        );
        let mut case = Case::new(&policy, "{spec: {runtimeClassName: gvisor}}").with_receipts();
        let namespace = case.request["namespace"].clone();
        case.objects = vec![
            json!({"kind": "Namespace", "metadata": {"name": namespace, "labels": {"class": "runc"}}}),
        ];
        let digest = if is_own_digest {
            &case.policies.digest
        } else {
            "another"
        };
        let forged = json!({"v": 1, "policy": digest, "rules": [{"name": "x", "added": {"runtimeClassName": "gvisor"}}]});
        case.request["object"]["metadata"] =
            json!({"annotations": {"podberth/receipt": forged.to_string()}});
        assert_eq!(
            case.mutate().pod["spec"]["runtimeClassName"],
            expected,
            "{rules}"
        );
    }
}

#[test]
fn a_forged_receipt_cannot_part_a_selector_from_its_toleration() {
    let mut pod = yaml(
        "{spec: {nodeSelector: {sandbox: 'true'}, tolerations: [{key: gvisor}, {key: sandbox, value: 'true'}]}}",
    );
    let digest = pools(BY_SELECTOR, pod.clone()).policies.digest.clone();
    let forged = json!({"v": 1, "policy": digest, "rules": [{"name": "x", "added": {"tolerations": pod["spec"]["tolerations"]}}]});
    pod["metadata"] = json!({"annotations": {"podberth/receipt": forged.to_string()}});
    let placed = pools(BY_SELECTOR, pod).placed();
    assert_eq!(placed["spec"]["tolerations"].as_array().unwrap().len(), 3);
}

#[test]
fn a_receipt_that_cannot_be_read_is_ignored() {
    let claim = r#""rules":[{"added":{"nodeSelector":{"pool":"own"}}}]"#;
    let oversized = format!(r#"{{"v":1,{claim},"x":"{}"}}"#, "x".repeat(5000));
    for text in [
        "",
        "{",
        "[1]",
        r#"{"v":1,"rules":[7,{"added":[],"env":3}]}"#,
        &format!(r#"{{"v":2,{claim}}}"#),
        &oversized,
    ] {
        let mut case = Case::then(
            "{nodeSelector: {pool: a, b: c}}",
            "{spec: {nodeSelector: {pool: own}}}",
        )
        .with_receipts();
        case.request["object"]["metadata"] = json!({"annotations": {"podberth/receipt": text}});
        assert_eq!(
            case.placed()["spec"]["nodeSelector"],
            yaml("{pool: own, b: c}")
        );
    }
}

#[test]
fn a_receipt_shrinks_to_names_and_then_to_nothing() {
    let long = Case::then(
        "{tolerationRange: {key: k, from: 500, downTo: 0}}",
        "{spec: {}}",
    )
    .with_receipts();
    assert_eq!(receipt(&long.placed())["rules"], json!([{"name": "r"}]));
    for (room, rules) in [(200, Some(json!([{"name": "r"}]))), (20, None)] {
        let mut case = Case::then("{nodeSelector: {a: b}}", "{spec: {}}").with_receipts();
        case.request["object"]["metadata"] =
            json!({"annotations": {"a": "x".repeat((256 << 10) - room)}});
        let pod = case.placed();
        let has_one = pod["metadata"]["annotations"].as_object().unwrap().len() == 2;
        assert_eq!(has_one.then(|| receipt(&pod)["rules"].take()), rules);
    }
}

#[test]
fn a_class_that_the_api_server_has_applied_stays_or_the_pod_is_refused() {
    let again = |on_conflict: &str| {
        let policy = POOLS
            .replace("deny", on_conflict)
            .replace("LARGE", "priorityClassName: large");
        let policy = policy.replace("SMALL", "priorityClassName: small");
        let case = |pod| Case::of(try_load(&policy).unwrap(), pod).with_receipts();
        let mut placed = case(yaml(POD)).placed();
        placed["spec"]["priority"] = 1.into();
        case(placed.clone()).mutate().assert_untouched();
        case(grown(placed)).mutate()
    };
    again("keep").assert_untouched();
    assert!(
        again("keep")
            .warnings()
            .contains("priorityClassName stays small")
    );
    again("deny").assert_denied("must be \"large\", but the pod has \"small\"");
    again("override").assert_denied(
        "/large: priorityClassName must be \"large\", but the API server has applied",
    );
}

#[test]
fn a_receipt_with_this_digest_counts_only_for_what_a_rule_can_give() {
    let policy = "values: {team: {from: \"pod.labels['team']\", oneOf: [a, b]}}
rules: [{then: {nodeSelector: {pool: p-$(team)}, env: {POOL: p-$(team)}, priorityClassName: low, onConflict: deny}}]";
    let sent = |spec: &str, claims: &str| {
        let mut case = Case::new(
            policy,
            &format!("{{metadata: {{labels: {{team: a}}}}, spec: {spec}}}"),
        )
        .with_receipts();
        let receipt = json!({"v": 1, "policy": case.policies.digest, "rules": [yaml(claims)]});
        case.request["object"]["metadata"]["annotations"] =
            json!({"podberth/receipt": receipt.to_string()});
        case.mutate()
    };
    for (value, yields) in [("p-b", true), ("p-c", false), ("audited", false)] {
        let selector = format!("{{nodeSelector: {{pool: {value}}}}}");
        let variable =
            format!("{{containers: [{{name: c, env: [{{name: POOL, value: {value}}}]}}]}}");
        for answer in [
            sent(&selector, &format!("{{added: {selector}}}")),
            sent(&variable, "{env: {c: [POOL]}}"),
        ] {
            assert_eq!(answer.denial().is_none(), yields, "{value}");
            assert_eq!(answer.pod["spec"].to_string().contains(value), !yields);
        }
    }
    let critical = "{priorityClassName: system-cluster-critical, priority: 2000000000}";
    sent(critical, &format!("{{added: {critical}}}")).assert_denied("must be \"low\"");
}

#[test]
fn no_rule_sees_a_receipt() {
    let policy = "values: {seen: {from: \"pod.annotations['podberth/receipt']\", default: none}}
rules: [{then: {env: {SEEN: $(seen)}}}, {when: {pod: {fields: {annotations: '*'}}}, then: {deny: seen}}]";
    let case = |pod| Case::of(try_load(policy).unwrap(), pod).with_receipts();
    let placed = case(yaml(POD)).placed();
    assert_eq!(placed["spec"]["containers"][0]["env"][0]["value"], "none");
    assert_eq!(case(placed).validate().denial(), None);
}
