//! What `then` can do.

use super::Uses;
use super::fragment::Fragment;
use super::glob::Globs;
use super::grammar::THEN;
use super::template::{Template, Values};
use crate::document::shape::Shape;
use crate::document::{Node, Problems};
use crate::kube::selector::Tags;

/// Tolerations from one range. Each is stored with the pod and tried on every tainted node.
pub const MAX_RANGE: i64 = 1000;

pub const IN_TREE_PLUGINS: [&str; 3] = [
    "PodNodeSelector",
    "PodTolerationRestriction",
    "ExtendedResourceToleration",
];

pub struct Then {
    pub actions: Vec<Action>,
    pub on_conflict: OnConflict,
    pub treat_as_unset: Globs,
    pub narrow_pinned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Keep,
    Override,
    Deny,
}

pub enum Action {
    /// Merges a piece of pod spec into the pod.
    Merge(Field, Fragment),
    TolerationRange(Range),
    Dedicate(Dedicate),
    Deny(Template),
    Warn(Template),
    InTree(InTree),
    Keptn(Keptn),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Tolerations,
    NodeSelector,
    Tags(Tags),
    Env,
    Affinity,
    Spread,
    Gates,
    /// A name in the pod's spec, such as `schedulerName`.
    Scalar(&'static str),
}

pub const SCHEDULER: &str = "schedulerName";
pub const PRIORITY_CLASS: &str = "priorityClassName";
pub const RUNTIME_CLASS: &str = "runtimeClassName";

const FIELDS: [(&str, Field); 11] = [
    ("tolerations", Field::Tolerations),
    ("nodeSelector", Field::NodeSelector),
    ("labels", Field::Tags(Tags::Labels)),
    ("annotations", Field::Tags(Tags::Annotations)),
    ("env", Field::Env),
    ("affinity", Field::Affinity),
    ("topologySpreadConstraints", Field::Spread),
    ("schedulingGates", Field::Gates),
    (SCHEDULER, Field::Scalar(SCHEDULER)),
    (PRIORITY_CLASS, Field::Scalar(PRIORITY_CLASS)),
    (RUNTIME_CLASS, Field::Scalar(RUNTIME_CLASS)),
];

pub struct Range {
    pub key: Template,
    pub effect: String,
    pub from: i64,
    pub down_to: Template,
    pub min: i64,
}

pub struct Dedicate {
    pub key: String,
    pub value: Template,
    /// Of the toleration that owners get. Empty is every effect.
    pub effect: String,
    pub exempt: Globs,
}

pub struct InTree {
    pub node_selector: bool,
    pub toleration_restriction: bool,
    pub extended_resources: bool,
    pub allow_built_in: bool,
}

pub struct Keptn {
    pub generation: String,
    /// With its group.
    pub api_version: String,
}

impl Then {
    pub fn compile(node: &Node, values: &Values, problems: &mut Problems) -> Self {
        let actions = node.entries().iter();
        let actions = actions
            .filter_map(|(name, value)| Action::compile(name.text(), value, values, problems));
        Self {
            actions: actions.collect(),
            on_conflict: match node.get("onConflict").text() {
                "override" => OnConflict::Override,
                "deny" => OnConflict::Deny,
                _ => OnConflict::Keep,
            },
            treat_as_unset: values.globs(node.get("treatAsUnset"), problems),
            narrow_pinned: node.get("narrowPinned").flag().unwrap_or(false),
        }
    }
}

impl Action {
    fn compile(name: &str, node: &Node, values: &Values, problems: &mut Problems) -> Option<Self> {
        let shape = THEN.field(name);
        if let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == name) {
            return Some(Self::Merge(
                *field,
                Fragment::compile(node, shape, values, problems),
            ));
        }
        let mut template = |node: &Node, shape: &Shape| match shape {
            Shape::Template(syntax) => Template::compile(node, *syntax, values, problems),
            _ => Template::literal(node.text()),
        };
        let mut part = |field: &str| template(node.get(field), shape.field(field));
        match name {
            "tolerationRange" => {
                let range = Range {
                    key: part("key"),
                    down_to: part("downTo"),
                    effect: node.get("effect").text().to_owned(),
                    from: node.get("from").integer()?,
                    min: node.get("min").integer().unwrap_or(0),
                };
                problems.extend(range.validate().err().map(|why| node.problem(why)));
                Some(Self::TolerationRange(range))
            }
            "dedicate" => Some(Self::Dedicate(Dedicate {
                key: node.get("key").text().to_owned(),
                value: part("value"),
                effect: node.get("effect").text().to_owned(),
                exempt: match node.find("exemptNamespaces") {
                    Some(names) => values.globs(names, problems),
                    None => Globs::new(["kube-system"]),
                },
            })),
            "deny" => Some(Self::Deny(template(node, shape))),
            "warn" => Some(Self::Warn(template(node, shape))),
            "inTree" if node.flag() != Some(false) => Some(Self::InTree(InTree::compile(node))),
            "keptn" => Some(Self::Keptn(Keptn::compile(node))),
            _ => None,
        }
    }

    pub fn uses(&self) -> Uses {
        Uses {
            edits: !matches!(self, Self::Deny(_) | Self::Warn(_)),
            warns: matches!(self, Self::Warn(_)),
            denies: matches!(self, Self::Deny(_) | Self::InTree(_)),
            dedicates: matches!(self, Self::Dedicate(_)),
            ..Uses::default()
        }
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Merge(_, fragment) => fragment.templates(),
            Self::TolerationRange(range) => vec![&range.key, &range.down_to],
            Self::Dedicate(Dedicate { value: text, .. }) | Self::Deny(text) | Self::Warn(text) => {
                vec![text]
            }
            Self::InTree(_) | Self::Keptn(_) => Vec::new(),
        }
    }
}

impl Field {
    pub fn name(self) -> &'static str {
        FIELDS
            .iter()
            .find(|(_, field)| *field == self)
            .map_or("", |(name, _)| name)
    }
}

impl Range {
    fn validate(&self) -> Result<(), String> {
        let literal = self
            .down_to
            .as_literal()
            .and_then(|text| text.parse::<i64>().ok());
        match literal.unwrap_or(self.min) {
            lowest if lowest < self.min => {
                Err(format!("downTo is below min, which is {}", self.min))
            }
            lowest if self.from - lowest >= MAX_RANGE => Err(format!(
                "a range gives at most {MAX_RANGE} tolerations; lower \"from\" or raise \"min\""
            )),
            _ => Ok(()),
        }
    }
}

impl InTree {
    fn compile(node: &Node) -> Self {
        let is_on = |plugin| {
            node.find("plugins")
                .is_none_or(|list| list.items().iter().any(|item| item.text() == plugin))
        };
        let [node_selector, toleration_restriction, extended_resources] =
            IN_TREE_PLUGINS.map(is_on);
        let allow_built_in = node.get("allowBuiltInTolerations").flag().unwrap_or(false);
        Self {
            node_selector,
            toleration_restriction,
            extended_resources,
            allow_built_in,
        }
    }
}

impl Keptn {
    fn compile(node: &Node) -> Self {
        let generation = node.find("generation").map_or("v1", Node::text);
        let version = node
            .find("apiVersion")
            .and_then(|text| text.text().rsplit('/').next())
            .unwrap_or(generation);
        Self {
            generation: generation.to_owned(),
            api_version: format!("lifecycle.keptn.sh/{version}"),
        }
    }
}
