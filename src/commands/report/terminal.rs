//! Reports for people: aligned columns, and colour where there is a terminal to show it.

use std::io::{self, IsTerminal};

use crate::cli::output::{CommandError, one_line, print};

/// A text style. Each has the number of its ANSI escape code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

const FLUSH_BYTES: usize = 64 << 10;

/// No line of a report is longer, unless it is for a program or a diff.
const WIDTH: usize = 120;
/// A table's last column is wrapped, but not to less than this.
const MIN_LAST_COLUMN: usize = 52;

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

    /// What does not fit goes on, further in, on the next lines.
    pub fn wrapped(&mut self, style: Style, text: &str) {
        let indent = text.len() - text.trim_start_matches(' ').len();
        self.wrap(style, text, (indent + 4).min(WIDTH - MIN_LAST_COLUMN));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        let text = one_line(text.trim_end());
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
        self.wrapped(Style::Bold, text);
    }

    /// Warnings under a heading. With none, it writes nothing.
    pub fn section(&mut self, heading: &str, lines: &[String]) {
        if !lines.is_empty() {
            self.heading(heading);
        }
        for line in lines {
            self.wrapped(Style::Yellow, &format!("  {line}"));
        }
    }

    /// A line of a diff.
    pub fn change(&mut self, indent: usize, line: &str) {
        self.line(Style::of_change(line), &format!("{:indent$}{line}", ""));
    }

    /// A cell that is too wide for its column gets a line to itself.
    pub fn table(&mut self, rows: &[(Style, Vec<String>)]) {
        let widths = column_widths(rows);
        for (style, cells) in rows {
            let mut line = String::new();
            let mut start = 0;
            for (position, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                if line.chars().count() > start && !cell.is_empty() {
                    self.wrapped(*style, &std::mem::take(&mut line));
                }
                line = format!("{line:start$}  {cell}");
                if position + 1 < cells.len() {
                    start += width + 2;
                }
            }
            self.wrap(*style, &line, start.min(WIDTH - MIN_LAST_COLUMN) + 2);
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

    fn wrap(&mut self, style: Style, text: &str, indent: usize) {
        let mut rest = one_line(text.trim_end());
        // One column is kept spare for the escape that a line's new start may need.
        while let Some((limit, _)) = rest
            .char_indices()
            .nth(WIDTH - usize::from(rest.contains("::")))
        {
            let (fits, _) = rest.split_at(limit);
            let space = fits
                .rfind(' ')
                .filter(|space| fits.split_at(*space).0.trim_end().len() > indent);
            let (line, more) = rest.split_at(space.unwrap_or(limit));
            self.line(style, line);
            rest = format!("{:indent$}{}", "", more.trim_start());
        }
        self.line(style, &rest);
    }
}

impl Style {
    /// For a line of a diff, by its first character.
    pub fn of_change(line: &str) -> Self {
        match line.chars().next() {
            Some('+') => Self::Green,
            Some('-') => Self::Red,
            Some('@') => Self::Dim,
            _ => Self::Plain,
        }
    }
}

/// The widest columns are narrowed until the table fits.
fn column_widths(rows: &[(Style, Vec<String>)]) -> Vec<usize> {
    let mut widths = Vec::new();
    for (_, cells) in rows {
        widths.resize(widths.len().max(cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.chars().count().min(WIDTH).max(*width);
        }
    }
    if let Some((last, others)) = widths.split_last_mut() {
        let room = WIDTH - MIN_LAST_COLUMN.min(*last) - 2;
        while others.iter().map(|width| width + 2).sum::<usize>() > room
            && let Some(widest @ 1..) = others.iter_mut().max()
        {
            *widest -= 1;
        }
    }
    widths
}
