//! Pods that take one branch of a `firstOf` at `/mutate`, and another at `/validate`. Only `check` asks.

use super::access::Role;
use super::order::Order;
use crate::policy::rule::Rule;
use crate::policy::set::PolicySet;

/// Rules of a `firstOf` that edit a pod and then match it no longer, so that `/validate` goes on to a
/// later one. Each comes with what it reads, and that later rule.
pub fn two_branches(set: &PolicySet) -> Vec<(&Rule, String, &Rule)> {
    let order = Order::of(set);
    let judges = |role: &Role| matches!(role, Role::Deny | Role::Warn);
    let mut found = Vec::new();
    for group in set.rules().into_iter().filter(|it| it.is_first_of()) {
        let mut later_judge = None;
        for rule in group.members().iter().rev().filter(|it| !it.audit) {
            if let Some(judge) = later_judge
                && rule.uses.edits()
                && let Some(reader) = order.readers.get(&rule.number)
                && let Some(hazard) = order.first_hazard(reader, |flip, _| flip.to_false)
            {
                found.push((rule, hazard.what, judge));
            }
            if rule.uses.roles.iter().any(judges) {
                later_judge = Some(rule);
            }
        }
    }
    found.sort_unstable_by_key(|(rule, ..)| rule.number);
    found
}
