//! Which requests a rule judges.
//!
//! A rule's actions run only if it covers both the request's resource and its operation. Each is
//! covered by default, or by the rule, or by a group around it:
//!
//! | The request is          | Covered when                                                      |
//! |-------------------------|-------------------------------------------------------------------|
//! | for pods                | always                                                            |
//! | for another resource    | a clause that holds names `request.resources`                     |
//! | a CREATE                | always                                                            |
//! | any other operation     | a clause that holds names `request.operations`                    |
//! | an UPDATE, besides that | it brings a test of a clause that holds, it ends an `unless`, or  |
//! |                         | it makes an earlier rule of the `firstOf` stop matching           |
//!
//! So a pod that is older than a rule can always lose its finalizer.

use super::condition;
use super::context::RuleContext;
use super::fact::Pending;
use super::refusal::Halt;
use super::update::{self, Update};
use crate::document::quoted;
use crate::kube::admission::request::Operation;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata;
use crate::kube::meta::selector::Tags;
use crate::policy::condition::{Clause, Names};
use crate::policy::{Rule, Scope, Uses};

/// Whether the rules entered so far cover the request's resource, and its operation.
#[derive(Clone, Copy)]
pub struct Reach {
    pub resource: bool,
    pub operation: bool,
}

impl Reach {
    pub fn by_default(review: &Review) -> Self {
        Self {
            resource: review.is_for_pods(),
            operation: review.operation == Operation::Create,
        }
    }

    pub fn is_full(self) -> bool {
        self.resource && self.operation
    }

    /// Whether some rule with these `uses` could still complete it.
    pub fn can_be_completed(self, uses: &Uses, update: Option<&Update>) -> bool {
        (self.resource || uses.names_resources)
            && (self.operation || uses.names_operations || update.is_some())
    }

    /// This reach, widened by what the clause covers if it holds.
    fn through(self, clause: &Clause, context: RuleContext, update: Option<&Update>) -> Self {
        let is_brought =
            |update: &Update| clause.tests.iter().any(|test| update.brings(context, test));
        Self {
            resource: self.resource || clause.names(Names::Resource).is_some(),
            operation: self.operation
                || clause.names(Names::Operation).is_some()
                || update.is_some_and(is_brought),
        }
    }
}

/// The reach inside `rule`, or `None` if it does not match. `even_if_old` also asks for a match that
/// the update did not bring about.
pub fn enter(
    context: RuleContext,
    rule: &Rule,
    mut outer: Reach,
    update: Option<&Update>,
    even_if_old: bool,
) -> Result<Option<Reach>, Halt> {
    if outer.is_full() {
        return Ok(condition::matches(context, rule)?.then_some(outer));
    }
    if update.is_some() && unless_stopped_holding(context, rule)? {
        outer.operation = true;
    }
    let mut widest = None;
    let mut unknown = None;
    for clause in &rule.when {
        let reach = outer.through(clause, context, update);
        let is_of_use = if rule.is_group() {
            reach.can_be_completed(&rule.uses, update)
        } else {
            reach.is_full() || (reach.resource && even_if_old)
        };
        if !is_of_use {
            continue;
        }
        match condition::holds(context, clause) {
            Ok(true) if reach.is_full() => {
                (widest, unknown) = (Some(reach), None);
                break;
            }
            Ok(true) => widest = Some(reach),
            Ok(false) => {}
            Err(halt) => unknown = unknown.or(Some(halt)),
        }
    }
    let when = match unknown {
        Some(halt) => Err(halt),
        None => Ok(widest.is_some()),
    };
    let matches = condition::apply_unless(when, context, rule)?;
    Ok(widest.filter(|_| matches))
}

/// Whether a clause of `unless` held until this update.
fn unless_stopped_holding(context: RuleContext, rule: &Rule) -> Result<bool, Halt> {
    condition::any(rule.unless.iter().map(|clause| {
        let mut tests = clause.tests.iter();
        let has_ended = tests.any(|test| update::changed_result(context, test) == Some(false));
        Ok(has_ended && condition::holds(context.before(), clause)?)
    }))
}

/// Whether the update changed any of the rule's tests, and the rule matched until then.
pub fn matched_before(context: RuleContext, rule: &Rule) -> Result<bool, Halt> {
    let mut tests = rule.tests();
    let has_changed = tests.any(|test| update::changed_result(context, test).is_some());
    Ok(has_changed && condition::matches(context.before(), rule)?)
}

/// `None` if the request is in a policy's scope. A scope that cannot read its namespace lets the policy run: a
/// failure must not be a way around it.
pub fn why_outside(scope: &Scope, context: RuleContext) -> Result<Option<String>, Pending> {
    let review = context.review;
    let name = review.namespace();
    let selector = &scope.selector;
    let outside = |why| {
        Ok(Some(format!(
            "out of scope: namespace {} {why}",
            quoted(name)
        )))
    };
    if !name.is_empty() && scope.excluded.matches(name) {
        return outside("is excluded".to_owned());
    }
    let is_selected = if review.writes_namespace() {
        selector.matches(|key| metadata::tag(&review.object, Tags::Labels, key))
    } else if name.is_empty() || selector.0.is_empty() {
        true
    } else {
        match context.facts.namespace() {
            Ok(Some(namespace)) => selector.matches(|key| namespace.tag(Tags::Labels, key)),
            Err(need @ Pending::Need(_)) => return Err(need),
            Ok(None) | Err(Pending::Unavailable(_)) => true,
        }
    };
    if is_selected {
        return Ok(None);
    }
    outside(format!("does not match {selector}"))
}
