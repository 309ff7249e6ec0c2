//! Seeded, so that a failure repeats. Patches are applied by the json-patch crate, not by our own code.

use super::*;

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn list(&mut self, counts: std::ops::Range<usize>, item: impl Fn(&mut Self) -> Value) -> Value {
        (0..counts.start + self.below(counts.len()))
            .map(|_| item(self))
            .collect()
    }

    /// Each of the object's fields, one time in `odds`.
    fn some_of(&mut self, odds: usize, mut object: Value) -> Value {
        object
            .as_object_mut()
            .unwrap()
            .retain(|_, _| self.below(odds) == 0);
        object
    }

    fn key(&mut self) -> &'static str {
        self.pick(&["a", "x.io/b"])
    }

    fn word(&mut self) -> &'static str {
        self.pick(&["1", "2", "3"])
    }

    fn tags(&mut self) -> Value {
        let all = json!({"a": self.word(), "x.io/b": self.word()});
        self.some_of(2, all)
    }

    fn toleration(&mut self) -> Value {
        match self.below(4) {
            0 => {
                json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": self.pick(&[300, 60])})
            }
            1 => json!({"operator": "Exists"}),
            _ => json!({"key": self.key(), "operator": "Equal", "value": self.word()}),
        }
    }

    fn required(&mut self) -> Value {
        let expression = |dice: &mut Self| match dice.pick(&[
            "In",
            "NotIn",
            "Exists",
            "DoesNotExist",
            "Gt",
            "Lt",
        ]) {
            operator @ ("Exists" | "DoesNotExist") => {
                json!({"key": dice.key(), "operator": operator})
            }
            operator => json!({"key": dice.key(), "operator": operator, "values": [dice.word()]}),
        };
        let field = |dice: &mut Self| json!({"key": "metadata.name", "operator": dice.pick(&["In", "NotIn"]), "values": [dice.word()]});
        let term = |dice: &mut Self| json!({"matchExpressions": dice.list(0..3, expression), "matchFields": dice.list(0..2, field)});
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": self.list(1..4, term)}}})
    }

    fn pod(&mut self) -> Value {
        let container = |dice: &mut Self| json!({"name": "c", "novel": [1], "env": dice.pick(&[json!(null), json!([]), json!([{"name": "A", "value": "1"}])])});
        let null_or = |dice: &mut Self, value: Value| {
            if dice.below(5) == 0 {
                Value::Null
            } else {
                value
            }
        };
        let (tolerations, labels) = (self.list(0..3, Self::toleration), self.tags());
        let spec = json!({
            "tolerations": null_or(self, tolerations), "nodeSelector": self.tags(), "affinity": self.required(), "schedulerName": self.word(),
            "priorityClassName": self.word(), "priority": 5, "schedulingGates": [{"name": self.key()}], "containers": self.list(0..3, container),
        });
        let mut pod = json!({"metadata": {"labels": null_or(self, labels), "novel": "~/"}, "spec": self.some_of(2, spec), "status": {"novel": 1.5}});
        pod["spec"]["novel"] = json!({"tolerations": []});
        pod
    }

    fn clause(&mut self) -> Value {
        let selector = format!(
            "{}{}",
            self.key(),
            self.pick(&["", "=1", "!=1", " in (1,2)"])
        );
        let all = json!({
            "labels": self.pick(&[selector, "!a".into()]), "tolerationKeys": [self.key()], "tolerates": [{"key": self.key()}],
            "schedulerNames": [self.pick(&["1", "default-scheduler"])], "priorityClassNames": [self.word()], "hasAffinity": self.below(2) == 0,
        });
        json!({"pod": self.some_of(5, all)})
    }

    fn rule(&mut self, depth: usize) -> Value {
        let conditions = json!({"when": self.clause(), "unless": self.clause()});
        let mut rule = self.some_of(2, conditions);
        if depth < 2 && self.below(4) == 0 {
            let members = self.list(1..4, |dice| dice.rule(depth + 1));
            rule[self.pick(&["rules", "firstOf"])] = members;
            return rule;
        }
        let value = self.pick(&["1", "2", "$(v)"]);
        let all = json!({
            "tolerations": [self.toleration()], "nodeSelector": {self.key(): value}, "labels": {self.key(): value}, "annotations": self.tags(),
            "env": {"A": value}, "affinity": self.required(), "schedulingGates": [{"name": self.key()}], "schedulerName": self.word(),
            "priorityClassName": self.word(), "treatAsUnset": [self.word()], "tolerationRange": {"key": "r", "from": 3, "downTo": value},
        });
        rule["then"] = self.some_of(4, all);
        rule["then"]["onConflict"] = self.pick(&["keep", "override", "override", "deny"]).into();
        rule
    }
}

#[test]
fn every_patch_applies_touches_only_its_own_paths_and_settles_in_one_pass() {
    const OWN: [&str; 9] = [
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
    let mut patched = 0;
    for seed in 0..4000 {
        let mut dice = Dice(seed);
        let policy = format!(
            "values: {{v: {{from: \"pod.labels['a']\", default: '2'}}}}\nrules: {}",
            dice.list(1..4, |dice| dice.rule(0))
        );
        let policies = match try_load(&policy) {
            Ok(policies) => policies,
            Err(errors) if errors.lines().all(|error| error.contains("second pass")) => continue,
            Err(errors) => panic!("{errors}"),
        };
        let mut case = Case::of(policies, Value::Null);
        for pod in (0..6).map(|_| dice.pod()) {
            case.request["object"] = pod.clone();
            let first = case.mutate();
            assert_eq!(the_rest(&first.pod), the_rest(&pod), "seed {seed}");
            if first.patch != json!([]) {
                patched += 1;
                case.request["object"] = first.pod;
                let second = case.mutate();
                assert_eq!(
                    (second.denial(), &second.patch),
                    (None, &json!([])),
                    "seed {seed}\n{policy}\n{pod}"
                );
            }
        }
    }
    assert!(patched > 5000, "only {patched} cases had a patch");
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
