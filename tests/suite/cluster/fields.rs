//! The table of fields has every field that a real API server publishes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::devices::GATES;
use crate::support::control_plane::{ControlPlane, runs_at_least};
use crate::support::*;

/// By type and field: the type of the field's value, if the table gives one.
type Table<'t> = BTreeMap<&'t str, BTreeMap<&'t str, Option<&'t str>>>;

#[test]
fn the_table_has_every_field_of_the_api() {
    let Some(plane) = runs_at_least(34)
        .then(|| ControlPlane::start_with(&GATES))
        .flatten()
    else {
        return;
    };
    let (source, mut table, mut name) = (read("src/preview/snapshot/fields.txt"), Table::new(), "");
    for line in source.lines().filter(|it| !it.starts_with('#')) {
        let Some((heading, words)) = line.split_once(':') else {
            name = line;
            continue;
        };
        assert!(
            ["judged", "no bearing", "not judged"].contains(&heading.trim()),
            "{line}"
        );
        for mut parts in words.split_whitespace().map(|it| it.split('=')) {
            let earlier = table
                .entry(name)
                .or_default()
                .insert(parts.next().unwrap(), parts.next());
            assert_eq!(earlier, None, "{line}");
        }
    }
    let api: Value =
        serde_json::from_str(&plane.kubectl("get --raw /openapi/v2", "").success()).unwrap();
    let definitions = &api["definitions"];
    let mut seen = BTreeSet::new();
    for (name, definition) in definitions.as_object().unwrap() {
        let kind = name.rsplit('.').next().unwrap();
        if definition["x-kubernetes-group-version-kind"].is_array() && table.contains_key(kind) {
            let mut definition = definition.clone();
            definition["properties"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !["apiVersion", "kind", "metadata", "status"].contains(&&**key));
            walk(kind, &definition, definitions, &table, &mut seen);
        }
    }
    assert_eq!(seen, table.keys().copied().collect());
}

fn walk<'t>(
    name: &str,
    definition: &Value,
    definitions: &Value,
    table: &Table<'t>,
    seen: &mut BTreeSet<&'t str>,
) {
    let (name, fields) = table.get_key_value(name).unwrap();
    seen.insert(name);
    for (field, schema) in definition["properties"].as_object().unwrap() {
        let known = fields
            .get(&**field)
            .unwrap_or_else(|| panic!("{name}.{field} is not in the table"));
        if let Some(inner) = known {
            let is_list = schema["type"] == "array";
            let reference = text(&if is_list { &schema["items"] } else { schema }["$ref"])
                .trim_start_matches("#/definitions/");
            let real = reference.rsplit('.').next().unwrap();
            assert_eq!(*inner, format!("{real}{}", if is_list { "[]" } else { "" }));
            walk(real, &definitions[reference], definitions, table, seen);
        }
    }
}
