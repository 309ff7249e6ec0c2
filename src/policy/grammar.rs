//! The policy language: every field, and what it may hold.

use super::action::{IN_TREE_PLUGINS, MAX_RANGE};
use super::pod_grammar as pod;
use crate::document::quoted;
use crate::document::shape::Shape::{self, Either, Flag, Integer, List, Map, Template, Text, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::kube::quantity::Quantity;
use crate::kube::syntax::{self, require};

pub const API_VERSION: &str = "podberth/v1";

pub static POLICY: Shape = record!("a policy":
    required("apiVersion", &Word(&[API_VERSION])),
    required("kind", &Word(&["Policy"])),
    optional("name", &Text(name)),
    optional("scope", &record!("scope":
        optional("excludeNamespaces", &NAMES),
        optional("namespaceSelector", &LABEL_SELECTOR),
        optional("skipRunLevel", &Integer { min: 0, max: 1 }),
    )),
    optional("values", &Map { key: &Text(value_name), value: &Either(&[&TEXT, &List(&TEXT), &VALUE]) }),
    optional("rules", &List(&RULE)),
);

static VALUE: Shape = record!("a value":
    optional("from", &NAMES),
    optional("map", &Map { key: &TEXT, value: &TEXT }),
    optional("default", &TEXT),
    optional("optional", &Flag),
);

static RULE: Shape = record!("a rule":
    optional("name", &Text(name)),
    optional("mode", &Word(&["enforce", "audit"])),
    optional("when", &CLAUSES),
    optional("unless", &CLAUSES),
    optional("then", &THEN),
    optional("rules", &List(&RULE)),
    optional("firstOf", &List(&RULE)),
);

static NAMES: Shape = Either(&[&List(&TEXT), &TEXT]);
static CLAUSES: Shape = Either(&[&CLAUSE, &List(&CLAUSE)]);

static CLAUSE: Shape = record!("a condition":
    optional("namespace", &record!("a namespace condition":
        optional("names", &NAMES),
        optional("labels", &LABEL_SELECTOR),
        optional("annotations", &ANNOTATION_SELECTOR),
    )),
    optional("pod", &record!("a pod condition":
        optional("names", &NAMES),
        optional("labels", &LABEL_SELECTOR),
        optional("annotations", &ANNOTATION_SELECTOR),
        optional("images", &NAMES),
        optional("serviceAccounts", &NAMES),
        optional("schedulerNames", &NAMES),
        optional("priorityClassNames", &NAMES),
        optional("runtimeClassNames", &NAMES),
        optional("volumeTypes", &NAMES),
        optional("hasNodeName", &Flag),
        optional("hasAffinity", &Flag),
        optional("tolerationKeys", &NAMES),
        optional("tolerates", &TAINTS),
    )),
    optional("owner", &record!("an owner condition":
        optional("kinds", &NAMES),
        optional("labels", &LABEL_SELECTOR),
        optional("annotations", &ANNOTATION_SELECTOR),
    )),
    optional("resources", &Map { key: &TEXT, value: &record!("a resource condition":
        optional("equals", &QUANTITY),
        optional("above", &QUANTITY),
        optional("atLeast", &QUANTITY),
        optional("below", &QUANTITY),
        optional("atMost", &QUANTITY),
        optional("of", &Word(&["pod", "largestContainer"])),
    ) }),
    optional("request", &record!("a request condition":
        optional("users", &NAMES),
        optional("groups", &NAMES),
        optional("operations", &Either(&[&List(&OPERATION), &OPERATION])),
        optional("resources", &NAMES),
        optional("changesLabels", &NAMES),
        optional("changesAnnotations", &NAMES),
    )),
);

static OPERATION: Shape = Word(&["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]);
static QUANTITY: Shape = Text(quantity);
static LABEL_KEY: Shape = Text(syntax::label_key);
static LABEL_VALUE: Shape = Text(syntax::label_value);
static ANNOTATION_KEY: Shape = Text(syntax::annotation_key);

pub static TAINTS: Shape = List(&record!("a taint":
    required("key", &LABEL_KEY),
    optional("value", &LABEL_VALUE),
    optional("effect", &pod::EFFECT),
));

static LABEL_SELECTOR: Shape = Either(&[
    &TEXT,
    &record!("a selector":
        optional("matchLabels", &Map { key: &LABEL_KEY, value: &LABEL_VALUE }),
        optional("matchExpressions", &List(&record!("a requirement":
            required("key", &LABEL_KEY),
            required("operator", &pod::SET_OPERATOR),
            optional("values", &List(&LABEL_VALUE)),
        ))),
    ),
]);

static ANNOTATION_SELECTOR: Shape = Either(&[
    &TEXT,
    &record!("an annotation selector":
        optional("matchLabels", &Map { key: &ANNOTATION_KEY, value: &TEXT }),
        optional("matchExpressions", &List(&record!("an annotation requirement":
            required("key", &ANNOTATION_KEY),
            required("operator", &pod::SET_OPERATOR),
            optional("values", &List(&TEXT)),
        ))),
    ),
]);

pub static THEN: Shape = record!("then":
    optional("tolerations", &pod::TOLERATIONS),
    optional("tolerationRange", &record!("a toleration range":
        required("key", &pod::KEY),
        optional("effect", &pod::EFFECT),
        required("from", &Integer { min: 0, max: i64::MAX }),
        required("downTo", &Template(integer)),
        optional("min", &Integer { min: 0, max: i64::MAX - MAX_RANGE }),
    )),
    optional("nodeSelector", &pod::LABELS),
    optional("labels", &pod::LABELS),
    optional("annotations", &pod::ANNOTATIONS),
    optional("env", &pod::ENV),
    optional("affinity", &pod::AFFINITY),
    optional("topologySpreadConstraints", &pod::SPREAD),
    optional("schedulingGates", &pod::GATES),
    optional("schedulerName", &pod::SCHEDULER_NAME),
    optional("priorityClassName", &pod::CLASS_NAME),
    optional("runtimeClassName", &pod::CLASS_NAME),
    optional("onConflict", &Word(&["keep", "override", "deny"])),
    optional("treatAsUnset", &NAMES),
    optional("narrowPinned", &Flag),
    optional("dedicate", &record!("dedicate":
        required("key", &LABEL_KEY),
        required("value", &pod::VALUE),
        optional("effect", &pod::EFFECT),
        optional("exemptNamespaces", &NAMES),
    )),
    optional("deny", &pod::ANY_TEXT),
    optional("warn", &pod::ANY_TEXT),
    optional("inTree", &Either(&[&Flag, &record!("inTree":
        optional("plugins", &List(&Word(&IN_TREE_PLUGINS))),
        optional("allowBuiltInTolerations", &Flag),
    )])),
    optional("keptn", &record!("keptn":
        optional("generation", &Word(&["v1", "v1alpha2"])),
        optional("apiVersion", &Text(keptn_version)),
    )),
);

/// Names go into log lines, metric labels and audit annotations, where they are joined by `/` and `,`.
pub fn name(text: &str) -> Result<(), String> {
    let is_valid = (1..=100).contains(&text.chars().count())
        && !text.contains(|c: char| c.is_control() || "/,".contains(c));
    require(is_valid, || {
        format!(
            "{} is not a valid name: 1 to 100 characters on one line, with no / or ,",
            quoted(text)
        )
    })
}

fn value_name(text: &str) -> Result<(), String> {
    let is_valid = !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c));
    require(is_valid, || {
        format!(
            "{} is not a valid name for a value: letters, digits, - and _",
            quoted(text)
        )
    })
}

fn quantity(text: &str) -> Result<(), String> {
    Quantity::parse(text).map(drop)
}

fn integer(text: &str) -> Result<(), String> {
    require(text.parse::<i64>().is_ok(), || {
        format!("{} is not an integer", quoted(text))
    })
}

fn keptn_version(text: &str) -> Result<(), String> {
    let version = text.strip_prefix("lifecycle.keptn.sh/").unwrap_or(text);
    require(
        version.starts_with('v') && syntax::is_namespace_name(version),
        || {
            format!(
                "{} is not a version of lifecycle.keptn.sh, such as v1 or v1beta1",
                quoted(text)
            )
        },
    )
}
