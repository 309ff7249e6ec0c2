//! `dedicate`: nodes tainted and labelled KEY=VALUE take their owner's pods, and no others.
//!
//! Nothing that a tenant can write into a pod earns an exemption: not an owner reference, not an annotation.

use super::walk::Run;
use super::{Endpoint, Halt, Outcome};
use crate::document::quoted;
use crate::kube::pod::Pod;
use crate::kube::toleration::Toleration;
use crate::policy::action::{Action, Dedicate, Field, OnConflict};
use crate::policy::template::Variable;
use crate::policy::{Reservation, Rule};

/// The first rule that matches a pod owns it, for that key.
pub struct Claim<'a> {
    key: &'a str,
    value: String,
    rule: &'a Rule,
}

impl<'a> Run<'a, '_> {
    /// Whether `/validate` has anything to judge. An update can only add tolerations.
    pub fn isolation_applies(&self) -> bool {
        let (review, reservations) = (self.question.review, &self.question.policies.reservations);
        if self.question.endpoint != Endpoint::Validate || !review.is_for_pods() {
            return false;
        }
        let is_real_mirror = || {
            Pod(&review.object).claims_to_be_mirror()
                && review.groups().any(|group| group == "system:nodes")
        };
        let is_reached = |reservation: &Reservation| {
            review.creates_pod()
                || self
                    .new_tolerations()
                    .any(|toleration| toleration.reaches_key(&reservation.key))
        };
        reservations
            .iter()
            .any(|reservation| !self.is_exempt(reservation) && is_reached(reservation))
            && !is_real_mirror()
    }

    pub fn dedicate(&mut self, rule: &'a Rule, dedicate: &'a Dedicate) -> Result<(), Halt> {
        let key = dedicate.key.as_str();
        if self
            .question
            .policies
            .reservation(key, rule.audit)
            .is_some_and(|reservation| self.is_exempt(reservation))
        {
            self.note(|| "dedicate left out: the namespace is exempt".to_owned());
            return Ok(());
        }
        if let Some(owner) = self.claim(key, rule.audit).map(|claim| claim.rule) {
            self.note(|| format!("dedicate left out: rule {} already owns the pod", owner.id));
            return Ok(());
        }
        let Some(value) = dedicate
            .value
            .render(&|variable: &Variable| self.subject().value(variable))?
        else {
            return Ok(());
        };
        if self.edits {
            self.set_entry(
                rule,
                Field::NodeSelector,
                key.into(),
                value.to_string().into(),
                OnConflict::Deny,
            )?;
            self.tolerate(vec![
                Toleration::equal(key, &value, &dedicate.effect).to_json(),
            ]);
        }
        self.claims.push(Claim {
            key,
            value: value.into_owned(),
            rule,
        });
        Ok(())
    }

    /// `in_scope` lists the policies with `dedicate` that cover this request.
    pub fn enforce_isolation(&mut self, in_scope: &[usize]) -> Result<(), Halt> {
        for reservation in &self.question.policies.reservations {
            let policy = reservation
                .policies
                .iter()
                .find(|policy| in_scope.contains(policy));
            let (Some(policy), false) = (policy, self.is_exempt(reservation)) else {
                continue;
            };
            let claim = self.claim(&reservation.key, reservation.audit);
            let Err(why) = self.check_isolation(&reservation.key, claim.map(|claim| &*claim.value))
            else {
                continue;
            };
            let owner = claim
                .map(|claim| claim.rule)
                .filter(|rule| rule.audit == reservation.audit);
            if let Some(rule) = owner.or_else(|| self.first_rule(*policy, reservation)) {
                self.trace.retain(|step| {
                    !std::ptr::eq(step.rule, rule) || step.outcome == Outcome::Audited
                });
                self.halt(rule, why.into(), String::new())?;
            }
        }
        Ok(())
    }

    fn check_isolation(&self, key: &str, own_value: Option<&str>) -> Result<(), String> {
        let review = self.question.review;
        let pod = Pod(&review.object);
        let is_foreign = |toleration: &Toleration| {
            toleration.reaches_key(key)
                && (own_value.is_none() || toleration.only_value() != own_value)
        };
        if let Some(toleration) = self.new_tolerations().find(is_foreign) {
            let allowed = own_value.map_or("none of them".to_owned(), |value| {
                format!("only {key}={value}")
            });
            return Err(format!(
                "the toleration {toleration} reaches nodes reserved by {key}, and this pod may use {allowed}"
            ));
        }
        if !review.creates_pod() {
            return Ok(());
        }
        if let Some(node) = pod.node_name() {
            return Err(format!(
                "nodeName {} would bypass the scheduler, and nodes are reserved by {key}",
                quoted(node)
            ));
        }
        match own_value {
            Some(value) if pod.spec().get("nodeSelector").get(key).as_str() != Some(value) => Err(
                format!("this pod must have the node selector {key}={value}"),
            ),
            _ => Ok(()),
        }
    }

    /// All of a new pod's, or those that an update adds.
    pub fn new_tolerations(&self) -> impl Iterator<Item = Toleration<'_>> {
        let created = self.question.review.creates_pod().then(|| self.work.pod());
        created
            .or(self.update.as_ref().map(|update| update.additions()))
            .into_iter()
            .flat_map(Pod::tolerations)
    }

    fn is_exempt(&self, reservation: &Reservation) -> bool {
        reservation.exempt.matches(self.question.review.namespace())
    }

    /// An audit rule's claim counts only for the audit.
    fn claim(&self, key: &str, audit: bool) -> Option<&Claim<'a>> {
        self.claims
            .iter()
            .find(|claim| claim.key == key && (audit || !claim.rule.audit))
    }

    /// The rule to name when a pod that nobody owns is refused.
    fn first_rule(&self, policy: usize, reservation: &Reservation) -> Option<&'a Rule> {
        let reserves = |action: &Action| matches!(action, Action::Dedicate(dedicate) if dedicate.key == reservation.key);
        let rules = Rule::flatten(&self.question.policies.policies.get(policy)?.rules);
        rules
            .into_iter()
            .find(|rule| rule.audit == reservation.audit && rule.actions().iter().any(reserves))
    }
}
