//! What a request to the API server does, and to which resource.

use crate::kube::meta::kind::Kind;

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
        match self {
            Self::Create | Self::Update => true,
            Self::Delete | Self::Connect => false,
        }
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
        let (name, short_name) = if group.is_empty() {
            (short_name, None)
        } else {
            let name = [plural, ".", group, slash, subresource].concat();
            if plural == Kind::Pod.api().plural {
                (name, None)
            } else {
                (name, Some(short_name))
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
