//! Cuts YAML at `---`, and between the `items` of a List as kubectl prints it.

use std::io::{BufRead, Read};

use super::chunk::{Chunk, ChunkRole, MAX_FILE_BYTES, check_size, unreadable};
use crate::document::{Position, Problem};

pub fn split(
    mut input: impl BufRead,
    each: &mut impl FnMut(Chunk) -> Result<(), Problem>,
) -> Result<(), Problem> {
    // The document in hand without its items, and the item in hand.
    let mut document = String::new();
    let mut document_at = Position::START;
    let mut item = String::new();
    let mut item_at = Position::START;
    let mut role = ChunkRole::Document;
    for number in 1.. {
        let (mut line, at) = (
            String::new(),
            Position {
                line: number,
                column: 1,
            },
        );
        let mut limited = (&mut input).take(MAX_FILE_BYTES as u64);
        limited.read_line(&mut line).map_err(unreadable(at))?;
        let ends_document = line.is_empty()
            || line
                .strip_prefix("---")
                .is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
        let starts_item = line.starts_with("- ")
            && (!item.is_empty() || document.trim_end().lines().next_back() == Some("items:"));
        if !item.is_empty()
            && (ends_document || starts_item || line.starts_with(char::is_alphabetic))
        {
            each(Chunk {
                text: std::mem::take(&mut item),
                at: item_at,
                role: ChunkRole::Item,
            })?;
        }
        if ends_document {
            each(Chunk {
                text: std::mem::take(&mut document),
                at: document_at,
                role,
            })?;
            document_at = at;
            role = ChunkRole::Document;
        }
        if line.is_empty() {
            break;
        }
        if starts_item {
            (item_at, role) = (at, ChunkRole::Frame);
        }
        if starts_item || !item.is_empty() {
            item.push_str(&line);
            check_size(item.len(), item_at)?;
        } else {
            document.push_str(&line);
            check_size(document.len(), document_at)?;
        }
    }
    Ok(())
}
