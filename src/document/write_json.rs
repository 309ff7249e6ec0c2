//! A tree as JSON text, which serde_json writes.

use std::borrow::Cow;
use std::fmt::{self, Write as _};

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::json::Json;

/// Also escapes what JSON allows in a string, and a terminal, a log reader or a YAML parser could take for more than text.
pub fn to_json(value: &(impl Serialize + ?Sized), expected_bytes: usize) -> String {
    let mut bytes = Vec::with_capacity(expected_bytes);
    // Nothing that podberth writes can fail to be JSON.
    _ = serde_json::to_writer(&mut bytes, value);
    escape_controls(String::from_utf8(bytes).unwrap_or_default().into()).into_owned()
}

/// The same, after some other text.
pub fn write_json(out: &mut String, value: &(impl Serialize + ?Sized)) {
    out.push_str(&to_json(value, 512));
}

/// serde_json has escaped every character below the space, so the line ends that are left are its own.
pub fn escape_controls(json: Cow<'_, str>) -> Cow<'_, str> {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    let mut out = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && needs_escape(character) {
            _ = write!(out, "\\u{:04x}", u32::from(character));
        } else {
            out.push(character);
        }
    }
    out.into()
}

pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_json(self, 512))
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
