//! Seeded, so that a failure repeats. Patches are applied by the json-patch crate, not by our own code.

use super::dice::{self, Dice};
use super::*;

const RECEIPT: &str = "/metadata/annotations/podberth~1receipt";

/// Each seed whose policy loads, with that policy's text.
fn cases(seeds: std::ops::Range<u64>) -> impl Iterator<Item = (Dice, Case, String)> {
    seeds.filter_map(|seed| {
        let mut dice = Dice(seed);
        let policy = dice.policy();
        let is_for_order =
            |error: &str| error.contains("second pass") || error.contains("asWritten is for");
        let mut case = match try_load(&policy) {
            Ok(policies) => Case::of(policies, Value::Null),
            Err(errors) if errors.lines().all(is_for_order) => return None,
            Err(errors) => panic!("{errors}"),
        };
        case.objects = dice::objects();
        Some((dice, case, format!("seed {seed}\n{policy}")))
    })
}

#[test]
fn every_patch_applies_touches_only_its_own_paths_and_settles_in_one_pass() {
    const OWN: [&str; 11] = [
        "runtimeClassName",
        "topologySpreadConstraints",
        "labels",
        "annotations",
        "tolerations",
        "nodeSelector",
        "affinity",
        "schedulingGates",
        "schedulerName",
        "priorityClassName",
        "priority",
    ];
    let the_rest = |pod: &Value| {
        let mut pod = pod.clone();
        ["metadata", "spec"].iter().for_each(|part| {
            pod[part]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !OWN.contains(&&**key))
        });
        pod["spec"]["containers"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|container| container["env"] = Value::Null);
        pod
    };
    let (mut patched, mut denied) = (0, 0);
    for (mut dice, mut case, about) in cases(0..3000) {
        for (number, pod) in (0..6).map(|number| (number, dice.pod())) {
            (case.request["object"], case.receipts) = (pod.clone(), number % 2 == 0);
            let first = case.mutate();
            assert_eq!(the_rest(&first.pod), the_rest(&pod), "{about}");
            if first.patch == json!([]) {
                continue;
            }
            patched += 1;
            assert_eq!(first.pod.pointer(RECEIPT).is_some(), case.receipts);
            case.request["object"] = first.pod.clone();
            let second = case.mutate();
            assert_eq!(
                (second.denial(), &second.patch),
                (None, &json!([])),
                "{about}{pod}"
            );

            // The receipt makes no difference to the pod, nor to `/validate`.
            let verdict = case.validate();
            denied += usize::from(verdict.denial().is_some());
            assert_eq!(verdict.patch, json!([]));
            if case.receipts {
                (case.request["object"], case.receipts) = (pod, false);
                let plain = case.mutate().pod;
                assert_eq!(plain["spec"], first.pod["spec"], "{about}");
                case.request["object"] = plain;
                assert_eq!(case.validate().response, verdict.response, "{about}");
            }
        }
    }
    assert!(
        patched > 5000 && denied > 200,
        "{patched} had a patch, and {denied} were denied"
    );
}

/// The scheduler's rule, written out again so that the test shares no code with what it tests.
fn fits(affinity: &Value, name: &str, labels: &Value) -> bool {
    let meets = |requirement: &Value, found: Option<&str>| {
        let value = requirement["values"][0].as_str();
        match requirement["operator"].as_str().unwrap() {
            "In" => found == value,
            "NotIn" => found != value,
            "Exists" => found.is_some(),
            "DoesNotExist" => found.is_none(),
            "Gt" => found > value,
            _ => found.is_some() && found < value,
        }
    };
    let terms =
        affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
            .as_array();
    terms.is_none_or(|terms| {
        terms.iter().any(|term| {
            let part = |part| term[part].as_array().into_iter().flatten();
            let on_labels = part("matchExpressions")
                .map(|need| meets(need, labels[need["key"].as_str().unwrap()].as_str()));
            let results: Vec<bool> = on_labels
                .chain(part("matchFields").map(|need| meets(need, Some(name))))
                .collect();
            !results.is_empty() && !results.contains(&false)
        })
    })
}

#[test]
fn a_node_fits_the_result_exactly_when_it_fits_the_pod_and_every_rule() {
    let mut counts = [0, 0];
    for seed in 0..1500 {
        let mut dice = Dice(seed);
        let (pod, rules) = (
            dice.pod(),
            dice.list(1..3, |dice| json!({"then": {"affinity": dice.required()}})),
        );
        let placed = Case::of(try_load(&format!("rules: {rules}")).unwrap(), pod.clone()).placed();
        for (name, labels) in (0..20).map(|_| (dice.word(), dice.tags())) {
            let fits_rules = rules
                .as_array()
                .unwrap()
                .iter()
                .all(|rule| fits(&rule["then"]["affinity"], name, &labels));
            let expected = fits_rules && fits(&pod["spec"]["affinity"], name, &labels);
            assert_eq!(
                fits(&placed["spec"]["affinity"], name, &labels),
                expected,
                "seed {seed}: {name} {labels}"
            );
            counts[usize::from(expected)] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 5000), "{counts:?}");
}

/// The nodes that can take the pod, of enough to show every way that its requirements can come out.
fn possible_nodes(pod: &Value) -> Vec<(&'static str, Value)> {
    let values = [None, Some("0"), Some("1"), Some("2"), Some("3"), Some("4")];
    let mut nodes = Vec::new();
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        let labels = json!({"a": a, "x.io/b": b, "z": "1", "t": pod["spec"]["nodeSelector"]["t"]});
        let mut selector = pod["spec"]["nodeSelector"]
            .as_object()
            .into_iter()
            .flatten();
        if selector.all(|(key, value)| labels[key] == *value) {
            let names = ["1", "2", "3", "4"]
                .into_iter()
                .filter(|name| fits(&pod["spec"]["affinity"], name, &labels));
            nodes.extend(names.map(|name| (name, labels.clone())));
        }
    }
    nodes
}

#[test]
fn under_keep_a_selector_never_strands_a_pod_and_is_left_out_only_if_it_would() {
    let mut left_out = 0;
    for seed in 0..3000 {
        let mut dice = Dice(seed);
        let (pod, key, value) = (dice.pod(), dice.key(), dice.word());
        let rules = json!([{"then": {"nodeSelector": {key: value}}}, {"then": {"nodeSelector": dice.tags()}}]);
        let placed = Case::of(try_load(&format!("rules: {rules}")).unwrap(), pod.clone()).placed();
        let nodes = possible_nodes(&pod);
        assert_eq!(
            possible_nodes(&placed).is_empty(),
            nodes.is_empty(),
            "seed {seed}"
        );
        let can_have_it = nodes.iter().any(|(_, labels)| labels[key] == value);
        if !nodes.is_empty() {
            assert_eq!(
                placed["spec"]["nodeSelector"][key] == value,
                can_have_it,
                "seed {seed}"
            );
            left_out += usize::from(!can_have_it && pod["spec"]["nodeSelector"][key].is_null());
        }
    }
    assert!(left_out > 50, "{left_out}");
}

/// Claims some of what the pod has, and that it replaced other things.
fn forged_receipt(dice: &mut Dice, pod: &Value, digest: &str) -> Value {
    let mut claims = |pod: &Value| {
        let mut all = pod["spec"].clone();
        let terms = all["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].take();
        let parts = terms
            .as_array()
            .into_iter()
            .flatten()
            .flat_map(|term| [&term["matchExpressions"], &term["matchFields"]]);
        all["requiredNodeAffinity"] = parts
            .filter_map(Value::as_array)
            .flatten()
            .filter(|_| !dice.one_in(4))
            .cloned()
            .collect();
        all["labels"] = pod["metadata"]["labels"].clone();
        all.as_object_mut().unwrap().retain(|_, _| !dice.one_in(4));
        all
    };
    let (added, replaced) = (
        claims(pod),
        claims(&Dice(pod.to_string().len() as u64).pod()),
    );
    json!({"v": 1, "policy": digest, "rules": [{"name": "r", "added": added, "replaced": replaced}]})
}

#[test]
fn no_receipt_takes_a_constraint_off_a_pod_or_gets_it_refused() {
    let mut yielded = 0;
    for (mut dice, mut case, about) in cases(10_000..14_000) {
        case.receipts = true;
        for _ in 0..3 {
            let mut pod = dice.pod();
            // A claim counts only for what the policy could give, such as what it gives another pod.
            case.request["object"] = dice.pod();
            case.request["object"]["spec"]["nodeSelector"] = json!({});
            let given = case.mutate().pod["spec"]["nodeSelector"].take();
            for (key, value) in given
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != "t")
            {
                pod["spec"]["nodeSelector"][key] = value.clone();
            }
            case.request["object"] = pod.clone();
            let honest = case.mutate();
            pod["metadata"]["annotations"]["podberth/receipt"] =
                forged_receipt(&mut dice, &pod, &case.policies.digest)
                    .to_string()
                    .into();
            case.request["object"] = pod.clone();
            let forged = case.mutate();
            assert!(
                honest.denial().is_some() || forged.denial().is_none(),
                "{about}{pod}"
            );
            if forged.denial().is_some() || about.contains("remove") {
                continue;
            }
            let (before, after) = (&pod["spec"], &forged.pod["spec"]);
            let writes = |field: &str| {
                about.contains(&format!("\"{field}\":{{\""))
                    || about.contains(&format!("\"{field}\":[{{"))
            };
            for list in [
                "schedulingGates",
                "topologySpreadConstraints",
                "tolerations",
            ] {
                let [old, new] =
                    [before, after].map(|spec| spec[list].as_array().cloned().unwrap_or_default());
                let may_yield = list != "schedulingGates"
                    && (writes(list)
                        || ["dedicate", "inTree", "tolerationRange", "nodeSelector"]
                            .iter()
                            .any(|action| about.contains(action)));
                assert!(
                    may_yield || old.iter().all(|item| new.contains(item)),
                    "{about}{pod}"
                );
                assert!(
                    writes(list) || list == "tolerations" || old == new,
                    "{about}{pod}"
                );
            }
            // Every node that it can now use meets all that it asked, but on labels that the policy selects by.
            let (mut asked, given) = (pod.clone(), receipt_keys(&forged.pod));
            for key in ["a", "x.io/b"]
                .into_iter()
                .filter(|key| given.contains(&format!("\"{key}\"")))
            {
                waive(&mut asked["spec"], key);
            }
            let allowed = possible_nodes(&asked);
            for (name, mut labels) in possible_nodes(&forged.pod) {
                labels["t"] = Value::Null;
                assert!(
                    allowed.contains(&(name, labels)),
                    "{about}{pod}\n{}",
                    forged.pod
                );
            }
            yielded += usize::from(honest.pod["spec"]["nodeSelector"] != after["nodeSelector"]);
        }
    }
    assert!(yielded > 50, "{yielded}");
}

/// Takes the entry with this key out of a selector, and makes each requirement on it one that always holds.
fn waive(value: &mut Value, key: &str) {
    if value["key"] == key {
        *value = json!({"key": "absent", "operator": "DoesNotExist"});
    } else if let Some(fields) = value.as_object_mut() {
        fields.remove(key);
        fields.values_mut().for_each(|field| waive(field, key));
    } else if let Some(items) = value.as_array_mut() {
        items.iter_mut().for_each(|item| waive(item, key));
    }
}

/// The constraints on nodes that the policy's own rules set, by the pod's new receipt.
fn receipt_keys(pod: &Value) -> String {
    let receipt: Value =
        serde_json::from_str(pod.pointer(RECEIPT).unwrap().as_str().unwrap()).unwrap();
    let own = receipt["rules"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["name"] != "r");
    let parts = own.flat_map(|rule| {
        [
            &rule["added"]["nodeSelector"],
            &rule["added"]["requiredNodeAffinity"],
        ]
    });
    parts
        .filter(|part| !part.is_null())
        .map(Value::to_string)
        .collect()
}

#[test]
fn a_split_beside_any_rules_settles_in_one_pass_and_strands_no_pod() {
    let mut placed = 0;
    for seed in 0..2000 {
        let mut dice = Dice(seed);
        let rules = json!([dice.rule(0), {"then": {"split": dice.pools()}}, dice.rule(0)]);
        let Ok(policies) = try_load(&format!("values: {}\nrules: {rules}", dice::VALUES)) else {
            continue;
        };
        let (mut case, mut pod) = (Case::of(policies, Value::Null), dice.pod());
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": "ReplicaSet", "name": "r", "controller": true}]);
        (case.objects, case.receipts) = (dice::objects(), dice.one_in(2));
        let [gated, in_a_pool] = [Splitting::Gate, Splitting::FirstPool].map(|splitting| {
            (case.request["object"], case.splitting) = (pod.clone(), splitting);
            let first = case.mutate().pod;
            case.request["object"] = first.clone();
            assert_eq!(
                case.mutate().patch,
                json!([]),
                "seed {seed}\n{rules}\n{pod}"
            );
            first
        });
        if in_a_pool["metadata"]["labels"]["podberth/pool"].is_string() {
            placed += 1;
            assert!(
                gated["spec"]["schedulingGates"]
                    .to_string()
                    .contains("podberth/split")
            );
            assert!(
                !possible_nodes(&in_a_pool).is_empty() || possible_nodes(&gated).is_empty(),
                "seed {seed}\n{in_a_pool}"
            );
        }
    }
    assert!(placed > 150, "{placed}");
}
