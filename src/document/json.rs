//! A JSON tree that keeps key order and borrows its text where it can.
//!
//! Reading never fails: what is missing reads as null, an empty string or an empty list, as in Go.

use std::borrow::Cow;
use std::collections::HashMap;

/// Any JSON value.
#[derive(Clone, Debug, Default)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    /// The digits as written, so that nothing is rounded.
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

static NULL: Json<'static> = Json::Null;

impl<'a> Json<'a> {
    pub fn object<K: Into<Cow<'a, str>>>(entries: impl IntoIterator<Item = (K, Json<'a>)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::Object(entries.collect())
    }

    /// An object whose values are all strings.
    pub fn texts(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self::object(entries.into_iter().map(|(key, text)| (key, text.into())))
    }

    pub fn array<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn get(&self, key: &str) -> &Self {
        self.entries()
            .iter()
            .rfind(|(name, _)| is_same_key(name, key))
            .map_or(&NULL, |(_, value)| value)
    }

    pub fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |parent, key| parent.get(key))
    }

    /// The string under `key`, or the empty string.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).as_str().unwrap_or_default()
    }

    /// One entry of a string map. A null value is the empty string, as in Go.
    pub fn entry_text(&self, key: &str) -> Option<&str> {
        let (_, value) = self.entries().iter().rfind(|(name, _)| name == key)?;
        Some(value.as_str().unwrap_or_default())
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A string's text or a number's digits: a quantity can be either.
    pub fn as_scalar(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Number(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Number(digits) => whole_number(digits),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    pub fn strings(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().filter_map(Self::as_str)
    }

    pub fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        match self {
            Self::Object(entries) => entries,
            _ => &[],
        }
    }

    /// The entries of a string map. A null value is the empty string, as in Go.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.entries()
            .iter()
            .map(|(key, value)| (&**key, value.as_str().unwrap_or_default()))
    }

    pub fn into_items(self) -> Vec<Self> {
        match self {
            Self::Array(items) => items,
            _ => Vec::new(),
        }
    }

    pub fn into_entries(self) -> Vec<(Cow<'a, str>, Self)> {
        match self {
            Self::Object(entries) => entries,
            _ => Vec::new(),
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(entries) = self else {
            return None;
        };
        let (_, value) = entries.iter_mut().rfind(|(name, _)| name == key)?;
        Some(value)
    }

    pub fn at_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter()
            .try_fold(self, |parent, key| parent.get_mut(key))
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Array(items) => items,
            _ => &mut [],
        }
    }

    /// Sets `key`, in its place if it is there. Anything but an object becomes one first.
    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: Self) {
        let key = key.into();
        if let Some(slot) = self.get_mut(&key) {
            *slot = value;
        } else if let Self::Object(entries) = self {
            entries.push((key, value));
        } else {
            *self = Self::Object(vec![(key, value)]);
        }
    }

    /// Sets what stands at `path`, making the objects on the way.
    pub fn set_at(&mut self, path: &[&'a str], value: Self) {
        let Some((key, rest)) = path.split_first() else {
            *self = value;
            return;
        };
        let mut child = self.get_mut(key).map(std::mem::take).unwrap_or_default();
        child.set_at(rest, value);
        self.set(*key, child);
    }

    /// Appends to the list at `path`, making it and the objects on the way.
    pub fn push_at(&mut self, path: &[&'a str], item: Self) {
        match self.at_mut(path) {
            Some(Self::Array(items)) => items.push(item),
            _ => self.set_at(path, Self::Array(vec![item])),
        }
    }

    /// This value, inside as many objects as it takes to stand at `path`.
    pub fn under(self, path: &[&'a str]) -> Self {
        let mut root = Self::Null;
        root.set_at(path, self);
        root
    }

    /// Removes `key` and returns what it held.
    pub fn take(&mut self, key: &str) -> Self {
        let taken = self.get_mut(key).map(std::mem::take).unwrap_or_default();
        if let Self::Object(entries) = self {
            entries.retain(|(name, _)| name != key);
        }
        taken
    }

    /// A copy that borrows nothing.
    pub fn owned(&self) -> Json<'static> {
        let own = |text: &str| Cow::Owned(text.to_owned());
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(digits) => Json::Number(own(digits)),
            Self::String(text) => Json::String(own(text)),
            Self::Array(items) => Json::Array(items.iter().map(Self::owned).collect()),
            Self::Object(entries) => {
                Json::object(entries.iter().map(|(key, it)| (own(key), it.owned())))
            }
        }
    }

    /// Roughly the length of its text.
    pub fn text_length(&self) -> usize {
        let items = self.items().iter().map(Self::text_length);
        let entries = self.entries().iter();
        let entries = entries.map(|(key, value)| key.len() + 3 + value.text_length());
        3 + self.as_scalar().map_or(0, str::len) + items.chain(entries).sum::<usize>()
    }
}

/// kubectl sends `1000.0` and `1e3` as `1000`.
pub(super) fn whole_number(digits: &str) -> Option<i64> {
    /// Beyond this, a float no longer has every whole number.
    const EXACT: f64 = (1_u64 << 53) as f64;
    if let Ok(number) = digits.parse() {
        return Some(number);
    }
    let number: f64 = digits.parse().ok()?;
    (number.fract() == 0.0 && number.abs() < EXACT).then_some(number as i64)
}

/// Keys are short, and most differ at once. Looking at that first spares a call to `memcmp`.
pub(super) fn is_same_key(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().next() == b.bytes().next() && a == b
}

/// Equality of data: the order of an object's keys does not count.
impl<'b> PartialEq<Json<'b>> for Json<'_> {
    fn eq(&self, other: &Json<'b>) -> bool {
        match (self, other) {
            (Self::Null, Json::Null) => true,
            (Self::Bool(a), Json::Bool(b)) => a == b,
            (Self::Number(a), Json::Number(b)) | (Self::String(a), Json::String(b)) => a == b,
            (Self::Array(a), Json::Array(b)) => a == b,
            (Self::Object(a), Json::Object(b)) if a.len() == b.len() => same_entries(a, b),
            _ => false,
        }
    }
}

fn same_entries(a: &[(Cow<str>, Json)], b: &[(Cow<str>, Json)]) -> bool {
    if a.iter().zip(b).all(|(a, b)| a.0 == b.0) {
        return a.iter().zip(b).all(|(a, b)| a.1 == b.1);
    }
    let by_key: HashMap<&str, &Json> = b.iter().map(|(key, value)| (&**key, value)).collect();
    a.iter()
        .all(|(key, value)| by_key.get(&**key).is_some_and(|other| value == *other))
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Cow::Borrowed(text))
    }
}

impl From<String> for Json<'_> {
    fn from(text: String) -> Self {
        Self::String(Cow::Owned(text))
    }
}

impl From<bool> for Json<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Json<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Cow::Owned(number.to_string()))
    }
}

impl From<usize> for Json<'_> {
    fn from(number: usize) -> Self {
        Self::Number(Cow::Owned(number.to_string()))
    }
}

impl<T: Into<Self>> From<Option<T>> for Json<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
