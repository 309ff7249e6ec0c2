//! All that a set of rules may write, indexed so that the order check takes linear time.

use std::collections::HashMap;

use super::access::{Dependence, Role, Write};
use crate::kube::pod::field::PodField;
use crate::policy::rule::Rule;

/// A write, and whose it is.
pub struct RuleWrite<'p> {
    pub rule: &'p Rule,
    /// Its action's index in the rule.
    pub action: usize,
    pub write: Write<'p>,
}

/// The writes of all rules, in the order of the rules.
#[derive(Default)]
pub struct Writes<'p> {
    all: Vec<RuleWrite<'p>>,
    by_field: HashMap<PodField, FieldWrites>,
    pub any_removes: bool,
}

/// Indexes of the writes to one field.
#[derive(Default)]
struct FieldWrites {
    all: Vec<usize>,
    by_key: HashMap<String, Vec<usize>>,
    with_wildcard: Vec<usize>,
}

impl<'p> Writes<'p> {
    /// Those of its actions whose role `is_wanted` picks. Rules have to be added in order.
    pub fn add(&mut self, rule: &'p Rule, is_wanted: fn(Role) -> bool) {
        for (action, (it, access)) in rule.actions().iter().zip(rule.accesses()).enumerate() {
            if !is_wanted(it.role()) {
                continue;
            }
            for write in access.writes {
                let index = self.all.len();
                let field = self.by_field.entry(write.field).or_default();
                self.any_removes |= write.removes;
                field.all.push(index);
                if write.key.contains('*') {
                    field.with_wildcard.push(index);
                } else {
                    let of_key = field.by_key.entry(write.key.clone()).or_default();
                    of_key.push(index);
                }
                self.all.push(RuleWrite {
                    rule,
                    action,
                    write,
                });
            }
        }
    }

    /// The writes of the rules with these numbers.
    pub fn of(&self, first: usize, last: usize) -> &[RuleWrite<'p>] {
        let start = self.all.partition_point(|it| it.rule.number < first);
        let end = self.all.partition_point(|it| it.rule.number <= last);
        self.all.get(start..end).unwrap_or_default()
    }

    /// Those from rule `first` on that could change what is probed, and perhaps more.
    pub fn touching(
        &self,
        field: PodField,
        dependence: Dependence,
        first: usize,
    ) -> impl Iterator<Item = &RuleWrite<'p>> {
        let start = self.all.partition_point(|it| it.rule.number < first);
        let mut lists = Vec::new();
        if let Some(writes) = self.by_field.get(&field) {
            let keys = keys_of(dependence);
            if keys.iter().any(|key| key.contains('*')) {
                lists.push(&writes.all);
            } else {
                lists.extend(keys.iter().filter_map(|key| writes.by_key.get(*key)));
                lists.push(&writes.with_wildcard);
            }
        }
        let indexes = lists.into_iter().flat_map(move |list| {
            list.split_at(list.partition_point(|index| *index < start))
                .1
        });
        indexes.filter_map(|index| self.all.get(*index))
    }
}

/// Globs for the keys that a result depends on.
fn keys_of<'p>(dependence: Dependence<'p>) -> Vec<&'p str> {
    match dependence {
        Dependence::Selector(selector) => selector.0.iter().map(|it| &*it.key).collect(),
        Dependence::AnyKey(keys) | Dependence::NoKey(keys) => keys.patterns().collect(),
        Dependence::AnyTaint(taints) => taints.items().iter().map(|it| it.text("key")).collect(),
        Dependence::Value(key, _) | Dependence::Key(key) => vec![key],
        Dependence::Values(keys) => keys.to_vec(),
        Dependence::Name(_) | Dependence::Presence(_) | Dependence::Anything => vec!["*"],
    }
}
