//! A file format as data. One description checks a file, converts it, and gives editors their schema.

use super::json::Json;
use super::node::{Content, Node};
use super::problem::{Invalid, Problems, did_you_mean, quoted};

/// Says why a text is not what it should be.
pub type Syntax = fn(&str) -> Result<(), Invalid>;

/// Says why a value's parts do not go together.
pub type Constraint = fn(&Json) -> Result<(), Invalid>;

/// What may stand at one place of a file.
pub enum Shape {
    Any,
    Text(Syntax),
    /// Text that may hold `$(...)`. Its syntax is then judged after substitution.
    Template(Syntax),
    Word(&'static [&'static str]),
    /// From the first to the second.
    Integer(i64, i64),
    Flag,
    List(&'static Shape),
    /// The shape of its keys, and of its values.
    Map(&'static Shape, &'static Shape),
    Record(&'static Record),
    /// The first of these that suits the kind of value: scalar, list or map.
    Either(&'static [&'static Shape]),
    /// With a rule across its parts, which the format's reader applies.
    Constrained(&'static Shape, Constraint),
}

/// A map with fixed keys. Any other key is an error.
pub struct Record {
    /// What messages call it.
    pub name: &'static str,
    pub fields: &'static [RecordField],
}

/// One key of a record.
#[derive(Clone, Copy)]
pub struct RecordField {
    pub name: &'static str,
    pub shape: &'static Shape,
    pub required: bool,
}

pub const fn required(name: &'static str, shape: &'static Shape) -> RecordField {
    RecordField {
        name,
        shape,
        required: true,
    }
}

pub const fn optional(name: &'static str, shape: &'static Shape) -> RecordField {
    RecordField {
        name,
        shape,
        required: false,
    }
}

/// A record's shape, from its name and fields.
macro_rules! record {
    ($name:literal: $($field:expr),+ $(,)?) => {
        $crate::document::shape::record!($name => [$($field),+])
    };
    ($name:literal => $fields:expr) => {
        $crate::document::shape::Shape::Record(&$crate::document::shape::Record {
            name: $name,
            fields: &$fields,
        })
    };
}
pub(crate) use record;

pub static TEXT: Shape = Shape::Text(any_text);

pub fn any_text(_: &str) -> Result<(), Invalid> {
    Ok(())
}

impl Shape {
    /// Reports everything in `node` that does not fit.
    pub fn check(&self, node: &Node, problems: &mut Problems) {
        match (self.resolve(node), &node.content) {
            (Self::List(shape), Content::List(items)) => {
                for item in items {
                    shape.check(item, problems);
                }
            }
            (Self::Map(key, value), Content::Map(entries)) => {
                for (key_node, value_node) in entries {
                    key.check(key_node, problems);
                    value.check(value_node, problems);
                }
            }
            (Self::Record(record), Content::Map(_)) => record.check(node, problems),
            (Self::Any, _) => {}
            (Self::Template(_), _) if node.text().contains("$(") => {}
            (Self::Text(syntax) | Self::Template(syntax), Content::Scalar(text, _)) => {
                problems.extend(syntax(text).err().map(|why| node.problem(why)));
            }
            (Self::Word(words), Content::Scalar(text, _)) => {
                if !words.contains(&&**text) {
                    let hint =
                        did_you_mean(text, words.iter().copied().filter(|it| !it.is_empty()));
                    let why = format!("{} is not allowed here{hint}", quoted(text));
                    problems.push(node.problem(why));
                }
            }
            (Self::Integer(min, max), _)
                if node.integer().is_some_and(|n| (*min..=*max).contains(&n)) => {}
            (Self::Flag, _) if node.flag().is_some() => {}
            (shape, _) => problems.push(node.is_not(shape.expected())),
        }
    }

    /// The plain shape that applies to `node`.
    pub fn resolve(&self, node: &Node) -> &Self {
        match self {
            Self::Constrained(inner, _) => inner.resolve(node),
            Self::Either(choices) => choices
                .iter()
                .map(|choice| choice.resolve(node))
                .filter(|shape| shape.suits(node))
                .min_by_key(|shape| shape.is_unlike(node))
                .unwrap_or(self),
            _ => self,
        }
    }

    /// Where a map may be a record or a plain map, one that has only scalars under other keys is plain.
    fn is_unlike(&self, node: &Node) -> bool {
        let Self::Record(record) = self else {
            return false;
        };
        let is_plain = |(key, value): &(Node, Node)| {
            value.is_scalar() && record.field_in_any_case(key.text()).is_none()
        };
        !node.entries().is_empty() && node.entries().iter().all(is_plain)
    }

    fn suits(&self, node: &Node) -> bool {
        match self {
            Self::Any => true,
            Self::Either(_) | Self::Constrained(..) => false,
            Self::List(_) => node.is_list(),
            Self::Map(..) | Self::Record(_) => node.is_map(),
            Self::Flag => node.flag().is_some(),
            Self::Text(_) | Self::Template(_) | Self::Word(_) | Self::Integer(..) => {
                node.is_scalar()
            }
        }
    }

    /// The shape of what stands under `key` in a map or record.
    pub fn field(&self, key: &str) -> &'static Self {
        match self {
            Self::Map(_, value) => value,
            Self::Record(record) => record.field(key).map_or(&Self::Any, |field| field.shape),
            _ => &Self::Any,
        }
    }

    /// A checked node as data, with each scalar in the type that this shape gives it.
    pub fn convert(&self, node: &Node) -> Json<'static> {
        match (self.resolve(node), &node.content) {
            (Self::Text(_) | Self::Template(_) | Self::Word(_), Content::Scalar(text, _)) => {
                text.clone().into()
            }
            (Self::Integer(..), _) => node.integer().into(),
            (Self::List(item), Content::List(items)) => {
                Json::array(items.iter().map(|node| item.convert(node)))
            }
            (shape, Content::Map(entries)) => {
                let entries = entries.iter().map(|(key, value)| (key.text(), value));
                Json::object(
                    entries.map(|(key, it)| (key.to_owned(), shape.field(key).convert(it))),
                )
            }
            _ => node.to_json(),
        }
    }

    fn expected(&self) -> String {
        match self {
            Self::Any | Self::Text(_) | Self::Template(_) | Self::Word(_) => "text".to_owned(),
            Self::Integer(i64::MIN, _) => "an integer".to_owned(),
            Self::Integer(min, max) => format!("an integer from {min} to {max}"),
            Self::Flag => "true or false".to_owned(),
            Self::List(_) => "a list".to_owned(),
            Self::Map(..) => "a map".to_owned(),
            Self::Record(record) => format!("a map ({})", record.name),
            Self::Either(all) => Vec::from_iter(all.iter().map(|it| it.expected())).join(" or "),
            Self::Constrained(inner, _) => inner.expected(),
        }
    }
}

impl Record {
    pub fn field(&self, name: &str) -> Option<&'static RecordField> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn field_in_any_case(&self, name: &str) -> Option<&'static RecordField> {
        self.fields
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(name))
    }

    fn check(&self, node: &Node, problems: &mut Problems) {
        let record = self.name;
        for (key, value) in node.entries() {
            if let Some(field) = self.field(key.text()) {
                field.shape.check(value, problems);
            } else {
                let hint = did_you_mean(key.text(), self.fields.iter().map(|field| field.name));
                let why = format!("unknown field {} in {record}{hint}", key.describe());
                problems.push(key.problem(why));
            }
        }
        for RecordField { name, required, .. } in self.fields {
            if *required && node.find(name).is_none() {
                problems.push(node.problem(format!("missing field \"{name}\" in {record}")));
            }
        }
    }
}
