//! Why a review gets no decision.

use std::fmt;

use super::calls::Call;
use crate::engine::fact::Outage;
use crate::kube::admission::review::ReviewError;

/// None of these is a denial, so the registration's `failurePolicy` decides.
pub enum Failure {
    Malformed(ReviewError),
    Unavailable(Outage),
    /// The review is to be decided again once this call has been made.
    Needs(Call),
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(error) => error.fmt(f),
            Self::Unavailable(outage) => f.write_str(&outage.cause),
            Self::Needs(_) => f.write_str("the API server has to be asked"),
        }
    }
}
