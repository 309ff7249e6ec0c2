//! Reads the objects that a path stands for: a file's, or those of every file below a directory.

use std::path::Path;

use super::chunk::MAX_FILE_BYTES;
use super::dump;
use super::manifest::Manifest;
use super::read::{self, Sink};
use crate::document::{self, Node, Problem, Problems};
use crate::kube::meta::kind::Kind;
use crate::system::files::{self, FileError};
use crate::system::input;

/// Any object shows its `kind` or its `metadata` this early.
const START_BYTES: usize = 2 << 20;

/// What reading found, besides the objects.
#[derive(Default)]
pub struct Reading {
    pub objects: usize,
    /// What the user should be told.
    pub notes: Vec<String>,
    /// The kinds that a dump has failed to list, each with how that shows.
    pub failed: Vec<(Kind, String)>,
}

/// A file that is kept whole.
pub struct FileDocuments {
    pub name: String,
    pub documents: Vec<Node>,
}

/// Passes on only the objects of a file that was found in a directory.
struct Found<'f> {
    sink: &'f mut dyn Sink,
    path: &'f Path,
    passed_over: usize,
}

pub fn read_path(path: &Path, sink: &mut dyn Sink) -> Result<Reading, FileError> {
    read_each(path, |file, warnings| {
        if file == path {
            return read::read_file(file, sink, warnings);
        }
        let mut found = Found {
            sink,
            path: file,
            passed_over: 0,
        };
        Ok(read::read_file(file, &mut found, warnings)? - found.passed_over)
    })
}

/// Every document, for a command that prints or explains each.
pub fn read_whole(path: &Path) -> Result<(Vec<FileDocuments>, Reading), FileError> {
    let mut all = Vec::new();
    let reading = read_each(path, |file, warnings| {
        let name = files::name(file);
        let text = input::read_text(file, MAX_FILE_BYTES)?;
        let mut documents =
            document::parse_manifests(&text, warnings).map_err(|it| it.in_file(&name))?;
        let holds_object = |document: &Node| {
            let mut manifests = Manifest::all_in(document).into_iter();
            manifests.any(|it| dump::object_in(it, file).is_some())
        };
        documents.retain(|document| file == path || holds_object(document));
        let objects = documents.iter().flat_map(Manifest::all_in).count();
        all.push(FileDocuments { name, documents });
        Ok(objects)
    })?;
    Ok((all, reading))
}

/// Whether it is a dump of a whole cluster, and not manifests or a part of one.
pub fn is_dump(path: &Path) -> Result<bool, FileError> {
    if !path.is_dir() {
        // `kubectl get` prints a plain List, and only a dump has one of Nodes.
        let start = text_of(&input::peek(path, START_BYTES)?);
        let spellings = [
            r#""kind": "NodeList""#,
            r#""kind":"NodeList""#,
            "\nkind: NodeList",
        ];
        return Ok(spellings.iter().any(|it| start.contains(it)));
    }
    for file in input::search(path)? {
        if dump::kind_named_by(&file) == Some(Kind::Node)
            && mentions(&input::peek(&file, START_BYTES)?, "uid")
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `read` is given each file that may hold objects, and says how many it did.
fn read_each(
    path: &Path,
    mut read: impl FnMut(&Path, &mut Problems) -> Result<usize, FileError>,
) -> Result<Reading, FileError> {
    let mut reading = Reading::default();
    for file in input::search(path)? {
        let name = files::name(&file);
        let start = input::peek(&file, START_BYTES)?;
        let is_blank = document::decode(&start).is_ok_and(|text| text.trim().is_empty());
        // An export that has failed leaves an empty file.
        if is_blank && file == path {
            return Err(FileError::Blank(file));
        }
        if file != path {
            match (dump::kind_that_failed(&file), dump::kind_named_by(&file)) {
                (Some(_), _) if is_blank => continue,
                (Some(kind), _) => {
                    reading.failed.push((kind, format!("{name} says why")));
                    continue;
                }
                (None, Some(kind)) if is_blank => {
                    reading.failed.push((kind, format!("{name} is empty")));
                    continue;
                }
                (None, None) if !mentions(&start, "kind") && !mentions(&start, "metadata") => {
                    continue;
                }
                (None, Some(_) | None) => {}
            }
        }
        let mut warnings = Vec::new();
        reading.objects += read(&file, &mut warnings)?;
        for warning in warnings {
            reading
                .notes
                .push(format!("warning: {}", warning.in_file(&name)));
        }
    }
    if reading.objects == 0 && path.is_dir() {
        return Err(FileError::Blank(path.to_owned()));
    }
    if reading.objects == 0 {
        let name = files::name(path);
        reading
            .notes
            .push(format!("note: there is no object in {name}"));
    }
    Ok(reading)
}

/// Whether the first bytes of a file have this word.
pub fn mentions(start: &[u8], word: &str) -> bool {
    text_of(start).contains(word)
}

/// Good enough to search for ASCII, beside each letter of which UTF-16 has a zero.
fn text_of(start: &[u8]) -> String {
    String::from_utf8_lossy(start).replace('\0', "")
}

impl Sink for Found<'_> {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem> {
        match dump::object_in(manifest, self.path) {
            Some(object) => return self.sink.take(object),
            None => self.passed_over += 1,
        }
        Ok(())
    }

    fn take_text(&mut self, text: &str) -> bool {
        self.sink.take_text(text)
    }

    fn take_list(&mut self, kind: Kind) {
        self.sink.take_list(kind);
    }
}
