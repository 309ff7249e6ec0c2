//! Label selectors, and the requirements that every form of one comes down to.

use std::fmt;

use super::syntax;
use crate::document::{Invalid, Json, invalid, is_not, quoted};

/// Every requirement must hold, so an empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

/// What one key of a map must hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
}

/// The values, or the absence, that a requirement accepts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

named! {
    /// Which of an object's two string maps is meant.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum Tags {
        Labels = "labels",
        Annotations = "annotations",
    }
}

impl Tags {
    pub fn check_key(self, key: &str) -> Result<(), Invalid> {
        match self {
            Self::Labels => syntax::label_key(key),
            Self::Annotations => syntax::annotation_key(key),
        }
    }

    pub fn check_value(self, value: &str) -> Result<(), Invalid> {
        match self {
            Self::Labels => syntax::label_value(value),
            Self::Annotations => Ok(()),
        }
    }
}

impl Selector {
    /// Reads a selector from its `matchLabels` and `matchExpressions`.
    pub fn from_json(json: &Json) -> Result<Self, Invalid> {
        let mut requirements = Vec::new();
        for (key, value) in json.get("matchLabels").pairs() {
            requirements.push(Requirement::equals(key, value));
        }
        for expression in json.get("matchExpressions").items() {
            requirements.push(Requirement::from_json(expression)?);
        }
        Ok(Self(requirements))
    }

    pub fn matches<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.0.iter().all(|it| it.accepts(value_of(&it.key)))
    }
}

impl Requirement {
    pub fn equals(key: &str, value: &str) -> Self {
        Self {
            key: key.to_owned(),
            operator: Operator::In(vec![value.to_owned()]),
        }
    }

    /// From `{key, operator, values}`, as label selectors and node affinity spell it.
    pub fn from_json(json: &Json) -> Result<Self, Invalid> {
        let values: Vec<String> = json.get("values").strings().map(str::to_owned).collect();
        let name = json.text("operator");
        let bound = values.first().and_then(|value| value.parse().ok());
        let operator = match (name, values.len(), bound) {
            ("In", 1.., _) => Operator::In(values),
            ("NotIn", 1.., _) => Operator::NotIn(values),
            ("Exists", 0, _) => Operator::Exists,
            ("DoesNotExist", 0, _) => Operator::DoesNotExist,
            ("Gt", 1, Some(bound)) => Operator::Above(bound),
            ("Lt", 1, Some(bound)) => Operator::Below(bound),
            ("In" | "NotIn", ..) => return invalid(format!("{name} needs at least one value")),
            ("Exists" | "DoesNotExist", ..) => return invalid(format!("{name} takes no values")),
            ("Gt" | "Lt", ..) => {
                let found = quoted(&values.join(","));
                return invalid(format!("{name} needs one integer, not {found}"));
            }
            _ => return Err(is_not(name, "an operator")),
        };
        Ok(Self {
            key: json.text("key").to_owned(),
            operator,
        })
    }

    /// Whether this value of the key, or its absence, meets the requirement.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[String]| {
            value.is_some_and(|value| values.iter().any(|other| other == value))
        };
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.operator {
            Operator::In(values) => is_among(values),
            Operator::NotIn(values) => !is_among(values),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Above(bound) => number().is_some_and(|number| number > *bound),
            Operator::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.escape_debug();
        let list = |values: &[String]| values.join(",").escape_debug().to_string();
        match &self.operator {
            Operator::In(values) if values.len() == 1 => write!(f, "{key}={}", list(values)),
            Operator::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", list(values)),
            Operator::In(values) => write!(f, "{key} in ({})", list(values)),
            Operator::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::Above(bound) => write!(f, "{key}>{bound}"),
            Operator::Below(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Requirement::to_string)).join(","))
    }
}
