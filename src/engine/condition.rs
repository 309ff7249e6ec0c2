//! Judges conditions and looks values up, for one state of the object.

use std::collections::HashMap;

use super::Halt;
use super::facts::{Facts, Want};
use crate::document::{Json, quoted};
use crate::kube::meta::{self, MAX_ANNOTATION_BYTES, Meta};
use crate::kube::owner::OwnerReference;
use crate::kube::pod::Pod;
use crate::kube::quantity::Quantity;
use crate::kube::resources;
use crate::kube::review::Review;
use crate::kube::selector::Tags;
use crate::kube::toleration::Taint;
use crate::policy::action::{PRIORITY_CLASS, RUNTIME_CLASS};
use crate::policy::condition::{Clause, Names, ResourceTest, Test};
use crate::policy::glob::{self, Globs};
use crate::policy::template::{Holder, Reference, Variable};

/// Kubernetes' own chains have two links. The limit also ends a cycle.
const MAX_CHAIN: usize = 4;

#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub review: &'s Review<'s>,
    pub facts: &'s Facts,
    /// With the edits so far, or as it was before an update.
    pub object: &'s Json<'s>,
}

/// The highest owner that could be read, or else the pod's own reference.
pub struct TopOwner<'s> {
    pub reference: OwnerReference,
    meta: Option<&'s Meta>,
}

impl<'s> Subject<'s> {
    pub fn pod(self) -> Pod<'s> {
        Pod(self.object)
    }

    pub fn holds_any(self, clauses: &[Clause]) -> Result<bool, Halt> {
        settle(true, clauses.iter().map(|clause| self.holds(clause)))
    }

    pub fn holds(self, clause: &Clause) -> Result<bool, Halt> {
        settle(false, clause.tests.iter().map(|test| self.passes(test)))
    }

    pub fn passes(self, test: &Test) -> Result<bool, Halt> {
        Ok(match test {
            Test::Names(names, globs) => self.any_name(*names, |name| globs.matches(name)),
            Test::Changes(tags, keys) => self
                .changed_keys(*tags)
                .into_iter()
                .any(|key| keys.matches(key)),
            Test::Tags(Holder::Namespace, ..) if self.review.namespace().is_empty() => false,
            Test::Tags(Holder::Namespace, tags, selector) if !self.review.writes_namespace() => {
                let namespace = self.namespace()?;
                selector.matches(|key| namespace.tag(*tags, key))
            }
            Test::Tags(Holder::Namespace, tags, selector) => {
                selector.matches(|key| meta::tag(self.object, *tags, key))
            }
            _ if !self.review.holds_pod() => false,
            Test::Tags(Holder::Pod, tags, selector) => {
                selector.matches(|key| self.pod().tag(*tags, key))
            }
            Test::Tags(Holder::Owner, tags, selector) => {
                let owner = self.top_owner()?.and_then(|top| top.meta);
                selector.matches(|key| owner?.tag(*tags, key))
            }
            Test::HasNodeName(wanted) => self.pod().node_name().is_some() == *wanted,
            Test::HasAffinity(wanted) => self.pod().spec().get("affinity").is_null() != *wanted,
            Test::Tolerates(taints) => taints
                .items()
                .iter()
                .any(|taint| tolerates(self.pod(), taint)),
            Test::Resource(test) => {
                let amounts = self.amounts(test)?;
                amounts.iter().any(|(_, amount)| test.accepts(*amount))
                    || (amounts.is_empty() && test.accepts(Quantity::ZERO))
            }
            Test::OwnerKinds(kinds) => self
                .owner_kinds(kinds)?
                .iter()
                .any(|kind| kinds.matches(kind)),
        })
    }

    pub fn any_name(self, names: Names, mut is_wanted: impl FnMut(&str) -> bool) -> bool {
        let (review, pod) = (self.review, self.pod());
        let mut is_set_and_wanted = |name: &str| !name.is_empty() && is_wanted(name);
        match names {
            Names::Namespace => is_set_and_wanted(review.namespace()),
            Names::User => is_wanted(review.user()),
            Names::Groups => review.groups().any(is_wanted),
            Names::Operation => is_wanted(review.operation),
            // Another group's `pods` must not pass for Kubernetes' own.
            Names::Resource
                if !review.resource().contains('.') || review.resource().starts_with("pods.") =>
            {
                is_wanted(review.resource())
            }
            Names::Resource => is_wanted(review.resource()) || is_wanted(&review.short_resource()),
            _ if !review.holds_pod() => false,
            Names::Pod => is_wanted(pod.name()),
            Names::Images => pod.images().any(is_wanted),
            Names::ServiceAccount => is_wanted(pod.service_account()),
            Names::Scheduler => is_wanted(pod.scheduler_name()),
            Names::PriorityClass => is_set_and_wanted(pod.spec().text(PRIORITY_CLASS)),
            Names::RuntimeClass => is_set_and_wanted(pod.spec().text(RUNTIME_CLASS)),
            Names::VolumeTypes => pod.volume_types().any(is_wanted),
            Names::TolerationKeys => pod
                .tolerations()
                .any(|toleration| is_wanted(toleration.key)),
        }
    }

    /// A CREATE adds every key. A DELETE changes none.
    pub fn changed_keys(self, tags: Tags) -> Vec<&'s str> {
        if !matches!(self.review.operation, "CREATE" | "UPDATE") {
            return Vec::new();
        }
        let pairs = |object: &'s Json| object.get("metadata").get(tags.field()).pairs();
        let mut old: HashMap<&str, &str> = pairs(&self.review.old_object).collect();
        let mut keys: Vec<&str> = pairs(self.object)
            .filter(|(key, value)| old.remove(key) != Some(value))
            .map(|(key, _)| key)
            .collect();
        keys.extend(old.into_keys());
        keys
    }

    pub fn amounts(self, test: &ResourceTest) -> Result<Vec<(&'s str, Quantity)>, String> {
        resources::amounts(self.pod(), test.measure, |name| {
            glob::matches(&test.pattern, name)
        })
    }

    pub fn namespace(self) -> Result<&'s Meta, Halt> {
        let namespace = self.facts.get(Want::Namespace)?;
        namespace.ok_or_else(|| {
            format!(
                "namespace {} does not exist",
                quoted(self.review.namespace())
            )
            .into()
        })
    }

    /// The kinds in the owner chain, read only as far as one of `wanted` could still turn up.
    pub fn owner_kinds(self, wanted: &Globs) -> Result<Vec<String>, Halt> {
        let mut references = OwnerReference::all_of(self.object);
        let mut kinds = Vec::new();
        for _ in 0..MAX_CHAIN {
            kinds.extend(references.iter().map(|reference| reference.kind.clone()));
            let link = OwnerReference::managing(&references).filter(|link| {
                !kinds.iter().any(|kind| wanted.matches(kind))
                    && link
                        .workload()
                        .is_some_and(|workload| workload.could_be_under(wanted.patterns()))
            });
            match link
                .map(|link| self.read_owner(link))
                .transpose()?
                .flatten()
            {
                Some(owner) => references = owner.owners.to_vec(),
                None => break,
            }
        }
        Ok(kinds)
    }

    pub fn top_owner(self) -> Result<Option<TopOwner<'s>>, Halt> {
        let Some(reference) =
            OwnerReference::managing(&OwnerReference::all_of(self.object)).cloned()
        else {
            return Ok(None);
        };
        let mut top = TopOwner {
            meta: self.read_owner(&reference)?,
            reference,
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

    /// `None` for a kind that podberth cannot read, an absent object, or another object of that name.
    fn read_owner(self, reference: &OwnerReference) -> Result<Option<&'s Meta>, Halt> {
        let Some(workload) = reference.workload() else {
            return Ok(None);
        };
        let found = self.facts.get(Want::Owner {
            workload,
            name: reference.name.clone(),
            uid: reference.uid.clone(),
        })?;
        Ok(found.filter(|meta| {
            meta.uid.is_empty() || reference.uid.is_empty() || *meta.uid == reference.uid
        }))
    }

    pub fn tag(self, holder: Holder, tags: Tags, key: &str) -> Result<Option<&'s str>, Halt> {
        Ok(match holder {
            Holder::Namespace if self.review.writes_namespace() => {
                meta::tag(self.object, tags, key)
            }
            Holder::Namespace if self.review.namespace().is_empty() => None,
            Holder::Namespace => self.namespace()?.tag(tags, key),
            _ if !self.review.holds_pod() => None,
            Holder::Pod => self.pod().tag(tags, key),
            Holder::Owner => self.top_owner()?.and_then(|top| top.meta?.tag(tags, key)),
        })
    }

    /// `None` when an optional value is missing. Any other missing value denies.
    pub fn value(self, variable: &Variable) -> Result<Option<String>, Halt> {
        match self.find_value(variable)? {
            None if !variable.optional => Err(format!("{variable} is not set").into()),
            found => Ok(found),
        }
    }

    pub fn find_value(self, variable: &Variable) -> Result<Option<String>, Halt> {
        for source in &variable.sources {
            let top;
            let found = match source {
                Reference::NamespaceName => Some(self.review.namespace()),
                Reference::Tag(holder, tags, key) => self.tag(*holder, *tags, key)?,
                Reference::OwnerKind | Reference::OwnerName => {
                    top = self.top_owner()?.map(|top| top.reference);
                    top.as_ref().map(|top| {
                        if *source == Reference::OwnerKind {
                            &*top.kind
                        } else {
                            &*top.name
                        }
                    })
                }
            };
            match found {
                // The API server checks a pod's annotations only after the webhooks, and a value is copied for each use.
                Some(found) if found.len() > MAX_ANNOTATION_BYTES => {
                    return Err(format!(
                        "{source} is longer than {} KiB",
                        MAX_ANNOTATION_BYTES >> 10
                    )
                    .into());
                }
                Some(found) => return Ok(Some(variable.mapped(found).to_owned())),
                None => {}
            }
        }
        Ok(variable.default.clone())
    }
}

/// A taint written with no value or no effect stands for every value or effect.
fn tolerates(pod: Pod, json: &Json) -> bool {
    let taint = Taint::of(json);
    pod.tolerations().any(|toleration| {
        let value = if json.get("value").is_null() {
            toleration.value
        } else {
            taint.value
        };
        let effect = if taint.effect.is_empty() {
            toleration.effect
        } else {
            taint.effect
        };
        let compares = json.get("value").is_null() && matches!(toleration.operator, "Gt" | "Lt");
        toleration.tolerates(Taint {
            value,
            effect,
            ..taint
        }) || (compares && toleration.reaches_key(taint.key) && toleration.reaches_effect(effect))
    })
}

/// AND or OR over results that may be unknown. A `decisive` one settles it, so that no fact is fetched in vain.
pub fn settle(
    decisive: bool,
    results: impl IntoIterator<Item = Result<bool, Halt>>,
) -> Result<bool, Halt> {
    let mut outcome = Ok(!decisive);
    for result in results {
        match result {
            Ok(value) if value == decisive => return Ok(decisive),
            Err(halt) if outcome.is_ok() => outcome = Err(halt),
            _ => {}
        }
    }
    outcome
}
