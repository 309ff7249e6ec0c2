//! How a write can change a test's result.

use super::access::{Probe, Write};
use super::glob;
use super::template::Template;
use crate::kube::field::{PodField, ScalarField};
use crate::kube::pod::DEFAULT_SCHEDULER;
use crate::kube::selector::{Operator, Requirement};

/// The ways in which a result can change. Where that is not sure, it can.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub to_true: bool,
    pub to_false: bool,
}

impl Turn {
    /// `probe` and `write` are of the same field.
    pub fn of(probe: Probe, write: &Write) -> Self {
        let literal = write.value.and_then(Template::as_literal);
        // For a test of whether something is there.
        let on_presence = |is_touched: bool| Self {
            to_true: is_touched && !write.removes,
            to_false: is_touched && write.removes,
        };
        let either_way = |is_touched| Self {
            to_true: is_touched,
            to_false: is_touched,
        };
        match probe {
            Probe::Selector(selector) => {
                let mut turn = Self::default();
                for requirement in &selector.0 {
                    if !glob::matches(&write.key, &requirement.key) {
                        continue;
                    }
                    if write.removes {
                        turn.to_true |= requirement.accepts(None);
                        turn.to_false |= !requirement.accepts(None);
                    } else {
                        turn.to_true |= can_become(true, requirement, literal, write.replaces);
                        turn.to_false |= can_become(false, requirement, literal, write.replaces);
                    }
                }
                turn
            }
            Probe::Name(names) => {
                let after = literal.map(|value| names.matches(value));
                // The default scheduler counts as unset, and so is replaced by any rule.
                let is_scheduler = write.field == PodField::Scalar(ScalarField::Scheduler);
                let could_hold =
                    write.replaces || (is_scheduler && names.matches(DEFAULT_SCHEDULER));
                Self {
                    to_true: after != Some(false),
                    to_false: after != Some(true) && could_hold,
                }
            }
            Probe::AnyKey(keys) => on_presence(!write.key.is_empty() && keys.meets(&write.key)),
            Probe::NoKey(keys) => on_presence(keys.meets(&write.key)).reversed(),
            Probe::AnyTaint(taints) => {
                let mut keys = taints.items().iter().map(|taint| taint.text("key"));
                on_presence(keys.any(|key| glob::matches(&write.key, key)))
            }
            Probe::Presence(wanted) => Self {
                to_true: wanted,
                to_false: !wanted,
            },
            Probe::Value(key, _) | Probe::Key(key) => either_way(glob::overlap(key, &write.key)),
            Probe::Values(_) | Probe::Anything => either_way(true),
        }
    }

    /// For a test under `unless`.
    pub fn reversed(self) -> Self {
        Self {
            to_true: self.to_false,
            to_false: self.to_true,
        }
    }
}

/// Whether writing `value` to its key can change the requirement's result to `result`.
fn can_become(
    result: bool,
    requirement: &Requirement,
    value: Option<&str>,
    replaces: bool,
) -> bool {
    let any_value_will_do = matches!(
        requirement.operator,
        Operator::Exists | Operator::DoesNotExist
    );
    let value = if any_value_will_do { Some("") } else { value };
    if value.is_some() && requirement.accepts(value) != result {
        return false;
    }
    replaces || requirement.accepts(None) != result
}
