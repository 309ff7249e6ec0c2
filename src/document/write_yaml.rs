//! A tree as YAML in kubectl's block style.

use super::json::Json;
use super::node::{Content, Scalar};
use super::write_json::{escape_controls, write_json};
use super::yaml_scalar::plain_scalar;

pub fn to_yaml(json: &Json) -> String {
    let mut out = String::new();
    write_value(&mut out, json, 0);
    out
}

/// Writes from the current column, which is `indent` for a block, through the end of the last line.
fn write_value(out: &mut String, json: &Json, indent: usize) {
    let start_line = |out: &mut String, index: usize| {
        out.push_str(&" ".repeat(if index > 0 { indent } else { 0 }))
    };
    match json {
        Json::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, index);
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Json::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                start_line(out, index);
                write_entry(out, key, value, indent);
            }
        }
        Json::String(text) if indent > 0 && suits_a_block(text) => write_block(out, text, indent),
        Json::String(text) => {
            write_text(out, text);
            out.push('\n');
        }
        other => {
            write_json(out, other);
            out.push('\n');
        }
    }
}

fn write_entry(out: &mut String, key: &str, value: &Json, indent: usize) {
    // YAML ends an unmarked key after 1,024 characters.
    let is_long = key.len() > 128;
    out.push_str(if is_long { "? " } else { "" });
    write_text(out, key);
    if is_long {
        out.push('\n');
        out.push_str(&" ".repeat(indent));
    }
    let inner = if value.items().is_empty() {
        indent + 2
    } else {
        indent
    };
    if value.items().is_empty() && value.entries().is_empty() {
        out.push_str(": ");
    } else {
        out.push_str(":\n");
        out.push_str(&" ".repeat(inner));
    }
    write_value(out, value, inner);
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.lines().all(|line| !line.ends_with(' '))
        && text
            .chars()
            .all(|c| c == '\n' || (' '..='~').contains(&c) || c.is_alphanumeric())
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        out.push_str(&" ".repeat(if line.is_empty() { 0 } else { indent }));
        out.push_str(line);
        out.push('\n');
    }
}

fn write_text(out: &mut String, text: &str) {
    // Some readers take 12:30 for a number and 2024-01-01 for a date.
    let may_be_a_time = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains([':', '-']);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || "/$_".contains(c))
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " ./_-:=@$()*+".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !may_be_a_time
        && matches!(
            plain_scalar(text.to_owned()),
            Content::Scalar(_, Scalar::String)
        );
    if is_plain {
        out.push_str(text)
    } else {
        write_json(out, text)
    }
}

impl Json<'_> {
    /// Indented by two spaces, with a final newline.
    pub fn pretty(&self) -> String {
        let json = serde_json::to_string_pretty(self).unwrap_or_default();
        escape_controls(json.into()).into_owned() + "\n"
    }
}
