//! All that a rule can see: the request, one state of its object, the namespace and the owners.

use super::fact::{OwnerKey, WorkloadName};
use super::facts::Facts;
use super::halt::Halt;
use super::refusal::Refusal;
use crate::document::Json;
use crate::kube::meta::{self, Meta};
use crate::kube::owner::OwnerReference;
use crate::kube::pod::Pod;
use crate::kube::review::Review;
use crate::kube::selector::Tags;
use crate::policy::access::Read;
use crate::policy::condition::{Clause, Test};
use crate::policy::glob::Globs;
use crate::policy::value::Holder;

/// Kubernetes' own chains have two links. The limit also ends a cycle.
const MAX_CHAIN: usize = 4;

/// What conditions and values are worked out from.
#[derive(Clone, Copy)]
pub struct Evidence<'s> {
    pub review: &'s Review<'s>,
    pub facts: &'s Facts,
    /// With the edits so far, or as it was before an update.
    pub object: &'s Json<'s>,
    pub written: WrittenStates<'s>,
}

/// The pod as its owner wrote it, now and before an update, where that has been worked out.
#[derive(Clone, Copy, Default)]
pub struct WrittenStates<'s> {
    pub now: Option<&'s Result<Json<'static>, Halt>>,
    pub before: Option<&'s Result<Json<'static>, Halt>>,
}

/// The highest owner that could be read, or else the pod's own reference.
pub struct TopOwner<'s> {
    pub reference: OwnerReference,
    meta: Option<&'s Meta>,
}

/// Where the labels and annotations of a pod, a namespace or an owner are found.
#[derive(Clone, Copy)]
pub enum Tagged<'s> {
    Nothing,
    InRequest(&'s Json<'s>),
    Stored(&'s Meta),
}

impl<'s> Evidence<'s> {
    pub fn pod(self) -> Pod<'s> {
        Pod(self.object)
    }

    /// The same, as it was before the update.
    pub fn before(self) -> Self {
        Self {
            object: &self.review.old_object,
            written: WrittenStates {
                now: self.written.before,
                before: None,
            },
            ..self
        }
    }

    /// What a clause's test looks at.
    pub fn for_test(self, clause: &Clause, test: &Test) -> Result<Self, Halt> {
        match self.written.now {
            Some(written) if clause.as_written && matches!(test.read(), Read::Pod(..)) => {
                Ok(Self {
                    object: written.as_ref().map_err(Halt::clone)?,
                    ..self
                })
            }
            Some(_) | None => Ok(self),
        }
    }

    /// A rule that needs it denies if it does not exist.
    pub fn namespace(self) -> Result<&'s Meta, Halt> {
        let absent = || Halt::Deny(Refusal::NoSuchNamespace(self.review.namespace().to_owned()));
        self.facts.namespace()?.ok_or_else(absent)
    }

    pub fn tagged(self, holder: Holder) -> Result<Tagged<'s>, Halt> {
        Ok(match holder {
            Holder::Namespace if self.review.writes_namespace() => Tagged::InRequest(self.object),
            Holder::Namespace if self.review.namespace().is_empty() => Tagged::Nothing,
            Holder::Namespace => Tagged::Stored(self.namespace()?),
            Holder::Pod | Holder::Owner if !self.review.holds_pod() => Tagged::Nothing,
            Holder::Pod => Tagged::InRequest(self.object),
            Holder::Owner => match self.top_owner()?.and_then(|top| top.meta) {
                Some(meta) => Tagged::Stored(meta),
                None => Tagged::Nothing,
            },
        })
    }

    /// The kinds in the owner chain, read only as far as one of `wanted` could still turn up.
    pub fn owner_kinds(self, wanted: &Globs) -> Result<Vec<String>, Halt> {
        let mut references = OwnerReference::all_of(self.object);
        let mut kinds = Vec::new();
        for _ in 0..MAX_CHAIN {
            kinds.extend(references.iter().map(|reference| reference.kind.clone()));
            if kinds.iter().any(|kind| wanted.matches(kind)) {
                break;
            }
            let Some(link) = OwnerReference::managing(&references) else {
                break;
            };
            if !link
                .workload()
                .is_some_and(|kind| kind.could_be_under(wanted.patterns()))
            {
                break;
            }
            let Some(owner) = self.read_owner(link)? else {
                break;
            };
            references = owner.owners.to_vec();
        }
        Ok(kinds)
    }

    pub fn top_owner(self) -> Result<Option<TopOwner<'s>>, Halt> {
        let references = OwnerReference::all_of(self.object);
        let Some(reference) = OwnerReference::managing(&references) else {
            return Ok(None);
        };
        let mut top = TopOwner {
            meta: self.read_owner(reference)?,
            reference: reference.clone(),
        };
        for _ in 1..MAX_CHAIN {
            let Some(above) = top
                .meta
                .and_then(|meta| OwnerReference::managing(&meta.owners))
            else {
                break;
            };
            let Some(meta) = self.read_owner(above)? else {
                break;
            };
            top = TopOwner {
                reference: above.clone(),
                meta: Some(meta),
            };
        }
        Ok(Some(top))
    }

    /// `None` for a kind that podberth cannot read, an absent object, or another of that name.
    fn read_owner(self, reference: &OwnerReference) -> Result<Option<&'s Meta>, Halt> {
        let Some(kind) = reference.workload() else {
            return Ok(None);
        };
        let OwnerReference { name, uid, .. } = reference;
        let workload = WorkloadName {
            kind,
            name: name.clone(),
        };
        let found = self.facts.owner(OwnerKey {
            workload,
            uid: uid.clone(),
        })?;
        Ok(found.filter(|meta| meta.uid.is_empty() || uid.is_empty() || *meta.uid == **uid))
    }
}

impl<'s> Tagged<'s> {
    pub fn get(self, tags: Tags, key: &str) -> Option<&'s str> {
        match self {
            Self::Nothing => None,
            Self::InRequest(object) => meta::tag(object, tags, key),
            Self::Stored(meta) => meta.tag(tags, key),
        }
    }
}
