//! All that an action can do, and what happens when the pod already has a value.

use std::fmt::Display;

use super::context::{RuleContext, WrittenStates};
use super::decision::DecisionInput;
use super::edits::Edits;
use super::fact::Facts;
use super::isolation::Dedications;
use super::phase::Phase;
use super::refusal::{Halt, Refusal, deny};
use crate::document::{Json, quoted};
use crate::kube::admission::patch::{self, Path};
use crate::kube::pod::accessors::Pod;
use crate::policy::Rule;
use crate::policy::action::{OnConflict, Then};

/// What stays the same, however often the rules are walked for one review.
#[derive(Clone, Copy)]
pub struct Setup<'w, 'a> {
    pub input: DecisionInput<'a>,
    pub facts: &'w Facts,
    pub phase: &'w Phase,
    pub as_written: WrittenStates<'w>,
}

/// What one rule's actions use to read and edit the pod.
pub struct Editor<'e, 'a> {
    pub rule: &'a Rule,
    pub setup: Setup<'e, 'a>,
    pub edits: &'e mut Edits<'a>,
    pub dedications: &'e mut Dedications<'a>,
    pub messages: &'e mut Messages,
}

/// What the rules have to say.
pub struct Messages {
    /// The warnings that go back to the user.
    pub warnings: Vec<String>,
    /// What the rule in hand left undone. `None` unless an explanation is asked for.
    pub notes: Option<Vec<String>>,
}

/// What the pod has at a place where a rule wants a value.
pub enum Existing {
    Unset,
    Same,
    /// Another value, in the form that a message may show.
    Other(String),
}

impl Existing {
    pub fn compare(own: Option<&str>, wanted: &str) -> Self {
        match own {
            None => Self::Unset,
            Some(own) if own == wanted => Self::Same,
            Some(own) => Self::Other(quoted(own)),
        }
    }
}

impl<'w, 'a: 'w> Setup<'w, 'a> {
    pub fn context(self, object: &'w Json<'w>) -> RuleContext<'w> {
        RuleContext {
            review: self.input.review,
            facts: self.facts,
            object,
            written: self.as_written,
        }
    }
}

impl<'a> Editor<'_, 'a> {
    pub fn context(&self) -> RuleContext<'_> {
        self.setup.context(self.current())
    }

    /// The pod with the edits so far.
    pub fn current(&self) -> &Json<'a> {
        self.edits.draft.current()
    }

    pub fn pod(&self) -> Pod<'_> {
        Pod(self.current())
    }

    /// Writes without asking what is there.
    pub fn write(&mut self, path: Path<'a>, value: Json<'a>) {
        self.edits.draft.set(path, value);
    }

    pub fn append(&mut self, list: &[&'a str], item: Json<'a>) {
        self.edits.draft.append(patch::path(list), item);
    }

    /// A variable that the receipt claims yields to the first rule that wants it, and to no later one.
    pub fn yields(&mut self, container: &str, name: &str) -> bool {
        let claimed = &mut self.edits.claimed_variables;
        !claimed.is_empty()
            && !self.rule.audit
            && claimed.remove(&(container.to_owned(), name.to_owned()))
    }

    /// Sets the desired value, as far as `on_conflict` and the earlier rules allow.
    pub fn set(
        &mut self,
        path: Path<'a>,
        value: Json<'a>,
        existing: Existing,
        on_conflict: OnConflict,
    ) -> Result<(), Halt> {
        let insists = on_conflict == OnConflict::Deny;
        if let Existing::Other(own) = &existing {
            if on_conflict == OnConflict::Keep {
                self.note(format_args!("{} kept as {own}", patch::dotted(&path)));
                return Ok(());
            }
            let holder = self.edits.lock_holder(&path);
            if insists || holder.is_some() {
                return deny(Refusal::Conflict {
                    place: patch::dotted(&path),
                    wanted: value.to_string(),
                    own: own.clone(),
                    holder: holder.map(|rule| rule.id.clone()),
                });
            }
        }
        if insists {
            self.edits.lock(path.clone(), self.rule);
        }
        match existing {
            Existing::Same => {}
            Existing::Unset | Existing::Other(_) => self.write(path, value),
        }
        self.check_size()
    }

    pub fn is_locked(&self, path: &Path<'a>) -> bool {
        self.edits.lock_holder(path).is_some()
    }

    pub fn check_size(&self) -> Result<(), Halt> {
        let checked = self.edits.draft.check_size();
        checked.map_err(|why| Halt::Deny(Refusal::TooLarge(why)))
    }

    /// Whether `what`, which narrows a pod's nodes, is to be left out because its node is already chosen. A constraint that
    /// the node does not meet would only keep the pod from running.
    pub fn is_pinned(&mut self, then: &Then, what: &str) -> bool {
        let is_pinned = !then.narrow_pinned && self.pod().is_pinned();
        if is_pinned {
            let why = "the pod's node is already chosen (see narrowPinned)";
            self.note(format_args!("{what} left out: {why}"));
        }
        is_pinned
    }

    pub fn warn(&mut self, text: impl Display) {
        let warning = format!("rule {}: {text}", self.rule.id);
        self.messages.warnings.push(warning);
    }

    /// Says why something was left undone. Only an explanation pays for the text.
    pub fn note(&mut self, text: impl Display) {
        if let Some(notes) = &mut self.messages.notes {
            notes.push(text.to_string());
        }
    }
}
