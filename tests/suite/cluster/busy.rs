//! Seeded pools whose nodes are in use, and workloads that compete for what is left.
//!
//! Each pool has a namespace and nodes of its own, so that many can share one control plane.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::scenery::ZONE;
use crate::support::control_plane::{ControlPlane, workload};
use crate::support::dice::Dice;
use crate::support::mock_api::MockApi;
use crate::support::neighbour::{Verdict, neighbour};
use crate::support::webhook::Webhook;
use crate::support::*;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const DRIVER: &str = "disk.example.com";

/// A control plane whose webhook holds each namespace's pods to its pool.
pub struct Busy {
    pub plane: ControlPlane,
    policy: String,
    _webhook: Webhook,
    _neighbour: MockApi,
}

/// A workload's pods, as the cluster has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pods {
    pub bound: u64,
    pub waiting: u64,
}

/// The same, as a plan has them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Said {
    pub runs: u64,
    pub at_risk: u64,
    pub waits: u64,
    pub denied: u64,
    pub preempts: u64,
}

/// By namespace and workload.
pub type Census = BTreeMap<(String, String), Pods>;

impl Busy {
    pub fn start() -> Option<Self> {
        let flags = [
            "--enable-admission-plugins=ServiceAccount",
            "--default-unreachable-toleration-seconds=1",
        ];
        let plane = ControlPlane::start_with(&flags)?.with_node_controllers();
        until("pods can be made", || {
            plane.dry_run("default", &pod("probe", "")).is_ok()
        });
        let rules = r#"[{name: pool, when: {pod: {labels: app}}, then: {nodeSelector: {pool: "$(namespace.name)"}}}]"#;
        let policy = policy(rules);
        let policy = plane.scratch.write("policy.yaml", policy);
        let webhook = Webhook::start(&["--policy", &policy]);
        plane.register(&webhook.client.address, &webhook.ca);
        let class = json!({"metadata": {"name": "high"}, "value": 10});
        plane.must("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", &class);
        Some(Self {
            _neighbour: watch_labelled_namespaces(&plane),
            plane,
            policy,
            _webhook: webhook,
        })
    }

    pub fn podberth(&self, arguments: &[&str], stdin: String) -> Value {
        let report = self.ask(arguments, stdin).json();
        assert_eq!(report["notJudged"], json!([]));
        report
    }

    pub fn ask(&self, arguments: &[&str], stdin: String) -> Output {
        let cluster = [
            "-ojson",
            "--policy",
            &self.policy,
            "--kubeconfig",
            &self.plane.kubeconfig,
        ];
        podberth(arguments.iter().chain(&cluster), stdin)
    }

    /// Returns the names of its nodes.
    pub fn add_pool(&self, dice: &mut Dice, pool: &str) -> Vec<String> {
        self.plane.namespace(pool, json!({}));
        let account = json!({"metadata": {"name": "default"}});
        self.plane.call(
            "POST",
            &format!("/api/v1/namespaces/{pool}/serviceaccounts"),
            &account,
        );
        let nodes: Vec<String> = (0..2 + dice.below(3))
            .map(|number| format!("{pool}-{number}"))
            .collect();
        for (number, name) in nodes.iter().enumerate() {
            let labels = json!({HOSTNAME: name, "pool": pool, ZONE: dice.pick(&["a", "b", "c"])});
            let room = json!({"cpu": dice.pick(&["4", "4", "8"]), "memory": "8Gi", "pods": dice.pick(&["4", "8", "30"])});
            let taints = if number > 1 && dice.one_in(5) {
                json!([{"key": "t", "effect": "NoSchedule"}])
            } else {
                json!([])
            };
            let node = json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}});
            self.plane.must("POST", "/api/v1/nodes", &node);
            let driver = json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": 1 + dice.below(2)}});
            self.plane.must(
                "POST",
                "/apis/storage.k8s.io/v1/csinodes",
                &json!({"metadata": {"name": name}, "spec": {"drivers": [driver]}}),
            );
            for neighbour in 0..dice.below(3) {
                self.add_neighbour(dice, pool, name, &format!("neighbour-{number}-{neighbour}"));
            }
        }
        self.add_limits(dice, pool);
        nodes
    }

    /// With a volume for each pod, or one for all, now and then.
    pub fn workload(&self, dice: &mut Dice, pool: &str, name: &str, kind: &str) -> Value {
        let replicas = 1 + dice.below(6);
        let mut object = workload(kind, name, Some(replicas), "");
        let mut spec = constraint(dice, name);
        spec["terminationGracePeriodSeconds"] = 0.into();
        spec["containers"] = json!([container(dice, "a")]);
        if dice.one_in(8) {
            let mut init = container(dice, "init");
            init["restartPolicy"] = dice.pick(&[json!("Always"), Value::Null]);
            init["ports"] = Value::Null;
            spec["initContainers"] = json!([init]);
        }
        if kind == "StatefulSet" {
            object["spec"]["podManagementPolicy"] = "Parallel".into();
            if dice.one_in(2) {
                object["spec"]["volumeClaimTemplates"] =
                    json!([{"metadata": {"name": "data"}, "spec": claim_spec("ReadWriteOnce")}]);
                for ordinal in 0..replicas {
                    self.bind_volume(pool, &format!("data-{name}-{ordinal}"), "ReadWriteOnce");
                }
            }
        } else if dice.one_in(10) {
            self.bind_volume(
                pool,
                name,
                dice.pick(&["ReadWriteOncePod", "ReadWriteMany"]),
            );
            spec["volumes"] =
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        }
        let labels = json!({"app": name, "tier": dice.pick(&["web", "store"])});
        object["spec"]["template"] = json!({"metadata": {"labels": labels}, "spec": spec});
        object["metadata"]["namespace"] = pool.into();
        object
    }

    pub fn create(&self, object: &Value) {
        self.plane
            .must("POST", path_of(object).rsplit_once('/').unwrap().0, object);
    }

    /// Once nothing has changed for some seconds, and `is_due` holds or patience has run out. Bound pods
    /// are made ready meanwhile, as a kubelet would.
    pub fn settle(&self, is_due: impl Fn(&Census) -> bool) -> Census {
        self.settle_while(|| (), is_due)
    }

    pub fn settle_while(&self, work: impl Fn(), is_due: impl Fn(&Census) -> bool) -> Census {
        let deadline = Instant::now() + PATIENCE;
        let mut last = (String::new(), Instant::now());
        loop {
            work();
            let pods = self.plane.list("/api/v1/pods?labelSelector=app");
            let mut dead = self.plane.list("/api/v1/nodes");
            dead.retain(|node| node["status"]["conditions"][0]["status"] != "True");
            let mut census = Census::new();
            let mut versions = String::new();
            for pod in &pods {
                let is_on_dead_node = dead
                    .iter()
                    .any(|it| it["metadata"]["name"] == pod["spec"]["nodeName"]);
                if pod["metadata"]["deletionTimestamp"].is_string() {
                    // On a dead node, a plan counts on someone to delete the pods that a controller waits for.
                    if !is_on_dead_node
                        || pod["metadata"]["ownerReferences"][0]["kind"] != "ReplicaSet"
                    {
                        self.end(pod);
                    }
                    continue;
                }
                if is_on_dead_node || pod["status"]["phase"] == "Failed" {
                    continue;
                }
                let key = (
                    text(&pod["metadata"]["namespace"]).to_owned(),
                    text(&pod["metadata"]["labels"]["app"]).to_owned(),
                );
                let count = census.entry(key).or_default();
                let is_bound = pod["spec"]["nodeName"].is_string();
                *(if is_bound {
                    &mut count.bound
                } else {
                    &mut count.waiting
                }) += 1;
                versions += &format!(
                    "{}{is_bound}{}",
                    pod["metadata"]["uid"],
                    items(&pod["status"]["conditions"]).len()
                );
                self.plane.play_kubelet(pod);
            }
            if versions != last.0 {
                last = (versions, Instant::now());
            } else if last.1.elapsed() > Duration::from_secs(4) {
                if is_due(&census) || Instant::now() > deadline {
                    return census;
                }
                self.cut_back_offs_short(&pods);
            }
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    /// As a kubelet does with a pod that is deleted.
    pub fn end(&self, pod: &Value) {
        let [namespace, name] = ["namespace", "name"].map(|field| text(&pod["metadata"][field]));
        let (path, uid) = (
            format!("/api/v1/namespaces/{namespace}/pods/{name}"),
            &pod["metadata"]["uid"],
        );
        if pod["metadata"]["ownerReferences"][0]["kind"] == "Job" {
            self.plane.call(
                "PATCH",
                &format!("{path}/status"),
                &json!({"status": {"phase": "Failed"}}),
            );
        }
        self.plane.call(
            "DELETE",
            &path,
            &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
        );
    }

    /// For the message of a test that has failed.
    pub fn describe(&self, pool: &str) -> String {
        let pods = "N:.metadata.name,ON:.spec.nodeName,L:.metadata.labels,P:.spec.priority,R:..requests,S:.status.conditions[*].status,WHY:.status.conditions[0].message";
        let nodes = "N:.metadata.name,L:.metadata.labels,T:.spec.taints,R:.status.allocatable";
        let questions = [
            format!("get pods -n {pool} -o custom-columns={pods}"),
            format!("get nodes -l pool={pool} -o custom-columns={nodes}"),
            format!("get quota,pdb,jobs -n {pool}"),
            format!("get namespace {pool} --show-labels"),
        ];
        questions
            .map(|it| self.plane.kubectl(&it, "").success())
            .concat()
    }

    /// Makes Kubernetes try again now what it would try again in some minutes.
    fn cut_back_offs_short(&self, pods: &[Value]) {
        let path = |group: &str, resource: &str, object: &Value| {
            let [namespace, name] =
                ["namespace", "name"].map(|field| text(&object["metadata"][field]));
            format!("{group}/namespaces/{namespace}/{resource}/{name}")
        };
        // When a victim's anti-affinity was in the way, the scheduler tries again only after five minutes.
        for pod in pods {
            if pod["status"]["nominatedNodeName"].is_string() {
                self.plane
                    .call("DELETE", &path("/api/v1", "pods", pod), &Value::Null);
            }
        }
        // Each refusal by a quota doubles a ReplicaSet's wait, and room in the quota does not end it.
        for set in self.plane.list("/apis/apps/v1/replicasets") {
            if !items(&set["status"]["conditions"]).is_empty() {
                let annotations = json!({"woken": set["metadata"]["resourceVersion"]});
                self.plane.call(
                    "PATCH",
                    &path("/apis/apps/v1", "replicasets", &set),
                    &json!({"metadata": {"annotations": annotations}}),
                );
            }
        }
    }

    fn add_neighbour(&self, dice: &mut Dice, pool: &str, node: &str, name: &str) {
        let mut container = container(dice, "a");
        container["resources"]["requests"] = json!({"cpu": dice.pick(&["250m", "1", "1500m"]), "memory": dice.pick(&["1Gi", "3Gi"])});
        container["resources"]["limits"] = Value::Null;
        let mut spec = json!({"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0});
        if dice.one_in(8) {
            spec["affinity"] = json!({"podAntiAffinity": {REQUIRED: [term(dice.pick(&[HOSTNAME, HOSTNAME, ZONE]), "tier", "store")]}});
        }
        if dice.one_in(2) {
            spec["priorityClassName"] = "high".into();
        }
        let path = format!("/api/v1/namespaces/{pool}/pods");
        let labels = json!({"role": dice.pick(&["cache", "db"])});
        self.plane.must(
            "POST",
            &path,
            &json!({"metadata": {"name": name, "labels": labels}, "spec": spec}),
        );
        if dice.one_in(10) {
            self.plane.must(
                "PATCH",
                &format!("{path}/{name}/status"),
                &json!({"status": {"phase": "Succeeded"}}),
            );
        }
    }

    fn add_limits(&self, dice: &mut Dice, pool: &str) {
        if dice.one_in(5) {
            let limit = json!({"type": "Container", "defaultRequest": {"cpu": "700m"}, "max": {"cpu": dice.pick(&["2", "4"])}});
            let range = json!({"metadata": {"name": "sizes"}, "spec": {"limits": [limit]}});
            self.plane.must(
                "POST",
                &format!("/api/v1/namespaces/{pool}/limitranges"),
                &range,
            );
        }
        if dice.one_in(4) {
            let not_high = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "NotIn", "values": ["high"]}]});
            let spec = dice.pick(&[
                json!({"hard": {"requests.cpu": "7"}}),
                json!({"hard": {"pods": "6"}}),
                json!({"hard": {"pods": "4"}, "scopeSelector": not_high}),
                json!({"hard": {"pods": "2"}, "scopes": ["BestEffort"]}),
            ]);
            let path = format!("/api/v1/namespaces/{pool}/resourcequotas");
            self.plane.must(
                "POST",
                &path,
                &json!({"metadata": {"name": "team"}, "spec": spec}),
            );
            until("the quota is counted", || {
                self.plane.get(&format!("{path}/team"))["status"]["used"].is_object()
            });
        }
    }

    fn bind_volume(&self, pool: &str, claim: &str, mode: &str) {
        let name = format!("{pool}-{claim}");
        let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": [mode], "csi": {"driver": DRIVER, "volumeHandle": name}});
        self.plane.must(
            "POST",
            "/api/v1/persistentvolumes",
            &json!({"metadata": {"name": name}, "spec": spec}),
        );
        let metadata =
            json!({"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        let mut claim = json!({"metadata": metadata, "spec": claim_spec(mode)});
        claim["spec"]["volumeName"] = name.into();
        self.plane.must(
            "POST",
            &format!("/api/v1/namespaces/{pool}/persistentvolumeclaims"),
            &claim,
        );
    }
}

impl Said {
    /// Which pods are preempted is up to chance, and what they held of a quota is then free for more.
    pub fn is_certain(self) -> bool {
        self.at_risk == 0 && (self.preempts == 0 || self.denied == 0)
    }

    pub fn of(report: &Value, object: &Value) -> Self {
        let mut said = Self::default();
        for row in rows_of(report, object) {
            let [pods, no_room, at_risk] =
                ["pods", "noRoom", "atRisk"].map(|field| row[field].as_u64().unwrap());
            match text(&row["outcome"]) {
                "denied" => said.denied += pods,
                "noNode" => said.waits += pods,
                _ => {
                    said.runs += pods - no_room;
                    said.waits += no_room;
                    said.at_risk += at_risk;
                    said.preempts += row["preempts"].as_u64().unwrap();
                }
            }
        }
        said
    }
}

pub fn rows_of<'r>(report: &'r Value, object: &Value) -> Vec<&'r Value> {
    let is_its = |row: &&Value| {
        ["namespace", "name"]
            .iter()
            .all(|field| row[field] == object["metadata"][field])
    };
    items(&report["workloads"]).iter().filter(is_its).collect()
}

pub fn pods_of(census: &Census, object: &Value) -> Pods {
    let [namespace, name] =
        ["namespace", "name"].map(|field| text(&object["metadata"][field]).to_owned());
    census.get(&(namespace, name)).copied().unwrap_or_default()
}

pub fn path_of(object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
    format!(
        "/apis/{}/namespaces/{namespace}/{}s/{name}",
        text(&object["apiVersion"]),
        text(&object["kind"]).to_lowercase()
    )
}

/// Someone else's webhook, which refuses the pods of one tier in the namespaces that have the label `watched`.
fn watch_labelled_namespaces(plane: &ControlPlane) -> MockApi {
    let server = neighbour(plane, "default", |request| {
        let is_store = request["object"]["metadata"]["labels"]["tier"] == "store";
        if is_store && request["operation"] == "CREATE" {
            Verdict::Deny(403)
        } else {
            Verdict::Allow
        }
    });
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/z-default";
    let mut registration = plane.get(path);
    registration["webhooks"][0]["namespaceSelector"] = json!({"matchLabels": {"watched": "true"}});
    plane.must("PUT", path, &registration);
    server
}

fn claim_spec(mode: &str) -> Value {
    json!({"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}})
}

fn container(dice: &mut Dice, name: &str) -> Value {
    let resources = dice.pick(&[
        json!({}),
        json!({"requests": {"cpu": "100m"}}),
        json!({"requests": {"cpu": "500m", "memory": "512Mi"}}),
        json!({"requests": {"cpu": "1"}}),
        json!({"requests": {"cpu": "250m", "memory": "3Gi"}}),
        json!({"limits": {"cpu": "1500m"}}),
        json!({"requests": {"cpu": "3"}}),
    ]);
    let mut container = json!({"name": name, "image": "a", "resources": resources});
    if dice.one_in(7) {
        let address = dice.pick(&["", "", "10.0.0.1", "10.0.0.2"]);
        container["ports"] = json!([{"containerPort": 80, "hostPort": 80, "hostIP": address, "protocol": dice.pick(&["TCP", "TCP", "UDP"])}]);
    }
    container
}

fn term(key: &str, label: &str, value: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {label: value}}})
}

fn constraint(dice: &mut Dice, name: &str) -> Value {
    let key = dice.pick(&[HOSTNAME, ZONE]);
    let (label, value) = dice.pick(&[
        ("app", name),
        ("app", name),
        ("tier", "store"),
        ("role", "cache"),
    ]);
    let mut term = term(key, label, value);
    match dice.below(10) {
        0 | 1 => json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}),
        2 => json!({"affinity": {"podAffinity": {REQUIRED: [term]}}}),
        3 | 4 => {
            term["maxSkew"] = (1 + dice.below(2)).into();
            term["whenUnsatisfiable"] = "DoNotSchedule".into();
            term["minDomains"] = dice.pick(&[1, 1, 3]).into();
            term["nodeTaintsPolicy"] = dice.pick(&["Ignore", "Honor"]).into();
            json!({"topologySpreadConstraints": [term]})
        }
        _ => json!({}),
    }
}
