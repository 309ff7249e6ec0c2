//! A tree as JSON text.

use std::fmt::{self, Write as _};

use super::json::Json;

impl Json<'_> {
    pub fn write(&self, out: &mut String) {
        self.write_indented(out, None);
    }

    /// Indented by two spaces, with a final newline.
    pub fn pretty(&self) -> String {
        let mut out = String::new();
        self.write_indented(&mut out, Some(0));
        out + "\n"
    }

    fn write_indented(&self, out: &mut String, depth: Option<usize>) {
        let inner = depth.map(|depth| depth + 1);
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(digits) => out.push_str(digits),
            Self::String(text) => write_string(out, text),
            Self::Array(items) => {
                write_all(out, ['[', ']'], depth, items, |out, item| {
                    item.write_indented(out, inner)
                });
            }
            Self::Object(entries) => {
                write_all(out, ['{', '}'], depth, entries, |out, (key, value)| {
                    write_string(out, key);
                    out.push_str(if depth.is_some() { ": " } else { ":" });
                    value.write_indented(out, inner);
                })
            }
        }
    }
}

fn write_all<T>(
    out: &mut String,
    [open, close]: [char; 2],
    depth: Option<usize>,
    items: &[T],
    write_item: impl Fn(&mut String, &T),
) {
    let break_line = |out: &mut String, extra: usize| {
        if let Some(depth) = depth {
            out.push('\n');
            out.push_str(&"  ".repeat(depth + extra));
        }
    };
    out.push(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        break_line(out, 1);
        write_item(out, item);
    }
    if !items.is_empty() {
        break_line(out, 0);
    }
    out.push(close);
}

/// A JSON string that is also a YAML one, and that no terminal or log reader takes for anything but text.
pub fn write_string(out: &mut String, text: &str) {
    out.reserve(text.len() + 2);
    out.push('"');
    let mut rest = text;
    // Plain runs are copied whole. A receipt is mostly those, between quotes.
    while let Some(plain) = rest.bytes().position(|byte| !is_plain(byte)) {
        let (run, after) = rest.split_at(plain);
        let mut characters = after.chars();
        out.push_str(run);
        match characters.next() {
            Some('"') => out.push_str("\\\""),
            Some('\\') => out.push_str("\\\\"),
            Some('\n') => out.push_str("\\n"),
            Some(character) if needs_escape(character) => {
                _ = write!(out, "\\u{:04x}", u32::from(character))
            }
            character => out.extend(character),
        }
        rest = characters.as_str();
    }
    out.push_str(rest);
    out.push('"');
}

/// Printable ASCII, but for the quote and the backslash. Letters, being the most frequent, come first.
fn is_plain(byte: u8) -> bool {
    (b']'..=b'~').contains(&byte) || matches!(byte, b' ' | b'!' | b'#'..=b'[')
}

/// Whether a terminal, a log reader or a YAML parser could take it for more than text.
pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::new();
        self.write(&mut out);
        f.write_str(&out)
    }
}

/// So that a report can hold a part of a pod.
impl serde::Serialize for Json<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(digits) => {
                let number: serde_json::Number =
                    digits.parse().map_err(serde::ser::Error::custom)?;
                number.serialize(serializer)
            }
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}
