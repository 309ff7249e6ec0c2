//! Names the parts of an object that are of use, and their types.
//!
//! A `Shape` checks a file of ours strictly, once it is parsed. A view is put together for each policy, and lets
//! the parser skip the rest of a review. So a whole decision takes half the time of parsing the review in full.

use std::borrow::Cow;

use super::json::{Json, is_same_key};
use super::node::{Content, Node};
use super::problem::Problem;

/// Which parts of a value to keep, and the type that each should have.
#[derive(Clone)]
pub enum View {
    /// Keeps the whole value, whatever its type.
    Whole,
    /// Keeps only the fact that a value is there.
    Presence,
    /// Keeps nothing of a field that would otherwise be among the others.
    Skipped,
    Text,
    Flag,
    Integer,
    /// A string or a number.
    Scalar,
    List(Box<View>),
    Object {
        named: Vec<(Cow<'static, str>, View)>,
        /// The view of every other key. With `None` those are skipped.
        others: Option<Box<View>>,
    },
}

/// A value of a wrong type. It does not hold the value, which may be a secret.
#[derive(Debug)]
pub struct WrongType {
    /// Where the value is, such as `.spec.tolerations[0].key`.
    pub path: String,
    pub expected: &'static str,
}

impl View {
    pub fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    pub fn map(value: Self) -> Self {
        Self::object([], Some(value))
    }

    /// An object of which only these fields are kept.
    pub fn only(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::object(fields, None)
    }

    /// An object that is kept whole, because a patch may carry it back.
    pub fn open(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::object(fields, Some(Self::Whole))
    }

    /// An object of which any other field's presence is kept too.
    pub fn noting_others(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::object(fields, Some(Self::Presence))
    }

    fn object(
        fields: impl IntoIterator<Item = (&'static str, Self)>,
        others: Option<Self>,
    ) -> Self {
        let named = fields.into_iter().map(|(name, view)| (name.into(), view));
        Self::Object {
            named: named.collect(),
            others: others.map(Box::new),
        }
    }

    /// This view, for a value that stands at `path`.
    pub fn under(mut self, path: &[&'static str]) -> Self {
        for key in path.iter().rev() {
            self = Self::only([(*key, self)]);
        }
        self
    }

    /// Also keeps what `other` keeps.
    pub fn widen(&mut self, other: Self) {
        match (self, other) {
            (Self::List(item), Self::List(other)) => item.widen(*other),
            (
                Self::Object { named, others },
                Self::Object {
                    named: more,
                    others: more_others,
                },
            ) => {
                for (name, view) in more {
                    match named.iter_mut().find(|(known, _)| *known == name) {
                        Some((_, known)) => known.widen(view),
                        None => {
                            // The key was among the others until now.
                            let mut known = others.as_deref().cloned().unwrap_or(Self::Skipped);
                            known.widen(view);
                            named.push((name, known));
                        }
                    }
                }
                match (others, more_others) {
                    (Some(known), Some(more)) => known.widen(*more),
                    (others @ None, more) => *others = more,
                    (Some(_), None) => {}
                }
            }
            (Self::List(item), Self::Whole) => item.widen(Self::Whole),
            (Self::Object { named, others }, Self::Whole) => {
                for (_, view) in named {
                    view.widen(Self::Whole);
                }
                others
                    .get_or_insert(Box::new(Self::Whole))
                    .widen(Self::Whole);
            }
            (_, Self::Skipped) => {}
            (this @ (Self::Presence | Self::Skipped), other) => *this = other,
            _ => {}
        }
    }

    /// Finds the first value of a wrong type. Null stands for any type.
    pub fn check(&self, json: &Json) -> Result<(), WrongType> {
        if !self.takes(json) {
            return Err(WrongType {
                path: String::new(),
                expected: self.expected(),
            });
        }
        let below = |step: String, wrong: WrongType| WrongType {
            path: step + &wrong.path,
            ..wrong
        };
        if let Self::List(view) = self {
            for (index, item) in json.items().iter().enumerate() {
                view.check(item)
                    .map_err(|wrong| below(format!("[{index}]"), wrong))?;
            }
        }
        for (key, value) in json.entries() {
            if let Some(view) = self.field(key) {
                view.check(value)
                    .map_err(|wrong| below(format!(".{}", key.escape_debug()), wrong))?;
            }
        }
        Ok(())
    }

    /// Whether the value itself has the right type, whatever is inside it.
    pub(super) fn takes(&self, json: &Json) -> bool {
        match (self, json) {
            (Self::Whole | Self::Presence | Self::Skipped, _)
            | (_, Json::Null)
            | (Self::Text | Self::Scalar, Json::String(_))
            | (Self::Scalar, Json::Number(_))
            | (Self::Flag, Json::Bool(_))
            | (Self::List(_), Json::Array(_))
            | (Self::Object { .. }, Json::Object(_)) => true,
            (Self::Integer, _) => json.as_i64().is_some(),
            _ => false,
        }
    }

    /// All of `node`, with the source text of each scalar that stands where this view has text.
    pub fn convert(&self, node: &Node) -> Result<Json<'static>, Problem> {
        match (self, &node.content) {
            (Self::Text, Content::Scalar(text, _)) => Ok(text.clone().into()),
            (Self::List(view), Content::List(items)) => {
                let items = items.iter().map(|item| view.convert(item));
                Ok(Json::Array(items.collect::<Result<_, _>>()?))
            }
            (Self::Object { .. }, Content::Map(entries)) => {
                let mut converted = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    let view = self.field(key.text()).unwrap_or(&Self::Whole);
                    converted.push((key.text().to_owned().into(), view.convert(value)?));
                }
                Ok(Json::Object(converted))
            }
            _ => {
                let json = node.to_json();
                if self.takes(&json) {
                    return Ok(json);
                }
                Err(node.problem(format!(
                    "expected {}, found {}",
                    self.expected(),
                    node.describe()
                )))
            }
        }
    }

    /// As [`Json::owned`], for what this view read. Its field names need no copy, and they are most
    /// of the text.
    pub fn keep(&self, json: &Json) -> Json<'static> {
        match (self, json) {
            (Self::List(view), Json::Array(items)) => {
                Json::array(items.iter().map(|item| view.keep(item)))
            }
            (Self::Object { named, others }, Json::Object(entries))
                if matches!(others.as_deref(), None | Some(Self::Presence)) =>
            {
                let mut kept = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    match named.iter().find(|(name, _)| is_same_key(name, key)) {
                        Some((_, Self::Skipped)) => {}
                        Some((name, view)) => kept.push((name.clone(), view.keep(value))),
                        None if others.is_some() => {
                            kept.push((key.to_string().into(), value.owned()))
                        }
                        None => {}
                    }
                }
                Json::Object(kept)
            }
            _ => json.owned(),
        }
    }

    /// The view of what stands under `key`, or `None` if that is skipped.
    pub(super) fn field(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Whole => Some(self),
            Self::Object { named, others } => {
                match named.iter().find(|(name, _)| is_same_key(name, key)) {
                    Some((_, Self::Skipped)) => None,
                    Some((_, view)) => Some(view),
                    None => others.as_deref(),
                }
            }
            _ => None,
        }
    }

    /// The view of a list's items, or `None` if they are skipped.
    pub(super) fn item(&self) -> Option<&Self> {
        match self {
            Self::Whole => Some(self),
            Self::List(item) => Some(item),
            _ => None,
        }
    }

    fn expected(&self) -> &'static str {
        match self {
            Self::Whole | Self::Presence | Self::Skipped => "anything",
            Self::Text => "a string",
            Self::Flag => "true or false",
            Self::Integer => "an integer",
            Self::Scalar => "a string or a number",
            Self::List(_) => "a list",
            Self::Object { .. } => "an object",
        }
    }
}
