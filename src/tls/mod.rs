//! The choice of cryptography, PEM, and ureq set up safely. Leaving ring would start here.

mod client;
mod error;
mod pem;

pub use client::{ClientSettings, plainly};
pub use error::TlsError;
pub use pem::{MAX_PEM_BYTES, certificates, identity, private_key, provider, roots, system_roots};
