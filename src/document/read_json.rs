//! JSON text to nodes. serde_json parses; a raw value's address in the text gives its position.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::node::{Content, MAX_DEPTH, Node, Scalar, refuse_duplicate_keys, too_deep};
use super::problem::{Position, Problem};

pub fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    let mut reader = JsonReader {
        text,
        offset: 0,
        position: Position::START,
    };
    let documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    documents
        .map(|raw| reader.node(raw.map_err(|error| Problem::from_json(&error))?, 0))
        .collect()
}

impl Problem {
    pub fn from_json(error: &serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let at = Position {
            line: error.line().max(1),
            column: error.column().max(1),
        };
        Self::new(at, format!("not valid JSON: {cause}"))
    }
}

/// Values are visited in the order of the text, so the position only ever moves forward.
struct JsonReader<'t> {
    text: &'t str,
    offset: usize,
    position: Position,
}

impl<'t> JsonReader<'t> {
    fn node(&mut self, raw: &'t RawValue, depth: usize) -> Result<Node, Problem> {
        let source = raw.get();
        let at = self.advance_to(source);
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let invalid = |error| Problem {
            at,
            ..Problem::from_json(&error)
        };
        let content = match source.bytes().next() {
            Some(b'{') => {
                let Entries(raw_entries) = serde_json::from_str(source).map_err(invalid)?;
                let mut entries = Vec::with_capacity(raw_entries.len());
                for (key, value) in raw_entries {
                    entries.push((self.node(key, depth)?, self.node(value, depth + 1)?));
                }
                refuse_duplicate_keys(&entries)?;
                Content::Map(entries)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(source).map_err(invalid)?;
                let nodes = items.into_iter().map(|item| self.node(item, depth + 1));
                Content::List(nodes.collect::<Result<_, _>>()?)
            }
            Some(b'"') => {
                let text = serde_json::from_str(source).map_err(invalid)?;
                Content::Scalar(text, Scalar::String)
            }
            Some(b'n') => Content::Null,
            Some(b't' | b'f') => Content::Scalar(source.to_owned(), Scalar::Bool(source == "true")),
            _ => {
                // Skipping a raw value checks a number's syntax, but not its range.
                serde_json::from_str::<serde_json::Number>(source).map_err(invalid)?;
                Content::Scalar(source.to_owned(), Scalar::Number(source.to_owned()))
            }
        };
        Ok(Node { at, content })
    }

    fn advance_to(&mut self, source: &str) -> Position {
        let offset = source.as_ptr().addr() - self.text.as_ptr().addr();
        let passed = self.text.get(self.offset..offset).unwrap_or_default();
        self.position = self.position.after(passed);
        self.offset = offset;
        self.position
    }
}

/// An object's entries in order, repeated keys included.
#[derive(Default)]
struct Entries<'t>(Vec<(&'t RawValue, &'t RawValue)>);

impl<'t> Deserialize<'t> for Entries<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'t> Visitor<'t> for Entries<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
