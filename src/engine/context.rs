//! All that a rule can see: the request, one state of its object, the namespace and the owners.

use super::fact::{FactKey, Facts, OwnerKey, Pending};
use super::refusal::{Halt, Refusal};
use crate::document::Json;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata::{self, Meta, OwnerReference};
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::policy::analysis::access::Read;
use crate::policy::condition::{Clause, Test};
use crate::policy::templates::glob::Globs;
use crate::policy::templates::value::MetadataSource;

/// Kubernetes' own chains have two links. The limit also ends a cycle.
const MAX_CHAIN: usize = 4;

/// What conditions and values are worked out from.
#[derive(Clone, Copy)]
pub struct RuleContext<'s> {
    pub review: &'s Review<'s>,
    pub facts: &'s Facts,
    /// With the edits so far, or as it was before an update.
    pub object: &'s Json<'s>,
    pub written: WrittenStates<'s>,
}

/// The pod as its owner wrote it, now and before an update. Both are `None` in the walks that work
/// them out.
#[derive(Clone, Copy, Default)]
pub struct WrittenStates<'s> {
    pub now: Option<&'s dyn WrittenPod>,
    pub before: Option<&'s dyn WrittenPod>,
}

/// Gives the pod as its owner wrote it. `as_written` does that by walking the rules, which are below it.
pub trait WrittenPod {
    fn can_differ_in(&self, field: PodField) -> bool;
    fn get(&self) -> Result<&Json<'static>, Pending>;
}

/// The highest owner that could be read, or else the pod's own reference.
pub struct TopOwner<'s> {
    pub reference: OwnerReference,
    meta: Option<&'s Meta>,
}

/// Where the labels and annotations of a pod, a namespace or an owner are found.
#[derive(Clone, Copy)]
pub enum MetadataOf<'s> {
    Nothing,
    InRequest(&'s Json<'s>),
    Stored(&'s Meta),
}

impl<'s> RuleContext<'s> {
    pub fn pod(self) -> Pod<'s> {
        Pod(self.object)
    }

    /// The same context, with the object as it was before the update.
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
        let Some(written) = self.written_pod_for(clause, test) else {
            return Ok(self);
        };
        Ok(Self {
            object: written.get()?,
            ..self
        })
    }

    /// `None` if the test can go by the pod as it is.
    pub fn written_pod_for(self, clause: &Clause, test: &Test) -> Option<&'s dyn WrittenPod> {
        if clause.as_written
            && let Read::Pod(field, _) = test.read()
        {
            return self.written.now.filter(|pod| pod.can_differ_in(field));
        }
        None
    }

    /// The pod's controller, with what `Meta` has of its spec. `None` if it is of a kind that podberth cannot read.
    pub fn controller(self) -> Result<Option<&'s Meta>, Pending> {
        let reference = OwnerReference::controller_of(self.object);
        match reference.as_ref().and_then(OwnerKey::of) {
            Some(key) => self.facts.meta(FactKey::Selector(key)),
            None => Ok(None),
        }
    }

    /// A rule that needs it denies if it does not exist.
    pub fn namespace(self) -> Result<&'s Meta, Halt> {
        let absent = || Halt::Deny(Refusal::NoSuchNamespace(self.review.namespace().to_owned()));
        self.facts.namespace()?.ok_or_else(absent)
    }

    pub fn tagged(self, holder: MetadataSource) -> Result<MetadataOf<'s>, Halt> {
        Ok(match holder {
            MetadataSource::Namespace if self.review.writes_namespace() => {
                MetadataOf::InRequest(self.object)
            }
            MetadataSource::Namespace if self.review.namespace().is_empty() => MetadataOf::Nothing,
            MetadataSource::Namespace => MetadataOf::Stored(self.namespace()?),
            MetadataSource::Pod | MetadataSource::Owner if !self.review.holds_pod() => {
                MetadataOf::Nothing
            }
            MetadataSource::Pod => MetadataOf::InRequest(self.object),
            MetadataSource::Owner => match self.top_owner()?.and_then(|top| top.meta) {
                Some(meta) => MetadataOf::Stored(meta),
                None => MetadataOf::Nothing,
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
            let link = OwnerReference::managing(&references);
            let kind = link.and_then(OwnerReference::workload);
            let may_go_on = kind.is_some_and(|it| it.could_be_under(wanted.patterns()));
            let Some(link) = link.filter(|_| may_go_on) else {
                break;
            };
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
            let owners = top.meta.map_or(&[][..], |meta| &meta.owners);
            let Some(above) = OwnerReference::managing(owners) else {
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
        let Some(key) = OwnerKey::of(reference) else {
            return Ok(None);
        };
        let uid = &reference.uid;
        let found = self.facts.meta(FactKey::Owner(key))?;
        Ok(found.filter(|meta| meta.uid.is_empty() || uid.is_empty() || *meta.uid == **uid))
    }
}

impl<'s> MetadataOf<'s> {
    pub fn get(self, tags: Tags, key: &str) -> Option<&'s str> {
        match self {
            Self::Nothing => None,
            Self::InRequest(object) => metadata::tag(object, tags, key),
            Self::Stored(meta) => meta.tag(tags, key),
        }
    }
}
