//! Caps the memory of all large reviews together.

use std::time::Instant;

use crate::document::{MAX_TREE_BYTES, most_tree_bytes};
use crate::kube::admission::review::MAX_REVIEW_BYTES;
use crate::system::os;
use crate::system::sync::Monitor;

/// Reviews within both of these, which is nearly all, never wait for larger ones. The numbers of connections
/// and of workers bound them.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
const SMALL_TREE_BYTES: usize = 512 << 10;

/// Whatever a body this short holds, its tree is 1 MiB at most. So its values are not even counted.
const TINY_BODY_BYTES: usize = 16 << 10;

/// Each pool has room for the largest of its kind. They are apart so that a client that is slow to send a
/// body holds no room for what would be parsed from it.
#[derive(Default)]
pub struct Budget {
    bodies: Monitor<usize>,
    trees: Monitor<usize>,
}

/// Room that is given back when this is dropped.
pub struct Share<'b> {
    pool: &'b Monitor<usize>,
    bytes: usize,
}

impl Budget {
    /// A review's or a reply's. It is held twice, once on each end of a lane.
    pub fn for_body(&self, length: usize, deadline: Instant) -> Option<Share<'_>> {
        Share::take(
            &self.bodies,
            length,
            SMALL_BODY_BYTES,
            MAX_REVIEW_BYTES,
            deadline,
        )
    }

    /// A tree is held twice too: as it came, and with the edits.
    pub fn for_tree(&self, body: &[u8], deadline: Instant) -> Option<Share<'_>> {
        let bytes = if body.len() <= TINY_BODY_BYTES {
            0
        } else {
            most_tree_bytes(body)
        };
        Share::take(
            &self.trees,
            bytes,
            SMALL_TREE_BYTES,
            MAX_TREE_BYTES,
            deadline,
        )
    }
}

impl<'b> Share<'b> {
    fn take(
        pool: &'b Monitor<usize>,
        bytes: usize,
        small: usize,
        room: usize,
        deadline: Instant,
    ) -> Option<Self> {
        if bytes <= small {
            return Some(Self { pool, bytes: 0 });
        }
        pool.wait(deadline, usize::MAX, |used| {
            (*used + bytes <= room).then(|| *used += bytes)
        })?;
        Some(Self { pool, bytes })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // The next review may go to another worker, which cannot use what this one freed.
            os::return_freed_memory();
            self.pool.update(|used| *used -= self.bytes);
        }
    }
}
