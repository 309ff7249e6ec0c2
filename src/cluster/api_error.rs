//! Why a call to the API server failed.

use std::fmt;
use std::time::Duration;

use crate::engine::fact::{Fact, Outage};

/// A refusal by the API server, or the lack of an answer.
#[derive(Debug)]
pub struct ApiError {
    /// `None` when there was no usable reply.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
    pub cut_off: Option<CutOff>,
}

/// Why podberth itself gave up on a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutOff {
    TooLarge,
    TooSlow,
}

impl ApiError {
    pub fn unusable(message: impl Into<String>) -> Self {
        Self {
            status: None,
            message: message.into(),
            retry_after: None,
            cut_off: None,
        }
    }

    pub fn unread(&self, object: &str) -> Fact {
        Fact::Unavailable(self.outage(&format!("{object} cannot be read")))
    }

    /// `what` says what could not be done.
    pub fn outage(&self, what: &str) -> Outage {
        Outage {
            cause: format!("{what}: {self}"),
            is_brief: self.status == Some(429) || self.retry_after.is_some(),
        }
    }
}

impl From<ureq::Error> for ApiError {
    fn from(error: ureq::Error) -> Self {
        Self {
            cut_off: match error {
                ureq::Error::BodyExceedsLimit(_) => Some(CutOff::TooLarge),
                ureq::Error::Timeout(_) => Some(CutOff::TooSlow),
                _ => None,
            },
            ..Self::unusable(plainly(&error))
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) if self.message.is_empty() => {
                write!(f, "the API server answered {status}")
            }
            Some(status) => write!(f, "the API server answered {status}: {}", self.message),
            None => write!(f, "no usable answer from the API server: {}", self.message),
        }
    }
}

/// Where rustls is stricter than Go, it says what to do.
fn plainly(error: &ureq::Error) -> String {
    let text = error.to_string();
    let sentence = if text.contains("CaUsedAsEndEntity") {
        "the server's certificate is a CA's; give it one that a CA has signed"
    } else if text.contains("UnsupportedCertVersion") {
        "the server's certificate is X.509 v1; give it a v3 one"
    } else if text.contains("UnsupportedSignatureAlgorithm") {
        "the server's certificate is signed with an algorithm that podberth lacks, such as P-521 or SHA-1"
    } else if text.contains("HandshakeFailure") {
        "the server shares no algorithm with podberth; its key may be P-521, which is not supported"
    } else {
        &text
    };
    sentence.to_owned()
}
