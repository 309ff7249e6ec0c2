//! The pieces that a large file is cut into.

use std::io;

use crate::document::{Position, Problem};

/// For a file, or a piece of one, that is parsed whole. It takes some twenty times its size in
/// memory.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A text that can be parsed by itself, and where in the file it starts.
pub struct Chunk {
    pub text: String,
    pub at: Position,
    pub role: ChunkRole,
}

/// Which part of a file a chunk is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChunkRole {
    /// A whole document.
    Document,
    /// An item of a list.
    Item,
    /// What stood around the items that came before.
    Frame,
}

pub fn check_size(bytes: usize, at: Position) -> Result<(), Problem> {
    if bytes >= MAX_FILE_BYTES {
        return Err(Problem::new(
            at,
            format!("an object over {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    Ok(())
}

/// Turns an I/O error into a problem at this position.
pub fn unreadable(at: Position) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::new(at, format!("cannot be read: {error}"))
}
