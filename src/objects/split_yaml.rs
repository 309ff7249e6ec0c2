//! Cuts YAML at `---`, and between the `items` of a List as kubectl prints it.

use std::io::{BufRead, Read};

use super::part::{MAX_FILE_BYTES, Piece, PieceRole, check_size, unreadable};
use crate::document::{Position, Problem};

pub fn split<E: From<Problem>>(
    mut input: impl BufRead,
    each: &mut impl FnMut(Piece) -> Result<(), E>,
) -> Result<(), E> {
    // The document in hand without its items, and the item in hand.
    let (mut document, mut document_at) = (String::new(), Position::START);
    let (mut item, mut item_at) = (String::new(), Position::START);
    let mut role = PieceRole::Document;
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
            each(Piece {
                text: &item,
                at: item_at,
                role: PieceRole::Item,
            })?;
            item.clear();
        }
        if ends_document {
            each(Piece {
                text: &document,
                at: document_at,
                role,
            })?;
            (document, document_at, role) = (String::new(), at, PieceRole::Document);
        }
        if line.is_empty() {
            break;
        }
        if starts_item {
            (item_at, role) = (at, PieceRole::Frame);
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
