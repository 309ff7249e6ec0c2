//! `$(NAME)` in a policy's text, and the `values` that it can name.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::glob::Globs;
use crate::document::shape::Syntax;
use crate::document::{Node, Problem, Problems, did_you_mean, quoted};
use crate::kube::selector::Tags;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Pod,
    Namespace,
    Owner,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reference {
    NamespaceName,
    OwnerKind,
    OwnerName,
    Tag(Holder, Tags, String),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// The first that is present counts.
    pub sources: Vec<Reference>,
    pub map: Vec<(String, String)>,
    pub default: Option<String>,
    pub optional: bool,
}

/// A policy's `values`.
#[derive(Default)]
pub struct Values {
    variables: HashMap<String, Arc<Variable>>,
    lists: HashMap<String, Vec<String>>,
}

pub struct Template {
    parts: Vec<Part>,
    syntax: Syntax,
}

enum Part {
    Text(String),
    Variable(Arc<Variable>),
}

/// Gives a variable's text, or `None` when an optional one is missing.
pub trait Resolve<E>: Fn(&Variable) -> Result<Option<String>, E> {}
impl<E, F: Fn(&Variable) -> Result<Option<String>, E>> Resolve<E> for F {}

impl Values {
    pub fn compile(node: &Node, problems: &mut Problems) -> Self {
        let mut values = Self::default();
        for (name, value) in node.entries() {
            let name = name.text().to_owned();
            if value.is_list() {
                values.lists.insert(
                    name,
                    value
                        .items()
                        .iter()
                        .map(|item| item.text().to_owned())
                        .collect(),
                );
            } else {
                values
                    .variables
                    .insert(name, Arc::new(Variable::compile(value, problems)));
            }
        }
        values
    }

    /// A name list, with each `$(NAME)` item replaced by that list of `values`.
    pub fn globs(&self, node: &Node, problems: &mut Problems) -> Globs {
        let mut patterns = Vec::new();
        for item in node.items() {
            let name = item
                .text()
                .strip_prefix("$(")
                .and_then(|rest| rest.strip_suffix(')'));
            match name.and_then(|name| self.lists.get(name)) {
                Some(list) => patterns.extend(list.iter().map(String::as_str)),
                None if item.text().contains("$(") => {
                    let hint = did_you_mean(name.unwrap_or_default(), sorted(self.lists.keys()));
                    problems.push(
                        item.problem(format!("{} is not a list in values{hint}", item.describe())),
                    );
                }
                None => patterns.push(item.text()),
            }
        }
        Globs::new(patterns)
    }

    fn variable(&self, name: &str) -> Result<Arc<Variable>, String> {
        if let Some(variable) = self.variables.get(name) {
            return Ok(Arc::clone(variable));
        }
        if name.contains('.') {
            return Ok(Arc::new(Variable {
                sources: vec![Reference::parse(name)?],
                ..Variable::default()
            }));
        }
        if self.lists.contains_key(name) {
            return Err(format!(
                "{} is a list, which only a name list can take",
                quoted(name)
            ));
        }
        let hint = did_you_mean(name, sorted(self.variables.keys()));
        Err(format!(
            "{} is not in values (a literal \"$(\" is written \"$$(\"){hint}",
            quoted(name)
        ))
    }
}

fn sorted<'n>(names: impl Iterator<Item = &'n String>) -> std::collections::BTreeSet<&'n str> {
    names.map(String::as_str).collect()
}

impl Variable {
    fn compile(node: &Node, problems: &mut Problems) -> Self {
        if node.is_scalar() {
            return Self {
                default: Some(node.text().to_owned()),
                ..Self::default()
            };
        }
        let sources = node.get("from").items().iter().filter_map(|source| {
            Reference::parse(source.text())
                .map_err(|why| problems.push(source.problem(why)))
                .ok()
        });
        let map = node
            .get("map")
            .entries()
            .iter()
            .map(|(from, to)| (from.text().to_owned(), to.text().to_owned()));
        let variable = Self {
            sources: sources.collect(),
            map: map.collect(),
            default: node
                .find("default")
                .map(|default| default.text().to_owned()),
            optional: node.get("optional").flag().unwrap_or(false),
        };
        if node.get("from").items().is_empty() && variable.default.is_none() {
            problems.push(node.problem("a value needs \"from\" or \"default\""));
        }
        variable
    }

    pub fn mapped<'v>(&'v self, found: &'v str) -> &'v str {
        self.map
            .iter()
            .find(|(from, _)| from == found)
            .map_or(found, |(_, to)| to)
    }

    /// The results that are written in the policy itself.
    pub fn known_results(&self) -> impl Iterator<Item = &str> {
        self.map
            .iter()
            .map(|(_, to)| to)
            .chain(&self.default)
            .map(String::as_str)
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .sources
                .iter()
                .map(Reference::to_string)
                .collect::<Vec<_>>()
                .join(" or "),
        )
    }
}

impl Holder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pod => "pod",
            Self::Namespace => "namespace",
            Self::Owner => "owner",
        }
    }
}

impl Reference {
    fn parse(text: &str) -> Result<Self, String> {
        if let Some(plain) = [Self::NamespaceName, Self::OwnerKind, Self::OwnerName]
            .into_iter()
            .find(|r| r.to_string() == text)
        {
            return Ok(plain);
        }
        let (holder, tags, key) = Self::parse_tag(text).ok_or_else(|| {
            let forms =
                "namespace.name, owner.kind, owner.name, or labels['KEY'] or annotations['KEY']";
            format!(
                "{} is not a reference; expected {forms} of pod, namespace or owner",
                quoted(text)
            )
        })?;
        tags.check_key(key)
            .map(|()| Self::Tag(holder, tags, key.to_owned()))
    }

    fn parse_tag(text: &str) -> Option<(Holder, Tags, &str)> {
        let (holder, rest) = text.split_once('.')?;
        let (tags, key) = rest.strip_suffix(']')?.split_once('[')?;
        Some((
            [Holder::Pod, Holder::Namespace, Holder::Owner]
                .into_iter()
                .find(|known| known.name() == holder)?,
            [Tags::Labels, Tags::Annotations]
                .into_iter()
                .find(|known| known.field() == tags)?,
            ['\'', '"']
                .into_iter()
                .find_map(|quote| key.strip_prefix(quote)?.strip_suffix(quote))?,
        ))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamespaceName => f.write_str("namespace.name"),
            Self::OwnerKind => f.write_str("owner.kind"),
            Self::OwnerName => f.write_str("owner.name"),
            Self::Tag(holder, tags, key) => {
                write!(f, "{}.{}['{key}']", holder.name(), tags.field())
            }
        }
    }
}

/// Stand-ins for a variable at load: text that is wrong with both is wrong with anything.
pub const SAMPLES: [&str; 2] = ["a", "1"];

impl Template {
    pub fn literal(text: &str) -> Self {
        Self {
            parts: vec![Part::Text(text.to_owned())],
            syntax: crate::document::shape::any_text,
        }
    }

    pub fn compile(node: &Node, syntax: Syntax, values: &Values, problems: &mut Problems) -> Self {
        let template = Self::parse(node.text(), syntax, values).and_then(|template| {
            template.check_what_is_known()?;
            Ok(template)
        });
        template.unwrap_or_else(|why| {
            problems.push(Problem::new(node.at, why));
            Self::literal("a")
        })
    }

    fn parse(mut text: &str, syntax: Syntax, values: &Values) -> Result<Self, String> {
        let (mut parts, mut literal) = (Vec::new(), String::new());
        while let Some((before, after)) = text.split_once("$(") {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "$("]);
                text = after;
                continue;
            }
            let (name, rest) = after
                .split_once(')')
                .ok_or("a \"$(\" has no \")\"; a literal one is written \"$$(\"")?;
            let variable = values.variable(name.trim())?;
            literal.push_str(before);
            match &variable.default {
                Some(constant) if variable.sources.is_empty() => literal.push_str(constant),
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

    fn check_what_is_known(&self) -> Result<(), String> {
        let [first, second] = SAMPLES.map(|sample| (self.syntax)(&self.filled_with(sample)));
        first.or(second)?;
        self.sole_variable()
            .into_iter()
            .flat_map(Variable::known_results)
            .try_for_each(self.syntax)
    }

    /// The text with every variable put in, or `None` if an optional one is missing. What is put in is data:
    /// it is never expanded again.
    pub fn render<E: From<String>>(
        &self,
        resolve: &impl Resolve<E>,
    ) -> Result<Option<Cow<'_, str>>, E> {
        if let Some(text) = self.as_literal() {
            return Ok(Some(Cow::Borrowed(text)));
        }
        let mut out = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Variable(variable) => match resolve(variable)? {
                    Some(text) if out.is_empty() => out = text,
                    Some(text) => out.push_str(&text),
                    None => return Ok(None),
                },
            }
        }
        (self.syntax)(&out).map_err(|why| format!("{self}: {why}"))?;
        Ok(Some(Cow::Owned(out)))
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
        self.parts.iter().try_for_each(|part| match part {
            Part::Text(text) => write!(f, "{}", text.escape_debug()),
            Part::Variable(variable) => write!(f, "$({variable})"),
        })
    }
}
