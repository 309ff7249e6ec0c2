//! A pod's way through admission, with nothing stored: `/mutate`, again if the API server has changed
//! the pod since, and `/validate`.

use std::collections::HashSet;

use crate::admit::{Admission, Failure};
use crate::document::{Invalid, Json};
use crate::engine::{Endpoint, Outcome, Receipts};
use crate::kube::admission::patch::{Draft, PatchOp, Segment};
use crate::kube::admission::request::User;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata::RECEIPT;
use crate::kube::pod::accessors::CONTAINER_LISTS;
use crate::kube::pod::setting::{self, Setting};
use crate::split::ResolvedSplit;

/// Tries pods under one set of policies.
#[derive(Clone, Copy)]
pub struct DryRun<'a>(Admission<'a>);

/// What the API server does around its webhooks, as far as the caller knows.
pub trait ApiServer {
    /// Its mutating plugins, which run before each round of webhooks. An error refuses the pod.
    fn mutate(&self, pod: &mut Json<'static>) -> Result<(), Invalid>;

    /// Whether a registration shows the pod to this endpoint.
    fn calls(&self, endpoint: Endpoint, pod: &Json) -> bool;
}

/// What became of a pod.
#[derive(Default)]
pub struct Admitted {
    /// As `/mutate` first saw it, and as it would be stored, but with no new receipt.
    pub before: Json<'static>,
    pub after: Json<'static>,
    /// The policy's own edits to `before`.
    pub patch: Vec<PatchOp<'static>>,
    pub denial: Option<(Refuser, String)>,
    pub warnings: Vec<String>,
    pub steps: Vec<RuleOutcome>,
    /// The split that owns it.
    pub split: Option<ResolvedSplit>,
}

/// Who refuses a pod.
#[derive(Clone, Copy)]
pub enum Refuser {
    Webhook(Endpoint),
    ApiServer,
    /// The API server too, for a ResourceQuota.
    Quota,
}

/// What one endpoint made of one rule.
pub struct RuleOutcome {
    /// The rule's position among all the rules.
    pub rule: usize,
    pub outcome: Outcome,
    pub reason: String,
    pub would_set: Vec<String>,
}

impl<'a> DryRun<'a> {
    pub fn new(admission: Admission<'a>) -> Self {
        Self(Admission {
            receipts: Receipts::Off,
            ..admission
        })
    }

    pub fn with_receipts(self) -> Self {
        Self(Admission {
            receipts: Receipts::On,
            ..self.0
        })
    }

    /// What would happen if `user` created this pod.
    pub fn create(
        self,
        pod: Json<'static>,
        user: &User,
        server: &dyn ApiServer,
    ) -> Result<Admitted, Failure> {
        let mut admitted = Admitted {
            after: pod,
            ..Admitted::default()
        };
        admitted.run_plugins(server);
        admitted.before = admitted.after.clone();
        self.send(Endpoint::Mutate, user, server, &mut admitted)?;
        if !admitted.patch.is_empty() {
            let placed = admitted.after.clone();
            admitted.run_plugins(server);
            if admitted.after != placed && admitted.denial.is_none() {
                self.reinvoke(user, server, &mut admitted, &placed)?;
            }
        }
        self.send(Endpoint::Validate, user, server, &mut admitted)?;
        Ok(admitted)
    }

    /// What `/validate` makes of any request.
    pub fn validate(self, review: &Review) -> Result<Admitted, Failure> {
        let mut admitted = Admitted::default();
        self.record(review, Endpoint::Validate, &mut admitted)?;
        Ok(admitted)
    }

    /// The second pass goes by the receipt, so the first is made again with one. `placed` is the pod
    /// after the first pass, and before the plugins.
    fn reinvoke(
        self,
        user: &User,
        server: &dyn ApiServer,
        admitted: &mut Admitted,
        placed: &Json,
    ) -> Result<(), Failure> {
        let with_receipts = self.with_receipts();
        let mut again = Admitted {
            after: admitted.before.clone(),
            ..Admitted::default()
        };
        with_receipts.send(Endpoint::Mutate, user, server, &mut again)?;
        again.run_plugins(server);
        let first_pass = again.patch.len();
        again.steps.clear();
        with_receipts.send(Endpoint::Mutate, user, server, &mut again)?;
        if again.patch.len() == first_pass && again.denial.is_none() {
            admitted.add_warnings(again.warnings);
            return Ok(());
        }
        remove_receipt(&mut again.after);

        // The two patches have the plugins' edits between them, so one is made that stands for both.
        let ours = setting::identities(&setting::all(placed));
        let defaulted = setting::all(&admitted.after);
        let from_plugins: Vec<&Setting> = defaulted
            .iter()
            .filter(|it| !ours.contains(&it.identity()))
            .collect();
        let mut target = again.after.clone();
        setting::remove_all(&from_plugins, &mut target);
        let mut draft = Draft::new(&admitted.before);
        setting::adopt(&mut draft, &target);
        let mut patch: Vec<PatchOp> = draft.finish().iter().map(PatchOp::owned).collect();
        patch.extend(again.patch.drain(..).filter(sets_a_variable));
        *admitted = Admitted {
            before: std::mem::take(&mut admitted.before),
            patch,
            ..again
        };
        Ok(())
    }

    /// Sends `admitted.after` to an endpoint, unless it has been refused.
    fn send(
        self,
        endpoint: Endpoint,
        user: &User,
        server: &dyn ApiServer,
        admitted: &mut Admitted,
    ) -> Result<(), Failure> {
        if admitted.denial.is_some() || !server.calls(endpoint, &admitted.after) {
            return Ok(());
        }
        let review = Review::of_new_pod(std::mem::take(&mut admitted.after), user.to_json());
        let earlier = admitted.patch.len();
        self.record(&review, endpoint, admitted)?;
        admitted.after = review.into_patched(admitted.patch.get(earlier..).unwrap_or_default());
        Ok(())
    }

    /// Adds one endpoint's decision to `admitted`.
    fn record(
        self,
        review: &Review,
        endpoint: Endpoint,
        admitted: &mut Admitted,
    ) -> Result<(), Failure> {
        let mut decision = Admission { endpoint, ..self.0 }.decide(review)?;
        match endpoint {
            Endpoint::Mutate => admitted.split = decision.split.take(),
            Endpoint::Validate => self.0.judge_release(review, &mut decision)?,
        }
        admitted
            .patch
            .extend(decision.patch().iter().map(PatchOp::owned));
        if let Some(denial) = decision.denial() {
            admitted.denial = Some((Refuser::Webhook(endpoint), denial.message.clone()));
        }
        admitted.add_warnings(decision.warnings);
        for step in decision.trace {
            admitted.steps.push(RuleOutcome {
                rule: step.rule.number,
                outcome: step.outcome,
                reason: step.reason,
                would_set: step.would_set,
            });
        }
        Ok(())
    }
}

impl Admitted {
    fn run_plugins(&mut self, server: &dyn ApiServer) {
        if self.denial.is_none()
            && let Err(why) = server.mutate(&mut self.after)
        {
            self.denial = Some((Refuser::ApiServer, why.to_string()));
        }
    }

    fn add_warnings(&mut self, warnings: Vec<String>) {
        let mut known: HashSet<String> = self.warnings.iter().cloned().collect();
        for warning in warnings {
            if known.insert(warning.clone()) {
                self.warnings.push(warning);
            }
        }
    }
}

impl Refuser {
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook(endpoint) => endpoint.name(),
            Self::ApiServer | Self::Quota => "apiserver",
        }
    }
}

fn sets_a_variable(operation: &PatchOp) -> bool {
    matches!(operation.path.get(1), Some(Segment::Key(list)) if CONTAINER_LISTS.contains(&&**list))
}

/// Takes the receipt off a pod, and `annotations` too if that is then empty.
pub fn remove_receipt(pod: &mut Json) {
    let Some(metadata) = pod.get_mut("metadata") else {
        return;
    };
    let taken = metadata
        .get_mut("annotations")
        .map(|annotations| annotations.take(RECEIPT));
    if taken.is_some_and(|text| !text.is_null()) && metadata.get("annotations").entries().is_empty()
    {
        metadata.take("annotations");
    }
}

impl Outcome {
    pub fn is_match(self) -> bool {
        self.has_run() || self == Self::Entered
    }
}
