//! Reading files and directories, within limits.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::document::{self, FileProblem, Node};

/// Why a file is of no use. Each names the file.
#[derive(Debug)]
pub enum FileError {
    Unreadable(PathBuf, io::Error),
    Unwritable(PathBuf, io::Error),
    /// A file, and the limit in bytes that it is over.
    TooLarge(PathBuf, usize),
    EmptyDirectory(PathBuf),
    Malformed(FileProblem),
}

/// Opens a file. `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>, FileError> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path).map_err(unreadable(path))?))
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
            Self::Malformed(problem) => problem.fmt(f),
        }
    }
}
