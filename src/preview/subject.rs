//! From a manifest or a stored object to the pod that a webhook would see.

use crate::cluster::objects::Objects;
use crate::document::view::View::{self, Only, Text};
use crate::document::{Json, Node, Problem};
use crate::kube::meta::{METADATA, OBJECT};
use crate::kube::owner::{OwnerReference, Workload};
use crate::kube::pod::{POD, Pod, SPEC};
use crate::kube::selector::Tags;

/// Stands for the hashes and suffixes that a controller would make up.
const MADE_UP: &str = "0000000000";
const TEMPLATE_HASH: &str = "pod-template-hash";

pub static STORED_POD: View = Only(&[
    ("kind", Text),
    ("metadata", METADATA),
    ("spec", SPEC),
    ("status", Only(&[("phase", Text)])),
]);

pub struct Subject {
    /// The workload's kind and name. For a stored pod, its owner's.
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub replicas: usize,
    /// As its controller would send it, before the API server's defaults.
    pub pod: Json<'static>,
    /// The pod or template as written.
    pub written: Json<'static>,
    /// Where that stands in the object. Empty for a pod.
    pub template_path: &'static [&'static str],
    /// Whether the object came out of a cluster. A pod has then been through admission.
    pub is_stored: bool,
    pub is_finished: bool,
    /// The node that the scheduler chose for a stored pod.
    pub bound_to: Option<String>,
    /// The objects that would stand between the pod and the workload, and the workload.
    owners: Vec<Json<'static>>,
}

/// Where an object of this kind keeps its pod, if it has one.
fn template_path(node: &Node, kind: &str) -> Option<&'static [&'static str]> {
    let api_version = node.get("apiVersion").text();
    match Workload::named(kind).filter(|workload| workload.is_in(api_version)) {
        Some(_) if kind == "CronJob" => Some(&["spec", "jobTemplate", "spec", "template"]),
        // A Rollout may borrow its template from a Deployment.
        Some(_) if kind == "Rollout" && node.get("spec").find("template").is_none() => None,
        Some(_) => Some(&["spec", "template"]),
        None => (kind == "Pod" && matches!(api_version, "v1" | "")).then_some(&[]),
    }
}

impl Subject {
    /// `None` for an object with no pod in it. `namespace` is for one that names none.
    pub fn of(node: &Node, kind: &str, namespace: &str) -> Result<Option<Self>, Problem> {
        let Some(path) = template_path(node, kind) else {
            return Ok(None);
        };
        let template = path.iter().fold(node, |parent, key| parent.get(key));
        if !template.get("spec").is_map() {
            return Err(node.problem(format!(
                "this {kind} has no {}",
                [path, &["spec"]].concat().join(".")
            )));
        }
        let written = POD.convert(template)?;
        if path.is_empty() {
            return Ok(Some(Self {
                written: written.clone(),
                ..Self::of_pod(written, namespace)
            }));
        }
        let mut workload = OBJECT.convert(node)?;
        workload.set("kind", kind.to_owned().into());
        Ok(Some(Self::of_workload(workload, written, path, namespace)))
    }

    /// Leaves `written` null, which spares a survey one copy of every pod.
    pub fn of_pod(mut pod: Json<'static>, namespace: &str) -> Self {
        let namespace = settle_namespace(&mut pod, namespace);
        let phase = pod.take("status").text("phase").to_owned();
        let is_stored = !phase.is_empty()
            || ["uid", "resourceVersion", "creationTimestamp"]
                .iter()
                .any(|field| !pod.get("metadata").text(field).is_empty());
        let bound_to = Pod(&pod)
            .node_name()
            .filter(|_| is_stored && !Pod(&pod).claims_to_be_mirror())
            .map(str::to_owned);
        if let Some(spec) = pod.get_mut("spec").filter(|_| bound_to.is_some()) {
            spec.take("nodeName");
        }
        if is_stored {
            super::defaults::unfold_label_keys(&mut pod);
        }
        let references = OwnerReference::all_of(&pod);
        let owner = OwnerReference::managing(&references).filter(|owner| owner.kind != "Node");
        // A ReplicaSet is named after its Deployment and its template's hash.
        let deployment = owner
            .filter(|owner| owner.kind == "ReplicaSet")
            .and_then(|owner| {
                owner
                    .name
                    .strip_suffix(Pod(&pod).tag(Tags::Labels, TEMPLATE_HASH)?)?
                    .strip_suffix('-')
            });
        let (kind, name) = match (deployment, owner) {
            (Some(name), _) => ("Deployment", name),
            (None, Some(owner)) => (&*owner.kind, &*owner.name),
            (None, None) => ("Pod", Pod(&pod).name()),
        };
        let owners = deployment.zip(owner).map(|(deployment, replica_set)| {
            vec![
                owned_object(
                    "ReplicaSet",
                    &replica_set.name,
                    &namespace,
                    Some(("Deployment", deployment)),
                ),
                owned_object("Deployment", deployment, &namespace, None),
            ]
        });
        let (kind, name, is_finished) = (
            kind.to_owned(),
            name.to_owned(),
            matches!(&*phase, "Succeeded" | "Failed"),
        );
        let owners = owners.unwrap_or_default();
        Self {
            kind,
            name,
            namespace,
            replicas: 1,
            pod,
            written: Json::Null,
            template_path: &[],
            is_stored,
            is_finished,
            bound_to,
            owners,
        }
    }

    fn of_workload(
        mut workload: Json<'static>,
        written: Json<'static>,
        path: &'static [&'static str],
        namespace: &str,
    ) -> Self {
        let namespace = settle_namespace(&mut workload, namespace);
        let (kind, name) = (
            workload.text("kind").to_owned(),
            Pod(&workload).name().to_owned(),
        );
        let middle = match &*kind {
            "Deployment" | "Rollout" => Some("ReplicaSet"),
            "CronJob" => Some("Job"),
            _ => None,
        };
        let (owner_kind, owner_name) = middle.map_or((&*kind, name.clone()), |middle| {
            (middle, format!("{name}-{MADE_UP}"))
        });
        let mut pod = owned_object("Pod", "", &namespace, Some((owner_kind, &owner_name)));
        pod.set("spec", written.get("spec").clone());
        for field in ["labels", "annotations"] {
            pod.set_at(
                &["metadata", field],
                written.get("metadata").get(field).clone(),
            );
        }
        add_what_the_controller_adds(&mut pod, &workload, owner_kind, &owner_name);
        let count = ["replicas", "parallelism"]
            .iter()
            .find_map(|field| workload.get("spec").get(field).as_i64());
        let is_stored = !workload.get("metadata").text("uid").is_empty();
        let between = middle
            .map(|middle| owned_object(middle, &owner_name, &namespace, Some((&kind, &name))));
        workload.set_at(&["metadata", "name"], name.clone().into());
        Self {
            replicas: count
                .and_then(|count| usize::try_from(count).ok())
                .unwrap_or(1),
            owners: between.into_iter().chain([workload]).collect(),
            template_path: path,
            is_finished: false,
            bound_to: None,
            kind,
            name,
            namespace,
            pod,
            written,
            is_stored,
        }
    }

    /// A manifest's workload is newer than any copy. A stored pod's owners are only a guess from its name.
    pub fn add_owners(&self, objects: &mut Objects, is_live: bool) {
        for owner in &self.owners {
            let (kind, name) = (owner.text("kind"), owner.get("metadata").text("name"));
            if !self.template_path.is_empty()
                || (!is_live && objects.meta(kind, &self.namespace, name).is_none())
            {
                objects.add(kind, owner.clone());
            }
        }
    }

    pub fn is_stored_pod(&self) -> bool {
        self.is_stored && self.template_path.is_empty()
    }

    /// Who would create this pod of the subject's.
    pub fn creator(&self, pod: Pod) -> (String, &'static [&'static str]) {
        match pod.owner_kinds().next() {
            Some("Node") if self.is_stored => (
                format!("system:node:{}", pod.node_name().unwrap_or_default()),
                &["system:nodes"],
            ),
            Some(kind) if Workload::named(kind).is_some() => {
                let controller = match kind {
                    "DaemonSet" => "daemon-set".to_owned(),
                    "ReplicationController" => "replication".to_owned(),
                    other => other.to_lowercase(),
                };
                let groups = &[
                    "system:serviceaccounts",
                    "system:serviceaccounts:kube-system",
                ];
                (
                    format!("system:serviceaccount:kube-system:{controller}-controller"),
                    groups,
                )
            }
            _ => ("someone".to_owned(), &[]),
        }
    }

    pub fn title(&self) -> String {
        let (kind, name) = if self.template_path.is_empty() {
            ("Pod", Pod(&self.pod).name())
        } else {
            (&*self.kind, &*self.name)
        };
        format!("{kind} {}/{name}", self.namespace)
    }
}

fn settle_namespace(object: &mut Json<'static>, default: &str) -> String {
    let namespace = Some(object.get("metadata").text("namespace"))
        .filter(|own| !own.is_empty())
        .unwrap_or(default)
        .to_owned();
    object.set_at(&["metadata", "namespace"], namespace.clone().into());
    namespace
}

fn owned_object(
    kind: &str,
    name: &str,
    namespace: &str,
    owner: Option<(&str, &str)>,
) -> Json<'static> {
    let reference = owner.map(|(kind, name)| {
        let api_version = Workload::named(kind).map(|workload| workload.api_version);
        Json::object([
            ("apiVersion", api_version.into()),
            ("kind", kind.into()),
            ("name", name.into()),
            ("controller", true.into()),
        ])
    });
    let metadata = Json::object([
        ("name", name.into()),
        ("namespace", namespace.into()),
        ("ownerReferences", Json::array(reference)),
    ]);
    Json::object([("kind", kind.into()), ("metadata", metadata)]).owned()
}

fn add_what_the_controller_adds(
    pod: &mut Json<'static>,
    workload: &Json,
    owner_kind: &str,
    owner_name: &str,
) {
    let first = format!("{owner_name}-0");
    let labels: &[(&'static str, &str)] = match owner_kind {
        "ReplicaSet" if workload.text("kind") == "Deployment" => &[(TEMPLATE_HASH, MADE_UP)],
        "Job" => &[
            ("job-name", owner_name),
            ("batch.kubernetes.io/job-name", owner_name),
        ],
        "DaemonSet" => &[("controller-revision-hash", MADE_UP)],
        "StatefulSet" => &[
            ("controller-revision-hash", MADE_UP),
            ("statefulset.kubernetes.io/pod-name", &first),
            ("apps.kubernetes.io/pod-index", "0"),
        ],
        _ => &[],
    };
    for (key, value) in labels {
        pod.set_at(&["metadata", "labels", key], (*value).to_owned().into());
    }
    match owner_kind {
        "StatefulSet" => pod.set_at(&["metadata", "name"], first.clone().into()),
        _ => pod.set_at(
            &["metadata", "generateName"],
            format!("{owner_name}-").into(),
        ),
    }
    if !workload
        .at(&["spec", "volumeClaimTemplates"])
        .items()
        .is_empty()
    {
        super::defaults::add_volume(pod, "persistentVolumeClaim");
    }
    if owner_kind == "DaemonSet" {
        super::defaults::add_daemon_defaults(pod);
    }
}
