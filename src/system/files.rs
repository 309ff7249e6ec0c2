//! Reading files and directories, within limits.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, fs};

use super::sync::lock;
use crate::document::{self, FileProblem, Node};

/// A pipe can be read only once, so what `peek` has opened waits here for `open`.
static PEEKED: Mutex<Vec<(PathBuf, Input)>> = Mutex::new(Vec::new());

type Input = Box<dyn Read + Send>;

/// Why a file is of no use. Each names the file.
#[derive(Debug)]
pub enum FileError {
    Unreadable(PathBuf, io::Error),
    Unwritable(PathBuf, io::Error),
    /// A file, and the limit in bytes that it is over.
    TooLarge(PathBuf, usize),
    EmptyDirectory(PathBuf),
    /// There is nothing in it, where objects were expected.
    Blank(PathBuf),
    Malformed(FileProblem),
}

/// Opens a file. `-` is standard input.
pub fn open(path: &Path) -> Result<Input, FileError> {
    let peeked = lock(&PEEKED).extract_if(.., |(it, _)| it == path).next();
    if let Some((_, input)) = peeked {
        return Ok(input);
    }
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path).map_err(unreadable(path))?))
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

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    let mut input = open(path)?.take(limit as u64 + 1);
    input.read_to_end(&mut bytes).map_err(unreadable(path))?;
    if bytes.len() > limit {
        return Err(FileError::TooLarge(path.to_owned(), limit));
    }
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: usize) -> Result<String, FileError> {
    let text = document::decode(&read(path, limit)?);
    Ok(text.map_err(|problem| problem.in_file(name(path)))?)
}

/// Every document of a JSON or YAML file.
pub fn read_documents(path: &Path, limit: usize) -> Result<Vec<Node>, FileError> {
    let documents = document::parse(&read_text(path, limit)?);
    Ok(documents.map_err(|problem| problem.in_file(name(path)))?)
}

/// Turns an I/O error into a failure to read this file.
pub fn unreadable(path: &Path) -> impl Fn(io::Error) -> FileError {
    |error| FileError::Unreadable(path.to_owned(), error)
}

/// Turns an I/O error into a failure to write this file.
pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> FileError {
    |error| FileError::Unwritable(path.to_owned(), error)
}

/// The path as messages give it.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

/// A file itself, or a directory's YAML and JSON files in name order. The kubelet's `..data` is
/// passed over.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, FileError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = entries(path)?;
    files.retain(|file| is_document(file));
    if files.is_empty() {
        return Err(FileError::EmptyDirectory(path.to_owned()));
    }
    Ok(files)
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

/// What a directory holds, in name order and without hidden entries.
pub fn entries(directory: &Path) -> Result<Vec<PathBuf>, FileError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory).map_err(unreadable(directory))? {
        let entry = entry.map_err(unreadable(directory))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort_unstable();
    Ok(paths)
}

/// Whether it is named as a JSON or YAML file.
pub fn is_document(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_known = ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known));
    is_known && !path.is_dir()
}

impl From<FileProblem> for FileError {
    fn from(problem: FileProblem) -> Self {
        Self::Malformed(problem)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(path, error) => write!(f, "{}: cannot be read: {error}", name(path)),
            Self::Unwritable(path, error) => {
                write!(f, "{}: cannot be written: {error}", path.display())
            }
            Self::TooLarge(path, limit) => write!(
                f,
                "{}: larger than the limit of {} MiB",
                name(path),
                limit >> 20
            ),
            Self::EmptyDirectory(path) => write!(
                f,
                "{}: no .yaml, .yml or .json file in this directory",
                name(path)
            ),
            Self::Blank(path) => write!(
                f,
                "there is no object in {}; see whether the command that writes it has failed",
                name(path)
            ),
            Self::Malformed(problem) => problem.fmt(f),
        }
    }
}
