//! A document on a terminal.

use super::document::{Block, Document};
use super::terminal::{Report, Style};
use crate::cli::output::CommandError;

pub fn print(document: &Document) -> Result<(), CommandError> {
    let mut report = Report::new();
    report.line(Style::Bold, &document.verdict);
    for block in &document.blocks {
        match block {
            Block::Note(note) => report.wrapped(Style::Dim, note),
            Block::List(heading, lines) => report.section(heading, lines),
            Block::Entries(_, entries) if !entries.is_empty() => {
                report.line(Style::Plain, "");
                for entry in entries {
                    for (subject, result) in &entry.subjects {
                        report.wrapped(
                            if entry.is_trouble {
                                Style::Red
                            } else {
                                Style::Bold
                            },
                            &format!("{subject}: {result}"),
                        );
                        report.flush_if_long()?;
                    }
                    for line in &entry.lines {
                        report.wrapped(Style::of_change(line), &format!("  {line}"));
                    }
                }
            }
            Block::Table(heading, rows) if rows.len() > 1 => {
                report.heading(heading);
                report.table(rows);
            }
            Block::Entries(..) | Block::Table(..) | Block::Bars(..) | Block::Map(..) => {}
        }
    }
    report.finish()
}
