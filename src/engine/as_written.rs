//! A pod without what Kubernetes and the policy give it. It is worked out by placing the pod again,
//! and never from a receipt.

use std::collections::HashSet;

use super::decision::{Endpoint, Question, Splitting};
use super::edits::Edits;
use super::evidence::WrittenStates;
use super::facts::Facts;
use super::halt::{Halt, Pending};
use super::phase::Phase;
use super::walk::{self, Setup};
use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::pod::Pod;
use crate::kube::resources;
use crate::kube::setting::{self, Identity, Setting};
use crate::kube::toleration::Toleration;
use crate::policy::PolicySet;
use crate::split;

/// A pod chooses how many settings it has, and each trial is a walk. What is not tried counts as the
/// owner's.
const MAX_TRIALS: usize = 32;

/// The request's pod, and for an update the pod before. `None` where no rule asks.
#[derive(Default)]
pub struct AsWritten {
    now: Option<Result<Json<'static>, Halt>>,
    before: Option<Result<Json<'static>, Halt>>,
}

impl AsWritten {
    /// A fact that is unavailable fails only the rules that ask for the result.
    pub fn of(question: Question, facts: &Facts, phase: &Phase) -> Result<Self, Pending> {
        let review = question.review;
        if !question.policies.reads_as_written || !review.holds_pod() {
            return Ok(Self::default());
        }
        let strip = |pod| match strip(pod, question, facts) {
            Err(need @ Pending::Need(_)) => Err(need),
            stripped => Ok(Some(stripped.map_err(Halt::Pending))),
        };
        Ok(Self {
            now: strip(review.judged_object())?,
            before: if phase.update.is_some() {
                strip(&review.old_object)?
            } else {
                None
            },
        })
    }

    pub fn states(&self) -> WrittenStates<'_> {
        WrittenStates {
            now: self.now.as_ref(),
            before: self.before.as_ref(),
        }
    }
}

fn strip(pod: &Json, question: Question, facts: &Facts) -> Result<Json<'static>, Pending> {
    let policies = question.policies;
    let splitting = split::pool_of(pod).map_or(Splitting::Gate, Splitting::Into);
    let place = |mut pod: Json<'static>| {
        // A stored pod was placed before it had a node.
        if !question.review.creates_pod() {
            pod.set_at(PodField::NodeName.path(), Json::Null);
        }
        let review = question.review.as_creation(pod);
        let question = Question {
            review: &review,
            endpoint: Endpoint::Mutate,
            explain: false,
            splitting,
            ..question
        };
        let setup = Setup {
            facts,
            phase: &Phase::of(question),
            as_written: WrittenStates::default(),
        };
        let walked = walk::walk(question, setup, Edits::new(&review.object))?;
        Ok(walked.edits.draft.current().owned())
    };
    let mut written = unplace(&pod.owned(), policies, place)?;

    let (pod, extended) = (Pod(pod), resources::extended(Pod(pod)));
    if let Some(Json::Array(tolerations)) = written.at_mut(PodField::Tolerations.path()) {
        tolerations.retain(|json| {
            let toleration = Toleration::of(json);
            let is_for_resource = extended.contains(toleration.key)
                && toleration == Toleration::exists(toleration.key, "NoSchedule");
            !is_for_resource
                && !pod.gets_from_kubernetes(toleration, policies.default_toleration_seconds)
        });
    }
    Ok(written)
}

/// A placed pod without all that `place` would put back.
///
/// A value that the owner wrote and the policy also wants cannot be told from the policy's own.
pub fn unplace<E>(
    placed: &Json<'static>,
    policies: &PolicySet,
    place: impl Fn(Json<'static>) -> Result<Json<'static>, E>,
) -> Result<Json<'static>, E> {
    let without = |removed: &[&Setting]| {
        let mut pod = placed.clone();
        setting::remove_all(removed, &mut pod);
        pod
    };
    let restored = |removed: &[&Setting]| -> Result<HashSet<Identity>, E> {
        Ok(setting::identities(&setting::all(&place(without(
            removed,
        ))?)))
    };
    let mut candidates = setting::all(placed);
    let mut seen = HashSet::new();
    candidates.retain(|it| could_be_given(it, policies) && seen.insert(it.identity()));

    // All at once first, since a rule may skip a pod that has any one of its edits.
    let mut removed: Vec<&Setting> = candidates.iter().collect();
    for trial in 0.. {
        if removed.is_empty() || trial == MAX_TRIALS {
            removed.clear();
            break;
        }
        let (back, count) = (restored(&removed)?, removed.len());
        removed.retain(|setting| back.contains(&setting.identity()));
        if removed.len() == count {
            break;
        }
    }
    // Then one by one, since a rule may have matched on a setting that is the owner's.
    let gone: HashSet<Identity> = removed.iter().map(|it| it.identity()).collect();
    for setting in candidates
        .iter()
        .filter(|it| !gone.contains(&it.identity()))
        .take(MAX_TRIALS)
    {
        removed.push(setting);
        let back = restored(&removed)?;
        if !removed
            .iter()
            .all(|setting| back.contains(&setting.identity()))
        {
            removed.pop();
        }
    }
    Ok(without(&removed))
}

fn could_be_given(setting: &Setting, policies: &PolicySet) -> bool {
    let key = if setting.field == PodField::Env {
        setting.value.text("name")
    } else if setting.key.is_empty() {
        setting.value.text("key")
    } else {
        setting.key
    };
    policies
        .written_keys
        .get(&setting.field)
        .is_some_and(|keys| keys.matches(key))
}
