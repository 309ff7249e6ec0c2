//! What `when` and `unless` can ask.

use std::cmp::Ordering;
use std::fmt;

use super::glob::Globs;
use super::grammar;
use super::template::{Holder, Values};
use crate::document::shape::{Shape, TEXT};
use crate::document::{Json, Node, Problems};
use crate::kube::quantity::Quantity;
use crate::kube::resources::Measure;
use crate::kube::selector::{Selector, Tags};
use crate::kube::toleration::Taint;

/// All of its tests must hold.
#[derive(Default)]
pub struct Clause {
    pub tests: Vec<Test>,
}

pub enum Test {
    /// Some name of this kind is in the list.
    Names(Names, Globs),
    Tags(Holder, Tags, Selector),
    HasNodeName(bool),
    HasAffinity(bool),
    /// A list of taints, any of which the pod tolerates.
    Tolerates(Json<'static>),
    Resource(ResourceTest),
    OwnerKinds(Globs),
    /// A key in the list is added, changed or removed.
    Changes(Tags, Globs),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    Namespace,
    Pod,
    Images,
    ServiceAccount,
    Scheduler,
    PriorityClass,
    RuntimeClass,
    VolumeTypes,
    TolerationKeys,
    User,
    Groups,
    Operation,
    Resource,
}

const NAME_LISTS: [(&str, &str, Names); 13] = [
    ("namespace", "names", Names::Namespace),
    ("pod", "names", Names::Pod),
    ("pod", "images", Names::Images),
    ("pod", "serviceAccounts", Names::ServiceAccount),
    ("pod", "schedulerNames", Names::Scheduler),
    ("pod", "priorityClassNames", Names::PriorityClass),
    ("pod", "runtimeClassNames", Names::RuntimeClass),
    ("pod", "volumeTypes", Names::VolumeTypes),
    ("pod", "tolerationKeys", Names::TolerationKeys),
    ("request", "users", Names::User),
    ("request", "groups", Names::Groups),
    ("request", "operations", Names::Operation),
    ("request", "resources", Names::Resource),
];

pub struct ResourceTest {
    /// A name or a glob. Any one resource that it matches may meet the bounds.
    pub pattern: String,
    pub measure: Measure,
    pub bounds: Vec<(&'static Comparison, Quantity)>,
}

pub struct Comparison {
    name: &'static str,
    pub accepts: fn(Ordering) -> bool,
}

static COMPARISONS: [Comparison; 5] = [
    Comparison {
        name: "equals",
        accepts: Ordering::is_eq,
    },
    Comparison {
        name: "above",
        accepts: Ordering::is_gt,
    },
    Comparison {
        name: "atLeast",
        accepts: Ordering::is_ge,
    },
    Comparison {
        name: "below",
        accepts: Ordering::is_lt,
    },
    Comparison {
        name: "atMost",
        accepts: Ordering::is_le,
    },
];

impl Clause {
    pub fn compile(node: &Node, values: &Values, problems: &mut Problems) -> Self {
        let mut tests = Vec::new();
        for (section, fields) in node.entries() {
            for (field, value) in fields.entries() {
                tests.extend(Test::compile(
                    section.text(),
                    field.text(),
                    value,
                    values,
                    problems,
                ));
            }
        }
        Self { tests }
    }

    /// The list that it holds names of this kind to, if it has one.
    pub fn names(&self, kind: Names) -> Option<&Globs> {
        self.tests.iter().find_map(|test| match test {
            Test::Names(names, globs) if *names == kind => Some(globs),
            _ => None,
        })
    }
}

impl Test {
    fn compile(
        section: &str,
        field: &str,
        node: &Node,
        values: &Values,
        problems: &mut Problems,
    ) -> Option<Self> {
        if let Some((.., names)) = NAME_LISTS
            .iter()
            .find(|list| (list.0, list.1) == (section, field))
        {
            return Some(Self::Names(*names, values.globs(node, problems)));
        }
        let holder = [Holder::Pod, Holder::Namespace, Holder::Owner]
            .into_iter()
            .find(|holder| holder.name() == section);
        let tags = if field.ends_with("abels") {
            Tags::Labels
        } else {
            Tags::Annotations
        };
        Some(match (section, field) {
            ("resources", pattern) => {
                Self::Resource(ResourceTest::compile(pattern, node, problems))
            }
            ("request", _) => Self::Changes(tags, values.globs(node, problems)),
            (_, "kinds") => Self::OwnerKinds(values.globs(node, problems)),
            (_, "hasNodeName") => Self::HasNodeName(node.flag()?),
            (_, "hasAffinity") => Self::HasAffinity(node.flag()?),
            (_, "tolerates") => Self::Tolerates(grammar::TAINTS.convert(node)),
            _ => Self::Tags(holder?, tags, compile_selector(node, tags, problems)),
        })
    }
}

pub fn compile_selector(node: &Node, tags: Tags, problems: &mut Problems) -> Selector {
    /// Every scalar of a selector is text, however it is spelt.
    static ALL_TEXT: Shape = Shape::Either(&[
        &TEXT,
        &Shape::List(&ALL_TEXT),
        &Shape::Map {
            key: &TEXT,
            value: &ALL_TEXT,
        },
    ]);
    let selector = match node.is_map() {
        true => Selector::from_json(&ALL_TEXT.convert(node)),
        false => Selector::parse(node.text(), tags),
    };
    selector
        .map_err(|why| problems.push(node.problem(why)))
        .unwrap_or_default()
}

impl ResourceTest {
    fn compile(pattern: &str, node: &Node, problems: &mut Problems) -> Self {
        let bound = |comparison: &'static Comparison| {
            Some((
                comparison,
                Quantity::parse(node.find(comparison.name)?.text()).ok()?,
            ))
        };
        let bounds: Vec<_> = COMPARISONS.iter().filter_map(bound).collect();
        if bounds.is_empty() {
            problems.push(
                node.problem("a resource condition needs equals, above, atLeast, below or atMost"),
            );
        }
        let measure = if node.get("of").text() == "largestContainer" {
            Measure::LargestContainer
        } else {
            Measure::Pod
        };
        Self {
            pattern: pattern.to_owned(),
            measure,
            bounds,
        }
    }

    pub fn accepts(&self, amount: Quantity) -> bool {
        self.bounds
            .iter()
            .all(|(comparison, bound)| (comparison.accepts)(amount.cmp(bound)))
    }
}

/// Close to how a policy spells it.
impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Names(names, globs) => {
                let mut list = NAME_LISTS.iter().filter(|list| list.2 == *names);
                list.try_for_each(|(section, field, _)| write!(f, "{section}.{field} {globs}"))
            }
            Self::Tags(holder, tags, selector) => {
                write!(f, "{}.{} {selector}", holder.name(), tags.field())
            }
            Self::HasNodeName(wanted) => write!(f, "pod.hasNodeName {wanted}"),
            Self::HasAffinity(wanted) => write!(f, "pod.hasAffinity {wanted}"),
            Self::Tolerates(taints) => {
                let taints: Vec<String> = taints
                    .items()
                    .iter()
                    .map(|taint| Taint::of(taint).to_string())
                    .collect();
                write!(f, "pod.tolerates [{}]", taints.join(", "))
            }
            Self::Resource(test) => {
                write!(f, "resources.{}", test.pattern.escape_debug())?;
                test.bounds.iter().try_for_each(|(comparison, bound)| {
                    write!(f, " {} {bound}", comparison.name)
                })?;
                f.write_str(if test.measure == Measure::Pod {
                    ""
                } else {
                    " of largestContainer"
                })
            }
            Self::OwnerKinds(globs) => write!(f, "owner.kinds {globs}"),
            Self::Changes(Tags::Labels, globs) => write!(f, "request.changesLabels {globs}"),
            Self::Changes(Tags::Annotations, globs) => {
                write!(f, "request.changesAnnotations {globs}")
            }
        }
    }
}
