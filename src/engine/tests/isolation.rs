use super::*;

const TENANTS: &str = "rules: [{name: t, when: {namespace: {labels: tenant}}, then: {dedicate: {key: tenant, value: \"$(namespace.labels['tenant'])\"}}}]";
const RED: &str = "{kind: Namespace, metadata: {name: ns, labels: {tenant: red}}}";
const MIRROR: &str = "{metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: one, tolerations: [{operator: Exists}]}}";

fn red_pod(tolerations: &str) -> String {
    format!("{{spec: {{nodeSelector: {{tenant: red}}, tolerations: [{tolerations}]}}}}")
}

#[test]
fn no_toleration_may_reach_another_value() {
    for toleration in [
        "{operator: Exists}",
        "{operator: Exists, effect: NoExecute}",
        "{key: tenant, operator: Exists}",
        "{key: tenant}",
        "{key: tenant, value: blue}",
        "{key: tenant, value: blue, effect: PreferNoSchedule}",
        "{key: tenant, operator: Gt, value: '0'}",
    ] {
        let (stranger, tenant) = (
            || Case::new(TENANTS, &red_pod(toleration)),
            || Case::new(TENANTS, &red_pod(toleration)).with(RED),
        );
        for case in [
            stranger(),
            tenant(),
            stranger().updated_from(&red_pod("")),
            tenant().updated_from(&red_pod("")),
        ] {
            case.validate()
                .assert_denied("reaches nodes reserved by tenant");
        }
    }
    Case::new(TENANTS, &red_pod("{key: tenant, value: red}"))
        .validate()
        .assert_denied("may use none of them");
    Case::new(TENANTS, &red_pod("{key: tenant, value: red}"))
        .with(RED)
        .updated_from(&red_pod(""))
        .validate()
        .assert_untouched();
}

#[test]
fn an_owner_is_held_to_its_own_nodes() {
    let placed = Case::new(
        TENANTS,
        "{metadata: {ownerReferences: [{kind: DaemonSet}]}}",
    )
    .with(RED)
    .placed();
    assert_eq!(
        placed["spec"],
        yaml(&red_pod("{key: tenant, operator: Equal, value: red}"))["spec"]
    );
    Case::new(TENANTS, "{spec: {nodeSelector: {tenant: blue}}}")
        .with(RED)
        .mutate()
        .assert_denied("must be \"red\"");
    Case::new(TENANTS, "{}")
        .with(RED)
        .validate()
        .assert_denied("must have the node selector tenant=red");
}

#[test]
fn only_namespaces_and_real_mirror_pods_are_exempt() {
    Case::new(TENANTS, "{spec: {nodeName: one}}")
        .validate()
        .assert_denied("nodeName \"one\"");
    Case::new(TENANTS, MIRROR)
        .validate()
        .assert_denied("rule t:");
    Case::new(TENANTS, MIRROR)
        .request("{userInfo: {groups: ['system:nodes']}}")
        .validate()
        .assert_untouched();
    Case::new(TENANTS, "{spec: {nodeName: one}}")
        .request("{userInfo: {groups: ['system:nodes']}}")
        .validate()
        .assert_denied("nodeName");
    Case::new(TENANTS, MIRROR)
        .request("{namespace: kube-system}")
        .api_down()
        .validate()
        .assert_untouched();
    Case::new(
        &format!("scope: {{excludeNamespaces: [n*]}}\n{TENANTS}"),
        MIRROR,
    )
    .validate()
    .assert_untouched();
}

#[test]
fn an_old_pod_can_still_be_updated() {
    let relabelled = MIRROR.replace("annotations", "labels");
    Case::new(TENANTS, &relabelled)
        .with(RED)
        .updated_from(MIRROR)
        .api_down()
        .validate()
        .assert_untouched();
}

#[test]
fn rules_that_share_a_key_are_judged_together() {
    let policy = "rules: [{name: a, when: {pod: {labels: a}}, then: {dedicate: {key: tenant, value: red}}}, {name: b, then: {dedicate: {key: tenant, value: blue}}}]";
    let placed = Case::new(policy, "{metadata: {labels: {a: ''}}}").placed();
    assert_eq!(placed["spec"]["nodeSelector"]["tenant"], "red");
    Case::new(policy, &placed.to_string())
        .validate()
        .assert_untouched();
    Case::new(policy, &red_pod("{key: tenant, value: red}"))
        .validate()
        .assert_denied("rule b:");
}

#[test]
fn in_audit_mode_it_only_warns() {
    let case = Case::new(
        &TENANTS.replace("name: t,", "name: t, mode: audit,"),
        &red_pod("{operator: Exists}"),
    );
    case.validate().assert_untouched();
    assert!(
        case.validate().response["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("rule t (audit) would deny: the toleration")
    );
}
