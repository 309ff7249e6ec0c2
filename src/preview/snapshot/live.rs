//! Puts the objects of a live cluster into a snapshot. A list that is forbidden is done without, and is
//! reported as not judged. Any other failure ends the command, since a part of a list is worse than none.

use super::reader::SnapshotReader;
use super::stored_pod::Role;
use crate::cluster::retry::ListError;
use crate::cluster::{ApiError, Client, Detail, ListQuery, PageSize, address};
use crate::controller::pods::UNFINISHED;
use crate::document::View;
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

/// A list that could not be read.
pub struct Unlisted {
    pub kind: Kind,
    pub error: ListError<FileError>,
}

impl<'s> Selection<'s> {
    /// What controllers have said of the pods that they could not make.
    pub const FAILED_CREATES: &'static str = "reason=FailedCreate";
    /// Among these is what kubelets have said of the pods that they could not start.
    pub const POD_WARNINGS: &'static str = "involvedObject.kind=Pod,type=Warning";

    pub fn within(namespace: &'s str) -> Self {
        Self {
            namespace,
            ..Self::default()
        }
    }
}

impl SnapshotReader {
    pub fn list_classes(&mut self) -> Result<(), Unlisted> {
        self.list_once(Kind::PriorityClass, "")?;
        self.list_once(Kind::RuntimeClass, "")
    }

    /// The nodes, and all that could make more.
    pub fn list_nodes(&mut self) -> Result<(), Unlisted> {
        for kind in [Kind::Node].into_iter().chain(Kind::NODE_GROUPS) {
            self.list_once(kind, "")?;
        }
        Ok(())
    }

    pub fn get_registrations(&mut self) -> Result<(), Unlisted> {
        let Some(client) = self.snapshot.client() else {
            return Ok(());
        };
        for kind in Kind::REGISTRATIONS {
            if self.snapshot.hooks.contains_key(&kind) || self.snapshot.has_all(kind) {
                continue;
            }
            match client.read_object(&address::of(kind, "", DEFAULT_NAME)) {
                Ok(Some(registration)) => self.add_object(kind, registration, Role::Background),
                Ok(None) => {}
                Err(error) => self.do_without(Unlisted::of(kind, error))?,
            }
        }
        Ok(())
    }

    /// What only a plan needs: who else sees a new pod, what scales it, and what protects the old ones.
    pub fn list_for_plan(&mut self) -> Result<(), Unlisted> {
        for kind in Kind::REGISTRATIONS
            .into_iter()
            .chain(Kind::ADMISSION_POLICIES)
        {
            self.list_once(kind, "")?;
        }
        if self.snapshot.others.failing_closed().next().is_some() {
            self.list_once(Kind::Service, "")?;
        }
        for kind in [Kind::Service, Kind::Autoscaler, Kind::DisruptionBudget] {
            self.list_around_input(kind)?;
        }
        Ok(())
    }

    /// The pods of a kind that is forbidden are judged by their receipts.
    pub fn list_workloads(&mut self, selection: Selection, role: Role) -> Result<(), Unlisted> {
        for kind in WorkloadKind::ALL.map(Kind::Workload) {
            let mut selection = selection;
            if kind != Kind::Workload(WorkloadKind::ReplicaSet)
                && selection.labels == WITHOUT_REVISIONS
            {
                selection.labels = "";
            }
            self.list_if_allowed(kind, selection, role)?;
            // Even after a refusal, so that no owner is asked for by itself.
            if selection.labels.is_empty()
                && selection.fields.is_empty()
                && self.snapshot.cluster.live.is_some()
            {
                self.snapshot.cluster.objects.mark_whole(kind);
            }
        }
        Ok(())
    }

    /// The live workloads that the input's pods belong to, or that its manifests would replace.
    pub fn list_owners(&mut self) -> Result<(), Unlisted> {
        match self.namespace_around_input() {
            Some(namespace) => self.list_workloads(Selection::within(&namespace), Role::Background),
            None => Ok(()),
        }
    }

    /// The Events that this field selector picks.
    pub fn list_events(&mut self, namespace: &str, fields: &str) -> Result<(), Unlisted> {
        let selection = Selection {
            fields,
            ..Selection::within(namespace)
        };
        self.list_if_allowed(Kind::Event, selection, Role::Background)
            .map(drop)
    }

    /// The pods that this field selector picks, for the room that they take.
    pub fn list_other_pods(&mut self, fields: &str) -> Result<(), Unlisted> {
        let fields = [UNFINISHED, fields].join(",");
        let selection = Selection {
            fields: fields.trim_end_matches(','),
            ..Selection::default()
        };
        if self.list_if_allowed(Kind::Pod, selection, Role::Background)? {
            return Ok(());
        }
        // A tenant may still read its own. If it may not, the refusal above says so already.
        for namespace in &self.snapshot.input_namespaces() {
            let selection = Selection {
                namespace,
                ..selection
            };
            if let Err(unlisted) = self.list(Kind::Pod, selection, Role::Background) {
                unlisted.refusal()?;
            }
        }
        Ok(())
    }

    /// Lists this kind in the input's namespaces.
    pub fn list_around_input(&mut self, kind: Kind) -> Result<(), Unlisted> {
        match self.namespace_around_input() {
            Some(namespace) => self.list_once(kind, &namespace),
            None => Ok(()),
        }
    }

    /// All else that decides where the pods which have been read can run.
    pub fn list_surroundings(&mut self) -> Result<(), Unlisted> {
        self.list_nodes()?;
        self.get_registrations()?;
        self.list_around_input(Kind::ServiceAccount)?;
        self.list_around_input(Kind::LimitRange)?;
        self.list_around_input(Kind::ResourceQuota)?;
        // After a refusal, whatever needs a namespace asks for that one, or says that it is missing.
        if !self.snapshot.has_all(Kind::Namespace)
            && let Err(unlisted) = self.list_all(Kind::Namespace)
        {
            unlisted.refusal()?;
        }
        self.list_devices()?;
        if !self.snapshot.workloads.has_claims {
            return Ok(());
        }
        for kind in [
            Kind::Volume,
            Kind::StorageClass,
            Kind::CsiNode,
            Kind::CsiDriver,
        ] {
            self.list_once(kind, "")?;
        }
        if !self.snapshot.storage.supply.publishers.is_empty() {
            self.list_once(Kind::StorageCapacity, "")?;
        }
        let attach_limits = &self.snapshot.storage.attach_limits;
        // Other namespaces' claims matter only for the volumes that they keep attached.
        let has_limits = !attach_limits.values().all(Vec::is_empty);
        if !attach_limits.is_empty() {
            self.list_once(Kind::VolumeAttachment, "")?;
        }
        if has_limits {
            self.list_once(Kind::Claim, "")
        } else {
            self.list_around_input(Kind::Claim)
        }
    }

    /// Which devices are free shows only in the claims of every namespace.
    fn list_devices(&mut self) -> Result<(), Unlisted> {
        for kind in Kind::DEVICES {
            if self.snapshot.workloads.want_devices
                && (kind == Kind::DeviceClass || !self.snapshot.devices.is_empty())
            {
                self.list_once(kind, "")?;
            }
        }
        Ok(())
    }

    /// Lists a kind that a command cannot do without.
    pub fn list_all(&mut self, kind: Kind) -> Result<(), Unlisted> {
        self.list(kind, Selection::default(), Role::Background)?;
        if self.snapshot.cluster.live.is_some() {
            self.snapshot.cluster.objects.mark_whole(kind);
        }
        Ok(())
    }

    /// With no live cluster it does nothing.
    pub fn list(&mut self, kind: Kind, selection: Selection, role: Role) -> Result<(), Unlisted> {
        let Some(client) = self.snapshot.client() else {
            return Ok(());
        };
        self.role = role;
        self.listing = Some(kind);
        let listed = list_texts(&client, kind, selection, |_, text| {
            objects::read_listed(text, kind, self)
        });
        self.listing = None;
        listed?;
        self.snapshot.given.insert(kind);
        self.snapshot.read += usize::from(role == Role::Input);
        Ok(())
    }

    /// Returns whether it was allowed.
    pub fn list_if_allowed(
        &mut self,
        kind: Kind,
        selection: Selection,
        role: Role,
    ) -> Result<bool, Unlisted> {
        match self.list(kind, selection, role) {
            Ok(()) => Ok(true),
            Err(unlisted) => self.do_without(unlisted).map(|()| false),
        }
    }

    /// Not if it has been listed or refused before, or files have given all of it.
    fn list_once(&mut self, kind: Kind, namespace: &str) -> Result<(), Unlisted> {
        let snapshot = &self.snapshot;
        let is_refused = snapshot.unjudged.iter().any(|it| it.unread == Some(kind));
        if snapshot.cluster.live.is_none() || snapshot.has_all(kind) || is_refused {
            return Ok(());
        }
        if self.list_if_allowed(kind, Selection::within(namespace), Role::Background)? {
            self.snapshot.cluster.objects.mark_whole(kind);
        }
        Ok(())
    }

    fn do_without(&mut self, unlisted: Unlisted) -> Result<(), Unlisted> {
        let kind = unlisted.kind;
        let why = unlisted.refusal()?;
        let note = format!("note: {} are left out: {why}", kind.api().plural);
        self.snapshot.notes.push(note);
        self.snapshot.leave_out(kind, &why);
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
}

impl Unlisted {
    pub fn of(kind: Kind, error: ApiError) -> Self {
        Self {
            kind,
            error: error.into(),
        }
    }

    /// The API server's words, if it has forbidden the list. Any other failure stays one.
    pub fn refusal(self) -> Result<String, Self> {
        match &self.error {
            ListError::Api(error) if error.is_forbidden() => Ok(error.to_string()),
            ListError::Api(_) | ListError::Item(_) => Err(self),
        }
    }
}

/// Gives `each` the `apiVersion` and the text of every object. A custom resource that the cluster does not
/// have is an empty list.
pub fn list_texts(
    client: &Client,
    kind: Kind,
    selection: Selection,
    mut each: impl FnMut(&str, &str) -> Result<(), FileError>,
) -> Result<(), Unlisted> {
    let may_be_absent = Kind::NODE_GROUPS.contains(&kind)
        || Kind::DEVICES.contains(&kind)
        || kind == Kind::Workload(WorkloadKind::Rollout);
    let mut versions = vec![kind.api().api_version.to_owned()];
    if may_be_absent {
        versions =
            served_versions(client, kind.group()).map_err(|error| Unlisted::of(kind, error))?;
    }
    for version in versions {
        let query = ListQuery {
            path: &address::path(&version, selection.namespace, kind.api().plural, ""),
            labels: selection.labels,
            fields: selection.fields,
            detail: Detail::Whole,
            page_size: PageSize::LARGE,
        };
        match client.list(query, |text| each(&version, text)) {
            Err(ListError::Api(error))
                if (may_be_absent || Kind::ADMISSION_POLICIES.contains(&kind))
                    && error.status == Some(404) => {}
            listed => return listed.map_err(|error| Unlisted { kind, error }),
        }
    }
    Ok(())
}

/// The versions in which the cluster serves an API group, with the one that it prefers first. Not all have every kind.
fn served_versions(client: &Client, group: &str) -> Result<Vec<String>, ApiError> {
    let text = match client.read(&format!("/apis/{group}")) {
        Err(error) if error.status == Some(404) => return Ok(Vec::new()),
        reply => reply?,
    };
    let group = View::Whole.read(&text);
    let group = group.map_err(|_| ApiError::unusable("its reply is not a complete object"))?;
    let all = [group.get("preferredVersion")]
        .into_iter()
        .chain(group.get("versions").items());
    let mut versions = Vec::from_iter(all.map(|it| it.text("groupVersion").to_owned()));
    versions.dedup();
    Ok(versions)
}
