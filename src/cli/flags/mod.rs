//! Flags and operands, and the policies and objects that they name.

pub mod args;
#[cfg(feature = "commands")]
pub mod inputs;
#[cfg(feature = "commands")]
pub mod installed;
pub mod mint;
#[cfg(feature = "commands")]
pub mod operands;
#[cfg(feature = "commands")]
pub mod policies;
pub mod rules;
#[cfg(feature = "commands")]
pub mod scope;
#[cfg(feature = "commands")]
pub mod sources;
#[cfg(feature = "commands")]
pub mod stdin;
#[cfg(feature = "commands")]
mod stored;
