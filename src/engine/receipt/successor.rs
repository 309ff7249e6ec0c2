//! Which of the settings that a receipt claims have a successor, and so may go.
//!
//! | Setting                    | May go when the policy newly gives                               |
//! |----------------------------|------------------------------------------------------------------|
//! | an entry or a name         | another value for it, unless it is a class that has been applied |
//! | a constraint on nodes      | one on the same label that contradicts it                        |
//! | a spread constraint        | one by the same key, and no softer                               |
//! | a preference for nodes     | one for the same labels                                          |
//! | an eviction delay          | another for that taint                                           |
//! | any other toleration       | some placement; and it is known to be ours, and nothing needs it |
//! | a gate, or pod affinity    | never                                                            |

use std::collections::{BTreeSet, HashSet};

use super::format::{Entry, Receipt};
use crate::document::Json;
use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::kube::pod::canonical::canonical;
use crate::kube::pod::field::{Layout, PodField};
use crate::kube::pod::setting::{self, Identity, Setting};
use crate::kube::scheduling::affinity::{self, MAX_TERMS};
use crate::kube::scheduling::constraints::{NodeConstraints, contradiction};
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::templates::value::InNamespace;
use crate::policy::{PolicySet, Rule};

/// A pod as it came, beside the same pod undone and placed again.
pub struct Comparison<'s> {
    policies: &'s PolicySet,
    receipt: &'s Receipt<'s>,
    pod: &'s Json<'s>,
    result: &'s Json<'s>,
    before: HashSet<Identity>,
    pub after: HashSet<Identity>,
    /// What the rules wrote this time.
    given: HashSet<Identity>,
    /// The part of that which the pod did not come with.
    fresh: Vec<Setting<'s>>,
}

impl<'s> Comparison<'s> {
    pub fn new(
        policies: &'s PolicySet,
        receipt: &'s Receipt<'s>,
        pod: &'s Json<'s>,
        result: &'s Json<'s>,
        mut written: Vec<Setting<'s>>,
    ) -> Self {
        let [before, after] = [pod, result].map(|pod| setting::identities(&setting::all(pod)));
        let given = setting::identities(&written);
        written.retain(|it| !before.contains(&it.identity()) && after.contains(&it.identity()));
        Self {
            policies,
            receipt,
            pod,
            result,
            before,
            after,
            given,
            fresh: written,
        }
    }

    /// What the receipt must not be allowed to take off or put back, besides `kept`.
    pub fn must_stay(&self, kept: &HashSet<Identity>, applied: &[PodField]) -> Vec<Identity> {
        let mut staying = self.loosened_requirements();
        let mut tolerations = Vec::new();
        for entry in &self.receipt.rules {
            for setting in entry.added.iter().filter(|it| self.is_lost(it)) {
                if setting.field == PodField::Tolerations {
                    tolerations.push((entry, setting));
                } else if applied.contains(&setting.field)
                    || (setting.place.layout != Layout::Terms && !self.has_successor(setting))
                {
                    staying.push(setting.identity());
                }
            }
            for identity in entry.replaced.iter().map(Setting::identity) {
                if self.after.contains(&identity)
                    && !self.before.contains(&identity)
                    && !self.given.contains(&identity)
                {
                    staying.push(identity);
                }
            }
        }
        staying.retain(|identity| !kept.contains(identity));
        // Tolerations are judged last, by the constraints that stay.
        if staying.is_empty() {
            for (entry, setting) in tolerations {
                if !kept.contains(&setting.identity()) && !self.may_drop(entry, setting) {
                    staying.push(setting.identity());
                }
            }
        }
        staying
    }

    fn is_lost(&self, setting: &Setting) -> bool {
        let identity = setting.identity();
        self.before.contains(&identity) && !self.after.contains(&identity)
    }

    fn has_successor(&self, old: &Setting) -> bool {
        let mut rivals = self.fresh.iter().filter(|new| new.place == old.place);
        let is_hard = |it: &Setting| it.value.text("whenUnsatisfiable") == "DoNotSchedule";
        match old.place.layout {
            Layout::Map | Layout::Name => {
                rivals.any(|new| new.key == old.key) || self.is_contradicted(old)
            }
            Layout::Terms => self.is_contradicted(old),
            Layout::List if old.field == PodField::Spread => rivals.any(|new| {
                new.value.text("topologyKey") == old.value.text("topologyKey")
                    && (is_hard(new) || !is_hard(old))
            }),
            Layout::List => {
                let keys = preferred_keys(old);
                !keys.is_empty() && rivals.any(|new| preferred_keys(new) == keys)
            }
            Layout::Variables => false,
        }
    }

    /// By the policy's own constraints alone: those of the pod's owner do not count.
    fn is_contradicted(&self, old: &Setting) -> bool {
        let Some(old) = old.requirement() else {
            return false;
        };
        let fresh = self.fresh.iter().filter_map(Setting::requirement);
        let mut rivals = fresh.filter(|new| new.key == old.key).peekable();
        let contradicts = |new: &Requirement| contradiction([new, &old], Tags::Labels).is_some();
        let no_way_is_left = || {
            let constraints = NodeConstraints::of(self.result);
            let mut ways = constraints.terms.iter().flatten().flatten();
            constraints.selector.get(&old.key).is_some_and(contradicts)
                || ways.all(|term| term.labels.iter().any(contradicts))
        };
        rivals.peek().is_some() && rivals.all(|new| contradicts(&new)) && no_way_is_left()
    }

    /// Each term of the result has to ask for all that some term of the pod did, but for what has a
    /// successor. If not, this gives the requirements that have to stay.
    fn loosened_requirements(&self) -> Vec<Identity> {
        let added = self.receipt.added();
        let claimed: Vec<&Setting> = added
            .filter(|it| it.place.layout == Layout::Terms && self.before.contains(&it.identity()))
            .collect();
        if claimed.is_empty() {
            return Vec::new();
        }
        let (gone, kept): (Vec<&Setting>, Vec<&Setting>) = claimed
            .iter()
            .partition(|it| self.is_lost(it) && self.has_successor(it));
        let gone: HashSet<String> = gone.iter().map(|it| canonical(it.value)).collect();
        let [old, new] = [self.pod, self.result].map(affinity::canonical_terms);
        let is_as_narrow = |term: &HashSet<String>| {
            let is_met = |need| term.contains(need) || gone.contains(need);
            old.iter().any(|old| old.iter().all(is_met))
        };
        let is_claimed = |place: &str| claimed.iter().any(|it| it.place.name == place);
        let is_rewritten = self.given.iter().any(|(place, _)| is_claimed(place));
        let is_explained = is_rewritten || !kept.iter().any(|it| self.is_lost(it));
        if is_explained && old.len() <= MAX_TERMS && new.iter().all(is_as_narrow) {
            return Vec::new();
        }
        // Taking a requirement out of only some terms would mix up the alternatives.
        let can_part = claimed
            .iter()
            .all(|it| old.iter().all(|term| term.contains(&canonical(it.value))));
        let staying = if can_part { kept } else { claimed };
        staying.into_iter().map(Setting::identity).collect()
    }

    fn may_drop(&self, entry: &Entry, claimed: &Setting) -> bool {
        let toleration = Toleration::of(claimed.value);
        let is_toleration = |it: &&Setting| it.field == PodField::Tolerations;
        let mut successors = self.fresh.iter().filter(is_toleration);
        if toleration.is_eviction_delay() {
            return successors.any(|it| Toleration::of(it.value).key == toleration.key);
        }
        if successors.next().is_none() && self.fresh.iter().all(|it| it.requirement().is_none()) {
            return false;
        }
        let mut givers = self.policies.rules();
        givers.retain(|rule| rule.can_give(claimed, InNamespace::Any));
        let lost = entry.added.iter().filter(|it| self.is_lost(it));
        let mut lost_constraints = lost.filter_map(Setting::requirement);
        if givers.is_empty() && !lost_constraints.any(|need| mirrors(toleration, &need)) {
            return false;
        }
        // A constraint that stays may lead to the very nodes that the toleration opens.
        let given_with_it = setting::identities(&entry.added);
        for setting in setting::all(self.result) {
            let can_give = |rule: &&Rule| rule.can_give(&setting, InNamespace::Any);
            if let Some(need) = setting.requirement()
                && !self.given.contains(&setting.identity())
                && (given_with_it.contains(&setting.identity())
                    || mirrors(toleration, &need)
                    || givers.iter().any(can_give))
            {
                return false;
            }
        }
        true
    }
}

/// Whether the toleration looks as if it were for the nodes that the requirement selects.
fn mirrors(toleration: Toleration, need: &Requirement) -> bool {
    let value = toleration.only_value().filter(|value| !value.is_empty());
    if toleration.reaches_key(&need.key) {
        return value.is_none() || need.accepts(value);
    }
    matches!(need.operator, Operator::In(_)) && need.accepts(value)
}

fn preferred_keys<'s>(setting: &Setting<'s>) -> BTreeSet<&'s str> {
    let expressions = setting.value.at(&["preference", "matchExpressions"]);
    expressions
        .items()
        .iter()
        .map(|it| it.text("key"))
        .collect()
}
