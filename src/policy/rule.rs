//! A rule, or a group of rules.

use std::fmt;
use std::sync::Arc;

use super::action::{Action, Then};
use super::analysis::access::{ActionAccess, Role};
use super::condition::{Clause, Test};
use crate::document::{FileProblem, Position, Problem};

/// Conditions, and what follows when they hold.
pub struct Rule {
    /// `policy/group/rule`, as replies, logs and metrics name it.
    pub id: String,
    /// Its index among all the rules of its set.
    pub number: usize,
    pub location: Location,
    #[cfg_attr(not(feature = "commands"), expect(dead_code))]
    pub depth: usize,
    /// Its own mode, or that of a group around it.
    pub audit: bool,
    /// Any clause may hold. A rule with no `when` has one empty clause.
    pub when: Vec<Clause>,
    pub unless: Vec<Clause>,
    pub body: Body,
    pub uses: Uses,
}

/// Actions, or the rules of a group.
pub enum Body {
    Then(Then),
    Rules(Vec<Rule>),
    FirstOf(Vec<Rule>),
}

/// Where a rule is written. It displays as `file:line`.
#[derive(Clone)]
pub struct Location {
    pub file: Arc<str>,
    pub at: Position,
}

/// What a rule and the rules inside it do, so that a request can pass by those it has no use for.
#[derive(Clone, Default)]
pub struct Uses {
    /// The roles of its actions, with no repeats.
    pub roles: Vec<Role>,
    pub names_resources: bool,
    pub names_operations: bool,
}

impl Uses {
    pub fn add_role(&mut self, role: Role) {
        if !self.roles.contains(&role) {
            self.roles.push(role);
        }
    }

    pub fn add_rules(&mut self, rules: &[Rule]) {
        for Rule { uses, .. } in rules {
            for role in &uses.roles {
                self.add_role(*role);
            }
            self.names_resources |= uses.names_resources;
            self.names_operations |= uses.names_operations;
        }
    }

    pub fn edits(&self) -> bool {
        self.roles.iter().any(|role| role.edits())
    }

    pub fn dedicates(&self) -> bool {
        self.roles.contains(&Role::Isolate)
    }

    pub fn splits(&self) -> bool {
        self.roles.contains(&Role::Split)
    }
}

impl Rule {
    /// `rules` and all the rules inside them, each group before its members.
    pub fn flatten(rules: &[Self]) -> Vec<&Self> {
        let mut all = Vec::new();
        for rule in rules {
            all.push(rule);
            all.extend(Self::flatten(rule.members()));
        }
        all
    }

    pub fn members(&self) -> &[Self] {
        match &self.body {
            Body::Rules(members) | Body::FirstOf(members) => members,
            Body::Then(_) => &[],
        }
    }

    /// Its actions. `None` for a group.
    pub fn then(&self) -> Option<&Then> {
        match &self.body {
            Body::Then(then) => Some(then),
            Body::Rules(_) | Body::FirstOf(_) => None,
        }
    }

    pub fn actions(&self) -> &[Action] {
        self.then().map_or(&[], |then| &then.actions)
    }

    /// The declaration of each of its own actions.
    pub fn accesses(&self) -> Vec<ActionAccess<'_>> {
        let Some(then) = self.then() else {
            return Vec::new();
        };
        then.actions
            .iter()
            .map(|action| action.access(then))
            .collect()
    }

    /// The clauses of `when`, and then those of `unless`.
    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.when.iter().chain(&self.unless)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.clauses().flat_map(|clause| &clause.tests)
    }

    pub fn is_group(&self) -> bool {
        self.then().is_none()
    }

    pub fn is_first_of(&self) -> bool {
        matches!(self.body, Body::FirstOf(_))
    }

    /// A message that points at the rule.
    pub fn problem(&self, message: String) -> FileProblem {
        self.location.problem(message)
    }
}

impl Location {
    pub fn problem(&self, message: String) -> FileProblem {
        Problem::new(self.at, message).in_file(&self.file)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.at.line)
    }
}
