//! Refuses rules that a second pass would not leave alone.
//!
//! The API server may call a webhook again with its own output. A rule that reads something which
//! it, or a later rule, writes sees another pod then. That is harmless when it only makes the rule
//! stop matching.

use super::access::{Probe, Write};
use super::glob;
use super::rule::Rule;
use super::set::PolicySet;
use super::template::Template;
use super::turn::Turn;
use super::value::Variable;
use crate::document::FileProblem;
use crate::kube::field::PodField;

pub fn check(set: &PolicySet) -> Vec<FileProblem> {
    let mut readers = Vec::new();
    for policy in &set.policies {
        list_readers(&policy.rules, false, &mut readers);
    }
    let mut writes = Vec::new();
    for Reader { rule, .. } in &readers {
        for (action, access) in rule.accesses().into_iter().enumerate() {
            let of_action = access.writes.into_iter();
            writes.extend(of_action.map(|write| RuleWrite {
                rule,
                action,
                write,
            }));
        }
    }
    let mut problems = Vec::new();
    for reader in &readers {
        if let Some(hazard) = reader.hazard(&writes) {
            problems.push(hazard.problem(reader.rule));
        }
    }
    problems
}

/// A rule whose conditions and values are to be checked.
struct Reader<'p> {
    rule: &'p Rule,
    /// The number of its last member, or its own.
    last: usize,
    /// Whether it keeps a later rule of its `firstOf` from editing.
    shields: bool,
}

/// A write, and whose it is.
struct RuleWrite<'p> {
    rule: &'p Rule,
    /// Its action's index in the rule.
    action: usize,
    write: Write<'p>,
}

/// Something that a rule reads before it is settled, and the rule that sets it.
struct Hazard<'p> {
    what: String,
    writer: &'p Rule,
}

/// Audit rules change nothing, and are left out.
fn list_readers<'p>(rules: &'p [Rule], is_first_of: bool, readers: &mut Vec<Reader<'p>>) {
    let last_editor = rules
        .iter()
        .rposition(|rule| rule.uses.edits() && !rule.audit);
    for (position, rule) in rules.iter().enumerate() {
        if rule.audit {
            continue;
        }
        let mut last = rule;
        while let Some(member) = last.members().last() {
            last = member;
        }
        readers.push(Reader {
            rule,
            last: last.number,
            shields: is_first_of && last_editor.is_some_and(|editor| position < editor),
        });
        list_readers(rule.members(), rule.is_first_of(), readers);
    }
}

impl<'p> Reader<'p> {
    /// `writes` are all of the set's, in order.
    fn hazard(&self, writes: &[RuleWrite<'p>]) -> Option<Hazard<'p>> {
        if !self.rule.uses.edits() && !self.shields {
            return None;
        }
        let (earlier, later) =
            writes.split_at(writes.partition_point(|it| it.rule.number < self.rule.number));
        self.in_conditions(earlier, later)
            .or_else(|| self.in_values(later))
            .or_else(|| self.in_treat_as_unset(later))
    }

    fn in_conditions(&self, earlier: &[RuleWrite], later: &[RuleWrite<'p>]) -> Option<Hazard<'p>> {
        for (clauses, is_unless) in [(&self.rule.when, false), (&self.rule.unless, true)] {
            for test in clauses.iter().flat_map(|clause| &clause.tests) {
                let Some((field, probe)) = test.read().of_pod() else {
                    continue;
                };
                for it in later.iter().filter(|it| it.write.field == field) {
                    let turn = Turn::of(probe, &it.write);
                    let turn = if is_unless { turn.reversed() } else { turn };
                    // Its own writes happen only once it has matched.
                    let can_start = turn.to_true && it.rule.number > self.last;
                    if can_start || (turn.to_false && self.must_keep_matching(earlier, later)) {
                        return Some(Hazard {
                            what: test.to_string(),
                            writer: it.rule,
                        });
                    }
                }
            }
        }
        None
    }

    /// Whether the pod would change if the rule stopped matching.
    fn must_keep_matching(&self, earlier: &[RuleWrite], later: &[RuleWrite]) -> bool {
        if self.shields || self.rule.uses.dedicates() {
            return true;
        }
        // An earlier rule's override would then have the last word.
        let mut own = later.iter().take_while(|it| it.rule.number <= self.last);
        own.any(|own| {
            earlier
                .iter()
                .any(|it| replace_each_other(&own.write, &it.write))
        })
    }

    fn in_values(&self, later: &[RuleWrite<'p>]) -> Option<Hazard<'p>> {
        for (action, access) in self.rule.accesses().iter().enumerate() {
            if !self
                .rule
                .actions()
                .get(action)
                .is_some_and(|action| action.role().edits())
            {
                continue;
            }
            for (field, probe) in access.reads.iter().filter_map(|read| read.of_pod()) {
                for it in later.iter().filter(|it| it.write.field == field) {
                    let is_own = it.rule.number == self.rule.number && it.action == action;
                    if let Some(what) = unsettled_value(probe, &it.write, is_own) {
                        return Some(Hazard {
                            what,
                            writer: it.rule,
                        });
                    }
                }
            }
        }
        None
    }

    /// `treatAsUnset` reads its field too: a later rule must not fill in a value that it lists.
    fn in_treat_as_unset(&self, later: &[RuleWrite<'p>]) -> Option<Hazard<'p>> {
        let unset = &self.rule.then()?.treat_as_unset;
        let (own, after) =
            later.split_at(later.partition_point(|it| it.rule.number == self.rule.number));
        for own in own {
            if unset.is_empty() || !matches!(own.write.field, PodField::Scalar(_)) {
                continue;
            }
            for it in after.iter().filter(|it| it.write.field == own.write.field) {
                let value = it
                    .write
                    .value
                    .map_or("*".to_owned(), |value| value.filled_with("*"));
                if unset.patterns().any(|name| glob::overlap(name, &value)) {
                    return Some(Hazard {
                        what: format!("treatAsUnset {unset}"),
                        writer: it.rule,
                    });
                }
            }
        }
        None
    }
}

fn replace_each_other(a: &Write, b: &Write) -> bool {
    a.replaces && b.replaces && a.field == b.field && glob::overlap(&a.key, &b.key)
}

/// What an action reads that `write` would change. `is_own` says that the write is that action's.
fn unsettled_value(probe: Probe, write: &Write, is_own: bool) -> Option<String> {
    let field = write.field.name();
    match probe {
        Probe::Value(key, variable) => {
            let unsettles = glob::overlap(&write.key, key) && !stores(write, variable);
            unsettles.then(|| format!("pod.{field}['{key}']"))
        }
        Probe::Values(keys) => {
            let unsettles = !is_own && keys.iter().any(|key| glob::overlap(&write.key, key));
            unsettles.then(|| format!("pod.{field} {}", write.key))
        }
        Probe::Selector(_)
        | Probe::Name(_)
        | Probe::AnyKey(_)
        | Probe::AnyTaint(_)
        | Probe::Presence(_)
        | Probe::Anything => (!is_own).then(|| format!("pod.{field}")),
    }
}

/// Whether the write only stores the variable's own result, which then reads back the same.
fn stores(write: &Write, variable: &Variable) -> bool {
    write.value.and_then(Template::sole_variable) == Some(variable)
        && variable
            .known_results()
            .all(|result| variable.mapped(result) == result)
}

impl Hazard<'_> {
    fn problem(&self, reader: &Rule) -> FileProblem {
        let Self { what, writer } = self;
        let advice = if reader.number == writer.number {
            "set it in a rule of its own, placed before this one".to_owned()
        } else {
            format!(
                "move that rule before this one, or set it in a rule before \"{}\"",
                reader.id
            )
        };
        reader.problem(format!(
            "rule \"{}\" depends on {what}, which rule \"{}\" ({}) sets afterwards, \
             so a second pass could change the pod again; {advice}",
            reader.id, writer.id, writer.location,
        ))
    }
}
