//! Records what happens now as what a file of test cases expects.

use std::fs;
use std::path::Path;

use super::case::Case;
use crate::document::write_yaml::to_yaml;
use crate::document::{self, Json, Node};
use crate::objects::MAX_FILE_BYTES;
use crate::preview::PreviewError;
use crate::system::{files, input};

/// Replaces the lines of each `expect` and leaves the others, comments included. JSON is written anew.
pub fn update(file: &Path, updates: &[(&Case, Json)]) -> Result<(), PreviewError> {
    let old = input::read_text(file, MAX_FILE_BYTES)?;
    let mut wanted = Vec::new();
    for node in document::parse(&old).map_err(|problem| problem.in_file(file.display()))? {
        let mut json = node.to_json();
        if let Some((_, expect)) = updates.iter().find(|(case, _)| case.node.at == node.at) {
            json.set("expect", expect.owned());
        }
        wanted.push(json);
    }
    let new = if old.trim_start().starts_with('{') {
        wanted.iter().map(Json::pretty).collect()
    } else {
        let mut lines: Vec<String> = old.lines().map(str::to_owned).collect();
        for (case, expect) in updates.iter().rev() {
            replace_expect(&mut lines, case, expect);
        }
        let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
        lines.join(newline) + newline
    };
    if !document::parse(&new).is_ok_and(|documents| documents.iter().map(Node::to_json).eq(wanted))
    {
        return Err(PreviewError::Layout(file.to_owned()));
    }
    Ok(replace_file(file, &new).map_err(files::unwritable(file))?)
}

/// Renamed into place, so that a full disk cannot leave half a file.
fn replace_file(file: &Path, content: &str) -> std::io::Result<()> {
    let target = file.canonicalize()?;
    let draft = target.with_extension("podberth-update");
    fs::write(&draft, content)?;
    fs::set_permissions(&draft, target.metadata()?.permissions())?;
    fs::rename(&draft, &target)
}

fn replace_expect(lines: &mut Vec<String>, case: &Case, expect: &Json) {
    let key_line = case
        .node
        .entries()
        .iter()
        .find(|(key, _)| key.text() == "expect")
        .map(|(key, _)| key.at.line);
    let after = key_line.unwrap_or(case.node.at.line).min(lines.len());
    let ends_here = |line: &String| {
        line.starts_with("---")
            || line.starts_with("...")
            || (key_line.is_some() && line.starts_with(char::is_alphabetic))
    };
    let next = lines
        .iter()
        .skip(after)
        .position(ends_here)
        .map_or(lines.len(), |offset| after + offset);
    let is_filler = |line: &&String| line.trim().is_empty() || line.starts_with('#');
    let end = next
        - lines
            .iter()
            .take(next)
            .skip(after)
            .rev()
            .take_while(is_filler)
            .count();
    let text = to_yaml(&Json::object([("expect", expect.clone())]));
    lines.splice(
        key_line.map_or(end, |line| line - 1).min(end)..end,
        text.lines().map(str::to_owned),
    );
}
