//! Remembers one result. A workload's pods are listed together, so the next question is most often the last.

use std::rc::Rc;

/// The last question, and its answer.
pub struct Latest<Q, A>(Option<(Q, Rc<A>)>);

impl<Q, A> Default for Latest<Q, A> {
    fn default() -> Self {
        Self(None)
    }
}

impl<Q, A> Latest<Q, A> {
    pub fn recall(&self, is_same: impl FnOnce(&Q) -> bool) -> Option<Rc<A>> {
        let (question, answer) = self.0.as_ref()?;
        is_same(question).then(|| Rc::clone(answer))
    }

    pub fn keep(&mut self, question: Q, answer: A) -> Rc<A> {
        let answer = Rc::new(answer);
        self.0 = Some((question, Rc::clone(&answer)));
        answer
    }
}
