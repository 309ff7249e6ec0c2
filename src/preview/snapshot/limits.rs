//! What a namespace allows its pods: LimitRanges, ResourceQuotas and PodDisruptionBudgets.

use std::collections::BTreeMap;

use super::amounts::{Amounts, amounts_in, scaled};
use crate::document::Json;
use crate::kube::meta::selector::{Operator, Requirement, Selector};

/// One namespace's LimitRanges, quotas and budgets, each by name.
#[derive(Default)]
pub struct NamespaceLimits {
    pub ranges: BTreeMap<String, Vec<LimitRangeItem>>,
    pub quotas: BTreeMap<String, ResourceQuota>,
    pub budgets: BTreeMap<String, DisruptionBudget>,
}

/// One entry of a LimitRange's `limits`.
pub struct LimitRangeItem {
    pub applies_to: LimitType,
    pub min: Amounts,
    pub max: Amounts,
    pub default_limit: Amounts,
    pub default_request: Amounts,
    pub max_ratio: Amounts,
}

/// What a LimitRange's entry bounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LimitType {
    Container,
    Pod,
}

/// A ResourceQuota.
pub struct ResourceQuota {
    pub hard: Amounts,
    pub used: Amounts,
    /// `scopes` and `scopeSelector` together. Each key is a scope's name.
    pub scopes: Vec<Requirement>,
}

/// A PodDisruptionBudget.
pub struct DisruptionBudget {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// As its controller last worked it out. `None` if it has no status yet.
    disruptions_allowed: Option<usize>,
    min_available: Json<'static>,
    max_unavailable: Json<'static>,
    pub always_evicts_unready: bool,
}

impl LimitRangeItem {
    /// With the defaults that the API server gives a LimitRange itself.
    pub fn all_in(range: &Json) -> Vec<Self> {
        let mut items = Vec::new();
        for written in range.at(&["spec", "limits"]).items() {
            let applies_to = match written.text("type") {
                "Container" => LimitType::Container,
                "Pod" => LimitType::Pod,
                _ => continue,
            };
            let min = amounts_in(written.get("min"));
            let max = amounts_in(written.get("max"));
            let mut default_limit = max.clone();
            default_limit.extend(amounts_in(written.get("default")));
            let mut default_request = min.clone();
            default_request.extend(default_limit.clone());
            default_request.extend(amounts_in(written.get("defaultRequest")));
            items.push(Self {
                applies_to,
                min,
                max,
                default_limit,
                default_request,
                max_ratio: amounts_in(written.get("maxLimitRequestRatio")),
            });
        }
        items
    }
}

impl ResourceQuota {
    pub fn of(object: &Json) -> Self {
        let mut scopes = Vec::new();
        for name in object.at(&["spec", "scopes"]).strings() {
            scopes.push(Requirement {
                key: name.to_owned(),
                operator: Operator::Exists,
            });
        }
        for written in object
            .at(&["spec", "scopeSelector", "matchExpressions"])
            .items()
        {
            let mut expression = written.clone();
            expression.set("key", written.get("scopeName").clone());
            scopes.extend(Requirement::from_json(&expression));
        }
        Self {
            hard: amounts_in(object.at(&["spec", "hard"])),
            used: amounts_in(object.at(&["status", "used"])),
            scopes,
        }
    }
}

impl DisruptionBudget {
    pub fn of(object: &Json) -> Self {
        let spec = object.get("spec");
        let selector = spec.get("selector");
        let allowed = object.at(&["status", "disruptionsAllowed"]).as_i64();
        Self {
            selector: if selector.is_null() {
                None
            } else {
                Selector::from_json(selector).ok()
            },
            disruptions_allowed: allowed.and_then(|count| count.try_into().ok()),
            min_available: spec.get("minAvailable").owned(),
            max_unavailable: spec.get("maxUnavailable").owned(),
            always_evicts_unready: spec.text("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        }
    }

    /// How many of its pods must be healthy, if it has so many.
    pub fn desired_healthy(&self, pods: usize) -> usize {
        match scaled(&self.max_unavailable, pods, true) {
            Some(unavailable) => pods.saturating_sub(unavailable),
            None => scaled(&self.min_available, pods, true).unwrap_or(0),
        }
    }

    pub fn disruptions_allowed(&self, pods: usize, healthy: usize) -> usize {
        self.disruptions_allowed
            .unwrap_or(healthy.saturating_sub(self.desired_healthy(pods)))
    }
}
