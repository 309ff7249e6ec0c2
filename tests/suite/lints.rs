//! What `check` warns of.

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
