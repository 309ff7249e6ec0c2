//! A test case's `expect`: whether a result meets it, and the one that a result would meet.

use std::collections::BTreeSet;

use super::case::CaseResult;
use crate::document::{Content, Json, Node};
use crate::kube::admission::patch::Segment;
use crate::kube::pod::accessors::CONTAINER_LISTS;
use crate::preview::diff;

/// Why the case fails, a line each. Empty if it passes.
pub fn failures(expect: &Node, result: &CaseResult) -> Vec<String> {
    let is_blank =
        |(key, value): &(Node, Node)| key.text() == "fields" && value.entries().is_empty();
    if expect.entries().iter().all(is_blank) {
        let advice = "it expects nothing; write an \"expect\", or record one with --update";
        return vec![advice.to_owned()];
    }
    if let Some(why) = wrong_verdict(expect.get("denied"), result) {
        return vec![why];
    }
    let mut expected = Json::Null;
    let mut actual = Json::Null;
    for (name, wanted, found) in comparisons(expect, result) {
        if wanted != found {
            expected.set(name, wanted);
            actual.set(name, found);
        }
    }
    let mut lines = diff::unified(&expected, &actual);
    lines.retain(|line| !line.starts_with("@@"));
    if !lines.is_empty() {
        lines.insert(0, "(- expected, + actual)".to_owned());
    }
    lines
}

fn wrong_verdict(denied: &Node, result: &CaseResult) -> Option<String> {
    let expects_denial = denied.flag().unwrap_or(denied.is_scalar());
    let Some((_, why)) = &result.admitted.denial else {
        return expects_denial.then(|| "expected a denial, but it was allowed".to_owned());
    };
    if !expects_denial {
        return Some(format!("expected it to be allowed, but: {why}"));
    }
    if denied.flag().is_none() && !why.contains(denied.text()) {
        return Some(format!(
            "expected a denial with {}, but got: {why}",
            denied.describe()
        ));
    }
    None
}

/// Each thing that is expected: its name, what is wanted and what was found.
fn comparisons<'e>(
    expect: &'e Node,
    result: &CaseResult,
) -> Vec<(&'e str, Json<'static>, Json<'static>)> {
    let mut all = Vec::new();
    for (name, wanted) in expect.get("fields").entries() {
        let found = field(&result.placed, name.text());
        all.push((name.text(), typed_like(wanted, found), found.clone()));
    }
    if let Some(unchanged) = expect.get("unchanged").flag() {
        all.push((
            "unchanged",
            unchanged.into(),
            result.admitted.patch.is_empty().into(),
        ));
    }
    if let Some(nodes) = expect.find("nodes") {
        let names: BTreeSet<_> = nodes
            .items()
            .iter()
            .map(|name| name.text().to_owned())
            .collect();
        let found = match &result.nodes {
            Some(nodes) => Json::array(nodes.clone()),
            None => "(no Node is in objects)".into(),
        };
        all.push(("nodes", Json::array(names), found));
    }
    if let Some(counts) = expect.find("split") {
        all.push(("split", counts.to_json(), result.split.clone()));
    }
    if let Some(parts) = expect.find("warnings") {
        let warnings = &result.admitted.warnings;
        let mut wanted = BTreeSet::new();
        for part in parts.items().iter().map(Node::text) {
            let whole = warnings.iter().find(|warning| warning.contains(part));
            wanted.insert(whole.map_or(part, String::as_str).to_owned());
        }
        let found: BTreeSet<_> = warnings.iter().cloned().collect();
        all.push(("warnings", Json::array(wanted), Json::array(found)));
    }
    all
}

/// An `expect` that the result meets: the fields that `old` names, and those that the policy changes.
pub fn recorded(old: &Node, result: &CaseResult) -> Json<'static> {
    let admitted = &result.admitted;
    if let Some((_, why)) = &admitted.denial {
        return Json::object([("denied", why.clone().into())]);
    }
    let mut fields = Json::Null;
    for (name, _) in old.get("fields").entries() {
        fields.set(
            name.text().to_owned(),
            field(&result.placed, name.text()).clone(),
        );
    }
    for operation in &admitted.patch {
        let name = match &*operation.path {
            [_, Segment::Key(list), Segment::Index(index), ..]
                if CONTAINER_LISTS.contains(&&**list) =>
            {
                format!("{list}.{index}.env")
            }
            [_, Segment::Key(name), ..] => name.to_string(),
            _ => continue,
        };
        let value = field(&result.placed, &name);
        if !value.is_null() {
            fields.set(name, value.clone());
        }
    }
    let mut expect = Json::Object(Vec::new());
    if !fields.is_null() {
        expect.set("fields", fields);
    }
    if admitted.patch.is_empty() {
        expect.set("unchanged", true.into());
    }
    if !result.split.entries().is_empty() {
        expect.set("split", result.split.clone());
    }
    if !admitted.warnings.is_empty() {
        expect.set("warnings", Json::array(admitted.warnings.clone()));
    }
    if let Some(nodes) = &result.nodes {
        expect.set("nodes", Json::array(nodes.clone()));
    }
    expect
}

/// `name` is a path with dots, from the pod's spec unless it starts with `spec`, `metadata`, `labels` or `annotations`.
fn field<'p>(pod: &'p Json<'static>, name: &str) -> &'p Json<'static> {
    let root = match name.split('.').next() {
        Some("spec" | "metadata") => pod,
        Some("labels" | "annotations") => pod.get("metadata"),
        _ => pod.get("spec"),
    };
    descend(root, name)
}

/// A key may have dots of its own, as in `labels.example.com/pool`.
fn descend<'p>(parent: &'p Json<'static>, path: &str) -> &'p Json<'static> {
    let step = |key: &str| {
        key.parse()
            .ok()
            .and_then(|index: usize| parent.items().get(index))
            .unwrap_or(parent.get(key))
    };
    match path.split_once('.') {
        Some((key, rest)) if step(path).is_null() => descend(step(key), rest),
        _ => step(path),
    }
}

/// `wanted`, with an unquoted `1` or `true` taken as text where the pod has text.
fn typed_like(wanted: &Node, found: &Json) -> Json<'static> {
    match &wanted.content {
        Content::Scalar(text, _) if found.as_str().is_some() => text.clone().into(),
        Content::List(items) => Json::array(
            items
                .iter()
                .enumerate()
                .map(|(i, item)| typed_like(item, found.items().get(i).unwrap_or(&Json::Null))),
        ),
        Content::Map(entries) => Json::object(entries.iter().map(|(key, value)| {
            (
                key.text().to_owned(),
                typed_like(value, found.get(key.text())),
            )
        })),
        _ => wanted.to_json(),
    }
}
