//! What is wrong with a file, and where.

use std::fmt;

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
        let (column, last) = match text.rsplit_once('\n') {
            Some((_, last)) => (1, last),
            None => (self.column, text),
        };
        Self {
            line: self.line + text.matches('\n').count(),
            column: column + last.chars().count(),
        }
    }
}

/// Why a value is not allowed, in words for whoever wrote it. The caller adds where it stood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(pub String);

pub fn require(holds: bool, why_not: impl FnOnce() -> String) -> Result<(), Invalid> {
    if holds { Ok(()) } else { invalid(why_not()) }
}

pub fn invalid<T>(why: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid(why.into()))
}

/// Fails with `"TEXT" is not WHAT`.
pub fn require_is(holds: bool, text: &str, what: impl fmt::Display) -> Result<(), Invalid> {
    if holds {
        Ok(())
    } else {
        Err(is_not(text, what))
    }
}

pub fn is_not(text: &str, what: impl fmt::Display) -> Invalid {
    Invalid(format!("{} is not {what}", quoted(text)))
}

impl Invalid {
    /// Puts the name of what the value belongs to in front of the message.
    pub fn of(self, holder: impl fmt::Display) -> Self {
        Self(format!("{holder}: {self}"))
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What is wrong at one place of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub at: Position,
    pub message: String,
}

/// A problem and its file. It displays as `file:line:column: message`, which editors can jump to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileProblem {
    file: String,
    problem: Problem,
}

impl Problem {
    pub fn new(at: Position, message: impl fmt::Display) -> Self {
        Self {
            at,
            message: message.to_string(),
        }
    }

    pub fn in_file(self, file: impl fmt::Display) -> FileProblem {
        FileProblem {
            file: file.to_string(),
            problem: self,
        }
    }
}

impl fmt::Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { at, message } = &self.problem;
        // Errors are printed a problem to a line, and a name in one may have a newline.
        let line = format!("{}:{}:{}: {message}", self.file, at.line, at.column);
        f.write_str(&line.replace('\n', "\\n"))
    }
}

/// A reader reports everything it finds, so that one run shows all there is to fix.
pub type Problems = Vec<Problem>;

/// Someone's text inside a message: quoted, escaped, and cut to a readable length.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{:?}...", text.get(..end).unwrap_or_default()),
        None => format!("{text:?}"),
    }
}

/// The end of a message about an unknown `word`: its likely meaning, or else all the choices.
pub fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let distance = |choice: &str| edit_distance(&word, &choice.to_lowercase());
    match choices.iter().map(|it| (distance(it), it)).min() {
        Some((distance, choice)) if distance <= (word.len() / 2).clamp(1, 3) => {
            format!("; did you mean \"{choice}\"?")
        }
        Some(_) => format!("; expected one of: {}", choices.join(", ")),
        None => String::new(),
    }
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (1..=to.chars().count()).collect();
    for (consumed, from_char) in from.chars().enumerate() {
        let mut diagonal = consumed;
        let mut left = consumed + 1;
        for (cell, to_char) in row.iter_mut().zip(to.chars()) {
            let replaced = diagonal + usize::from(from_char != to_char);
            left = replaced.min(left + 1).min(*cell + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(from.len())
}
