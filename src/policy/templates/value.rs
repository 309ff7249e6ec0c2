//! A policy's `values`, and the references that they are found by.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use super::glob::Globs;
use crate::document::{Invalid, Node, Problems, did_you_mean, quoted, require_is};
use crate::kube::meta::metadata::Meta;
use crate::kube::meta::selector::Tags;

named! {
    /// Whose labels or annotations are meant.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum MetadataSource {
        Pod = "pod",
        Namespace = "namespace",
        Owner = "owner",
    }
}

/// A place where a value may be found.
#[derive(Debug, PartialEq, Eq)]
pub enum Reference {
    NamespaceName,
    OwnerKind,
    OwnerName,
    Tag(MetadataSource, Tags, String),
}

/// What a `$(...)` stands for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// The first that is present counts.
    pub sources: Vec<Reference>,
    pub map: Vec<(String, String)>,
    pub default: Option<String>,
    pub optional: bool,
    /// Whether the text is comma-separated.
    pub is_list: bool,
    /// The only results that are allowed.
    pub choices: Option<Globs>,
}

/// Which requests are meant, when asking what a value could be.
#[derive(Clone, Copy)]
pub enum InNamespace<'n> {
    Any,
    /// Its name, and its metadata if it exists.
    This(&'n str, Option<&'n Meta>),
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
        for (name, list) in node.entries().iter().filter(|(_, value)| value.is_list()) {
            let items = list.items().iter().map(|item| item.text().to_owned());
            values.lists.insert(name.text().to_owned(), items.collect());
        }
        for (name, value) in node.entries().iter().filter(|(_, value)| !value.is_list()) {
            let variable = Variable::compile(value, &values, problems);
            values
                .variables
                .insert(name.text().to_owned(), Arc::new(variable));
        }
        values
    }

    /// A name list that is the same for every request.
    pub fn globs(&self, node: &Node, problems: &mut Problems) -> Globs {
        let except = node.find("except");
        let (globs, variables) = self.names(except.unwrap_or(node), problems);
        if !variables.is_empty() {
            problems.push(node.problem("this list cannot take a value from the cluster"));
        }
        if except.is_some() {
            Globs::except(globs)
        } else {
            globs
        }
    }

    /// What is written in a name list, with each `$(NAME)` of a fixed list replaced; and its variables.
    pub fn names(&self, node: &Node, problems: &mut Problems) -> (Globs, Vec<Arc<Variable>>) {
        let mut patterns = Vec::new();
        let mut variables = Vec::new();
        for item in node.items() {
            let name = item
                .text()
                .strip_prefix("$(")
                .and_then(|rest| rest.strip_suffix(')'));
            let name = name.unwrap_or_default();
            if !item.text().contains("$(") {
                patterns.push(item.text());
            } else if let Some(list) = self.lists.get(name) {
                patterns.extend(list.iter().map(String::as_str));
            } else if let Some(variable) = self.variables.get(name).filter(|it| it.is_list) {
                variables.push(Arc::clone(variable));
            } else {
                let hint = if self.variables.contains_key(name) {
                    "; give it \"list: true\"".to_owned()
                } else {
                    did_you_mean(name, sorted(self.lists.keys()))
                };
                problems.push(
                    item.problem(format!("{} is not a list in values{hint}", item.describe())),
                );
            }
        }
        (Globs::new(patterns), variables)
    }

    /// An entry of `values`, or a bare reference.
    pub fn variable(&self, name: &str) -> Result<Arc<Variable>, Invalid> {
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
    fn compile(node: &Node, values: &Values, problems: &mut Problems) -> Self {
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
            is_list: node.get("list").flag().unwrap_or(false),
            choices: node
                .find("oneOf")
                .map(|names| values.globs(names, problems)),
        };
        for result in variable.known_results() {
            if let Err(why) = variable.allow(result) {
                problems.push(node.problem(why));
            }
        }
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

    /// The results that are written in the policy itself. Of a list, their items.
    pub fn known_results(&self) -> impl Iterator<Item = &str> {
        let results = self.map.iter().map(|(_, to)| to).chain(&self.default);
        results.flat_map(|result| self.items(result))
    }

    /// The parts of a list, or else the text itself.
    pub fn items<'t>(&self, text: &'t str) -> Vec<&'t str> {
        if !self.is_list {
            return vec![text];
        }
        text.split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .collect()
    }

    /// What it stands for, given the text that was found. A list with no items is missing.
    pub fn result(&self, found: Option<&str>) -> Result<Option<String>, Invalid> {
        if !self.is_list {
            let Some(result) = found.map(|it| self.mapped(it)).or(self.default.as_deref()) else {
                return Ok(None);
            };
            return self.allow(result).map(|()| Some(result.to_owned()));
        }
        let results = match found {
            Some(found) => Vec::from_iter(self.items(found).into_iter().map(|it| self.mapped(it))),
            None => Vec::from_iter(self.default.as_deref()),
        };
        let mut items = Vec::new();
        let mut seen = BTreeSet::new();
        for item in results.into_iter().flat_map(|result| self.items(result)) {
            self.allow(item)?;
            if seen.insert(item) {
                items.push(item);
            }
        }
        Ok((!items.is_empty()).then(|| items.join(",")))
    }

    /// Whether some request could make it stand for this text.
    pub fn can_be(&self, text: &str, namespace: InNamespace) -> bool {
        let items = self.items(text);
        if let Some(result) = self.settled_by(namespace) {
            let own = result.as_deref().map_or(Vec::new(), |it| self.items(it));
            return items.iter().all(|item| own.contains(item));
        }
        if self.sources.is_empty() {
            let known: Vec<&str> = self.known_results().collect();
            return items.iter().all(|item| known.contains(item));
        }
        items.iter().all(|item| self.allow(item).is_ok())
    }

    /// Its result, if the namespace alone settles that. The inner `None` is a result that is missing or refused.
    pub fn settled_by(&self, namespace: InNamespace) -> Option<Option<String>> {
        let InNamespace::This(name, meta) = namespace else {
            return None;
        };
        let mut found = None;
        for source in &self.sources {
            found = match source {
                Reference::NamespaceName => Some(name),
                Reference::Tag(MetadataSource::Namespace, tags, key) => {
                    meta.and_then(|it| it.tag(*tags, key))
                }
                Reference::Tag(MetadataSource::Pod | MetadataSource::Owner, ..)
                | Reference::OwnerKind
                | Reference::OwnerName => return None,
            };
            if found.is_some() {
                break;
            }
        }
        Some(self.result(found).unwrap_or_default())
    }

    fn allow(&self, result: &str) -> Result<(), Invalid> {
        match &self.choices {
            Some(all) => require_is(all.matches(result), result, format_args!("one of {all}")),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<String> = self.sources.iter().map(Reference::to_string).collect();
        f.write_str(&sources.join(" or "))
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

    fn parse_tag(text: &str) -> Option<(MetadataSource, Tags, &str)> {
        let (holder, rest) = text.split_once('.')?;
        let (tags, key) = rest.strip_suffix(']')?.split_once('[')?;
        let unquoted = |quote| key.strip_prefix(quote)?.strip_suffix(quote);
        Some((
            MetadataSource::ALL
                .into_iter()
                .find(|it| it.name() == holder)?,
            Tags::ALL.into_iter().find(|it| it.name() == tags)?,
            unquoted('"').or(unquoted('\''))?,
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
                write!(f, "{}.{}['{key}']", holder.name(), tags.name())
            }
        }
    }
}
