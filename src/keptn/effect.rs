//! An object that should exist, and the write, if any, that makes it so.

use crate::document::Json;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::OwnerReference;

/// One of Keptn's objects, as it should be once the pod is admitted.
#[derive(Clone)]
pub struct Effect {
    /// The object as it is created.
    pub object: Json<'static>,
    pub kind: Kind,
    /// The pod's owner, as the review names it.
    pub owner: OwnerReference,
    pub(super) owned: Owned,
    pub events: &'static Reasons,
    pub span: &'static str,
    /// App, workload and version, for traces.
    pub(super) attributes: [String; 3],
}

/// The parts of a stored object that an update keeps right. The rest belongs to others.
#[derive(Clone)]
pub(super) struct Owned {
    pub spec_fields: Vec<&'static str>,
    pub owners: bool,
}

/// The reasons of Kubernetes Events, each for a create and for an update.
pub struct Reasons {
    pub done: Option<[&'static str; 2]>,
    pub failed: [&'static str; 2],
}

named! {
    /// The two ways to write an object.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum WriteVerb {
        Create = "create",
        Update = "update",
    }
}

impl Reasons {
    /// `None` if this generation does not report this outcome.
    pub fn of(&self, verb: WriteVerb, succeeded: bool) -> Option<&'static str> {
        let [on_create, on_update] = if succeeded { self.done? } else { self.failed };
        Some(match verb {
            WriteVerb::Create => on_create,
            WriteVerb::Update => on_update,
        })
    }
}

impl Effect {
    pub fn name(&self) -> &str {
        self.object.get("metadata").text("name")
    }

    pub fn namespace(&self) -> &str {
        self.object.get("metadata").text("namespace")
    }

    /// Under the names that Keptn's own spans use.
    pub fn span_attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = [
            "keptn.deployment.app.name",
            "keptn.deployment.workload.name",
            "keptn.deployment.workload.version",
        ];
        names
            .into_iter()
            .zip(self.attributes.iter().map(String::as_str))
    }

    /// `stored` with the owned parts put right, or `None` if they are right already.
    pub fn updated(&self, stored: &Json) -> Option<Json<'static>> {
        let spec = self.owned.spec_fields.iter().map(|field| ["spec", *field]);
        let owners = self.owned.owners.then_some(["metadata", "ownerReferences"]);
        let mut updated = None;
        for path @ [section, field] in spec.chain(owners) {
            let wanted = self.object.at(&path);
            let current = stored.at(&path);
            if wanted == current || (wanted.is_null() && is_empty(current)) {
                continue;
            }
            let object = updated.get_or_insert_with(|| stored.owned());
            let mut parent = object.get(section).clone();
            if wanted.is_null() {
                parent.take(field);
            } else {
                parent.set(field, wanted.clone());
            }
            object.set(section, parent);
        }
        updated
    }
}

fn is_empty(json: &Json) -> bool {
    matches!(json, Json::Array(_) | Json::Object(_))
        && json.items().is_empty()
        && json.entries().is_empty()
}
