//! A pod's way through the API server's admission: `/mutate`, again if it has changed, and `/validate`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::time::Instant;

use super::error::PreviewError;
use super::placement;
use super::subject::Subject;
use super::world::{CALL_TIMEOUT, World};
use crate::admit::{Admission, Failure, Patience};
use crate::cluster::keptn::KeptnWrites;
use crate::document::Json;
use crate::engine::{Endpoint, Outcome, Splitting};
use crate::kube::controller::{MADE_UP, Member};
use crate::kube::field::PodField;
use crate::kube::patch::{self, Change, Draft, PatchOp, Segment, child};
use crate::kube::pod::{CONTAINER_LISTS, Pod};
use crate::kube::receipt;
use crate::kube::review::Review;
use crate::kube::setting::{self, Setting};
use crate::policy::PolicySet;
use crate::split::{self, Offer};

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
    /// As `/mutate` first saw it, and as it would be stored, but with no receipt.
    pub before: Json<'static>,
    pub after: Json<'static>,
    /// The policy's own edits to `before`.
    pub patch: Vec<PatchOp<'static>>,
    pub denial: Option<(Refuser, String)>,
    pub warnings: Vec<String>,
    pub steps: Vec<TrialStep>,
    /// The split that owns it.
    pub offer: Option<Offer>,
}

/// Who refuses a pod.
#[derive(Clone, Copy)]
pub enum Refuser {
    Webhook(Endpoint),
    ApiServer,
}

/// What one endpoint made of one rule.
pub struct TrialStep {
    /// The rule's number.
    pub rule: usize,
    pub outcome: Outcome,
    pub reason: String,
    pub would_set: Vec<String>,
}

impl Trier<'_> {
    /// The subject's own pod.
    pub fn subject(self, subject: &Subject) -> Result<Trial, PreviewError> {
        self.pod(subject, subject.pod.clone())
    }

    /// A pod of `subject` as its creator sends it.
    pub fn pod(self, subject: &Subject, pod: Json<'static>) -> Result<Trial, PreviewError> {
        let user = match &self.world.user {
            Some(user) => user.to_json(),
            None => subject.creator(Pod(&pod)).to_json(),
        };
        let mut trial = Trial {
            after: pod,
            ..Trial::default()
        };
        self.admit(&user, &mut trial).map_err(|failure| {
            PreviewError::Undecided(
                format!("{} {}/{}", subject.kind, subject.namespace, subject.name),
                failure,
            )
        })?;
        Ok(trial)
    }

    /// Says which setting the policy takes from a name or a hash which only the controller will know.
    pub fn invented(
        self,
        subject: &Subject,
        member: Member,
        trial: &Trial,
    ) -> Result<Option<String>, PreviewError> {
        if subject.workload.is_none() || !patch::encode(&trial.patch).contains(MADE_UP) {
            return Ok(None);
        }
        let other = self.pod(
            subject,
            subject.pod_for(Member {
                hash: "1111111111",
                ..member
            }),
        )?;
        let [one, other] = [trial, &other].map(|trial| trial.placed(subject));
        let differences = placement::differences(&one, &other);
        let mut labels = trial.before.at(&["metadata", "labels"]).pairs();
        let source = labels
            .find(|(_, value)| value.contains(MADE_UP))
            .map_or("the owner's name", |(key, _)| key);
        Ok(differences.first().map(|it| {
            format!(
                "its {} takes a value that only its controller will know, such as {source}",
                it.setting
            )
            .replace(MADE_UP, "...")
        }))
    }

    fn admit(self, user: &Json<'static>, trial: &mut Trial) -> Result<(), Failure> {
        self.apply_plugins(trial);
        trial.before = trial.after.clone();
        self.call(Endpoint::Mutate, false, user, trial)?;
        if !trial.patch.is_empty() {
            let placed = trial.after.clone();
            self.apply_plugins(trial);
            if trial.after != placed && trial.denial.is_none() {
                self.reinvoke(user, trial, &placed)?;
            }
        }
        self.call(Endpoint::Validate, false, user, trial)
    }

    /// Kubernetes' own mutating plugins, which run before each round of webhooks.
    fn apply_plugins(self, trial: &mut Trial) {
        if let Err(why) = self.world.apply_plugins(&mut trial.after, self.policies) {
            trial
                .denial
                .get_or_insert((Refuser::ApiServer, why.to_string()));
        }
    }

    /// The second pass goes by the receipt, so the first is made again with one. `placed` is the pod
    /// after the first, and before the plugins.
    fn reinvoke(
        self,
        user: &Json<'static>,
        trial: &mut Trial,
        placed: &Json,
    ) -> Result<(), Failure> {
        let mut again = Trial {
            after: trial.before.clone(),
            ..Trial::default()
        };
        self.call(Endpoint::Mutate, true, user, &mut again)?;
        self.apply_plugins(&mut again);
        let first_pass = again.patch.len();
        again.steps.clear();
        self.call(Endpoint::Mutate, true, user, &mut again)?;
        if again.patch.len() == first_pass && again.denial.is_none() {
            return Ok(());
        }
        let mut result = again.after;
        receipt::remove(&mut result);

        let ours = setting::identities(&setting::all(placed));
        let defaulted = setting::all(&trial.after);
        let from_plugins: Vec<&Setting> = defaulted
            .iter()
            .filter(|it| !ours.contains(&it.identity()))
            .collect();
        let mut target = result.clone();
        setting::remove_all(&from_plugins, &mut target);
        let mut draft = Draft::new(&trial.before);
        setting::adopt(&mut draft, &target);
        again.patch.retain(|it| matches!(it.path.get(1), Some(Segment::Key(list)) if CONTAINER_LISTS.contains(&&**list)));
        trial.patch = draft
            .finish()
            .iter()
            .map(PatchOp::owned)
            .chain(again.patch)
            .collect();
        (trial.after, trial.denial) = (result, again.denial);
        (trial.warnings, trial.steps, trial.offer) = (again.warnings, again.steps, again.offer);
        Ok(())
    }

    /// Sends `trial.after` to an endpoint, unless it has been refused.
    fn call(
        self,
        endpoint: Endpoint,
        receipts: bool,
        user: &Json<'static>,
        trial: &mut Trial,
    ) -> Result<(), Failure> {
        if trial.denial.is_some() || !self.world.calls(endpoint, &trial.after) {
            return Ok(());
        }
        let review = Review::of_new_pod(std::mem::take(&mut trial.after), user.clone());
        let earlier = trial.patch.len();
        self.review(&review, endpoint, receipts, trial)?;
        trial.after = review.object;
        for operation in trial.patch.iter().skip(earlier) {
            operation.apply(&mut trial.after);
        }
        Ok(())
    }

    /// Adds one endpoint's decision to `trial`.
    pub fn review(
        self,
        review: &Review,
        endpoint: Endpoint,
        receipts: bool,
        trial: &mut Trial,
    ) -> Result<(), Failure> {
        let admission = Admission {
            policies: self.policies,
            cluster: &self.world.cluster,
            endpoint,
            deadline: Instant::now() + CALL_TIMEOUT,
            patience: Patience::Wait,
            writes: KeptnWrites::Skip,
            receipts,
            splitting: Splitting::Gate,
            origins: &[],
            trace: None,
        };
        let decision = admission.decide(review, self.explain)?;
        trial
            .patch
            .extend(decision.patch().iter().map(PatchOp::owned));
        trial.denial = decision
            .denial()
            .map(|denial| (Refuser::Webhook(endpoint), denial.message.clone()));
        if endpoint == Endpoint::Mutate {
            trial.offer = decision.offer;
        }
        let mut known: HashSet<String> = trial.warnings.iter().cloned().collect();
        trial.warnings.extend(
            decision
                .warnings
                .into_iter()
                .filter(|it| known.insert(it.clone())),
        );
        for step in decision.trace {
            trial.steps.push(TrialStep {
                rule: step.rule.number,
                outcome: step.outcome,
                reason: step.reason,
                would_set: step.would_set,
            });
        }
        Ok(())
    }
}

impl Refuser {
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook(endpoint) => endpoint.name(),
            Self::ApiServer => "apiserver",
        }
    }
}

impl Trial {
    /// The split at whose gate it waits.
    pub fn pending_split(&self) -> Option<&Offer> {
        self.offer
            .as_ref()
            .filter(|_| self.denial.is_none() && split::is_gated(&self.after))
    }

    /// The pod as the scheduler will see it: if it waits for a pool, then in this one, or else the first.
    pub fn released(&self, pool: Option<&str>) -> Cow<'_, Json<'static>> {
        let Some(offer) = self.pending_split() else {
            return Cow::Borrowed(&self.after);
        };
        let open = offer.open_to(&self.after);
        let pool = pool
            .and_then(|name| offer.find(name))
            .filter(|pool| open.contains(pool));
        Cow::Owned(offer.placed(&self.after, pool.or(open.first().copied()).unwrap_or(0)))
    }

    /// How so many pods like it are shared out. Pools that get none yet are there too.
    pub fn shares(&self, count: usize) -> Vec<(Option<&str>, usize)> {
        let Some(offer) = self.pending_split() else {
            return vec![(
                split::pool_of(&self.after).filter(|_| self.offer.is_some()),
                count,
            )];
        };
        let counts = offer.counts(&self.after, count);
        offer
            .open_to(&self.after)
            .into_iter()
            .map(|pool| {
                (
                    Some(offer.name(pool)),
                    counts.get(pool).copied().unwrap_or(0),
                )
            })
            .collect()
    }

    /// The numbers of the rules whose conditions held.
    pub fn matched_rules(&self) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter(|step| step.outcome.is_match())
            .map(|step| step.rule)
    }

    /// Makes the policy's edits, and none of Kubernetes' own, to the pod or template at `root`.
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
        let mut gained = placed
            .iter()
            .filter(|it| !defaulted.contains(it))
            .peekable();
        let mut lost = Vec::new();
        for (index, toleration) in own.iter().enumerate() {
            if placed.contains(toleration) || !defaulted.contains(toleration) {
                continue;
            }
            match gained.next_if(|new| placed.get(index) == Some(new)) {
                Some(new) => draft.set(child(below(&list), Segment::Index(index)), new.clone()),
                None => lost.push(index),
            }
        }
        for index in lost.iter().rev() {
            draft.remove(child(below(&list), Segment::Index(*index)));
        }
        if !own.is_empty() && lost.len() == own.len() {
            draft.remove(below(&list));
        }
        for toleration in gained {
            draft.append(below(&list), toleration.clone());
        }
    }

    /// The subject's pod or template as written, with the policy's edits.
    pub fn placed(&self, subject: &Subject) -> Json<'static> {
        let mut draft = Draft::new(&subject.written);
        self.carry_edits(subject, &mut draft, &[]);
        draft.current().owned()
    }
}
