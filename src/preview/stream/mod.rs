//! Reads a file of objects. A large one is cut into its items, so that memory does not grow with it.

mod json;
mod utf16;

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
    let counted = read(files::open(path)?, &mut |item| {
        each(item).map(|()| count += 1)
    });
    counted.map(|()| count).map_err(|stop| match stop {
        Stop::At(problem) => problem.in_file(files::name(path)),
        Stop::Other(message) => message,
    })
}

fn read(mut input: impl Read, each: Each) -> Result<(), Stop> {
    let mut start = Vec::new();
    (&mut input)
        .take(WHOLE_BYTES as u64)
        .read_to_end(&mut start)
        .map_err(unreadable(Position::START))?;
    if start.len() < WHOLE_BYTES {
        return parse_part(&document::decode(&start)?, Position::START, each);
    }
    let (encoding, mark) = Encoding::detect(&start);
    let rest = start.get(mark..).unwrap_or_default().chain(input);
    let text: Box<dyn Read> = match encoding {
        Encoding::Utf8 => Box::new(rest),
        Encoding::Utf16 { big_endian } => Box::new(utf16::reader(rest, big_endian)),
    };
    let mut text = BufReader::with_capacity(BUFFER_BYTES, text);
    let first = text
        .fill_buf()
        .map_err(unreadable(Position::START))?
        .trim_ascii_start()
        .first();
    if matches!(first, Some(b'{' | b'[')) {
        json::split(text, each)
    } else {
        split_yaml(text, each)
    }
}

/// `text` is a part of the file that starts at `start`.
pub fn parse_part(text: &str, start: Position, each: Each) -> Result<(), Stop> {
    for mut document in document::parse(text).map_err(|problem| Problem {
        at: problem.at.within(start),
        ..problem
    })? {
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
        let (mut line, at) = (
            String::new(),
            Position {
                line: number,
                column: 1,
            },
        );
        (&mut input)
            .take(MAX_FILE_BYTES as u64)
            .read_line(&mut line)
            .map_err(unreadable(at))?;
        let is_end = line.is_empty()
            || line
                .strip_prefix("---")
                .is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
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

fn check_size(bytes: usize, at: Position) -> Result<(), Problem> {
    if bytes < MAX_FILE_BYTES {
        Ok(())
    } else {
        Err(Problem::new(
            at,
            format!("an object over {} MiB", MAX_FILE_BYTES >> 20),
        ))
    }
}

fn unreadable(at: Position) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::new(at, format!("cannot be read: {error}"))
}
