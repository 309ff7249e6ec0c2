//! A value as it stands in a file: with its position, and with each scalar's source text.

use std::collections::HashMap;
use std::fmt::Display;

use super::json::Json;
use super::problem::{Position, Problem, quoted};

/// Far deeper than any manifest (a CRD's schema reaches about 30), and shallow enough for the stack.
pub(super) const MAX_DEPTH: usize = 100;

/// A value in a file. Kubernetes' Node is `ClusterNode`.
#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub content: Content,
}

/// What a node holds.
#[derive(Clone, Debug)]
pub enum Content {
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
    /// A number, as JSON spells it.
    Number(String),
}

static NULL: Node = Node {
    at: Position::START,
    content: Content::Null,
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
            content: Content::Scalar(text.into(), Scalar::String),
        }
    }

    pub fn list(at: Position, items: impl IntoIterator<Item = Self>) -> Self {
        Self {
            at,
            content: Content::List(items.into_iter().collect()),
        }
    }

    pub fn map<'k>(at: Position, entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        let entry = |(key, value): (&str, Self)| (Self::string(value.at, key), value);
        let content = Content::Map(entries.into_iter().map(entry).collect());
        Self { at, content }
    }

    /// Every part of it gets this position.
    pub fn from_json(at: Position, json: &Json) -> Self {
        let part = |json| Self::from_json(at, json);
        let content = match json {
            Json::Null => Content::Null,
            Json::Bool(flag) => Content::Scalar(flag.to_string(), Scalar::Bool(*flag)),
            Json::Number(text) => {
                Content::Scalar(text.to_string(), Scalar::Number(text.to_string()))
            }
            Json::String(text) => Content::Scalar(text.to_string(), Scalar::String),
            Json::Array(items) => Content::List(items.iter().map(part).collect()),
            Json::Object(entries) => {
                return Self::map(at, entries.iter().map(|(key, it)| (&**key, part(it))));
            }
        };
        Self { at, content }
    }

    pub fn to_json(&self) -> Json<'static> {
        match &self.content {
            Content::Null => Json::Null,
            Content::Scalar(text, Scalar::String) => text.clone().into(),
            Content::Scalar(_, Scalar::Bool(flag)) => Json::Bool(*flag),
            Content::Scalar(_, Scalar::Number(digits)) => Json::Number(digits.clone().into()),
            Content::List(items) => Json::Array(items.iter().map(Self::to_json).collect()),
            Content::Map(entries) => Json::object(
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
        let (_, value) = self.entries().iter().find(|(name, _)| name.text() == key)?;
        Some(value)
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entries_mut(&mut self) -> &mut [(Self, Self)] {
        match &mut self.content {
            Content::Map(entries) => entries,
            _ => &mut [],
        }
    }

    /// This value, inside as many maps as it takes to stand at `path`.
    pub fn under(mut self, path: &[&str]) -> Self {
        for key in path.iter().rev() {
            self = Self::map(self.at, [(*key, self)]);
        }
        self
    }

    /// A list's items. Any other value but null is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            Content::Null => &[],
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
        match &self.content {
            Content::Scalar(text, _) => text,
            _ => "",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::List(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.content, Content::Scalar(..))
    }

    pub fn flag(&self) -> Option<bool> {
        match &self.content {
            Content::Scalar(_, Scalar::Bool(flag)) => Some(*flag),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match &self.content {
            Content::Scalar(_, Scalar::Number(digits)) => super::json::whole_number(digits),
            Content::Scalar(digits, Scalar::String) => digits.parse().ok(),
            _ => None,
        }
    }

    pub fn problem(&self, message: impl Display) -> Problem {
        Problem::new(self.at, message)
    }

    /// The problem that it is not `what` it should be.
    pub fn is_not(&self, what: impl Display) -> Problem {
        self.problem(format!("expected {what}, found {}", self.describe()))
    }

    /// Names the node's type for a message, as in "found a list".
    pub fn describe(&self) -> String {
        match &self.content {
            Content::Null => "nothing".to_owned(),
            Content::Scalar(text, _) => quoted(text),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        }
    }

    /// Calls `visit` on this node and on every node below it, keys included.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        match &mut self.content {
            Content::List(items) => {
                for item in items {
                    item.walk_mut(visit);
                }
            }
            Content::Map(entries) => {
                for (key, value) in entries {
                    key.walk_mut(visit);
                    value.walk_mut(visit);
                }
            }
            Content::Null | Content::Scalar(..) => {}
        }
    }
}

/// A repeated key would silently drop one of its values.
pub(super) fn refuse_duplicate_keys(entries: &[(Node, Node)]) -> Result<(), Problem> {
    let mut first_lines = HashMap::with_capacity(entries.len());
    for (key, _) in entries {
        if let Some(line) = first_lines.insert(key.text(), key.at.line) {
            let why = format!("duplicate key {} (first on line {line})", key.describe());
            return Err(key.problem(why));
        }
    }
    Ok(())
}

pub(super) fn too_deep(at: Position) -> Problem {
    Problem::new(at, format!("nested more than {} levels deep", MAX_DEPTH))
}

/// Is given each YAML map's entries and merges, and may settle a key that is there twice. Each merge comes with the
/// number of entries that stand before it.
pub(super) type Settle<'s> = &'s dyn Fn(&mut Vec<(Node, Node)>, &[(usize, Node)]);
