//! One line per record on stderr, as text or JSON. `RUST_LOG` sets the level.

use std::io::{self, Write};
use std::time::Duration;

use env_logger::Env;
use log::kv::{self, Key, Value, VisitSource};
use log::{Log, Metadata, Record};

use super::queue::Queue;
use crate::document::{Json, write_json};
use crate::system::clock;

/// A field may be someone's text, of any length.
const MAX_FIELD_CHARS: usize = 1000;

pub static LINES: Queue<Vec<u8>> = Queue::new("log", 4096);

/// How a record is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// Lines go through a queue, so that a stderr that nobody reads cannot hang an admission.
pub fn start(format: LogFormat) -> io::Result<()> {
    let write = |lines: Vec<Vec<u8>>| _ = io::stderr().write_all(&lines.concat());
    LINES.start(Duration::from_millis(5), write)?;
    let filter = env_logger::Builder::from_env(Env::new().default_filter_or("info")).build();
    log::set_max_level(filter.filter());
    log::set_boxed_logger(Box::new(Logger { filter, format })).map_err(io::Error::other)?;
    // The default hook writes to stderr itself, and a panic's message may quote a pod.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        log::error!("panic at {}", place.unwrap_or_default());
    }));
    Ok(())
}

/// Queues the records that `RUST_LOG` asks for.
struct Logger {
    filter: env_logger::Logger,
    format: LogFormat,
}

impl Log for Logger {
    /// A library could log a request's contents, so no setting can turn its log on.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME")) && self.filter.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) && self.filter.matches(record) {
            LINES.push(|| (line(record, self.format) + "\n").into_bytes());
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
        let level = record.level().as_str().to_lowercase();
        let level = if level == "warn" { "warning" } else { &level };
        let mut json = Json::texts([("time", &*time), ("level", level), ("message", &message)]);
        for (key, text) in fields.0 {
            json.set(key, text.into());
        }
        return json.to_string();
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
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'=');
        if text.bytes().all(is_plain) {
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
