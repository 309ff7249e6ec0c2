//! Nodes that are tainted and labelled KEY=VALUE take their owner's pods, and no others.
//!
//! Nothing that a tenant can write into a pod earns an exemption: not an owner reference, not an
//! annotation.

use super::decision::DecisionInput;
use super::phase::Phase;
use super::refusal::Refusal;
use crate::document::Json;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata::NAME_LABEL;
use crate::kube::meta::selector::{Requirement, Selector};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::policy::action::Action;
use crate::policy::{PolicySet, Reservation, Rule};

/// The first rule that matches a pod owns it, for that key.
pub struct Dedication<'a> {
    pub key: &'a str,
    pub value: String,
    /// Whether the pod has to select its owner's nodes.
    pub confines: bool,
    pub rule: &'a Rule,
}

/// Whose pod this is, as far as the walk has got.
pub struct Dedications<'a> {
    policies: &'a PolicySet,
    review: &'a Review<'a>,
    dedications: Vec<Dedication<'a>>,
    /// The policies with `dedicate` that cover this request, by index.
    pub in_scope: Vec<usize>,
}

impl<'a> Dedications<'a> {
    pub fn new(input: DecisionInput<'a>) -> Self {
        Self {
            policies: input.policies,
            review: input.review,
            dedications: Vec::new(),
            in_scope: Vec::new(),
        }
    }

    pub fn add(&mut self, dedication: Dedication<'a>) {
        self.dedications.push(dedication);
    }

    /// An audit rule's claim counts only for the audit.
    pub fn find(&self, key: &str, audit: bool) -> Option<&Dedication<'a>> {
        self.dedications
            .iter()
            .find(|dedication| dedication.key == key && (audit || !dedication.rule.audit))
    }

    pub fn is_exempt(&self, key: &str, audit: bool) -> bool {
        let reservation = self.policies.reservation(key, audit);
        reservation.is_some_and(|reservation| reservation.exempt.matches(self.review.namespace()))
    }

    /// Once every rule has run: each reservation that the pod breaks, with the rule to name.
    pub fn violations(&self, phase: &Phase) -> Vec<(&'a Rule, Refusal)> {
        let mut violations = Vec::new();
        for reservation in &self.policies.reservations {
            let mut policies = reservation.policies.iter();
            let Some(policy) = policies.find(|policy| self.in_scope.contains(policy)) else {
                continue;
            };
            if reservation.exempt.matches(self.review.namespace()) {
                continue;
            }
            let dedication = self.find(&reservation.key, reservation.audit);
            let Some(refusal) = self.violation(reservation, dedication, phase) else {
                continue;
            };
            let owner = dedication
                .map(|dedication| dedication.rule)
                .filter(|rule| rule.audit == reservation.audit);
            if let Some(rule) = owner.or_else(|| self.first_rule(*policy, reservation)) {
                violations.push((rule, Refusal::ByDedicate(Box::new(refusal))));
            }
        }
        violations
    }

    fn violation(
        &self,
        reservation: &Reservation,
        dedication: Option<&Dedication>,
        phase: &Phase,
    ) -> Option<Refusal> {
        let key = &*reservation.key;
        let own = dedication.map(|dedication| &*dedication.value);
        let pod = Pod(&self.review.object);
        for toleration in phase.new_tolerations(self.review, pod) {
            if toleration.reaches_key(key) && (own.is_none() || toleration.only_value() != own) {
                return Some(Refusal::ForeignToleration {
                    toleration: toleration.to_string(),
                    key: key.to_owned(),
                    own: own.map(str::to_owned),
                });
            }
        }
        if !self.review.creates_pod() {
            return None;
        }
        if let Some(node) = pod.node_name() {
            return Some(Refusal::BypassesScheduler {
                node: node.to_owned(),
                key: key.to_owned(),
            });
        }
        for term in pod.required_terms("podAntiAffinity") {
            let topology = term.text("topologyKey");
            if reservation.guards_anti_affinity
                && ![HOSTNAME, key].contains(&topology)
                && reaches_beyond(term, self.review.namespace())
            {
                return Some(Refusal::ReachingAntiAffinity(topology.into(), key.into()));
            }
        }
        if let Some(value) = own
            && dedication.is_some_and(|dedication| dedication.confines)
            && pod.field(PodField::NodeSelector).get(key).as_str() != own
        {
            return Some(Refusal::LacksOwnSelector {
                key: key.to_owned(),
                value: value.to_owned(),
            });
        }
        None
    }

    /// The rule to name when a pod that nobody owns is refused.
    fn first_rule(&self, policy: usize, reservation: &Reservation) -> Option<&'a Rule> {
        let rules = Rule::flatten(&self.policies.policies.get(policy)?.rules);
        rules.into_iter().find(|rule| {
            let mut dedicates = rule.actions().iter().filter_map(Action::as_dedicate);
            rule.audit == reservation.audit && dedicates.any(|it| it.key == reservation.key)
        })
    }
}

/// Whether a pod affinity term can apply to pods outside this namespace.
fn reaches_beyond(term: &Json, namespace: &str) -> bool {
    let selector = term.get("namespaceSelector");
    let by_name = Requirement::equals(NAME_LABEL, namespace);
    let selects_only_it = Selector::from_json(selector).is_ok_and(|it| it.0.contains(&by_name));
    let mut listed = term.get("namespaces").strings();
    listed.any(|name| name != namespace) || !(selector.is_null() || selects_only_it)
}
