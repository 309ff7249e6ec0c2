//! A set of nodes, as one bit for each.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A node's position in the `NodeIndex`.
pub type NodeId = usize;

/// A node of the model, and the node or template of the index that says what it is like.
#[derive(Clone, Copy)]
pub struct Place {
    pub id: NodeId,
    pub like: NodeId,
}

const WORD_BITS: usize = u64::BITS as usize;

/// Empty words at either end are left off, so that a set of one node is small and quick to compare.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeSet {
    first_word: usize,
    words: Vec<u64>,
    count: usize,
}

/// The one copy of a set, which thousands of pods share. Two are compared by their address.
#[derive(Clone, Default)]
pub struct SharedNodes(pub(super) Arc<NodeSet>);

impl NodeSet {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.word(node / WORD_BITS) >> (node % WORD_BITS) & 1 == 1
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.starting_at(0)
    }

    pub fn starting_at(&self, first: NodeId) -> impl Iterator<Item = NodeId> {
        let mut index = first / WORD_BITS;
        let mut word = self.word(index) & (u64::MAX << (first % WORD_BITS));
        std::iter::from_fn(move || {
            while word == 0 {
                index = (index + 1).max(self.first_word);
                word = *self.words.get(index - self.first_word)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(index * WORD_BITS + bit)
        })
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let words =
            (self.first_word..self.end_word()).map(|index| self.word(index) & other.word(index));
        Self::of_words(self.first_word, words.collect())
    }

    fn word(&self, index: usize) -> u64 {
        self.words
            .get(index.wrapping_sub(self.first_word))
            .copied()
            .unwrap_or(0)
    }

    fn end_word(&self) -> usize {
        self.first_word + self.words.len()
    }

    fn of_words(first_word: usize, mut words: Vec<u64>) -> Self {
        while words.last() == Some(&0) {
            words.pop();
        }
        let Some(leading) = words.iter().position(|word| *word != 0) else {
            return Self::default();
        };
        let words = words.split_off(leading);
        Self {
            first_word: first_word + leading,
            count: words.iter().map(|word| word.count_ones() as usize).sum(),
            words,
        }
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut words = Vec::new();
        for node in nodes {
            words.resize(words.len().max(node / WORD_BITS + 1), 0);
            if let Some(word) = words.get_mut(node / WORD_BITS) {
                *word |= 1 << (node % WORD_BITS);
            }
        }
        Self::of_words(0, words)
    }
}

impl Deref for SharedNodes {
    type Target = NodeSet;

    fn deref(&self) -> &NodeSet {
        &self.0
    }
}

impl PartialEq for SharedNodes {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedNodes {}

impl Hash for SharedNodes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

#[cfg(feature = "yaml")]
#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::dice::Dice;

    #[test]
    fn a_set_of_bits_agrees_with_a_set_of_numbers() {
        let mut dice = Dice(7);
        for _ in 0..500 {
            let [one, other]: [BTreeSet<usize>; 2] = [(); 2].map(|()| {
                let start = dice.below(200);
                (0..dice.below(12))
                    .map(|_| start + dice.below(100))
                    .collect()
            });
            let [a, b]: [NodeSet; 2] = [&one, &other].map(|it| it.iter().copied().collect());
            let both: Vec<usize> = one.intersection(&other).copied().collect();
            assert_eq!(a.intersection(&b).iter().collect::<Vec<_>>(), both);
            assert!(a.intersection(&b) == both.iter().copied().collect());
            assert_eq!(a.len(), one.len());
            assert!(a.starting_at(130).eq(one.range(130..).copied()));
        }
    }
}
