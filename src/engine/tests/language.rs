//! Paths, exceptions, lists, `remove`, `asWritten`, and updates through subresources.

use super::*;

const DEFAULT: &str = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}";

fn denying(when: &str, spec: &str) -> Case {
    Case::new(
        &format!("rules: [{{when: {when}, then: {{deny: x}}}}]"),
        &format!("{{spec: {{{spec}}}}}"),
    )
}

#[test]
fn new_conditions() {
    let by_name = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [x]}]}, {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [x]}]}]}}}";
    for (test, holding, failing) in [
        (
            "fields: {hostNetwork: 'true'}",
            "hostNetwork: true",
            "hostNetwork: false",
        ),
        (
            "fields: {hostNetwork: '*'}",
            "hostNetwork: true",
            "hostNetwork: false",
        ),
        ("fields: {hostUsers: false}", "hostUsers: false", ""),
        (
            "fields: {os.name: windows}",
            "os: {name: windows}",
            "os: {name: linux}",
        ),
        (
            "fields: {volumes.*.csi.driver: ebs.*}",
            "volumes: [{name: a}, {csi: {driver: ebs.io}}]",
            "volumes: [{csi: {driver: efs.io}}]",
        ),
        (
            "fields: {resourceClaims: '*'}",
            "resourceClaims: [{name: a}]",
            "resourceClaims: []",
        ),
        (
            "fields: {securityContext: '*'}",
            "securityContext: {runAsUser: 0}",
            "securityContext: {}",
        ),
        (
            "fields: {containers.1.resources.limits.a.io/b: '2'}",
            "containers: [{}, {resources: {limits: {a.io/b: 2}}}]",
            "containers: [{resources: {limits: {a.io/b: 2}}}]",
        ),
        (
            "fields: {containers.*.args: {except: ok}}",
            "containers: [{args: [ok, bad]}]",
            "containers: [{args: [ok]}]",
        ),
        ("fields: {novel.*.x: '1'}", "novel: [{x: 1}]", "novel: 1"),
        (
            "nodeSelector: 'a=b,!c'",
            "nodeSelector: {a: b}",
            "nodeSelector: {a: b, c: d}",
        ),
        ("constrains: '*/hostname'", by_name, "nodeSelector: {a: b}"),
        (
            "pinned: true",
            by_name,
            &by_name.replace("[x]}]}]", "[x, z]}]}]"),
        ),
        (
            "pinned: false",
            "",
            "nodeSelector: {kubernetes.io/hostname: x}",
        ),
        (
            "tolerationKeys: {except: [ok]}",
            "tolerations: [{key: ok}, {operator: Exists}]",
            "tolerations: [{key: ok}]",
        ),
        (
            "images: {except: [r/*]}",
            "containers: [{image: r/a}], initContainers: [{image: a}]",
            "containers: [{image: r/a}]",
        ),
    ] {
        let holds = |spec| {
            denying(&format!("{{pod: {{{test}}}}}"), spec)
                .validate()
                .denial()
                .is_some()
        };
        assert_eq!([holding, failing].map(holds), [true, false], "{test}");
    }
}

#[test]
fn as_written_leaves_out_what_kubernetes_and_the_policy_give() {
    let policy = "rules:
  - {when: {pod: {labels: spot}}, then: {tolerations: [{key: spot, operator: Exists}], nodeSelector: {spot: 'true'}}}
  - {when: [{pod: {asWritten: true, tolerationKeys: {except: ok}}}, {pod: {asWritten: true, constrains: '*'}}], then: {deny: x}}";
    let is_denied = |labels, own| {
        let mut case = Case::new(
            policy,
            &format!(
                "{{metadata: {{labels: {labels}}}, spec: {{tolerations: [{DEFAULT}, {own}]}}}}"
            ),
        );
        case.request["object"] = case.mutate().pod;
        case.validate().denial().is_some()
    };
    assert!(!is_denied("{spot: ''}", "{key: ok}"));
    assert!(is_denied("{}", "{key: spot, operator: Exists}"));
    assert!(is_denied("{spot: ''}", "{key: other}"));
    let editing = try_load("rules: [{when: {pod: {asWritten: true}}, then: {labels: {a: b}}}]");
    assert!(
        editing
            .err()
            .unwrap()
            .contains("asWritten is for deny and warn")
    );
}

#[test]
fn remove_spares_what_kubernetes_added_and_what_a_rule_insists_on() {
    let policy = "rules: [{then: {dedicate: {key: t, value: a}}}, {then: {remove: {nodeSelector: {except: os}, tolerations: '*'}, nodeSelector: {a: new}}}]";
    let pod = format!(
        "{{spec: {{nodeSelector: {{a: old, b: c, os: l}}, tolerations: [{{key: x}}, {DEFAULT}, {{operator: Exists}}]}}}}"
    );
    let spec = format!(
        "{{nodeSelector: {{os: l, t: a, a: new}}, tolerations: [{DEFAULT}, {{key: t, operator: Equal, value: a}}]}}"
    );
    assert_eq!(Case::new(policy, &pod).placed()["spec"], yaml(&spec));

    let mut many = Case::then("{remove: {tolerations: x*}}", "{spec: {}}");
    many.request["object"]["spec"]["tolerations"] = (0..200)
        .map(|number| json!({"key": format!("x{number}")}))
        .chain([json!({"key": "k"})])
        .collect();
    assert_eq!(many.placed()["spec"]["tolerations"], json!([{"key": "k"}]));
}

#[test]
fn a_list_fills_values_and_names_and_a_menu_limits_it() {
    let policy = "
values: {zones: {from: \"pod.annotations['z']\", list: true, oneOf: [a, b], map: {old: b}}, allowed: {from: \"pod.annotations['k']\", list: true, optional: true}}
rules:
  - then: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: z, operator: In, values: [$(zones)]}]}}]}}}
  - {when: {pod: {tolerationKeys: {except: [$(allowed)]}}}, then: {deny: x}}";
    let case = |annotations| {
        Case::new(
            policy,
            &format!(
                "{{metadata: {{annotations: {annotations}}}, spec: {{tolerations: [{{key: t}}]}}}}"
            ),
        )
    };
    assert!(
        case("{z: ' a,old, b,'}")
            .placed()
            .to_string()
            .contains(r#""values":["a","b"]"#)
    );
    case("{z: 'a,c'}")
        .mutate()
        .assert_denied(r#""c" is not one of [a, b]"#);
    let is_allowed = |annotations| case(annotations).validate().denial().is_none();
    assert_eq!(
        ["{k: 's, t'}", "{k: s}", "{k: '*'}", "{}"].map(is_allowed),
        [true, false, false, false]
    );
}

#[test]
fn dedicate_without_confining_and_with_a_guard() {
    let case = |spec: &str| {
        let mut case = Case::then(
            "{dedicate: {key: t, value: a, confine: false, guardAntiAffinity: true}}",
            &format!("{{spec: {{{spec}}}}}"),
        );
        case.request["object"] = case.mutate().pod;
        case
    };
    assert_eq!(
        case("").request["object"]["spec"],
        yaml("{tolerations: [{key: t, operator: Equal, value: a}]}")
    );
    for (term, is_allowed) in [
        ("topologyKey: zone", true),
        ("topologyKey: zone, namespaces: [ns]", true),
        ("topologyKey: t, namespaceSelector: {}", true),
        (
            "topologyKey: kubernetes.io/hostname, namespaceSelector: {}",
            true,
        ),
        ("topologyKey: zone, namespaceSelector: {}", false),
        ("topologyKey: zone, namespaces: [ns, other]", false),
    ] {
        let spec = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{{term}}}]}}}}"
        );
        assert_eq!(
            case(&spec).validate().denial().is_none(),
            is_allowed,
            "{term}"
        );
    }
}

#[test]
fn a_subresource_is_judged_by_what_it_newly_brings() {
    let cpu = |amount| format!("containers: [{{resources: {{requests: {{cpu: {amount}}}}}}}]");
    let (images, size) = (
        "{pod: {images: bad}}",
        "{resources: {cpu: {above: 4}}, request: {resources: pods}}",
    );
    let (bad, debug) = ("containers: [{image: bad}]", |image| {
        format!("containers: [{{image: bad}}], ephemeralContainers: [{{image: {image}}}]")
    });
    for (when, subresource, old, new, is_denied) in [
        (
            images,
            "ephemeralcontainers",
            bad.to_owned(),
            debug("bad"),
            true,
        ),
        (
            images,
            "ephemeralcontainers",
            bad.to_owned(),
            debug("good"),
            false,
        ),
        (size, "resize", cpu(2), cpu(8), true),
        (size, "resize", cpu(8), cpu(64), true),
        (size, "resize", cpu(8), cpu(6), false),
        (size, "status", cpu(2), cpu(8), false),
    ] {
        let case = denying(when, &new)
            .updated_from(&format!("{{spec: {{{old}}}}}"))
            .request(&format!("{{subResource: {subresource}}}"));
        assert_eq!(
            case.validate().denial().is_some(),
            is_denied,
            "{old} to {new}"
        );
    }
}

#[test]
fn an_audit_rules_warning_is_an_audit() {
    let answer = Case::new(
        "rules: [{name: r, mode: audit, then: {warn: x}}]",
        "{spec: {}}",
    )
    .mutate();
    assert_eq!(answer.response["auditAnnotations"], json!({"audit": "r"}));
}
