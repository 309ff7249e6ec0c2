//! Refuses rules that a second pass would not leave alone.
//!
//! The API server may call a webhook again with its own output. A rule that reads something which
//! it, or a later rule, writes sees another pod then. That is harmless when it only makes the rule
//! stop matching.

use std::collections::BTreeMap;

use super::access::{Dependence, Role, Write};
use super::disjoint;
use super::flip::Flip;
use super::writes::{RuleWrite, Writes};
use crate::document::FileProblem;
use crate::kube::pod::field::PodField;
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::rule::Rule;
use crate::policy::set::PolicySet;
use crate::policy::templates::glob;
use crate::policy::templates::template::Template;
use crate::policy::templates::value::Variable;

pub fn check(set: &PolicySet) -> Vec<FileProblem> {
    let order = Order::of(set);
    let mut problems = Vec::new();
    for reader in order.readers.values() {
        if !reader.rule.uses.edits() && !reader.shields {
            continue;
        }
        let hazard = order.in_conditions(reader);
        let hazard = hazard.or_else(|| order.in_values(reader));
        if let Some(hazard) = hazard.or_else(|| order.in_treat_as_unset(reader)) {
            problems.push(hazard.problem(reader.rule));
        }
        if let Some(Hazard { what, writer }) = order.in_late_writes(reader) {
            let why = format!(
                "rule \"{}\" depends on {what}, which the split of rule \"{}\" sets once every rule has run",
                reader.rule.id, writer.id
            );
            problems.push(reader.rule.problem(why));
        }
        if reader.rule.clauses().any(|clause| clause.as_written) {
            let why = "asWritten is for deny and warn; it cannot decide which edits are made";
            problems.push(reader.rule.problem(why.to_owned()));
        }
    }
    for rule in set.rules().into_iter().filter(|rule| rule.uses.splits()) {
        if let Some(test) = rule.tests().find(|test| is_of_the_request(test)) {
            problems.push(rule.problem(format!(
                "a rule with a split cannot test {test}: it is judged again from the stored pod"
            )));
        }
    }
    problems
}

fn is_of_the_request(test: &Test) -> bool {
    use Names::{Groups, Operation, Resource, User};
    matches!(
        test,
        Test::Changes(..) | Test::Names(User | Groups | Operation | Resource, _)
    )
}

/// Every rule that is not in audit mode, and so can change a pod.
#[derive(Default)]
pub(super) struct Order<'p> {
    /// The rules that have read something so far, by number.
    pub readers: BTreeMap<usize, Reader<'p>>,
    writes: Writes<'p>,
    /// The writes of splits, which come after all the others.
    late_writes: Writes<'p>,
}

/// A rule whose conditions and values are to be checked.
pub(super) struct Reader<'p> {
    rule: &'p Rule,
    /// The number of its last member, or its own.
    last: usize,
    /// Whether it keeps a later rule of its `firstOf` from editing.
    shields: bool,
    /// The scope, and the `when` of each group around it and its own. Each of them has to hold.
    guards: Vec<&'p [Clause]>,
}

/// Something that a rule reads before it is settled, and the rule that sets it.
pub(super) struct Hazard<'p> {
    pub what: String,
    writer: &'p Rule,
}

impl<'p> Order<'p> {
    pub fn of(set: &'p PolicySet) -> Self {
        let mut order = Self::default();
        for policy in &set.policies {
            let scope = std::slice::from_ref(&policy.scope.as_clause);
            order.add(&policy.rules, false, &[scope]);
        }
        order
    }

    fn add(&mut self, rules: &'p [Rule], is_first_of: bool, outer: &[&'p [Clause]]) {
        let is_editor = |it: &&Rule| is_first_of && !it.audit && it.uses.edits();
        let last_editor = rules.iter().rfind(is_editor).map(|it| it.number);
        for rule in rules.iter().filter(|rule| !rule.audit) {
            let mut last = rule;
            while let Some(member) = last.members().last() {
                last = member;
            }
            let guards = [outer, &[&rule.when]].concat();
            self.writes.add(rule, |role| role != Role::Split);
            self.late_writes.add(rule, |role| role == Role::Split);
            self.add(rule.members(), rule.is_first_of(), &guards);
            let reader = Reader {
                rule,
                last: last.number,
                shields: last_editor.is_some_and(|editor| rule.number < editor),
                guards,
            };
            self.readers.insert(rule.number, reader);
        }
    }

    /// Whether one pod could meet both rules.
    fn can_meet(&self, reader: &Reader, writer: &Rule) -> bool {
        let writer = self.readers.get(&writer.number);
        let mut theirs = writer.into_iter().flat_map(|it| &it.guards);
        !theirs.any(|theirs| {
            let excludes =
                |ours: &&[Clause]| disjoint::clauses(ours, theirs, disjoint::is_steady).is_some();
            reader.guards.iter().any(excludes)
        })
    }

    fn in_conditions(&self, reader: &Reader<'p>) -> Option<Hazard<'p>> {
        // Its own writes happen only once it has matched.
        let starts = self.first_hazard(reader, |flip, writer| {
            flip.to_true && writer.number > reader.last
        });
        starts.or_else(|| {
            let stops = self.first_hazard(reader, |flip, _| flip.to_false)?;
            self.must_keep_matching(reader).then_some(stops)
        })
    }

    /// A test that the rule's own writes, or later ones, can flip in a way that `matters`.
    pub fn first_hazard(
        &self,
        reader: &Reader<'p>,
        matters: impl Fn(Flip, &Rule) -> bool,
    ) -> Option<Hazard<'p>> {
        self.first_hazard_in(&self.writes, reader.rule.number, reader, matters)
    }

    /// The first test that any of these writes, from rule `first` on, can flip in a way that `matters`.
    fn first_hazard_in(
        &self,
        writes: &Writes<'p>,
        first: usize,
        reader: &Reader<'p>,
        matters: impl Fn(Flip, &Rule) -> bool,
    ) -> Option<Hazard<'p>> {
        let rule = reader.rule;
        for (clauses, is_unless) in [(&rule.when, false), (&rule.unless, true)] {
            for test in clauses.iter().flat_map(|clause| &clause.tests) {
                for (field, dependence) in test.reads().into_iter().filter_map(|read| read.of_pod())
                {
                    for it in writes.touching(field, dependence, first) {
                        let flip = Flip::of(dependence, &it.write);
                        let flip = if is_unless { flip.reversed() } else { flip };
                        if matters(flip, it.rule) && self.can_meet(reader, it.rule) {
                            return Some(Hazard::of(test, it));
                        }
                    }
                }
            }
        }
        None
    }

    /// A test that a pool could make true, or make false with a later rule waiting to take over.
    fn in_late_writes(&self, reader: &Reader<'p>) -> Option<Hazard<'p>> {
        let matters = |flip: Flip, writer: &Rule| {
            let is_own = (reader.rule.number..=reader.last).contains(&writer.number);
            (flip.to_true && !is_own)
                || (flip.to_false && (reader.shields || reader.rule.uses.dedicates()))
        };
        self.first_hazard_in(&self.late_writes, 0, reader, matters)
    }

    /// Whether the pod would change if the rule stopped matching.
    fn must_keep_matching(&self, reader: &Reader) -> bool {
        if reader.shields || reader.rule.uses.dedicates() || reader.rule.uses.splits() {
            return true;
        }
        // An earlier rule's override or removal would then have the last word.
        for RuleWrite { write: own, .. } in self.writes.of(reader.rule.number, reader.last) {
            let is_contested = own.replaces || own.removes || self.writes.any_removes;
            if !is_contested {
                continue;
            }
            let key = Dependence::Key(&own.key);
            for it in self.writes.touching(own.field, key, 0) {
                if it.rule.number < reader.rule.number
                    && undo_each_other(own, &it.write)
                    && self.can_meet(reader, it.rule)
                {
                    return true;
                }
            }
        }
        false
    }

    fn in_values(&self, reader: &Reader<'p>) -> Option<Hazard<'p>> {
        let rule = reader.rule;
        for (index, (action, access)) in rule.actions().iter().zip(rule.accesses()).enumerate() {
            if !action.role().edits() {
                continue;
            }
            for (field, dependence) in access.reads.iter().filter_map(|read| read.of_pod()) {
                for it in self.writes.touching(field, dependence, rule.number) {
                    let is_own = it.rule.number == rule.number && it.action == index;
                    if let Some(what) = unsettled_value(dependence, &it.write, is_own)
                        && self.can_meet(reader, it.rule)
                    {
                        return Some(Hazard::of(what, it));
                    }
                }
            }
        }
        None
    }

    /// `treatAsUnset` reads its field too: a later rule must not fill in a value that it lists.
    fn in_treat_as_unset(&self, reader: &Reader<'p>) -> Option<Hazard<'p>> {
        let unset = &reader.rule.then()?.treat_as_unset;
        let number = reader.rule.number;
        for RuleWrite { write: own, .. } in self.writes.of(number, number) {
            if unset.is_empty() || !matches!(own.field, PodField::Scalar(_)) {
                continue;
            }
            let later = self
                .writes
                .touching(own.field, Dependence::Anything, number + 1);
            for it in later {
                let value = it.write.value.map(|value| value.filled_with("*"));
                if unset.meets(value.as_deref().unwrap_or("*")) && self.can_meet(reader, it.rule) {
                    return Some(Hazard::of(format!("treatAsUnset {unset}"), it));
                }
            }
        }
        None
    }
}

fn undo_each_other(a: &Write, b: &Write) -> bool {
    ((a.replaces && b.replaces) || a.removes != b.removes) && glob::overlap(&a.key, &b.key)
}

/// What an action reads that `write` would change. `is_own` says that the write is that action's.
fn unsettled_value(dependence: Dependence, write: &Write, is_own: bool) -> Option<String> {
    let field = write.field.name();
    match dependence {
        Dependence::Value(key, variable) => {
            let unsettles = glob::overlap(&write.key, key) && !stores(write, variable);
            unsettles.then(|| format!("pod.{field}['{key}']"))
        }
        Dependence::Values(keys) => {
            let unsettles = !is_own && keys.iter().any(|key| glob::overlap(&write.key, key));
            unsettles.then(|| format!("pod.{field} {}", write.key))
        }
        Dependence::Selector(_)
        | Dependence::Name(_)
        | Dependence::AnyKey(_)
        | Dependence::NoKey(_)
        | Dependence::Key(_)
        | Dependence::AnyTaint(_)
        | Dependence::Presence(_)
        | Dependence::Anything => (!is_own).then(|| format!("pod.{field}")),
    }
}

/// Whether the write only stores the variable's own result, which then reads back the same.
fn stores(write: &Write, variable: &Variable) -> bool {
    let is_kept = |result| variable.mapped(result) == result;
    write.value.and_then(Template::sole_variable) == Some(variable)
        && variable.known_results().all(is_kept)
}

impl<'p> Hazard<'p> {
    fn of(what: impl ToString, write: &RuleWrite<'p>) -> Self {
        let (what, writer) = (what.to_string(), write.rule);
        Self { what, writer }
    }

    fn problem(&self, reader: &Rule) -> FileProblem {
        let Self { what, writer } = self;
        let id = &reader.id;
        let advice = if reader.number == writer.number {
            "set it in a rule of its own, placed before this one".to_owned()
        } else {
            format!("move that rule before this one, or set it in a rule before \"{id}\"")
        };
        reader.problem(format!(
            "rule \"{}\" depends on {what}, which rule \"{}\" ({}) sets afterwards, \
             so a second pass could change the pod again; {advice}",
            reader.id, writer.id, writer.location,
        ))
    }
}
