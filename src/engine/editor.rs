//! All that an action can do, and what happens when the pod already has a value.

use std::fmt::Display;

use super::context::{RuleContext, WrittenStates};
use super::decision::DecisionInput;
use super::edits::Edits;
use super::fact::Facts;
use super::refusal::{Halt, Refusal, deny};
use crate::document::{Json, quoted};
use crate::keptn::Effect;
use crate::kube::admission::patch::{self, Path};
use crate::kube::pod::accessors::Pod;
use crate::policy::Rule;
use crate::policy::action::OnConflict;

/// What one rule's actions use to read and edit the pod.
pub struct Editor<'e, 'a> {
    pub rule: &'a Rule,
    pub input: DecisionInput<'a>,
    pub facts: &'e Facts,
    pub written: WrittenStates<'e>,
    pub edits: &'e mut Edits<'a>,
    pub messages: &'e mut Messages,
}

/// What the rules have to say.
pub struct Messages {
    /// The warnings that go back to the user.
    pub warnings: Vec<String>,
    /// What the rule in hand left undone. `None` unless an explanation is asked for.
    pub notes: Option<Vec<String>>,
}

/// One value that a rule wants at one place.
pub struct Desired<'a> {
    pub path: Path<'a>,
    pub value: Json<'a>,
    pub existing: Existing,
}

/// What the pod has at that place.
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

impl<'a> Editor<'_, 'a> {
    pub fn context(&self) -> RuleContext<'_> {
        RuleContext {
            review: self.input.review,
            written: self.written,
            facts: self.facts,
            object: self.current(),
        }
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
    pub fn set(&mut self, desired: Desired<'a>, on_conflict: OnConflict) -> Result<(), Halt> {
        let Desired {
            path,
            value,
            existing,
        } = desired;
        let insists = on_conflict == OnConflict::Deny;
        if let Existing::Other(own) = &existing {
            if on_conflict == OnConflict::Keep {
                self.note(|| format!("{} kept as {own}", patch::dotted(&path)));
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
        self.edits
            .draft
            .check_size()
            .map_err(|why| Halt::Deny(Refusal::TooLarge(why)))
    }

    /// Asks for objects to exist before the pod is allowed.
    pub fn add_effects(&mut self, effects: Vec<Effect>) {
        self.edits.effects.extend(effects);
    }

    pub fn warn(&mut self, text: impl Display) {
        self.messages
            .warnings
            .push(format!("rule {}: {text}", self.rule.id));
    }

    /// Says why something was left undone. Only an explanation pays for the text.
    pub fn note(&mut self, text: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.messages.notes {
            notes.push(text());
        }
    }
}
