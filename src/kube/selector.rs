//! Label selectors: kubectl's string form, and the requirements that every form comes down to.

use std::fmt;
use std::iter::Peekable;

use super::syntax;
use crate::document::{Json, quoted};

/// Every requirement must hold, so an empty selector matches everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

/// Which of an object's two string maps is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tags {
    Labels,
    Annotations,
}

impl Tags {
    pub fn field(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    pub fn check_key(self, key: &str) -> Result<(), String> {
        match self {
            Self::Labels => syntax::label_key(key),
            Self::Annotations => syntax::annotation_key(key),
        }
    }

    fn check_value(self, value: &str) -> Result<(), String> {
        if self == Self::Labels {
            syntax::label_value(value)
        } else {
            Ok(())
        }
    }
}

impl Selector {
    pub fn parse(text: &str, tags: Tags) -> Result<Self, String> {
        let mut parser = Parser {
            tokens: Tokens(text).peekable(),
            tags,
        };
        parser
            .selector()
            .map_err(|why| format!("{} is not a selector: {why}", quoted(text)))
    }

    /// From `matchLabels` and `matchExpressions`.
    pub fn from_json(json: &Json) -> Result<Self, String> {
        let labels = json
            .get("matchLabels")
            .pairs()
            .map(|(key, value)| Ok(Requirement::equals(key, value)));
        let expressions = json
            .get("matchExpressions")
            .items()
            .iter()
            .map(Requirement::from_json);
        labels
            .chain(expressions)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn matches<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.accepts(value_of(&requirement.key)))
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
    pub fn from_json(json: &Json) -> Result<Self, String> {
        let values: Vec<String> = json.get("values").strings().map(str::to_owned).collect();
        let (name, bound) = (
            json.text("operator"),
            values.first().and_then(|value| value.parse().ok()),
        );
        let operator = match (name, values.len(), bound) {
            ("In", 1.., _) => Operator::In(values),
            ("NotIn", 1.., _) => Operator::NotIn(values),
            ("Exists", 0, _) => Operator::Exists,
            ("DoesNotExist", 0, _) => Operator::DoesNotExist,
            ("Gt", 1, Some(bound)) => Operator::Above(bound),
            ("Lt", 1, Some(bound)) => Operator::Below(bound),
            ("In" | "NotIn", ..) => return Err(format!("{name} needs at least one value")),
            ("Exists" | "DoesNotExist", ..) => return Err(format!("{name} takes no values")),
            ("Gt" | "Lt", ..) => {
                return Err(format!(
                    "{name} needs one integer, not {}",
                    quoted(&values.join(","))
                ));
            }
            _ => return Err(format!("{} is not an operator", quoted(name))),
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
        f.write_str(
            &self
                .0
                .iter()
                .map(Requirement::to_string)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];

struct Tokens<'t>(&'t str);

impl<'t> Iterator for Tokens<'t> {
    type Item = &'t str;

    fn next(&mut self) -> Option<&'t str> {
        let text = self.0.trim_start_matches(BLANKS);
        let length = match text.find(|c| BLANKS.contains(&c) || SYMBOLS.contains(&c)) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(text.len()),
        };
        let (token, rest) = text.split_at(length);
        self.0 = rest;
        Some(token).filter(|token| !token.is_empty())
    }
}

struct Parser<'t> {
    tokens: Peekable<Tokens<'t>>,
    tags: Tags,
}

impl<'t> Parser<'t> {
    fn selector(&mut self) -> Result<Selector, String> {
        let mut requirements = Vec::new();
        while self.tokens.peek().is_some() {
            if !requirements.is_empty() {
                self.expect(",")?;
            }
            requirements.push(self.requirement()?);
        }
        Ok(Selector(requirements))
    }

    fn requirement(&mut self) -> Result<Requirement, String> {
        let negated = self.skip("!");
        let key = self.word().ok_or_else(|| self.unexpected("a key"))?;
        self.tags.check_key(key)?;
        let operator = if negated {
            Operator::DoesNotExist
        } else {
            self.operator()?
        };
        Ok(Requirement {
            key: key.to_owned(),
            operator,
        })
    }

    fn operator(&mut self) -> Result<Operator, String> {
        match self.tokens.next_if(|token| *token != ",") {
            None => Ok(Operator::Exists),
            Some("=" | "==") => Ok(Operator::In(vec![self.value()?])),
            Some("!=") => Ok(Operator::NotIn(vec![self.value()?])),
            Some("in") => self.values().map(Operator::In),
            Some("notin") => self.values().map(Operator::NotIn),
            Some(">") => self.bound().map(Operator::Above),
            Some("<") => self.bound().map(Operator::Below),
            Some(other) => Err(format!(
                "expected =, !=, in, notin, > or <, found {}",
                quoted(other)
            )),
        }
    }

    fn value(&mut self) -> Result<String, String> {
        let value = self.word().unwrap_or_default();
        self.tags.check_value(value).map(|()| value.to_owned())
    }

    fn bound(&mut self) -> Result<i64, String> {
        let value = self.value()?;
        value
            .parse()
            .map_err(|_| format!("{} is not an integer", quoted(&value)))
    }

    /// A comma with no word beside it stands for the empty value. As in Kubernetes, two may not end the list.
    fn values(&mut self) -> Result<Vec<String>, String> {
        self.expect("(")?;
        let mut values = vec![self.value()?];
        while self.skip(",") {
            if self.skip(",") {
                values.push(String::new());
                if self.tokens.peek() == Some(&")") {
                    return Err(self.unexpected("a value"));
                }
            }
            values.push(self.value()?);
        }
        self.expect(")").map(|()| values)
    }

    fn word(&mut self) -> Option<&'t str> {
        self.tokens.next_if(|token| !token.starts_with(SYMBOLS))
    }

    fn skip(&mut self, symbol: &str) -> bool {
        self.tokens.next_if(|token| *token == symbol).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        if self.skip(symbol) {
            Ok(())
        } else {
            Err(self.unexpected(&quoted(symbol)))
        }
    }

    fn unexpected(&mut self, expected: &str) -> String {
        let found = self
            .tokens
            .peek()
            .map_or("the end".to_owned(), |token| quoted(token));
        format!("expected {expected}, found {found}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_kubernetes() {
        let vectors = include_str!("../../testdata/vectors/selector.jsonl");
        assert!(vectors.lines().count() > 100);
        for line in vectors.lines() {
            let case: serde_json::Value = serde_json::from_str(line).unwrap();
            let selector = Selector::parse(case["selector"].as_str().unwrap(), Tags::Labels);
            let matches = selector
                .ok()
                .map(|selector| selector.matches(|key| case["labels"][key].as_str()));
            assert_eq!(matches, case["matches"].as_bool(), "{line}");
        }
    }

    #[test]
    fn annotation_values_need_not_be_label_values() {
        let selector = Selector::parse("Example.com/url=http://x/y", Tags::Annotations).unwrap();
        assert!(selector.matches(|_| Some("http://x/y")));
        assert!(Selector::parse("url=http://x/y", Tags::Labels).is_err());
    }
}
