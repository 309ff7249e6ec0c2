//! The pieces of a pod spec that a rule can set, with the API server's rules for each.

use std::collections::HashSet;

use crate::document::shape::Shape::{
    self, Constrained, Either, Integer, List, Map, Template, Word,
};
use crate::document::shape::{any_text, optional, record, required};
use crate::document::{Content, Invalid, Json, Node, quoted, require, require_is};
use crate::kube::meta::selector::Requirement;
use crate::kube::meta::syntax;
use crate::kube::pod::accessors::MIRROR_ANNOTATION;
use crate::kube::scheduling::affinity::{PREFERRED, REQUIRED};
use crate::kube::scheduling::toleration::{EFFECTS, Toleration};

pub static KEY: Shape = Template(syntax::label_key);
pub static VALUE: Shape = Template(syntax::label_value);
pub static ANY_TEXT: Shape = Template(any_text);
pub static EFFECT: Shape = Word(&EFFECTS);
pub static CLASS_NAME: Shape = Template(syntax::dns_subdomain);
pub static SCHEDULER_NAME: Shape =
    Template(|name| require(!name.is_empty(), || "a scheduler's name is empty".into()));
pub static LABELS: Shape = Map(&KEY, &VALUE);
pub static ANNOTATIONS: Shape = Constrained(
    &Map(&Template(settable_annotation), &ANY_TEXT),
    deletion_cost,
);

pub static TOLERATIONS: Shape = List(&TOLERATION);
pub static TOLERATION: Shape = Constrained(
    &record!("a toleration":
        optional("key", &Template(key_or_none)),
        optional("operator", &Word(&["Equal", "Exists", "Gt", "Lt", ""])),
        optional("value", &Template(value_or_integer)),
        optional("effect", &EFFECT),
        optional("tolerationSeconds", &Integer(i64::MIN, i64::MAX)),
    ),
    |json| Toleration::of(json).validate(),
);

static ENV_NAME: Shape = Template(syntax::env_name);
pub static ENV: Shape = Either(&[
    &List(&record!("a variable": required("name", &ENV_NAME), optional("value", &ANY_TEXT))),
    &Map(&ENV_NAME, &ANY_TEXT),
]);

pub static GATES: Shape = Constrained(
    &List(&record!("a scheduling gate": required("name", &KEY))),
    |json| distinct(json, "gate", &["name"]),
);

static POSITIVE: Shape = Integer(1, i32::MAX as i64);
static INCLUSION: Shape = Word(&["Honor", "Ignore"]);
pub static SPREAD: Shape = Constrained(
    &List(&Constrained(
        &record!("a spread constraint":
            required("maxSkew", &POSITIVE),
            required("topologyKey", &Template(|key| require(!key.is_empty(), || "a topology key is empty".into()))),
            required("whenUnsatisfiable", &Word(&["DoNotSchedule", "ScheduleAnyway"])),
            optional("labelSelector", &LABEL_SELECTOR),
            optional("matchLabelKeys", &List(&KEY)),
            optional("minDomains", &POSITIVE),
            optional("nodeAffinityPolicy", &INCLUSION),
            optional("nodeTaintsPolicy", &INCLUSION),
        ),
        spread_constraint,
    )),
    |json| {
        distinct(
            json,
            "spread constraint",
            &["topologyKey", "whenUnsatisfiable"],
        )
    },
);

pub static AFFINITY: Shape = record!("affinity":
    optional("nodeAffinity", &NODE_AFFINITY),
    optional("podAffinity", &POD_AFFINITY),
    optional("podAntiAffinity", &POD_AFFINITY),
);

static WEIGHT: Shape = Integer(1, 100);
static NODE_AFFINITY: Shape = record!("node affinity":
    optional(REQUIRED, &record!("a node selector": required("nodeSelectorTerms", &Constrained(&List(&TERM), term_count)))),
    optional(PREFERRED, &List(&record!("a preferred term": required("weight", &WEIGHT), optional("preference", &PREFERENCE)))),
);

static NODE_OPERATOR: Shape = Word(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);

static TERM: Shape = record!("a node selector term":
    optional("matchExpressions", &List(&Constrained(
        &record!("a node requirement":
            required("key", &KEY),
            required("operator", &NODE_OPERATOR),
            optional("values", &List(&VALUE)),
        ),
        requirement,
    ))),
    optional("matchFields", &FIELD_REQUIREMENTS),
);

/// The API server does not hold a preference's values to a label's syntax.
static PREFERENCE: Shape = record!("a preference":
    optional("matchExpressions", &List(&Constrained(
        &record!("a preferred requirement":
            required("key", &KEY),
            required("operator", &NODE_OPERATOR),
            optional("values", &List(&ANY_TEXT)),
        ),
        requirement,
    ))),
    optional("matchFields", &FIELD_REQUIREMENTS),
);

static FIELD_REQUIREMENTS: Shape = List(&Constrained(
    &record!("a field requirement":
        required("key", &Word(&["metadata.name"])),
        required("operator", &Word(&["In", "NotIn"])),
        required("values", &List(&Template(syntax::dns_subdomain))),
    ),
    |json| {
        require(json.get("values").items().len() == 1, || {
            "matchFields takes exactly one value".into()
        })
    },
));

static POD_AFFINITY: Shape = record!("pod affinity":
    optional(REQUIRED, &List(&POD_TERM)),
    optional(PREFERRED, &List(&record!("a weighted term": required("weight", &WEIGHT), required("podAffinityTerm", &POD_TERM)))),
);

static POD_TERM: Shape = Constrained(
    &record!("a pod affinity term":
        required("topologyKey", &KEY),
        optional("labelSelector", &LABEL_SELECTOR),
        optional("namespaceSelector", &LABEL_SELECTOR),
        optional("namespaces", &List(&Template(namespace_name))),
        optional("matchLabelKeys", &List(&KEY)),
        optional("mismatchLabelKeys", &List(&KEY)),
    ),
    label_keys,
);

pub static SET_OPERATOR: Shape = Word(&["In", "NotIn", "Exists", "DoesNotExist"]);
static LABEL_SELECTOR: Shape = record!("a label selector":
    optional("matchLabels", &LABELS),
    optional("matchExpressions", &List(&Constrained(
        &record!("a label requirement":
            required("key", &KEY),
            required("operator", &SET_OPERATOR),
            optional("values", &List(&VALUE)),
        ),
        requirement,
    ))),
);

fn key_or_none(key: &str) -> Result<(), Invalid> {
    if key.is_empty() {
        Ok(())
    } else {
        syntax::label_key(key)
    }
}

fn value_or_integer(value: &str) -> Result<(), Invalid> {
    if value.parse::<i64>().is_ok() {
        Ok(())
    } else {
        syntax::label_value(value)
    }
}

fn namespace_name(name: &str) -> Result<(), Invalid> {
    let what = "a valid namespace name";
    require_is(syntax::is_namespace_name(name), name, what)
}

/// The API server checks these against the rest of the pod, so setting one could make the pod invalid.
fn settable_annotation(key: &str) -> Result<(), Invalid> {
    const CHECKED: [&str; 5] = [
        MIRROR_ANNOTATION,
        "scheduler.alpha.kubernetes.io/tolerations",
        "seccomp.security.alpha.kubernetes.io/pod",
        "container.seccomp.security.alpha.kubernetes.io/",
        "container.apparmor.security.beta.kubernetes.io/",
    ];
    syntax::annotation_key(key)?;
    let is_checked = CHECKED
        .iter()
        .any(|checked| key == *checked || (checked.ends_with('/') && key.starts_with(checked)));
    require(!is_checked, || {
        format!(
            "{} has a meaning to the API server, and a rule cannot set it",
            quoted(key)
        )
    })
}

fn deletion_cost(annotations: &Json) -> Result<(), Invalid> {
    const KEY: &str = "controller.kubernetes.io/pod-deletion-cost";
    let Some(cost) = annotations.get(KEY).as_str() else {
        return Ok(());
    };
    let is_valid = cost
        .parse::<i32>()
        .is_ok_and(|number| number.to_string() == cost);
    require(is_valid, || {
        format!("{KEY} must be an integer, not {}", quoted(cost))
    })
}

/// Refuses two items that agree in all of `fields`.
fn distinct(list: &Json, what: &str, fields: &[&str]) -> Result<(), Invalid> {
    let mut seen = HashSet::new();
    for item in list.items() {
        let parts: Vec<&str> = fields.iter().map(|field| item.text(field)).collect();
        let identity = parts.join(" ");
        require(seen.insert(identity.clone()), || {
            format!("duplicate {what} {}", quoted(&identity))
        })?;
    }
    Ok(())
}

fn requirement(json: &Json) -> Result<(), Invalid> {
    Requirement::from_json(json).map(drop)
}

fn term_count(terms: &Json) -> Result<(), Invalid> {
    let limit = crate::kube::scheduling::affinity::MAX_TERMS;
    require((1..=limit).contains(&terms.items().len()), || {
        format!("nodeSelectorTerms needs 1 to {limit} terms")
    })
}

fn spread_constraint(json: &Json) -> Result<(), Invalid> {
    require(
        json.get("minDomains").is_null() || json.text("whenUnsatisfiable") == "DoNotSchedule",
        || "minDomains needs whenUnsatisfiable: DoNotSchedule".to_owned(),
    )?;
    label_keys(json)
}

/// The API server folds these keys into the selector, and refuses a key to match that is then there twice.
fn label_keys(json: &Json) -> Result<(), Invalid> {
    let selector = json.get("labelSelector");
    let expressions = selector
        .get("matchExpressions")
        .items()
        .iter()
        .map(|expression| expression.text("key"));
    let mut seen: HashSet<&str> = selector
        .get("matchLabels")
        .pairs()
        .map(|(key, _)| key)
        .chain(expressions)
        .collect();
    let [matched, mismatched] =
        ["matchLabelKeys", "mismatchLabelKeys"].map(|field| json.get(field));
    let has_keys = !matched.items().is_empty() || !mismatched.items().is_empty();
    require(!has_keys || !selector.is_null(), || {
        "matchLabelKeys needs a labelSelector; {} will do".to_owned()
    })?;
    seen.extend(mismatched.strings());
    for key in matched.strings() {
        require(seen.insert(key), || {
            format!(
                "{} is both a label key to match and in the selector",
                quoted(key)
            )
        })?;
    }
    Ok(())
}

/// In a pod, a field that is null is one that is left out. So it is in the pieces that a rule sets.
pub fn drop_nulls(node: &mut Node, is_in_pod: bool) {
    const PIECES: [&str; 4] = [
        "tolerations",
        "affinity",
        "topologySpreadConstraints",
        "env",
    ];
    match &mut node.content {
        Content::List(items) => {
            for item in items {
                drop_nulls(item, is_in_pod);
            }
        }
        Content::Map(entries) => {
            entries.retain(|(_, value)| !(is_in_pod && value.is_null()));
            for (key, value) in entries {
                // In a map of texts, null is more likely a slip than the empty text.
                let is_map_of_texts = value.is_map() && matches!(key.text(), "env" | "matchLabels");
                if !is_map_of_texts {
                    drop_nulls(value, is_in_pod || PIECES.contains(&key.text()));
                }
            }
        }
        Content::Null | Content::Scalar(..) => {}
    }
}
