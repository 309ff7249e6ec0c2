//! A split's pools with their values filled in, and what each does to a pod. That is only ever what a
//! gated pod may gain.

use core::time::Duration;

use super::marks;
use super::slots::{Quota, Slots};
use crate::document::Json;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::defaults;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::affinity::{self, PREFERRED, REQUIRED_TERMS};
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::kube::scheduling::toleration::Toleration;

const PREFERENCES: [&str; 4] = ["spec", "affinity", "nodeAffinity", PREFERRED];
/// Kubernetes counts in 32 bits, but anyone can write the label.
const MAX_ORDINAL: usize = u32::MAX as usize;

/// The split that owns a pod. Pools are named by their index in it.
#[derive(Clone, PartialEq)]
pub struct ResolvedSplit {
    pub rule: String,
    /// The rule's name as a label's value.
    pub label: String,
    pub pools: Vec<ResolvedPool>,
}

/// One pool of a split, with its `$(...)` filled in.
#[derive(Clone, PartialEq)]
pub struct ResolvedPool {
    pub name: String,
    pub quota: Quota,
    /// A pod with nothing but the pool's selector, tolerations and node affinity.
    pub placement: Json<'static>,
    /// Whether its selector is only a preference.
    pub is_preferred: bool,
    pub fallback: Option<Fallback>,
    /// Whether one of the pod's volumes cannot be used from its nodes.
    pub is_out_of_reach: bool,
}

/// Where a pool's pods go once they have waited so long for a node. Fallbacks never make a circle.
#[derive(Clone, Copy, PartialEq)]
pub struct Fallback {
    pub to: usize,
    pub after: Duration,
    pub by: FallbackMethod,
}

/// How a pod gets to another pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FallbackMethod {
    /// It is deleted, and its ReplicaSet makes another.
    Replacement,
    /// It has affinity for both pools from the start, and gains the second one's tolerations.
    Toleration,
}

impl ResolvedSplit {
    /// The pool's fallback, that one's, and so on.
    pub fn fallbacks_from(&self, pool: usize) -> impl Iterator<Item = Fallback> {
        let of = |pool: usize| self.pools.get(pool)?.fallback;
        std::iter::successors(of(pool), move |fallback| of(fallback.to))
    }

    /// The pool, and each that follows it by toleration.
    pub fn by_toleration_from(&self, pool: usize) -> impl Iterator<Item = usize> {
        let later = self
            .fallbacks_from(pool)
            .take_while(|it| it.by == FallbackMethod::Toleration);
        [pool].into_iter().chain(later.map(|it| it.to))
    }

    pub fn falls_back_by_toleration(&self, pool: usize) -> bool {
        self.by_toleration_from(pool).count() > 1
    }

    pub fn slots(&self) -> Slots {
        Slots(self.pools.iter().map(|pool| pool.quota).collect())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.pools.iter().position(|pool| pool.name == name)
    }

    pub fn name(&self, pool: usize) -> &str {
        self.pools.get(pool).map_or("", |pool| &pool.name)
    }

    /// The pools that the pod's own constraints do not rule out.
    pub fn open_to(&self, pod: &Json) -> Vec<usize> {
        let mut open = Vec::new();
        for (index, pool) in self.pools.iter().enumerate() {
            if pool.can_take(pod) {
                open.push(index);
            }
        }
        open
    }

    /// The one pool that takes every pod, so that nothing has to be counted.
    pub fn sole_pool(&self) -> Option<usize> {
        let mut due = self
            .pools
            .iter()
            .enumerate()
            .filter(|(_, it)| it.quota.is_due_any());
        let (pool, _) = due.next()?;
        due.next().is_none().then_some(pool)
    }

    /// How many of so many pods like this one each pool gets.
    pub fn counts(&self, pod: &Json, pods: usize) -> Vec<usize> {
        self.slots().counts(pods, &self.open_to(pod))
    }

    /// The pool of the pod that has so many others before it.
    pub fn pool_at(&self, pod: &Json, ordinal: usize) -> Option<usize> {
        let counts = self.counts(pod, ordinal.min(MAX_ORDINAL));
        self.slots().next_pool(&counts, &self.open_to(pod))
    }

    /// The pool whose nodes the pod is already held to, or prefers. Of several, the one that asks most.
    pub fn pool_holding(&self, pod: &Json) -> Option<usize> {
        let mut holding = self.open_to(pod);
        holding.retain(|pool| self.holds(pod, *pool));
        let size = |pool: &usize| self.pools.get(*pool).map(|it| it.placement.text_length());
        holding.into_iter().max_by_key(size)
    }

    /// Whether the pod asks of a node all that this pool would have it ask.
    pub fn holds(&self, pod: &Json, pool: usize) -> bool {
        let placed = self.placed(pod, pool);
        let mut fields = [PodField::NodeSelector, PodField::Affinity].into_iter();
        self.pools.get(pool).is_some_and(|it| it.can_take(pod))
            && fields.all(|it| placed.at(it.path()) == pod.at(it.path()))
    }

    /// The pod in an open pool, with its labels and without our gate.
    pub fn placed(&self, pod: &Json, pool: usize) -> Json<'static> {
        let mut pod = pod.owned();
        let reachable = self.reachable_from(pool, &pod);
        if let Some(pool) = self.pools.get(pool) {
            marks::set_labels(&mut pod, Some(&self.label), Some(&pool.name));
            if reachable.len() > 1 {
                hold_to_any(&mut pod, &reachable);
            } else {
                pool.narrow(&mut pod, pool.is_preferred);
            }
            pool.add_tolerations(&mut pod);
            pool.add_preferences(&mut pod);
        }
        marks::lift_gate(&mut pod);
        pod
    }

    /// The pod with a later pool's label and tolerations. That is all that a pod past its gate can gain.
    pub fn tolerating(&self, pod: &Json, pool: usize) -> Json<'static> {
        let mut pod = pod.owned();
        if let Some(pool) = self.pools.get(pool) {
            marks::set_labels(&mut pod, Some(&self.label), Some(&pool.name));
            pool.add_tolerations(&mut pod);
        }
        pod
    }

    /// A gated pod that has terms cannot gain more. So beside each of its own it gets, at admission, one for each
    /// pool that it may come to tolerate. They add no node, since the first ones ask for less.
    pub fn add_terms_for_later(&self, pod: &mut Json<'static>) {
        let mut later = Vec::new();
        for pool in self.open_to(pod) {
            later.extend(
                self.reachable_from(pool, pod)
                    .iter()
                    .skip(1)
                    .map(|it| it.term()),
            );
        }
        let mut terms = pod.at(&REQUIRED_TERMS).items().to_vec();
        if later.is_empty() || terms.is_empty() {
            return;
        }
        for term in affinity::narrow(&terms, &later)
            .ok()
            .flatten()
            .unwrap_or_default()
        {
            if !affinity::has(&terms, &term) {
                terms.push(term);
            }
        }
        pod.set_at(&REQUIRED_TERMS, Json::Array(terms));
    }

    /// The pool, and those that this pod could go on to by toleration.
    fn reachable_from(&self, pool: usize, pod: &Json) -> Vec<&ResolvedPool> {
        let mut reachable = Vec::from_iter(self.pools.get(pool));
        let later = self
            .by_toleration_from(pool)
            .skip(1)
            .filter_map(|it| self.pools.get(it));
        reachable.extend(later.filter(|it| it.can_take(pod)));
        reachable
    }
}

/// Gives the pod affinity for each of these pools. Their taints keep it to the first, until it tolerates them.
fn hold_to_any(pod: &mut Json<'static>, pools: &[&ResolvedPool]) {
    let wanted: Vec<Json> = pools.iter().map(|pool| pool.term()).collect();
    if pools.iter().take(1).any(|it| it.is_preferred) || wanted.iter().any(affinity::is_empty) {
        return;
    }
    let own = pod.at(&REQUIRED_TERMS).items();
    let mut terms = Vec::new();
    for term in own {
        let term = std::slice::from_ref(term);
        // A gated pod keeps its number of terms.
        let most = if marks::is_gated(pod) {
            1
        } else {
            wanted.len()
        };
        let narrowed = match affinity::narrow(term, &wanted) {
            Ok(None) => None,
            Ok(Some(_)) | Err(_) => affinity::narrow(term, wanted.split_at(most).0)
                .ok()
                .flatten(),
        };
        terms.extend(narrowed.unwrap_or(term.to_vec()));
    }
    pod.set_at(
        &REQUIRED_TERMS,
        Json::Array(if terms.is_empty() { wanted } else { terms }),
    );
}

impl ResolvedPool {
    fn selector(&self) -> &Json<'static> {
        self.placement.at(PodField::NodeSelector.path())
    }

    /// Its selector and its required affinity, as one term.
    pub fn term(&self) -> Json<'static> {
        let own = self.placement.at(&REQUIRED_TERMS).items().first();
        let mut term = own.cloned().unwrap_or(Json::Object(Vec::new()));
        for expression in self.selector_as_expressions() {
            term.push_at(&["matchExpressions"], expression);
        }
        term
    }

    fn selector_as_expressions(&self) -> impl Iterator<Item = Json<'static>> {
        self.selector()
            .pairs()
            .map(|(key, value)| affinity::is_in(key, [value]))
    }

    pub fn can_take(&self, pod: &Json) -> bool {
        let own = pod.at(PodField::NodeSelector.path());
        if self.is_out_of_reach
            || self
                .selector()
                .pairs()
                .any(|(key, value)| own.entry_text(key).is_some_and(|own| own != value))
        {
            return false;
        }
        let mut narrowed = own.owned().under(PodField::NodeSelector.path());
        narrowed.set_at(&REQUIRED_TERMS, pod.at(&REQUIRED_TERMS).owned());
        self.narrow(&mut narrowed, false)
            && NodeConstraints::of(&narrowed).contradiction().is_none()
    }

    /// Returns whether the pod had room for the required affinity.
    fn narrow(&self, pod: &mut Json<'static>, without_selector: bool) -> bool {
        let mut selector = pod.at(PodField::NodeSelector.path()).clone();
        for (key, value) in self.selector().entries() {
            selector.set(key.clone(), value.clone());
        }
        if !without_selector && !selector.is_null() {
            pod.set_at(PodField::NodeSelector.path(), selector);
        }
        let own = pod.at(&REQUIRED_TERMS);
        let wanted = self.placement.at(&REQUIRED_TERMS);
        let terms = if wanted.is_null() {
            None
        } else if own.is_null() {
            Some(wanted.items().to_vec())
        } else {
            let Ok(terms) = affinity::narrow(own.items(), wanted.items()) else {
                return false;
            };
            terms
        };
        if let Some(terms) = terms {
            pod.set_at(&REQUIRED_TERMS, Json::Array(terms));
        }
        true
    }

    /// An update cannot take a toleration off. So where the API server would drop one of a pair, the
    /// new one is left out.
    fn add_tolerations(&self, pod: &mut Json<'static>) {
        let is_merged = defaults::has_tolerations_merged(Pod(pod));
        let all = Pod(&self.placement).tolerations();
        for wanted in all.clone() {
            let is_same = |own: Toleration| own.normalised() == wanted.normalised();
            let overlaps = |own: Toleration| own.covers(wanted) || wanted.covers(own);
            let has_wider = || {
                all.clone()
                    .any(|other| !is_same(other) && other.covers(wanted))
            };
            let is_left_out = Pod(pod).tolerations().any(is_same)
                || (is_merged && (Pod(pod).tolerations().any(overlaps) || has_wider()));
            if !is_left_out {
                pod.push_at(PodField::Tolerations.path(), wanted.to_json());
            }
        }
    }

    fn add_preferences(&self, pod: &mut Json<'static>) {
        let mut preferences = self.placement.at(&PREFERENCES).items().to_vec();
        if self.is_preferred && !self.selector().entries().is_empty() {
            let preference =
                Json::array(self.selector_as_expressions()).under(&["matchExpressions"]);
            preferences.push(Json::object([
                ("weight", 100_i64.into()),
                ("preference", preference),
            ]));
        }
        for preference in preferences {
            if !affinity::has(pod.at(&PREFERENCES).items(), &preference) {
                pod.push_at(&PREFERENCES, preference);
            }
        }
    }
}
