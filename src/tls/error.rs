//! Why TLS cannot be set up.

use std::{fmt, io};

use crate::document::{Invalid, quoted};
use crate::system::files::FileError;

/// Why a certificate or a key cannot be made or used. None quotes a key.
#[derive(Debug)]
pub enum TlsError {
    File(FileError),
    /// Where the other error is: some files, or a part of a kubeconfig.
    In(String, Box<Self>),
    NoCertificate,
    DamagedCertificate,
    NoKey,
    KeyMismatch,
    UnsupportedKey,
    UnusablePair(rustls::Error),
    NoUsableCa,
    BadName(String),
    Expired,
    NoRandomness,
    Thread(io::Error),
}

impl TlsError {
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self::In(place.to_string(), Box::new(self))
    }
}

impl From<TlsError> for Invalid {
    fn from(error: TlsError) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File(error) => return error.fmt(f),
            Self::In(place, error) => return write!(f, "{place}: {error}"),
            Self::NoCertificate => "no PEM certificate found",
            Self::DamagedCertificate => "a PEM certificate is cut short or damaged",
            Self::NoKey => "no complete, unencrypted PEM private key found",
            Self::KeyMismatch => "the key does not belong to the certificate",
            Self::UnsupportedKey => {
                "the key must be RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519"
            }
            Self::UnusablePair(error) => {
                return write!(f, "the certificate and key cannot be used: {error}");
            }
            Self::NoUsableCa => "no usable CA certificate found",
            Self::BadName(name) => {
                let name = quoted(name);
                return write!(
                    f,
                    "{name} is neither a lower-case DNS name nor an IP address"
                );
            }
            Self::Expired => "the new certificate has expired",
            Self::NoRandomness => "the system gave no random numbers",
            Self::Thread(error) => return error.fmt(f),
        })
    }
}
