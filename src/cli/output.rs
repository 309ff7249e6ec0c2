//! Writing results to stdout, and errors to stderr. Text from a file or a cluster must not be able to steer a terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::document::needs_escape;

/// Why a command could not do its job. It is printed, and the exit status is 2.
pub struct CommandError(pub String);

impl<E: Display> From<E> for CommandError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// For flags or operands that are wrong, with what to give instead.
pub fn usage(advice: impl Display) -> CommandError {
    advice.into()
}

pub fn print(text: &str) -> Result<(), CommandError> {
    let mut stdout = io::stdout();
    let written = stdout.write_all(text.as_bytes());
    finish(written.and_then(|()| stdout.flush()))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn finish(written: io::Result<()>) -> Result<(), CommandError> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("the output cannot be written: {error}").into())
        }
        Ok(()) | Err(_) => Ok(()),
    }
}

/// One line on stderr.
pub fn diagnose(text: impl Display) {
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
