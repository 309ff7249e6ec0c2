//! Owner references.

use super::kind::{Kind, WorkloadKind};
use crate::document::Json;

/// One entry of an object's `ownerReferences`. Anyone can write one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    pub fn all_of(object: &Json) -> Vec<Self> {
        let references = object.get("metadata").get("ownerReferences").items().iter();
        references
            .map(|reference| Self {
                api_version: reference.text("apiVersion").to_owned(),
                kind: reference.text("kind").to_owned(),
                name: reference.text("name").to_owned(),
                uid: reference.text("uid").to_owned(),
                controller: reference.get("controller").is_true(),
            })
            .collect()
    }

    pub fn controller_of(object: &Json) -> Option<Self> {
        Self::all_of(object)
            .into_iter()
            .find(|owner| owner.controller)
    }

    /// The reference that an owner chain follows: the controller, or else the first.
    pub fn managing(references: &[Self]) -> Option<&Self> {
        references
            .iter()
            .find(|reference| reference.controller)
            .or(references.first())
    }

    /// Another project's `StatefulSet` or `Job` is not Kubernetes' own, so the group must agree too.
    pub fn workload(&self) -> Option<WorkloadKind> {
        WorkloadKind::named(&self.kind)
            .filter(|workload| Kind::Workload(*workload).is_in(&self.api_version))
    }
}

/// Empty if the object has no controller.
pub fn controller_uid(object: &Json) -> String {
    OwnerReference::controller_of(object)
        .map(|owner| owner.uid)
        .unwrap_or_default()
}
