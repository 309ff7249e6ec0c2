use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::webhook::Webhook;
use crate::support::*;

/// Node selector, default tolerations and allow-list.
const NAMESPACES: [[Option<&str>; 3]; 14] = [
    [None, None, None],
    [Some(""), Some(""), Some("")],
    [Some("a=1"), None, None],
    [Some(" a = 2 ,b=,a=1"), Some("[]"), Some("[]")],
    [Some("a in (1)"), None, None],
    [Some("a==1"), None, None],
    [
        None,
        Some(
            r#"[{"Key":"a","Operator":"Equal","Value":"1","Effect":"NoSchedule"},{"key":"b","operator":"Exists"}]"#,
        ),
        None,
    ],
    [
        None,
        Some(
            r#"[{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute","tolerationSeconds":900}]"#,
        ),
        None,
    ],
    [None, Some(r#"[{"key":"a b"}]"#), None],
    [None, Some("{"), None],
    [None, None, Some("nonsense")],
    [None, None, Some(r#"[{"key":"a","operator":"Exists"}]"#)],
    [
        None,
        None,
        Some(
            r#"[{"operator":"Exists","effect":"NoExecute","tolerationSeconds":300},{"key":"a","operator":"Equal","value":"1"}]"#,
        ),
    ],
    [
        Some("b=1"),
        Some(r#"[{"key":"b","operator":"Exists"}]"#),
        Some(
            r#"[{"operator":"Exists","effect":"NoExecute"},{"key":"b","operator":"Exists"},{"key":"node.kubernetes.io/memory-pressure","operator":"Exists"}]"#,
        ),
    ],
];

const PODS: [&str; 10] = [
    "",
    "nodeSelector: {a: '1'}",
    "nodeSelector: {a: '2'}, nodeName: one",
    "nodeName: one",
    "tolerations: [{key: a, operator: Equal, value: '1', effect: NoSchedule}]",
    "tolerations: [{key: a, value: '1'}]",
    "tolerations: [{operator: Exists}]",
    "tolerations: [{key: b, operator: Exists, effect: NoExecute, tolerationSeconds: 600}]",
    "containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]",
    "initContainers: [{name: i, image: a, resources: {limits: {example.com/gpu: 1, ephemeral-storage: 1Gi}}}]",
];

/// The selector, and for each taint whether it is tolerated and for how long. `None` is a refusal.
fn meaning(result: Result<Value, String>) -> Option<(Value, Vec<Option<Value>>)> {
    let spec = result.ok()?["spec"].take();
    let keys = [
        "a",
        "b",
        "example.com/gpu",
        "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/not-ready",
    ];
    let taints = keys
        .iter()
        .flat_map(|key| {
            ["", "1"].map(|value| ["NoSchedule", "NoExecute"].map(|effect| (*key, value, effect)))
        })
        .flatten();
    let tolerated = taints.map(|(key, value, effect)| {
        let first = items(&spec["tolerations"]).iter().find(|own| {
            [key, ""].contains(&text(&own["key"]))
                && [effect, ""].contains(&text(&own["effect"]))
                && (own["operator"] == "Exists" || text(&own["value"]) == value)
        });
        first.map(|own| own["tolerationSeconds"].clone())
    });
    Some((spec["nodeSelector"].clone(), tolerated.collect()))
}

fn outcomes(plane: &ControlPlane) -> Vec<Option<(Value, Vec<Option<Value>>)>> {
    let mut outcomes = Vec::new();
    for (index, values) in NAMESPACES.iter().enumerate() {
        let keys = [
            "node-selector",
            "defaultTolerations",
            "tolerationsWhitelist",
        ]
        .map(|key| format!("scheduler.alpha.kubernetes.io/{key}"));
        let annotations: Value = keys
            .into_iter()
            .zip(values)
            .filter_map(|(key, value)| Some((key, (*value)?)))
            .collect();
        plane.namespace(&format!("n{index}"), json!({"annotations": annotations}));
        outcomes
            .extend(PODS.map(|spec| meaning(plane.dry_run(&format!("n{index}"), &pod("p", spec)))));
    }
    outcomes
}

#[test]
fn the_preset_agrees_with_the_three_plugins() {
    let plugins = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration";
    let Some(expected) = ControlPlane::start_with(&[plugins]).map(|plane| outcomes(&plane)) else {
        return;
    };
    let plane = ControlPlane::start().unwrap();
    let webhook = Webhook::start(&[
        "--preset=in-tree",
        "--kubeconfig",
        &plane.service_account(&[]),
    ]);
    plane.register(&webhook.client.address, &webhook.ca);
    for (index, (ours, theirs)) in outcomes(&plane).iter().zip(&expected).enumerate() {
        assert_eq!(
            ours,
            theirs,
            "{:?} with {}",
            NAMESPACES[index / PODS.len()],
            PODS[index % PODS.len()]
        );
    }
    assert!(
        (40..100).contains(&expected.iter().flatten().count()),
        "both admissions and refusals are among the 140 cases"
    );
}
