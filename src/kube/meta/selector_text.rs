//! The string form of a label selector, as kubectl takes it.

use std::iter::Peekable;

use super::selector::{Operator, Requirement, Selector, Tags};
use crate::document::{Invalid, invalid, is_not, quoted};

impl Selector {
    pub fn parse(text: &str, tags: Tags) -> Result<Self, Invalid> {
        let tokens = Tokens(text).peekable();
        let parsed = Parser { tokens, tags }.selector();
        parsed.map_err(|why| why.of(is_not(text, "a selector")))
    }
}

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];

/// The words and symbols of the text that is left.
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

/// Reads requirements with commas between them.
struct Parser<'t> {
    tokens: Peekable<Tokens<'t>>,
    tags: Tags,
}

impl<'t> Parser<'t> {
    fn selector(&mut self) -> Result<Selector, Invalid> {
        let mut requirements = Vec::new();
        while self.tokens.peek().is_some() {
            if !requirements.is_empty() {
                self.expect(",")?;
            }
            requirements.push(self.requirement()?);
        }
        Ok(Selector(requirements))
    }

    fn requirement(&mut self) -> Result<Requirement, Invalid> {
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

    fn operator(&mut self) -> Result<Operator, Invalid> {
        match self.tokens.next_if(|token| *token != ",") {
            None => Ok(Operator::Exists),
            Some("=" | "==") => Ok(Operator::In(vec![self.value()?])),
            Some("!=") => Ok(Operator::NotIn(vec![self.value()?])),
            Some("in") => self.values().map(Operator::In),
            Some("notin") => self.values().map(Operator::NotIn),
            Some(">") => self.bound().map(Operator::Above),
            Some("<") => self.bound().map(Operator::Below),
            Some(other) => invalid(format!(
                "expected =, !=, in, notin, > or <, found {}",
                quoted(other)
            )),
        }
    }

    fn value(&mut self) -> Result<String, Invalid> {
        let value = self.word().unwrap_or_default();
        self.tags.check_value(value).map(|()| value.to_owned())
    }

    fn bound(&mut self) -> Result<i64, Invalid> {
        let value = self.value()?;
        value.parse().map_err(|_| is_not(&value, "an integer"))
    }

    /// A comma with no word beside it stands for the empty value. As in Kubernetes, two may not end the list.
    fn values(&mut self) -> Result<Vec<String>, Invalid> {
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

    fn expect(&mut self, symbol: &str) -> Result<(), Invalid> {
        if self.skip(symbol) {
            Ok(())
        } else {
            Err(self.unexpected(&quoted(symbol)))
        }
    }

    fn unexpected(&mut self, expected: &str) -> Invalid {
        let found = self.tokens.peek().map(|token| quoted(token));
        let found = found.unwrap_or("the end".to_owned());
        Invalid(format!("expected {expected}, found {found}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_kubernetes() {
        let vectors = include_str!("../../../testdata/vectors/selector.jsonl");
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
    fn an_operator_s_name_can_be_a_value() {
        let selector = Selector::parse("a= notin", Tags::Labels).unwrap();
        assert_eq!(selector.0, [Requirement::equals("a", "notin")]);
    }

    #[test]
    fn annotation_values_need_not_be_label_values() {
        let selector = Selector::parse("Example.com/url=http://x/y", Tags::Annotations).unwrap();
        assert!(selector.matches(|_| Some("http://x/y")));
        assert!(Selector::parse("url=http://x/y", Tags::Labels).is_err());
    }
}
