//! The serving certificate: minted, read from files, or kept in a Secret. It can change while serving.

mod der;
mod error;
mod keeper;
pub mod mint;
mod renewal;
mod serving;
mod x509;

pub use error::PkiError;
pub use keeper::Keeper;
pub use mint::Pair;
pub use renewal::Terms;
pub use serving::Tls;
