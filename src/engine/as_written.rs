//! A pod without what Kubernetes and the policy give it. It is worked out by placing the pod again,
//! and never from a receipt.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::context::{WrittenPod, WrittenStates};
use super::decision::{DecisionInput, Endpoint, Splitting};
use super::editor::Setup;
use super::edits::Edits;
use super::fact::{Facts, Pending};
use super::phase::Phase;
use super::walk;
use crate::document::Json;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::pod::resources;
use crate::kube::pod::setting::{self, Identity, Setting};
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::PolicySet;
use crate::split;

/// A pod chooses how many settings it has, and each trial is a walk. What is not tried counts as the
/// owner's.
const MAX_TRIALS: usize = 32;

/// One state of the request's pod. It costs several walks, so it is worked out only if a test asks.
pub struct AsWritten<'w> {
    pod: &'w Json<'w>,
    input: DecisionInput<'w>,
    facts: &'w Facts,
    stripped: OnceCell<Result<Json<'static>, Pending>>,
}

impl<'w> AsWritten<'w> {
    pub fn new(pod: &'w Json<'w>, input: DecisionInput<'w>, facts: &'w Facts) -> Self {
        Self {
            pod,
            input,
            facts,
            stripped: OnceCell::new(),
        }
    }
}

impl WrittenPod for AsWritten<'_> {
    fn can_differ_in(&self, field: PodField) -> bool {
        let is_written = |field| self.input.policies.written_keys.contains_key(&field);
        // Kubernetes gives tolerations too, and a test of the selector may read the affinity.
        self.input.review.holds_pod()
            && (field == PodField::Tolerations
                || is_written(field)
                || (field == PodField::NodeSelector && is_written(PodField::Affinity)))
    }

    fn get(&self) -> Result<&Json<'static>, Pending> {
        let strip = || strip(self.pod, self.input, self.facts);
        self.stripped
            .get_or_init(strip)
            .as_ref()
            .map_err(Pending::clone)
    }
}

fn strip(pod: &Json, input: DecisionInput, facts: &Facts) -> Result<Json<'static>, Pending> {
    let policies = input.policies;
    let splitting = split::pool_of(pod).map_or(Splitting::Gate, Splitting::Into);
    let place = |mut pod: Json<'static>| {
        // A stored pod was placed before it had a node.
        if !input.review.creates_pod() {
            pod.set_at(PodField::NodeName.path(), Json::Null);
        }
        let review = input.review.as_creation(pod);
        let input = DecisionInput {
            review: &review,
            endpoint: Endpoint::Mutate,
            explain: false,
            splitting,
            ..input
        };
        let setup = Setup {
            input,
            facts,
            phase: &Phase::of(input),
            as_written: WrittenStates::default(),
        };
        let walked = walk::walk(setup, Edits::new(&review.object))?;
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
        let again = place(without(removed))?;
        Ok(setting::identities(&setting::all(&again)))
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
        let back = restored(&removed)?;
        let count = removed.len();
        removed.retain(|setting| back.contains(&setting.identity()));
        if removed.len() == count {
            break;
        }
    }
    // Then one by one, since a rule may have matched on a setting that is the owner's.
    let gone: HashSet<Identity> = removed.iter().map(|it| it.identity()).collect();
    let others = candidates
        .iter()
        .filter(|it| !gone.contains(&it.identity()));
    for setting in others.take(MAX_TRIALS) {
        removed.push(setting);
        let back = restored(&removed)?;
        if !removed.iter().all(|it| back.contains(&it.identity())) {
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
    let keys = policies.written_keys.get(&setting.field);
    keys.is_some_and(|keys| keys.matches(key))
}
