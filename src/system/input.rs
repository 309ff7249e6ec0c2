//! The commands' input, which may be a pipe or a tree of folders.

use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::files::{self, FileError, Input, entries, is_document, name, unreadable};
use super::threads::lock;
use crate::document::{self, Node};

/// A pipe can be read only once, so what `peek` has opened waits here for `open`.
static PEEKED: Mutex<Vec<(PathBuf, Input)>> = Mutex::new(Vec::new());

/// Opens a file, with all that was peeked at still to be read.
pub fn open(path: &Path) -> Result<Input, FileError> {
    let peeked = lock(&PEEKED).extract_if(.., |(it, _)| it == path).next();
    if let Some((_, input)) = peeked {
        return Ok(input);
    }
    files::open(path)
}

/// The first bytes of a file. The next `open` still gives all of it.
pub fn peek(path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut input = open(path)?;
    let mut start = Vec::new();
    let mut limited = (&mut input).take(limit as u64);
    limited.read_to_end(&mut start).map_err(unreadable(path))?;
    if path == Path::new("-") || !path.is_file() {
        let whole = Cursor::new(start.clone()).chain(input);
        lock(&PEEKED).push((path.to_owned(), Box::new(whole)));
    }
    Ok(start)
}

pub fn read_text(path: &Path, limit: usize) -> Result<String, FileError> {
    let text = document::decode(&files::read_from(open(path)?, path, limit)?);
    Ok(text.map_err(|problem| problem.in_file(name(path)))?)
}

/// Every document of a JSON or YAML file.
pub fn read_documents(path: &Path, limit: usize) -> Result<Vec<Node>, FileError> {
    let documents = document::parse(&read_text(path, limit)?);
    Ok(documents.map_err(|problem| problem.in_file(name(path)))?)
}

/// A file itself, or the YAML and JSON files at any depth below a directory.
pub fn search(path: &Path) -> Result<Vec<PathBuf>, FileError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    let mut directories = vec![path.to_owned()];
    // A link may lead back up.
    let mut visited = HashSet::new();
    while let Some(directory) = directories.pop() {
        if !visited.insert(directory.canonicalize().map_err(unreadable(&directory))?) {
            continue;
        }
        for entry in entries(&directory)? {
            if entry.is_dir() {
                directories.push(entry);
            } else if is_document(&entry) {
                found.push(entry);
            }
        }
    }
    found.sort_unstable();
    Ok(found)
}
