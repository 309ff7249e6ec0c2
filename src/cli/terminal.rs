//! Reports for people: aligned columns, and colour where there is a terminal to show it.

use std::io::{self, IsTerminal};

use super::error::CommandError;
use super::output::{print, printable};

/// With the terminal's number for each.
#[derive(Clone, Copy)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

const FLUSH_BYTES: usize = 64 << 10;

/// One long cell must not push every row's later cells out of sight.
const MAX_COLUMN: usize = 200;

/// Text that is on its way to stdout.
pub struct Report {
    text: String,
    has_colour: bool,
    has_begun: bool,
}

impl Report {
    pub fn new() -> Self {
        let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self {
            text: String::new(),
            has_begun: false,
            has_colour: io::stdout().is_terminal() && !is_unwanted,
        }
    }

    pub fn line(&mut self, style: Style, text: &str) {
        let text = printable(text.trim_end());
        self.has_begun = true;
        self.text += &match style {
            Style::Plain => format!("{text}\n"),
            _ if self.has_colour => format!("\x1b[{}m{text}\x1b[0m\n", style as u8),
            _ => format!("{text}\n"),
        };
    }

    pub fn heading(&mut self, text: &str) {
        if self.has_begun {
            self.text.push('\n');
        }
        self.line(Style::Bold, text);
    }

    /// A line of a diff, coloured by its first character.
    pub fn change(&mut self, indent: usize, line: &str) {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            Some('@') => Style::Dim,
            _ => Style::Plain,
        };
        self.line(style, &format!("{:indent$}{line}", ""));
    }

    pub fn table(&mut self, rows: &[(Style, Vec<String>)]) {
        let mut widths = Vec::new();
        for (_, cells) in rows {
            widths.resize(widths.len().max(cells.len()), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.chars().count().min(MAX_COLUMN).max(*width);
            }
        }
        for (style, cells) in rows {
            let cells = cells.iter().zip(&widths);
            let line: String = cells
                .map(|(cell, width)| format!("  {cell:width$}"))
                .collect();
            self.line(*style, &line);
        }
    }

    /// Keeps a long report from piling up in memory.
    pub fn flush_if_long(&mut self) -> Result<(), CommandError> {
        if self.text.len() < FLUSH_BYTES {
            Ok(())
        } else {
            print(&std::mem::take(&mut self.text))
        }
    }

    pub fn finish(self) -> Result<(), CommandError> {
        print(&self.text)
    }
}
