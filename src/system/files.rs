//! Reading files and directories, within limits.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::document::FileProblem;

pub type Input = Box<dyn Read + Send>;

/// Why a file is of no use. Each names the file.
#[derive(Debug)]
pub enum FileError {
    Unreadable(PathBuf, io::Error),
    Unwritable(PathBuf, io::Error),
    /// A file, and the limit in bytes that it is over.
    TooLarge(PathBuf, usize),
    EmptyDirectory(PathBuf),
    /// There is nothing in it, where objects were expected.
    #[cfg(feature = "commands")]
    Blank(PathBuf),
    Malformed(FileProblem),
}

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Input, FileError> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path).map_err(unreadable(path))?))
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    read_from(open(path)?, path, limit)
}

pub fn read_from(input: Input, path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    let mut input = input.take(limit as u64 + 1);
    input.read_to_end(&mut bytes).map_err(unreadable(path))?;
    if bytes.len() > limit {
        return Err(FileError::TooLarge(path.to_owned(), limit));
    }
    Ok(bytes)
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
        let (path, why) = match self {
            Self::Unreadable(path, error) => (path, format!("cannot be read: {error}")),
            Self::Unwritable(path, error) => (path, format!("cannot be written: {error}")),
            Self::TooLarge(path, limit) => (
                path,
                format!("larger than the limit of {} MiB", limit >> 20),
            ),
            Self::EmptyDirectory(path) => (
                path,
                "no .yaml, .yml or .json file in this directory".to_owned(),
            ),
            #[cfg(feature = "commands")]
            Self::Blank(path) => {
                let advice = "see whether the command that writes it has failed";
                return write!(f, "there is no object in {}; {advice}", name(path));
            }
            Self::Malformed(problem) => return problem.fmt(f),
        };
        write!(f, "{}: {why}", name(path))
    }
}
