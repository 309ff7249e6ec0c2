//! Reading files and directories, within limits.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>, String> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(
        fs::File::open(path).map_err(|error| unreadable(path, &error))?,
    ))
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > limit {
        return Err(format!(
            "{}: larger than the limit of {} MiB",
            name(path),
            limit >> 20
        ));
    }
    Ok(bytes)
}

pub fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("{}: cannot be read: {error}", name(path))
}

pub fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("{}: cannot be written: {error}", path.display())
}

/// As messages call it.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

/// A file itself, or a directory's YAML and JSON files in name order. The kubelet's `..data` is passed over.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files: Vec<PathBuf> = entries(path)?
        .into_iter()
        .filter(|file| is_document(file))
        .collect();
    if files.is_empty() {
        return Err(format!(
            "{}: no .yaml, .yml or .json file in this directory",
            name(path)
        ));
    }
    Ok(files)
}

/// What a directory holds, in name order and without hidden entries.
pub fn entries(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| unreadable(directory, &error))?;
    paths.retain(|path| {
        path.file_name()
            .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

pub fn is_document(path: &Path) -> bool {
    let has = |wanted: &str| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    };
    ["yaml", "yml", "json"].into_iter().any(has) && !path.is_dir()
}
