//! Reads only the named parts of a JSON text, and skips the rest without copying it.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::json::is_same_key;
use super::{Json, Kind, Node, Problem};

/// Values kept from one text. etcd stores 1.5 MiB per object, which no pod fills with half as many.
pub const MAX_VALUES: usize = 500_000;

pub type Fields = &'static [(&'static str, View)];

/// Which parts of a value to keep, and the type that each should have.
pub enum View {
    /// All of it, whatever it is.
    Whole,
    /// Only that it is there.
    Presence,
    Text,
    Flag,
    Integer,
    /// A string or a number.
    Scalar,
    List(&'static View),
    Map(&'static View),
    /// An object, of which only these fields are kept.
    Only(Fields),
    /// An object that is kept whole because a patch may carry it back.
    Open(Fields),
}

impl View {
    /// A value of a wrong type is no error here, since what a text holds is known only once it is read.
    pub fn read<'t>(&'static self, text: &'t str) -> Result<Json<'t>, serde_json::Error> {
        self.read_typed(text).map(|(json, _)| json)
    }

    /// With whether every type was right. If not, [`View::check`] says where.
    pub fn read_typed<'t>(&'static self, text: &'t str) -> Result<(Json<'t>, bool), serde_json::Error> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let progress = Progress { values_left: Cell::new(MAX_VALUES), is_well_typed: Cell::new(true) };
        let json = Reader { view: self, progress: &progress }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| (json, progress.is_well_typed.get()))
    }

    /// Names the first value of a wrong type, without quoting it. Null stands for any type.
    pub fn check(&'static self, json: &Json) -> Result<(), String> {
        match (self, json) {
            (Self::List(item), Json::Array(items)) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, value)| item.check(value).map_err(|why| format!("[{index}]{why}"))),
            (Self::Map(_) | Self::Only(_) | Self::Open(_), Json::Object(entries)) => {
                entries.iter().try_for_each(|(key, value)| match self.field(key) {
                    Some(view) => view.check(value).map_err(|why| format!(".{}{why}", key.escape_debug())),
                    None => Ok(()),
                })
            }
            _ if self.takes(json) => Ok(()),
            _ => Err(format!(" must be {}", self.expected())),
        }
    }

    /// Whether the value itself has the right type, whatever is inside it.
    fn takes(&self, json: &Json) -> bool {
        match (self, json) {
            (Self::Whole | Self::Presence, _)
            | (_, Json::Null)
            | (Self::Text | Self::Scalar, Json::String(_))
            | (Self::Scalar, Json::Number(_))
            | (Self::Flag, Json::Bool(_))
            | (Self::List(_), Json::Array(_))
            | (Self::Map(_) | Self::Only(_) | Self::Open(_), Json::Object(_)) => true,
            (Self::Integer, _) => json.as_i64().is_some(),
            _ => false,
        }
    }

    /// All of `node`, with the source text of each scalar that stands where this view has text.
    pub fn convert(&'static self, node: &Node) -> Result<Json<'static>, Problem> {
        match (self, &node.kind) {
            (Self::Text, Kind::Scalar(text, _)) => Ok(text.clone().into()),
            (Self::List(item), Kind::List(items)) => {
                items.iter().map(|node| item.convert(node)).collect::<Result<_, _>>().map(Json::Array)
            }
            (Self::Map(_) | Self::Only(_) | Self::Open(_), Kind::Map(entries)) => entries
                .iter()
                .map(|(key, value)| {
                    let view = self.field(key.text()).unwrap_or(&Self::Whole);
                    Ok((key.text().to_owned().into(), view.convert(value)?))
                })
                .collect::<Result<_, _>>()
                .map(Json::Object),
            _ => {
                let json = node.to_json();
                let mismatch =
                    |_| node.problem(format!("expected {}, found {}", self.expected(), node.describe()));
                self.check(&json).map_err(mismatch).map(|()| json)
            }
        }
    }

    /// As [`Json::owned`], for what this view read. Its field names need no copy, and they are most of the text.
    pub fn keep(&'static self, json: &Json) -> Json<'static> {
        match (self, json) {
            (Self::List(item), Json::Array(items)) => Json::array(items.iter().map(|json| item.keep(json))),
            (Self::Only(fields), Json::Object(entries)) => {
                Json::object(entries.iter().filter_map(|(key, value)| {
                    let (name, view) = fields.iter().find(|(name, _)| is_same_key(name, key))?;
                    Some((*name, view.keep(value)))
                }))
            }
            _ => json.owned(),
        }
    }

    fn field(&'static self, key: &str) -> Option<&'static Self> {
        let named =
            |fields: Fields| fields.iter().find(|(name, _)| is_same_key(name, key)).map(|(_, view)| view);
        match self {
            Self::Whole => Some(self),
            Self::Map(value) => Some(value),
            Self::Only(fields) => named(fields),
            Self::Open(fields) => named(fields).or(Some(&Self::Whole)),
            _ => None,
        }
    }

    fn expected(&self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Flag => "true or false",
            Self::Integer => "an integer",
            Self::Scalar => "a string or a number",
            Self::List(_) => "a list",
            _ => "an object",
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'b> {
    view: &'static View,
    progress: &'b Progress,
}

struct Progress {
    values_left: Cell<usize>,
    is_well_typed: Cell<bool>,
}

impl<'t> DeserializeSeed<'t> for Reader<'_> {
    type Value = Json<'t>;

    fn deserialize<D: Deserializer<'t>>(self, deserializer: D) -> Result<Json<'t>, D::Error> {
        match self.progress.values_left.get().checked_sub(1) {
            Some(left) => self.progress.values_left.set(left),
            None => return Err(de::Error::custom(format_args!("more than {MAX_VALUES} values"))),
        }
        deserializer.deserialize_any(self).inspect(|json| {
            if !self.view.takes(json) {
                self.progress.is_well_typed.set(false);
            }
        })
    }
}

impl<'t> Visitor<'t> for Reader<'_> {
    type Value = Json<'t>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'t>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'t>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'t>, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'t>, E> {
        Ok(Json::Number(number.to_string().into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'t>, E> {
        Ok(Json::Number(format!("{number:?}").into()))
    }

    fn visit_borrowed_str<E>(self, text: &'t str) -> Result<Json<'t>, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'t>, E> {
        Ok(text.to_owned().into())
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut list: A) -> Result<Json<'t>, A::Error> {
        let view = match self.view {
            View::List(item) => item,
            View::Whole => self.view,
            _ => return IgnoredAny.visit_seq(list).map(|_| Json::Array(Vec::new())),
        };
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Self { view, ..self })? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Json<'t>, A::Error> {
        // The objects with many fields of interest occur once in a text, so room for all of them costs little.
        let mut entries = match self.view {
            View::Only(fields) if fields.len() > 6 => Vec::with_capacity(fields.len().min(16)),
            _ => Vec::new(),
        };
        while let Some(Key(key)) = map.next_key()? {
            match self.view.field(&key) {
                Some(view) => entries.push((key, map.next_value_seed(Self { view, ..self })?)),
                None => map.next_value::<IgnoredAny>().map(|_| ())?,
            }
        }
        Ok(Json::Object(entries))
    }
}

#[derive(serde::Deserialize)]
struct Key<'t>(#[serde(borrow)] Cow<'t, str>);
