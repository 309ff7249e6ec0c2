//! A pod's way through both endpoints.

use std::time::Instant;

use super::error::PreviewError;
use super::subject::Subject;
use super::world::{CALL_TIMEOUT, World};
use crate::admit::{Admission, Failure, Patience};
use crate::cluster::keptn::KeptnWrites;
use crate::document::Json;
use crate::engine::{Endpoint, Outcome};
use crate::kube::defaults;
use crate::kube::field::PodField;
use crate::kube::patch::{self, Change, Draft, PatchOp, Segment, child};
use crate::kube::pod::Pod;
use crate::kube::review::Review;
use crate::policy::PolicySet;

/// Tries pods under one set of policies.
#[derive(Clone, Copy)]
pub struct Trier<'t> {
    pub world: &'t World,
    pub policies: &'t PolicySet,
    /// Whether each step says why.
    pub explain: bool,
}

/// What became of a pod.
#[derive(Default)]
pub struct Trial {
    /// As `/mutate` saw it, and as it would be stored.
    pub before: Json<'static>,
    pub after: Json<'static>,
    pub patch: Vec<PatchOp<'static>>,
    pub denial: Option<(Endpoint, String)>,
    pub warnings: Vec<String>,
    pub steps: Vec<TrialStep>,
}

/// What one endpoint made of one rule.
pub struct TrialStep {
    /// The rule's number.
    pub rule: usize,
    pub outcome: Outcome,
    pub reason: String,
}

impl Trier<'_> {
    /// The subject's own pod.
    pub fn subject(self, subject: &Subject) -> Result<Trial, PreviewError> {
        self.pod(subject, self.world.defaulted(subject.pod.clone()))
    }

    /// Sends a defaulted pod of `subject` through `/mutate`, and the result through `/validate`.
    pub fn pod(self, subject: &Subject, before: Json<'static>) -> Result<Trial, PreviewError> {
        let user = match &self.world.user {
            Some(user) => user.to_json(),
            None => subject.creator(Pod(&before)).to_json(),
        };
        let mut trial = Trial {
            after: before.clone(),
            before,
            ..Trial::default()
        };
        for endpoint in Endpoint::ALL {
            let review = Review::of_new_pod(std::mem::take(&mut trial.after), user.clone());
            self.review(&review, endpoint, &mut trial)
                .map_err(|failure| {
                    let Subject {
                        kind,
                        namespace,
                        name,
                        ..
                    } = subject;
                    PreviewError::Undecided(format!("{kind} {namespace}/{name}"), failure)
                })?;
            trial.after = review.object;
            if trial.denial.is_some() {
                break;
            }
            if endpoint == Endpoint::Mutate {
                for operation in &trial.patch {
                    operation.apply(&mut trial.after);
                }
                defaults::apply_runtime_class(
                    &mut trial.after,
                    &self.world.cluster.objects.runtime_classes,
                );
            }
        }
        Ok(trial)
    }

    /// Adds one endpoint's decision to `trial`.
    pub fn review(
        self,
        review: &Review,
        endpoint: Endpoint,
        trial: &mut Trial,
    ) -> Result<(), Failure> {
        let admission = Admission {
            policies: self.policies,
            cluster: &self.world.cluster,
            endpoint,
            deadline: Instant::now() + CALL_TIMEOUT,
            patience: Patience::Wait,
            writes: KeptnWrites::Skip,
            trace: None,
        };
        let mut decision = admission.decide(review, self.explain)?;
        trial
            .patch
            .extend(decision.patch().iter().map(PatchOp::owned));
        trial.denial = decision
            .denial()
            .map(|denial| (endpoint, denial.message.clone()));
        decision
            .warnings
            .retain(|warning| !trial.warnings.contains(warning));
        trial.warnings.extend(decision.warnings);
        for step in decision.trace {
            trial.steps.push(TrialStep {
                rule: step.rule.number,
                outcome: step.outcome,
                reason: step.reason,
            });
        }
        Ok(())
    }
}

impl Trial {
    /// The numbers of the rules whose conditions held.
    pub fn matched_rules(&self) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter(|step| step.outcome.is_match())
            .map(|step| step.rule)
    }

    /// Makes the policy's edits, and none of the API server's defaults, to the pod or template at
    /// `root`.
    pub fn carry_edits(&self, subject: &Subject, draft: &mut Draft, root: &[Segment<'static>]) {
        let below = |path: &[Segment<'static>]| [root, path].concat();
        let list = patch::path(PodField::Tolerations.path());
        let mut placed = self.before.clone();
        for operation in &self.patch {
            operation.apply(&mut placed);
            if operation.path.starts_with(&list) {
                continue;
            }
            match &operation.change {
                Change::Add(value) | Change::Replace(value) => {
                    draft.set(below(&operation.path), value.clone())
                }
                Change::Remove => draft.remove(below(&operation.path)),
            }
        }
        // The defaults sit between the pod's own tolerations and the new ones, so indexes do not
        // carry over.
        let [own, defaulted, placed] = [&subject.written, &self.before, &placed]
            .map(|pod| pod.at(PodField::Tolerations.path()).items());
        for (index, toleration) in placed.iter().enumerate() {
            if defaulted.get(index) != Some(toleration) {
                let position = if index < own.len() {
                    Segment::Index(index)
                } else {
                    Segment::End
                };
                draft.set(child(below(&list), position), toleration.clone());
            }
        }
    }

    /// The subject's pod or template as written, with the policy's edits.
    pub fn placed(&self, subject: &Subject) -> Json<'static> {
        let mut draft = Draft::new(&subject.written);
        self.carry_edits(subject, &mut draft, &[]);
        draft.current().owned()
    }
}
