//! Why there is no certificate to serve.

use std::{fmt, io};

use crate::document::quoted;
use crate::system::files::FileError;
use crate::tls::TlsError;

/// Why a certificate cannot be made or used. No message quotes a key.
#[derive(Debug)]
pub enum PkiError {
    File(FileError),
    Tls(TlsError),
    /// The names of some files, and what is wrong with them.
    InFiles(String, TlsError),
    Rustls(rustls::Error),
    Verifier(rustls::server::VerifierBuilderError),
    BadName(String),
    Expired,
    NoRandomness,
    UnreadableCa,
    Thread(io::Error),
}

impl From<FileError> for PkiError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl From<TlsError> for PkiError {
    fn from(error: TlsError) -> Self {
        Self::Tls(error)
    }
}

impl fmt::Display for PkiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(error) => error.fmt(f),
            Self::Tls(error) => error.fmt(f),
            Self::InFiles(names, error) => write!(f, "{names}: {error}"),
            Self::Rustls(error) => error.fmt(f),
            Self::Verifier(error) => error.fmt(f),
            Self::BadName(name) => write!(
                f,
                "{} is neither a lower-case DNS name nor an IP address",
                quoted(name)
            ),
            Self::Expired => f.write_str("the new certificate has expired"),
            Self::NoRandomness => f.write_str("the system gave no random numbers"),
            Self::UnreadableCa => f.write_str("the new CA cannot be read back"),
            Self::Thread(error) => error.fmt(f),
        }
    }
}
