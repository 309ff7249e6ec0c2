//! A place in a file.

/// Both count from 1, as editors do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => Self {
                line: self.line + text.matches('\n').count(),
                column: last.chars().count() + 1,
            },
            None => Self {
                line: self.line,
                column: self.column + text.chars().count(),
            },
        }
    }

    /// This position in a part of a file, as a position in the file where that part begins at `start`.
    pub fn within(self, start: Self) -> Self {
        let column = if self.line == 1 {
            start.column + self.column - 1
        } else {
            self.column
        };
        Self {
            line: start.line + self.line - 1,
            column,
        }
    }
}
