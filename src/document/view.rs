//! Names the parts of an object that are of use, and their types.

use super::json::is_same_key;
use super::{Json, Kind, Node, Problem, read_view};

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
    pub fn read_typed<'t>(
        &'static self,
        text: &'t str,
    ) -> Result<(Json<'t>, bool), serde_json::Error> {
        read_view::read(self, text)
    }

    /// Names the first value of a wrong type, without quoting it. Null stands for any type.
    pub fn check(&'static self, json: &Json) -> Result<(), String> {
        match (self, json) {
            (Self::List(item), Json::Array(items)) => {
                items.iter().enumerate().try_for_each(|(index, value)| {
                    item.check(value).map_err(|why| format!("[{index}]{why}"))
                })
            }
            (Self::Map(_) | Self::Only(_) | Self::Open(_), Json::Object(entries)) => entries
                .iter()
                .try_for_each(|(key, value)| match self.field(key) {
                    Some(view) => view
                        .check(value)
                        .map_err(|why| format!(".{}{why}", key.escape_debug())),
                    None => Ok(()),
                }),
            _ if self.takes(json) => Ok(()),
            _ => Err(format!(" must be {}", self.expected())),
        }
    }

    /// Whether the value itself has the right type, whatever is inside it.
    pub(super) fn takes(&self, json: &Json) -> bool {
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
            (Self::List(item), Kind::List(items)) => items
                .iter()
                .map(|node| item.convert(node))
                .collect::<Result<_, _>>()
                .map(Json::Array),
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
                let mismatch = |_| {
                    node.problem(format!(
                        "expected {}, found {}",
                        self.expected(),
                        node.describe()
                    ))
                };
                self.check(&json).map_err(mismatch).map(|()| json)
            }
        }
    }

    /// As [`Json::owned`], for what this view read. Its field names need no copy, and they are most of the text.
    pub fn keep(&'static self, json: &Json) -> Json<'static> {
        match (self, json) {
            (Self::List(item), Json::Array(items)) => {
                Json::array(items.iter().map(|json| item.keep(json)))
            }
            (Self::Only(fields), Json::Object(entries)) => {
                Json::object(entries.iter().filter_map(|(key, value)| {
                    let (name, view) = fields.iter().find(|(name, _)| is_same_key(name, key))?;
                    Some((*name, view.keep(value)))
                }))
            }
            _ => json.owned(),
        }
    }

    pub(super) fn field(&'static self, key: &str) -> Option<&'static Self> {
        let named = |fields: Fields| {
            fields
                .iter()
                .find(|(name, _)| is_same_key(name, key))
                .map(|(_, view)| view)
        };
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
