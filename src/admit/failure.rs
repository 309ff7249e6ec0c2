//! Why a review gets no decision.

use std::fmt;

use crate::engine::fact::Outage;
use crate::kube::admission::review::ReviewError;

/// None of these is a denial, so the registration's `failurePolicy` decides.
#[derive(Debug)]
pub enum Failure {
    Malformed(ReviewError),
    Unavailable(Outage),
    /// The API server has to be asked, and this worker may not wait for it.
    /// With a name for the read, if other reviews could use its result.
    MustWait(Option<String>),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(error) => error.fmt(f),
            Self::Unavailable(outage) => f.write_str(&outage.cause),
            Self::MustWait(_) => f.write_str("the API server has to be asked"),
        }
    }
}
