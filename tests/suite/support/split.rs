//! A cluster in which two replicas split every workload: 70% on spot, and at least two on demand.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use super::balancer::Balancer;
use super::control_plane::runs_at_least;
use super::control_plane::{ControlPlane, workload};
use super::dice::Dice;
use super::webhook::Webhook;
use super::*;

/// AKS always runs it.
pub const MERGING: [&str; 1] = ["--enable-admission-plugins PodTolerationRestriction"];

const RULE: &str = "{name: cheap, then: {split: [{name: on-demand, atLeast: 2, nodeSelector: {capacity: on-demand}},
    {name: spot, percent: 70, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}]}]}}";
const FALLBACK: &str = "fallback: {to: on-demand, after: 5s}";

pub struct Splitter {
    pub replicas: Vec<Webhook>,
    pub policy: String,
    /// For the replicas that start from now on, if it is not this build.
    pub binary: Option<std::ffi::OsString>,
    balancer: Balancer,
    pki: [String; 3],
    flags: Vec<&'static str>,
    /// The replicas' own.
    pub kubeconfig: String,
    pub plane: ControlPlane,
}

/// A kubeconfig with the component's rights, once their limits hold. The API server takes up a new admission policy
/// only on its next refresh.
pub fn confined_account(plane: &ControlPlane) -> String {
    let kubeconfig = plane.service_account(&["split"]);
    let pods = "/api/v1/namespaces/default/pods";
    // Gated, so that no scheduler binds it and its deletion is immediate.
    plane.must(
        "POST",
        pods,
        &pod("probe", "schedulingGates: [{name: probe}]"),
    );
    until("the account's admission policy is in force", || {
        // The group lets kubectl read the pod first. Admission policies bind it all the same.
        let account = "--as=system:serviceaccount:podberth:podberth --as-group=system:masters";
        let label = format!("{account} label --dry-run=server pod probe x=y");
        plane
            .kubectl(&label, "")
            .stderr
            .contains("podberth may patch only")
    });
    plane.must("DELETE", &format!("{pods}/probe"), &Value::Null);
    kubeconfig
}

impl Splitter {
    /// `more` are further rules.
    pub fn start(more: &str) -> Option<Self> {
        Self::on(ControlPlane::start_with(&MERGING)?.with_controllers(), more)
    }

    pub fn on(plane: ControlPlane, more: &str) -> Option<Self> {
        runs_at_least(30).then_some(())?;
        Self::serving(plane, &format!("[{RULE}, {more}]"), Vec::new())
    }

    /// Spot falls back to on-demand after 5 s, under the shipped rights.
    pub fn with_fallback() -> Option<Self> {
        Self::with_deletion(&RULE.replace("percent: 70", &format!("percent: 70, {FALLBACK}")))
    }

    /// With this rule alone, and the rights of components/split.
    pub fn with_rule(rule: &str) -> Option<Self> {
        runs_at_least(30).then_some(())?;
        let plane = ControlPlane::start_with(&MERGING)?.with_controllers();
        Self::serving(plane, &format!("[{rule}]"), Vec::new())
    }

    /// The same, with those of components/split-fallback too.
    pub fn with_deletion(rule: &str) -> Option<Self> {
        runs_at_least(30).then_some(())?;
        let plane = ControlPlane::start_with(&MERGING)?.with_controllers();
        plane.service_account(&["split-fallback"]);
        Self::serving(
            plane,
            &format!("[{rule}]"),
            vec!["--split-fallback=podberth/podberth-fallback"],
        )
    }

    /// How many pods each of the two spot nodes can hold.
    pub fn set_spot_slots(&self, slots: usize) {
        for node in ["spot-0", "spot-1"] {
            let status = json!({"status": {"allocatable": {"pods": slots.to_string()}}});
            self.plane
                .must("PATCH", &format!("/api/v1/nodes/{node}/status"), &status);
        }
    }

    fn serving(plane: ControlPlane, rules: &str, flags: Vec<&'static str>) -> Option<Self> {
        for number in 0..2 {
            plane.node(
                &format!("on-demand-{number}"),
                &json!({"capacity": "on-demand"}),
                &json!({}),
            );
            plane.node(
                &format!("spot-{number}"),
                &json!({"capacity": "spot"}),
                &json!({"taints": [{"key": "spot", "effect": "NoSchedule"}]}),
            );
        }
        let mut split = Self {
            replicas: Vec::new(),
            flags,
            binary: None,
            policy: plane.scratch.write("policy.yaml", policy(rules)),
            balancer: Balancer::start(&["127.0.0.1:1"]),
            pki: plane.scratch.certificates("webhook"),
            kubeconfig: confined_account(&plane),
            plane,
        };
        split.replicas = vec![split.replica(), split.replica()];
        split.replicas.iter().for_each(is_well);
        split.route();
        let shipped = split.plane.render(&["fail-closed"]);
        split
            .plane
            .register_as_shipped(&shipped, &split.balancer.address, &split.replicas[0].ca);
        split.plane.await_webhook();
        Some(split)
    }

    fn replica(&self) -> Webhook {
        let flags = [
            "--split",
            "--receipts",
            "--policy",
            &self.policy,
            "--kubeconfig",
            &self.kubeconfig,
        ];
        let [ca, certificate, key] = &self.pki;
        let flags = [
            &flags[..],
            &self.flags,
            &["--tls-cert", certificate, "--tls-key", key],
        ]
        .concat();
        let program = self
            .binary
            .as_ref()
            .map_or_else(command, std::process::Command::new);
        Webhook::spawn(program, &flags, Some(ca)).ready()
    }

    fn route(&self) {
        self.balancer.route_to(
            &self
                .replicas
                .iter()
                .map(|it| &*it.client.address)
                .collect::<Vec<_>>(),
        );
    }

    /// With SIGKILL.
    pub fn replace_a_replica(&mut self) {
        self.replace_a_replica_with(is_well);
    }

    /// The new one gets requests once `wait` returns.
    pub fn replace_a_replica_with(&mut self, wait: fn(&Webhook)) {
        self.replicas.remove(0);
        self.route();
        let new = self.replica();
        wait(&new);
        self.replicas.push(new);
        self.route();
    }

    pub fn deploy(&self, name: &str, replicas: usize) {
        self.create(&workload(
            "Deployment",
            name,
            Some(replicas),
            "terminationGracePeriodSeconds: 0",
        ));
    }

    pub fn create(&self, object: &Value) {
        self.plane
            .kubectl("create -f -", &object.to_string())
            .success();
    }

    /// Pods on demand, on spot, and with no node. Those that are stopping do not count.
    pub fn counts(&self, app: &str) -> [usize; 3] {
        let mut pods = self.pods(app);
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let on = |prefix| {
            pods.iter()
                .filter(|pod| text(&pod["spec"]["nodeName"]).starts_with(prefix))
                .count()
        };
        [
            on("on-demand"),
            on("spot"),
            pods.len() - on("on-demand") - on("spot"),
        ]
    }

    /// Runs a command on this cluster and policy.
    pub fn ask(&self, arguments: &str) -> Output {
        let sources = [
            "--policy",
            &self.policy,
            "--kubeconfig",
            &self.plane.kubeconfig,
        ];
        podberth(arguments.split_whitespace().chain(sources), "")
    }

    pub fn rebalance(&self, more: &str) -> Output {
        self.ask(&format!(
            "rebalance --split-fallback podberth/podberth-fallback {more}"
        ))
    }

    pub fn set_policy(&self, text: &str) {
        let reloads = |webhook: &Webhook| webhook.log().matches("reloaded the policy").count();
        let before: Vec<usize> = self.replicas.iter().map(reloads).collect();
        self.plane.scratch.write("policy.yaml", text);
        until("the policy is reloaded", || {
            self.replicas
                .iter()
                .zip(&before)
                .all(|(it, before)| reloads(it) > *before)
        });
    }

    /// The messages of the Events about pods that get no node.
    pub fn alarms(&self) -> Vec<String> {
        let events = self
            .plane
            .list("/api/v1/namespaces/default/events?fieldSelector=reason%3DPoolUnschedulable");
        events
            .iter()
            .map(|event| text(&event["message"]).to_owned())
            .collect()
    }

    /// Plays the kubelet meanwhile: pods get ready, and stop within two seconds. Returns the fewest pods of the
    /// Deployment `app` that Kubernetes called available.
    pub fn with_kubelet(&self, app: &str, work: impl FnOnce()) -> u64 {
        let is_done = AtomicBool::new(false);
        let kubelet = || {
            let (mut fewest, mut stopping) = (u64::MAX, HashMap::new());
            while !is_done.load(Ordering::Relaxed) {
                let owner = self.plane.get(&format!(
                    "/apis/apps/v1/namespaces/default/deployments/{app}"
                ));
                fewest = fewest.min(owner["status"]["availableReplicas"].as_u64().unwrap_or(0));
                self.play_kubelet();
                for pod in self.plane.list("/api/v1/namespaces/default/pods") {
                    let metadata = &pod["metadata"];
                    if metadata["deletionTimestamp"].is_string()
                        && stopping
                            .entry(metadata["uid"].to_string())
                            .or_insert(Instant::now())
                            .elapsed()
                            .as_secs()
                            >= 2
                    {
                        let path = format!(
                            "/api/v1/namespaces/default/pods/{}",
                            text(&metadata["name"])
                        );
                        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
                        self.plane.call("DELETE", &path, &options);
                    }
                }
                std::thread::sleep(Duration::from_millis(150));
            }
            fewest
        };
        std::thread::scope(|scope| {
            let kubelet = scope.spawn(kubelet);
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            result.unwrap();
            kubelet.join().unwrap()
        })
    }

    pub fn scale(&self, name: &str, replicas: usize) {
        self.plane.must(
            "PATCH",
            &format!("/apis/apps/v1/namespaces/default/deployments/{name}"),
            &json!({"spec": {"replicas": replicas}}),
        );
    }

    pub fn delete_some(&self, dice: &mut Dice, pods: &[Value], count: usize) {
        for _ in 0..count {
            self.plane.call(
                "DELETE",
                &format!(
                    "/api/v1/namespaces/default/pods/{}",
                    text(&dice.pick(pods)["metadata"]["name"])
                ),
                &Value::Null,
            );
        }
    }

    pub fn pods(&self, app: &str) -> Vec<Value> {
        self.plane.list(&format!(
            "/api/v1/namespaces/default/pods?labelSelector=app%3D{app}"
        ))
    }

    /// Makes every bound pod ready, so that a rollout goes on.
    pub fn play_kubelet(&self) {
        for pod in self
            .plane
            .list("/api/v1/namespaces/default/pods?fieldSelector=status.phase%3DPending")
        {
            self.plane.play_kubelet(&pod);
        }
    }

    /// Waits until the workload has this many pods of its newest template, all running. Their split
    /// must then be exact.
    #[track_caller]
    pub fn settled(&self, app: &str, count: usize) -> Vec<Value> {
        let pods = eventually(&format!("{count} pods of {app} run"), || {
            self.play_kubelet();
            let owner = self
                .plane
                .call(
                    "GET",
                    &format!("/apis/apps/v1/namespaces/default/deployments/{app}"),
                    &Value::Null,
                )
                .json();
            let is_at_rest = owner["kind"] == "Status"
                || (owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
                    && ["updatedReplicas", "replicas", "readyReplicas"]
                        .iter()
                        .all(|field| owner["status"][field] == count));
            let pods = self.pods(app);
            std::thread::sleep(Duration::from_millis(100));
            (is_at_rest
                && pods.len() == count
                && pods.iter().all(|pod| pod["status"]["phase"] == "Running"))
            .then_some(pods)
        });
        let on_spot = pods
            .iter()
            .filter(|pod| text(&pod["spec"]["nodeName"]).starts_with("spot"))
            .count();
        // To the nearest pod, with a tie for the earlier pool, and never into the floor.
        assert_eq!(
            on_spot,
            ((70 * count + 49) / 100).min(count.saturating_sub(2)),
            "of {count} pods of {app}"
        );
        pods
    }
}

fn is_well(webhook: &Webhook) {
    until("its loop is well", || {
        webhook.metric("podberth_split_ready") == 1.0
    });
}
