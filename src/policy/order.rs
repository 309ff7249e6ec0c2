//! Refuses rules that a second pass would not leave alone.
//!
//! The API server may call a webhook again with its own output. A rule that reads something which it, or a
//! later rule, writes sees another pod then. That is harmless when it only makes the rule stop matching.

use super::action::{Action, Field, OnConflict, PRIORITY_CLASS, RUNTIME_CLASS, SCHEDULER, Then};
use super::condition::{Names, Test};
use super::fragment::Fragment;
use super::glob::{self, Globs};
use super::template::{Holder, Reference, Template, Variable};
use super::{Body, PolicySet, Rule};
use crate::document::Problem;
use crate::kube::pod::DEFAULT_SCHEDULER;
use crate::kube::selector::{Operator, Requirement, Tags};

/// The labels and annotations that the `keptn` action reads.
const KEPTN_READS: [&str; 4] = [
    "keptn.sh/*",
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/version",
];

pub fn check(set: &PolicySet) -> Vec<String> {
    let mut entries = Vec::new();
    for policy in &set.policies {
        list(&policy.rules, false, &mut entries);
    }
    let writes: Vec<Write> = entries
        .iter()
        .zip(0..)
        .flat_map(|(entry, index)| writes(entry.rule, index))
        .collect();
    let hazards = entries.iter().zip(0..).filter_map(|(entry, index)| {
        let (what, write) = hazard(entry, index, &writes)?;
        let (reader, writer) = (entry.rule, write.rule);
        let advice = match std::ptr::eq(reader, writer) {
            true => "set it in a rule of its own, placed before this one".to_owned(),
            false => format!(
                "move that rule before this one, or set it in a rule before \"{}\"",
                reader.id
            ),
        };
        let message = format!(
            "rule \"{}\" depends on {what}, which rule \"{}\" ({}) sets afterwards, \
             so a second pass could change the pod again; {advice}",
            reader.id, writer.id, writer.place,
        );
        Some(Problem::new(reader.place.at, message).in_file(&reader.place.file))
    });
    hazards.collect()
}

struct Entry<'p> {
    rule: &'p Rule,
    /// The index after its last member.
    end: usize,
    /// Whether it keeps a later rule of its `firstOf` from editing.
    shields: bool,
}

/// Audit rules change nothing, and are left out.
fn list<'p>(rules: &'p [Rule], is_first_of: bool, entries: &mut Vec<Entry<'p>>) {
    let last_editor = rules
        .iter()
        .rposition(|rule| rule.uses.edits && !rule.audit);
    for (position, rule) in rules.iter().enumerate().filter(|(_, rule)| !rule.audit) {
        let index = entries.len();
        entries.push(Entry {
            rule,
            end: 0,
            shields: is_first_of && last_editor.is_some_and(|last| position < last),
        });
        list(
            rule.members(),
            matches!(rule.body, Body::FirstOf(_)),
            entries,
        );
        let end = entries.len();
        entries
            .iter_mut()
            .skip(index)
            .take(1)
            .for_each(|entry| entry.end = end);
    }
}

struct Write<'p> {
    rule: &'p Rule,
    index: usize,
    field: Field,
    /// A glob for the keys it may write.
    key: String,
    value: Option<&'p Template>,
    /// Whether it can replace a value, and not only add one.
    replaces: bool,
    treats_as_unset: Option<&'p Globs>,
}

fn writes(rule: &Rule, index: usize) -> Vec<Write<'_>> {
    let Body::Then(then) = &rule.body else {
        return Vec::new();
    };
    let all = then.actions.iter().flat_map(|action| {
        written(action).into_iter().map(move |(field, key, value)| {
            let treats_as_unset = matches!(field, Field::Scalar(_)).then_some(&then.treat_as_unset);
            Write {
                rule,
                index,
                field,
                key,
                value,
                replaces: replaces(then, action, field),
                treats_as_unset,
            }
        })
    });
    all.collect()
}

fn replaces(then: &Then, action: &Action, field: Field) -> bool {
    let overrides = then.on_conflict == OnConflict::Override;
    match (action, field) {
        (Action::Keptn(_), _) => true,
        (Action::Merge(..), Field::Scalar(_)) => {
            overrides || then.treat_as_unset.patterns().next().is_some()
        }
        (Action::Merge(..), Field::NodeSelector | Field::Tags(_) | Field::Env) => overrides,
        _ => false,
    }
}

fn written(action: &Action) -> Vec<(Field, String, Option<&Template>)> {
    let any = |field| (field, "*".to_owned(), None);
    // A toleration with no key reaches every key.
    let key_of = |item: &Fragment, name| {
        item.text(name)
            .map(|key| key.filled_with("*"))
            .filter(|key| !key.is_empty())
            .unwrap_or("*".to_owned())
    };
    match action {
        Action::Merge(field @ Field::Scalar(_), fragment) => {
            vec![(*field, "*".to_owned(), fragment.as_text())]
        }
        Action::Merge(field @ (Field::Affinity | Field::Spread | Field::Gates), _) => {
            vec![any(*field)]
        }
        Action::Merge(field, fragment) => {
            let name = if *field == Field::Env { "name" } else { "key" };
            let items = fragment
                .items()
                .iter()
                .map(|item| (*field, key_of(item, name), None));
            let entries = fragment
                .entries()
                .iter()
                .map(|(key, value)| (*field, key.filled_with("*"), value.as_text()));
            items.chain(entries).collect()
        }
        Action::TolerationRange(range) => {
            vec![(Field::Tolerations, range.key.filled_with("*"), None)]
        }
        Action::Dedicate(dedicate) => vec![(Field::Tolerations, dedicate.key.clone(), None)],
        Action::InTree(_) => vec![any(Field::Tolerations)],
        Action::Keptn(keptn) => {
            let scheduler = (keptn.generation != "v1").then(|| any(Field::Scalar(SCHEDULER)));
            [(
                Field::Tags(Tags::Annotations),
                "keptn.sh/*".to_owned(),
                None,
            )]
            .into_iter()
            .chain(scheduler)
            .collect()
        }
        Action::Deny(_) | Action::Warn(_) => Vec::new(),
    }
}

/// What the rule reads that is not settled when it runs, and the write that unsettles it.
fn hazard<'w, 'p>(
    entry: &Entry,
    index: usize,
    writes: &'w [Write<'p>],
) -> Option<(String, &'w Write<'p>)> {
    let rule = entry.rule;
    if !rule.uses.edits && !entry.shields {
        return None;
    }
    let (earlier, later) = writes.split_at(writes.partition_point(|write| write.index < index));
    let own = later.get(..later.partition_point(|write| write.index < entry.end))?;
    // Were it to stop matching, an earlier rule's override would have the last word.
    let has_last_word = || {
        own.iter().any(|own| {
            own.replaces
                && earlier
                    .iter()
                    .any(|write| write.replaces && clash(own, write))
        })
    };
    let must_keep_matching = || entry.shields || rule.uses.dedicates || has_last_word();
    for (clauses, is_unless) in [(&rule.when, false), (&rule.unless, true)] {
        for test in clauses.iter().flat_map(|clause| &clause.tests) {
            let found = later.iter().find(|write| {
                let turn = turn(test, write);
                let (starts, stops) = if is_unless {
                    (turn.to_false, turn.to_true)
                } else {
                    (turn.to_true, turn.to_false)
                };
                (starts && write.index >= entry.end) || (stops && must_keep_matching())
            });
            if let Some(write) = found {
                return Some((test.to_string(), write));
            }
        }
    }
    value_hazard(rule, later)
        .or_else(|| unset_hazard(own.iter().filter(|write| write.index == index), later))
}

fn clash(a: &Write, b: &Write) -> bool {
    a.field == b.field && glob::overlap(&a.key, &b.key)
}

fn value_hazard<'w, 'p>(rule: &Rule, later: &'w [Write<'p>]) -> Option<(String, &'w Write<'p>)> {
    let sets = |write: &Write, tags, key: &str| {
        write.field == Field::Tags(tags) && glob::overlap(&write.key, key)
    };
    for action in rule.actions().iter().filter(|action| action.uses().edits) {
        if let Action::Keptn(_) = action {
            let is_read = |write: &&Write| {
                let is_own = std::ptr::eq(write.rule, rule) && write.value.is_none();
                !is_own
                    && KEPTN_READS.iter().any(|key| {
                        sets(write, Tags::Labels, key) || sets(write, Tags::Annotations, key)
                    })
            };
            if let Some(write) = later.iter().find(is_read) {
                return Some((format!("pod.{} {}", write.field.name(), write.key), write));
            }
        }
        for variable in action.templates().into_iter().flat_map(Template::variables) {
            for source in &variable.sources {
                let Reference::Tag(Holder::Pod, tags, key) = source else {
                    continue;
                };
                if let Some(write) = later
                    .iter()
                    .find(|write| sets(write, *tags, key) && !stores(write, variable))
                {
                    return Some((source.to_string(), write));
                }
            }
        }
    }
    None
}

/// Whether the write only stores the variable's own result, which then reads back the same.
fn stores(write: &Write, variable: &Variable) -> bool {
    write.value.and_then(Template::sole_variable) == Some(variable)
        && variable
            .known_results()
            .all(|result| variable.mapped(result) == result)
}

/// `treatAsUnset` reads its field too: a later rule must not fill in a value that it lists.
fn unset_hazard<'w, 'p: 'w>(
    mut own: impl Iterator<Item = &'w Write<'p>>,
    later: &'w [Write<'p>],
) -> Option<(String, &'w Write<'p>)> {
    own.find_map(|own| {
        let unset = own.treats_as_unset?;
        let fills_in = |write: &&Write| {
            let value = write
                .value
                .map_or("*".to_owned(), |value| value.filled_with("*"));
            write.index > own.index
                && write.field == own.field
                && unset.patterns().any(|name| glob::overlap(name, &value))
        };
        Some((
            format!("treatAsUnset {unset}"),
            later.iter().find(fills_in)?,
        ))
    })
}

#[derive(Default)]
struct Turn {
    to_true: bool,
    to_false: bool,
}

/// How a write can change a test's result.
fn turn(test: &Test, write: &Write) -> Turn {
    let literal = write.value.and_then(Template::as_literal);
    let only_to_true = |can: bool| Turn {
        to_true: can,
        to_false: false,
    };
    let any_key = |globs: &Globs| globs.patterns().any(|key| glob::overlap(key, &write.key));
    match (test, write.field) {
        (Test::Tags(Holder::Pod, tags, selector), Field::Tags(written)) if *tags == written => {
            let touched = || {
                selector
                    .0
                    .iter()
                    .filter(|requirement| glob::matches(&write.key, &requirement.key))
            };
            let can_become = |result| {
                touched()
                    .any(|requirement| can_become(requirement, result, literal, write.replaces))
            };
            Turn {
                to_true: can_become(true),
                to_false: can_become(false),
            }
        }
        (Test::Names(names, globs), Field::Scalar(field)) if scalar_of(*names) == Some(field) => {
            let after = literal.map(|value| globs.matches(value));
            let could_hold =
                write.replaces || (field == SCHEDULER && globs.matches(DEFAULT_SCHEDULER));
            Turn {
                to_true: after != Some(false),
                to_false: after != Some(true) && could_hold,
            }
        }
        (Test::Changes(tags, keys), Field::Tags(written)) => {
            only_to_true(*tags == written && any_key(keys))
        }
        (Test::Names(Names::TolerationKeys, keys), Field::Tolerations) => {
            only_to_true(any_key(keys))
        }
        (Test::Tolerates(taints), Field::Tolerations) => only_to_true(
            taints
                .items()
                .iter()
                .any(|taint| glob::matches(&write.key, taint.text("key"))),
        ),
        (Test::HasAffinity(wanted), Field::Affinity) => Turn {
            to_true: *wanted,
            to_false: !wanted,
        },
        _ => Turn::default(),
    }
}

fn can_become(
    requirement: &Requirement,
    result: bool,
    value: Option<&str>,
    replaces: bool,
) -> bool {
    let any_value_will_do = matches!(
        requirement.operator,
        Operator::Exists | Operator::DoesNotExist
    );
    let after = value
        .or(any_value_will_do.then_some(""))
        .map(|value| requirement.accepts(Some(value)));
    after != Some(!result) && (replaces || requirement.accepts(None) != result)
}

fn scalar_of(names: Names) -> Option<&'static str> {
    match names {
        Names::Scheduler => Some(SCHEDULER),
        Names::PriorityClass => Some(PRIORITY_CLASS),
        Names::RuntimeClass => Some(RUNTIME_CLASS),
        _ => None,
    }
}
