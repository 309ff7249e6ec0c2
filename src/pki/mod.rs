//! The serving certificate: minted, read from files, or kept in a Secret. It can change while serving.

mod der;
mod error;
pub mod mint;
mod renewal;
mod rotator;
mod serving;
mod x509;

pub use error::PkiError;
pub use mint::Pair;
pub use renewal::CertificateSpec;
pub use rotator::Rotator;
pub use serving::Tls;
