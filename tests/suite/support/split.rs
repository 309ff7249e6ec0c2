//! A cluster in which two replicas split every workload: 70% on spot, and at least two on demand.

use serde_json::{Value, json};

use super::balancer::Balancer;
use super::control_plane::{ControlPlane, workload};
use super::dice::Dice;
use super::webhook::Webhook;
use super::*;

const RULE: &str = "{name: cheap, then: {split: [{name: on-demand, atLeast: 2, nodeSelector: {capacity: on-demand}},
    {name: spot, percent: 70, nodeSelector: {capacity: spot}, tolerations: [{key: spot, operator: Exists}]}]}}";

pub struct Splitter {
    pub replicas: Vec<Webhook>,
    pub policy: String,
    balancer: Balancer,
    pki: [String; 3],
    kubeconfig: String,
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
        Self::on(ControlPlane::start()?.with_controllers(), more)
    }

    pub fn on(plane: ControlPlane, more: &str) -> Option<Self> {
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
            policy: plane
                .scratch
                .write("policy.yaml", policy(&format!("[{RULE}, {more}]"))),
            balancer: Balancer::start(&["127.0.0.1:1"]),
            pki: plane.scratch.certificates("webhook"),
            kubeconfig: confined_account(&plane),
            plane,
        };
        split.replicas = vec![split.replica(), split.replica()];
        split.replicas.iter().for_each(is_well);
        split.route();
        split
            .plane
            .register(&split.balancer.address, &split.replicas[0].ca);
        Some(split)
    }

    fn replica(&self) -> Webhook {
        Webhook::start_with(
            &self.pki,
            &[
                "--split",
                "--receipts",
                "--policy",
                &self.policy,
                "--kubeconfig",
                &self.kubeconfig,
            ],
        )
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
        let deployment = workload(
            "Deployment",
            name,
            Some(replicas),
            "terminationGracePeriodSeconds: 0",
        );
        self.plane.must(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &deployment,
        );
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
        let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        for pod in self.plane.list("/api/v1/namespaces/default/pods?fieldSelector=status.phase%3DPending,spec.nodeName!%3D") {
            self.plane.call("PATCH", &format!("/api/v1/namespaces/default/pods/{}/status", text(&pod["metadata"]["name"])), &status);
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
