//! The choice of cryptography, PEM, and ureq set up safely. Leaving ring would start here.

pub mod client;
mod error;
pub mod pem;

pub use error::TlsError;
