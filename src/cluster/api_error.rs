//! Why a call to the API server failed.

use std::fmt;
use std::time::Duration;

use crate::engine::fact::Outage;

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

    pub fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }

    /// `what` says what could not be done.
    pub fn outage(&self, what: &str) -> Outage {
        Outage {
            cause: format!("{what}: {self}"),
            is_brief: self.status == Some(429) || self.retry_after.is_some(),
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
