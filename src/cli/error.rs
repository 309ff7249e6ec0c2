//! Why a command has no answer.

use std::{fmt, io};

use crate::admit::Failure;
use crate::cluster::{ApiError, CredentialError};
use crate::document::{FileProblem, Invalid};
use crate::kube::admission::review::ReviewError;
use crate::pki::PkiError;
use crate::policy::load::LoadError;
use crate::system::files::FileError;
use crate::telemetry::trace::ExporterError;

/// Why a command could not do its job. It exits with 2.
pub enum CommandError {
    /// The flags or operands, with what to give instead.
    Usage(String),
    File(FileError),
    Policy(LoadError),
    Credentials(CredentialError),
    /// What could not be done, and the API server's error.
    Api(String, ApiError),
    /// A file's name, and what is wrong with the review in it.
    Review(String, ReviewError),
    Undecided(Failure),
    /// From the preview, which the webhook is built without.
    Preview(Box<dyn fmt::Display>),
    Certificates(PkiError),
    Exporter(ExporterError),
    Listen(String, io::Error),
    Start(io::Error),
    Output(io::Error),
}

pub fn usage(advice: impl fmt::Display) -> CommandError {
    CommandError::Usage(advice.to_string())
}

impl From<Invalid> for CommandError {
    fn from(why: Invalid) -> Self {
        usage(why)
    }
}

impl From<FileError> for CommandError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl From<FileProblem> for CommandError {
    fn from(problem: FileProblem) -> Self {
        Self::File(problem.into())
    }
}

impl From<LoadError> for CommandError {
    fn from(error: LoadError) -> Self {
        Self::Policy(error)
    }
}

impl From<CredentialError> for CommandError {
    fn from(error: CredentialError) -> Self {
        Self::Credentials(error)
    }
}

impl From<PkiError> for CommandError {
    fn from(error: PkiError) -> Self {
        Self::Certificates(error)
    }
}

impl fmt::Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(advice) => f.write_str(advice),
            Self::File(error) => error.fmt(f),
            Self::Policy(error) => error.fmt(f),
            Self::Credentials(error) => error.fmt(f),
            Self::Api(what, error) => write!(f, "{what}: {error}"),
            Self::Review(file, error) => write!(f, "{file}: {error}"),
            Self::Undecided(failure) => failure.fmt(f),
            Self::Preview(error) => error.fmt(f),
            Self::Certificates(error) => error.fmt(f),
            Self::Exporter(error) => error.fmt(f),
            Self::Listen(address, error) => write!(f, "cannot listen on {address}: {error}"),
            Self::Start(error) => write!(f, "cannot start: {error}"),
            Self::Output(error) => write!(f, "the output cannot be written: {error}"),
        }
    }
}
