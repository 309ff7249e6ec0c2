//! A document as a pull request's comment.

use super::document::{Block, Document, Entry};
use super::terminal::{Report, Style};
use crate::cli::output::CommandError;

/// A comment has a limit on its size. `-o json` has every row.
const MAX_ROWS: usize = 100;

pub fn print(document: &Document) -> Result<(), CommandError> {
    let mut out = vec![format!(
        "### podberth {}\n\n**{}**",
        document.command, document.verdict
    )];
    for block in &document.blocks {
        match block {
            Block::Note(note) => out.push(format!("\n{note}")),
            Block::List(heading, items) if !items.is_empty() => {
                out.push(format!("\n#### {heading}\n"));
                out.extend(
                    items
                        .iter()
                        .take(MAX_ROWS)
                        .map(|item| format!("- {}", code(item))),
                );
            }
            Block::Entries(subject, entries) if !entries.is_empty() => {
                add_entries(&mut out, subject, entries)
            }
            Block::Table(heading, rows) if rows.len() > 1 => {
                out.push(format!("\n#### {heading}\n"));
                for (index, (_, cells)) in rows.iter().enumerate().take(MAX_ROWS) {
                    let cells: Vec<String> = cells.iter().map(|cell| code(cell)).collect();
                    out.push(format!("| {} |", cells.join(" | ")));
                    if index == 0 {
                        out.push(format!("|{}", "---|".repeat(cells.len())));
                    }
                }
            }
            Block::List(..)
            | Block::Entries(..)
            | Block::Table(..)
            | Block::Bars(..)
            | Block::Map(..) => {}
        }
    }
    let mut report = Report::new();
    for line in out.join("\n").lines() {
        report.line(Style::Plain, line);
    }
    report.finish()
}

fn add_entries(out: &mut Vec<String>, heading: &str, entries: &[Entry]) {
    out.push(format!("\n| {heading} | Result | Details |\n|---|---|---|"));
    let rows = || {
        entries
            .iter()
            .flat_map(|entry| entry.subjects.iter().map(move |subject| (subject, entry)))
    };
    for ((subject, result), entry) in rows().take(MAX_ROWS) {
        let details: Vec<String> = entry.lines.iter().map(|line| code(line)).collect();
        let stress = if entry.is_trouble { "**" } else { "" };
        out.push(format!(
            "| {} | {stress}{result}{stress} | {} |",
            code(subject),
            details.join("<br>")
        ));
    }
    if let Some(more @ 1..) = rows().count().checked_sub(MAX_ROWS) {
        out.push(format!("\nAnd {more} more rows."));
    }
}

/// Someone's text must not become markup, a link or a mention.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!(
        "`{}`",
        text.replace('`', "'")
            .replace('|', "\\|")
            .replace('\n', " ")
    )
}
