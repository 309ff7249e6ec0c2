//! Caps the memory of all large reviews together.

use std::time::Instant;

use crate::runtime::os;
use crate::runtime::threads::Monitor;

/// Reviews up to this size, which is nearly all, never wait for larger ones. The connection cap bounds them.
pub const SMALL_REVIEW_BYTES: usize = 64 << 10;

const TOTAL_BYTES: usize = 144 << 20;
/// A parsed value can take this many times its text, and the limit on values caps the sum.
const TREE_FACTOR: usize = 20;
const MAX_TREE_BYTES: usize = 60 << 20;

#[derive(Default)]
pub struct Budget(Monitor<usize>);

pub struct Share<'b> {
    budget: &'b Budget,
    bytes: usize,
}

impl Budget {
    /// Room for a body on both ends of a lane, and for what is parsed from it.
    pub fn reserve(&self, body_length: usize, deadline: Instant) -> Option<Share<'_>> {
        if body_length <= SMALL_REVIEW_BYTES {
            return Some(Share { budget: self, bytes: 0 });
        }
        let bytes = 2 * body_length + (TREE_FACTOR * body_length).min(MAX_TREE_BYTES);
        self.0.wait(deadline, usize::MAX, |used| (*used + bytes <= TOTAL_BYTES).then(|| *used += bytes))?;
        Some(Share { budget: self, bytes })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // The next review may go to another worker, whose pool cannot use what this one freed.
            os::return_freed_memory();
            self.budget.0.update(|used| *used -= self.bytes);
        }
    }
}
