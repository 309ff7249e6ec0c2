//! Why a preview cannot be made.

use std::fmt;
use std::path::PathBuf;

use crate::admit::Failure;
use crate::cluster::ApiError;
use crate::document::{FileProblem, Invalid};
use crate::system::files::FileError;

/// A denial is none of these: it is a result.
#[derive(Debug)]
pub enum PreviewError {
    File(FileError),
    /// All that is wrong with a test case.
    BadCase(Vec<FileProblem>),
    /// The object that could not be judged, and why.
    Undecided(String, Failure),
    /// `--update` would spoil this file.
    Layout(PathBuf),
    DryRun(ApiError),
    /// The question names something that the cluster does not have.
    Unanswerable(Invalid),
}

impl From<FileError> for PreviewError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl From<FileProblem> for PreviewError {
    fn from(problem: FileProblem) -> Self {
        Self::File(problem.into())
    }
}

impl fmt::Display for PreviewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(error) => error.fmt(f),
            Self::BadCase(problems) => {
                let lines: Vec<String> = problems.iter().map(FileProblem::to_string).collect();
                f.write_str(&lines.join("\n"))
            }
            Self::Undecided(what, failure) => write!(f, "{}: {failure}", what.escape_debug()),
            Self::DryRun(error) => write!(
                f,
                "a template cannot be tried with a dry run: {error}; --admission simulated does without"
            ),
            Self::Unanswerable(why) => why.fmt(f),
            Self::Layout(path) => write!(
                f,
                "{}: not updated, as its layout would not survive; \
                 write each case's keys at the left margin",
                path.display()
            ),
        }
    }
}
