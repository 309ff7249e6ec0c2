//! Puts the objects of a live cluster into a snapshot. A list that is refused is done without, and is
//! reported as not judged.

use std::time::Instant;

use super::reader::SnapshotReader;
use super::stored_pod::Role;
use crate::cluster::{
    self, ApiError, CALL_TIMEOUT, Client, Detail, ListError, ListQuery, ListRetry, Method, address,
};
use crate::controller::UNFINISHED;
use crate::document::{Json, View};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::objects;
use crate::system::files::FileError;

/// Of ReplicaSets, this selects those that no Deployment has made.
pub const WITHOUT_REVISIONS: &str = "!pod-template-hash";

/// Which objects of a kind to list. An empty field takes them all.
#[derive(Clone, Copy, Default)]
pub struct Selection<'s> {
    pub namespace: &'s str,
    pub labels: &'s str,
    pub fields: &'s str,
}

/// A list that a command cannot do without.
pub struct Unlisted {
    pub kind: Kind,
    pub error: ListError<FileError>,
}

impl<'s> Selection<'s> {
    pub fn within(namespace: &'s str) -> Self {
        Self {
            namespace,
            ..Self::default()
        }
    }
}

impl SnapshotReader {
    pub fn list_classes(&mut self) {
        self.list_if_allowed(Kind::PriorityClass, "");
        self.list_if_allowed(Kind::RuntimeClass, "");
    }

    /// The nodes, and all that could make more.
    pub fn list_nodes(&mut self) {
        for kind in [Kind::Node].into_iter().chain(Kind::NODE_GROUPS) {
            self.list_if_allowed(kind, "");
        }
    }

    pub fn get_registrations(&mut self) {
        let Some(client) = self.snapshot.client() else {
            return;
        };
        for kind in Kind::REGISTRATIONS {
            if self.snapshot.hooks.contains_key(&kind) {
                continue;
            }
            match client.get(
                &address::of(kind, "", DEFAULT_NAME),
                Instant::now() + CALL_TIMEOUT,
            ) {
                Ok(Some(registration)) => self.add_object(kind, registration, Role::Background),
                Ok(None) => {}
                Err(error) => self.snapshot.leave_out(kind, &error.to_string()),
            }
        }
    }

    /// A kind that is refused is left out, and its pods are then judged by their receipts.
    pub fn list_workloads(&mut self, selection: Selection, role: Role) -> Result<(), Unlisted> {
        for kind in WorkloadKind::ALL.map(Kind::Workload) {
            let mut selection = selection;
            if kind != Kind::Workload(WorkloadKind::ReplicaSet)
                && selection.labels == WITHOUT_REVISIONS
            {
                selection.labels = "";
            }
            match self.list(kind, selection, role) {
                Err(Unlisted {
                    error:
                        ListError::Api(
                            error @ ApiError {
                                status: Some(403), ..
                            },
                        ),
                    ..
                }) => {
                    self.snapshot.leave_out(kind, &error.to_string());
                }
                listed => listed?,
            }
            // Even after a refusal, so that no owner is asked for by itself.
            if selection.labels.is_empty() && selection.fields.is_empty() {
                self.snapshot.cluster.objects.mark_whole(kind);
            }
        }
        Ok(())
    }

    /// The live workloads that the input's pods belong to, or that its manifests would replace.
    pub fn list_owners(&mut self) {
        let Some(namespace) = self.namespace_around_input() else {
            return;
        };
        if let Err(unlisted) = self.list_workloads(Selection::within(&namespace), Role::Background)
        {
            self.snapshot.leave_out(unlisted.kind, &unlisted.why());
        }
    }

    /// What controllers have said of the pods that they could not make.
    pub fn list_failures(&mut self, namespace: &str) {
        let selection = Selection {
            namespace,
            fields: "reason=FailedCreate",
            ..Selection::default()
        };
        if let Err(unlisted) = self.list(Kind::Event, selection, Role::Background) {
            self.snapshot.leave_out(Kind::Event, &unlisted.why());
        }
    }

    /// The pods that this field selector picks, for the room that they take.
    pub fn list_other_pods(&mut self, fields: &str) {
        let fields = [UNFINISHED, fields].join(",");
        let selection = Selection {
            fields: fields.trim_end_matches(','),
            ..Selection::default()
        };
        let Err(unlisted) = self.list(Kind::Pod, selection, Role::Background) else {
            return;
        };
        self.snapshot.leave_out(Kind::Pod, &unlisted.why());
        // A tenant may still read its own. If it may not, the refusal above says so already.
        for namespace in &self.snapshot.input_namespaces() {
            _ = self.list(
                Kind::Pod,
                Selection {
                    namespace,
                    ..selection
                },
                Role::Background,
            );
        }
    }

    /// Lists these kinds in the input's namespaces.
    pub fn list_around_input(&mut self, kinds: &[Kind]) {
        let Some(namespace) = self.namespace_around_input() else {
            return;
        };
        for kind in kinds {
            self.list_if_allowed(*kind, &namespace);
        }
    }

    /// All else that decides where the pods which have been read can run.
    pub fn list_surroundings(&mut self) {
        self.list_nodes();
        self.get_registrations();
        self.list_around_input(&[Kind::LimitRange, Kind::ResourceQuota]);
        // Whatever needs a namespace that is missing says so.
        if !self.snapshot.has_all(Kind::Namespace) {
            _ = self.list_all(Kind::Namespace);
        }
        if !self.snapshot.workloads.has_claims {
            return;
        }
        for kind in [Kind::Volume, Kind::StorageClass, Kind::CsiNode] {
            self.list_if_allowed(kind, "");
        }
        if !self.snapshot.storage.attach_limits.is_empty() {
            self.list_if_allowed(Kind::VolumeAttachment, "");
        }
        // Other namespaces' claims matter only for the volumes that they keep attached.
        if self
            .snapshot
            .storage
            .attach_limits
            .values()
            .all(Vec::is_empty)
        {
            self.list_around_input(&[Kind::Claim]);
        } else {
            self.list_if_allowed(Kind::Claim, "");
        }
    }

    /// Lists a kind that a command cannot do without.
    pub fn list_all(&mut self, kind: Kind) -> Result<(), Unlisted> {
        self.list(kind, Selection::default(), Role::Background)?;
        if self.snapshot.cluster.live.is_some() {
            self.snapshot.cluster.objects.mark_whole(kind);
        }
        Ok(())
    }

    /// With no live cluster it does nothing. A custom resource that the cluster does not have is an
    /// empty list.
    pub fn list(&mut self, kind: Kind, selection: Selection, role: Role) -> Result<(), Unlisted> {
        let Some(client) = self.snapshot.client() else {
            return Ok(());
        };
        let unlisted = |error| Unlisted { kind, error };
        let mut version = kind.api().api_version.to_owned();
        let is_custom =
            Kind::NODE_GROUPS.contains(&kind) || kind == Kind::Workload(WorkloadKind::Rollout);
        if is_custom {
            match preferred_version(&client, kind.group()) {
                Ok(Some(served)) => version = served,
                Ok(None) => return Ok(()),
                Err(error) => return Err(unlisted(error.into())),
            }
        }
        let query = ListQuery {
            path: &address::path(&version, selection.namespace, kind.api().plural, ""),
            labels: selection.labels,
            fields: selection.fields,
            detail: Detail::Whole,
            retry: ListRetry::Persistent,
        };
        self.role = role;
        self.listing = Some(kind);
        let listed = cluster::list(&client, query, |text| {
            objects::read_listed(text, kind, self)
        });
        self.listing = None;
        match listed {
            Ok(()) => _ = self.snapshot.given.insert(kind),
            Err(ListError::Api(ApiError {
                status: Some(404), ..
            })) if is_custom => {}
            Err(error) => return Err(unlisted(error)),
        }
        Ok(())
    }

    /// The input's one namespace, or an empty name for all if it has several. `None` with no input.
    fn namespace_around_input(&self) -> Option<String> {
        let mut namespaces = self.snapshot.input_namespaces();
        if namespaces.len() > 1 {
            return Some(String::new());
        }
        namespaces.pop_first()
    }

    /// Once, and not if files have given all of this kind.
    fn list_if_allowed(&mut self, kind: Kind, namespace: &str) {
        if self.snapshot.cluster.live.is_none() || self.snapshot.has_all(kind) {
            return;
        }
        match self.list(kind, Selection::within(namespace), Role::Background) {
            Ok(()) => self.snapshot.cluster.objects.mark_whole(kind),
            Err(unlisted) => self.snapshot.leave_out(kind, &unlisted.why()),
        }
    }
}

impl Unlisted {
    fn why(&self) -> String {
        match &self.error {
            ListError::Api(error) => error.to_string(),
            ListError::Item(error) => error.to_string(),
        }
    }
}

/// The version in which the cluster serves an API group. `None` if it is not installed.
fn preferred_version(client: &Client, group: &str) -> Result<Option<String>, ApiError> {
    let reply = client.request(
        Method::Get,
        &format!("/apis/{group}"),
        &Json::Null,
        Instant::now() + CALL_TIMEOUT,
    );
    match reply {
        Ok(text) => {
            let group = View::Whole.read(&text).ok();
            Ok(group.map(|it| it.get("preferredVersion").text("groupVersion").to_owned()))
        }
        Err(ApiError {
            status: Some(404), ..
        }) => Ok(None),
        Err(error) => Err(error),
    }
}
