//! Caps the memory of all large reviews together.

use std::time::Instant;

use crate::document::{MAX_TREE_BYTES, most_tree_bytes};
use crate::kube::admission::review::MAX_REVIEW_BYTES;
use crate::system::os;
use crate::system::threads::{Permit, Semaphore};

/// Reviews within both of these, which is nearly all, never wait for larger ones. The numbers of connections
/// and of workers bound them.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
const SMALL_TREE_BYTES: usize = 512 << 10;

/// Whatever a body this short holds, its tree is 1 MiB at most. So its values are not even counted.
const TINY_BODY_BYTES: usize = 16 << 10;

/// Each pool has room for the largest of its kind. They are apart so that a client that is slow to send a
/// body holds no room for what would be parsed from it.
static BODIES: Semaphore = Semaphore::new(MAX_REVIEW_BYTES, usize::MAX);
static TREES: Semaphore = Semaphore::new(MAX_TREE_BYTES, usize::MAX);

/// Room that is given back when this is dropped. A small review needs none.
pub struct Share(Option<Permit<'static>>);

/// A review's or a reply's. It is held twice, once on each end of a lane.
pub fn for_body(length: usize, deadline: Instant) -> Option<Share> {
    if length <= SMALL_BODY_BYTES {
        return Some(Share(None));
    }
    Some(Share(Some(BODIES.acquire(length, deadline)?)))
}

/// A tree is held twice too: as it came, and with the edits.
pub fn for_tree(body: &[u8], deadline: Instant) -> Option<Share> {
    let bytes = if body.len() <= TINY_BODY_BYTES {
        0
    } else {
        most_tree_bytes(body)
    };
    if bytes <= SMALL_TREE_BYTES {
        return Some(Share(None));
    }
    Some(Share(Some(TREES.acquire(bytes, deadline)?)))
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.0.is_some() {
            // The next review may go to another worker, which cannot use what this one freed.
            os::return_freed_memory();
        }
    }
}
