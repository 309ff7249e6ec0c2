//! A real etcd and kube-apiserver on loopback, and on request the controller manager and the scheduler.
//!
//! There is no kubelet: Nodes are plain objects, and pods are bound but never run. Service addresses are on
//! loopback too, so a webhook that listens on its Service's address is reached through that Service.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::wire::{Client, Message, Wire};
use super::{
    Output, Process, Scratch, eventually, free_address, items, kubeconfig, read, run, text, until,
};

const KUBERNETES: &str = "1.34.3";
const PROGRAMS: [&str; 5] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
];
const CONTROLLERS: &str =
    "--controllers deployment,replicaset,statefulset,daemonset,job,resourcequota,disruption";
const TOKEN: &str = "administrator-token";

pub struct ControlPlane {
    controllers: Vec<Process>,
    etcd: Option<Process>,
    api_server: Option<Process>,
    api_server_flags: String,
    /// Of Kubernetes' own programs, if it is not the usual one.
    old_version: Option<String>,
    pub client: Client,
    pub kubeconfig: String,
    pub ca_path: String,
    pub scratch: Scratch,
}

pub fn cache() -> PathBuf {
    std::env::var_os("XDG_CACHE_HOME").map_or_else(
        || std::env::home_dir().unwrap().join(".cache"),
        PathBuf::from,
    )
}

fn prefix() -> PathBuf {
    cache().join(format!("kubernetes-{KUBERNETES}"))
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let (assets, path) = (
        std::env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from),
        std::env::var_os("PATH").unwrap(),
    );
    let directories = assets
        .into_iter()
        .chain(std::env::split_paths(&path))
        .chain([prefix().join("bin")]);
    directories
        .map(|directory| directory.join(name))
        .find(|program| program.is_file())
}

pub fn install(prefix: &std::path::Path, packages: &[&str]) -> Result<(), String> {
    let output = Command::new("micromamba")
        .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
        .arg(prefix)
        .args(packages)
        .output();
    let output = output.map_err(|error| format!("micromamba cannot be run: {error}"))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(format!(
            "micromamba failed: {}",
            String::from_utf8_lossy(&output.stderr)
        ))
    }
}

/// From PATH, or else from this package of conda-forge's. `None` if the test has to be skipped.
pub fn tool(name: &str, package: &str) -> Option<PathBuf> {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (_turn, prefix) = (TURN.lock(), cache().join(format!("podberth-{name}")));
    let program = find_program(name).unwrap_or(prefix.join("bin").join(name));
    if !program.exists()
        && let Err(why) = install(&prefix, &[package])
    {
        skip(&format!("{name} is not in PATH, and {why}"));
        return None;
    }
    Some(program)
}

/// From conda-forge. `None` if the test has to be skipped.
fn old_program(name: &str, version: &str) -> Option<PathBuf> {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    let prefix = cache().join(format!("kubernetes-{version}"));
    let program = prefix.join("bin").join(name);
    if !program.exists()
        && let Err(why) = install(&prefix, &[&format!("kubernetes-server={version}")])
    {
        skip(&format!("there is no Kubernetes {version}, and {why}"));
        return None;
    }
    Some(program)
}

/// Whether the tests run on this minor version or a later one. If not, it says that this one is skipped.
pub fn runs_at_least(minor: u32) -> bool {
    let version = std::env::var("PODBERTH_KUBERNETES").unwrap_or(KUBERNETES.to_owned());
    let is_recent = version.split('.').nth(1).unwrap().parse::<u32>().unwrap() >= minor;
    if !is_recent {
        record_skip(&format!("it needs Kubernetes 1.{minor}"));
    }
    is_recent
}

/// For a test that lacks a program or a right. Under CI=true it fails.
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    record_skip(why);
}

/// The test harness would count the test as passed. So it fails, unless `hack/test` is there to count it as skipped.
fn record_skip(why: &str) {
    let Some(list) = std::env::var_os("PODBERTH_SKIPPED") else {
        panic!("this test cannot run, and `make test` would skip it: {why}");
    };
    let test = std::thread::current();
    let line = format!("{} {}\n", test.name().unwrap(), why.replace('\n', " "));
    let mut list = std::fs::File::options().append(true).open(list).unwrap();
    list.write_all(line.as_bytes()).unwrap();
}

fn are_programs_there() -> bool {
    static FOUND: OnceLock<Result<(), String>> = OnceLock::new();
    let found = FOUND.get_or_init(|| {
        let Some(missing) = PROGRAMS
            .into_iter()
            .find(|name| find_program(name).is_none())
        else {
            return Ok(());
        };
        install(
            &prefix(),
            &[
                &format!("kubernetes-server={KUBERNETES}"),
                &format!("kubernetes-client={KUBERNETES}"),
                &format!("kubernetes-node={KUBERNETES}"),
                "etcd",
            ],
        )
        .map_err(|why| format!("{missing} is not in KUBEBUILDER_ASSETS or PATH, and {why}"))
    });
    found.as_ref().map_err(|why| skip(why)).is_ok()
}

impl ControlPlane {
    /// `None` if the test has to be skipped.
    pub fn start() -> Option<Self> {
        Self::start_with(&[])
    }

    /// PODBERTH_KUBERNETES names another version than the usual one.
    pub fn start_with(flags: &[&str]) -> Option<Self> {
        Self::start_version(std::env::var("PODBERTH_KUBERNETES").ok(), flags)
    }

    pub fn start_version(old_version: Option<String>, flags: &[&str]) -> Option<Self> {
        are_programs_there().then_some(())?;
        if let Some(version) = &old_version {
            old_program("kube-apiserver", version)?;
        }
        let scratch = Scratch::new();
        let [ca_path, certificate, key] = scratch.certificates("pki");
        let [etcd, peer, address] = [(); 3].map(|()| free_address());
        let cluster =
            json!({"server": format!("https://{address}"), "certificate-authority": ca_path});
        let kubeconfig =
            scratch.write("kubeconfig", kubeconfig(&cluster, &json!({"token": TOKEN})));
        let tokens = scratch.write(
            "tokens.csv",
            format!("{TOKEN},admin,admin,system:masters\n"),
        );
        // With no controller to make service accounts, no pod would be admitted.
        let has_accounts = flags.iter().any(|it| it.ends_with("ServiceAccount"));
        let disabled = if has_accounts { "" } else { "ServiceAccount," };
        let api_server_flags = format!(
            "--etcd-servers http://{etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {} \
             --endpoint-reconciler-type none --service-cluster-ip-range 127.77.0.0/24 --tls-cert-file {certificate} \
             --tls-private-key-file {key} --token-auth-file {tokens} --authorization-mode RBAC \
             --service-account-issuer https://kubernetes.default.svc --service-account-key-file {certificate} \
             --service-account-signing-key-file {key} --disable-admission-plugins {disabled}TaintNodesByCondition {}",
            address.rsplit(':').next().unwrap(),
            flags.join(" "),
        );
        let client = Client::new(&address, &read(&ca_path), None);
        let mut plane = Self {
            controllers: Vec::new(),
            etcd: None,
            api_server: None,
            api_server_flags,
            old_version,
            client,
            kubeconfig,
            ca_path,
            scratch,
        };
        plane.etcd = Some(plane.spawn("etcd", &format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls http://{etcd} --advertise-client-urls http://{etcd} \
             --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer} --initial-cluster default=http://{peer}"
        )));
        plane.start_api_server();
        Some(plane)
    }

    pub fn start_api_server(&mut self) {
        let mut process = self.spawn("kube-apiserver", &self.api_server_flags);
        for path in [
            "/readyz",
            "/api/v1/namespaces/default",
            "/api/v1/namespaces/kube-system",
        ] {
            until("the API server is ready", || {
                assert!(
                    process.0.try_wait().unwrap().is_none(),
                    "{}",
                    read(&self.scratch.path("kube-apiserver.log"))
                );
                let reply = self
                    .client
                    .connect()
                    .and_then(|mut wire| call(&mut wire, "GET", path, &Value::Null));
                reply.is_ok_and(|reply| reply.status() == 200)
            });
        }
        self.api_server = Some(process);
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn with_controllers(self) -> Self {
        self.with_controllers_at(200)
    }

    /// With so many requests a second. Kubernetes' own default for a controller is 20.
    pub fn with_controllers_at(self, rate: usize) -> Self {
        self.with("kube-controller-manager", rate, CONTROLLERS)
            .with("kube-scheduler", rate, "")
    }

    /// A node stays ready with no heartbeat, until a test says that it is not.
    pub fn with_node_controllers(self) -> Self {
        let flags = format!(
            "{CONTROLLERS},serviceaccount,nodelifecycle,taint-eviction-controller --node-monitor-grace-period 1h \
             --node-startup-grace-period 1h --node-monitor-period 1s --node-eviction-rate 100 \
             --resource-quota-sync-period 5s"
        );
        self.with("kube-controller-manager", 200, &flags)
            .with_scheduler_at(200)
    }

    /// With the feature gates that the API server has been given.
    pub fn with_device_controllers(self, gates: &str) -> Self {
        let flags = format!("{CONTROLLERS},resourceclaim-controller {gates}");
        self.with("kube-controller-manager", 200, &flags)
            .with("kube-scheduler", 200, gates)
    }

    pub fn with_scheduler_at(self, rate: usize) -> Self {
        self.with("kube-scheduler", rate, "")
    }

    fn with(mut self, program: &str, rate: usize, flags: &str) -> Self {
        let flags = format!(
            "--kubeconfig kubeconfig --secure-port 0 --leader-elect=false --kube-api-qps {rate} --kube-api-burst {} {flags}",
            2 * rate
        );
        self.controllers.push(self.spawn(program, &flags));
        self
    }

    pub fn stop_controllers(&mut self) {
        self.controllers.clear();
    }

    fn spawn(&self, program: &str, arguments: &str) -> Process {
        let path = match &self.old_version {
            Some(version) if program != "etcd" => old_program(program, version),
            Some(_) | None => find_program(program),
        };
        let mut command = Command::new(path.unwrap());
        command
            .args(arguments.split_whitespace())
            .current_dir(self.scratch.path(""));
        Process::logging_to(&self.scratch.path(&format!("{program}.log")), &mut command)
    }

    pub fn kubectl(&self, arguments: &str, stdin: &str) -> Output {
        let mut command = Command::new(find_program("kubectl").unwrap());
        command.args([
            "--kubeconfig",
            &self.kubeconfig,
            "--cache-dir",
            &self.scratch.path("cache"),
        ]);
        run(command.args(arguments.split_whitespace()), stdin)
    }

    /// `None` if the test has to be skipped.
    pub fn helm(&self, arguments: &str) -> Option<Output> {
        let mut command = Command::new(tool("helm", "kubernetes-helm")?);
        command.env("KUBECONFIG", &self.kubeconfig);
        command.env("KUBECACHEDIR", self.scratch.path("cache"));
        Some(run(command.args(arguments.split_whitespace()), ""))
    }

    /// Copies a folder into the scratch folder, in the place of any that has this name.
    pub fn copy(&self, from: &str, name: &str) -> String {
        let to = self.scratch.path(name);
        _ = std::fs::remove_dir_all(&to);
        run(Command::new("cp").args(["-r", from, &to]), "").success();
        to
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.kubectl("apply -f -", manifests).success();
    }

    /// The shipped manifests with these components.
    pub fn render(&self, components: &[&str]) -> Vec<Value> {
        self.render_overlay(components, json!({}))
    }

    /// The same, with more fields for the overlay.
    pub fn render_overlay(&self, components: &[&str], mut overlay: Value) -> Vec<Value> {
        run(
            Command::new("cp").args(["-r", "manifests", &self.scratch.path("")]),
            "",
        )
        .success();
        overlay["resources"] = json!(["../manifests"]);
        overlay["components"] = components
            .iter()
            .map(|name| format!("../manifests/components/{name}"))
            .collect();
        self.scratch
            .write("overlay/kustomization.yaml", overlay.to_string());
        super::yaml_documents(
            &self
                .kubectl(&format!("kustomize {}", self.scratch.path("overlay")), "")
                .success(),
        )
    }

    /// As the administrator. A PATCH is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Message {
        call(&mut self.client.connect().unwrap(), method, path, body).unwrap()
    }

    #[track_caller]
    pub fn must(&self, method: &str, path: &str, body: &Value) -> Value {
        let reply = self.call(method, path, body);
        assert!(reply.status() < 300, "{method} {path}: {}", reply.body);
        reply.json()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, &Value::Null)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path)["items"]).to_vec()
    }

    /// `metadata` is its labels and annotations.
    pub fn namespace(&self, name: &str, mut metadata: Value) {
        metadata["name"] = name.into();
        self.must("POST", "/api/v1/namespaces", &json!({"metadata": metadata}));
    }

    pub fn node(&self, name: &str, labels: &Value, spec: &Value) {
        let room = json!({"cpu": "100", "memory": "100Gi", "pods": "500"});
        let status = json!({"capacity": room, "allocatable": room});
        self.must(
            "POST",
            "/api/v1/nodes",
            &json!({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}),
        );
    }

    /// Makes the pod ready if it has just been bound, so that a rollout goes on.
    pub fn play_kubelet(&self, pod: &Value) {
        if pod["spec"]["nodeName"].is_string() && pod["status"]["phase"] == "Pending" {
            let [namespace, name] =
                ["namespace", "name"].map(|field| text(&pod["metadata"][field]));
            let now = run(Command::new("date").args(["-u", "+%FT%TZ"]), "").success();
            let ready =
                json!({"type": "Ready", "status": "True", "lastTransitionTime": now.trim()});
            let status = json!({"phase": "Running", "conditions": [ready]});
            self.call(
                "PATCH",
                &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"),
                &json!({"status": status}),
            );
        }
    }

    /// The pod as it would be stored, or why it is refused.
    pub fn dry_run(&self, namespace: &str, pod: &Value) -> Result<Value, String> {
        let reply = self.call(
            "POST",
            &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
            pod,
        );
        if reply.status() == 201 {
            Ok(reply.json())
        } else {
            Err(text(&reply.json()["message"]).to_owned())
        }
    }

    /// The namespace's pods, once there are `count` and the scheduler has judged each.
    pub fn scheduled(&self, namespace: &str, count: usize) -> Vec<Value> {
        eventually(
            &format!("{count} pods in {namespace} are scheduled"),
            || {
                let pods = self.list(&format!("/api/v1/namespaces/{namespace}/pods"));
                (pods.len() == count
                    && pods
                        .iter()
                        .all(|pod| !items(&pod["status"]["conditions"]).is_empty()))
                .then_some(pods)
            },
        )
    }

    /// Applies podberth's shipped RBAC, with these components, and gives a kubeconfig for its service account.
    pub fn service_account(&self, components: &[&str]) -> String {
        let components: String = components
            .iter()
            .map(|name| format!(" -f manifests/components/{name}/rbac.yaml"))
            .collect();
        self.kubectl(
            &format!("apply -f manifests/namespace.yaml -f manifests/rbac.yaml{components}"),
            "",
        )
        .success();
        let cluster = json!({"server": format!("https://{}", self.client.address), "certificate-authority": self.ca_path});
        self.scratch.write(
            "podberth.kubeconfig",
            kubeconfig(
                &cluster,
                &json!({"tokenFile": self.scratch.write("token", self.token())}),
            ),
        )
    }

    pub fn token(&self) -> String {
        self.kubectl("create token podberth -n podberth", "")
            .success()
    }

    /// Applies rendered registrations, pointed at this address.
    pub fn register_as_shipped(&self, objects: &[Value], address: &str, ca: &str) {
        for mut object in objects
            .iter()
            .filter(|it| text(&it["kind"]).ends_with("WebhookConfiguration"))
            .cloned()
        {
            for hook in object["webhooks"].as_array_mut().unwrap() {
                let url = format!(
                    "https://{address}{}",
                    text(&hook["clientConfig"]["service"]["path"])
                );
                hook["clientConfig"] = json!({"url": url, "caBundle": STANDARD.encode(ca)});
            }
            self.apply(&object.to_string());
        }
    }

    /// Registers both endpoints at this address, failing closed, and waits until the API server calls them.
    pub fn register(&self, address: &str, ca: &str) {
        let registration = |kind: &str, path: &str, resources: &[&str]| {
            let config =
                json!({"url": format!("https://{address}{path}"), "caBundle": STANDARD.encode(ca)});
            let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources});
            let mut hook = json!({"name": "test.podberth.svc", "admissionReviewVersions": ["v1"], "clientConfig": config, "rules": [rule], "sideEffects": "NoneOnDryRun"});
            if kind == "Mutating" {
                hook["reinvocationPolicy"] = "IfNeeded".into();
            }
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"), "metadata": {"name": "podberth"}, "webhooks": [hook]})
        };
        self.apply(
            &registration(
                "Validating",
                "/validate",
                &[
                    "pods",
                    "pods/ephemeralcontainers",
                    "pods/resize",
                    "namespaces",
                    "namespaces/status",
                ],
            )
            .to_string(),
        );
        self.apply(&registration("Mutating", "/mutate", &["pods"]).to_string());
        self.await_webhook();
    }

    pub fn await_webhook(&self) {
        until("the API server calls the webhook", || {
            _ = self.dry_run("default", &super::pod("probe", ""));
            let metrics = self.call("GET", "/metrics", &Value::Null).body;
            metrics.lines().any(|line| {
                line.starts_with("apiserver_admission_webhook_request_total")
                    && line.contains("type=\"admit\"")
            })
        });
    }
}

pub fn call(wire: &mut Wire, method: &str, path: &str, body: &Value) -> std::io::Result<Message> {
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    let content_type = if method == "PATCH" {
        "application/merge-patch+json"
    } else {
        "application/json"
    };
    let head = format!(
        "Host: test\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: {content_type}\r\nContent-Length: {}",
        body.len()
    );
    wire.send(format!("{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}"))
        .and_then(|()| wire.receive())
}

/// `pod` is the inside of the template's spec, in YAML.
pub fn workload(kind: &str, name: &str, replicas: Option<usize>, pod: &str) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": super::pod(name, pod)["spec"]});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}})
}
