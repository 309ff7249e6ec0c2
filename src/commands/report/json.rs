//! A report as JSON, on stdout.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use crate::cli::output::{CommandError, finish};
use crate::document::write_json::escape_controls;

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

/// Escapes the controls that serde_json leaves as they are. It writes whole characters at a time.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = escape_controls(String::from_utf8_lossy(bytes));
        self.0.write_all(text.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
