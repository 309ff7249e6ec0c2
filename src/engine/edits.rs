//! All that the actions have done so far, in a form that an audit rule can take back.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::document::Json;
use crate::keptn::Effect;
use crate::kube::admission::patch::{Draft, PatchOp, Path, path};
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::ScalarField;
use crate::kube::pod::setting;
use crate::policy::Rule;
use crate::split::ResolvedSplit;

/// The object with its edits, and the objects that should exist beside it.
pub struct Edits<'a> {
    pub draft: Draft<'a>,
    pub original: &'a Json<'a>,
    /// Which of the draft's operations each rule made.
    pub authors: Vec<(&'a Rule, Range<usize>)>,
    /// Variables that the pod's receipt claims, by container and name. Each is replaced where it
    /// stands, since a later variable may refer to it.
    pub claimed_variables: HashSet<(String, String)>,
    /// Values that a rule insists on, which a later rule cannot take back.
    locks: HashMap<Path<'a>, &'a Rule>,
    lock_order: Vec<Path<'a>>,
    pub effects: Vec<Effect>,
    /// The first split that matched, which owns the pod.
    pub split: Option<(&'a Rule, ResolvedSplit)>,
    /// Whether an entry was left out because of another, which a later rule could replace or remove.
    pub left_out_entry: bool,
}

/// How far the edits had got.
#[derive(Clone, Copy)]
pub struct Checkpoint {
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
            claimed_variables: HashSet::new(),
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

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            operations: self.draft.operations().len(),
            authors: self.authors.len(),
            locks: self.lock_order.len(),
            effects: self.effects.len(),
        }
    }

    pub fn since(&self, checkpoint: Checkpoint) -> &[PatchOp<'a>] {
        let all = self.draft.operations();
        all.get(checkpoint.operations..).unwrap_or_default()
    }

    /// Records that `rule` made the operations since `checkpoint`.
    pub fn attribute_to(&mut self, rule: &'a Rule, checkpoint: Checkpoint) {
        self.authors
            .push((rule, checkpoint.operations..self.draft.operations().len()));
    }

    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        self.take_back(checkpoint);
        self.release(checkpoint);
    }

    /// Undoes the edits since `checkpoint`, and keeps the locks and effects.
    pub fn take_back(&mut self, checkpoint: Checkpoint) {
        self.draft.rewind(checkpoint.operations);
        self.authors.truncate(checkpoint.authors);
    }

    /// Gives up the locks and effects since `checkpoint`, and keeps the edits.
    pub fn release(&mut self, checkpoint: Checkpoint) {
        for path in self.lock_order.drain(checkpoint.locks..) {
            self.locks.remove(&path);
        }
        self.effects.truncate(checkpoint.effects);
    }

    /// Whether the pod is now different. Edits that cancel out, or only change an order, do not count.
    pub fn change_anything(&self) -> bool {
        if self.draft.only_adds() {
            return !self.draft.operations().is_empty();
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
