//! How a write can change a test's result.

use super::access::{Dependence, Write};
use crate::kube::meta::selector::{Operator, Requirement};
use crate::kube::pod::accessors::DEFAULT_SCHEDULER;
use crate::kube::pod::field::{PodField, ScalarField};
use crate::policy::templates::glob;
use crate::policy::templates::template::Template;

/// The ways in which a result can change. Where that is not sure, it can.
#[derive(Clone, Copy, Default)]
pub struct Flip {
    pub to_true: bool,
    pub to_false: bool,
}

impl Flip {
    /// `dependence` and `write` are of the same field.
    pub fn of(dependence: Dependence, write: &Write) -> Self {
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
        match dependence {
            Dependence::Selector(selector) => {
                let mut flip = Self::default();
                for requirement in &selector.0 {
                    if !glob::matches(&write.key, &requirement.key) {
                        continue;
                    }
                    if write.removes {
                        flip.to_true |= requirement.accepts(None);
                        flip.to_false |= !requirement.accepts(None);
                    } else {
                        flip.to_true |= can_become(true, requirement, literal, write.replaces);
                        flip.to_false |= can_become(false, requirement, literal, write.replaces);
                    }
                }
                flip
            }
            Dependence::Name(names) => {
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
            Dependence::AnyKey(keys) => {
                on_presence(!write.key.is_empty() && keys.meets(&write.key))
            }
            Dependence::NoKey(keys) => on_presence(keys.meets(&write.key)).reversed(),
            Dependence::AnyTaint(taints) => {
                let mut keys = taints.items().iter().map(|taint| taint.text("key"));
                on_presence(keys.any(|key| glob::matches(&write.key, key)))
            }
            Dependence::Presence(wanted) => Self {
                to_true: wanted,
                to_false: !wanted,
            },
            Dependence::Value(key, _) | Dependence::Key(key) => {
                either_way(glob::overlap(key, &write.key))
            }
            Dependence::Values(_) | Dependence::Anything => either_way(true),
        }
    }

    /// The opposite direction, for a test under `unless`.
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
