//! Holds objects to the table in `fields.txt`, so that a newer Kubernetes makes podberth say less and never makes it wrong.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::document::{Json, View};
use crate::kube::meta::kind::Kind;

/// What the table says of one field.
#[derive(Clone, Copy)]
enum Bearing {
    /// With the type of its value, if the table has that too, and whether it is a list of them.
    Judged(Option<&'static str>, bool),
    None,
    NotJudged,
}

/// The fields of each type.
static TYPES: LazyLock<HashMap<&str, HashMap<&str, Bearing>>> = LazyLock::new(|| {
    let mut types: HashMap<_, HashMap<_, _>> = HashMap::new();
    let mut name = "";
    for line in include_str!("fields.txt")
        .lines()
        .filter(|it| !it.starts_with('#'))
    {
        let Some((heading, fields)) = line.split_once(':') else {
            name = line;
            continue;
        };
        for word in fields.split_whitespace() {
            let (field, inner) = word
                .split_once('=')
                .map_or((word, None), |(field, inner)| (field, Some(inner)));
            let bearing = match heading.trim() {
                "judged" => Bearing::Judged(
                    inner.map(|it| it.trim_end_matches("[]")),
                    word.ends_with("[]"),
                ),
                "no bearing" => Bearing::None,
                _ => Bearing::NotJudged,
            };
            types.entry(name).or_default().insert(field, bearing);
        }
    }
    types
});

/// The object's first field that is not judged, worded for `notJudged`.
pub fn unknown(kind: Kind, object: &Json) -> Option<String> {
    let fields = TYPES.get(kind.name())?;
    let mut entries = object
        .entries()
        .iter()
        .filter(|(key, _)| !["apiVersion", "kind", "metadata", "status"].contains(&&**key));
    let path = entries.find_map(|(key, value)| path_in(fields, key, value))?;
    let name = object.get("metadata").text("name");
    Some(match kind {
        Kind::Pod | Kind::Workload(_) => format!("its field {}", path.escape_debug()),
        _ => format!(
            "the field {} of {} {}",
            path.escape_debug(),
            kind.name(),
            name.escape_debug()
        ),
    })
}

/// Keeps the presence of every field of these types that is not judged, and adds nothing else to a view.
pub fn view(types: &[impl AsRef<str>]) -> View {
    let fields = types
        .iter()
        .filter_map(|it| TYPES.get(it.as_ref()))
        .flatten()
        .map(|(name, bearing)| {
            let view = match bearing {
                Bearing::Judged(Some(inner), true) => View::list(view(&[inner])),
                Bearing::Judged(Some(inner), false) => view(&[inner]),
                Bearing::Judged(None, _) | Bearing::None => View::Skipped,
                Bearing::NotJudged => View::Presence,
            };
            (*name, view)
        });
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(name, _)| *name);
    View::noting_others(fields)
}

fn path_in(fields: &HashMap<&str, Bearing>, key: &str, value: &Json) -> Option<String> {
    match fields.get(key) {
        _ if matches!(value, Json::Null | Json::Bool(false)) => None,
        Some(Bearing::Judged(Some(inner), _)) => {
            let fields = TYPES.get(inner)?;
            let mut entries = value.items().iter().chain([value]).flat_map(Json::entries);
            let path = entries.find_map(|(key, value)| path_in(fields, key, value))?;
            Some(format!("{key}.{path}"))
        }
        Some(Bearing::Judged(None, _) | Bearing::None) => None,
        Some(Bearing::NotJudged) | None => Some(key.to_owned()),
    }
}
