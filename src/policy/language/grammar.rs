//! The frame of a policy file: everything but its conditions and actions.

use super::keyword::{NAMES, TEXTS};
use super::then::THEN;
use super::when::{CLAUSE, LABEL_SELECTOR};
use crate::document::shape::Shape::{self, Either, Flag, Integer, List, Map, Text, Word};
use crate::document::shape::{TEXT, optional, record, required};
use crate::document::{Invalid, require_is};

pub const API_VERSION: &str = "podberth/v1";

pub static POLICY: Shape = record!("a policy":
    required("apiVersion", &Word(&[API_VERSION])),
    required("kind", &Word(&["Policy"])),
    optional("name", &Text(name)),
    optional("scope", &record!("scope":
        optional("excludeNamespaces", &NAMES),
        optional("namespaceSelector", &LABEL_SELECTOR),
        optional("skipRunLevel", &Integer(0, 1)),
    )),
    optional("values", &Map(&Text(value_name), &Either(&[&TEXT, &List(&TEXT), &VALUE]))),
    optional("defaultTolerationSeconds", &Integer(0, i64::MAX)),
    optional("rules", &List(&RULE)),
);

static VALUE: Shape = record!("a value":
    optional("from", &TEXTS),
    optional("map", &Map(&TEXT, &TEXT)),
    optional("default", &TEXT),
    optional("optional", &Flag),
    optional("list", &Flag),
    optional("oneOf", &NAMES),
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

static CLAUSES: Shape = Either(&[&CLAUSE, &List(&CLAUSE)]);

/// Names go into log lines, metric labels and audit annotations, where they are joined by `/` and `,`.
pub fn name(text: &str) -> Result<(), Invalid> {
    let is_valid = (1..=100).contains(&text.chars().count())
        && !text.contains(|c: char| c.is_control() || "/,".contains(c));
    let what = "a valid name: 1 to 100 characters on one line, with no / or ,";
    require_is(is_valid, text, what)
}

fn value_name(text: &str) -> Result<(), Invalid> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let what = "a valid name for a value: letters, digits, - and _";
    require_is(!text.is_empty() && text.chars().all(is_allowed), text, what)
}
