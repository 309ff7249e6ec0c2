//! Parses the part of CEL that device selectors use. Whatever is outside it is not judged, whether or not it is valid.

use crate::kube::meta::quantity::Quantity;

/// The API server's own limit.
const MAX_BYTES: usize = 10 << 10;
/// Parsing and evaluation both recurse this deep at most.
const MAX_DEPTH: usize = 32;

/// A selector, or a part of one.
#[derive(Debug, PartialEq)]
pub enum Expression {
    Literal(Value),
    Driver,
    Field(Field),
    Has(Field),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    LowerAscii(Box<Self>),
    Binary(Operation, Box<[Self; 2]>),
}

/// `device.attributes[DOMAIN].NAME`, or the same of `capacity`.
#[derive(Debug, PartialEq)]
pub struct Field {
    pub map: &'static str,
    pub domain: String,
    pub name: String,
}

/// A comparison, or a method with one argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    StartsWith,
    EndsWith,
    Contains,
    Matches,
    CompareTo,
    IsGreaterThan,
    IsLessThan,
}

/// What an expression comes to.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Int(i64),
    String(String),
    Quantity(Quantity),
    Version([u64; 3]),
}

/// A longer sign comes before the one that it begins with.
const COMPARISONS: [(&str, Operation); 6] = [
    ("==", Operation::Equal),
    ("!=", Operation::NotEqual),
    ("<=", Operation::LessOrEqual),
    (">=", Operation::GreaterOrEqual),
    ("<", Operation::Less),
    (">", Operation::Greater),
];
const METHODS: [(&str, Operation); 7] = [
    ("startsWith", Operation::StartsWith),
    ("endsWith", Operation::EndsWith),
    ("contains", Operation::Contains),
    ("matches", Operation::Matches),
    ("compareTo", Operation::CompareTo),
    ("isGreaterThan", Operation::IsGreaterThan),
    ("isLessThan", Operation::IsLessThan),
];

/// The text that is still to be read.
struct Parser<'t>(&'t str);

pub fn parse(text: &str) -> Option<Expression> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser(text);
    let expression = parser.any(0)?;
    parser.0.trim_ascii().is_empty().then_some(expression)
}

/// Three numbers. A version with more to it is outside the subset.
pub fn version(text: &str) -> Option<Value> {
    let numbers: Option<Vec<u64>> = text.split('.').map(|it| it.parse().ok()).collect();
    let [major, minor, patch] = numbers?.try_into().ok()?;
    (text == format!("{major}.{minor}.{patch}")).then_some(Value::Version([major, minor, patch]))
}

impl<'t> Parser<'t> {
    fn any(&mut self, depth: usize) -> Option<Expression> {
        let mut parts = vec![self.all(depth)?];
        while self.take("||").is_some() {
            parts.push(self.all(depth)?);
        }
        if parts.len() == 1 {
            parts.pop()
        } else {
            Some(Expression::Any(parts))
        }
    }

    fn all(&mut self, depth: usize) -> Option<Expression> {
        let mut parts = vec![self.comparison(depth)?];
        while self.take("&&").is_some() {
            parts.push(self.comparison(depth)?);
        }
        if parts.len() == 1 {
            parts.pop()
        } else {
            Some(Expression::All(parts))
        }
    }

    fn comparison(&mut self, depth: usize) -> Option<Expression> {
        let left = self.operand(depth)?;
        for (sign, operation) in COMPARISONS {
            if self.take(sign).is_some() {
                return Some(Expression::Binary(
                    operation,
                    Box::new([left, self.operand(depth)?]),
                ));
            }
        }
        Some(left)
    }

    fn operand(&mut self, mut depth: usize) -> Option<Expression> {
        if depth >= MAX_DEPTH {
            return None;
        }
        if self.take("!").is_some() {
            return Some(Expression::Not(Box::new(self.operand(depth + 1)?)));
        }
        let mut target = self.primary(depth)?;
        while self.take(".").is_some() {
            depth += 1;
            let name = self.word();
            self.take("(").filter(|()| depth < MAX_DEPTH)?;
            target = match METHODS.iter().find(|(known, _)| *known == name) {
                Some((_, operation)) => {
                    Expression::Binary(*operation, Box::new([target, self.any(depth)?]))
                }
                None if name == "lowerAscii" => Expression::LowerAscii(Box::new(target)),
                None => return None,
            };
            self.take(")")?;
        }
        Some(target)
    }

    fn primary(&mut self, depth: usize) -> Option<Expression> {
        if self.take("(").is_some() {
            let inner = self.any(depth + 1)?;
            return self.take(")").map(|()| inner);
        }
        if self.0.starts_with(['"', '\'']) {
            return Some(Expression::Literal(Value::String(
                self.string()?.to_owned(),
            )));
        }
        if self.take("-").is_some() {
            return Some(Expression::Literal(Value::Int(
                format!("-{}", self.word()).parse().ok()?,
            )));
        }
        let literal = match self.word() {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "quantity" => Value::Quantity(Quantity::parse(self.string_between("(", ")")?).ok()?),
            "semver" => version(self.string_between("(", ")")?)?,
            "device" => return self.of_device(),
            "has" => {
                self.take("(")?;
                self.take("device")?;
                let Expression::Field(field) = self.of_device()? else {
                    return None;
                };
                return self.take(")").map(|()| Expression::Has(field));
            }
            number => Value::Int(number.parse().ok()?),
        };
        Some(Expression::Literal(literal))
    }

    fn of_device(&mut self) -> Option<Expression> {
        self.take(".")?;
        let map = match self.word() {
            "driver" => return Some(Expression::Driver),
            "attributes" => "attributes",
            "capacity" => "capacity",
            _ => return None,
        };
        let domain = self.string_between("[", "]")?.to_owned();
        let name = match self.take(".") {
            Some(()) => self.word(),
            None => self.string_between("[", "]")?,
        };
        let name = Some(name.to_owned()).filter(|it| !it.is_empty())?;
        Some(Expression::Field(Field { map, domain, name }))
    }

    fn string_between(&mut self, open: &str, close: &str) -> Option<&'t str> {
        self.take(open)?;
        let text = self.string()?;
        self.take(close).map(|()| text)
    }

    /// With no escape in it.
    fn string(&mut self) -> Option<&'t str> {
        let quote = ["\"", "'"].into_iter().find(|it| self.take(it).is_some())?;
        let (text, rest) = self.0.split_once(quote)?;
        self.0 = rest;
        (!text.contains(['\\', '\n'])).then_some(text)
    }

    fn word(&mut self) -> &'t str {
        let text = self.0.trim_ascii_start();
        self.0 = text.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
        text.strip_suffix(self.0).unwrap_or_default()
    }

    fn take(&mut self, sign: &str) -> Option<()> {
        self.0 = self.0.trim_ascii_start();
        self.0 = self.0.strip_prefix(sign)?;
        Some(())
    }
}
