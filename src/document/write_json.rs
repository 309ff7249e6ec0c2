//! A tree as JSON text, which serde_json writes.

use std::fmt::{self, Write as _};

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::json::Json;

/// Also escapes what JSON allows in a string, and a terminal, a log reader or a YAML parser could take for more than text.
pub fn write_json(out: &mut String, value: &(impl Serialize + ?Sized)) {
    // Nothing that podberth writes can fail to be JSON.
    push_escaped(out, &serde_json::to_string(value).unwrap_or_default());
}

/// serde_json has escaped every character below the space, so the line ends that are left are its own.
fn push_escaped(out: &mut String, json: &str) {
    if json.is_ascii() && !json.contains('\x7f') {
        return out.push_str(json);
    }
    for character in json.chars() {
        if character != '\n' && needs_escape(character) {
            _ = write!(out, "\\u{:04x}", u32::from(character));
        } else {
            out.push(character);
        }
    }
}

pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

impl Json<'_> {
    /// Indented by two spaces, with a final newline.
    pub fn pretty(&self) -> String {
        let mut out = String::new();
        push_escaped(
            &mut out,
            &serde_json::to_string_pretty(self).unwrap_or_default(),
        );
        out + "\n"
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::new();
        write_json(&mut out, self);
        f.write_str(&out)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            // A number keeps its spelling.
            Self::Number(digits) => serde_json::from_str::<&RawValue>(digits)
                .map_err(ser::Error::custom)?
                .serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}
