//! Reads objects from a file or a live list. A large file is cut into its items, so that memory does
//! not grow with it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::manifest::Manifest;
use super::part::{MAX_FILE_BYTES, Piece, PieceRole, check_size, unreadable};
use super::{split_json, split_yaml};
use crate::document::{self, Node, Position, Problem, Problems};
use crate::kube::kind::Kind;
use crate::system::files::{self, FileError};

/// Up to this size a file is parsed whole, which takes any spelling.
const WHOLE_BYTES: usize = 2 << 20;
const BUFFER_BYTES: usize = 256 << 10;

/// Whatever is given the objects.
pub trait Sink {
    type Error: From<FileError>;

    fn take(&mut self, manifest: Manifest) -> Result<(), SinkError<Self::Error>>;

    /// A chance to take an object as its text, which is quicker. Returns whether it did.
    fn take_text(&mut self, _text: &str) -> Result<bool, SinkError<Self::Error>> {
        Ok(false)
    }
}

/// Why reading stops.
pub enum SinkError<E> {
    /// With the file's name still to be added.
    At(Problem),
    Other(E),
}

/// Returns what the user should be told about the file.
pub fn read_file<S: Sink>(path: &Path, sink: &mut S) -> Result<Vec<String>, S::Error> {
    let mut reader = ObjectReader {
        sink,
        count: 0,
        held: Vec::new(),
        held_bytes: 0,
        warnings: Vec::new(),
    };
    let read = reader.read(files::open(path)?);
    read.map_err(|error| error.in_file(&files::name(path)))?;
    Ok(notes(path, reader.count, reader.warnings))
}

/// Every document of a file that is to be kept whole, and what the user should be told about it.
pub fn read_whole(path: &Path) -> Result<(Vec<Node>, Vec<String>), FileError> {
    let mut warnings = Vec::new();
    let documents =
        document::parse_manifests(&files::read_text(path, MAX_FILE_BYTES)?, &mut warnings);
    let documents = documents.map_err(|problem| problem.in_file(files::name(path)))?;
    let notes = notes(path, documents.len(), warnings);
    Ok((documents, notes))
}

fn notes(path: &Path, objects: usize, warnings: Problems) -> Vec<String> {
    let name = files::name(path);
    let mut notes: Vec<String> = warnings
        .into_iter()
        .map(|it| format!("warning: {}", it.in_file(&name)))
        .collect();
    // An export that failed leaves an empty file.
    if objects == 0 {
        notes.push(format!("note: there is no object in {name}"));
    }
    notes
}

/// One item of the API server's list of this kind.
pub fn read_listed<S: Sink>(text: &str, kind: Kind, sink: &mut S) -> Result<(), S::Error> {
    let mut read = || {
        if sink.take_text(text)? {
            return Ok(());
        }
        sink.take(Manifest::of(&document::parse_one(text)?).or_kind(kind))
    };
    read().map_err(|error: SinkError<_>| error.in_file(&format!("a listed {}", kind.name())))
}

/// For one file.
struct ObjectReader<'s, S> {
    sink: &'s mut S,
    count: usize,
    /// Items that name no kind, until the end of their list does.
    held: Vec<(String, Position)>,
    held_bytes: usize,
    warnings: Problems,
}

impl<S: Sink> ObjectReader<'_, S> {
    fn read(&mut self, mut input: impl Read) -> Result<(), SinkError<S::Error>> {
        let failed = unreadable(Position::START);
        let mut start = Vec::new();
        (&mut input)
            .take(WHOLE_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(&failed)?;
        if start.len() < WHOLE_BYTES {
            let documents = parse(
                &document::decode(&start)?,
                Position::START,
                &mut self.warnings,
            )?;
            return self.take_all(&documents, None);
        }
        // Only UTF-16 has zero bytes. It is decoded whole, and only UTF-8 is read as it comes.
        if start.contains(&0) {
            input.read_to_end(&mut start).map_err(&failed)?;
            start = document::decode(&start)?.into_bytes();
        }
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        let mut text = BufReader::with_capacity(BUFFER_BYTES, start.chain(input));
        let each = &mut |piece: Piece| self.take_piece(piece);
        match text.fill_buf().map_err(&failed)?.trim_ascii_start().first() {
            Some(b'{' | b'[') => split_json::split(text, each),
            _ => split_yaml::split(text, each),
        }
    }

    fn take_piece(&mut self, Piece { text, at, role }: Piece) -> Result<(), SinkError<S::Error>> {
        if role != PieceRole::Frame && self.sink.take_text(text)? {
            self.count += 1;
            return Ok(());
        }
        let documents = parse(text, at, &mut self.warnings)?;
        match role {
            PieceRole::Document => {}
            PieceRole::Item => {
                let mut items = documents.iter().flat_map(Manifest::all_in);
                if items.any(|item| item.kind_name.is_empty() && !item.is_unnamed_pod()) {
                    self.held_bytes += text.len();
                    self.held.push((text.to_owned(), at));
                    return Ok(check_size(self.held_bytes, at)?);
                }
            }
            PieceRole::Frame => {
                self.held_bytes = 0;
                for (text, at) in std::mem::take(&mut self.held) {
                    self.take_all(
                        &parse(&text, at, &mut Vec::new())?,
                        documents.first().map(Manifest::of),
                    )?;
                }
                // A frame that names no kind is no object.
                if documents
                    .iter()
                    .all(|frame| Manifest::of(frame).kind_name.is_empty())
                {
                    return Ok(());
                }
            }
        }
        self.take_all(&documents, None)
    }

    fn take_all(
        &mut self,
        documents: &[Node],
        list: Option<Manifest>,
    ) -> Result<(), SinkError<S::Error>> {
        for mut manifest in documents.iter().flat_map(Manifest::all_in) {
            if let Some(list) = list {
                manifest = manifest.in_list(list);
            }
            self.sink.take(manifest)?;
            self.count += 1;
        }
        Ok(())
    }
}

/// `text` is a part of the file that starts at `start`.
fn parse(text: &str, start: Position, warnings: &mut Problems) -> Result<Vec<Node>, Problem> {
    let (moved, mut noted) = (
        |problem: Problem| Problem {
            at: problem.at.within(start),
            ..problem
        },
        Vec::new(),
    );
    let mut documents = document::parse_manifests(text, &mut noted).map_err(moved)?;
    warnings.extend(noted.into_iter().map(moved));
    for document in &mut documents {
        document.walk_mut(&mut |node| node.at = node.at.within(start));
    }
    Ok(documents)
}

impl<E: From<FileError>> SinkError<E> {
    fn in_file(self, name: &str) -> E {
        match self {
            Self::At(problem) => FileError::Malformed(problem.in_file(name)).into(),
            Self::Other(error) => error,
        }
    }
}

impl<E> From<Problem> for SinkError<E> {
    fn from(problem: Problem) -> Self {
        Self::At(problem)
    }
}
