//! What a namespace allows its pods: LimitRanges, ResourceQuotas and PodDisruptionBudgets.

use std::collections::{BTreeMap, BTreeSet};

use super::amounts::{Amounts, amounts_in, scaled};
use crate::document::Json;
use crate::kube::controller::number;
use crate::kube::meta::selector::{Operator, Requirement, Selector};

/// One namespace's LimitRanges, quotas and budgets, each by name.
#[derive(Default)]
pub struct NamespaceLimits {
    pub ranges: BTreeMap<String, Vec<LimitRangeItem>>,
    pub quotas: BTreeMap<String, ResourceQuota>,
    pub budgets: BTreeMap<String, DisruptionBudget>,
    pub service_accounts: BTreeSet<String>,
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
    Claim,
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
    /// As its controller last wrote it. Null if there is none yet.
    status: Json<'static>,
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
                "PersistentVolumeClaim" => LimitType::Claim,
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
        let status = object.get("status");
        let observed = status.get("observedGeneration").as_i64();
        // `kubectl create --dry-run=client` prints a status of zeros.
        let is_blank = observed.is_none() && status.get("expectedPods").as_i64() == Some(0);
        let is_stale =
            observed.is_some() && observed < object.at(&["metadata", "generation"]).as_i64();
        Self {
            selector: if selector.is_null() {
                None
            } else {
                Selector::from_json(selector).ok()
            },
            status: if is_blank || is_stale {
                Json::Null
            } else {
                status.owned()
            },
            min_available: spec.get("minAvailable").owned(),
            max_unavailable: spec.get("maxUnavailable").owned(),
            always_evicts_unready: spec.text("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        }
    }

    /// `replicas` is what the controllers of its pods want together. Its own status counts, as far as it has one.
    pub fn status(&self, pods: usize, healthy: usize, replicas: usize) -> BudgetStatus {
        let is_absolute = self.max_unavailable.is_null()
            && self
                .min_available
                .as_scalar()
                .is_none_or(|it| !it.ends_with('%'));
        let expected = if is_absolute { pods } else { replicas };
        let desired = match scaled(&self.max_unavailable, expected, true) {
            Some(unavailable) => expected.saturating_sub(unavailable),
            None => scaled(&self.min_available, expected, true).unwrap_or(0),
        };
        let reported = |field, otherwise| number(self.status.get(field)).unwrap_or(otherwise);
        BudgetStatus {
            healthy: reported("currentHealthy", healthy),
            desired: reported("desiredHealthy", desired),
            allowed: reported(
                "disruptionsAllowed",
                if expected == 0 {
                    0
                } else {
                    healthy.saturating_sub(desired)
                },
            ),
        }
    }
}

/// A budget's `currentHealthy`, `desiredHealthy` and `disruptionsAllowed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BudgetStatus {
    pub healthy: usize,
    pub desired: usize,
    pub allowed: usize,
}
