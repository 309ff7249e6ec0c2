//! Copies what a view names out of a document, for the commands, which hold many objects.

use super::json::{Json, is_same_key};
use super::node::{Content, Node};
use super::problem::Problem;
use super::view::View;

impl View {
    /// An object of which any other field's presence is kept too.
    pub fn noting_others(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::object(fields, Some(Self::Presence))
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
                Err(node.is_not(self.expected()))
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
}
