//! Finds where each item of a top-level list, or of a document's `items`, begins and ends. It judges no syntax:
//! each item is parsed, and so is the rest of the document with its items left out.

use std::io::BufRead;

use super::chunk::{Chunk, ChunkRole, check_size, unreadable};
use crate::document::{Position, Problem};

pub fn split(
    mut input: impl BufRead,
    each: &mut impl FnMut(Chunk) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let mut splitter = Splitter::default();
    loop {
        let at = line(splitter.newlines);
        let chunk = input.fill_buf().map_err(unreadable(at))?;
        if chunk.is_empty() {
            let is_whole = splitter.depth == 0 && splitter.document.trim_ascii().is_empty();
            return if is_whole {
                Ok(())
            } else {
                Err(Problem::new(at, "not valid JSON: the file is cut short"))
            };
        }
        let used = if splitter.item.is_empty() {
            splitter.outside(chunk, each)?
        } else {
            splitter.inside(chunk, each)?
        };
        check_size(splitter.item.len() + splitter.document.len(), at)?;
        input.consume(used);
    }
}

/// Where in the text the bytes so far have led.
#[derive(Default)]
struct Splitter {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The depth of the list whose items are being cut out.
    list_depth: Option<usize>,
    had_list: bool,
    newlines: usize,
    item_line: usize,
    document_line: usize,
    item: Vec<u8>,
    document: Vec<u8>,
}

impl Splitter {
    /// Takes one byte that is not in an item yet.
    fn outside(
        &mut self,
        chunk: &[u8],
        each: &mut impl FnMut(Chunk) -> Result<(), Problem>,
    ) -> Result<usize, Problem> {
        let Some(&byte) = chunk.first() else {
            return Ok(0);
        };
        let depth = self.depth;
        let in_string = self.in_string;
        self.track(byte);
        match byte {
            b'{' if !in_string && self.list_depth == Some(depth) => {
                self.item_line = self.newlines;
                self.item.push(byte);
            }
            b',' | b' ' | b'\t' | b'\r' | b'\n' if !in_string && self.list_depth == Some(depth) => {
            }
            _ if depth == 0 && byte.is_ascii_whitespace() => {}
            _ => {
                if byte == b'['
                    && !in_string
                    && (depth == 0 || (depth == 1 && self.is_after_items_key()))
                {
                    (self.list_depth, self.had_list) = (Some(self.depth), true);
                }
                if depth == 0 {
                    self.document_line = self.newlines;
                }
                self.list_depth = self.list_depth.filter(|list| *list <= self.depth);
                self.document.push(byte);
            }
        }
        if depth > 0 && self.depth == 0 {
            let document = std::mem::take(&mut self.document);
            let start = line(self.document_line);
            let text = utf8(&document, start)?;
            let role = if std::mem::take(&mut self.had_list) {
                ChunkRole::Frame
            } else {
                ChunkRole::Document
            };
            each(Chunk {
                text,
                at: start,
                role,
            })?;
        }
        Ok(1)
    }

    /// Takes bytes of the item in hand, up to its end. Returns how many.
    fn inside(
        &mut self,
        chunk: &[u8],
        each: &mut impl FnMut(Chunk) -> Result<(), Problem>,
    ) -> Result<usize, Problem> {
        let list_depth = self.list_depth.unwrap_or(0);
        let mut rest = chunk;
        while self.depth > list_depth
            && let Some((byte, after)) = rest.split_first()
        {
            self.track(*byte);
            rest = after;
            // Most of kubectl's output is indentation, and most of the rest is the insides of strings.
            while !self.escaped
                && self.depth != list_depth
                && let [b' ', b' ', b' ', b' ', after @ ..] = rest
            {
                rest = after;
            }
            if self.in_string && !self.escaped {
                let plain = rest
                    .iter()
                    .position(|byte| matches!(byte, b'"' | b'\\'))
                    .unwrap_or(rest.len());
                rest = rest.get(plain..).unwrap_or_default();
            }
        }
        let used = chunk.len() - rest.len();
        self.item
            .extend_from_slice(chunk.get(..used).unwrap_or_default());
        if self.depth == list_depth {
            let start = line(self.item_line);
            each(Chunk {
                text: utf8(&self.item, start)?,
                at: start,
                role: ChunkRole::Item,
            })?;
            self.item.clear();
        }
        Ok(used)
    }

    fn is_after_items_key(&self) -> bool {
        let before_colon = self.document.trim_ascii_end().strip_suffix(b":");
        before_colon.is_some_and(|text| text.trim_ascii_end().ends_with(b"\"items\""))
    }

    fn track(&mut self, byte: u8) {
        match (self.in_string, byte) {
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => self.depth += 1,
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (_, b'\n') => self.newlines += 1,
            _ => {}
        }
    }
}

fn line(newlines: usize) -> Position {
    Position {
        line: newlines + 1,
        column: 1,
    }
}

fn utf8(bytes: &[u8], at: Position) -> Result<String, Problem> {
    str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|_| Problem::new(at, "not valid UTF-8; save the file as UTF-8"))
}
