//! Reads a file of objects. A large one is cut into its items, so that memory does not grow with it.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::cluster::objects::{self, MAX_FILE_BYTES};
use crate::document::{self, Encoding, Node, Position, Problem};
use crate::runtime::files;

/// Up to this size a file is parsed whole, which takes any spelling.
const WHOLE_BYTES: usize = 2 << 20;
const BUFFER_BYTES: usize = 256 << 10;

pub enum Item<'i> {
    Parsed(&'i Node, &'i str),
    /// An object's JSON text, and where it starts.
    Text(&'i str, Position),
}

pub enum Stop {
    /// With the file's name still to be added.
    At(Problem),
    Other(String),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::At(problem)
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

type Each<'e> = &'e mut dyn FnMut(Item) -> Result<(), Stop>;

/// Every document of a file, parsed whole.
pub fn documents(path: &Path) -> Result<Vec<Node>, String> {
    let bytes = files::read(path, MAX_FILE_BYTES)?;
    document::decode(&bytes)
        .and_then(|text| document::parse(&text))
        .map_err(|problem| problem.in_file(files::name(path)))
}

/// Returns how many there were.
pub fn each_object(path: &Path, each: Each) -> Result<usize, String> {
    let mut count = 0;
    let counted = read(files::open(path)?, &mut |item| each(item).map(|()| count += 1));
    counted.map(|()| count).map_err(|stop| match stop {
        Stop::At(problem) => problem.in_file(files::name(path)),
        Stop::Other(message) => message,
    })
}

fn read(mut input: impl Read, each: Each) -> Result<(), Stop> {
    let mut start = Vec::new();
    (&mut input).take(WHOLE_BYTES as u64).read_to_end(&mut start).map_err(unreadable(Position::START))?;
    if start.len() < WHOLE_BYTES {
        return parse_part(&document::decode(&start)?, Position::START, each);
    }
    let (encoding, mark) = Encoding::detect(&start);
    let rest = start.get(mark..).unwrap_or_default().chain(input);
    let text: Box<dyn Read> = match encoding {
        Encoding::Utf8 => Box::new(rest),
        Encoding::Utf16 { big_endian } => {
            Box::new(FromUtf16 { input: rest, big_endian, decoded: Default::default() })
        }
    };
    let mut text = BufReader::with_capacity(BUFFER_BYTES, text);
    let first = text.fill_buf().map_err(unreadable(Position::START))?.trim_ascii_start().first();
    if matches!(first, Some(b'{' | b'[')) { split_json(text, each) } else { split_yaml(text, each) }
}

/// `text` is a part of the file that starts at `start`.
pub fn parse_part(text: &str, start: Position, each: Each) -> Result<(), Stop> {
    for mut document in
        document::parse(text).map_err(|problem| Problem { at: problem.at.within(start), ..problem })?
    {
        document.walk_mut(&mut |node| node.at = node.at.within(start));
        objects::flatten(&document)
            .into_iter()
            .try_for_each(|(node, kind)| each(Item::Parsed(node, kind)))?;
    }
    Ok(())
}

/// Cuts at `---`, and between the `items` of a List as kubectl prints it.
fn split_yaml(mut input: impl BufRead, each: Each) -> Result<(), Stop> {
    let (mut part, mut start, mut in_items) = (String::new(), Position::START, false);
    for number in 1.. {
        let (mut line, at) = (String::new(), Position { line: number, column: 1 });
        (&mut input).take(MAX_FILE_BYTES as u64).read_line(&mut line).map_err(unreadable(at))?;
        let is_end = line.is_empty()
            || line.strip_prefix("---").is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
        let is_item = line.starts_with("- ")
            && (in_items || part.trim_end().ends_with("\nitems:") || part.trim() == "items:");
        // What stands around a List's items says nothing of them.
        let is_trailer = in_items && line.starts_with(char::is_alphabetic);
        if is_end || is_item || is_trailer {
            if part.starts_with("- ") || (is_end && !in_items) {
                parse_part(&part, start, each)?;
            }
            (part, start, in_items) = (String::new(), at, !is_end);
        }
        if line.is_empty() {
            break;
        }
        part.push_str(&line);
        check_size(part.len(), start)?;
    }
    Ok(())
}

/// Finds where each item of a top-level list, or of a document's `items`, begins and ends. It judges no syntax:
/// each item is parsed, and so is the rest of the document with its items left out.
#[derive(Default)]
struct JsonSplitter {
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

fn split_json(mut input: impl BufRead, each: Each) -> Result<(), Stop> {
    let mut splitter = JsonSplitter::default();
    loop {
        let at = line(splitter.newlines);
        let chunk = input.fill_buf().map_err(unreadable(at))?;
        if chunk.is_empty() {
            let is_whole = splitter.depth == 0 && splitter.document.trim_ascii().is_empty();
            return if is_whole {
                Ok(())
            } else {
                Err(Problem::new(at, "not valid JSON: the file is cut short").into())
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

impl JsonSplitter {
    /// Takes one byte that is not in an item yet.
    fn outside(&mut self, chunk: &[u8], each: Each) -> Result<usize, Stop> {
        let Some(&byte) = chunk.first() else { return Ok(0) };
        let (depth, in_string) = (self.depth, self.in_string);
        self.track(byte);
        match byte {
            b'{' if !in_string && self.list_depth == Some(depth) => {
                self.item_line = self.newlines;
                self.item.push(byte);
            }
            b',' | b' ' | b'\t' | b'\r' | b'\n' if !in_string && self.list_depth == Some(depth) => {}
            _ if depth == 0 && byte.is_ascii_whitespace() => {}
            _ => {
                let key = self.document.trim_ascii_end().strip_suffix(b":").map(<[u8]>::trim_ascii_end);
                if byte == b'['
                    && !in_string
                    && (depth == 0 || (depth == 1 && key.is_some_and(|key| key.ends_with(b"\"items\""))))
                {
                    (self.list_depth, self.had_list) = (Some(self.depth), true);
                }
                self.document_line = if depth == 0 { self.newlines } else { self.document_line };
                self.list_depth = self.list_depth.filter(|list| *list <= self.depth);
                self.document.push(byte);
            }
        }
        if depth > 0 && self.depth == 0 {
            let (document, start) = (std::mem::take(&mut self.document), line(self.document_line));
            let text = utf8(&document, start)?;
            match std::mem::take(&mut self.had_list) {
                true => parse_part(text, start, each)?,
                false => each(Item::Text(text, start))?,
            }
        }
        Ok(1)
    }

    fn inside(&mut self, chunk: &[u8], each: Each) -> Result<usize, Stop> {
        let list_depth = self.list_depth.unwrap_or(0);
        let mut rest = chunk;
        while let (Some((byte, after)), true) = (rest.split_first(), self.depth > list_depth) {
            self.track(*byte);
            rest = after;
            // Most of kubectl's output is indentation, and most of the rest is the insides of strings.
            while let (Some(after), false) =
                (rest.strip_prefix(b"    "), self.escaped || self.depth == list_depth)
            {
                rest = after;
            }
            if self.in_string && !self.escaped {
                let plain = rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).unwrap_or(rest.len());
                rest = rest.get(plain..).unwrap_or_default();
            }
        }
        let used = chunk.len() - rest.len();
        self.item.extend_from_slice(chunk.get(..used).unwrap_or_default());
        if self.depth == list_depth {
            let start = line(self.item_line);
            each(Item::Text(utf8(&self.item, start)?, start))?;
            self.item.clear();
        }
        Ok(used)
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
    Position { line: newlines + 1, column: 1 }
}

fn utf8(bytes: &[u8], at: Position) -> Result<&str, Problem> {
    str::from_utf8(bytes).map_err(|_| Problem::new(at, "not valid UTF-8; save the file as UTF-8"))
}

fn check_size(bytes: usize, at: Position) -> Result<(), Problem> {
    if bytes < MAX_FILE_BYTES {
        Ok(())
    } else {
        Err(Problem::new(at, format!("an object over {} MiB", MAX_FILE_BYTES >> 20)))
    }
}

fn unreadable(at: Position) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::new(at, format!("cannot be read: {error}"))
}

struct FromUtf16<R> {
    input: R,
    big_endian: bool,
    decoded: io::Cursor<String>,
}

impl<R: Read> Read for FromUtf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut bytes = if self.big_endian { vec![0xFE, 0xFF] } else { vec![0xFF, 0xFE] };
            (&mut self.input).take(BUFFER_BYTES as u64).read_to_end(&mut bytes)?;
            let high_byte = bytes.iter().rev().nth(usize::from(self.big_endian));
            if high_byte.is_some_and(|byte| (0xD8..0xDC).contains(byte)) {
                // The chunk ends in the first half of a surrogate pair.
                (&mut self.input).take(2).read_to_end(&mut bytes)?;
            }
            self.decoded = io::Cursor::new(
                document::decode(&bytes).map_err(|problem| io::Error::other(problem.message))?,
            );
        }
        self.decoded.read(buffer)
    }
}
