//! Reads objects from a file or a live list. A large file is cut into its items, so that memory does
//! not grow with it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use super::chunk::{Chunk, ChunkRole, check_size, unreadable};
use super::logs::WithoutLogs;
use super::manifest::Manifest;
use super::{split_json, split_yaml};
use crate::document::{self, Json, Node, Position, Problem, Problems, View};
use crate::kube::meta::kind::Kind;
use crate::system::files::{self, FileError};
use crate::system::input;

/// Up to this size a file is parsed whole, which takes any spelling.
const WHOLE_BYTES: usize = 2 << 20;
const BUFFER_BYTES: usize = 256 << 10;
/// How far the splitting thread may get ahead. Each batch is about as large as the buffer.
const BATCHES_AHEAD: usize = 8;

/// Whatever is given the objects.
pub trait Sink {
    fn take(&mut self, manifest: Manifest) -> Result<(), Problem>;

    /// A chance to take an object as its text, which is quicker. Returns whether it did.
    fn take_text(&mut self, _text: &str) -> bool {
        false
    }

    /// There is a list of this kind, such as a PodList, though it may be empty.
    fn take_list(&mut self, _kind: Kind) {}
}

/// Returns how many objects it has.
pub(super) fn read_file(
    path: &Path,
    sink: &mut dyn Sink,
    warnings: &mut Problems,
) -> Result<usize, FileError> {
    let mut reader = ObjectReader::new(sink);
    let read = reader.read(input::open(path)?);
    read.map_err(|error| error.in_file(files::name(path)))?;
    warnings.append(&mut reader.warnings);
    Ok(reader.count)
}

/// The objects in the first bytes of a file. Whoever reads all of it reports what is wrong with it.
pub fn read_start(start: &[u8], sink: &mut dyn Sink) {
    _ = ObjectReader::new(sink).read(start);
}

/// One item of the API server's list of this kind.
pub fn read_listed(text: &str, kind: Kind, sink: &mut dyn Sink) -> Result<(), FileError> {
    let mut read = || {
        if sink.take_text(text) {
            return Ok(());
        }
        sink.take(Manifest::of(&document::parse_one(text)?).or_kind(kind))
    };
    read().map_err(|problem: Problem| problem.in_file(format!("a listed {}", kind.name())).into())
}

/// The same item whole, with the kind that a list leaves off its items.
pub fn parse_listed(text: &str, kind: Kind, api_version: &str) -> Result<Json<'static>, FileError> {
    let item = View::Whole.read(text).map_err(|why| {
        Problem::new(Position::START, why).in_file(format!("a listed {}", kind.name()))
    })?;
    let mut object = Json::object([
        ("apiVersion", api_version.to_owned().into()),
        ("kind", kind.name().into()),
    ]);
    for (key, value) in item.owned().into_entries() {
        object.set(key, value);
    }
    Ok(object)
}

/// Reads one file's objects into a sink.
struct ObjectReader<'s> {
    sink: &'s mut dyn Sink,
    count: usize,
    /// Items that name no kind, until the end of their list does.
    held: Vec<(String, Position)>,
    held_bytes: usize,
    warnings: Problems,
}

impl<'s> ObjectReader<'s> {
    fn new(sink: &'s mut dyn Sink) -> Self {
        Self {
            sink,
            count: 0,
            held: Vec::new(),
            held_bytes: 0,
            warnings: Vec::new(),
        }
    }

    fn read(&mut self, mut input: impl Read + Send) -> Result<(), Problem> {
        let failed = unreadable(Position::START);
        let mut head = Vec::new();
        (&mut input)
            .take(3)
            .read_to_end(&mut head)
            .map_err(&failed)?;
        // UTF-16 is decoded whole, and only UTF-8 is read as it comes.
        if matches!(*head, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
            input.read_to_end(&mut head).map_err(&failed)?;
            head = document::decode(&head)?.into_bytes();
        }
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
        let mut input = WithoutLogs::new(BufReader::with_capacity(BUFFER_BYTES, head.chain(input)));
        let mut start = Vec::new();
        (&mut input)
            .take(WHOLE_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(&failed)?;
        // `decode` says what a zero byte means.
        if start.len() < WHOLE_BYTES || start.contains(&0) {
            let documents = parse(
                &document::decode(&start)?,
                Position::START,
                &mut self.warnings,
            )?;
            return self.take_all(&documents, None);
        }
        let text = BufReader::with_capacity(BUFFER_BYTES, start.as_slice().chain(input));
        // Cutting a dump up takes as long as parsing it, so another thread does that.
        let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
        thread::scope(|scope| {
            let splitter = thread::Builder::new().spawn_scoped(scope, move || split(text, &sender));
            splitter.map_err(&failed)?;
            for batch in receiver {
                for chunk in batch? {
                    self.take_piece(chunk)?;
                }
            }
            Ok(())
        })
    }

    fn take_piece(&mut self, Chunk { text, at, role }: Chunk) -> Result<(), Problem> {
        let text = &*text;
        if role != ChunkRole::Frame && self.sink.take_text(text) {
            self.count += 1;
            return Ok(());
        }
        let documents = parse(text, at, &mut self.warnings)?;
        match role {
            ChunkRole::Document => {}
            ChunkRole::Item => {
                let mut items = documents.iter().flat_map(Manifest::all_in);
                if items.any(|item| item.kind_name.is_empty() && !item.is_unnamed_pod()) {
                    self.held_bytes += text.len();
                    self.held.push((text.to_owned(), at));
                    return check_size(self.held_bytes, at);
                }
            }
            ChunkRole::Frame => {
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

    fn take_all(&mut self, documents: &[Node], list: Option<Manifest>) -> Result<(), Problem> {
        for list in documents.iter().map(Manifest::of) {
            let item_kind = list.kind_name.strip_suffix("List").unwrap_or_default();
            if let Some(kind) = Kind::of(list.api_version, item_kind) {
                self.sink.take_list(kind);
            }
        }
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

/// Sends the pieces in batches, and then the problem if it meets one.
fn split(mut text: impl BufRead, sender: &SyncSender<Result<Vec<Chunk>, Problem>>) {
    let mut batch = Vec::new();
    let mut bytes = 0;
    let each = &mut |chunk: Chunk| {
        let at = chunk.at;
        bytes += chunk.text.len();
        batch.push(chunk);
        if bytes < BUFFER_BYTES {
            return Ok(());
        }
        bytes = 0;
        // Nobody is left to read this problem.
        sender
            .send(Ok(std::mem::take(&mut batch)))
            .map_err(|_| Problem::new(at, "reading has stopped"))
    };
    let ended = match text
        .fill_buf()
        .map(|start| start.trim_ascii_start().first().copied())
    {
        Ok(Some(b'{' | b'[')) => split_json::split(text, each),
        Ok(_) => split_yaml::split(text, each),
        Err(error) => Err(unreadable(Position::START)(error)),
    };
    _ = sender.send(Ok(batch));
    _ = sender.send(ended.map(|()| Vec::new()));
}

/// `text` is a part of the file that starts at `start`.
fn parse(text: &str, start: Position, warnings: &mut Problems) -> Result<Vec<Node>, Problem> {
    let moved = |problem: Problem| Problem {
        at: problem.at.within(start),
        ..problem
    };
    let mut noted = Vec::new();
    let mut documents = document::parse_manifests(text, &mut noted).map_err(moved)?;
    warnings.extend(noted.into_iter().map(moved));
    for document in &mut documents {
        document.walk_mut(&mut |node| node.at = node.at.within(start));
    }
    Ok(documents)
}
