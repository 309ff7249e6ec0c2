//! Writing to stdout and stderr. Text from a file or a cluster must not be able to steer a terminal.

use std::io::{self, BufWriter, ErrorKind, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use crate::cli::error::CommandError;
use crate::document::needs_escape;

pub fn print(text: &str) -> Result<(), CommandError> {
    let mut stdout = io::stdout();
    finish(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// A report, indented.
pub fn print_json(report: &impl Serialize) -> Result<(), CommandError> {
    print_json_as(report, PrettyFormatter::new())
}

/// Written as it is serialised, so that a long report is never in memory whole.
pub fn print_json_as(report: &impl Serialize, layout: impl Formatter) -> Result<(), CommandError> {
    let mut stdout = Escaping(BufWriter::new(io::stdout()));
    let mut serializer = serde_json::Serializer::with_formatter(&mut stdout, layout);
    let written = report.serialize(&mut serializer).map_err(io::Error::from);
    finish(
        written
            .and_then(|()| stdout.write_all(b"\n"))
            .and_then(|()| stdout.flush()),
    )
}

/// A reader that has seen enough, such as `head`, is no error.
fn finish(written: io::Result<()>) -> Result<(), CommandError> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(CommandError::Output(error)),
        Ok(()) | Err(_) => Ok(()),
    }
}

/// Escapes the controls that serde_json leaves as they are. It writes whole characters at a time.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for character in String::from_utf8_lossy(bytes).chars() {
            if character != '\n' && needs_escape(character) {
                write!(self.0, "\\u{:04x}", u32::from(character))?;
            } else {
                self.0
                    .write_all(character.encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// One line on stderr.
pub fn diagnose(text: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "{}", one_line(&text.to_string()));
}

/// A pipeline's runner reads commands from what is printed: from a line that starts with `::`, or
/// that has `##word[` anywhere. Someone's text must neither begin a line nor spell those.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for character in printable(text).replace('\n', " ").chars() {
        if character == '[' && line.trim_end_matches(char::is_alphanumeric).ends_with("##") {
            line.push('\\');
        }
        line.push(character);
    }
    // A shell's `echo` turns the escape of a quoted newline back into one.
    let parts = line.split("\\n").map(|part| {
        if part.trim_start().starts_with("::") {
            part.replacen("::", "\\::", 1)
        } else {
            part.to_owned()
        }
    });
    parts.collect::<Vec<_>>().join("\\n")
}

/// bash, zsh and fish all read this as one word.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The text with every control character but the newline escaped.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) && character != '\n' {
            out.extend(character.escape_debug());
        } else {
            out.push(character);
        }
    }
    out
}

/// `1 pod`, `2 pods`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
