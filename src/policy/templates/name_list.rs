//! A name list of a condition or of `remove`, which values from the cluster may fill.

use std::fmt;
use std::sync::Arc;

use super::glob::Globs;
use super::value::{Values, Variable};
use crate::document::{Node, Problems};

/// Names and patterns, or all but those.
pub struct NameList {
    /// What it matches, or with variables all that it might.
    pub bound: Globs,
    written: Globs,
    /// The variables that stand for more names. Each is of the type `list`.
    pub variables: Vec<Arc<Variable>>,
    is_except: bool,
}

impl NameList {
    pub fn compile(node: &Node, values: &Values, problems: &mut Problems) -> Self {
        let except = node.find("except");
        let (written, variables) = values.names(except.unwrap_or(node), problems);
        let mut list = Self::of(written, except.is_some());
        if !variables.is_empty() {
            (list.bound, list.variables) = (Globs::new(["*"]), variables);
        }
        list
    }

    pub fn of(written: Globs, is_except: bool) -> Self {
        let bound = if is_except {
            Globs::except(written.clone())
        } else {
            written.clone()
        };
        Self {
            bound,
            written,
            variables: Vec::new(),
            is_except,
        }
    }

    /// What it matches, if that is the same for every request.
    pub fn fixed(&self) -> Option<&Globs> {
        self.variables.is_empty().then_some(&self.bound)
    }

    /// With the items of its variables, which are names and never patterns.
    pub fn filled(&self, items: Vec<String>) -> Globs {
        let listed = self.written.clone().with_names(items);
        if self.is_except {
            Globs::except(listed)
        } else {
            listed
        }
    }
}

impl fmt::Display for NameList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variables = self
            .variables
            .iter()
            .map(|variable| format!("$({variable})"));
        self.filled(variables.collect()).fmt(f)
    }
}
