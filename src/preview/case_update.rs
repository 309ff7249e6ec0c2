//! Records what happens now as what a file of test cases expects.

use std::path::Path;

use super::cases::Case;
use crate::cluster::objects::MAX_FILE_BYTES;
use crate::document::{self, Json, to_yaml};
use crate::runtime::files;

/// Replaces the lines of each `expect` and leaves the others, comments included. JSON is written anew.
pub fn update(file: &Path, updates: &[(&Case, Json)]) -> Result<(), String> {
    let old = document::decode(&files::read(file, MAX_FILE_BYTES)?)
        .map_err(|problem| problem.in_file(file.display()))?;
    let parse =
        |text: &str| document::parse(text).map_err(|problem| problem.in_file(file.display()));
    let updated = |node: &document::Node| {
        let mut json = node.to_json();
        updates
            .iter()
            .filter(|(case, _)| case.node.at == node.at)
            .for_each(|(_, expect)| json.set("expect", expect.owned()));
        json
    };
    let wanted: Vec<Json> = parse(&old)?.iter().map(updated).collect();
    let mut lines: Vec<String> = old.lines().map(str::to_owned).collect();
    updates
        .iter()
        .rev()
        .for_each(|(case, expect)| replace_expect(&mut lines, case, expect));
    let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let mut new = lines.join(newline) + newline;
    if old.trim_start().starts_with('{') {
        new = wanted.iter().map(Json::pretty).collect();
    }
    if !parse(&new).is_ok_and(|documents| documents.iter().map(document::Node::to_json).eq(wanted))
    {
        return Err(format!(
            "{}: not updated, as its layout would not survive; write each case's keys at the left margin",
            file.display()
        ));
    }
    // Renamed into place, so that a full disk cannot leave half a file.
    let target = file
        .canonicalize()
        .map_err(|error| files::unreadable(file, &error))?;
    let draft = target.with_extension("podberth-update");
    let written = std::fs::write(&draft, new)
        .and_then(|()| std::fs::set_permissions(&draft, target.metadata()?.permissions()))
        .and_then(|()| std::fs::rename(&draft, &target));
    written.map_err(|error| files::unwritable(file, &error))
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
