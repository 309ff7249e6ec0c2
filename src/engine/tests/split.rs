//! `split` at admission, and the patches that its gated pods then call for.

use serde_json::json;

use super::{Case, Splitting, try_load};

const POOLS: &str = "[{name: fixed, atLeast: 2, nodeSelector: {c: fixed}}, {name: spot, percent: 70, nodeSelector: {c: spot}, tolerations: [{key: s, operator: Exists}]}]";

fn owned(kind: &str, metadata: &str, spec: &str) -> String {
    format!(
        "{{metadata: {{ownerReferences: [{{kind: {kind}, name: w, controller: true}}], {metadata}}}, spec: {{{spec}}}}}"
    )
}

fn split(pod: &str) -> Case {
    Case::then(&format!("{{split: {POOLS}}}"), pod)
}

#[test]
fn a_pod_is_gated_and_a_pool_that_it_names_counts_for_nothing() {
    let forged = "generateName: w-, labels: {podberth/pool: fixed, podberth/split: x, apps.kubernetes.io/pod-index: '0', batch.kubernetes.io/job-completion-index: '0'}";
    for kind in ["ReplicaSet", "Job"] {
        let pod = split(&owned(kind, forged, "schedulingGates: [{name: other}]"))
            .with_receipts()
            .placed();
        assert_eq!(
            pod["spec"],
            json!({"schedulingGates": [{"name": "other"}, {"name": "podberth/split"}]})
        );
        assert_eq!(
            (
                &pod["metadata"]["labels"]["podberth/split"],
                &pod["metadata"]["labels"]["podberth/pool"]
            ),
            (&json!("r"), &json!(null))
        );
    }
}

#[test]
fn a_pod_with_an_ordinal_has_its_pool_at_once() {
    let pool = |ordinal| {
        let pod = split(&owned(
            "StatefulSet",
            &format!("labels: {{apps.kubernetes.io/pod-index: '{ordinal}'}}"),
            "",
        ))
        .placed();
        assert!(pod["spec"]["schedulingGates"].is_null());
        pod["spec"]["nodeSelector"]["c"].clone()
    };
    assert_eq!([0, 1, 2].map(pool), ["fixed", "fixed", "spot"]);
    assert_eq!(
        (0..10).filter(|ordinal| pool(*ordinal) == "spot").count(),
        7
    );
    assert!(pool(u64::MAX).is_string());
}

#[test]
fn with_no_loop_a_pod_goes_to_the_first_pool_that_it_can_use() {
    for (spec, pool) in [
        ("schedulingGates: [{name: podberth/split}]", "fixed"),
        ("nodeSelector: {c: spot}", "spot"),
    ] {
        let case = Case {
            splitting: Splitting::FirstPool,
            ..split(&owned("ReplicaSet", "", spec))
        };
        assert!(
            case.mutate()
                .warnings()
                .contains(&format!("goes to {pool}"))
        );
        let pod = case.placed();
        assert_eq!(
            (
                &pod["spec"]["nodeSelector"]["c"],
                &pod["spec"]["schedulingGates"]
            ),
            (&json!(pool), &json!(null))
        );
    }
}

#[test]
fn some_pods_are_left_alone() {
    for pod in [
        "{spec: {}}".to_owned(),
        owned("DaemonSet", "", ""),
        owned("ReplicaSet", "", "nodeName: one"),
        owned("ReplicaSet", "", "nodeSelector: {c: other}"),
    ] {
        split(&pod).mutate().assert_untouched();
    }
    let audited = Case::new(
        &format!("rules: [{{mode: audit, then: {{split: {POOLS}}}}}]"),
        &owned("ReplicaSet", "", ""),
    )
    .mutate();
    audited.assert_untouched();
    assert!(
        audited
            .warnings()
            .contains("would split between fixed, spot")
    );
}

#[test]
fn a_bad_split_does_not_load_and_a_bad_value_denies() {
    let two_terms = "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]}}}";
    for (rule, why) in [
        (
            "then: {split: [{name: a, percent: 60}, {name: b, percent: 41}]}",
            "over 100",
        ),
        (
            "then: {split: [{name: a, percent: 60}, {name: b, percent: 30}]}",
            "to take the rest",
        ),
        (
            "then: {split: [{name: a}, {name: a}]}",
            "duplicate pool name",
        ),
        ("then: {split: []}", "1 to 32 pools"),
        (
            "then: {split: [{name: a, percent: 7.5}, {name: b}]}",
            "not a percentage",
        ),
        (
            "then: {split: [{name: a, priorityClassName: p}]}",
            "unknown field",
        ),
        (
            &format!("then: {{split: [{{name: a, affinity: {two_terms}}}]}}"),
            "alternative terms",
        ),
        (
            "when: {request: {users: [u]}}, rules: [{then: {split: [{name: a}]}}]",
            "cannot test request.users",
        ),
        (
            "then: {split: [{name: a}]}}, {when: {pod: {labels: podberth/pool=a}}, then: {labels: {b: c}}",
            "once every rule has run",
        ),
    ] {
        let error = try_load(&format!("rules: [{{{rule}}}]"))
            .err()
            .unwrap_or_default();
        assert!(error.contains(why), "{rule}: {error}");
    }
    let by_annotation = "{split: [{name: a}, {name: b, percent: \"$(pod.annotations['p'])\"}]}";
    Case::then(
        by_annotation,
        &owned("ReplicaSet", "annotations: {p: lots}", ""),
    )
    .mutate()
    .assert_denied("\"lots\" is not a percentage");
}

#[test]
fn pods_that_must_not_be_divided_are_left_whole_with_the_reason() {
    let affinity = |app: &str| {
        format!(
            "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: host, labelSelector: {{matchLabels: {{app: {app}}}}}}}]}}}}"
        )
    };
    let together = split(&owned("ReplicaSet", "labels: {app: w}", &affinity("w"))).mutate();
    together.assert_untouched();
    assert!(together.warnings().contains("keeps it with its siblings"));
    let beside = split(&owned("ReplicaSet", "labels: {app: w}", &affinity("db"))).mutate();
    assert!(
        beside.patch.to_string().contains("podberth/split")
            && beside.warnings().contains("will wait in any pool")
    );

    let copied = owned("ReplicaSet", "labels: {podberth/pool: spot}", "");
    for selector in [
        "{matchLabels: {podberth/pool: spot}}",
        "{matchExpressions: [{key: podberth/split, operator: DoesNotExist}]}",
    ] {
        let answer = split(&copied)
            .with(&format!(
                "{{kind: ReplicaSet, metadata: {{name: w}}, spec: {{selector: {selector}}}}}"
            ))
            .mutate();
        answer.assert_untouched();
        assert!(answer.warnings().contains("take that out of the selector"));
    }
    split(&copied).api_down().mutate().assert_untouched();
    let plain = split(&owned("ReplicaSet", "", "")).api_down().placed();
    assert_eq!(
        plain["spec"]["schedulingGates"][0]["name"],
        "podberth/split"
    );
}

#[test]
fn a_hard_spread_gets_a_warning_with_the_cure() {
    for (when, warns) in [("DoNotSchedule", true), ("ScheduleAnyway", false)] {
        let spread = format!(
            "topologySpreadConstraints: [{{topologyKey: zone, whenUnsatisfiable: {when}}}]"
        );
        let warnings = split(&owned("ReplicaSet", "", &spread)).mutate().warnings();
        assert_eq!(warnings.contains("or use ScheduleAnyway"), warns);
    }
}

const BY_TOLERATION: &str = "{split: [{name: spot, percent: 100, nodeSelector: {c: spot}, fallback: {to: more, by: toleration}},
    {name: more, nodeSelector: {c: more}, tolerations: [{key: m, operator: Exists}]}]}";

#[test]
fn a_pod_that_may_fall_back_by_toleration_has_affinity_for_both_pools_and_needs_no_controller() {
    let term =
        |pool| json!({"matchExpressions": [{"key": "c", "operator": "In", "values": [pool]}]});
    for pod in [
        "{spec: {}}".to_owned(),
        owned("Job", "", ""),
        owned("SparkApplication", "", ""),
    ] {
        let pod = Case::then(BY_TOLERATION, &pod).with_receipts().placed();
        let terms = json!({"nodeSelectorTerms": [term("spot"), term("more")]});
        let affinity =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        assert_eq!(pod["spec"], json!({"affinity": affinity}));
        assert_eq!(pod["metadata"]["labels"]["podberth/pool"], "spot");
    }
}

#[test]
fn a_gated_pod_with_terms_of_its_own_is_given_room_for_the_later_pool() {
    let own = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: z, operator: Exists}]}]}}}";
    let pod = Case::then(BY_TOLERATION, &owned("ReplicaSet", "", own)).placed();
    let required =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let has_z = json!({"key": "z", "operator": "Exists"});
    let is_more = json!({"key": "c", "operator": "In", "values": ["more"]});
    assert_eq!(
        required["nodeSelectorTerms"],
        json!([{"matchExpressions": [has_z]}, {"matchExpressions": [has_z, is_more]}])
    );
}

#[test]
fn a_fallback_by_toleration_needs_a_toleration_and_a_selector() {
    for (from, to, why) in [
        (
            ", tolerations: [{key: m, operator: Exists}]",
            "",
            "no toleration of its own",
        ),
        (
            "{name: spot,",
            "{name: spot, tolerations: [{operator: Exists}],",
            "no toleration of its own",
        ),
        ("nodeSelector: {c: more}, ", "", "selects no nodes"),
    ] {
        let error = try_load(&format!(
            "rules: [{{then: {}}}]",
            BY_TOLERATION.replace(from, to)
        ))
        .err();
        assert!(
            error.as_ref().is_some_and(|it| it.contains(why)),
            "{error:?}"
        );
    }
}

#[test]
fn a_pod_goes_to_no_pool_that_its_volume_is_out_of() {
    let pod = owned(
        "StatefulSet",
        "labels: {apps.kubernetes.io/pod-index: '0'}",
        "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]",
    );
    let volume = "{spec: {claimRef: {name: data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: c, operator: In, values: [spot]}]}]}}}}";
    assert_eq!(split(&pod).placed()["spec"]["nodeSelector"]["c"], "fixed");
    assert_eq!(
        split(&pod).with(volume).placed()["spec"]["nodeSelector"]["c"],
        "spot"
    );
    split(&pod)
        .with(&volume.replace("[spot]", "[other]"))
        .mutate()
        .assert_untouched();
    split(&pod).api_down().mutate().assert_untouched();
}

#[test]
fn slots_count_from_the_first_ordinal() {
    let pool = |ordinal| {
        let pod = owned(
            "StatefulSet",
            &format!("labels: {{apps.kubernetes.io/pod-index: '{ordinal}'}}"),
            "",
        );
        let set = "{kind: StatefulSet, metadata: {name: w}, spec: {ordinals: {start: 5}}}";
        split(&pod).with(set).placed()["spec"]["nodeSelector"]["c"].clone()
    };
    assert_eq!([5, 6, 7].map(pool), ["fixed", "fixed", "spot"]);
}
