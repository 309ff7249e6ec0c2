//! All that the actions have done so far, in a form that an audit rule can take back.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::document::Json;
use crate::keptn::Effect;
use crate::kube::field::ScalarField;
use crate::kube::patch::{Change, Draft, PatchOp, Path, path};
use crate::kube::pod::Pod;
use crate::kube::setting;
use crate::policy::Rule;
use crate::split::Offer;

/// The object with its edits, and the objects that should exist beside it.
pub struct Edits<'a> {
    pub draft: Draft<'a>,
    pub original: &'a Json<'a>,
    /// Which of the draft's operations each rule made.
    pub authors: Vec<(&'a Rule, Range<usize>)>,
    pub ours: Ours,
    /// Values that a rule insists on, which a later rule cannot take back.
    locks: HashMap<Path<'a>, &'a Rule>,
    lock_order: Vec<Path<'a>>,
    pub effects: Vec<Effect>,
    /// The first split that matched, which owns the pod.
    pub split: Option<(&'a Rule, Offer)>,
    /// Whether an entry was left out because of another, which a later rule could replace or remove.
    pub left_out_entry: bool,
}

/// What an earlier pass set, by the pod's receipt, and cannot be undone.
#[derive(Clone, Default)]
pub struct Ours {
    /// By container and name. They yield where they stand.
    pub variables: HashSet<(String, String)>,
    /// They stay, and are no conflict.
    pub classes: Vec<ScalarField>,
}

/// How far the edits had got.
#[derive(Clone, Copy)]
pub struct Mark {
    operations: usize,
    authors: usize,
    locks: usize,
    effects: usize,
}

impl<'a> Edits<'a> {
    pub fn new(original: &'a Json<'a>) -> Self {
        Self {
            draft: Draft::new(original),
            original,
            authors: Vec::new(),
            ours: Ours::default(),
            locks: HashMap::new(),
            lock_order: Vec::new(),
            effects: Vec::new(),
            split: None,
            left_out_entry: false,
        }
    }

    pub fn lock(&mut self, path: Path<'a>, rule: &'a Rule) {
        if !self.locks.contains_key(&path) {
            self.lock_order.push(path.clone());
            self.locks.insert(path, rule);
        }
    }

    /// The rule that insists on the value there.
    pub fn lock_holder(&self, path: &Path<'a>) -> Option<&'a Rule> {
        self.locks.get(path).copied()
    }

    pub fn mark(&self) -> Mark {
        Mark {
            operations: self.draft.operations().len(),
            authors: self.authors.len(),
            locks: self.lock_order.len(),
            effects: self.effects.len(),
        }
    }

    pub fn since(&self, mark: Mark) -> &[PatchOp<'a>] {
        self.draft
            .operations()
            .get(mark.operations..)
            .unwrap_or_default()
    }

    /// Puts the operations since `mark` down to `rule`.
    pub fn credit(&mut self, rule: &'a Rule, mark: Mark) {
        self.authors
            .push((rule, mark.operations..self.draft.operations().len()));
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.take_back(mark);
        self.release(mark);
    }

    /// Undoes the edits since `mark`, and keeps the locks and effects.
    pub fn take_back(&mut self, mark: Mark) {
        self.draft.rewind(mark.operations);
        self.authors.truncate(mark.authors);
    }

    /// Gives up the locks and effects since `mark`, and keeps the edits.
    pub fn release(&mut self, mark: Mark) {
        for path in self.lock_order.drain(mark.locks..) {
            self.locks.remove(&path);
        }
        self.effects.truncate(mark.effects);
    }

    /// Edits that cancel out, or only change an order, do not.
    pub fn change_anything(&self) -> bool {
        let operations = self.draft.operations();
        if operations
            .iter()
            .all(|it| matches!(it.change, Change::Add(_)))
        {
            return !operations.is_empty();
        }
        !setting::are_same(self.draft.current(), self.original)
    }

    /// The patch. A class that has changed takes what was derived from it along.
    pub fn finish(mut self) -> Vec<PatchOp<'a>> {
        for class in ScalarField::CLASSES {
            if Pod(self.draft.current()).scalar(class) != Pod(self.original).scalar(class) {
                for field in class.derived() {
                    self.draft.remove(path(&["spec", field]));
                }
            }
        }
        self.draft.finish()
    }
}
