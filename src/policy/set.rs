//! All the policies that are in force together.

use std::collections::HashSet;

use super::access::Read;
use super::action::{Action, Dedicate};
use super::glob::Globs;
use super::rule::{Body, Rule, Uses};
use crate::document::View;
use crate::kube::selector::Selector;
use crate::kube::{field, review};

/// Policies in the order they are applied.
pub struct PolicySet {
    pub policies: Vec<Policy>,
    pub reservations: Vec<Reservation>,
    /// What is parsed of a pod for these policies.
    pub pod_view: View,
    /// The same, inside a review.
    pub review_view: View,
}

/// One document of `kind: Policy`.
pub struct Policy {
    pub scope: Scope,
    pub rules: Vec<Rule>,
    pub uses: Uses,
}

/// The namespaces that a policy is for.
#[derive(Default)]
pub struct Scope {
    pub excluded: Globs,
    pub selector: Selector,
}

/// A taint and label key that `dedicate` keeps for its owners. Rules that share a key share one.
pub struct Reservation {
    pub key: String,
    pub audit: bool,
    pub exempt: Globs,
    /// The policies whose scopes it covers, by index.
    pub policies: Vec<usize>,
}

impl PolicySet {
    pub(super) fn new(mut policies: Vec<Policy>) -> Self {
        let mut next = 0;
        for policy in &mut policies {
            number(&mut policy.rules, &mut next);
        }
        let mut reservations = Vec::new();
        for (index, policy) in policies.iter().enumerate() {
            for rule in Rule::flatten(&policy.rules) {
                for dedicate in rule.actions().iter().filter_map(Action::as_dedicate) {
                    reserve(&mut reservations, dedicate, rule.audit, index);
                }
            }
        }
        let pod_view = pod_view(&policies);
        Self {
            review_view: review::view(pod_view.clone()),
            pod_view,
            policies,
            reservations,
        }
    }

    /// Every rule in order, each group before its members.
    pub fn rules(&self) -> Vec<&Rule> {
        self.policies
            .iter()
            .flat_map(|policy| Rule::flatten(&policy.rules))
            .collect()
    }

    pub fn reservation(&self, key: &str, audit: bool) -> Option<&Reservation> {
        self.reservations
            .iter()
            .find(|reservation| reservation.key == key && reservation.audit == audit)
    }
}

fn number(rules: &mut [Rule], next: &mut usize) {
    for rule in rules {
        rule.number = *next;
        *next += 1;
        match &mut rule.body {
            Body::Rules(members) | Body::FirstOf(members) => number(members, next),
            Body::Then(_) => {}
        }
    }
}

fn reserve(reservations: &mut Vec<Reservation>, dedicate: &Dedicate, audit: bool, policy: usize) {
    match reservations
        .iter_mut()
        .find(|known| known.key == dedicate.key && known.audit == audit)
    {
        Some(known) => {
            known.exempt.extend(dedicate.exempt.patterns());
            known.policies.push(policy);
            known.policies.dedup();
        }
        None => reservations.push(Reservation {
            key: dedicate.key.clone(),
            audit,
            exempt: dedicate.exempt.clone(),
            policies: vec![policy],
        }),
    }
}

/// Every field that a test or an action declares.
fn pod_view(policies: &[Policy]) -> View {
    let mut fields = HashSet::new();
    for rule in policies
        .iter()
        .flat_map(|policy| Rule::flatten(&policy.rules))
    {
        let mut reads: Vec<Read> = rule.tests().map(|test| test.read()).collect();
        for access in rule.accesses() {
            fields.extend(access.writes.iter().map(|write| write.field));
            reads.extend(access.reads);
        }
        fields.extend(reads.iter().filter_map(|read| Some(read.of_pod()?.0)));
    }
    field::pod_view(fields)
}
