//! A split's pools with their values filled in, and what each does to a pod. That is only ever what a
//! gated pod may gain.

use super::marks;
use super::slots::{Quota, Slots};
use crate::document::Json;
use crate::kube::affinity::{self, PREFERRED, REQUIRED_TERMS};
use crate::kube::constraints::NodeConstraints;
use crate::kube::field::PodField;
use crate::kube::pod::Pod;
use crate::kube::toleration::Toleration;

const PREFERENCES: [&str; 4] = ["spec", "affinity", "nodeAffinity", PREFERRED];
/// Bounds the work for one pod. Later ordinals start the sequence again.
const MAX_ORDINALS: usize = 100_000;

/// The split that owns a pod. Pools are named by their index in it.
#[derive(Clone)]
pub struct Offer {
    pub rule: String,
    /// The rule's name as a label's value.
    pub label: String,
    pub pools: Vec<OfferedPool>,
}

/// One pool.
#[derive(Clone)]
pub struct OfferedPool {
    pub name: String,
    pub quota: Quota,
    /// A pod with nothing but the pool's selector, tolerations and node affinity.
    pub placement: Json<'static>,
    /// Whether its selector is only a preference.
    pub is_preferred: bool,
}

impl Offer {
    pub(super) fn slots(&self) -> Slots {
        Slots::new(self.pools.iter().map(|pool| pool.quota))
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

    /// How many of so many pods like this one each pool gets.
    pub fn counts(&self, pod: &Json, pods: usize) -> Vec<usize> {
        let (mut slots, open, mut counts) =
            (self.slots(), self.open_to(pod), vec![0; self.pools.len()]);
        for _ in 0..pods.min(MAX_ORDINALS) {
            slots.take(&mut counts, &open);
        }
        counts
    }

    /// The pool of the pod that has so many others before it.
    pub fn pool_at(&self, pod: &Json, ordinal: usize) -> Option<usize> {
        let mut counts = self.counts(pod, ordinal % MAX_ORDINALS);
        Some(self.slots().take(&mut counts, &self.open_to(pod))?.0)
    }

    /// The pod in an open pool, with its labels and without our gate.
    pub fn placed(&self, pod: &Json, pool: usize) -> Json<'static> {
        let mut pod = pod.owned();
        marks::lift_gate(&mut pod);
        if let Some(pool) = self.pools.get(pool) {
            marks::set_labels(&mut pod, Some(&self.label), Some(&pool.name));
            pool.narrow(&mut pod, pool.is_preferred);
            pool.add_to_lists(&mut pod);
        }
        pod
    }
}

impl OfferedPool {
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
        let (own, wanted) = (pod.at(&REQUIRED_TERMS), self.placement.at(&REQUIRED_TERMS));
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

    fn add_to_lists(&self, pod: &mut Json<'static>) {
        for wanted in Pod(&self.placement).tolerations() {
            if !Pod(pod)
                .tolerations()
                .any(|own| own.normalised() == wanted.normalised())
            {
                pod.push_at(PodField::Tolerations.path(), Toleration::to_json(wanted));
            }
        }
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
