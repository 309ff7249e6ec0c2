//! A small cluster, written in a line or two.

use serde_json::{Value, json};

use crate::support::*;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// Every patch is the inside of a YAML map, which is merged into a plain object. All is in the namespace `shop`.
#[derive(Clone)]
pub struct Sketch(pub Vec<Value>);

pub fn merged(mut object: Value, patch: &str) -> Value {
    let patch = patch.replace("HOST", HOST).replace("ZONE", ZONE);
    let patch = patch.replace("REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution");
    let patch = patch.replace(
        "PREFERRED",
        "preferredDuringSchedulingIgnoredDuringExecution",
    );
    json_patch::merge(&mut object, &yaml(&format!("{{{patch}}}")));
    object
}

/// The spec of a pod with one container.
pub fn asks(requests: &str) -> String {
    format!("containers: [{{name: a, image: a, resources: {{requests: {{{requests}}}}}}}]")
}

pub fn new_pod(patch: &str) -> Value {
    let metadata = json!({"name": "new", "namespace": "shop", "labels": {"app": "web"}});
    merged(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}}),
        patch,
    )
}

pub fn manifest(kind: &str, name: &str, replicas: usize, pod_spec: &str, patch: &str) -> Value {
    let mut object = control_plane::workload(kind, name, Some(replicas), "");
    let spec = &mut object["spec"]["template"]["spec"];
    *spec = merged(spec.take(), pod_spec);
    object["metadata"]["namespace"] = "shop".into();
    if kind == "Job" {
        object = merged(
            object,
            &format!("apiVersion: batch/v1, spec: {{replicas: null, parallelism: {replicas}}}"),
        );
    }
    merged(object, patch)
}

impl Sketch {
    /// Nodes of 4 CPUs and 8 GiB. Each is in the zone that its name begins with.
    pub fn of(nodes: &str) -> Self {
        let mut objects = vec![stored::namespace("shop")];
        for name in nodes.split(' ') {
            let patch = format!(
                "metadata: {{labels: {{ZONE: {}}}}}, status: {{allocatable: {{memory: 8Gi}}}}",
                &name[..1]
            );
            objects.push(merged(stored::node(name, 4), &patch));
        }
        Self(objects)
    }

    pub fn edit(mut self, name: &str, patch: &str) -> Self {
        let object = self
            .0
            .iter_mut()
            .find(|it| it["metadata"]["name"] == name)
            .unwrap();
        *object = merged(object.take(), patch);
        self
    }

    pub fn with(mut self, api_version: &str, kind: &str, name: &str, patch: &str) -> Self {
        let metadata = json!({"name": name, "namespace": "shop", "uid": name});
        self.0.push(merged(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
            patch,
        ));
        self
    }

    /// A Deployment.
    pub fn running(self, name: &str, nodes: &str, pod_spec: &str) -> Self {
        self.owned("Deployment", name, nodes, pod_spec, "")
    }

    /// A workload with a ready pod on each of `nodes`. They are named by their number, as in `web-0`.
    pub fn owned(
        mut self,
        kind: &str,
        name: &str,
        nodes: &str,
        pod_spec: &str,
        patch: &str,
    ) -> Self {
        let nodes: Vec<&str> = nodes.split_whitespace().collect();
        let mut object = manifest(kind, name, nodes.len(), pod_spec, patch);
        object["metadata"]["uid"] = name.into();
        let mut owner = json!({"apiVersion": object["apiVersion"], "kind": kind, "name": name, "uid": name, "controller": true});
        let mut template = object["spec"]["template"].clone();
        if kind == "Deployment" {
            (owner["kind"], owner["name"]) = ("ReplicaSet".into(), format!("{name}-h").into());
            template["metadata"]["labels"]["pod-template-hash"] = "h".into();
        }
        template["metadata"]["ownerReferences"] = json!([owner]);
        for (number, node) in nodes.iter().enumerate() {
            let patch = format!(
                "apiVersion: v1, kind: Pod, metadata: {{name: {name}-{number}, namespace: shop, uid: {name}-{number}}}, spec: {{nodeName: {node}}}, \
                 status: {{phase: Running, conditions: [{{type: Ready, status: 'True'}}]}}"
            );
            self.0.push(merged(template.clone(), &patch));
        }
        self.0.push(object);
        self
    }

    pub fn unready(self, pod: &str) -> Self {
        self.edit(
            pod,
            "status: {conditions: [{type: Ready, status: 'False'}]}",
        )
    }

    pub fn budget(self, app: &str, spec: &str) -> Self {
        let name = format!("budget-{}", self.0.len());
        self.with(
            "policy/v1",
            "PodDisruptionBudget",
            &name,
            &format!("spec: {{selector: {{matchLabels: {{app: {app}}}}}, {spec}}}"),
        )
    }

    /// With the cluster as the input.
    pub fn ask(&self, arguments: &str) -> Output {
        podberth(arguments.split(' ').chain(["-"]), self.text())
    }

    /// With the cluster beside a manifest.
    pub fn ask_about(&self, arguments: &str, manifest: &Value) -> Output {
        let scratch = Scratch::new();
        let objects = scratch.write("cluster.json", self.text());
        podberth(
            arguments.split(' ').chain(["--objects", &objects, "-"]),
            manifest.to_string(),
        )
    }

    pub fn explain(&self, pod: &Value) -> Value {
        self.ask_about("explain -ojson", pod).json()["pods"][0].take()
    }

    fn text(&self) -> String {
        stored::list(&self.0) + r#"{"kind": "PodList", "apiVersion": "v1", "items": []}"#
    }
}

/// Each workload's trouble, as in `web: 2 noRoom room`. It is empty if there is none.
pub fn troubles(report: &Value) -> String {
    let mut found = Vec::new();
    for row in items(&report["workloads"]) {
        let (name, outcome) = (text(&row["name"]), text(&row["outcome"]));
        let cause = row["cause"].as_str().unwrap_or("-");
        if ["denied", "noNode"].contains(&outcome) {
            found.push(format!("{name}: {} {outcome} {cause}", row["pods"]));
        }
        for field in ["noRoom", "atRisk"].into_iter().filter(|it| row[it] != 0) {
            found.push(format!("{name}: {} {field} {cause}", row[field]));
        }
        if row["preempts"] != 0 {
            found.push(format!("{name}: preempts {}", words(&row["victims"])));
        }
        if row["stalls"].is_string() {
            found.push(format!("{name}: stalls"));
        }
    }
    found.extend(
        items(&report["notJudged"])
            .iter()
            .map(|it| format!("not judged: {}", text(&it["object"]))),
    );
    found.join("; ")
}

/// A list of strings, or of objects that have a name.
pub fn words(list: &Value) -> String {
    Vec::from_iter(
        items(list)
            .iter()
            .map(|it| it.as_str().unwrap_or_else(|| text(&it["name"]))),
    )
    .join(" ")
}

/// Tries every case, and then fails with all that are wrong.
#[track_caller]
pub fn check<Case>(
    cases: impl IntoIterator<Item = (&'static str, Case, &'static str)>,
    answer: impl Fn(Case) -> String,
) {
    let mut wrong = Vec::new();
    for (name, case, wanted) in cases {
        let found = answer(case);
        if found != wanted {
            wrong.push(format!("{name}: {found:?}, and not {wanted:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
