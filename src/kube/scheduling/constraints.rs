//! Whether a pod's node selector and required node affinity can be met together, by any node at all.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use super::affinity::{self, REQUIRED_TERMS};
use crate::document::Json;
use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::kube::pod::field::PodField;

pub const HOSTNAME: &str = "kubernetes.io/hostname";

/// What a pod, or a volume, asks of a node's labels and name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeConstraints {
    /// The entries of the `nodeSelector`, by key.
    pub selector: BTreeMap<String, Requirement>,
    /// Any one will do. `None` with no required affinity. A term that is empty or invalid is `None`
    /// too, and matches no node.
    pub terms: Option<Vec<Option<Term>>>,
}

/// One term of a required node affinity.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Term {
    pub labels: Vec<Requirement>,
    pub fields: Vec<Requirement>,
}

/// Why no node can meet some constraints.
#[derive(Clone, Debug)]
pub enum Contradiction {
    /// In the first term. Every other term has one too.
    OnKey(String),
    NoUsableTerm,
}

impl NodeConstraints {
    pub fn of(pod: &Json) -> Self {
        let mut constraints = Self::of_terms(pod.at(&REQUIRED_TERMS));
        for (key, value) in pod.at(PodField::NodeSelector.path()).pairs() {
            constraints.select(key, value);
        }
        constraints
    }

    /// Reads a `nodeSelectorTerms`, which may be null.
    pub fn of_terms(terms: &Json) -> Self {
        let mut constraints = Self::default();
        if !terms.is_null() {
            constraints.terms = Some(terms.items().iter().map(Term::of).collect());
        }
        constraints
    }

    /// Sets an entry of the selector, in place of any other for that key.
    pub fn select(&mut self, key: &str, value: &str) {
        self.selector
            .insert(key.to_owned(), Requirement::equals(key, value));
    }

    /// `None` if there could be a node that meets them.
    pub fn contradiction(&self) -> Option<Contradiction> {
        let mut first = None;
        for term in self.terms.as_ref()?.iter().flatten() {
            let selected = term
                .labels
                .iter()
                .filter_map(|it| self.selector.get(&it.key));
            let key = contradiction(term.labels.iter().chain(selected), Tags::Labels)
                .or_else(|| contradiction(&term.fields, Tags::Labels))?;
            first = first.or(Some(key));
        }
        Some(first.map_or(Contradiction::NoUsableTerm, |key| {
            Contradiction::OnKey(key.to_owned())
        }))
    }

    /// The requirements of the selector and of every term.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let terms = self.terms.iter().flatten().flatten();
        self.selector
            .values()
            .chain(terms.flat_map(|term| &term.labels))
    }

    /// Whether every way to meet them names one node, by its name or its hostname.
    pub fn name_one_node(&self) -> bool {
        let is_single = |need: &Requirement| matches!(&need.operator, Operator::In(values) if values.len() == 1);
        let is_one_host = |need: &Requirement| need.key == HOSTNAME && is_single(need);
        let names_one =
            |term: &Term| term.fields.iter().any(is_single) || term.labels.iter().any(is_one_host);
        let mut terms = self.terms.iter().flatten().flatten().peekable();
        self.selector.contains_key(HOSTNAME) || (terms.peek().is_some() && terms.all(names_one))
    }
}

impl Term {
    fn of(json: &Json) -> Option<Self> {
        if affinity::is_empty(json) {
            return None;
        }
        let part = |name| {
            let items = json.get(name).items().iter();
            let all: Result<_, _> = items.map(Requirement::from_json).collect();
            all.ok()
        };
        Some(Self {
            labels: part("matchExpressions")?,
            fields: part("matchFields")?,
        })
    }
}

/// A key on which no value, nor its absence, meets all of the requirements.
pub fn contradiction<'r>(
    requirements: impl IntoIterator<Item = &'r Requirement>,
    tags: Tags,
) -> Option<&'r str> {
    let mut by_key: BTreeMap<&str, Allowed> = BTreeMap::new();
    for requirement in requirements {
        let allowed = by_key.entry(&requirement.key).or_default();
        allowed.narrow(&requirement.operator);
    }
    let (key, _) = by_key.into_iter().find(|(_, it)| it.is_empty(tags))?;
    Some(key)
}

/// What several requirements leave of one key's values.
#[derive(Default)]
struct Allowed<'r> {
    among: Option<HashSet<&'r str>>,
    barred: HashSet<&'r str>,
    must_exist: bool,
    must_be_absent: bool,
    above: Option<i64>,
    below: Option<i64>,
}

impl<'r> Allowed<'r> {
    fn narrow(&mut self, operator: &'r Operator) {
        match operator {
            Operator::In(values) => {
                let is_left = |value: &&str| self.among.iter().all(|it| it.contains(value));
                self.among = Some(values.iter().map(String::as_str).filter(is_left).collect());
            }
            Operator::NotIn(values) => self.barred.extend(values.iter().map(String::as_str)),
            Operator::Exists => {}
            Operator::DoesNotExist => self.must_be_absent = true,
            Operator::Above(bound) => self.above = self.above.max(Some(*bound)),
            Operator::Below(bound) => self.below = Some(self.below.unwrap_or(*bound).min(*bound)),
        }
        self.must_exist |= !matches!(operator, Operator::NotIn(_) | Operator::DoesNotExist);
    }

    fn is_empty(&self, tags: Tags) -> bool {
        if self.must_be_absent {
            return self.must_exist;
        }
        let least = match tags {
            // A label's value cannot start with a minus sign.
            Tags::Labels => 0,
            Tags::Annotations => i128::from(i64::MIN),
        };
        let lowest = least.max(self.above.map_or(least, |it| i128::from(it) + 1));
        let highest = self.below.map_or(i64::MAX.into(), |it| i128::from(it) - 1);
        let Some(among) = &self.among else {
            // Zeros in front make a number that no list bars.
            return lowest > highest;
        };
        let is_bounded = self.above.is_some() || self.below.is_some();
        let is_within = |value: &str| {
            value
                .parse()
                .is_ok_and(|it| (lowest..=highest).contains(&it))
        };
        let mut left = among.difference(&self.barred);
        !left.any(|value| !is_bounded || is_within(value))
    }
}

impl fmt::Display for Contradiction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnKey(key) => write!(f, "it is contradictory on {}", key.escape_debug()),
            Self::NoUsableTerm => f.write_str("its only terms are empty or invalid"),
        }
    }
}
