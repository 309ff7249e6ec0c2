//! Who sends a request to the API server, what it does, and to which resource.

use crate::document::Json;
use crate::kube::meta::kind::{Kind, WorkloadKind};

/// What `kubectl debug` updates.
pub const EPHEMERAL_CONTAINERS: &str = "pods/ephemeralcontainers";
pub const RESIZE: &str = "pods/resize";

named! {
    /// A request's verb, as admission sees it. They sort by name.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Operation {
        Connect = "CONNECT",
        Create = "CREATE",
        Delete = "DELETE",
        Update = "UPDATE",
    }
}

impl Operation {
    /// Whether the request brings an object that is to be stored.
    pub fn stores_object(self) -> bool {
        matches!(self, Self::Create | Self::Update)
    }
}

/// What a request is for.
pub struct Resource {
    /// `None` for a kind that podberth does not know.
    pub kind: Option<Kind>,
    pub is_subresource: bool,
    /// The plural, such as `pods`; with its group, as in `deployments.apps`; then any `/subresource`.
    pub name: String,
    /// Without the group, which is how most people name it. `None` if that is no shorter, and for
    /// another group's `pods`, which must not pass for Kubernetes' own.
    pub short_name: Option<String>,
}

impl Resource {
    pub fn new(group: &str, plural: &str, subresource: &str) -> Self {
        let slash = if subresource.is_empty() { "" } else { "/" };
        let short_name = [plural, slash, subresource].concat();
        let (name, short_name) = match group {
            "" => (short_name, None),
            _ => {
                let name = [plural, ".", group, slash, subresource].concat();
                (name, Some(short_name).filter(|_| plural != "pods"))
            }
        };
        Self {
            kind: Kind::all().find(|kind| kind.api().plural == plural && kind.group() == group),
            is_subresource: !subresource.is_empty(),
            name,
            short_name,
        }
    }

    /// Objects of this kind themselves, not one of their subresources.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == Some(kind) && !self.is_subresource
    }

    /// Whether it is a subresource through which a pod's containers are changed.
    pub fn changes_containers(&self) -> bool {
        self.kind == Some(Kind::Pod) && [EPHEMERAL_CONTAINERS, RESIZE].contains(&&*self.name)
    }
}

/// A name and its groups.
#[derive(Clone)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

impl User {
    /// The service account of the controller that creates the pods which this kind owns.
    pub fn controller_of(kind: WorkloadKind) -> Self {
        let controller = match kind {
            WorkloadKind::DaemonSet => "daemon-set".to_owned(),
            WorkloadKind::ReplicationController => "replication".to_owned(),
            other => other.name().to_lowercase(),
        };
        Self::service_account("kube-system", &format!("{controller}-controller"))
    }

    pub fn service_account(namespace: &str, name: &str) -> Self {
        Self {
            name: format!("system:serviceaccount:{namespace}:{name}"),
            groups: vec![
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{namespace}"),
            ],
        }
    }

    /// The user as a review's `userInfo`.
    pub fn to_json(&self) -> Json<'static> {
        let mut groups = self.groups.clone();
        groups.push("system:authenticated".to_owned());
        let name = self.name.clone().into();
        Json::object([("username", name), ("groups", Json::array(groups))])
    }
}
