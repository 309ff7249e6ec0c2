//! A value as it stands in a file: with its position, and with each scalar's source text.

use std::collections::HashMap;

use super::{Json, Problem, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => Self {
                line: self.line + text.matches('\n').count(),
                column: last.chars().count() + 1,
            },
            None => Self {
                line: self.line,
                column: self.column + text.chars().count(),
            },
        }
    }

    /// This position in a part of a file, as a position in the file where that part begins at `start`.
    pub fn within(self, start: Self) -> Self {
        let column = if self.line == 1 {
            start.column + self.column - 1
        } else {
            self.column
        };
        Self {
            line: start.line + self.line - 1,
            column,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    /// The text is kept because only the reader knows whether `1.10` is a number or a version.
    Scalar(String, Scalar),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// What a scalar means where no string is called for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scalar {
    String,
    Bool(bool),
    /// In JSON's spelling.
    Number(String),
}

static NULL: Node = Node {
    at: Position::START,
    kind: Kind::Null,
};

impl Default for Node {
    fn default() -> Self {
        NULL.clone()
    }
}

impl Node {
    pub fn string(at: Position, text: impl Into<String>) -> Self {
        Self {
            at,
            kind: Kind::Scalar(text.into(), Scalar::String),
        }
    }

    pub fn list(at: Position, items: impl IntoIterator<Item = Self>) -> Self {
        Self {
            at,
            kind: Kind::List(items.into_iter().collect()),
        }
    }

    pub fn map<'k>(at: Position, entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| (Self::string(value.at, key), value));
        Self {
            at,
            kind: Kind::Map(entries.collect()),
        }
    }

    pub fn from_json(at: Position, json: &Json) -> Self {
        let kind = match json {
            Json::Null => Kind::Null,
            Json::Bool(flag) => Kind::Scalar(flag.to_string(), Scalar::Bool(*flag)),
            Json::Number(digits) => {
                Kind::Scalar(digits.to_string(), Scalar::Number(digits.to_string()))
            }
            Json::String(text) => Kind::Scalar(text.to_string(), Scalar::String),
            Json::Array(items) => {
                Kind::List(items.iter().map(|item| Self::from_json(at, item)).collect())
            }
            Json::Object(entries) => {
                return Self::map(
                    at,
                    entries
                        .iter()
                        .map(|(key, value)| (&**key, Self::from_json(at, value))),
                );
            }
        };
        Self { at, kind }
    }

    pub fn to_json(&self) -> Json<'static> {
        match &self.kind {
            Kind::Null => Json::Null,
            Kind::Scalar(text, Scalar::String) => text.clone().into(),
            Kind::Scalar(_, Scalar::Bool(flag)) => Json::Bool(*flag),
            Kind::Scalar(_, Scalar::Number(digits)) => Json::Number(digits.clone().into()),
            Kind::List(items) => Json::Array(items.iter().map(Self::to_json).collect()),
            Kind::Map(entries) => Json::object(
                entries
                    .iter()
                    .map(|(k, v)| (k.text().to_owned(), v.to_json())),
            ),
        }
    }

    /// The value under `key`, or null.
    pub fn get(&self, key: &str) -> &Self {
        self.find(key).unwrap_or(&NULL)
    }

    pub fn find(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .find(|(name, _)| name.text() == key)
            .map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items. Any other value but null is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::List(items) => items,
            Kind::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Items, or keys and values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if self.is_list() { self.items() } else { &[] };
        items
            .iter()
            .chain(self.entries().iter().flat_map(|(key, value)| [key, value]))
    }

    /// A scalar's source text, or the empty string.
    pub fn text(&self) -> &str {
        match &self.kind {
            Kind::Scalar(text, _) => text,
            _ => "",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Scalar(..))
    }

    pub fn flag(&self) -> Option<bool> {
        match &self.kind {
            Kind::Scalar(_, Scalar::Bool(flag)) => Some(*flag),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match &self.kind {
            Kind::Scalar(_, Scalar::Number(digits)) | Kind::Scalar(digits, Scalar::String) => {
                digits.parse().ok()
            }
            _ => None,
        }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.at, message)
    }

    /// For messages: "found a list".
    pub fn describe(&self) -> String {
        match &self.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Scalar(text, _) => quoted(text),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        }
    }

    /// Calls `visit` on this node and on every node below it, keys included.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| item.walk_mut(visit)),
            Kind::Map(entries) => entries
                .iter_mut()
                .flat_map(|(k, v)| [k, v])
                .for_each(|node| node.walk_mut(visit)),
            Kind::Null | Kind::Scalar(..) => {}
        }
    }
}

/// A repeated key would silently drop one of its values.
pub(super) fn refuse_duplicate_keys(entries: &[(Node, Node)]) -> Result<(), Problem> {
    let mut first_lines = HashMap::with_capacity(entries.len());
    for (key, _) in entries {
        if let Some(line) = first_lines.insert(key.text(), key.at.line) {
            return Err(key.problem(format!(
                "duplicate key {} (first on line {line})",
                quoted(key.text())
            )));
        }
    }
    Ok(())
}

pub(super) fn too_deep(at: Position) -> Problem {
    Problem::new(
        at,
        format!("nested more than {} levels deep", super::MAX_DEPTH),
    )
}
