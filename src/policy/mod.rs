//! From text to a [`PolicySet`] that cannot be invalid. Nothing is parsed again when a pod arrives.
//!
//! `grammar` says what a file may hold, `compile` turns a file that fits into rules, and `order` refuses
//! rules that a second pass would not leave alone.

pub mod action;
mod compile;
pub mod condition;
pub mod fragment;
pub mod glob;
pub mod grammar;
pub mod load;
mod order;
pub mod pod_grammar;
pub mod preset;
pub mod template;
mod volcano;

use std::fmt;
use std::sync::Arc;

use crate::document::Position;
use crate::kube::selector::Selector;
use action::{Action, Then};
use condition::Clause;
use glob::Globs;

/// Policies in the order they are applied.
#[derive(Default)]
pub struct PolicySet {
    pub policies: Vec<Policy>,
    pub reservations: Vec<Reservation>,
}

pub struct Policy {
    pub scope: Scope,
    pub rules: Vec<Rule>,
    pub uses: Uses,
}

#[derive(Default)]
pub struct Scope {
    pub excluded: Globs,
    pub selector: Selector,
}

pub struct Rule {
    /// `policy/group/rule`, as replies, logs and metrics name it.
    pub id: String,
    /// Its index in [`PolicySet::rules`].
    pub number: usize,
    pub place: Place,
    pub depth: usize,
    /// Its own mode, or that of a group around it.
    pub audit: bool,
    /// Any clause may hold. A rule with no `when` has one empty clause.
    pub when: Vec<Clause>,
    pub unless: Vec<Clause>,
    pub body: Body,
    pub uses: Uses,
}

pub enum Body {
    Then(Then),
    Rules(Vec<Rule>),
    FirstOf(Vec<Rule>),
}

#[derive(Clone)]
pub struct Place {
    pub file: Arc<str>,
    pub at: Position,
}

/// A taint and label key that `dedicate` keeps for its owners. Rules that share a key share one of these.
pub struct Reservation {
    pub key: String,
    pub audit: bool,
    pub exempt: Globs,
    /// The policies whose scopes it covers, by index.
    pub policies: Vec<usize>,
}

/// What a rule and the rules inside it do, so that a request can pass by those it has no use for.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub edits: bool,
    pub warns: bool,
    pub denies: bool,
    pub dedicates: bool,
    pub names_resources: bool,
    pub names_operations: bool,
}

impl Uses {
    fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |sum, part| Self {
            edits: sum.edits || part.edits,
            warns: sum.warns || part.warns,
            denies: sum.denies || part.denies,
            dedicates: sum.dedicates || part.dedicates,
            names_resources: sum.names_resources || part.names_resources,
            names_operations: sum.names_operations || part.names_operations,
        })
    }
}

impl PolicySet {
    fn new(mut policies: Vec<Policy>) -> Self {
        policies
            .iter_mut()
            .fold(0, |next, policy| number(&mut policy.rules, next));
        let mut reservations: Vec<Reservation> = Vec::new();
        for (index, policy) in policies.iter().enumerate() {
            for rule in Rule::flatten(&policy.rules) {
                for action in rule.actions() {
                    if let Action::Dedicate(dedicate) = action {
                        reserve(&mut reservations, dedicate, rule.audit, index);
                    }
                }
            }
        }
        Self {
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

/// Returns the next free number.
fn number(rules: &mut [Rule], first: usize) -> usize {
    rules.iter_mut().fold(first, |next, rule| {
        rule.number = next;
        match &mut rule.body {
            Body::Rules(members) | Body::FirstOf(members) => number(members, next + 1),
            Body::Then(_) => next + 1,
        }
    })
}

fn reserve(
    reservations: &mut Vec<Reservation>,
    dedicate: &action::Dedicate,
    audit: bool,
    policy: usize,
) {
    match reservations
        .iter_mut()
        .find(|known| known.key == dedicate.key && known.audit == audit)
    {
        Some(known) => {
            known.exempt.extend(dedicate.exempt.patterns());
            known.policies.push(policy);
            known.policies.dedup();
        }
        None => {
            let (key, exempt) = (dedicate.key.clone(), dedicate.exempt.clone());
            reservations.push(Reservation {
                key,
                audit,
                exempt,
                policies: vec![policy],
            });
        }
    }
}

impl Rule {
    /// `rules` and all the rules inside them, each group before its members.
    pub fn flatten(rules: &[Self]) -> Vec<&Self> {
        rules
            .iter()
            .flat_map(|rule| [rule].into_iter().chain(Self::flatten(rule.members())))
            .collect()
    }

    pub fn members(&self) -> &[Self] {
        match &self.body {
            Body::Rules(members) | Body::FirstOf(members) => members,
            Body::Then(_) => &[],
        }
    }

    pub fn actions(&self) -> &[Action] {
        match &self.body {
            Body::Then(then) => &then.actions,
            Body::Rules(_) | Body::FirstOf(_) => &[],
        }
    }

    pub fn is_group(&self) -> bool {
        !matches!(self.body, Body::Then(_))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.at.line)
    }
}
