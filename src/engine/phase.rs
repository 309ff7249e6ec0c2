//! What phase a request is in, and so which actions run. This is decided here and nowhere else.
//!
//! | Role            | `/mutate`, a new pod | `/mutate`, other | `/validate`                                      |
//! |-----------------|----------------------|------------------|--------------------------------------------------|
//! | `Edit`, `Split` | reached              | never            | never                                            |
//! | `Warn`          | reached              | reached          | reached                                          |
//! | `Deny`          | never                | never            | reached                                          |
//! | `EditAndVerify` | reached              | never            | reached; even if old, when a toleration is added |
//! | `Isolate`       | reached              | never            | even if old, when reserved nodes are at stake    |
//!
//! "Reached" means that the action runs for the requests that its rule covers, as `reach` defines them.
//! "Even if old" adds updates of a pod that the rule matched already.

use super::decision::{DecisionInput, Endpoint};
use super::reach::Reach;
use super::update::Update;
use crate::kube::admission::review::Review;
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::analysis::access::Role;
use crate::policy::{PolicySet, Uses};

/// What is settled about a request before any rule is looked at.
pub struct Phase {
    pub stage: Stage,
    pub update: Option<Update>,
}

/// What the request is here for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// `/mutate`, for a new pod.
    MutatingNewPod,
    /// `/mutate`, for anything else, mirror pods included.
    MutatingOther,
    /// `/validate`. `isolates` says that it has to know whose pod this is.
    Validating { isolates: bool },
}

/// For which matching requests an action runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runs {
    Never,
    /// It runs for the requests within its rule's [`Reach`].
    Reached,
    /// Also an update that did not make the rule match. The action looks at what is new itself.
    EvenIfOld,
}

impl Phase {
    pub fn of(input: DecisionInput) -> Self {
        let review = input.review;
        let mut phase = Self {
            stage: Stage::MutatingOther,
            update: Update::of(review),
        };
        match input.endpoint {
            Endpoint::Mutate => {
                if review.creates_pod() && !Pod(&review.object).claims_to_be_mirror() {
                    phase.stage = Stage::MutatingNewPod;
                }
            }
            Endpoint::Validate => {
                let isolates = phase.is_isolation_at_stake(review, input.policies);
                phase.stage = Stage::Validating { isolates };
            }
        }
        phase
    }

    /// Looks a role up in the table at the top of this file.
    fn runs(&self, role: Role) -> Runs {
        match self.stage {
            Stage::MutatingNewPod => match role {
                Role::Edit | Role::Split | Role::Warn | Role::EditAndVerify | Role::Isolate => {
                    Runs::Reached
                }
                Role::Deny => Runs::Never,
            },
            Stage::MutatingOther => match role {
                Role::Warn => Runs::Reached,
                Role::Edit | Role::Split | Role::Deny | Role::EditAndVerify | Role::Isolate => {
                    Runs::Never
                }
            },
            Stage::Validating { isolates } => match role {
                Role::EditAndVerify if self.added_tolerations().next().is_some() => Runs::EvenIfOld,
                Role::Isolate if isolates => Runs::EvenIfOld,
                Role::Warn | Role::Deny | Role::EditAndVerify => Runs::Reached,
                Role::Edit | Role::Split | Role::Isolate => Runs::Never,
            },
        }
    }

    /// Whether an action runs, in a rule that has matched with this reach.
    pub fn lets_run(&self, role: Role, reach: Reach) -> bool {
        match self.runs(role) {
            Runs::Never => false,
            Runs::Reached => reach.is_full(),
            Runs::EvenIfOld => reach.resource,
        }
    }

    /// Whether any of these actions could run.
    pub fn has_use_for(&self, uses: &Uses) -> bool {
        uses.roles.iter().any(|it| self.runs(*it) != Runs::Never)
    }

    /// Whether any of them needs to hear of a match that is not new.
    pub fn wants_old_matches(&self, uses: &Uses) -> bool {
        uses.roles
            .iter()
            .any(|role| self.runs(*role) == Runs::EvenIfOld)
    }

    pub fn places(&self) -> bool {
        self.stage == Stage::MutatingNewPod
    }

    /// All of a new pod's, or those that an update adds.
    pub fn new_tolerations<'p>(&'p self, review: &Review, pod: Pod<'p>) -> Vec<Toleration<'p>> {
        if review.creates_pod() {
            pod.tolerations().collect()
        } else {
            self.added_tolerations().collect()
        }
    }

    fn added_tolerations(&self) -> impl Iterator<Item = Toleration<'_>> {
        self.update
            .iter()
            .flat_map(|update| update.additions().tolerations())
    }

    /// A new pod can get onto reserved nodes in several ways, and an update only by a toleration.
    fn is_isolation_at_stake(&self, review: &Review, policies: &PolicySet) -> bool {
        if !review.is_for_pods() {
            return false;
        }
        let is_from_a_node = || review.groups().any(|group| group == "system:nodes");
        if Pod(&review.object).claims_to_be_mirror() && is_from_a_node() {
            return false;
        }
        policies.reservations.iter().any(|reservation| {
            let reaches = |toleration: Toleration| toleration.reaches_key(&reservation.key);
            !reservation.exempt.matches(review.namespace())
                && (review.creates_pod() || self.added_tolerations().any(reaches))
        })
    }
}
