//! A split's pools with their values filled in, and what each does to a pod. That is only ever what a
//! gated pod may gain.

use core::time::Duration;

use super::marks;
use super::slots::{Quota, Slots};
use crate::document::Json;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::defaults;
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting;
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
}

/// Where a pool's pods go once they have waited so long for a node. Fallbacks never make a circle.
#[derive(Clone, Copy, PartialEq)]
pub struct Fallback {
    pub to: usize,
    pub after: Duration,
}

impl ResolvedSplit {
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

    /// For a pod that is in `pool`: whether it could go to `other`, less what `pool` has given it.
    pub fn is_open_without(&self, pod: &Json, pool: usize, other: usize) -> bool {
        let mut own = pod.owned();
        if let Some(pool) = self.pools.get(pool) {
            setting::remove_all(
                &setting::all(&pool.placement).iter().collect::<Vec<_>>(),
                &mut own,
            );
        }
        self.open_to(&own).contains(&other)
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
        holding.retain(|pool| {
            let placed = self.placed(pod, *pool);
            let mut fields = [PodField::NodeSelector, PodField::Affinity].into_iter();
            fields.all(|it| placed.at(it.path()) == pod.at(it.path()))
        });
        let size = |pool: &usize| self.pools.get(*pool).map(|it| it.placement.text_length());
        holding.into_iter().max_by_key(size)
    }

    /// The pod in an open pool, with its labels and without our gate.
    pub fn placed(&self, pod: &Json, pool: usize) -> Json<'static> {
        let mut pod = pod.owned();
        marks::lift_gate(&mut pod);
        if let Some(pool) = self.pools.get(pool) {
            marks::set_labels(&mut pod, Some(&self.label), Some(&pool.name));
            pool.narrow(&mut pod, pool.is_preferred);
            pool.add_tolerations(&mut pod);
            pool.add_preferences(&mut pod);
        }
        pod
    }
}

impl ResolvedPool {
    fn selector(&self) -> &Json<'static> {
        self.placement.at(PodField::NodeSelector.path())
    }

    fn can_take(&self, pod: &Json) -> bool {
        let own = pod.at(PodField::NodeSelector.path());
        if self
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
            let expressions = self.selector().pairs().map(|(key, value)| {
                Json::object([
                    ("key", key.into()),
                    ("operator", "In".into()),
                    ("values", Json::array([value])),
                ])
            });
            let preference = Json::array(expressions)
                .under(&["matchExpressions"])
                .owned();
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
