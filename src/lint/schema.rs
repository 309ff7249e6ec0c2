//! The policy language as a JSON Schema for editors, made from the grammar that the loader checks against.

use std::collections::BTreeMap;

use crate::document::Json;
use crate::document::shape::{Record, Shape};
use crate::policy::language::grammar::POLICY;

type Definitions = BTreeMap<String, Json<'static>>;

pub fn policy() -> Json<'static> {
    let mut definitions = Definitions::new();
    let root = of(&POLICY, &mut definitions);
    Json::object([
        ("$schema", "http://json-schema.org/draft-07/schema#".into()),
        ("title", "podberth policy".into()),
        ("allOf", Json::array([root])),
        ("definitions", Json::object(definitions)),
    ])
}

fn of(shape: &Shape, definitions: &mut Definitions) -> Json<'static> {
    let typed = |name: &'static str, rest: Vec<(&'static str, Json<'static>)>| {
        Json::object([("type", name.into())].into_iter().chain(rest))
    };
    match shape {
        Shape::Any => true.into(),
        // An unquoted `1.10` or `true` is taken as the text that it is written with.
        Shape::Text(_) | Shape::Template(_) => {
            Json::object([("type", Json::array(["string", "number", "boolean"]))])
        }
        Shape::Word(words) => Json::object([("enum", Json::array(words.iter().copied()))]),
        Shape::Integer(min, max) => {
            let bounds = [("minimum", *min), ("maximum", *max)]
                .into_iter()
                .filter(|(_, bound)| i32::try_from(*bound).is_ok());
            typed(
                "integer",
                bounds.map(|(name, bound)| (name, bound.into())).collect(),
            )
        }
        Shape::Flag => typed("boolean", Vec::new()),
        Shape::List(item) => typed("array", vec![("items", of(item, definitions))]),
        Shape::Map(_, value) => typed(
            "object",
            vec![("additionalProperties", of(value, definitions))],
        ),
        Shape::Either(choices) => Json::object([(
            "anyOf",
            Json::array(choices.iter().map(|choice| of(choice, definitions))),
        )]),
        Shape::Constrained(inner, _) => of(inner, definitions),
        Shape::Record(record) => {
            let name = record
                .name
                .trim_start_matches("an ")
                .trim_start_matches("a ")
                .replace(' ', "-");
            // The place is taken first, since a rule holds rules.
            if !definitions.contains_key(&name) {
                definitions.insert(name.clone(), Json::Null);
                let definition = typed("object", fields(record, definitions));
                definitions.insert(name.clone(), definition);
            }
            Json::object([("$ref", format!("#/definitions/{name}").into())])
        }
    }
}

fn fields(record: &Record, definitions: &mut Definitions) -> Vec<(&'static str, Json<'static>)> {
    vec![
        (
            "properties",
            Json::object(
                record
                    .fields
                    .iter()
                    .map(|field| (field.name, of(field.shape, definitions))),
            ),
        ),
        (
            "required",
            Json::array(
                record
                    .fields
                    .iter()
                    .filter(|field| field.required)
                    .map(|field| field.name),
            ),
        ),
        ("additionalProperties", false.into()),
    ]
}
