//! Edits that would leave a pod with no node, or do nothing.

use super::*;

fn required(expression: &str) -> String {
    format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{{matchExpressions: [{expression}]}}]}}}}}}"
    )
}

const ON_SPOT: &str = "{key: capacity, operator: In, values: [spot]}";

#[test]
fn a_selector_against_the_pods_affinity_is_a_conflict() {
    let pod = format!("{{spec: {{{}}}}}", required(ON_SPOT));
    let case = |how| {
        Case::then(
            &format!("{{nodeSelector: {{capacity: fixed, a: b}}, onConflict: {how}}}"),
            &pod,
        )
    };
    assert_eq!(
        case("keep").placed()["spec"]["nodeSelector"],
        yaml("{a: b}")
    );
    case("deny")
        .mutate()
        .assert_denied("contradictory on capacity");
    assert!(
        case("override")
            .mutate()
            .warnings()
            .contains("no node could take the pod")
    );
    assert_eq!(
        case("override").placed()["spec"]["nodeSelector"]["capacity"],
        "fixed"
    );
    Case::then("{dedicate: {key: capacity, value: own}}", &pod)
        .mutate()
        .assert_denied("exemptNamespaces");
}

#[test]
fn an_affinity_is_always_added_and_warns_or_denies() {
    let case = |how| {
        Case::then(
            &format!("{{{}, onConflict: {how}}}", required(ON_SPOT)),
            "{spec: {nodeSelector: {capacity: fixed}}}",
        )
    };
    assert!(
        case("keep")
            .mutate()
            .warnings()
            .contains("contradictory on capacity")
    );
    assert!(case("keep").placed()["spec"]["affinity"].is_object());
    case("deny")
        .mutate()
        .assert_denied("no node could take the pod");
}

#[test]
fn no_label_is_a_negative_number() {
    let case = |bound| {
        Case::then(
            &format!(
                "{{{}}}",
                required(&format!("{{key: n, operator: Lt, values: ['{bound}']}}"))
            ),
            "{spec: {}}",
        )
    };
    assert_eq!(
        [0, 1].map(|bound| case(bound).mutate().warnings().contains("no node")),
        [true, false]
    );
}

#[test]
fn equal_things_are_equal_however_they_are_spelt() {
    let anti = |selector| {
        format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: z, labelSelector: {selector}}}]}}}}"
        )
    };
    for (one, other) in [
        (
            "tolerations: [{key: a, value: b}]".to_owned(),
            "tolerations: [{key: a, operator: Equal, value: b, effect: ''}]".to_owned(),
        ),
        (
            required("{key: a, operator: In, values: [x, z]}"),
            required("{operator: In, key: a, values: [z, x, z]}"),
        ),
        (
            anti("{matchLabels: {a: b}}"),
            anti("{matchExpressions: [{key: a, operator: In, values: [b]}]}"),
        ),
    ] {
        for (then, spec) in [(&one, &other), (&other, &one)] {
            Case::then(&format!("{{{then}}}"), &format!("{{spec: {{{spec}}}}}"))
                .mutate()
                .assert_untouched();
        }
    }
}

#[test]
fn another_default_delay_warns_until_the_policy_names_it() {
    let delay = |seconds| {
        format!(
            "[{{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}]"
        )
    };
    let rules = format!("rules: [{{then: {{tolerations: {}}}}}]", delay(3600));
    let pod = format!("{{spec: {{tolerations: {}}}}}", delay(60));
    assert!(
        Case::new(&rules, &pod)
            .mutate()
            .warnings()
            .contains("defaultTolerationSeconds")
    );
    let told = Case::new(&format!("defaultTolerationSeconds: 60\n{rules}"), &pod);
    assert_eq!(told.mutate().warnings(), "null");
    assert_eq!(told.placed()["spec"]["tolerations"], yaml(&delay(3600)));
}

#[test]
fn the_order_of_keys_in_then_means_nothing() {
    for then in [
        "{dedicate: {key: t, value: a}, nodeSelector: {t: b}}",
        "{nodeSelector: {t: b}, dedicate: {key: t, value: a}}",
    ] {
        assert_eq!(
            Case::then(then, "{spec: {}}").placed()["spec"]["nodeSelector"]["t"],
            "a"
        );
    }
}

#[test]
fn rules_that_no_pod_meets_both_of_may_stand_in_any_order() {
    let rules = |first, second| {
        format!(
            "rules: [{{when: {{namespace: {first}, pod: {{labels: tier=batch}}}}, then: {{nodeSelector: {{a: b}}}}}}, {{when: {{namespace: {second}}}, then: {{labels: {{tier: batch}}}}}}]"
        )
    };
    for (first, second, loads) in [
        ("{names: a-*}", "{names: b-*}", true),
        ("{labels: team=a}", "{labels: team!=a}", true),
        (
            "{names: a}",
            "{labels: kubernetes.io/metadata.name=b}",
            true,
        ),
        ("{names: a}", "{names: {except: a}}", true),
        ("{names: a-*}", "{names: '*-b'}", false),
        ("{labels: team=a}", "{labels: other=b}", false),
    ] {
        assert_eq!(
            try_load(&rules(first, second)).is_ok(),
            loads,
            "{first} {second}"
        );
    }
}
