//! A policy's `values`, and the references that they are found by.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use super::glob::Globs;
use crate::document::{Invalid, Node, Problems, did_you_mean, quoted};
use crate::kube::selector::Tags;

/// Whose labels or annotations are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Pod,
    Namespace,
    Owner,
}

/// A place where a value may be found.
#[derive(Debug, PartialEq, Eq)]
pub enum Reference {
    NamespaceName,
    OwnerKind,
    OwnerName,
    Tag(Holder, Tags, String),
}

/// What a `$(...)` stands for.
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

    /// An entry of `values`, or a bare reference.
    pub(super) fn variable(&self, name: &str) -> Result<Arc<Variable>, Invalid> {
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
            return Err(Invalid(format!(
                "{} is a list, which only a name list can take",
                quoted(name)
            )));
        }
        let hint = did_you_mean(name, sorted(self.variables.keys()));
        Err(Invalid(format!(
            "{} is not in values (a literal \"$(\" is written \"$$(\"){hint}",
            quoted(name)
        )))
    }
}

fn sorted<'n>(names: impl Iterator<Item = &'n String>) -> BTreeSet<&'n str> {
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
        let mut sources = Vec::new();
        for source in node.get("from").items() {
            match Reference::parse(source.text()) {
                Ok(reference) => sources.push(reference),
                Err(why) => problems.push(source.problem(why)),
            }
        }
        let map = node
            .get("map")
            .entries()
            .iter()
            .map(|(from, to)| (from.text().to_owned(), to.text().to_owned()));
        let variable = Self {
            sources,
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
    fn parse(text: &str) -> Result<Self, Invalid> {
        for plain in [Self::NamespaceName, Self::OwnerKind, Self::OwnerName] {
            if plain.to_string() == text {
                return Ok(plain);
            }
        }
        let Some((holder, tags, key)) = Self::parse_tag(text) else {
            return Err(Invalid(format!(
                "{} is not a reference; expected namespace.name, owner.kind, owner.name, \
                 or labels['KEY'] or annotations['KEY'] of pod, namespace or owner",
                quoted(text)
            )));
        };
        tags.check_key(key)?;
        Ok(Self::Tag(holder, tags, key.to_owned()))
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
