//! Text with `$(NAME)` in it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::glob;
use super::value::{InNamespace, Values, Variable};
use crate::document::shape::{Shape, Syntax, any_text};
use crate::document::{Invalid, Node, Problems};

/// Text with variables, and the syntax that the result must have.
pub struct Template {
    parts: Vec<Part>,
    syntax: Syntax,
}

/// A piece of a template.
enum Part {
    Text(String),
    Variable(Arc<Variable>),
}

/// Gives a variable's text, or `None` when an optional one is missing.
pub trait Resolve<E>: Fn(&Variable) -> Result<Option<String>, E> {}
impl<E, F: Fn(&Variable) -> Result<Option<String>, E>> Resolve<E> for F {}

/// Why there is no rendered text.
pub enum RenderError<E> {
    /// The resolver's own failure.
    Unresolved(E),
    /// What came out is not allowed where it would go.
    Invalid(Invalid),
}

/// Stand-ins for a variable at load: text that is wrong with both is wrong with anything.
pub const SAMPLES: [&str; 2] = ["a", "1"];

impl Template {
    pub fn literal(text: &str) -> Self {
        Self {
            parts: vec![Part::Text(text.to_owned())],
            syntax: any_text,
        }
    }

    /// Variables count only where the shape takes a template. Elsewhere the text is literal.
    pub fn of_shape(node: &Node, shape: &Shape, values: &Values, problems: &mut Problems) -> Self {
        let Shape::Template(syntax) = shape else {
            return Self::literal(node.text());
        };
        let template = Self::parse(node.text(), *syntax, values).and_then(|template| {
            template.check_what_is_known()?;
            Ok(template)
        });
        template.unwrap_or_else(|why| {
            problems.push(node.problem(why));
            Self::literal("a")
        })
    }

    fn parse(mut text: &str, syntax: Syntax, values: &Values) -> Result<Self, Invalid> {
        let mut parts = Vec::new();
        let mut literal = String::new();
        while let Some((before, after)) = text.split_once("$(") {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "$("]);
                text = after;
                continue;
            }
            let Some((name, rest)) = after.split_once(')') else {
                let why = "a \"$(\" has no \")\"; a literal one is written \"$$(\"";
                return Err(Invalid(why.to_owned()));
            };
            let variable = values.variable(name.trim())?;
            literal.push_str(before);
            match &variable.default {
                Some(constant) if variable.sources.is_empty() && !variable.is_list => {
                    literal.push_str(constant)
                }
                _ => parts.extend([
                    Part::Text(std::mem::take(&mut literal)),
                    Part::Variable(variable),
                ]),
            }
            text = rest;
        }
        parts.push(Part::Text(literal + text));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Ok(Self { parts, syntax })
    }

    fn check_what_is_known(&self) -> Result<(), Invalid> {
        let [first, second] = SAMPLES.map(|sample| (self.syntax)(&self.filled_with(sample)));
        first.or(second)?;
        if let Some(variable) = self.sole_variable() {
            for result in variable.known_results() {
                (self.syntax)(result)?;
            }
        }
        Ok(())
    }

    /// The text with every variable put in, or `None` if an optional one is missing. What is put in is data:
    /// it is never expanded again.
    pub fn render<E>(
        &self,
        resolve: &impl Resolve<E>,
    ) -> Result<Option<Cow<'_, str>>, RenderError<E>> {
        if let Some(text) = self.as_literal() {
            return Ok(Some(Cow::Borrowed(text)));
        }
        let mut out = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Variable(variable) => {
                    match resolve(variable).map_err(RenderError::Unresolved)? {
                        Some(text) if out.is_empty() => out = text,
                        Some(text) => out.push_str(&text),
                        None => return Ok(None),
                    }
                }
            }
        }
        (self.syntax)(&out).map_err(|why| RenderError::Invalid(why.of(self)))?;
        Ok(Some(Cow::Owned(out)))
    }

    /// For a template that is one variable with `list`: each of its items.
    pub fn render_items<E>(
        &self,
        resolve: &impl Resolve<E>,
    ) -> Result<Vec<String>, RenderError<E>> {
        let mut items = Vec::new();
        for variable in self.variables() {
            let text = resolve(variable)
                .map_err(RenderError::Unresolved)?
                .unwrap_or_default();
            for item in variable.items(&text) {
                (self.syntax)(item).map_err(|why| RenderError::Invalid(why.of(self)))?;
                items.push(item.to_owned());
            }
        }
        Ok(items)
    }

    /// Whether some request could make it render to this text.
    pub fn can_render(&self, text: &str, namespace: InNamespace) -> bool {
        let (prefix, variable, suffix) = match &*self.parts {
            [] | [Part::Text(_)] => return self.as_literal() == Some(text),
            [Part::Variable(variable)] => ("", variable, ""),
            [Part::Text(prefix), Part::Variable(variable)] => (&**prefix, variable, ""),
            [Part::Variable(variable), Part::Text(suffix)] => ("", variable, &**suffix),
            [
                Part::Text(prefix),
                Part::Variable(variable),
                Part::Text(suffix),
            ] => (&**prefix, variable, &**suffix),
            // Nothing says where one variable ends and the next begins.
            _ => return glob::matches(&self.as_glob(namespace), text),
        };
        text.strip_prefix(prefix)
            .and_then(|rest| rest.strip_suffix(suffix))
            .is_some_and(|value| variable.can_be(value, namespace))
    }

    /// With a `*` for each variable that the namespace does not settle.
    fn as_glob(&self, namespace: InNamespace) -> String {
        let mut glob = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => glob += text,
                Part::Variable(variable) => match variable.settled_by(namespace) {
                    Some(result) => glob += &result.unwrap_or_default(),
                    None => glob.push('*'),
                },
            }
        }
        glob
    }

    pub fn as_literal(&self) -> Option<&str> {
        match &*self.parts {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub fn sole_variable(&self) -> Option<&Variable> {
        match &*self.parts {
            [Part::Variable(variable)] => Some(variable),
            _ => None,
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable(variable) => Some(&**variable),
            Part::Text(_) => None,
        })
    }

    /// The text with `filler` for every variable. With `*`, that is a glob for all it can become.
    pub fn filled_with(&self, filler: &str) -> String {
        self.parts
            .iter()
            .map(|part| {
                if let Part::Text(text) = part {
                    text
                } else {
                    filler
                }
            })
            .collect()
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.parts {
            match part {
                Part::Text(text) => write!(f, "{}", text.escape_debug())?,
                Part::Variable(variable) => write!(f, "$({variable})")?,
            }
        }
        Ok(())
    }
}
