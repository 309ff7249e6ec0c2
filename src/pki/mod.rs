//! The serving certificate: minted, read from files, or kept in a Secret. It can change while serving.

mod der;
pub mod mint;
mod renewal;
mod rotator;
mod serving;

pub use renewal::CertificateSpec;
pub use rotator::Rotator;
pub use serving::Tls;
