//! Names the parts of an object that are of use, and their types.
//!
//! A `Shape` checks a file of ours strictly, once it is parsed. A view is put together for each policy, and lets
//! the parser skip the rest of a review. So a whole decision takes half the time of parsing the review in full.

use std::borrow::Cow;

use super::json::{Json, is_same_key};
use super::problem::{Invalid, invalid, require};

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

    pub(super) fn object(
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
                    others: rest,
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
                match (others, rest) {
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
                let others = others.get_or_insert(Box::new(Self::Whole));
                others.widen(Self::Whole);
            }
            (_, Self::Skipped) => {}
            (this @ (Self::Presence | Self::Skipped), other) => *this = other,
            _ => {}
        }
    }

    /// Finds the first value of a wrong type, and says where it is, as in `.spec.tolerations[0].key must be a string`.
    /// It does not quote the value, which may be a secret. Null stands for any type.
    pub fn check(&self, json: &Json) -> Result<(), Invalid> {
        require(self.takes(json), || format!(" must be {}", self.expected()))?;
        if let Self::List(view) = self {
            for (index, item) in json.items().iter().enumerate() {
                view.check(item)
                    .map_err(|why| Invalid(format!("[{index}]{why}")))?;
            }
        }
        for (key, value) in json.entries() {
            if let Some(Err(why)) = self.field(key).map(|view| view.check(value)) {
                return invalid(format!(".{}{why}", key.escape_debug()));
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

    pub(super) fn expected(&self) -> &'static str {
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
