//! Seeded policies and pods, all of which the API server accepts. The engine's own tests use them too.

use serde_json::{Value, json};

pub struct Dice(pub u64);

pub const VALUES: &str = r#"{v: {from: "pod.labels['a']", default: '2'}, keys: {from: "namespace.annotations['keys']", list: true, default: 'a,t'},
    menu: {from: "pod.annotations['menu']", list: true, oneOf: ['1', '2'], default: '1'}}"#;

/// The namespace `ns`, and the classes that pods and rules name.
pub fn objects() -> Vec<Value> {
    let annotations = json!({"keys": "x.io/b, a", "example.com/selector": "z=1"});
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ns", "labels": {"a": "1"}, "annotations": annotations}}),
    ];
    for number in 1..=3 {
        let metadata = json!({"name": number.to_string()});
        objects.push(json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata, "value": number}));
        objects.push(json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": metadata, "handler": "h",
            "overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": {"tolerations": [{"key": "runtime", "operator": "Exists"}]}}));
    }
    objects
}

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn list(
        &mut self,
        counts: std::ops::Range<usize>,
        item: impl Fn(&mut Self) -> Value,
    ) -> Value {
        (0..counts.start + self.below(counts.len()))
            .map(|_| item(self))
            .collect()
    }

    /// Each of the object's fields, one time in `odds`.
    pub fn some_of(&mut self, odds: usize, mut object: Value) -> Value {
        object
            .as_object_mut()
            .unwrap()
            .retain(|_, _| self.one_in(odds));
        object
    }

    pub fn key(&mut self) -> &'static str {
        self.pick(&["a", "x.io/b"])
    }

    pub fn word(&mut self) -> &'static str {
        self.pick(&["1", "2", "3"])
    }

    pub fn tags(&mut self) -> Value {
        let all = json!({"a": self.word(), "x.io/b": self.word()});
        self.some_of(2, all)
    }

    pub fn toleration(&mut self) -> Value {
        match self.below(8) {
            0 | 1 => {
                json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": self.pick(&[300, 60])})
            }
            2 => json!({"operator": "Exists"}),
            3 => json!({"key": self.key(), "value": self.word()}),
            _ => json!({"key": self.key(), "operator": "Equal", "value": self.word()}),
        }
    }

    pub fn required(&mut self) -> Value {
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

    fn spread(&mut self) -> Value {
        json!([{"maxSkew": 1, "topologyKey": self.key(), "whenUnsatisfiable": self.pick(&["DoNotSchedule", "ScheduleAnyway"]), "labelSelector": {}}])
    }

    /// With fields that no version of Kubernetes has, which must come through untouched.
    pub fn pod(&mut self) -> Value {
        let container = |dice: &mut Self, name| {
            let env = dice.pick(&[json!(null), json!([]), json!([{"name": "A", "value": "1"}])]);
            json!({"name": name, "image": dice.word(), "novel": [1], "env": env, "resources": {"requests": {"cpu": dice.word()}}})
        };
        let null_or =
            |dice: &mut Self, value: Value| if dice.one_in(5) { Value::Null } else { value };
        let (tolerations, labels) = (self.list(0..3, Self::toleration), self.tags());
        let affinity = if self.one_in(6) {
            json!({})
        } else {
            self.required()
        };
        let spec = json!({
            "tolerations": null_or(self, tolerations), "nodeSelector": self.tags(), "affinity": affinity, "schedulerName": self.word(),
            "priorityClassName": self.word(), "schedulingGates": [{"name": self.key()}], "topologySpreadConstraints": self.spread(), "hostNetwork": self.one_in(2),
        });
        let metadata =
            json!({"name": "p", "namespace": "ns", "labels": null_or(self, labels), "novel": "~/"});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.some_of(2, spec), "status": {"novel": 1.5}});
        let count = 1 + self.below(2);
        pod["spec"]["containers"] = ["c", "d"][..count]
            .iter()
            .map(|name| container(self, *name))
            .collect();
        pod["spec"]["novel"] = json!({"tolerations": []});
        if self.one_in(4) {
            pod["metadata"]["annotations"] = json!({"menu": self.pick(&["2", "2, 1", "3"])});
        }
        pod
    }

    fn names(&mut self) -> Value {
        let key = self.key();
        self.pick(&[
            json!([key]),
            json!({"except": [key]}),
            json!("$(keys)"),
            json!("*"),
        ])
    }

    fn clause(&mut self, judges: bool) -> Value {
        let selector = format!(
            "{}{}",
            self.key(),
            self.pick(&["", "=1", "!=1", " in (1,2)"])
        );
        let mut of_pod = json!({
            "labels": self.pick(&[&*selector, "!a"]), "tolerationKeys": self.names(), "tolerates": [{"key": self.key()}],
            "schedulerNames": [self.pick(&["1", "default-scheduler"])], "priorityClassNames": [self.word()], "hasAffinity": self.one_in(2),
            "nodeSelector": selector, "constrains": self.names(), "pinned": self.one_in(2), "runtimeClassNames": [self.word()], "images": {"except": self.word()},
            "fields": {self.pick(&["hostNetwork", "nodeSelector.a", "tolerations.*.value", "containers.*.env.*.name"]): "*"},
            "annotations": selector, "names": "p*", "serviceAccounts": "default", "volumeTypes": {"except": "projected"}, "hasNodeName": false,
        });
        of_pod = self.some_of(14, of_pod);
        if judges && self.one_in(2) {
            of_pod["asWritten"] = true.into();
        }
        let others = json!({
            "namespace": {"labels": selector, "names": "n*", "annotations": "keys"}, "owner": {"kinds": "Job", "labels": "a", "annotations": "a"},
            "request": {"operations": "CREATE", "resources": "pods", "users": "*", "changesLabels": [self.key()]},
        });
        let mut clause = self.some_of(12, others);
        if self.one_in(4) {
            clause["resources"] = json!({"cpu": {"above": self.word()}});
        }
        clause["pod"] = of_pod;
        clause
    }

    /// For a `split`.
    pub fn pools(&mut self) -> Value {
        let pool = |name| {
            let (key, value) = (self.pick(&["a", "x.io/b"]), self.word());
            let term = json!({"matchExpressions": [{"key": key, "operator": self.pick(&["In", "NotIn"]), "values": [self.word()]}]});
            let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
            let fields = json!({"nodeSelector": {key: value}, "tolerations": [{"key": key, "value": value}], "affinity": affinity, "preferred": true, "atLeast": 1});
            let mut pool = self.some_of(2, fields);
            pool["name"] = json!(name);
            pool
        };
        json!(["p", "q", "r"].map(pool))
    }

    pub fn rule(&mut self, depth: usize) -> Value {
        let judges = self.one_in(10);
        let mut rule = json!({});
        if judges || self.one_in(2) {
            rule["when"] = self.clause(judges);
        }
        if self.one_in(4) {
            rule["unless"] = self.clause(judges);
        }
        if self.one_in(12) {
            rule["mode"] = "audit".into();
        }
        if judges {
            rule["then"] = json!({self.pick(&["deny", "warn"]): "no $(v)"});
        } else if depth < 2 && self.one_in(4) {
            let members = self.list(1..4, |dice| dice.rule(depth + 1));
            rule[self.pick(&["rules", "firstOf"])] = members;
        } else {
            rule["then"] = self.then();
        }
        rule
    }

    fn then(&mut self) -> Value {
        let value = self.pick(&["1", "2", "$(v)"]);
        let chosen = json!([{"weight": 1, "preference": {"matchExpressions": [{"key": self.key(), "operator": "In", "values": ["$(menu)"]}]}}]);
        let affinity = if self.one_in(4) {
            json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": chosen}})
        } else {
            self.required()
        };
        let common = json!({
            "tolerations": [self.toleration()], "nodeSelector": {self.key(): value}, "labels": {self.key(): value}, "annotations": self.tags(),
            "env": {"A": value}, "affinity": affinity, "schedulingGates": [{"name": self.key()}], "schedulerName": self.word(),
            "priorityClassName": self.word(), "treatAsUnset": [self.word()], "tolerationRange": {"key": "r", "from": 3, "downTo": value},
            "runtimeClassName": self.word(),
        });
        let rare = json!({
            "remove": {self.pick(&["nodeSelector", "tolerations"]): self.names()}, "topologySpreadConstraints": self.spread(), "narrowPinned": true,
            "dedicate": {"key": "t", "value": value, "confine": !self.one_in(3), "guardAntiAffinity": true},
            "inTree": {"nodeSelectorAnnotation": "example.com/selector"}, "keptn": {},
        });
        let mut then = self.some_of(4, common);
        then.as_object_mut()
            .unwrap()
            .append(self.some_of(10, rare).as_object_mut().unwrap());
        then["onConflict"] = self
            .pick(&["keep", "keep", "override", "override", "deny"])
            .into();
        then
    }

    /// A policy without its first two lines. It may be refused for its order.
    pub fn policy(&mut self) -> String {
        format!(
            "values: {VALUES}\nrules: {}\n",
            self.list(1..4, |dice| dice.rule(0))
        )
    }
}
