//! One canonical form for the pieces of a pod that mean the same.

use crate::document::{Json, to_json};

/// A text that is equal for two tolerations, terms, expressions or spread constraints exactly when
/// they differ only in order, in fields that are left empty, in `operator: Equal`, or in which of its
/// two forms a label selector takes.
pub fn canonical(json: &Json) -> String {
    match json {
        Json::Array(items) => as_set(items.iter().map(canonical).collect()),
        Json::Object(entries) => {
            let mut fields = Vec::new();
            let mut requirements = Vec::new();
            for (key, value) in entries {
                match &**key {
                    "matchExpressions" => requirements.extend(value.items().iter().map(canonical)),
                    "matchLabels" => requirements.extend(value.pairs().map(as_expression)),
                    _ if is_default(key, value) => {}
                    _ => fields.push(field(key, &canonical(value))),
                }
            }
            if !requirements.is_empty() {
                fields.push(field("matchExpressions", &as_set(requirements)));
            }
            fields.sort_unstable();
            format!("{{{}}}", fields.join(","))
        }
        Json::Null | Json::Bool(_) | Json::Number(_) | Json::String(_) => to_json(json, 64),
    }
}

/// `{}` is no default: as a selector it matches everything, and an absent one nothing.
fn is_default(key: &str, value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Array(items) => items.is_empty(),
        Json::String(text) => text.is_empty() || (key == "operator" && text == "Equal"),
        Json::Bool(_) | Json::Number(_) | Json::Object(_) => false,
    }
}

fn as_expression((key, value): (&str, &str)) -> String {
    let mut expression = Json::texts([("key", key), ("operator", "In")]);
    expression.set("values", Json::array([value]));
    canonical(&expression)
}

fn as_set(mut items: Vec<String>) -> String {
    items.sort_unstable();
    items.dedup();
    format!("[{}]", items.join(","))
}

fn field(key: &str, value: &str) -> String {
    to_json(key, key.len() + value.len() + 3) + ":" + value
}
