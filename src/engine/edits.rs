//! All that the actions have done so far, in a form that an audit rule can take back.

use crate::document::Json;
use crate::keptn::Effect;
use crate::kube::field::ScalarField;
use crate::kube::patch::{Draft, PatchOp, Path, path};
use crate::kube::pod::Pod;
use crate::policy::Rule;

/// The object with its edits, and the objects that should exist beside it.
pub struct Edits<'a> {
    pub draft: Draft<'a>,
    original: &'a Json<'a>,
    /// Values that a rule insists on, which a later rule cannot take back.
    locks: Vec<(Path<'a>, &'a Rule)>,
    pub effects: Vec<Effect>,
}

/// How far the edits had got.
#[derive(Clone, Copy)]
pub struct Mark {
    operations: usize,
    locks: usize,
    effects: usize,
}

impl<'a> Edits<'a> {
    pub fn new(original: &'a Json<'a>) -> Self {
        Self {
            draft: Draft::new(original),
            original,
            locks: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub fn lock(&mut self, path: Path<'a>, rule: &'a Rule) {
        self.locks.push((path, rule));
    }

    /// The rule that insists on the value there.
    pub fn lock_holder(&self, path: &Path) -> Option<&'a Rule> {
        self.locks
            .iter()
            .find(|(locked, _)| locked == path)
            .map(|(_, rule)| *rule)
    }

    pub fn mark(&self) -> Mark {
        Mark {
            operations: self.draft.operations().len(),
            locks: self.locks.len(),
            effects: self.effects.len(),
        }
    }

    pub fn since(&self, mark: Mark) -> &[PatchOp<'a>] {
        self.draft
            .operations()
            .get(mark.operations..)
            .unwrap_or_default()
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.draft.rewind(mark.operations);
        self.locks.truncate(mark.locks);
        self.effects.truncate(mark.effects);
    }

    /// The patch and the effects. A class that has changed takes what was derived from it along.
    pub fn finish(mut self) -> (Vec<PatchOp<'a>>, Vec<Effect>) {
        for class in ScalarField::CLASSES {
            if Pod(self.draft.current()).scalar(class) != Pod(self.original).scalar(class) {
                for field in class.derived() {
                    self.draft.remove(path(&["spec", field]));
                }
            }
        }
        (self.draft.finish(), self.effects)
    }
}
