//! The words of `then`, and the action that each compiles to.

use super::keyword::{self, Keyword, NAMES, Operand, fields, keyword};
use super::pod_grammar as pod;
use crate::document::shape::Shape::{self, Either, Flag, Integer, List, Template, Text, Word};
use crate::document::shape::{optional, record, required};
use crate::document::{Invalid, Node, Problems, require_is};
use crate::keptn::{Generation, KeptnSettings};
use crate::kube::meta::selector::Tags::{Annotations, Labels};
use crate::kube::meta::syntax;
use crate::kube::pod::field::ScalarField::{self, PriorityClass, RuntimeClass, Scheduler};
use crate::policy::action::{Action, Dedicate, InTree, OnConflict, Remove, Then, TolerationRange};
use crate::policy::split;
use crate::policy::templates::glob::Globs;
use crate::policy::templates::value::Values;

/// Tolerations from one range. Each is stored with the pod and tried on every tainted node.
const MAX_RANGE: i64 = 1000;

const IN_TREE_PLUGINS: [&str; 3] = [
    "PodNodeSelector",
    "PodTolerationRestriction",
    "ExtendedResourceToleration",
];

pub static THEN: Shape = record!("then" => fields(&KEYWORDS));

static KEYWORDS: [Keyword<Action>; 22] = [
    keyword("remove", &REMOVE, remove),
    keyword("dedicate", &DEDICATE, dedicate),
    keyword("inTree", &Either(&[&Flag, &IN_TREE]), in_tree),
    keyword("tolerations", &pod::TOLERATIONS, |list| {
        Some(Action::Tolerations(list.fragment()))
    }),
    keyword("tolerationRange", &RANGE, toleration_range),
    keyword("nodeSelector", &pod::LABELS, |map| {
        Some(Action::NodeSelector(map.fragment()))
    }),
    keyword("labels", &pod::LABELS, |map| {
        Some(Action::Tags(Labels, map.fragment()))
    }),
    keyword("annotations", &pod::ANNOTATIONS, |map| {
        Some(Action::Tags(Annotations, map.fragment()))
    }),
    keyword("env", &pod::ENV, |env| Some(Action::Env(env.fragment()))),
    keyword("affinity", &pod::AFFINITY, |map| {
        Some(Action::Affinity(map.fragment()))
    }),
    keyword("topologySpreadConstraints", &pod::SPREAD, |list| {
        Some(Action::Spread(list.fragment()))
    }),
    keyword("schedulingGates", &pod::GATES, |list| {
        Some(Action::Gates(list.fragment()))
    }),
    keyword("schedulerName", &pod::SCHEDULER_NAME, |name| {
        scalar(Scheduler, name)
    }),
    keyword("priorityClassName", &pod::CLASS_NAME, |name| {
        scalar(PriorityClass, name)
    }),
    keyword("runtimeClassName", &pod::CLASS_NAME, |name| {
        scalar(RuntimeClass, name)
    }),
    keyword("split", &split::SPLIT, |list| {
        Some(Action::Split(split::compile(list)))
    }),
    setting("onConflict", &Word(&["keep", "override", "deny"])),
    setting("treatAsUnset", &NAMES),
    setting("narrowPinned", &Flag),
    keyword("keptn", &KEPTN, keptn),
    keyword("warn", &pod::ANY_TEXT, |text| {
        Some(Action::Warn(text.template()))
    }),
    keyword("deny", &pod::ANY_TEXT, |text| {
        Some(Action::Deny(text.template()))
    }),
];

static RANGE: Shape = record!("a toleration range":
    required("key", &pod::KEY),
    optional("effect", &pod::EFFECT),
    required("from", &Integer(0, i64::MAX)),
    required("downTo", &Template(integer)),
    optional("min", &Integer(0, i64::MAX - MAX_RANGE)),
);

static DEDICATE: Shape = record!("dedicate":
    required("key", &Text(syntax::label_key)),
    required("value", &pod::VALUE),
    optional("effect", &pod::EFFECT),
    optional("exemptNamespaces", &NAMES),
    optional("confine", &Flag),
    optional("guardAntiAffinity", &Flag),
);

static REMOVE: Shape =
    record!("remove": optional("nodeSelector", &NAMES), optional("tolerations", &NAMES));

static IN_TREE: Shape = record!("inTree":
    optional("plugins", &List(&Word(&IN_TREE_PLUGINS))),
    optional("allowBuiltInTolerations", &Flag),
    optional("nodeSelectorAnnotation", &Text(syntax::annotation_key)),
);

static KEPTN: Shape = record!("keptn":
    optional("generation", &Word(&["v1", "v1alpha2"])),
    optional("apiVersion", &Text(keptn_version)),
);

/// A word that is no action, and applies to those beside it.
const fn setting(name: &'static str, shape: &'static Shape) -> Keyword<Action> {
    keyword(name, shape, |_| None)
}

pub fn compile(node: &Node, values: &Values, problems: &mut Problems) -> Then {
    Then {
        actions: in_order(keyword::compile_all(&KEYWORDS, node, values, problems)),
        on_conflict: match node.get("onConflict").text() {
            "override" => OnConflict::Override,
            "deny" => OnConflict::Deny,
            _ => OnConflict::Keep,
        },
        treat_as_unset: values.globs(node.get("treatAsUnset"), problems),
        narrow_pinned: node.get("narrowPinned").flag().unwrap_or(false),
    }
}

/// As written, except that an action waits for those that could change its result. So the order of
/// the keys decides only the order of a list's items.
fn in_order(mut waiting: Vec<Action>) -> Vec<Action> {
    let mut ordered = Vec::new();
    while let Some(index) = waiting
        .iter()
        .position(|it| !waiting.iter().any(|other| waits_for(it, other)))
    {
        ordered.push(waiting.remove(index));
    }
    ordered
}

fn waits_for(action: &Action, other: &Action) -> bool {
    let constrains = |action: &Action| match action {
        Action::Dedicate(_) => Some(0),
        Action::InTree(_) => Some(1),
        Action::NodeSelector(_) => Some(2),
        Action::Affinity(_) => Some(3),
        Action::Remove(_)
        | Action::Tolerations(_)
        | Action::TolerationRange(_)
        | Action::Tags(..)
        | Action::Env(_)
        | Action::Spread(_)
        | Action::Gates(_)
        | Action::Scalar(..)
        | Action::Split(_)
        | Action::Keptn(_)
        | Action::Warn(_)
        | Action::Deny(_) => None,
    };
    match (action, other) {
        (Action::Remove(_), _) => false,
        (_, Action::Remove(_))
        | (Action::Deny(_), Action::Warn(_))
        | (Action::Keptn(_), Action::Tags(..) | Action::Scalar(..)) => true,
        (Action::Warn(_) | Action::Deny(_), _) => other.role().edits(),
        _ => constrains(other).is_some() && constrains(other) < constrains(action),
    }
}

fn scalar(field: ScalarField, name: &mut Operand) -> Option<Action> {
    Some(Action::Scalar(field, name.template()))
}

fn toleration_range(operand: &mut Operand) -> Option<Action> {
    let node = operand.node;
    let range = TolerationRange {
        key: operand.part("key").template(),
        down_to: operand.part("downTo").template(),
        effect: node.get("effect").text().to_owned(),
        from: node.get("from").integer()?,
        min: node.get("min").integer().unwrap_or(0),
    };
    let literal = range
        .down_to
        .as_literal()
        .and_then(|text| text.parse().ok());
    let lowest: i64 = literal.unwrap_or(range.min);
    if lowest < range.min {
        let why = format!("downTo is below min, which is {}", range.min);
        operand.problems.push(node.problem(why));
    } else if range.from.saturating_sub(lowest) >= MAX_RANGE {
        let why = format!(
            "a range gives at most {MAX_RANGE} tolerations; lower \"from\" or raise \"min\""
        );
        operand.problems.push(node.problem(why));
    }
    Some(Action::TolerationRange(range))
}

fn remove(operand: &mut Operand) -> Option<Action> {
    Some(Action::Remove(Remove {
        node_selector: operand.part("nodeSelector").names(),
        tolerations: operand.part("tolerations").names(),
    }))
}

fn dedicate(operand: &mut Operand) -> Option<Action> {
    let node = operand.node;
    Some(Action::Dedicate(Dedicate {
        key: node.get("key").text().to_owned(),
        value: operand.part("value").template(),
        effect: node.get("effect").text().to_owned(),
        exempt: match node.find("exemptNamespaces") {
            Some(_) => operand.part("exemptNamespaces").globs(),
            None => Globs::new(["kube-system"]),
        },
        confines: node.get("confine").flag().unwrap_or(true),
        guards_anti_affinity: node.get("guardAntiAffinity").flag().unwrap_or(false),
    }))
}

fn in_tree(operand: &mut Operand) -> Option<Action> {
    let node = operand.node;
    if node.flag() == Some(false) {
        return None;
    }
    let is_on = |plugin| match node.find("plugins") {
        Some(list) => list.items().iter().any(|item| item.text() == plugin),
        None => true,
    };
    let [node_selector, toleration_restriction, extended_resources] = IN_TREE_PLUGINS.map(is_on);
    let annotation = node.find("nodeSelectorAnnotation").map(Node::text);
    Some(Action::InTree(InTree {
        node_selector,
        selector_annotation: annotation
            .unwrap_or("scheduler.alpha.kubernetes.io/node-selector")
            .to_owned(),
        toleration_restriction,
        extended_resources,
        allow_built_in: node.get("allowBuiltInTolerations").flag().unwrap_or(false),
    }))
}

fn keptn(operand: &mut Operand) -> Option<Action> {
    let (generation, own_version) = match operand.node.get("generation").text() {
        "v1alpha2" => (Generation::V1Alpha2, "v1alpha2"),
        _ => (Generation::V1, "v1"),
    };
    let given = operand.node.find("apiVersion").map(Node::text);
    let version = without_keptn_group(given.unwrap_or(own_version));
    Some(Action::Keptn(KeptnSettings {
        generation,
        api_version: format!("lifecycle.keptn.sh/{version}"),
    }))
}

fn without_keptn_group(text: &str) -> &str {
    text.strip_prefix("lifecycle.keptn.sh/").unwrap_or(text)
}

fn keptn_version(text: &str) -> Result<(), Invalid> {
    let version = without_keptn_group(text);
    let is_valid = version.starts_with('v') && syntax::is_namespace_name(version);
    let what = "a version of lifecycle.keptn.sh, such as v1 or v1beta1";
    require_is(is_valid, text, what)
}

fn integer(text: &str) -> Result<(), Invalid> {
    require_is(text.parse::<i64>().is_ok(), text, "an integer")
}
