//! One line per record on stderr, as text or JSON. `RUST_LOG` sets the level.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use log::kv::{self, Key, Value, VisitSource};
use log::{Level, Log, Metadata, Record};

use super::queue::Queue;
use crate::document::{Json, write_json};
use crate::system::clock;

const QUEUED_LINES: usize = 4096;
/// A field may be someone's text, of any length.
const MAX_FIELD_CHARS: usize = 1000;

static LINES: OnceLock<Queue<Vec<u8>>> = OnceLock::new();

/// How a record is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// Lines go through a queue, so that a stderr that nobody reads cannot hang an admission.
pub fn start(format: LogFormat) -> io::Result<()> {
    let write = |lines: Vec<Vec<u8>>| _ = io::stderr().write_all(&lines.concat());
    let queue = Queue::start("log", QUEUED_LINES, Duration::from_millis(5), write)?;
    let queue = LINES.get_or_init(|| queue);
    let logger = env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("info"))
        .format(move |out, record| writeln!(out, "{}", line(record, format)))
        .target(env_logger::Target::Pipe(Box::new(Enqueue(queue))))
        .build();
    log::set_max_level(logger.filter());
    log::set_boxed_logger(Box::new(OwnRecords(logger))).map_err(io::Error::other)?;
    // The default hook writes to stderr itself, and a panic's message may quote a pod.
    std::panic::set_hook(Box::new(|panic| {
        log::error!(
            "panic at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        );
    }));
    Ok(())
}

pub fn flush() {
    if let Some(lines) = LINES.get() {
        lines.flush(Duration::from_secs(1));
    }
}

/// Where env_logger writes.
struct Enqueue(&'static Queue<Vec<u8>>);

impl Write for Enqueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.push(line.to_vec());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A library could log a request's contents, so no setting can turn its log on.
struct OwnRecords(env_logger::Logger);

impl Log for OwnRecords {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME")) && self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            self.0.log(record);
        }
    }

    fn flush(&self) {}
}

fn line(record: &Record, format: LogFormat) -> String {
    let time = clock::timestamp(clock::since_epoch());
    let message = record.args().to_string();
    let mut fields = Fields(Vec::new());
    _ = record.key_values().visit(&mut fields);
    if format == LogFormat::Json {
        let level = if record.level() == Level::Warn {
            "warning".to_owned()
        } else {
            record.level().as_str().to_lowercase()
        };
        let head = [("time", time), ("level", level), ("message", message)]
            .map(|(key, text)| (key.to_owned(), text));
        return Json::object(
            head.into_iter()
                .chain(fields.0)
                .map(|(key, text)| (key, text.into())),
        )
        .to_string();
    }
    let mut line = format!("{time} {:5} ", record.level());
    for character in message.chars() {
        if character.is_control() {
            line.extend(character.escape_debug())
        } else {
            line.push(character)
        }
    }
    for (key, text) in fields.0 {
        line.extend([" ", &key, "="]);
        let is_one_word = text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'='));
        if is_one_word {
            line.push_str(&text)
        } else {
            write_json(&mut line, &text)
        }
    }
    line
}

/// A record's keys and values, without the empty ones.
struct Fields(Vec<(String, String)>);

impl<'v> VisitSource<'v> for Fields {
    fn visit_pair(&mut self, key: Key<'v>, value: Value<'v>) -> Result<(), kv::Error> {
        let mut text = value.to_string();
        text.truncate(text.floor_char_boundary(MAX_FIELD_CHARS));
        if !text.is_empty() {
            self.0.push((key.to_string(), text));
        }
        Ok(())
    }
}
