//! Takes a file's documents out of what Kubernetes' tools print around them.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::document::{self, Node, Position, Problem};

/// The documents of a text, with each list replaced by its items, and each ConfigMap by the
/// documents of its files.
///
/// Where some ConfigMap has a file with `marker` in it, the other Kubernetes objects are passed over:
/// the text is then a whole namespace, or a whole install.
pub fn unwrap(text: &str, marker: &str) -> Result<Vec<Node>, Problem> {
    let mut objects = Vec::new();
    for document in document::parse(text)? {
        flatten(document, false, &mut objects);
    }
    let is_marked = |(_, content): &(Node, Node)| content.text().contains(marker);
    let is_wanted = |object: &Node| {
        object.get("data").entries().iter().any(is_marked)
            || object.get("metadata").get("name").text() == POLICY_CONFIG_MAP
    };
    let is_mixed = objects
        .iter()
        .any(|(object, is_config_map)| *is_config_map && is_wanted(object));
    let lines: Vec<&str> = text.lines().collect();
    let mut documents = Vec::new();
    for (object, is_config_map) in objects {
        let is_foreign = object.find("metadata").is_some()
            && !object.get("apiVersion").text().starts_with("podberth/");
        if is_mixed && is_foreign && !(is_config_map && is_wanted(&object)) {
            continue;
        }
        if !is_config_map {
            documents.push(object);
            continue;
        }
        let mut files = Vec::new();
        for (name, content) in object.get("data").entries() {
            files.push((name.text(), embedded(name, content, &lines)?));
        }
        for (name, content) in object.get("binaryData").entries() {
            files.push((name.text(), embedded(name, &decoded(content)?, &[])?));
        }
        files.sort_unstable_by_key(|(name, _)| *name);
        documents.extend(files.into_iter().flat_map(|(_, documents)| documents));
    }
    Ok(documents)
}

/// The name of the ConfigMap in the shipped manifests.
pub const POLICY_CONFIG_MAP: &str = "podberth-policy";

/// Each object comes with whether it is a ConfigMap. The items of a `ConfigMapList` do not say so.
fn flatten(node: Node, is_in_config_maps: bool, objects: &mut Vec<(Node, bool)>) {
    let kind = node.get("kind").text();
    if kind.ends_with("List") && node.find("items").is_some() {
        for item in node.get("items").items() {
            flatten(item.clone(), kind == "ConfigMapList", objects);
        }
    } else {
        let is_config_map = is_in_config_maps || kind == "ConfigMap";
        objects.push((node, is_config_map));
    }
}

/// kubectl puts a file that is not UTF-8 under `binaryData`.
fn decoded(content: &Node) -> Result<Node, Problem> {
    let bytes = STANDARD
        .decode(content.text())
        .map_err(|_| content.problem("not base64"))?;
    let text = document::decode(&bytes).map_err(|problem| content.problem(problem.message))?;
    Ok(Node::string(content.at, text))
}

/// Positions in a block scalar are moved to where they stand in the outer file. Any other string has one.
fn embedded(name: &Node, content: &Node, outer: &[&str]) -> Result<Vec<Node>, Problem> {
    let mut below = outer.iter().skip(name.at.line - 1);
    let is_block = below.next().is_some_and(|line| {
        line.split_once(':')
            .is_some_and(|(_, rest)| rest.trim().starts_with('|'))
    });
    let indent = below
        .find(|line| !line.trim().is_empty())
        .map_or(0, |line| line.len() - line.trim_start().len());
    let moved = |at: Position| {
        if is_block {
            Position {
                line: name.at.line + at.line,
                column: indent + at.column,
            }
        } else {
            content.at
        }
    };
    let mut documents = document::parse(content.text()).map_err(|problem| Problem {
        at: moved(problem.at),
        ..problem
    })?;
    for document in &mut documents {
        document.walk_mut(&mut |node| node.at = moved(node.at));
    }
    Ok(documents)
}
